//! One record for every call, however it ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use log::Level;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::policy::RULE;
use super::tally::Tally;
use super::tool::Tool;
use super::{Answer, Call, Feed, Throttle};
use crate::config::{as_text, excerpt};
use crate::devices::{Code, Effect};
use crate::system::Lock;

/// Each caller gets this many refusals recorded singly in a period. Further ones are counted in one record.
const REFUSALS: usize = 300;
const PERIOD: Duration = Duration::from_secs(600);
const SUMMARY_DELAY: Duration = Duration::from_secs(10);
/// What calls to tools that do not exist are counted under, as callers can make up any number of names.
const UNKNOWN: &str = "(unknown)";
const MAX_STRAY_ARGUMENTS: usize = 4;

pub struct Audit {
    feed: Feed,
    refusals: Mutex<HashMap<String, Refusals>>,
    tally: Mutex<Tally>,
}

struct Refusals {
    throttle: Throttle,
    summary_planned: bool,
}

/// Written when it is dropped, so that a cancelled call leaves its record too.
pub struct Record {
    audit: Arc<Audit>,
    caller: String,
    tool: String,
    is_declared: bool,
    arguments: String,
    arrived: Instant,
    /// An error may quote a device that echoes a secret argument.
    hide_error: bool,
    pub decision: Decision,
    pub effect: Effect,
    /// For a rule's uneventful run, which on a timer would wear out the SD card.
    pub routine: bool,
    ending: Option<Ending>,
}

struct Ending {
    code: &'static str,
    outcome: &'static str,
    error: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    Refused,
    Allowed,
    /// Allowed, after a person said yes.
    Confirmed,
    /// Answered as the first call with its idempotency key was.
    Replayed,
}

impl Audit {
    pub fn new(feed: Feed) -> Arc<Self> {
        Arc::new(Self {
            feed,
            refusals: Mutex::default(),
            tally: Mutex::default(),
        })
    }

    pub fn begin(self: &Arc<Self>, call: &Call, tool: Option<&Tool>) -> Record {
        Record {
            audit: self.clone(),
            caller: call.caller.clone(),
            tool: one_line(&call.tool),
            is_declared: tool.is_some(),
            arguments: shown_arguments(tool, &call.arguments),
            arrived: Instant::now(),
            hide_error: tool
                .is_some_and(|tool| tool.parameters.0.iter().any(|parameter| parameter.secret)),
            decision: Decision::Refused,
            effect: Effect::default(),
            routine: false,
            ending: None,
        }
    }

    pub fn begin_rule(self: &Arc<Self>, name: &str) -> Record {
        let mut record = self.begin(&Call::new(RULE, name, Value::Null), None);
        record.is_declared = true;
        record
    }

    pub fn tally(&self) -> Value {
        self.tally.locked().to_json()
    }

    fn has_room_for_refusal(self: &Arc<Self>, caller: &str) -> bool {
        let mut all = self.refusals.locked();
        let fresh = || Refusals {
            throttle: Throttle::new(REFUSALS, PERIOD),
            summary_planned: false,
        };
        let refusals = all.entry(caller.to_owned()).or_insert_with(fresh);
        if let Some(unrecorded) = refusals.throttle.pass(Instant::now()) {
            summarise(caller, unrecorded);
            return true;
        }
        if !std::mem::replace(&mut refusals.summary_planned, true) {
            let (audit, caller) = (self.clone(), caller.to_owned());
            tokio::spawn(async move {
                tokio::time::sleep(SUMMARY_DELAY).await;
                if let Some(refusals) = audit.refusals.locked().get_mut(&caller) {
                    refusals.summary_planned = false;
                    summarise(&caller, refusals.throttle.take_held_back());
                }
            });
        }
        false
    }
}

/// The arguments as JSON, without secrets. Each is shortened by itself, so that a long one cannot push another out.
pub fn shown_arguments(tool: Option<&Tool>, arguments: &Value) -> String {
    let mut strays = 0..MAX_STRAY_ARGUMENTS;
    let shown = arguments
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, value)| {
            Some(match tool.and_then(|tool| tool.parameters.get(key)) {
                Some(parameter) if !parameter.secret => {
                    let whole = as_text(value);
                    let short = excerpt(&whole);
                    (
                        key.clone(),
                        if short == whole {
                            value.clone()
                        } else {
                            short.into()
                        },
                    )
                }
                Some(_) => (key.clone(), "[hidden]".into()),
                // An argument that no parameter declares may be a secret under a misspelt name.
                None => strays.next().map(|_| (excerpt(key), "[hidden]".into()))?,
            })
        });
    shown.collect::<Value>().to_string()
}

/// Text from outside must not be able to pose as a record of its own.
fn one_line(text: &str) -> String {
    excerpt(text).replace(char::is_control, " ")
}

fn summarise(caller: &str, count: u64) {
    if count > 0 {
        log::warn!(target: "audit", caller, count; "{count} more calls from {caller} were refused");
    }
}

impl Record {
    /// Passes the answer through. Without an earlier decision, a failure is a refusal.
    pub fn close(mut self, answer: Answer) -> Answer {
        let ending = match &answer {
            Ok(_) => Ending {
                code: "ok",
                outcome: "ok",
                error: String::new(),
            },
            Err(failure) => {
                let error = if self.hide_error {
                    String::new()
                } else {
                    one_line(&failure.error)
                };
                Ending {
                    code: failure.code.name(),
                    outcome: failure.outcome.name(),
                    error,
                }
            }
        };
        self.routine &= answer.is_ok();
        self.ending = Some(ending);
        answer
    }

    pub fn close_as_unknown_tool(mut self) {
        self.ending = Some(Ending {
            code: "unknown_tool",
            outcome: "not_run",
            error: String::new(),
        });
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let outcome = self.effect.conclude().name();
        let Ending {
            code,
            outcome,
            error,
        } = self.ending.take().unwrap_or(Ending {
            code: "cancelled",
            outcome,
            error: String::new(),
        });
        let decision = match self.decision {
            Decision::Refused => code,
            Decision::Allowed => "allowed",
            Decision::Confirmed => "confirmed",
            Decision::Replayed => "replayed",
        };
        let (caller, tool, arguments) = (
            self.caller.as_str(),
            self.tool.as_str(),
            self.arguments.as_str(),
        );
        let took = self.arrived.elapsed();
        let duration_ms = took.as_millis() as u64;
        self.audit
            .tally
            .locked()
            .count(if self.is_declared { tool } else { UNKNOWN }, code, took);
        self.audit.feed.publish("call", || {
            json!({
                "caller": caller, "tool": tool, "arguments": arguments, "decision": decision,
                "code": code, "outcome": outcome, "duration_ms": duration_ms, "error": error,
            })
        });
        let did_nothing = match self.decision {
            Decision::Refused | Decision::Replayed => true,
            Decision::Allowed => outcome == "not_run" && code != Code::Timeout.name(),
            Decision::Confirmed => false,
        };
        if did_nothing && !self.audit.has_room_for_refusal(caller) {
            return;
        }
        let level = if self.routine {
            Level::Debug
        } else {
            Level::Info
        };
        let separator = if error.is_empty() { "" } else { ": " };
        log::log!(
            target: "audit", level, caller, tool, arguments, decision, code, outcome, duration_ms;
            "audit: {caller} called {tool}: {code}{separator}{error}"
        );
    }
}
