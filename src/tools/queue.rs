//! Lets tasks wait for their turn, which the [`Scheduler`] decides.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{oneshot, watch};

use super::scheduler::{Arrival, Capacity, Job, Scheduler};
use crate::devices::{Code, Failure};
use crate::system::Lock;

/// The queue of all jobs. Its clones share that queue.
#[derive(Clone)]
pub struct Queue(Arc<Mutex<State>>);

struct State {
    scheduler: Scheduler,
    next_id: u64,
    /// Wakes each waiting job when its turn comes.
    wakers: HashMap<u64, oneshot::Sender<()>>,
    /// Changes whenever a job ends.
    ends: watch::Sender<()>,
}

/// A place in the queue, and then the right to run. Dropping it frees the worker and the devices.
pub struct Reservation {
    queue: Queue,
    id: u64,
    turn: Option<oneshot::Receiver<()>>,
}

impl Queue {
    pub fn new(capacity: Capacity) -> Self {
        Self(Arc::new(Mutex::new(State {
            scheduler: Scheduler::new(capacity),
            next_id: 0,
            wakers: HashMap::new(),
            ends: watch::Sender::new(()),
        })))
    }

    pub fn resize(&self, capacity: Capacity) {
        let mut state = self.0.locked();
        let started = state.scheduler.resize(capacity);
        state.wake(started);
    }

    /// The numbers of callers' calls that run and that wait.
    pub fn load(&self) -> (usize, usize) {
        self.0.locked().scheduler.load()
    }

    /// Whether a rule's run, or the opening of a device, runs or waits.
    pub fn has_own_jobs(&self) -> bool {
        self.0.locked().scheduler.has_own_jobs()
    }

    /// Returns once no caller's call runs or waits.
    pub async fn wait_until_idle(&self) {
        let mut ends = self.0.locked().ends.subscribe();
        while self.load() != (0, 0) {
            let _ = ends.changed().await;
        }
    }

    /// Gives a job its place. Only a caller's call can be refused, as `busy`.
    pub fn reserve(&self, job: Job) -> Result<Reservation, Failure> {
        let mut state = self.0.locked();
        let id = state.next_id;
        state.next_id += 1;

        let turn = match state.scheduler.admit(id, job) {
            Arrival::Running => None,
            Arrival::Waiting => {
                let (waker, turn) = oneshot::channel();
                state.wakers.insert(id, waker);
                Some(turn)
            }
            Arrival::Refused(what) => {
                return Err(Code::Busy.because(format!("{what} is busy. Try again in a moment.")));
            }
        };

        let queue = self.clone();
        Ok(Reservation { queue, id, turn })
    }
}

impl State {
    fn wake(&mut self, started: Vec<u64>) {
        for id in started {
            if let Some(waker) = self.wakers.remove(&id) {
                let _ = waker.send(());
            }
        }
    }
}

impl Reservation {
    /// Whether [`Reservation::turn`] may still have to wait.
    pub fn is_queued(&self) -> bool {
        self.turn.is_some()
    }

    /// Returns once the job may run. It may be dropped and called again.
    pub async fn turn(&mut self) {
        if let Some(turn) = &mut self.turn {
            let _ = turn.await;
            self.turn = None;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut state = self.queue.0.locked();
        state.wakers.remove(&self.id);

        let started = state.scheduler.remove(self.id);
        state.wake(started);
        state.ends.send_replace(());
    }
}
