//! Turns what a microphone delivers into mono at the uplink's rate, without a DC offset.

use std::f64::consts::TAU;

use crate::audio::downmix::Downmix;
use crate::audio::format::{Stereo, UPLINK_RATE};
use crate::audio::resample::{Resampler, UnsupportedRate};

/// What is below this frequency counts as offset.
const OFFSET_HERTZ: f64 = 10.0;
/// A smaller offset is taken for none, before it decays into slow subnormal numbers.
const SMALLEST_OFFSET: f64 = 1e-9;

/// The two channels to mix, which may be the same one. `None` if `wanted` is not there.
///
/// Past two, the channels of an array carry different things, and the first is the one for speech.
pub fn choose_channels(wanted: Option<usize>, available: usize) -> Option<[usize; 2]> {
    match wanted {
        Some(channel) => (channel < available).then_some([channel; 2]),
        None if available == 2 => Some([0, 1]),
        None => Some([0, 0]),
    }
}

/// Turns a microphone's blocks into 16 kHz mono without a DC offset.
///
/// Takes memory only when it is made.
pub struct InputConverter {
    /// Each channel's offset, once there has been a block to guess it from.
    offsets: Option<[f64; 2]>,
    /// The share of the way by which an offset follows each sample.
    offset_pace: f64,
    downmix: Downmix,
    resampler: Resampler,
}

impl InputConverter {
    pub fn new(rate: u32) -> Result<Self, UnsupportedRate> {
        Ok(Self {
            offsets: None,
            offset_pace: TAU * OFFSET_HERTZ / f64::from(rate),
            downmix: Downmix::for_microphone(),
            resampler: Resampler::new(rate, UPLINK_RATE)?,
        })
    }

    /// Converts a block, which it changes, and adds the result to `samples`.
    pub fn convert(&mut self, block: &mut [Stereo], samples: &mut Vec<f32>) {
        self.remove_offsets(block);
        self.resampler.push(self.downmix.mix(block), samples);
    }

    /// How many of the microphone's samples it holds back.
    pub fn held(&self) -> usize {
        self.resampler.held()
    }

    fn remove_offsets(&mut self, block: &mut [Stereo]) {
        // Starting from zero would turn the offset into a thump.
        let mut offsets = self.offsets.unwrap_or_else(|| mean(block));

        for [left, right] in block {
            offsets[0] += self.offset_pace * (f64::from(*left) - offsets[0]);
            offsets[1] += self.offset_pace * (f64::from(*right) - offsets[1]);
            *left = (f64::from(*left) - offsets[0]) as f32;
            *right = (f64::from(*right) - offsets[1]) as f32;
        }

        for offset in &mut offsets {
            if offset.abs() < SMALLEST_OFFSET {
                *offset = 0.0;
            }
        }
        self.offsets = Some(offsets);
    }
}

fn mean(block: &[Stereo]) -> [f64; 2] {
    [0, 1].map(|channel| {
        let sum: f64 = block.iter().map(|sample| f64::from(sample[channel])).sum();
        sum / block.len().max(1) as f64
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Converts a tenth of a second of 400 Hz, of which each channel has this much and an offset.
    fn peak_of(levels: Stereo, offset: f32) -> f32 {
        let mut converter = InputConverter::new(UPLINK_RATE).unwrap();
        let mut samples = Vec::new();
        for _ in 0..5 {
            let wave = (0..320).map(|n| (std::f32::consts::TAU * n as f32 / 40.0).sin());
            let sample = |wave: f32| levels.map(|level| level * wave + offset);
            converter.convert(&mut wave.map(sample).collect::<Vec<_>>(), &mut samples);
        }
        samples.iter().fold(0.0, |peak, next| next.abs().max(peak))
    }

    #[test]
    fn an_offset_is_gone_from_the_first_sample() {
        assert!(peak_of([0.0, 0.0], 0.2) < 1e-7);
    }

    #[test]
    fn opposite_channels_do_not_cancel_even_under_a_shared_offset() {
        let peak = peak_of([0.01, -0.01], 0.2);
        assert!((peak - 0.01).abs() < 0.0005, "{peak}");
    }

    #[test]
    fn of_an_array_the_first_channel_is_taken() {
        assert_eq!(choose_channels(None, 6), Some([0, 0]));
    }

    #[test]
    fn a_channel_that_is_not_there_is_refused() {
        assert_eq!(choose_channels(Some(2), 2), None);
    }
}
