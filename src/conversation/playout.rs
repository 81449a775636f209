//! Works out from the clock how much of a reply has been played.

use std::time::Duration;

use tokio::time::Instant;

/// The progress of one reply through the loudspeaker.
#[derive(Default)]
pub struct Playout {
    received: Duration,
    played: Duration,
    /// When `played` was last brought up to date.
    updated: Option<Instant>,
}

impl Playout {
    /// Brings the progress up to `now`. Nothing was played meanwhile if it `was_paused`.
    pub fn advance(&mut self, now: Instant, was_paused: bool) {
        if let Some(updated) = self.updated.replace(now)
            && !was_paused
        {
            self.played = self.received.min(self.played + (now - updated));
        }
    }

    pub fn add(&mut self, audio: Duration, now: Instant) {
        self.updated = Some(now);
        self.received += audio;
    }

    pub fn played(&self) -> Duration {
        self.played
    }

    pub fn remaining(&self) -> Duration {
        self.received - self.played
    }
}
