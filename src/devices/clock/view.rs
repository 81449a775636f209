//! Timers and alarms as JSON, for results and events.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::entry::{DAY_NAMES, Entry, Now, When, day_index};
use super::schedule::Schedule;

/// The most that a remote caller gets, as a string inside JSON.
///
/// It leaves room for the envelope in the smallest frame that a cloud takes.
const MAX_REMOTE_BYTES: usize = 7000;
/// The end of a label that was shortened.
const ELLIPSIS: char = '…';
/// The lengths, in characters, that labels are cut to, until the result fits.
const LABEL_LENGTHS: [usize; 7] = [48, 36, 24, 16, 12, 8, 4];

/// A time as the local clock shows it.
pub fn local_time(time: Timestamp, now: &Now) -> String {
    let zoned = time.to_zoned_datetime(now.zone.clone());
    zoned.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string()
}

/// An entry's id, kind and label.
fn summary(entry: &Entry) -> Value {
    json!({ "id": entry.id, "kind": entry.kind(), "label": entry.label })
}

pub fn summaries(entries: &[Entry]) -> Value {
    entries.iter().map(summary).collect()
}

pub fn summary_with_due(entry: &Entry, due: Timestamp, now: &Now) -> Value {
    let mut summary = summary(entry);
    summary["due"] = local_time(due, now).into();
    summary
}

/// An entry with its next ring, and the days on which it repeats.
pub fn details(entry: &Entry, schedule: &Schedule, now: &Now) -> Value {
    let Some(due) = schedule.due(entry, now) else {
        return summary(entry);
    };

    let mut details = summary_with_due(entry, due, now);
    let seconds_left = due.duration_since(now.wall).as_secs_f64().round() as u64;
    details["seconds_left"] = seconds_left.into();
    if let When::Weekly { days, .. } = entry.when {
        let chosen = (0..7).filter(|&day| days[day]);
        details["days"] = chosen.map(|day| &DAY_NAMES[day][..3]).collect();
    }
    details
}

/// The present time, and everything that is pending, ringing or was missed.
pub fn list(schedule: &Schedule, ringing: &[Entry], now: &Now) -> Value {
    let entries = schedule.entries().iter();
    let mut pending: Vec<&Entry> = entries.clone().collect();
    pending.retain(|entry| schedule.due(entry, now).is_some());
    pending.sort_by_key(|entry| schedule.due(entry, now));

    let pending = pending
        .into_iter()
        .map(|entry| details(entry, schedule, now));
    let missed =
        entries.filter_map(|entry| Some(summary_with_due(entry, entry.miss(now)?.due, now)));
    let mut list = json!({
        "now": local_time(now.wall, now),
        "weekday": DAY_NAMES[day_index(now.zone.to_datetime(now.wall).date())],
        "time_zone": now.zone.iana_name(),
        "pending": pending.collect::<Value>(),
        "ringing": summaries(ringing),
        "missed": missed.collect::<Value>(),
    });

    if !now.is_plausible() {
        list["warning"] = "The speaker's clock has not been set, so these times are wrong.".into();
    }
    list
}

/// Shortens a step's value until it fits one frame to a cloud.
///
/// Labels are cut first. Then entries are left out of `missed` and `ringing`, and counted. Every
/// pending entry stays.
pub fn fit_frame(value: &mut Value) {
    for length in LABEL_LENGTHS {
        if fits_frame(value) {
            return;
        }
        shorten_labels(value, length);
    }

    for list in ["missed", "ringing"] {
        let mut omitted = 0;
        while !fits_frame(value) && pop(value, list) {
            omitted += 1;
            value[format!("{list}_omitted")] = omitted.into();
        }
    }
    if !fits_frame(value) {
        shorten_labels(value, 0);
    }
}

/// A cloud gets a result as a string inside JSON, so it is escaped twice.
fn fits_frame(value: &Value) -> bool {
    Value::from(value.to_string()).to_string().len() <= MAX_REMOTE_BYTES
}

fn pop(value: &mut Value, list: &str) -> bool {
    let items = value.get_mut(list).and_then(Value::as_array_mut);
    items.and_then(Vec::pop).is_some()
}

fn shorten_labels(value: &mut Value, length: usize) {
    if let Some(Value::String(label)) = value.get_mut("label") {
        if let Some((end, _)) = label.char_indices().nth(length) {
            label.truncate(end);
            label.push(ELLIPSIS);
        }
        return;
    }

    let parts: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => return,
    };
    for part in parts {
        shorten_labels(part, length);
    }
}
