//! How much faster the loudspeaker's clock runs than the microphone's.
//!
//! The cards report their positions to a millisecond at best, and 100 ppm is a millisecond in ten
//! seconds. So the drift is the slope of a line through many reports. Each unbroken stretch has a
//! line of its own, and all share the slope.

/// A report this far off the line is a late thread. Several in a row are a jump.
const OUTLIER_SECONDS: f64 = 0.004;
const OUTLIERS_IN_A_JUMP: u32 = 5;
/// The weight of a report beside the next. Crystals follow the temperature, so it forgets over
/// some five minutes.
const FORGETTING_FACTOR: f64 = 1.0 - 1.0 / 15_000.0;
const LONGEST_STRETCH: f64 = 3000.0;
const FEWEST_REPORTS: f64 = 100.0;
/// No working crystal is further off.
const MAX_DRIFT: f64 = 1000e-6;

#[derive(Default)]
pub struct Drift {
    stretch: Stretch,
    reports: f64,
    /// Sums of products of the reports' distances from their stretch's mean.
    time_time: f64,
    time_lead: f64,
    lead_lead: f64,
}

#[derive(Default)]
struct Stretch {
    reports: f64,
    mean_time: f64,
    mean_lead: f64,
    outliers: u32,
}

impl Drift {
    /// Starts a new stretch.
    pub fn interrupt(&mut self) {
        self.stretch = Stretch::default();
    }

    /// Notes that at `time` on the microphone's clock, the other was ahead by `lead` seconds.
    pub fn report(&mut self, time: f64, lead: f64) {
        if self.stretch.outliers == OUTLIERS_IN_A_JUMP || self.stretch.reports == LONGEST_STRETCH {
            self.interrupt();
        }

        let slope = self.estimate();
        let stretch = &mut self.stretch;
        let time = time - stretch.mean_time;
        let lead = lead - stretch.mean_lead;
        if stretch.reports > 0.0 && (lead - slope * time).abs() > OUTLIER_SECONDS {
            stretch.outliers += 1;
            return;
        }

        stretch.outliers = 0;
        stretch.reports += 1.0;
        stretch.mean_time += time / stretch.reports;
        stretch.mean_lead += lead / stretch.reports;

        let weight = 1.0 - 1.0 / stretch.reports;
        self.reports = self.reports * FORGETTING_FACTOR + 1.0;
        self.time_time = self.time_time * FORGETTING_FACTOR + weight * time * time;
        self.time_lead = self.time_lead * FORGETTING_FACTOR + weight * time * lead;
        self.lead_lead = self.lead_lead * FORGETTING_FACTOR + weight * lead * lead;
    }

    /// The drift as a share of the rate.
    ///
    /// It is zero until it stands well clear of its own error, as most boards have one clock.
    pub fn estimate(&self) -> f64 {
        let slope = self.time_lead / self.time_time;
        let variance = (self.lead_lead - slope * self.time_lead) / self.reports / self.time_time;
        if self.reports > FEWEST_REPORTS && slope * slope > 16.0 * variance {
            slope.clamp(-MAX_DRIFT, MAX_DRIFT)
        } else {
            0.0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A minute of reports that are up to 1 ms late, now and then much later, with one jump.
    fn estimate_of(truth: f64) -> f64 {
        let mut drift = Drift::default();
        let mut random = fastrand::Rng::with_seed(1);
        for report in 0..3000 {
            let time = f64::from(report) * 0.02;
            let lateness = random.f64() * if report % 50 == 7 { 0.03 } else { 0.001 };
            drift.report(
                time,
                truth * time + lateness + if report > 1500 { 0.008 } else { 0.0 },
            );
        }
        drift.estimate()
    }

    #[test]
    fn drift_is_found_through_jitter_and_jumps() {
        for truth in [100e-6, -100e-6, 400e-6] {
            assert!(
                (estimate_of(truth) - truth).abs() < 4e-6,
                "{} for {truth}",
                estimate_of(truth)
            );
        }
    }

    #[test]
    fn no_drift_is_invented() {
        assert_eq!(estimate_of(0.0), 0.0);
    }
}
