//! The one dispatcher. Every call passes the same policy, argument check, executor and audit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;
use uuid::Uuid;

use super::audit::{Audit, Decision, Record, shown_arguments};
use super::confirmation::{Approval, Confirmations, Held};
use super::executor::{Executor, Ticket};
use super::idempotency::{Answers, Lookup, Promise};
use super::policy::Caller;
use super::program::{Latches, Run};
use super::rate::{Rate, Window};
use super::scheduler::{Claim, Job, Lane};
use super::tool::{Audience, Body, RESULT, Risk, Tool};
use super::{Device, Feed, Registry};
use crate::config::{Scope, Template, closest, excerpt, format_duration, redact};
use crate::devices::speaker::{Announcement, Request, SpeakerHandle};
use crate::devices::{Code, Effect, Failure, Origin, Outcome, Pending};
use crate::system::Lock;

pub type Answer = Result<Value, Failure>;

/// Each front end turns this into its own protocol error. It holds a sentence that can be spoken.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownTool(pub String);

#[derive(Clone, Debug)]
pub struct Call {
    pub caller: String,
    pub tool: String,
    pub arguments: Value,
    pub chooser: Audience,
    pub origin: Origin,
    pub approval: Approval,
    /// The rule that makes the call, and lends it its worker.
    pub rule: Option<Arc<str>>,
}

impl Call {
    /// A call that a remote model chose.
    pub fn new(caller: &str, tool: &str, arguments: Value) -> Self {
        Self {
            caller: caller.to_owned(),
            tool: tool.to_owned(),
            arguments,
            chooser: Audience::Model,
            origin: Origin::Remote,
            approval: Approval::AtTheSpeaker,
            rule: None,
        }
    }
}

pub struct Dispatcher {
    registry: watch::Sender<Arc<Registry>>,
    executor: Executor,
    audit: Arc<Audit>,
    speaker: SpeakerHandle,
    /// Rates, keys and held calls outlast a reload, so that a reload is no way around them.
    rates: Mutex<HashMap<(&'static str, String), Window>>,
    answers: Mutex<Answers>,
    confirmations: Mutex<Confirmations>,
}

/// A call that has passed every check.
struct Admitted {
    ticket: Ticket,
    run: Run,
    promise: Option<Promise>,
}

enum Verdict {
    Admitted(Admitted),
    Repeat(super::idempotency::Earlier),
}

impl Dispatcher {
    pub fn new(registry: Registry, speaker: SpeakerHandle, feed: Feed) -> Arc<Self> {
        Arc::new(Self {
            executor: Executor::new(registry.capacity),
            registry: watch::Sender::new(Arc::new(registry)),
            audit: Audit::new(feed),
            speaker,
            rates: Mutex::default(),
            answers: Mutex::default(),
            confirmations: Mutex::default(),
        })
    }

    pub fn registry(&self) -> Arc<Registry> {
        self.registry.borrow().clone()
    }

    /// Changes with each reload.
    pub fn registries(&self) -> watch::Receiver<Arc<Registry>> {
        self.registry.subscribe()
    }

    /// Calls that have arrived finish on the old definitions.
    pub fn replace(&self, registry: Registry) {
        self.executor.resize(registry.capacity);
        self.registry.send_replace(Arc::new(registry));
    }

    /// Gives exactly one answer, by the tool's deadline. Dropping the future cancels the call.
    pub async fn call(self: &Arc<Self>, call: Call) -> Result<Answer, UnknownTool> {
        let registry = self.registry();
        let tool = registry.tool(&call.tool).cloned();
        let mut record = self.audit.begin(&call, tool.as_deref());
        let Some(tool) = tool else {
            record.close_as_unknown_tool();
            let visible = registry
                .visible(&call.caller, call.chooser)
                .map(|(tool, _)| tool.name.as_str());
            let advice = closest(&call.tool, visible)
                .map(|likely| format!(" Did you mean {likely}?"))
                .unwrap_or_default();
            return Err(UnknownTool(format!(
                "No tool is named {}.{advice}",
                excerpt(&call.tool)
            )));
        };
        let deadline = Instant::now() + tool.body.timeout;
        let decision = if call.approval == Approval::Given {
            Decision::Confirmed
        } else {
            Decision::Allowed
        };
        let mut admitted = match self.judge(&registry, &tool, call, deadline) {
            Ok(Verdict::Admitted(admitted)) => admitted,
            Ok(Verdict::Repeat(earlier)) => {
                record.decision = Decision::Replayed;
                return Ok(record.close(earlier.answer(deadline).await));
            }
            Err(refusal) => return Ok(record.close(Err(refusal))),
        };
        record.decision = decision;
        if !tool.background {
            return Ok(self
                .carry_out(&tool.name, &tool.body, admitted, record, false)
                .await);
        }
        let started = Ok(
            json!({ "ok": true, "status": "started", "note": "It is not finished yet. The speaker will announce the end." }),
        );
        if let Some(mut promise) = admitted.promise.take() {
            promise.keep(&started);
        }
        let dispatcher = self.clone();
        tokio::spawn(async move {
            dispatcher
                .carry_out(&tool.name, &tool.body, admitted, record, true)
                .await
        });
        Ok(started)
    }

