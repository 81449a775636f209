//! Remembers answers by caller, tool and key, so that a repeated request does not act twice.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use tokio::time::Instant;

use super::Answer;
use crate::devices::{Code, Effect, Failure};

const LIFETIME: Duration = Duration::from_secs(600);
/// Per caller. When they are reached, new keys are refused: forgetting one early could run a call twice.
const MAX_KEYS: usize = 4096;
const MAX_BYTES: usize = 4 << 20;

type Fingerprint = [u8; 32];

#[derive(Default)]
pub struct Answers(HashMap<String, HashMap<Fingerprint, Entry>>);

struct Entry {
    arguments: Fingerprint,
    expires: Instant,
    answer: watch::Receiver<Option<Stored>>,
}

#[derive(Clone)]
pub struct Stored {
    answer: Answer,
    bytes: usize,
}

impl Entry {
    /// A call that was refused, or gave up before it started, leaves its key free.
    fn stands(&self, now: Instant) -> bool {
        let running = self.answer.has_changed().is_ok();
        running || (self.answer.borrow().is_some() && now < self.expires)
    }
}

pub enum Lookup {
    First(Promise),
    Repeat(Earlier),
}

/// The duty to record the first call's answer.
pub struct Promise {
    answer: watch::Sender<Option<Stored>>,
    started: Option<Effect>,
}

pub struct Earlier(watch::Receiver<Option<Stored>>);

impl Answers {
    pub fn look_up(
        &mut self,
        caller: &str,
        tool: &str,
        key: &Value,
        arguments: &Map<String, Value>,
    ) -> Result<Lookup, Failure> {
        let now = Instant::now();
        let key: Fingerprint = Sha256::digest(format!("{tool} {key}")).into();
        let arguments: Fingerprint =
            Sha256::digest(Value::from(arguments.clone()).to_string()).into();
        let entries = self.0.entry(caller.to_owned()).or_default();
        entries.retain(|_, entry| entry.stands(now));
        if let Some(entry) = entries.get(&key) {
            if entry.arguments != arguments {
                return Err(Code::InvalidArguments
                    .because("This idempotency key was already used with other arguments."));
            }
            return Ok(Lookup::Repeat(Earlier(entry.answer.clone())));
        }
        let bytes: usize = entries
            .values()
            .filter_map(|entry| entry.answer.borrow().as_ref().map(|stored| stored.bytes))
            .sum();
        if entries.len() >= MAX_KEYS || bytes >= MAX_BYTES {
            return Err(Code::Busy
                .because("Too many idempotency keys are in use. Try again in a few minutes."));
        }
        let (sender, answer) = watch::channel(None);
        entries.insert(
            key,
            Entry {
                arguments,
                expires: now + LIFETIME,
                answer,
            },
        );
        Ok(Lookup::First(Promise {
            answer: sender,
            started: None,
        }))
    }
}

impl Promise {
    /// From here on the key is spent, even if the call is cancelled.
    pub fn start(&mut self, effect: &Effect) {
        self.started = Some(effect.clone());
    }

    pub fn keep(&mut self, answer: &Answer) {
        let bytes = answer.as_ref().map_or_else(
            |failure| failure.error.len(),
            |result| result.to_string().len(),
        );
        self.answer.send_replace(Some(Stored {
            answer: answer.clone(),
            bytes,
        }));
        self.started = None;
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if let Some(effect) = self.started.take() {
            self.keep(&Err(Code::Failed
                .because("The first call with this key was cancelled.")
                .with_outcome(effect.conclude())));
        }
    }
}

impl Earlier {
    /// The first call's answer, waiting for it until `deadline` if that call still runs.
    pub async fn answer(mut self, deadline: Instant) -> Answer {
        match tokio::time::timeout_at(deadline, self.0.wait_for(Option::is_some)).await {
            Ok(stored) => (stored
                .ok()
                .and_then(|stored| Some(stored.as_ref()?.answer.clone())))
            .unwrap_or_else(|| {
                Err(Code::Busy.because("The first call with this key did not start. Try again."))
            }),
            Err(_) => {
                let running =
                    Code::Timeout.because("The first call with this key is still running.");
                Err(running.with_outcome(crate::devices::Outcome::Unknown))
            }
        }
    }
}
