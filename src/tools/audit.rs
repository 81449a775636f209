//! Writes one record for every call, however it ends.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use log::Level;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::activity::{ActivityFeed, Change};
use super::built_in::BuiltIn;
use super::call::{Answer, Call};
use super::policy::RULE;
use super::rate::Throttle;
use super::statistics::{CallCounter, CallStatistics};
use super::tool::Tool;
use crate::config::json::members;
use crate::config::{as_text, excerpt};
use crate::devices::{Code, Effect, Outcome};
use crate::system::Lock;

/// The refusals that are logged singly for each caller in a period. Further ones are counted.
const MAX_LOGGED_REFUSALS: usize = 300;
const REFUSAL_PERIOD: Duration = Duration::from_secs(600);
const SUMMARY_DELAY: Duration = Duration::from_secs(10);
/// What calls to tools that do not exist are counted under. Callers can make up any name.
const UNKNOWN_TOOL: &str = "(unknown)";
const MAX_UNDECLARED_ARGUMENTS: usize = 4;
const HIDDEN: &str = "[hidden]";

/// Where records go: the log, the activity feed and the statistics.
pub struct Audit {
    pub feed: ActivityFeed,
    /// By caller.
    refusals: Mutex<HashMap<String, RefusalLog>>,
    /// By tool.
    counters: Mutex<HashMap<String, CallCounter>>,
}

struct RefusalLog {
    throttle: Throttle,
    is_summary_planned: bool,
}

/// One call's record. It is written when it is dropped, so that a cancelled call leaves one too.
pub struct Record {
    pub decision: Decision,
    pub effect: Effect,
    pub logging: Logging,
    audit: Arc<Audit>,
    caller: String,
    tool: String,
    /// The tool or the rule whose step made the call.
    outer: Option<String>,
    is_declared: bool,
    arguments: String,
    arrived: Instant,
    /// An error may quote a device that echoes a secret argument.
    hides_error: bool,
    ending: Option<Ending>,
}

/// What the dispatcher decided about a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    Refused,
    Allowed,
    /// Allowed, after a person said yes.
    Confirmed,
    /// Answered as the first call with its idempotency key was.
    Replayed,
}

/// Which endings of a call are worth the log's level `info`. The others get `debug`.
#[derive(Clone, Copy, Default)]
pub enum Logging {
    #[default]
    Always,
    /// Only a failure with another code than the last run's.
    ///
    /// This is for a rule that can repeat for ever, and would wear out the SD card.
    NewFailures { last: Option<Code> },
}

struct Ending {
    code: &'static str,
    outcome: &'static str,
    error: String,
}

impl Ending {
    fn new(code: &'static str, outcome: &'static str) -> Self {
        let error = String::new();
        Self {
            code,
            outcome,
            error,
        }
    }
}

impl Audit {
    pub fn new(feed: ActivityFeed) -> Arc<Self> {
        Arc::new(Self {
            feed,
            refusals: Mutex::default(),
            counters: Mutex::default(),
        })
    }

    /// Starts the record of a call. Until a decision is set, the call counts as refused.
    pub fn begin(self: &Arc<Self>, call: &Call, tool: Option<&Tool>) -> Record {
        Record {
            decision: Decision::Refused,
            effect: Effect::default(),
            logging: Logging::Always,
            audit: self.clone(),
            caller: call.caller.clone(),
            tool: one_line(&call.tool),
            outer: None,
            is_declared: tool.is_some(),
            arguments: shown_arguments(tool, &call.arguments),
            arrived: Instant::now(),
            hides_error: tool.is_some_and(|tool| tool.parameters.has_secret()),
            ending: None,
        }
    }

    /// Starts the record of a rule's run.
    pub fn begin_rule(self: &Arc<Self>, name: &str, logging: Logging) -> Record {
        let mut record = self.begin(&Call::new(RULE, name, Value::Null), None);
        record.is_declared = true;
        record.decision = Decision::Allowed;
        record.logging = logging;
        record
    }

    /// Starts the record of a built-in action, whose arguments hold no secret.
    pub fn begin_built_in(self: &Arc<Self>, caller: &str, name: &str, arguments: &Value) -> Record {
        let mut record = self.begin(&Call::new(caller, name, Value::Null), None);
        record.is_declared = true;
        record.arguments = arguments.to_string();
        record
    }

    pub fn statistics(&self) -> BTreeMap<String, CallStatistics> {
        let counters = self.counters.locked();
        let counters = counters.iter();
        counters
            .map(|(tool, counter)| (tool.clone(), counter.statistics()))
            .collect()
    }

    /// Forgets the counters of every tool and rule but `names`, so that reloads cannot pile them up.
    pub fn retain_statistics<'a>(&self, names: impl Iterator<Item = &'a str>) {
        let mut kept: HashSet<String> = names.map(one_line).collect();
        kept.extend(BuiltIn::ALL.map(|action| action.name().to_owned()));
        kept.insert(UNKNOWN_TOOL.to_owned());

        self.counters.locked().retain(|name, _| kept.contains(name));
    }

    /// Whether one more refusal of `caller` may be logged. If not, it is counted in a later line.
    fn may_log_refusal(self: &Arc<Self>, caller: &str) -> bool {
        let mut logs = self.refusals.locked();
        let log = logs.entry(caller.to_owned()).or_insert_with(|| RefusalLog {
            throttle: Throttle::new(MAX_LOGGED_REFUSALS, REFUSAL_PERIOD),
            is_summary_planned: false,
        });

        if let Some(unlogged) = log.throttle.pass(Instant::now()) {
            log_summary(caller, unlogged);
            return true;
        }
        if !log.is_summary_planned {
            log.is_summary_planned = true;
            tokio::spawn(self.clone().log_summary_later(caller.to_owned()));
        }
        false
    }

    async fn log_summary_later(self: Arc<Self>, caller: String) {
        tokio::time::sleep(SUMMARY_DELAY).await;
        if let Some(log) = self.refusals.locked().get_mut(&caller) {
            log.is_summary_planned = false;
            log_summary(&caller, log.throttle.take_held_back());
        }
    }
}

