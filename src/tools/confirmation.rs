//! Dangerous calls that wait for a person. What runs afterwards is the call kept here, and it is given out once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use uuid::Uuid;

use super::Call;
use super::tool::Tool;
use crate::devices::{Code, Failure};

pub const CONFIRM_WITHIN: Duration = Duration::from_secs(30);
/// Questions that one caller's clients may have open.
const MAX_ASKED: usize = 8;

/// How a dangerous call gets its confirmation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Approval {
    /// It is held for `speakerd confirm` or a button.
    AtTheSpeaker,
    /// The caller's application asks its user. The call is held under this unguessable receipt.
    AtTheClient(Uuid),
    /// A person said yes to this very call.
    Given,
}

pub struct Held {
    pub call: Call,
    pub tool: Arc<Tool>,
    pub question: String,
    expires: Instant,
}

impl Held {
    pub fn new(call: Call, tool: Arc<Tool>, question: String) -> Self {
        Self {
            call,
            tool,
            question,
            expires: Instant::now() + CONFIRM_WITHIN,
        }
    }

    fn stands(&self) -> bool {
        Instant::now() < self.expires
    }
}

#[derive(Default)]
pub struct Confirmations {
    /// Only one, as a button cannot say which call it means.
    at_speaker: Option<Held>,
    at_clients: HashMap<Uuid, Held>,
}

impl Confirmations {
    pub fn hold_at_speaker(&mut self, held: Held) -> Result<(), Failure> {
        if self.question().is_some() {
            return Err(Code::Busy
                .because("Another action is waiting for confirmation. Try again in 30 seconds."));
        }
        self.at_speaker = Some(held);
        Ok(())
    }

    pub fn question(&self) -> Option<&str> {
        self.at_speaker
            .as_ref()
            .filter(|held| held.stands())
            .map(|held| held.question.as_str())
    }

    pub fn take_from_speaker(&mut self) -> Option<Held> {
        self.at_speaker.take().filter(Held::stands)
    }

    pub fn hold_at_client(&mut self, receipt: Uuid, held: Held) -> Result<(), Failure> {
        self.at_clients.retain(|_, other| other.stands());
        if self
            .at_clients
            .values()
            .filter(|other| other.call.caller == held.call.caller)
            .count()
            >= MAX_ASKED
        {
            return Err(Code::Busy.because(
                "Too many actions are waiting for confirmation. Try again in 30 seconds.",
            ));
        }
        self.at_clients.insert(receipt, held);
        Ok(())
    }

    pub fn has_receipt(&self, receipt: Uuid) -> bool {
        self.at_clients.contains_key(&receipt)
    }

    /// The held call, if `again` is that very call. A receipt is spent by any use that its own caller makes of it.
    pub fn take_from_client(&mut self, receipt: Uuid, again: &Call) -> Option<Held> {
        self.at_clients
            .get(&receipt)
            .filter(|held| held.call.caller == again.caller)?;
        let is_same =
            |held: &Held| held.call.tool == again.tool && held.call.arguments == again.arguments;
        self.at_clients
            .remove(&receipt)
            .filter(|held| held.stands() && is_same(held))
    }
}
