//! "At most N in any period", with the time passed in.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::config::{Field, FromField, parse_duration};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub count: usize,
    pub period: Duration,
}

impl FromField for Rate {
    fn from_field(field: Field<'_>) -> Option<Self> {
        let parse = |text: &str| {
            let (count, period) = text.split_once('/')?;
            let period = parse_duration(period)
                .or_else(|| parse_duration(&format!("1{}", period.trim())))?;
            Some(Self {
                count: count
                    .trim()
                    .parse()
                    .ok()
                    .filter(|count| (1..=100_000).contains(count))?,
                period,
            })
        };
        field
            .node
            .as_str()
            .and_then(parse)
            .or_else(|| field.expected("a rate such as \"10/min\" or \"1/5s\", of at most 100000"))
    }
}

/// The times of recent uses.
#[derive(Default)]
pub struct Window(VecDeque<Instant>);

impl Window {
    /// How long until there is room, or `None` if there is room now.
    pub fn wait(&mut self, rate: Rate, now: Instant) -> Option<Duration> {
        while self
            .0
            .pop_front_if(|used| *used + rate.period <= now)
            .is_some()
        {}
        let blocking = self.0.len().checked_sub(rate.count)?;
        self.0.get(blocking).map(|used| *used + rate.period - now)
    }

    pub fn record(&mut self, now: Instant) {
        self.0.push_back(now);
    }
}

/// Bounds something that others can cause at will, such as a log line, and counts what it held back.
pub struct Throttle {
    rate: Rate,
    window: Window,
    held_back: u64,
}

impl Throttle {
    pub fn new(count: usize, period: Duration) -> Self {
        Self {
            rate: Rate { count, period },
            window: Window::default(),
            held_back: 0,
        }
    }

    /// `None` to hold this one back; otherwise how many were held back since the last one that passed.
    pub fn pass(&mut self, now: Instant) -> Option<u64> {
        if self.window.wait(self.rate, now).is_some() {
            self.held_back += 1;
            return None;
        }
        self.window.record(now);
        Some(std::mem::take(&mut self.held_back))
    }

    /// How many were held back and not yet reported.
    pub fn take_held_back(&mut self) -> u64 {
        std::mem::take(&mut self.held_back)
    }
}