    fn judge(
        &self,
        registry: &Registry,
        tool: &Arc<Tool>,
        call: Call,
        deadline: Instant,
    ) -> Result<Verdict, Failure> {
        let caller = registry
            .callers
            .get(&call.caller)
            .filter(|caller| caller.may_call(tool, call.chooser));
        let caller = caller.ok_or_else(|| {
            Code::Denied.because(format!("This caller may not use {}.", tool.name))
        })?;
        let arguments = tool.parameters.check(&call.arguments, &caller.limits)?;
        let scope = Scope::from(&arguments);

        let key = tool
            .idempotency_key
            .as_ref()
            .map(|key| key.render(&scope))
            .transpose()
            .map_err(Failure::in_definition)?;
        let promise = match key.flatten().filter(|key| key != "") {
            Some(key) => {
                match self
                    .answers
                    .locked()
                    .look_up(&call.caller, &tool.name, &key, &arguments)?
                {
                    Lookup::First(promise) => Some(promise),
                    Lookup::Repeat(earlier) => return Ok(Verdict::Repeat(earlier)),
                }
            }
            None => None,
        };

        // A confirmed call was counted when it was first made.
        if call.approval != Approval::Given {
            self.count([
                ("caller", &call.caller, caller.rate),
                ("tool", &tool.name, tool.rate),
            ])?;
            if tool.risk == Risk::Dangerous {
                return Err(Code::NeedsConfirmation.because(self.hold(call, caller, tool, &scope)?));
            }
        }

        let lane = call.rule.map_or_else(
            || Lane::Shared {
                caller: call.caller.into(),
            },
            |owner| Lane::Own { owner },
        );
        let mut claims = tool.body.claims.clone();
        if claims.is_empty() {
            // A tool without a device can hang too, and must no more take every worker than a device may.
            claims.push(Claim {
                name: tool.name.as_str().into(),
                capacity: usize::MAX,
            });
        }
        let ticket = self.executor.admit(Job { lane, claims })?;
        let effect = if tool.risk == Risk::Read {
            Effect::of_reading()
        } else {
            Effect::default()
        };
        let run = Run {
            effect,
            ..Run::new(scope, call.origin, deadline)
        };
        Ok(Verdict::Admitted(Admitted {
            ticket,
            run,
            promise,
        }))
    }

