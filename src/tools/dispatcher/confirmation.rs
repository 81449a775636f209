//! Dangerous calls that wait for a person.
//!
//! What runs after a yes is the call that was kept here, and it is given out once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;
use uuid::Uuid;

use crate::config::Scope;
use crate::devices::speaker::{Request, SpeakerHandle};
use crate::devices::{Code, Failure};
use crate::system::Lock;
use crate::tools::audit::shown_arguments;
use crate::tools::call::{Approval, Call};
use crate::tools::policy::Caller;
use crate::tools::tool::Tool;

/// How long a dangerous call waits for a person.
pub const CONFIRM_WITHIN: Duration = Duration::from_secs(30);
/// The questions that one caller's clients may have open.
const MAX_OPEN_QUESTIONS: usize = 8;

/// A dangerous call that waits for a person.
pub struct PendingCall {
    pub call: Call,
    pub tool: Arc<Tool>,
    question: String,
    expires: Instant,
}

impl PendingCall {
    fn is_live(&self) -> bool {
        Instant::now() < self.expires
    }
}

/// Every call that waits for a person.
pub struct Confirmations {
    /// There is only one, as a button cannot say which call it means.
    at_speaker: Mutex<Option<PendingCall>>,
    /// By receipt.
    at_clients: Mutex<HashMap<Uuid, PendingCall>>,
    speaker: SpeakerHandle,
}

impl Confirmations {
    pub fn new(speaker: SpeakerHandle) -> Self {
        Self {
            at_speaker: Mutex::default(),
            at_clients: Mutex::default(),
            speaker,
        }
    }

    /// Keeps a call for a person to confirm, and gives the answer for its caller.
    ///
    /// That is `needs_confirmation` with the question, or the reason why the call was not kept.
    pub fn await_confirmation(
        &self,
        call: Call,
        caller: &Caller,
        tool: &Arc<Tool>,
        scope: &Scope,
    ) -> Failure {
        let receipt = match call.approval {
            Approval::AtTheClient(receipt) if caller.may_ask_its_user => Some(receipt),
            _ => None,
        };
        let question = match question_for(tool, &call, scope, receipt.is_some()) {
            Ok(question) => question,
            Err(failure) => return failure,
        };

        let pending = PendingCall {
            call,
            tool: tool.clone(),
            question: question.clone(),
            expires: Instant::now() + CONFIRM_WITHIN,
        };
        let kept = match receipt {
            Some(receipt) => self.keep_for_client(receipt, pending),
            None => self.keep_at_speaker(pending),
        };
        match kept {
            Ok(()) => Code::NeedsConfirmation.because(question),
            Err(busy) => busy,
        }
    }

    fn keep_at_speaker(&self, pending: PendingCall) -> Result<(), Failure> {
        let mut at_speaker = self.at_speaker.locked();
        if at_speaker.as_ref().is_some_and(PendingCall::is_live) {
            let reason = "Another action is waiting for confirmation. Try again in 30 seconds.";
            return Err(Code::Busy.because(reason));
        }

        self.speaker
            .tell(Request::Confirming(pending.question.clone()));
        *at_speaker = Some(pending);
        Ok(())
    }

    fn keep_for_client(&self, receipt: Uuid, pending: PendingCall) -> Result<(), Failure> {
        let mut at_clients = self.at_clients.locked();
        at_clients.retain(|_, other| other.is_live());

        let is_same_caller = |other: &&PendingCall| other.call.caller == pending.call.caller;
        if at_clients.values().filter(is_same_caller).count() >= MAX_OPEN_QUESTIONS {
            let reason = "Too many actions are waiting for confirmation. Try again in 30 seconds.";
            return Err(Code::Busy.because(reason));
        }

        at_clients.insert(receipt, pending);
        Ok(())
    }

    /// The question of the call that waits at the speaker.
    pub fn question(&self) -> Option<String> {
        let at_speaker = self.at_speaker.locked();
        let pending = at_speaker.as_ref().filter(|pending| pending.is_live())?;
        Some(pending.question.clone())
    }

    pub fn take_from_speaker(&self) -> Option<PendingCall> {
        self.at_speaker.locked().take().filter(PendingCall::is_live)
    }

    pub fn has_receipt(&self, receipt: Uuid) -> bool {
        self.at_clients.locked().contains_key(&receipt)
    }

    /// Gives the call that waits under `receipt`, if `again` is that very call.
    ///
    /// Any use that its own caller makes of a receipt spends it.
    pub fn take_from_client(&self, receipt: Uuid, again: &Call) -> Option<PendingCall> {
        let mut at_clients = self.at_clients.locked();
        if at_clients.get(&receipt)?.call.caller != again.caller {
            return None;
        }

        let pending = at_clients.remove(&receipt)?;
        let is_same = pending.call.tool == again.tool && pending.call.arguments == again.arguments;
        (is_same && pending.is_live()).then_some(pending)
    }
}

fn question_for(
    tool: &Tool,
    call: &Call,
    scope: &Scope,
    is_at_client: bool,
) -> Result<String, Failure> {
    let name = &tool.name;
    match &tool.confirm {
        Some(template) => template.text(scope).map_err(Failure::in_definition),
        None if is_at_client => {
            let arguments = shown_arguments(Some(tool), &call.arguments);
            Ok(format!("Run {name} with {arguments}?"))
        }
        None => Ok(format!(
            "{name} needs a person to confirm it at the speaker within 30 seconds."
        )),
    }
}
