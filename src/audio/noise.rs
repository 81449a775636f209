//! Takes the room's steady noise, such as a fan's, out of the microphone's audio.

use serde::{Deserialize, Serialize};
use sonora_ns::config::SuppressionLevel;
use sonora_ns::noise_suppressor::NoiseSuppressor;

use super::format::Frame;

/// The suppressor counts in steps of a 16-bit sample.
const FULL_SCALE: f32 = 32768.0;
/// A hiss at -130 dBFS. In digital silence the suppressor would decay into subnormal numbers,
/// which some processors take a hundred times as long to multiply.
const DITHER_AMPLITUDE: f32 = 0.01;

/// How much noise is taken out: none, or up to 6, 12, 18 or 21 dB. More also harms speech more.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoiseSuppression {
    Off,
    Low,
    Medium,
    High,
    Max,
}

impl NoiseSuppression {
    pub const ALL: [Self; 5] = [Self::Off, Self::Low, Self::Medium, Self::High, Self::Max];

    fn suppressor(self) -> Option<Box<NoiseSuppressor>> {
        let level = match self {
            Self::Off => return None,
            Self::Low => SuppressionLevel::K6dB,
            Self::Medium => SuppressionLevel::K12dB,
            Self::High => SuppressionLevel::K18dB,
            Self::Max => SuppressionLevel::K21dB,
        };
        Some(new_suppressor(level))
    }
}

#[inline(never)] // It is built on the stack, which a speaker without one should not pay for.
fn new_suppressor(level: SuppressionLevel) -> Box<NoiseSuppressor> {
    Box::new(NoiseSuppressor::with_level(level))
}

/// The suppressor, with what it has learnt of the noise.
pub struct NoiseFilter {
    level: NoiseSuppression,
    suppressor: Option<Box<NoiseSuppressor>>,
    random: fastrand::Rng,
}

impl NoiseFilter {
    pub fn new(level: NoiseSuppression) -> Self {
        Self {
            level,
            suppressor: level.suppressor(),
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub fn level(&self) -> NoiseSuppression {
        self.level
    }

    pub fn apply(&mut self, frame: &mut Frame) {
        let Some(suppressor) = &mut self.suppressor else {
            return;
        };

        let mut dither = || DITHER_AMPLITUDE * (2.0 * self.random.f32() - 1.0);
        let mut scaled = frame.map(|sample| sample * FULL_SCALE + dither());
        for step in scaled.as_chunks_mut().0 {
            suppressor.analyze(step);
            suppressor.process(step);
        }
        *frame = scaled.map(|sample| sample / FULL_SCALE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hiss(random: &mut fastrand::Rng) -> Frame {
        std::array::from_fn(|_| 0.05 * (random.f32() - 0.5))
    }

    /// By how many decibels a steady hiss is lowered, after five seconds of it.
    fn reduction(level: NoiseSuppression) -> f32 {
        let energy = |frame: &Frame| frame.iter().map(|sample| sample * sample).sum::<f32>();
        let mut random = fastrand::Rng::with_seed(1);
        let mut filter = NoiseFilter::new(level);
        for _ in 0..250 {
            filter.apply(&mut hiss(&mut random));
        }

        let mut frame = hiss(&mut random);
        let before = energy(&frame);
        filter.apply(&mut frame);
        10.0 * (before / energy(&frame)).log10()
    }

    #[test]
    fn each_level_takes_out_more_than_the_one_before() {
        let reductions = NoiseSuppression::ALL.map(reduction);
        assert_eq!(reductions[0], 0.0);
        let rises = reductions.is_sorted_by(|lower, higher| lower + 1.0 < *higher);
        assert!(rises, "{reductions:?}");
    }

    #[test]
    fn digital_silence_leaves_no_subnormal_numbers() {
        let is_subnormal = |word: &str| word.parse().is_ok_and(f32::is_subnormal);
        let mut random = fastrand::Rng::with_seed(1);
        let mut filter = NoiseFilter::new(NoiseSuppression::Medium);
        for _ in 0..25 {
            filter.apply(&mut hiss(&mut random));
        }

        for frame in 0..75 {
            filter.apply(&mut [0.0; _]);
            if frame % 15 == 14 {
                let state = format!("{:?}", filter.suppressor);
                let mut words = state.split([' ', ',', '[', ']']);
                assert!(!words.any(is_subnormal), "in frame {frame}");
            }
        }
    }
}