/// The arguments as JSON, without secrets.
///
/// Each is shortened by itself, so that a long one cannot push another out.
pub fn shown_arguments(tool: Option<&Tool>, arguments: &Value) -> String {
    let mut shown = Map::new();
    let mut undeclared = 0;

    for (key, value) in members(arguments) {
        match tool.and_then(|tool| tool.parameters.get(key)) {
            Some(parameter) if parameter.secret => shown.insert(key.clone(), HIDDEN.into()),
            Some(_) => shown.insert(key.clone(), shortened(value)),
            None if undeclared == MAX_UNDECLARED_ARGUMENTS => continue,
            // It may be a secret under a misspelt name.
            None => {
                undeclared += 1;
                shown.insert(excerpt(key), HIDDEN.into())
            }
        };
    }
    Value::Object(shown).to_string()
}

fn shortened(value: &Value) -> Value {
    let whole = as_text(value);
    let short = excerpt(&whole);
    if short == whole {
        value.clone()
    } else {
        short.into()
    }
}

/// Shortens a text from outside to one line, so that it cannot pose as a record of its own.
pub fn one_line(text: &str) -> String {
    excerpt(text).replace(char::is_control, " ")
}

fn log_summary(caller: &str, count: u64) {
    if count > 0 {
        log::warn!(target: "audit", caller, count; "{count} more calls from {caller} were refused");
    }
}

impl Record {
    /// Marks it as the call of a step in `outer`, whose secret may have gone into any argument.
    pub fn set_outer(&mut self, outer: &str, has_secret: bool) {
        self.outer = Some(outer.to_owned());
        if has_secret {
            self.arguments = HIDDEN.to_owned();
            self.hides_error = true;
        }
    }

    /// Writes the record with this answer, and passes the answer through.
    pub fn close(mut self, answer: Answer) -> Answer {
        self.ending = Some(match &answer {
            Ok(_) => Ending::new("ok", "ok"),
            Err(failure) => {
                let mut ending = Ending::new(failure.code.name(), failure.outcome.name());
                if !self.hides_error {
                    ending.error = one_line(&failure.error);
                }
                ending
            }
        });
        answer
    }

    pub fn close_as_unknown_tool(mut self) {
        self.ending = Some(Ending::new("unknown_tool", Outcome::NotRun.name()));
    }

    fn count(&self, ending: &Ending, duration: Duration) {
        let tool = if self.is_declared {
            &self.tool
        } else {
            UNKNOWN_TOOL
        };
        let mut counters = self.audit.counters.locked();
        let counter = counters.entry(tool.to_owned()).or_default();
        counter.count(ending.code, duration);
    }

    /// The level to log it at, or `None` where its caller has had too many refusals logged.
    fn level(&self, ending: &Ending) -> Option<Level> {
        if let Logging::NewFailures { last } = self.logging
            && (ending.code == "ok" || Some(ending.code) == last.map(Code::name))
        {
            return Some(Level::Debug);
        }

        let did_nothing = match self.decision {
            Decision::Refused | Decision::Replayed => true,
            Decision::Allowed => {
                ending.outcome == Outcome::NotRun.name() && ending.code != Code::Timeout.name()
            }
            Decision::Confirmed => false,
        };
        (!did_nothing || self.audit.may_log_refusal(&self.caller)).then_some(Level::Info)
    }

    fn write(&self, ending: &Ending, duration: Duration) {
        let Ending {
            code,
            outcome,
            error,
        } = ending;
        let caller = self.caller.as_str();
        let tool = self.tool.as_str();
        let arguments = self.arguments.as_str();
        let duration_ms = duration.as_millis() as u64;
        let decision = match self.decision {
            Decision::Refused => code,
            Decision::Allowed => "allowed",
            Decision::Confirmed => "confirmed",
            Decision::Replayed => "replayed",
        };

        self.audit.feed.publish("call", || {
            let mut call = json!({
                "caller": caller, "tool": tool, "arguments": arguments, "decision": decision,
                "code": code, "outcome": outcome, "duration_ms": duration_ms, "error": error,
            });
            if let Some(outer) = &self.outer {
                call["via"] = outer.as_str().into();
            }
            call
        });

        if let Some(level) = self.level(ending) {
            let separator = if error.is_empty() { "" } else { ": " };
            let via = self.outer.as_ref().map(|outer| format!(" via {outer}"));
            let via = via.unwrap_or_default();
            log::log!(
                target: "audit", level,
                caller, tool, arguments, decision, code, outcome, duration_ms;
                "audit: {caller} called {tool}{via}: {code}{separator}{error}"
            );
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let outcome = self.effect.conclude();
        if outcome != Outcome::NotRun && !self.effect.is_of_reading() {
            self.audit.feed.note(Change::Output);
        }

        let cancelled = Ending::new("cancelled", outcome.name());
        let ending = self.ending.take().unwrap_or(cancelled);
        let duration = self.arrived.elapsed();

        self.count(&ending, duration);
        self.write(&ending, duration);
    }
}
