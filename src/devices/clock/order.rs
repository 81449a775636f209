//! What a step asks of the clock.

use std::time::Duration;

use jiff::civil::{Date, Time};
use serde_json::Value;

use super::schedule::When;
use crate::config::Table;
use crate::devices::step::Operand;
use crate::devices::{Code, Failure, Step};

pub const VERBS: &[&str] = &[
    "timer", "alarm", "cancel", "snooze", "dismiss", "label", "date", "days",
];
pub const DAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];
const MAX_LABEL_CHARACTERS: usize = 60;
const LONGEST_TIMER: Duration = Duration::from_secs(7 * 24 * 3600);

pub enum Order {
    List,
    Set(When, Option<String>),
    /// A number, a label, or "all".
    Cancel(String),
    Snooze(u32),
    Dismiss,
}

pub fn check(step: Table<'_>) {
    if ["timer", "alarm", "cancel", "snooze", "dismiss"]
        .iter()
        .filter(|verb| step.has(verb))
        .count()
        > 1
    {
        step.field
            .error("a step on a clock does one thing: split this one");
    }
    if !step.has("alarm") {
        step.forbid(&["date", "days"], "goes with `alarm`");
        if !step.has("timer") {
            step.forbid(&["label"], "goes with `timer` or `alarm`");
        }
    }
    Seconds::check(step, "timer");
    Seconds::check(step, "snooze");
    Time::check(step, "alarm");
    Date::check(step, "date");
    Days::check(step, "days");
    Label::check(step, "label");
    String::check(step, "cancel");
    bool::check(step, "dismiss");
}

pub fn read(step: &Step<'_>) -> Result<Order, Failure> {
    let label = given::<Label>(step, "label")?.map(|label| label.0);
    if let Some(Seconds(seconds)) = needed(step, "timer")? {
        return Ok(Order::Set(When::Timer { seconds }, label));
    }
    if let Some(time) = needed(step, "alarm")? {
        return match (
            given(step, "date")?,
            given(step, "days")?.filter(|Days(days)| days.contains(&true)),
        ) {
            (date, None) => Ok(Order::Set(When::Once { time, date }, label)),
            (None, Some(Days(days))) => Ok(Order::Set(When::Weekly { time, days }, label)),
            _ => {
                Err(Code::InvalidArguments.because("An alarm takes a `date` or `days`, not both."))
            }
        };
    }
    if let Some(Seconds(seconds)) = needed(step, "snooze")? {
        return Ok(Order::Snooze(seconds));
    }
    if given(step, "dismiss")? == Some(true) {
        return Ok(Order::Dismiss);
    }
    Ok(needed(step, "cancel")?.map_or(Order::List, Order::Cancel))
}

/// These values come from a caller, who can correct them. Models send an empty text for one that they mean to leave out.
fn given<T: Operand>(step: &Step<'_>, verb: &str) -> Result<Option<T>, Failure> {
    let value = step
        .get::<Value>(verb)?
        .filter(|value| value.as_str().is_none_or(|text| !text.trim().is_empty()));
    value
        .map(|value| T::convert(&value).ok_or_else(|| wrong::<T>(verb)))
        .transpose()
}

/// A step that was to set something must not pass for one that only read.
fn needed<T: Operand>(step: &Step<'_>, verb: &str) -> Result<Option<T>, Failure> {
    step.template(verb)
        .map(|_| given(step, verb)?.ok_or_else(|| wrong::<T>(verb)))
        .transpose()
}

fn wrong<T: Operand>(verb: &str) -> Failure {
    let name = if verb == "alarm" { "time" } else { verb };
    Code::InvalidArguments.because(format!("`{name}` must be {}.", T::EXPECTED))
}

struct Seconds(u32);

impl Operand for Seconds {
    const EXPECTED: &'static str = "a number of seconds or a duration, from 1 second to 7 days";

    fn convert(value: &Value) -> Option<Self> {
        let seconds = value
            .as_f64()
            .or_else(|| Some(Duration::convert(value)?.as_secs_f64()))?;
        (1.0..=LONGEST_TIMER.as_secs_f64())
            .contains(&seconds)
            .then(|| Self(seconds.round() as u32))
    }
}

impl Operand for Time {
    const EXPECTED: &'static str = "a time on the 24-hour clock, such as \"07:30\"";

    fn convert(value: &Value) -> Option<Self> {
        ["%H:%M", "%H:%M:%S"]
            .into_iter()
            .find_map(|format| Self::strptime(format, value.as_str()?.trim()).ok())
    }
}

impl Operand for Date {
    const EXPECTED: &'static str = "a date such as \"2027-03-14\"";

    fn convert(value: &Value) -> Option<Self> {
        Self::strptime("%Y-%m-%d", value.as_str()?.trim()).ok()
    }
}

struct Days([bool; 7]);

impl Operand for Days {
    const EXPECTED: &'static str =
        "days of the week such as \"monday, friday\", or \"weekdays\", \"weekends\" or \"daily\"";

    fn convert(value: &Value) -> Option<Self> {
        let names: Vec<&str> = match value {
            Value::Array(items) => items.iter().map(Value::as_str).collect::<Option<_>>()?,
            text => text
                .as_str()?
                .split([',', ' '])
                .filter(|name| !name.is_empty())
                .collect(),
        };
        let mut days = [false; 7];
        for name in names {
            let range = match name.trim().to_lowercase().as_str() {
                "daily" => 0..7,
                "weekdays" => 0..5,
                "weekends" => 5..7,
                name => DAYS
                    .iter()
                    .position(|day| name.len() >= 3 && day.starts_with(name))
                    .map(|day| day..day + 1)?,
            };
            days[range].fill(true);
        }
        Some(Self(days))
    }
}

struct Label(String);

impl Operand for Label {
    const EXPECTED: &'static str = "a text of up to 60 characters";

    fn convert(value: &Value) -> Option<Self> {
        let text = String::convert(value)?.trim().to_owned();
        (text.chars().count() <= MAX_LABEL_CHARACTERS).then_some(Self(text))
    }
}
