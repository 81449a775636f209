//! Converts between a control's positions and a perceptual level from 0 to 1.

/// Up to this range, in hundredths of a decibel, equal steps in decibels sound even.
const NARROW_RANGE: i64 = 2400;
/// Loudness goes with the cube root of amplitude, so a factor of ten in level is 60 dB.
const DECADE: f64 = 6000.0;

/// A control's range: in hundredths of a decibel if the card tells them, else in its own steps.
#[derive(Clone, Copy)]
pub struct Scale {
    pub in_decibels: bool,
    pub low: i64,
    pub high: i64,
}

impl Scale {
    pub fn level(&self, position: i64) -> f64 {
        let level = if self.is_linear() {
            (position - self.low) as f64 / (self.high - self.low).max(1) as f64
        } else {
            let floor = self.loudness(self.low);
            (self.loudness(position) - floor) / (1.0 - floor)
        };
        level.clamp(0.0, 1.0)
    }

    /// The position that is nearest to `level`.
    pub fn position(&self, level: f64) -> i64 {
        self.exact_position(level).round() as i64
    }

    /// The highest position that is not above `level`.
    pub fn position_at_most(&self, level: f64) -> i64 {
        /// Keeps a level that falls on a position from being rounded to the one below.
        const ROUNDING_ERROR: f64 = 1e-6;

        (self.exact_position(level) + ROUNDING_ERROR).floor() as i64
    }

    fn exact_position(&self, level: f64) -> f64 {
        if self.is_linear() || level <= 0.0 {
            return self.low as f64 + level * (self.high - self.low) as f64;
        }

        let floor = self.loudness(self.low);
        self.high as f64 + DECADE * (floor + level * (1.0 - floor)).log10()
    }

    fn is_linear(&self) -> bool {
        !self.in_decibels || self.high - self.low <= NARROW_RANGE
    }

    fn loudness(&self, position: i64) -> f64 {
        10_f64.powf((position - self.high) as f64 / DECADE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn scale(in_decibels: bool, low: i64, high: i64) -> Scale {
        Scale {
            in_decibels,
            low,
            high,
        }
    }

    const WITHOUT_DECIBELS: Scale = scale(false, 0, 65536);
    const NARROW: Scale = scale(true, -1200, 1200);
    const PI_HEADPHONES: Scale = scale(true, -10239, 400);
    const LOWEST_STEP_MUTES: Scale = scale(true, -9_999_999, 0);
    const SCALES: [Scale; 4] = [WITHOUT_DECIBELS, NARROW, PI_HEADPHONES, LOWEST_STEP_MUTES];

    #[test]
    fn the_levels_span_the_whole_range() {
        for scale in SCALES {
            assert_eq!(scale.position(0.0), scale.low);
            assert_eq!(scale.position(1.0), scale.high);
            assert_eq!(scale.position_at_most(1.0), scale.high);
        }
    }

    #[test]
    fn every_percentage_maps_to_a_position_and_back() {
        for scale in SCALES {
            for percent in 0..=100 {
                let level = scale.level(scale.position(f64::from(percent) / 100.0));
                assert_eq!((level * 100.0).round(), f64::from(percent));
            }
        }
    }

    #[test]
    fn half_volume_on_a_wide_range_is_18_db_down() {
        assert_eq!(LOWEST_STEP_MUTES.position(0.5), -1806);
    }

    #[test]
    fn a_limit_between_two_steps_takes_the_lower() {
        assert_eq!(scale(false, 0, 10).position_at_most(0.39), 3);
        assert_eq!(scale(false, 0, 100).position_at_most(0.29), 29);
    }
}
