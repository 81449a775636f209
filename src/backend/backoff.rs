//! How long to wait before dialling again.
//!
//! Every wait is spread widely, so that a fleet never dials in step.

use std::time::Duration;

use super::fault::FaultKind;

const FIRST_WAIT: Duration = Duration::from_millis(900);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// The least wait after a displacement. Two devices with one identity would otherwise evict each
/// other without a pause.
const WAIT_AFTER_DISPLACEMENT: Duration = Duration::from_secs(60);
/// A connection that ends sooner than this is brief.
const BRIEF_CONNECTION: Duration = Duration::from_secs(5);
/// After this many brief connections in a row, they no longer count as good.
const MAX_BRIEF_CONNECTIONS: u32 = 20;

/// The waits between one link's attempts.
pub struct Backoff {
    random: fastrand::Rng,
    failures: u32,
    brief_connections: u32,
}

impl Backoff {
    pub fn new(random: fastrand::Rng) -> Self {
        Self {
            random,
            failures: 0,
            brief_connections: 0,
        }
    }

    /// Starts again from the shortest wait, after a connection that worked.
    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// The next wait. `lasted` is for a connection on which the cloud greeted us.
    pub fn wait(&mut self, cause: FaultKind, lasted: Option<Duration>) -> Duration {
        if let Some(lasted) = lasted
            && cause != FaultKind::Rejected
        {
            self.note_connection(lasted);
        }

        let factor = 2_u32.saturating_pow(self.failures);
        let ceiling = FIRST_WAIT.saturating_mul(factor).min(LONGEST_WAIT);
        self.failures = self.failures.saturating_add(1);

        let range = match (cause, self.failures) {
            (FaultKind::Displaced, _) => WAIT_AFTER_DISPLACEMENT..2 * WAIT_AFTER_DISPLACEMENT,
            (_, 1) => ceiling / 9..ceiling,
            _ => ceiling / 2..ceiling,
        };
        range.start + (range.end - range.start).mul_f64(self.random.f64())
    }

    fn note_connection(&mut self, lasted: Duration) {
        self.brief_connections = if lasted < BRIEF_CONNECTION {
            self.brief_connections.saturating_add(1)
        } else {
            0
        };

        if self.brief_connections <= MAX_BRIEF_CONNECTIONS {
            self.reset();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const GOOD: Option<Duration> = Some(Duration::from_secs(60));

    fn waits(backoff: &mut Backoff, cause: FaultKind, lasted: Option<Duration>) -> Vec<Duration> {
        (0..100).map(|_| backoff.wait(cause, lasted)).collect()
    }

    fn after_an_outage() -> Backoff {
        let mut backoff = Backoff::new(fastrand::Rng::with_seed(1));
        waits(&mut backoff, FaultKind::Unreachable, None);
        backoff
    }

    #[test]
    fn the_wait_grows_to_its_limit() {
        let mut backoff = Backoff::new(fastrand::Rng::with_seed(1));
        let waits = waits(&mut backoff, FaultKind::Unreachable, None);

        assert!(waits[0] <= FIRST_WAIT && waits[3] >= 4 * FIRST_WAIT);
        for wait in &waits[6..] {
            assert!((LONGEST_WAIT / 2..=LONGEST_WAIT).contains(wait));
        }
    }

    #[test]
    fn the_wait_starts_again_after_a_good_connection() {
        assert!(after_an_outage().wait(FaultKind::Closed, GOOD) <= FIRST_WAIT);
    }

    #[test]
    fn a_connection_that_ends_in_a_rejection_is_not_good() {
        assert!(after_an_outage().wait(FaultKind::Rejected, GOOD) >= LONGEST_WAIT / 2);
    }

    #[test]
    fn a_displaced_device_waits_at_least_a_minute() {
        assert!(after_an_outage().wait(FaultKind::Displaced, GOOD) >= WAIT_AFTER_DISPLACEMENT);
    }

    #[test]
    fn a_cloud_that_greets_and_hangs_up_every_time_is_not_hammered() {
        let mut backoff = Backoff::new(fastrand::Rng::with_seed(1));
        let waits = waits(&mut backoff, FaultKind::Closed, Some(Duration::ZERO));

        assert!(waits[19] <= FIRST_WAIT && waits[29] >= LONGEST_WAIT / 2);
    }

    #[test]
    fn a_thousand_devices_that_lose_one_server_do_not_return_in_step() {
        let mut dials_by_tenth = BTreeMap::<u128, u32>::new();
        for device in 0..1000 {
            let mut backoff = Backoff::new(fastrand::Rng::with_seed(device));
            let mut time = backoff.wait(FaultKind::Closed, GOOD);
            for _ in 0..12 {
                *dials_by_tenth.entry(time.as_millis() / 100).or_default() += 1;
                time += backoff.wait(FaultKind::Unreachable, None);
            }
        }

        let peak_from = |tenth| dials_by_tenth.range(tenth..).map(|(_, n)| *n).max();
        assert!(peak_from(0).unwrap() < 160);
        assert!(peak_from(100).unwrap() < 50);
    }
}
