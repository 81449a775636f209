//! Remembers answers by caller, tool and key, so that a repeated call does not act twice.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;
use sha2::{Digest as _, Sha256};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::devices::{Code, Effect, Failure, Outcome};
use crate::tools::call::Answer;

const KEY_LIFETIME: Duration = Duration::from_secs(600);
// At these limits a caller's new keys are refused. Forgetting a key early could run a call twice.
const MAX_KEYS_PER_CALLER: usize = 4096;
const MAX_BYTES_PER_CALLER: usize = 4 << 20;

/// A SHA-256 hash, which stands for a key or for arguments of any size.
pub type Digest = [u8; 32];

pub fn digest(value: &impl Serialize) -> Digest {
    Sha256::digest(serde_json::to_vec(value).unwrap_or_default()).into()
}

/// The answers to calls with a key, by caller and then by key.
#[derive(Default)]
pub struct AnswerCache(HashMap<String, HashMap<Digest, Entry>>);

struct Entry {
    arguments: Digest,
    expires: Instant,
    answer: watch::Receiver<Option<StoredAnswer>>,
}

struct StoredAnswer {
    answer: Answer,
    bytes: usize,
}

impl Entry {
    /// Whether the key is still taken. A call that never started leaves its key free.
    fn is_live(&self, now: Instant) -> bool {
        let is_running = self.answer.has_changed().is_ok();
        is_running || (self.answer.borrow().is_some() && now < self.expires)
    }

    fn bytes(&self) -> usize {
        self.answer
            .borrow()
            .as_ref()
            .map_or(0, |stored| stored.bytes)
    }
}

/// Whether a key has been used before.
pub enum Lookup {
    First(AnswerSlot),
    Repeat(FirstCall),
}

impl AnswerCache {
    pub fn look_up(
        &mut self,
        caller: &str,
        key: Digest,
        arguments: Digest,
    ) -> Result<Lookup, Failure> {
        let now = Instant::now();
        let entries = self.0.entry(caller.to_owned()).or_default();
        entries.retain(|_, entry| entry.is_live(now));

        if let Some(entry) = entries.get(&key) {
            if entry.arguments != arguments {
                let reason = "This idempotency key was already used with other arguments.";
                return Err(Code::InvalidArguments.because(reason));
            }
            return Ok(Lookup::Repeat(FirstCall(entry.answer.clone())));
        }

        let bytes: usize = entries.values().map(Entry::bytes).sum();
        if entries.len() >= MAX_KEYS_PER_CALLER || bytes >= MAX_BYTES_PER_CALLER {
            let reason = "Too many idempotency keys are in use. Try again in a few minutes.";
            return Err(Code::Busy.because(reason));
        }

        let (sender, answer) = watch::channel(None);
        let expires = now + KEY_LIFETIME;
        entries.insert(
            key,
            Entry {
                arguments,
                expires,
                answer,
            },
        );
        Ok(Lookup::First(AnswerSlot {
            answer: sender,
            unanswered: None,
        }))
    }
}

/// Where the first call with a key stores its answer.
pub struct AnswerSlot {
    answer: watch::Sender<Option<StoredAnswer>>,
    /// The effect of a call that has started and has no answer yet.
    unanswered: Option<Effect>,
}

impl AnswerSlot {
    /// Notes that the call has started. Its key is then spent, even if the call is cancelled.
    pub fn start(&mut self, effect: &Effect) {
        self.unanswered = Some(effect.clone());
    }

    pub fn store(&mut self, answer: &Answer) {
        let bytes = match answer {
            Ok(result) => result.to_string().len(),
            Err(failure) => failure.error.len(),
        };

        let answer = answer.clone();
        self.answer
            .send_replace(Some(StoredAnswer { answer, bytes }));
        self.unanswered = None;
    }
}

impl Drop for AnswerSlot {
    fn drop(&mut self) {
        if let Some(effect) = self.unanswered.take() {
            let cancelled = Code::Failed.because("The first call with this key was cancelled.");
            self.store(&Err(cancelled.with_outcome(effect.conclude())));
        }
    }
}

/// The first call with a key, as a repeat of it sees it.
pub struct FirstCall(watch::Receiver<Option<StoredAnswer>>);

impl FirstCall {
    /// Its answer. If it still runs, this waits for it until `deadline`.
    pub async fn answer(mut self, deadline: Instant) -> Answer {
        let Ok(stored) = timeout_at(deadline, self.0.wait_for(Option::is_some)).await else {
            let running = Code::Timeout.because("The first call with this key is still running.");
            return Err(running.with_outcome(Outcome::Unknown));
        };

        match stored.as_deref() {
            Ok(Some(stored)) => stored.answer.clone(),
            _ => Err(Code::Busy.because("The first call with this key did not start. Try again.")),
        }
    }
}
