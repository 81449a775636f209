//! Which timers and alarms there are, and which have come due. It takes the time and does no I/O.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Miss, Now, When, plus, repeated_ring};

/// Few enough that all of them fit one frame to a cloud.
pub const MAX_ENTRIES: usize = 32;
/// Something this late still rings, which covers a reboot. Anything later was missed.
const MAX_LATENESS: SignedDuration = SignedDuration::from_mins(5);
/// An alarm that has rung is not due again this soon, even if the clock is set back.
const MIN_TIME_BETWEEN_RINGS: SignedDuration = SignedDuration::from_mins(10);
const MISS_LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A smaller difference between the two clocks is only the time between reading them.
const SMALLEST_JUMP: SignedDuration = SignedDuration::from_secs(1);

/// An entry whose time has come.
#[derive(Debug, PartialEq)]
pub struct Due {
    pub entry: Entry,
    pub at: Timestamp,
    /// False where it is too late for that.
    pub rings: bool,
}

/// Every timer and alarm of one clock. This is what is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Schedule {
    last_id: u64,
    entries: Vec<Entry>,
    /// What is ringing, as it was before it rang. After a power cut it is due again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unanswered: Vec<Entry>,
    #[serde(skip)]
    baseline: Option<Baseline>,
}

/// A reading of both clocks, against which a jump of the wall clock shows.
#[derive(Clone, Copy)]
struct Baseline {
    wall: Timestamp,
    uptime: Duration,
    /// When this process first saw the clock, corrected for every jump since.
    started: Timestamp,
}

impl Schedule {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Adds an entry. A full schedule gives up one that was missed, or else gives `None`.
    pub fn add(&mut self, when: When, label: Option<String>, now: &Now) -> Option<Entry> {
        self.follow_clock(now);
        if self.entries.len() >= MAX_ENTRIES {
            let is_spent = |entry: &Entry| self.due(entry, now).is_none();
            let spent = self.entries.iter().position(is_spent)?;
            self.entries.remove(spent);
        }

        self.last_id = self.last_id.wrapping_add(1);
        self.entries.push(Entry {
            id: self.last_id,
            label,
            when,
            since: now.wall,
            missed: None,
            is_new: true,
            follows_clock: true,
        });
        self.entries.last().cloned()
    }

    pub fn remove(&mut self, is_unwanted: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        self.unanswered.retain(|entry| !is_unwanted(entry));
        self.entries
            .extract_if(.., |entry| is_unwanted(entry))
            .collect()
    }

    /// Notes that the ringing has stopped, so that it does not start again after a power cut.
    pub fn mark_answered(&mut self) {
        self.unanswered.clear();
    }

    /// When `entry` rings next, if it does.
    pub fn due(&self, entry: &Entry, now: &Now) -> Option<Timestamp> {
        let started = self.baseline.map_or(now.wall, |baseline| baseline.started);
        entry.due(now, started)
    }

    pub fn next_due(&self, now: &Now) -> Option<Timestamp> {
        self.entries
            .iter()
            .filter_map(|entry| self.due(entry, now))
            .min()
    }

    /// Takes what has come due, and drops what was missed long ago.
    pub fn advance(&mut self, now: &Now) -> Vec<Due> {
        self.follow_clock(now);

        let mut come_due = Vec::new();
        for entry in std::mem::take(&mut self.entries) {
            let due = self.has_come_due(&entry, now);
            let remaining = match &due {
                Some(due) => self.record(due, now),
                None => Some(entry),
            };

            self.entries
                .extend(remaining.filter(|entry| !has_expired(entry, now)));
            come_due.extend(due);
        }
        come_due
    }

    fn has_come_due(&self, entry: &Entry, now: &Now) -> Option<Due> {
        let mut at = self.due(entry, now).filter(|&due| due <= now.wall)?;

        // After days without power, today's ring may still be in time.
        if let When::Weekly { time, days } = entry.when
            && let Some(recent) =
                repeated_ring(time, days, plus(now.wall, -MAX_LATENESS), &now.zone)
            && recent <= now.wall
        {
            at = recent;
        }

        Some(Due {
            entry: entry.clone(),
            at,
            rings: now.wall.duration_since(at) <= MAX_LATENESS,
        })
    }

    /// Notes that an entry rings or was missed. Returns the entry, if it stays in the schedule.
    fn record(&mut self, due: &Due, now: &Now) -> Option<Entry> {
        let mut entry = due.entry.clone();
        if !due.rings {
            entry.missed = Some(Miss {
                due: due.at,
                noticed: now.wall,
            });
            return Some(entry);
        }

        self.unanswered.retain(|earlier| earlier.id != entry.id);
        push_bounded(&mut self.unanswered, entry.clone());

        entry.since = plus(now.wall, MIN_TIME_BETWEEN_RINGS);
        entry.missed = None;
        entry.is_new = false;
        entry.follows_clock = true;
        entry.repeats().then_some(entry)
    }

    /// Notices that the wall clock was set, and moves along whatever was timed by it.
    pub fn follow_clock(&mut self, now: &Now) {
        let Some(baseline) = &mut self.baseline else {
            return self.resume(now);
        };

        let passed = now.uptime.saturating_sub(baseline.uptime);
        let expected = plus(baseline.wall, passed.try_into().unwrap_or_default());
        let jump = now.wall.duration_since(expected);
        if jump.abs() < SMALLEST_JUMP {
            return;
        }

        *baseline = Baseline {
            wall: now.wall,
            uptime: now.uptime,
            started: plus(baseline.started, jump),
        };
        for entry in self.entries.iter_mut().filter(|entry| entry.follows_clock) {
            entry.since = plus(entry.since, jump);
        }
    }

    /// Takes up a schedule that was just loaded. What was still ringing is due again.
    fn resume(&mut self, now: &Now) {
        self.baseline = Some(Baseline {
            wall: now.wall,
            uptime: now.uptime,
            started: now.wall,
        });

        let was_ringing = |entry: &Entry| self.unanswered.iter().any(|rang| rang.id == entry.id);
        self.entries.retain(|entry| !was_ringing(entry));
        self.entries.append(&mut self.unanswered);

        for entry in &mut self.entries {
            entry.follows_clock = !now.is_plausible() && entry.since <= now.wall;
        }
    }
}

/// Adds to a list of what is ringing. Past [`MAX_ENTRIES`], the one that has rung longest goes.
pub fn push_bounded(ringing: &mut Vec<Entry>, entry: Entry) {
    if ringing.len() >= MAX_ENTRIES {
        ringing.remove(0);
    }
    ringing.push(entry);
}

/// Whether it will never ring, and its miss has been listed for long enough.
fn has_expired(entry: &Entry, now: &Now) -> bool {
    let is_old = |miss: Miss| now.wall >= plus(miss.noticed, MISS_LIFETIME);
    !entry.repeats() && entry.missed.is_some_and(is_old)
}
