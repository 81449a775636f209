//! Which timers and alarms there are, and when each is due. It takes the time and does no I/O.
//!
//! No due time is stored. An entry keeps what was asked for and when, and the due time follows from those in today's
//! time zone. A correction of the clock then only has to correct the "when".

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Few enough that their list fits one frame to a cloud.
pub const MAX_ENTRIES: usize = 32;
/// Something this late still rings, which covers a reboot. Anything later was missed.
const GRACE: SignedDuration = SignedDuration::from_mins(5);
/// An alarm that has rung is not due again this soon, even if the clock is set back.
const SAME_RING: SignedDuration = SignedDuration::from_mins(10);
const MISSED_KEPT: SignedDuration = SignedDuration::from_hours(7 * 24);
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// The start of 2026. This program is younger, so a clock that says less has not been set.
const EARLIEST_TRUE_SECOND: i64 = 1_767_225_600;

#[derive(Clone)]
pub struct Now {
    pub wall: Timestamp,
    /// A clock that nobody sets.
    pub uptime: Duration,
    pub zone: TimeZone,
}

impl Now {
    pub fn is_plausible(&self) -> bool {
        self.wall.as_second() >= EARLIEST_TRUE_SECOND
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum When {
    Timer {
        seconds: u32,
    },
    /// Without a date, the next time that the clock shows it.
    Once {
        time: Time,
        date: Option<Date>,
    },
    /// Monday comes first.
    Weekly {
        time: Time,
        days: [bool; 7],
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: u64,
    pub label: Option<String>,
    pub when: When,
    /// When it was set, or a little after it last rang.
    since: Timestamp,
    missed: Option<Miss>,
    /// Whether `since` was read from the clock as it now runs, and so is wrong by as much as the clock is.
    #[serde(skip)]
    follows_clock: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Miss {
    due: Timestamp,
    noticed: Timestamp,
}

/// An entry whose time has come.
#[derive(Debug, PartialEq)]
pub struct Due {
    pub entry: Entry,
    pub at: Timestamp,
    /// False where it is too late for that.
    pub rings: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Schedule {
    last_id: u64,
    entries: Vec<Entry>,
    /// What is ringing, as it was before. After a power cut it is due again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unanswered: Vec<Entry>,
    #[serde(skip)]
    watch: Option<Watch>,
}

/// What this process has seen of the clock.
#[derive(Clone, Copy)]
struct Watch {
    started: Timestamp,
    wall: Timestamp,
    uptime: Duration,
}

fn plus(time: Timestamp, shift: SignedDuration) -> Timestamp {
    time.checked_add(shift).unwrap_or(time)
}

impl Entry {
    /// When it should have rung. A miss that only a date in the future made up is forgotten with that date.
    pub fn missed_at(&self, now: &Now) -> Option<Timestamp> {
        self.missed
            .filter(|miss| !(self.since.min(miss.due)..miss.noticed).contains(&now.wall))
            .map(|miss| miss.due)
    }
}

impl Schedule {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// `None` where there is no room.
    pub fn add(&mut self, when: When, label: Option<String>, now: &Now) -> Option<Entry> {
        self.follow(now);
        if self.entries.len() >= MAX_ENTRIES {
            let spent = self
                .entries
                .iter()
                .position(|entry| self.due(entry, now).is_none())?;
            self.entries.remove(spent);
        }
        self.last_id = self.last_id.wrapping_add(1);
        self.entries.push(Entry {
            id: self.last_id,
            label,
            when,
            since: now.wall,
            missed: None,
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

    /// The ringing has stopped in good order.
    pub fn settle(&mut self) {
        self.unanswered.clear();
    }

    /// When it rings next, if it does.
    pub fn due(&self, entry: &Entry, now: &Now) -> Option<Timestamp> {
        let started = self.watch.map_or(now.wall, |watch| watch.started);
        let missed = entry.missed.filter(|_| entry.missed_at(now).is_some());
        match entry.when {
            When::Weekly { time, days } => {
                // A ring on a wrong date in the future must not silence it until then.
                let is_ahead = now.is_plausible() && entry.since > plus(now.wall, DAY);
                let since = missed.map_or(entry.since, |miss| miss.noticed);
                next(
                    time,
                    days,
                    if is_ahead { started } else { since },
                    &now.zone,
                )
            }
            _ if missed.is_some() => None,
            // Where the clock came back too early to tell what is left, the timer runs once more in full.
            When::Timer { seconds } => {
                let since = if entry.follows_clock {
                    entry.since
                } else {
                    entry.since.min(started)
                };
                Some(plus(since, SignedDuration::from_secs(seconds.into())))
            }
            When::Once {
                time,
                date: Some(date),
            } => now.zone.to_timestamp(date.to_datetime(time)).ok(),
            When::Once { time, date: None } => next(time, [true; 7], entry.since, &now.zone),
        }
    }

    pub fn next_due(&self, now: &Now) -> Option<Timestamp> {
        self.entries
            .iter()
            .filter_map(|entry| self.due(entry, now))
            .min()
    }

    /// Takes what has come due.
    pub fn advance(&mut self, now: &Now) -> Vec<Due> {
        self.follow(now);
        let mut come = Vec::new();
        for mut entry in std::mem::take(&mut self.entries) {
            let repeats = matches!(entry.when, When::Weekly { .. });
            if let Some(first) = self.due(&entry, now).filter(|&due| due <= now.wall) {
                // After days without power, today's ring may still be in time.
                let latest = match entry.when {
                    When::Weekly { time, days } => {
                        next(time, days, plus(now.wall, -GRACE), &now.zone)
                    }
                    _ => None,
                };
                let at = latest.filter(|&latest| latest <= now.wall).unwrap_or(first);
                let rings = now.wall.duration_since(at) <= GRACE;
                come.push(Due {
                    entry: entry.clone(),
                    at,
                    rings,
                });
                if rings {
                    self.unanswered.retain(|earlier| earlier.id != entry.id);
                    self.unanswered.push(entry.clone());
                }
                match (rings, repeats) {
                    (false, _) => {
                        entry.missed = Some(Miss {
                            due: at,
                            noticed: now.wall,
                        })
                    }
                    (true, true) => {
                        (entry.since, entry.missed, entry.follows_clock) =
                            (plus(now.wall, SAME_RING), None, true)
                    }
                    (true, false) => continue,
                }
            }
            if repeats
                || entry
                    .missed
                    .is_none_or(|miss| now.wall < plus(miss.noticed, MISSED_KEPT))
            {
                self.entries.push(entry);
            }
        }
        come
    }

    /// Notices that the clock was set, and moves what was timed by it along.
    pub fn follow(&mut self, now: &Now) {
        let Some(watch) = &mut self.watch else {
            self.watch = Some(Watch {
                started: now.wall,
                wall: now.wall,
                uptime: now.uptime,
            });
            self.entries
                .retain(|entry| self.unanswered.iter().all(|before| before.id != entry.id));
            self.entries.append(&mut self.unanswered);
            for entry in &mut self.entries {
                entry.follows_clock = !now.is_plausible() && entry.since <= now.wall;
            }
            return;
        };
        let passed =
            SignedDuration::try_from(now.uptime.saturating_sub(watch.uptime)).unwrap_or_default();
        let jump = now.wall.duration_since(plus(watch.wall, passed));
        // Less than this is the time between reading the two clocks.
        if jump.abs() >= SignedDuration::from_secs(1) {
            *watch = Watch {
                started: plus(watch.started, jump),
                wall: now.wall,
                uptime: now.uptime,
            };
            for entry in self.entries.iter_mut().filter(|entry| entry.follows_clock) {
                entry.since = plus(entry.since, jump);
            }
        }
    }
}

/// A time that a change to summer time skips comes an hour later. One that occurs twice counts the first time.
fn next(time: Time, days: [bool; 7], after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let dates = std::iter::successors(Some(zone.to_datetime(after).date()), |date| {
        date.tomorrow().ok()
    })
    .take(8);
    let chosen = dates.filter(|date| days[date.weekday().to_monday_zero_offset() as usize]);
    chosen
        .filter_map(|date| zone.to_timestamp(date.to_datetime(time)).ok())
        .find(|&at| at > after)
}
