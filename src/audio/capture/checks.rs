//! Notices a stream that runs but is broken: one at the wrong rate, and one that gives only zeros.
//!
//! Some drivers fall into these states after playback or a suspend, and opening the card again
//! cures them. The checks have no clock and take no memory.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use crate::audio::format::{UPLINK_RATE, duration_of};

const RATE_WINDOW: Duration = Duration::from_secs(3);
/// In per cent. It is wide because a sound server delivers in bursts.
const PLAUSIBLE_RATES: RangeInclusive<u32> = 80..=190;
const MOST_AHEAD: Duration = Duration::from_millis(500);

/// Less than the smallest step of a 24-bit sample.
const SILENT_PEAK: f32 = 1e-7;
/// How long a stream that had a signal may be silent before the card is opened again.
const SILENCE_AFTER_SIGNAL: Duration = Duration::from_secs(5);
/// The same for one that never had any. It is more likely switched off than broken.
const SILENCE_FROM_START: Duration = Duration::from_secs(15);
const LONGEST_SILENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    /// The window is not over yet.
    Unknown,
    Right,
    /// The first window in a row was wrong, which a stopped process can cause too.
    Doubtful,
    Wrong {
        percent: u32,
    },
}

/// Compares the samples that come with the time that passes.
#[derive(Default)]
pub struct RateCheck {
    /// When the window began, and how many samples have come since.
    window: Option<(Instant, usize)>,
    was_wrong: bool,
}

impl RateCheck {
    /// Starts a new window, as the stream had a break.
    pub fn restart(&mut self) {
        self.window = None;
    }

    /// Whether it has given much more audio than time has passed, as a device with no clock does.
    pub fn is_far_ahead(&self, captured: Instant) -> bool {
        self.window.is_some_and(|(start, total)| {
            start + duration_of(total, UPLINK_RATE) > captured + MOST_AHEAD
        })
    }

    /// Takes a number of samples, of which the last was captured at that time.
    pub fn observe(&mut self, samples: usize, captured: Instant) -> Rate {
        let Some((start, total)) = &mut self.window else {
            self.window = Some((captured, 0));
            return Rate::Unknown;
        };

        *total += samples;
        let elapsed = captured.saturating_duration_since(*start);
        if elapsed < RATE_WINDOW {
            return Rate::Unknown;
        }

        let share = duration_of(*total, UPLINK_RATE).div_duration_f32(elapsed);
        let percent = (100.0 * share).round() as u32;
        self.window = Some((captured, 0));

        let is_wrong = !PLAUSIBLE_RATES.contains(&percent);
        match (std::mem::replace(&mut self.was_wrong, is_wrong), is_wrong) {
            (_, false) => Rate::Right,
            (false, true) => Rate::Doubtful,
            (true, true) => Rate::Wrong { percent },
        }
    }
}

/// Looks for digital silence, which a working microphone's own hiss never is.
///
/// A mute switch or a noise gate gives it too. So it is no failure, and the longer it lasts, the
/// more rarely the card is opened again.
pub struct SilenceCheck {
    silent_for: Duration,
    limit: Duration,
    was_reopened: bool,
}

impl Default for SilenceCheck {
    fn default() -> Self {
        Self {
            silent_for: Duration::ZERO,
            limit: SILENCE_FROM_START,
            was_reopened: false,
        }
    }
}

impl SilenceCheck {
    /// Takes samples without a DC offset. Returns whether to open the card again.
    pub fn observe(&mut self, samples: &[f32]) -> bool {
        if samples.iter().any(|sample| sample.abs() > SILENT_PEAK) {
            self.silent_for = Duration::ZERO;
            self.limit = SILENCE_AFTER_SIGNAL;
            self.was_reopened = false;
            return false;
        }

        self.silent_for += duration_of(samples.len(), UPLINK_RATE);
        if self.silent_for < self.limit {
            return false;
        }

        self.silent_for = Duration::ZERO;
        self.limit = LONGEST_SILENCE.min(self.limit * 4);
        self.was_reopened = true;
        true
    }

    pub fn is_silent(&self) -> bool {
        !self.silent_for.is_zero()
    }

    /// Whether it is still silent after it was opened again.
    pub fn stays_silent(&self) -> bool {
        self.was_reopened && self.is_silent()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audio::format::FRAME;

    /// The verdicts on ten seconds of a stream that runs at this share of its rate.
    fn rates_of(check: &mut RateCheck, speed: f32) -> Vec<Rate> {
        let start = Instant::now();
        let frames = 0..(500.0 * speed) as u32;
        let captured = |frame| start + (Duration::from_millis(20) * frame).div_f32(speed);

        check.restart();
        let rates = frames.map(|frame| check.observe(FRAME, captured(frame)));
        rates.filter(|&rate| rate != Rate::Unknown).collect()
    }

    /// The seconds at which the card is opened again, in so many seconds of silence.
    fn reopenings(check: &mut SilenceCheck, seconds: u32) -> Vec<u32> {
        let reopens = |_: &u32| check.observe(&[0.0; UPLINK_RATE as usize]);
        (1..=seconds).filter(reopens).collect()
    }

    #[test]
    fn a_clock_that_drifts_is_right() {
        assert_eq!(rates_of(&mut RateCheck::default(), 0.99), [Rate::Right; 3]);
    }

    #[test]
    fn a_slow_stream_is_doubted_once_and_then_wrong() {
        let wrong = Rate::Wrong { percent: 50 };
        let rates = rates_of(&mut RateCheck::default(), 0.5);
        assert_eq!(rates, [Rate::Doubtful, wrong, wrong]);
    }

    #[test]
    fn a_stream_that_falls_silent_is_reopened_soon() {
        let mut check = SilenceCheck::default();
        check.observe(&[0.00003]);
        assert_eq!(reopenings(&mut check, 10), [5]);
    }

    #[test]
    fn a_source_that_is_always_silent_is_reopened_ever_more_rarely() {
        let times = reopenings(&mut SilenceCheck::default(), 1600);
        assert_eq!(times, [15, 75, 315, 915, 1515]);
    }

    #[test]
    fn silence_is_shown_from_the_first_reopening_until_a_signal_comes() {
        let mut check = SilenceCheck::default();
        reopenings(&mut check, 15);
        assert!(!check.stays_silent());

        reopenings(&mut check, 1);
        assert!(check.stays_silent());

        check.observe(&[0.001]);
        assert!(!check.stays_silent());
    }
}
