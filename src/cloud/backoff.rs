//! How long to wait before dialling again. Every wait is spread widely, so that a fleet never dials in step.

use std::time::Duration;

use super::fault::Cause;

const FIRST: Duration = Duration::from_millis(900);
const LONGEST: Duration = Duration::from_secs(30);
/// Two devices with one identity would otherwise evict each other without a pause.
const AFTER_DISPLACEMENT: Duration = Duration::from_secs(60);
const BRIEF: Duration = Duration::from_secs(5);
/// After this many brief connections in a row, they no longer count as good.
const TOLERATED_BRIEF: u32 = 20;

pub struct Backoff {
    random: fastrand::Rng,
    failures: u32,
    brief: u32,
}

impl Backoff {
    pub fn new(random: fastrand::Rng) -> Self {
        Self {
            random,
            failures: 0,
            brief: 0,
        }
    }

    /// `lasted` is for a connection on which the cloud greeted us.
    pub fn wait(&mut self, cause: Cause, lasted: Option<Duration>) -> Duration {
        if let Some(lasted) = lasted.filter(|_| cause != Cause::Rejected) {
            self.brief = if lasted < BRIEF {
                self.brief.saturating_add(1)
            } else {
                0
            };
            if self.brief <= TOLERATED_BRIEF {
                self.failures = 0;
            }
        }
        let ceiling = FIRST
            .saturating_mul(2_u32.saturating_pow(self.failures))
            .min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        let (shortest, longest) = match (cause, self.failures) {
            (Cause::Displaced, _) => (AFTER_DISPLACEMENT, 2 * AFTER_DISPLACEMENT),
            (_, 1) => (ceiling / 9, ceiling),
            _ => (ceiling / 2, ceiling),
        };
        shortest + (longest - shortest).mul_f64(self.random.f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: Option<Duration> = Some(Duration::from_secs(60));

    #[test]
    fn the_wait_grows_to_its_limit_and_starts_again_after_a_good_connection() {
        let mut backoff = Backoff::new(fastrand::Rng::with_seed(1));
        let waits: Vec<_> = (0..100)
            .map(|_| backoff.wait(Cause::Unreachable, None))
            .collect();
        assert!(waits[0] <= FIRST && waits[3] >= 4 * FIRST);
        assert!(
            waits[6..]
                .iter()
                .all(|wait| (LONGEST / 2..=LONGEST).contains(wait))
        );
        assert!(backoff.wait(Cause::Rejected, GOOD) >= LONGEST / 2);
        assert!(backoff.wait(Cause::Closed, GOOD) <= FIRST);
        assert!(backoff.wait(Cause::Displaced, GOOD) >= AFTER_DISPLACEMENT);
    }

    #[test]
    fn a_cloud_that_greets_and_hangs_up_every_time_is_not_hammered() {
        let mut backoff = Backoff::new(fastrand::Rng::with_seed(1));
        let waits: Vec<_> = (0..30)
            .map(|_| backoff.wait(Cause::Closed, Some(Duration::ZERO)))
            .collect();
        assert!(waits[19] <= FIRST && waits[29] >= LONGEST / 2);
    }

    #[test]
    fn a_thousand_devices_that_lose_one_server_do_not_return_in_step() {
        let mut dials_by_tenth_of_a_second = std::collections::HashMap::<u128, u32>::new();
        for device in 0..1000 {
            let mut backoff = Backoff::new(fastrand::Rng::with_seed(device));
            let mut time = backoff.wait(Cause::Closed, GOOD);
            for _ in 0..12 {
                *dials_by_tenth_of_a_second
                    .entry(time.as_millis() / 100)
                    .or_default() += 1;
                time += backoff.wait(Cause::Unreachable, None);
            }
        }
        let peak = |from| {
            dials_by_tenth_of_a_second
                .iter()
                .filter(|(at, _)| **at >= from)
                .map(|(_, n)| *n)
                .max()
                .unwrap()
        };
        assert!(peak(0) < 160, "{}", peak(0));
        assert!(peak(100) < 50, "{}", peak(100));
    }
}
