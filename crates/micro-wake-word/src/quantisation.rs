//! Real numbers held in 8 bits, with TensorFlow Lite's rounding.
//!
//! Anything more exact would give other scores than the ones that a model was tuned for.

/// How a tensor holds real numbers: each is `(stored - zero) * scale`.
#[derive(Clone, Copy)]
pub struct Quantisation {
    pub scale: f32,
    pub zero: i32,
}

impl Quantisation {
    /// The nearest stored value, as TensorFlow Lite finds it.
    pub fn store(self, real: f32) -> i8 {
        ((real / self.scale).round() + self.zero as f32) as i8
    }

    /// The nearest stored value, as pymicro-wakeword finds it for a network's input.
    pub fn store_input(self, real: f32) -> i8 {
        let exact = f64::from(real) / f64::from(self.scale) + f64::from(self.zero);
        exact.round_ties_even() as i8
    }

    pub fn real(self, stored: i8) -> f32 {
        (i32::from(stored) - self.zero) as f32 * self.scale
    }
}

/// Where a value goes that lies exactly between two integers.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    HalfUp,
    HalfAwayFromZero,
}

/// A positive factor in fixed point: a fraction from a half to one, and a power of two.
#[derive(Clone, Copy)]
pub struct Multiplier {
    /// In Q31.
    fraction: i64,
    left_shift: u32,
    right_shift: u32,
}

impl Multiplier {
    pub fn new(real: f64) -> Self {
        let exponent = (-31..30).find(|&exponent| real < 2_f64.powi(exponent));
        let exponent = exponent.unwrap_or(30);
        let fraction = (real * 2_f64.powi(31 - exponent)).round() as i64;
        Self {
            fraction: fraction.min(i32::MAX.into()),
            left_shift: exponent.max(0).unsigned_abs(),
            right_shift: exponent.min(0).unsigned_abs(),
        }
    }

    /// The product. It is rounded twice: after the fraction, and after the shift.
    pub fn apply(self, value: i32, rounding: Rounding) -> i64 {
        let product = (i64::from(value << self.left_shift) * self.fraction + (1 << 30)) >> 31;
        let half = 1 << self.right_shift >> 1;
        if rounding == Rounding::HalfAwayFromZero && product < 0 {
            -((half - product) >> self.right_shift)
        } else {
            (product + half) >> self.right_shift
        }
    }
}

/// The last stage of a layer: its zero point, and the limits that its activation sets.
#[derive(Clone, Copy)]
pub struct OutputRange {
    pub zero: i32,
    pub lowest: i8,
    pub highest: i8,
}

impl OutputRange {
    /// Stores a value that has the output's scale, and no zero point yet.
    pub fn store(self, scaled: i64) -> i8 {
        self.limit(scaled + i64::from(self.zero))
    }

    pub fn limit(self, stored: i64) -> i8 {
        stored.clamp(self.lowest.into(), self.highest.into()) as i8
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_two_roundings_differ_at_a_negative_half() {
        let quarter = Multiplier::new(0.25);
        assert_eq!(quarter.apply(-6, Rounding::HalfUp), -1);
        assert_eq!(quarter.apply(-6, Rounding::HalfAwayFromZero), -2);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_product_is_within_one_of_the_exact_one(
            exponent in -24.0..8.0_f64,
            value in -1_000_000..1_000_000_i32,
        ) {
            let factor = exponent.exp2();
            let product = Multiplier::new(factor).apply(value, Rounding::HalfUp);
            prop_assert!((product as f64 - factor * f64::from(value)).abs() < 1.0);
        }
    }
}
