//! Rate conversion for a mono stream that arrives in pieces of any size.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{
    Async, FixedAsync, Resampler as _, SincInterpolationParameters, SincInterpolationType,
    WindowFunction,
};

const CHUNK: usize = 160;

pub struct Resampler {
    /// `None` where the rates are equal.
    filter: Option<Async<f32>>,
    input: Vec<f32>,
    output: Vec<f32>,
}

impl Resampler {
    pub const RATES: std::ops::RangeInclusive<u32> = 4000..=384_000;

    pub fn new(from: u32, to: u32) -> Result<Self, String> {
        if !Self::RATES.contains(&from) || !Self::RATES.contains(&to) {
            return Err(format!("audio at {from} Hz cannot be converted to {to} Hz"));
        }
        // Going down, the filter must be longer to stay as steep at the lower rate.
        let taps = 64 * from.div_ceil(to) as usize;
        let parameters = SincInterpolationParameters::new(taps, WindowFunction::Blackman);
        // Whole ratios, the usual case, land exactly on the table and need no interpolation.
        let parameters = match (from % to, to % from) {
            (0, _) | (_, 0) => parameters
                .oversampling_factor(to.div_ceil(from).max(2) as usize)
                .interpolation(SincInterpolationType::Nearest),
            _ => parameters
                .oversampling_factor(64)
                .interpolation(SincInterpolationType::Linear),
        };
        let ratio = f64::from(to) / f64::from(from);
        let filter = (from != to)
            .then(|| Async::new_sinc(ratio, 1.0, &parameters, CHUNK, 1, FixedAsync::Input));
        let filter = filter.transpose().map_err(|error| error.to_string())?;
        let output = vec![0.0; filter.as_ref().map_or(0, Async::output_frames_max)];
        Ok(Self {
            filter,
            input: Vec::with_capacity(CHUNK),
            output,
        })
    }

    pub fn push(&mut self, samples: impl IntoIterator<Item = f32>, into: &mut impl Extend<f32>) {
        let Some(filter) = &mut self.filter else {
            return into.extend(samples);
        };
        for sample in samples {
            self.input.push(sample);
            if self.input.len() == CHUNK {
                let room = self.output.len();
                let buffers = (
                    InterleavedSlice::new(&self.input, 1, CHUNK),
                    InterleavedSlice::new_mut(&mut self.output, 1, room),
                );
                // The sizes are the filter's own, so neither step fails.
                if let (Ok(input), Ok(mut output)) = buffers
                    && let Ok((_, written)) = filter.process_into_buffer(&input, &mut output, None)
                {
                    into.extend(self.output[..written].iter().copied());
                }
                self.input.clear();
            }
        }
    }

    /// Samples that wait for their chunk to fill.
    pub fn held(&self) -> usize {
        self.input.len()
    }

    /// Gives what the filter still holds, so that the last syllable is not lost.
    pub fn finish(&mut self, into: &mut impl Extend<f32>) {
        let Some(filter) = &self.filter else { return };
        let held = (filter.output_delay() as f64 / filter.resample_ratio()) as usize + 1;
        let padding = (self.input.len() + held).next_multiple_of(CHUNK) - self.input.len();
        self.push(std::iter::repeat_n(0.0, padding), into);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(hertz: f32, from: u32, to: u32) -> Vec<f32> {
        let tone = (0..from).map(|n| {
            (f64::from(n) * f64::from(hertz) * std::f64::consts::TAU / f64::from(from)).sin() as f32
        });
        let (mut resampler, mut output) = (Resampler::new(from, to).unwrap(), Vec::new());
        resampler.push(tone, &mut output);
        resampler.finish(&mut output);
        output
    }

    fn energy(samples: &[f32]) -> f32 {
        samples.iter().map(|sample| sample * sample).sum()
    }

    #[test]
    fn a_second_of_speech_band_tone_comes_out_whole_and_clean() {
        for (from, to) in [
            (48_000, 16_000),
            (44_100, 16_000),
            (16_000, 48_000),
            (22_050, 48_000),
            (48_000, 44_100),
        ] {
            let output = convert(1000.0, from, to);
            assert!(
                (energy(&output) / (to as f32 / 2.0) - 1.0).abs() < 0.01,
                "{from} to {to}"
            );
            // A pure tone obeys x[n-1] + x[n+1] = 2 cos(w) x[n].
            let twice_cosine = 2.0 * (1000.0 * std::f32::consts::TAU / to as f32).cos();
            let worst = output[1000..to as usize - 1000]
                .windows(3)
                .map(|x| (x[0] + x[2] - twice_cosine * x[1]).abs());
            assert!(worst.fold(0.0, f32::max) < 0.002, "{from} to {to}");
        }
    }

    #[test]
    fn what_the_lower_rate_cannot_hold_does_not_fold_back() {
        assert!(energy(&convert(10_000.0, 48_000, 16_000)[1000..15_000]) < 7000.0 * 1e-6);
    }
}