    /// Counts the call against all of its rates, or against none.
    fn count(&self, limits: [(&'static str, &String, Option<Rate>); 2]) -> Result<(), Failure> {
        let (mut windows, now) = (self.rates.locked(), Instant::now());
        let limits = limits
            .into_iter()
            .filter_map(|(kind, name, rate)| Some(((kind, name.clone()), rate?)));
        for (key, rate) in limits.clone() {
            let kind = key.0;
            if let Some(wait) = windows.entry(key).or_default().wait(rate, now) {
                let (count, period, seconds) =
                    (rate.count, format_duration(rate.period), wait.as_secs() + 1);
                return Err(Code::RateLimited.because(format!(
                    "This {kind} is limited to {count} calls in {period}. Try again in {seconds} s."
                )));
            }
        }
        limits.for_each(|(key, _)| windows.entry(key).or_default().record(now));
        Ok(())
    }

    /// Keeps a dangerous call for a person to confirm, and returns what to ask them.
    fn hold(
        &self,
        call: Call,
        caller: &Caller,
        tool: &Arc<Tool>,
        scope: &Scope,
    ) -> Result<String, Failure> {
        let receipt = match call.approval {
            Approval::AtTheClient(receipt) if caller.may_ask_its_user => Some(receipt),
            _ => None,
        };
        let question = match (&tool.confirm, receipt) {
            (Some(confirm), _) => confirm.text(scope).map_err(Failure::in_definition)?,
            (None, Some(_)) => format!(
                "Run {} with {}?",
                tool.name,
                shown_arguments(Some(tool), &call.arguments)
            ),
            (None, None) => format!(
                "{} needs a person to confirm it at the speaker within 30 seconds.",
                tool.name
            ),
        };
        let held = Held::new(call, tool.clone(), question.clone());
        if let Some(receipt) = receipt {
            self.confirmations.locked().hold_at_client(receipt, held)?;
        } else {
            self.confirmations.locked().hold_at_speaker(held)?;
            self.speaker.tell(Request::Confirming(question.clone()));
        }
        Ok(question)
    }

    /// What the call that is held at the speaker asks, while one waits.
    pub fn question(&self) -> Option<String> {
        self.confirmations.locked().question().map(str::to_owned)
    }

    /// Runs the call that is held at the speaker, once.
    pub async fn confirm(self: &Arc<Self>) -> Answer {
        let held = self.confirmations.locked().take_from_speaker();
        self.run_confirmed(
            held.ok_or_else(|| Code::Failed.because("Nothing is waiting for confirmation."))?,
        )
        .await
    }

    /// Whether a call was held for its client's user to confirm.
    pub fn has_receipt(&self, receipt: Uuid) -> bool {
        self.confirmations.locked().has_receipt(receipt)
    }

    /// Runs the call that is held under `receipt`, if `call` is that same call and its user agreed.
    pub async fn conclude(self: &Arc<Self>, receipt: Uuid, call: Call, agreed: bool) -> Answer {
        let held = self.confirmations.locked().take_from_client(receipt, &call);
        let reason = match held {
            Some(held) if agreed => return self.run_confirmed(held).await,
            None if agreed => {
                "This confirmation is used up, has expired or is for another call. Make the call again."
            }
            _ => "The user did not confirm it.",
        };
        self.refuse(&call, Code::Denied.because(reason))
    }

    async fn run_confirmed(self: &Arc<Self>, held: Held) -> Answer {
        // After a reload the same name may do something else than the person was asked about.
        if !self
            .registry()
            .tool(&held.tool.name)
            .is_some_and(|present| Arc::ptr_eq(present, &held.tool))
        {
            let stale = Code::Failed
                .because("The configuration was reloaded since the call was made. Make it again.");
            return self.refuse(&held.call, stale);
        }
        let answer = self
            .call(Call {
                approval: Approval::Given,
                ..held.call
            })
            .await;
        answer.map_err(|unknown| Code::Failed.because(unknown.0))?
    }

    fn refuse(&self, call: &Call, refusal: Failure) -> Answer {
        let registry = self.registry();
        self.audit
            .begin(call, registry.tool(&call.tool).map(Arc::as_ref))
            .close(Err(refusal))
    }

    /// Runs a rule's own steps. They are the integrator's, so they need no policy, but they queue and are audited.
    pub(super) async fn run_rule(
        &self,
        name: &Arc<str>,
        body: &Body,
        scope: Scope,
        origin: Origin,
        latches: Latches,
        routine: bool,
    ) {
        let mut record = self.audit.begin_rule(name);
        record.routine = routine;
        let _ = match self.executor.admit(Job {
            lane: Lane::Own {
                owner: name.clone(),
            },
            claims: body.claims.clone(),
        }) {
            Ok(ticket) => {
                record.decision = Decision::Allowed;
                let run = Run {
                    latches,
                    ..Run::new(scope, origin, Instant::now() + body.timeout)
                };
                self.carry_out(
                    name,
                    body,
                    Admitted {
                        ticket,
                        run,
                        promise: None,
                    },
                    record,
                    false,
                )
                .await
            }
            Err(busy) => record.close(Err(busy)),
        };
    }

    async fn carry_out(
        &self,
        name: &str,
        body: &Body,
        admitted: Admitted,
        mut record: Record,
        background: bool,
    ) -> Answer {
        let Admitted {
            mut ticket,
            mut run,
            mut promise,
        } = admitted;
        record.effect = run.effect.clone();
        let mut answer = ticket.start(body, run.deadline).await.map(|()| Value::Null);
        if answer.is_ok() {
            promise
                .iter_mut()
                .for_each(|promise| promise.start(&run.effect));
            if let Some(words) = body
                .say_before
                .as_ref()
                .and_then(|before| words(before, &run.scope))
            {
                self.speaker.tell(Request::Announce(words));
            }
            answer = ticket.run(name, body, &mut run).await;
            answer = answer.map_err(|failure| Failure {
                error: redact(&failure.error).into_owned(),
                ..failure
            });
            promise.iter_mut().for_each(|promise| promise.keep(&answer));
        }
        if let Some(words) = closing_words(body, &mut run, &answer, background) {
            self.speaker.tell(Request::Announce(words));
        }
        record.close(answer)
    }

    /// Opens a device and runs its `setup`, in its turn among the calls.
    pub async fn open(&self, device: &Device) -> Result<(), Failure> {
        self.prepare(device, device.driver.open()).await
    }

    /// Like [`Dispatcher::open`], and makes sure that the hardware is there now.
    pub async fn probe(&self, device: &Device) -> Result<(), Failure> {
        self.prepare(device, device.driver.probe()).await
    }

    async fn prepare(&self, device: &Device, opening: Pending<'_, ()>) -> Result<(), Failure> {
        let _held = self.hold_device(device).await?;
        let timeout = self.registry().default_timeout;
        let deadline = Instant::now() + timeout;
        let open = async { opening.await.and(device.prepare(deadline).await).map(drop) };
        let late = |_| {
            Code::Timeout.because(format!(
                "{} did not answer within {}.",
                device.name,
                format_duration(timeout)
            ))
        };
        let opened = tokio::time::timeout_at(deadline, open)
            .await
            .map_err(late)
            .flatten();
        device.set_trouble(opened.as_ref().err().map(|failure| failure.error.clone()));
        opened
    }

    /// Closes a device once the calls that are already under way have finished with it. Later calls queue behind this.
    pub fn retire(&self, device: Arc<Device>) -> impl Future<Output = ()> + use<> {
        let ticket = self.upkeep(&device);
        async move {
            let mut ticket = ticket.ok();
            if let Some(ticket) = &mut ticket {
                ticket.turn().await;
            }
            device.driver.close().await;
        }
    }

    async fn hold_device(&self, device: &Device) -> Result<Ticket, Failure> {
        let mut ticket = self.upkeep(device)?;
        ticket.turn().await;
        Ok(ticket)
    }

    fn upkeep(&self, device: &Device) -> Result<Ticket, Failure> {
        let lane = Lane::Own {
            owner: device.name.as_str().into(),
        };
        self.executor.admit(Job {
            lane,
            claims: device.claim().into_iter().collect(),
        })
    }

    /// The numbers of calls that run and that wait.
    pub fn load(&self) -> (usize, usize) {
        self.executor.load()
    }

    /// Each tool's calls since the start, by code, with their latency.
    pub fn tally(&self) -> Value {
        self.audit.tally()
    }
}

fn words(template: &Template, scope: &Scope) -> Option<Announcement> {
    let text = template
        .text(scope)
        .inspect_err(|cause| log::warn!("an announcement was left out: {cause}"))
        .ok()?;
    Some(Announcement::Text(text))
}

/// Whoever was promised an end hears one, and hears "not confirmed" rather than "failed" where that is the truth.
fn closing_words(
    body: &Body,
    run: &mut Run,
    answer: &Answer,
    background: bool,
) -> Option<Announcement> {
    let promised = background || body.say_after.is_some();
    match answer {
        Ok(_) if run.ended_quietly || !promised => None,
        Ok(result) => {
            run.scope.set(RESULT, result);
            body.say_after
                .as_ref()
                .and_then(|after| words(after, &run.scope))
                .or(Some(Announcement::Done))
        }
        Err(_) if !promised && body.say_before.is_none() => None,
        Err(Failure {
            code: Code::Timeout,
            outcome: Outcome::Unknown,
            ..
        }) => Some(Announcement::Unconfirmed),
        Err(_) => Some(Announcement::Failed),
    }
}
