//! Runs a call within its deadline, once the [`Scheduler`] lets it.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::program::Run;
use super::scheduler::{Admission, Capacity, Job, Scheduler};
use super::tool::Body;
use crate::config::format_duration;
use crate::devices::{Code, Failure, Outcome};
use crate::system::Lock;

#[derive(Clone)]
pub struct Executor(Arc<Mutex<Queue>>);

struct Queue {
    scheduler: Scheduler,
    next_id: u64,
    sleepers: HashMap<u64, oneshot::Sender<()>>,
}

/// A place in the queue, and then the right to run. Dropping it frees the worker and the devices.
pub struct Ticket {
    executor: Executor,
    id: u64,
    turn: Option<oneshot::Receiver<()>>,
}

impl Executor {
    pub fn new(capacity: Capacity) -> Self {
        Self(Arc::new(Mutex::new(Queue {
            scheduler: Scheduler::new(capacity),
            next_id: 0,
            sleepers: HashMap::new(),
        })))
    }

    pub fn resize(&self, capacity: Capacity) {
        self.0.locked().scheduler.capacity = capacity;
        // Removing nothing still starts whatever the new capacity has room for.
        self.release(u64::MAX);
    }

    /// The numbers of calls that run and that wait.
    pub fn load(&self) -> (usize, usize) {
        self.0.locked().scheduler.load()
    }

    pub fn admit(&self, job: Job) -> Result<Ticket, Failure> {
        let mut queue = self.0.locked();
        let id = queue.next_id;
        queue.next_id += 1;
        let turn = match queue.scheduler.admit(id, job) {
            Admission::Running => None,
            Admission::Waiting => {
                let (wake, turn) = oneshot::channel();
                queue.sleepers.insert(id, wake);
                Some(turn)
            }
            Admission::Refused(what) => {
                return Err(Code::Busy.because(format!("{what} is busy. Try again in a moment.")));
            }
        };
        Ok(Ticket {
            executor: self.clone(),
            id,
            turn,
        })
    }

    fn release(&self, id: u64) {
        let mut queue = self.0.locked();
        queue.sleepers.remove(&id);
        for started in queue.scheduler.remove(id) {
            if let Some(wake) = queue.sleepers.remove(&started) {
                let _ = wake.send(());
            }
        }
    }
}

impl Ticket {
    pub async fn turn(&mut self) {
        if let Some(turn) = &mut self.turn {
            let _ = turn.await;
            self.turn = None;
        }
    }

    /// Waits for its turn, unless the deadline comes first.
    pub async fn start(&mut self, body: &Body, deadline: Instant) -> Result<(), Failure> {
        if timeout_at(deadline, self.turn()).await.is_ok() && Instant::now() < deadline {
            return Ok(());
        }
        Err(Code::Timeout.because(format!(
            "The call waited {} behind others, and did not start.",
            format_duration(body.timeout)
        )))
    }

    pub async fn run(self, name: &str, body: &Body, run: &mut Run) -> Result<Value, Failure> {
        let finished =
            timeout_at(run.deadline, AssertUnwindSafe(body.run(run)).catch_unwind()).await;
        let outcome = run.effect.conclude();
        let failure = match finished {
            Ok(Ok(Ok(result))) => return Ok(result),
            Ok(Ok(Err(failure))) => failure,
            Ok(Err(_panic)) => Code::Failed.because(format!("{name} crashed.")),
            Err(_elapsed) => {
                let within = format_duration(body.timeout);
                let device = run.busy_with.take().inspect(|device| device.distrust());
                Code::Timeout.because(match (device, outcome) {
                    (Some(device), _) if run.is_repeating => {
                        format!("{} answered, but did not reach the awaited state within {within}.", device.name)
                    }
                    (Some(device), _) if device.is_speaker() => {
                        format!("Requested, not confirmed: no answer came within {within}.")
                    }
                    (Some(device), Outcome::Unknown) => {
                        format!("{} did not answer within {within}. It may still have switched.", device.name)
                    }
                    (Some(device), Outcome::NotRun) => {
                        format!("{} did not answer within {within}. Nothing was changed.", device.name)
                    }
                    (None, Outcome::Unknown) => {
                        format!("{name} did not finish within {within}. Its first steps were carried out.")
                    }
                    (None, Outcome::NotRun) => format!("{name} did not finish within {within}. Nothing was changed."),
                })
            }
        };
        Err(failure.with_outcome(outcome))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.executor.release(self.id);
    }
}
