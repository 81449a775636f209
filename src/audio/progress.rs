//! How the threads of one direction show that they are alive, and count mishaps, without a lock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Instant;

#[derive(Default)]
pub struct AudioStats {
    /// Of the thread that serves the card.
    pub(super) card_thread: Heartbeat,
    /// Of the ordinary thread beside it.
    pub(super) worker: Heartbeat,
    /// Underruns or overruns of the card.
    pub xruns: AtomicU64,
    /// Packets that a full queue had no room for, or that could not be decoded.
    pub dropped: AtomicU64,
    /// Times that a reply paused because its audio came late.
    pub late_audio: AtomicU64,
    /// Whether the microphone gives only digital silence, even after it was opened again.
    pub silent: AtomicBool,
}

impl AudioStats {
    /// Whether both threads are knowingly idle or have moved on from `seen`, which is updated.
    pub fn is_alive(&self, seen: &mut u64) -> bool {
        let mut card_rounds = (*seen >> 32) as u32;
        let mut worker_rounds = *seen as u32;

        let card_is_alive = self.card_thread.is_alive(&mut card_rounds);
        let worker_is_alive = self.worker.is_alive(&mut worker_rounds);

        *seen = u64::from(card_rounds) << 32 | u64::from(worker_rounds);
        card_is_alive && worker_is_alive
    }
}

/// The sign of life of one thread.
#[derive(Default)]
pub(super) struct Heartbeat {
    rounds: AtomicU32,
    is_idle: AtomicBool,
}

impl Heartbeat {
    pub fn beat(&self) {
        self.rounds.fetch_add(1, Relaxed);
    }

    /// Parks the thread until it is woken or the deadline passes. It counts as alive meanwhile.
    pub fn park(&self, deadline: Option<Instant>) {
        self.is_idle.store(true, Relaxed);
        match deadline {
            Some(deadline) => {
                std::thread::park_timeout(deadline.saturating_duration_since(Instant::now()));
            }
            None => std::thread::park(),
        }
        self.beat();
        self.is_idle.store(false, Relaxed);
    }

    fn is_alive(&self, seen: &mut u32) -> bool {
        let is_idle = self.is_idle.load(Relaxed);
        let rounds = self.rounds.load(Relaxed);
        let has_moved = rounds != *seen;
        *seen = rounds;
        has_moved || is_idle
    }
}

pub(super) fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stalled_thread_is_noticed_while_the_other_runs() {
        let progress = AudioStats::default();
        let mut seen = 0;
        progress.card_thread.beat();
        progress.worker.beat();
        assert!(progress.is_alive(&mut seen));

        progress.card_thread.beat();
        assert!(!progress.is_alive(&mut seen));

        progress.worker.beat();
        assert!(!progress.is_alive(&mut seen));
    }
}
