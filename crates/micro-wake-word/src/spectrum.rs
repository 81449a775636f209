//! The power spectrum of a window, in 16-bit fixed point.
//!
//! The models were trained on the rounding noise of such a transform, which fills the quiet bands.
//! A floating-point FFT would be more exact, and would give other scores.

use std::f64::consts::TAU;

pub const LENGTH: usize = 512;
/// Pairs of real samples are transformed as one complex point.
pub const BINS: usize = LENGTH / 2;

/// A real and an imaginary part, in Q15.
#[derive(Clone, Copy, Default)]
struct Complex(i32, i32);

impl Complex {
    fn on_circle(turns: f64) -> Self {
        let (sine, cosine) = (-TAU * turns).sin_cos();
        Self(
            (32767.0 * cosine + 0.5).floor() as i32,
            (32767.0 * sine + 0.5).floor() as i32,
        )
    }

    /// Scales down by a stage's radix, which keeps the sums within 16 bits.
    fn divided_by(self, radix: i32) -> Self {
        Self(
            round(self.0 * (32767 / radix)),
            round(self.1 * (32767 / radix)),
        )
    }

    fn times(self, other: Self) -> Self {
        Self(
            round(self.0 * other.0 - self.1 * other.1),
            round(self.0 * other.1 + self.1 * other.0),
        )
    }

    fn sum_and_difference(self, other: Self) -> (Self, Self) {
        (
            Self(self.0 + other.0, self.1 + other.1),
            Self(self.0 - other.0, self.1 - other.1),
        )
    }

    fn power_of_half(self) -> u32 {
        (self.0 >> 1).pow(2) as u32 + (self.1 >> 1).pow(2) as u32
    }
}

/// From a product of two Q15 numbers back to Q15.
fn round(product: i32) -> i32 {
    ((product + (1 << 14)) >> 15) as i16 as i32
}

#[derive(Clone)]
pub struct Spectrum {
    twiddles: [Complex; BINS],
    /// These separate the spectra of the even and the odd samples again.
    real_twiddles: [Complex; BINS / 2 + 1],
}

impl Spectrum {
    pub fn new() -> Self {
        Self {
            twiddles: std::array::from_fn(|n| Complex::on_circle(n as f64 / BINS as f64)),
            real_twiddles: std::array::from_fn(|n| {
                Complex::on_circle(n as f64 / LENGTH as f64 + 0.25)
            }),
        }
    }

    /// The power in each bin. The bin at 0 Hz is left at zero.
    pub fn power(&self, samples: &[i16; LENGTH]) -> [u32; BINS] {
        let points = self.transform(samples);
        let mut power = [0; BINS];
        for bin in 1..=BINS / 2 {
            let mirror = Complex(points[BINS - bin].0, -points[BINS - bin].1);
            let (even, odd) = points[bin]
                .divided_by(2)
                .sum_and_difference(mirror.divided_by(2));
            let (low, high) = even.sum_and_difference(odd.times(self.real_twiddles[bin]));
            power[bin] = low.power_of_half();
            power[BINS - bin] = Complex(high.0, -high.1).power_of_half();
        }
        power
    }

    /// The complex FFT, of radix 4 and decimated in time.
    fn transform(&self, samples: &[i16; LENGTH]) -> [Complex; BINS] {
        let mut points: [Complex; BINS] = std::array::from_fn(|n| {
            let reversed = (n & 3) << 6 | (n & 12) << 2 | (n >> 2) & 12 | (n >> 6) & 3;
            Complex(
                samples[2 * reversed].into(),
                samples[2 * reversed + 1].into(),
            )
        });

        for span in [1, 4, 16, 64] {
            let stride = BINS / (4 * span);
            for group in points.chunks_exact_mut(4 * span) {
                for n in 0..span {
                    let turned = |leg: usize| {
                        group[n + leg * span]
                            .divided_by(4)
                            .times(self.twiddles[leg * n * stride])
                    };
                    let (even_sum, even_difference) =
                        group[n].divided_by(4).sum_and_difference(turned(2));
                    let (odd_sum, Complex(real, imaginary)) =
                        turned(1).sum_and_difference(turned(3));
                    (group[n], group[n + 2 * span]) = even_sum.sum_and_difference(odd_sum);
                    (group[n + span], group[n + 3 * span]) =
                        even_difference.sum_and_difference(Complex(imaginary, -real));
                }
            }
        }
        points
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_definition_up_to_rounding() {
        let samples: [i16; LENGTH] =
            std::array::from_fn(|n| (n as u32).pow(3).wrapping_mul(7919) as i16);
        let power = Spectrum::new().power(&samples);

        for (bin, &power) in power.iter().enumerate().skip(1) {
            let sum = |wave: fn(f64) -> f64| -> f64 {
                let phase = |n: usize| TAU * (bin * n) as f64 / LENGTH as f64;
                (0..LENGTH)
                    .map(|n| f64::from(samples[n]) * wave(phase(n)))
                    .sum()
            };
            let exact = sum(f64::cos).hypot(sum(f64::sin)) / LENGTH as f64;
            assert!((f64::from(power).sqrt() - exact).abs() < 4.0, "bin {bin}");
        }
    }
}
