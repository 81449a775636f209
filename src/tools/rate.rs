//! Limits of the form "at most N in any period". The time is passed in.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::config::{Field, FromField, parse_duration};

const MAX_COUNT: usize = 100_000;

/// At most `count` uses in any `period`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub count: usize,
    pub period: Duration,
}

impl Rate {
    /// Reads `10/min` or `1/5s`.
    fn parse(text: &str) -> Option<Self> {
        let (count, period) = text.split_once('/')?;
        let count = count.trim().parse().ok()?;
        let one_unit = || parse_duration(&format!("1{}", period.trim()));
        let period = parse_duration(period).or_else(one_unit)?;

        (1..=MAX_COUNT)
            .contains(&count)
            .then_some(Self { count, period })
    }
}

impl FromField for Rate {
    fn from_field(field: Field<'_>) -> Option<Self> {
        let rate = field.node.as_str().and_then(Self::parse);
        rate.or_else(|| {
            field.expected(format!(
                "a rate such as \"10/min\" or \"1/5s\", of at most {MAX_COUNT}"
            ))
        })
    }
}

/// The times of recent uses.
#[derive(Default)]
pub struct Window(VecDeque<Instant>);

impl Window {
    /// How long it is until there is room for one more use, or `None` if there is room now.
    pub fn wait(&mut self, rate: Rate, now: Instant) -> Option<Duration> {
        let expired = self.0.partition_point(|used| *used + rate.period <= now);
        self.0.drain(..expired);

        let blocking = self.0.get(self.0.len().checked_sub(rate.count)?)?;
        Some(*blocking + rate.period - now)
    }

    pub fn record(&mut self, now: Instant) {
        self.0.push_back(now);
    }
}

/// Limits something that others can cause at will, such as a log line, and counts the excess.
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

    /// Lets one pass, and gives how many were held back before it. `None` holds this one back.
    pub fn pass(&mut self, now: Instant) -> Option<u64> {
        if self.wait(now).is_some() {
            self.held_back += 1;
            return None;
        }

        self.window.record(now);
        Some(self.take_held_back())
    }

    /// How long it is until one can pass, or `None` if one can now.
    pub fn wait(&mut self, now: Instant) -> Option<Duration> {
        self.window.wait(self.rate, now)
    }

    /// How many were held back and not yet reported.
    pub fn take_held_back(&mut self) -> u64 {
        std::mem::take(&mut self.held_back)
    }
}
