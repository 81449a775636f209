//! When to replace a connection that still works.
//!
//! There are two reasons. Some servers end a connection that has carried no speech for a while,
//! with a spoken farewell in place of the next answer. And no voice cloud can be told of a changed
//! list of tools, other than by a new connection.

use std::time::Duration;

use tokio::time::Instant;

use crate::conversation::Activity;

/// After this long without a voice or a call, no transcript and no further call is expected.
const LONG_PAUSE: Duration = Duration::from_secs(10);
/// After this long without a voice, nobody is in the middle of a sentence.
const SHORT_PAUSE: Duration = Duration::from_secs(2);

/// The schedule of one connection.
pub struct Renewal {
    /// How long the server lets a connection go without speech, if it has such a limit.
    idle_limit: Option<Duration>,
    /// The share of the limit at which it first tries. It is random, to spread a fleet.
    first_share: f64,
    /// The last thing that is sure to have restarted the server's count.
    last_speech: Instant,
    last_call: Option<Instant>,
    pub has_stale_tools: bool,
}

impl Renewal {
    pub fn new(idle_limit: Option<Duration>, random: &mut fastrand::Rng, now: Instant) -> Self {
        Self {
            idle_limit,
            first_share: 0.5 + random.f64() / 6.0,
            last_speech: now,
            last_call: None,
            has_stale_tools: false,
        }
    }

    /// Notes a transcript, a question or a part of a reply.
    pub fn note_speech(&mut self, now: Instant) {
        self.last_speech = now;
    }

    pub fn note_call(&mut self, now: Instant) {
        self.last_call = Some(now);
    }

    /// When to renew, if the conversation stays as it is.
    pub fn due(&self, activity: Activity) -> Option<Instant> {
        let reasons = [
            self.due_for_idleness(activity),
            self.due_for_tools(activity),
        ];
        reasons.into_iter().flatten().min()
    }

    /// When to renew, so as to stay within the server's idle limit.
    ///
    /// The nearer the limit comes, the shorter a pause will do. A noisy room may have none.
    fn due_for_idleness(&self, activity: Activity) -> Option<Instant> {
        let limit = self.idle_limit?;
        let quiet_since = match activity {
            Activity::Idle => self.last_call,
            Activity::Listening { quiet_since, .. } => quiet_since.max(self.last_call),
            Activity::Busy => return None,
        };

        let at_share = |share| self.last_speech + limit.mul_f64(share);
        let after = |pause| quiet_since.map_or(self.last_speech, |since| since + pause);

        let relaxed = at_share(self.first_share).max(after(LONG_PAUSE));
        let pressed = at_share(0.85).max(after(SHORT_PAUSE));
        Some(relaxed.min(pressed).min(at_share(0.95)))
    }

    /// New tools wait for the end of the conversation, as the cloud would forget what was said.
    fn due_for_tools(&self, activity: Activity) -> Option<Instant> {
        match activity {
            _ if !self.has_stale_tools => None,
            Activity::Idle => Some(self.last_speech),
            Activity::Listening {
                quiet_since,
                is_endless: true,
            } => Some(quiet_since.map_or(self.last_speech, |since| since + SHORT_PAUSE)),
            Activity::Listening { .. } | Activity::Busy => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Option<Duration> = Some(Duration::from_secs(60));

    fn renewal(limit: Option<Duration>, start: Instant) -> Renewal {
        Renewal::new(limit, &mut fastrand::Rng::with_seed(1), start)
    }

    fn listening(quiet_since: Instant, is_endless: bool) -> Activity {
        Activity::Listening {
            quiet_since: Some(quiet_since),
            is_endless,
        }
    }

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    #[test]
    fn a_fleet_that_connected_together_renews_spread_out_and_well_before_the_limit() {
        let start = Instant::now();
        let mut random = fastrand::Rng::with_seed(1);
        let mut by_second = [0; 60];
        for _ in 0..1000 {
            let due = Renewal::new(MINUTE, &mut random, start).due(Activity::Idle);
            by_second[(due.unwrap() - start).as_secs() as usize] += 1;
        }

        assert_eq!(by_second[30..40].iter().sum::<u32>(), 1000);
        assert!(by_second.iter().all(|count| *count < 140));
    }

    #[test]
    fn speech_starts_the_count_again() {
        let start = Instant::now();
        let mut renewal = renewal(MINUTE, start);
        let before = renewal.due(Activity::Idle).unwrap();

        renewal.note_speech(start + seconds(25));
        assert_eq!(renewal.due(Activity::Idle), Some(before + seconds(25)));
    }

    #[test]
    fn a_voice_puts_it_off_but_never_past_the_limit() {
        let start = Instant::now();
        let renewal = renewal(MINUTE, start);

        for (last_voice, due) in [(35, 45), (45, 51), (52, 54), (56, 57)] {
            let activity = listening(start + seconds(last_voice), true);
            assert_eq!(renewal.due(activity), Some(start + seconds(due)));
        }
    }

    #[test]
    fn a_call_puts_it_off_as_another_may_follow() {
        let start = Instant::now();
        let mut renewal = renewal(MINUTE, start);

        renewal.note_call(start + seconds(35));
        assert_eq!(renewal.due(Activity::Idle), Some(start + seconds(45)));
    }

    #[test]
    fn a_turn_is_never_cut_off() {
        let mut renewal = renewal(MINUTE, Instant::now());
        renewal.has_stale_tools = true;

        assert_eq!(renewal.due(Activity::Busy), None);
    }

    #[test]
    fn a_server_with_no_limit_is_left_only_for_new_tools() {
        let start = Instant::now();
        let mut renewal = renewal(None, start);
        assert_eq!(renewal.due(Activity::Idle), None);

        renewal.has_stale_tools = true;
        assert_eq!(renewal.due(Activity::Idle), Some(start));
    }

    #[test]
    fn new_tools_wait_for_the_end_of_listening_if_it_has_one() {
        let start = Instant::now();
        let mut renewal = renewal(None, start);
        renewal.has_stale_tools = true;

        assert_eq!(renewal.due(listening(start, false)), None);
        assert_eq!(
            renewal.due(listening(start, true)),
            Some(start + SHORT_PAUSE)
        );
    }
}
