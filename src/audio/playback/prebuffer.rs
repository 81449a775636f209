//! Holds the start of a reply back, as a cushion against the network's jitter.

use std::time::{Duration, Instant};

/// A reply starts once this much has come. Servers that send ahead start at once.
const PREBUFFER_DURATION: Duration = Duration::from_millis(180);
/// With less, it starts after this long.
const PREBUFFER_TIMEOUT: Duration = Duration::from_millis(150);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Prebuffer {
    /// No reply has begun, or all of it has come.
    #[default]
    Idle,
    Gathering {
        since: Instant,
    },
    Playing,
}

impl Prebuffer {
    /// Takes note of a packet. Returns whether it came too late, so that the reply had a gap.
    pub fn on_packet(&mut self, has_run_dry: bool, now: Instant) -> bool {
        let is_late = *self == Self::Playing && has_run_dry;
        if is_late || *self == Self::Idle {
            *self = Self::Gathering { since: now };
        }
        is_late
    }

    /// Whether what is queued must still wait.
    pub fn holds_back(&mut self, queued: Duration, now: Instant) -> bool {
        let Some(deadline) = self.deadline() else {
            return false;
        };

        let is_ready = queued >= PREBUFFER_DURATION || now >= deadline;
        if is_ready {
            *self = Self::Playing;
        }
        !is_ready
    }

    /// When audio that is held back will start by itself.
    pub fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Gathering { since } => Some(*since + PREBUFFER_TIMEOUT),
            Self::Idle | Self::Playing => None,
        }
    }
}
