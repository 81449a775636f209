//! `speakerd watch`.

use std::io::BufRead;

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{CliError, CliResult, Options, client, print};
use crate::config::as_text;
use crate::daemon::control::Command;
use crate::daemon::logging::printable;
use crate::tools::ActivityFeed;

const STATES: [&str; 4] = ["idle", "listening", "thinking", "speaking"];

#[derive(Args)]
pub struct Arguments {
    /// Show only a type (state, event, transcript, call), a device, a DEVICE.EVENT or a tool;
    /// * stands for anything
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Print one JSON object to a line
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, options: &Options) -> CliResult {
    let filters: Vec<WildMatch> = arguments
        .filters
        .iter()
        .map(|filter| WildMatch::new_case_insensitive(filter))
        .collect();

    let (response, entries) = client::connect(Command::Watch, options)?;
    let status = client::result(response)?;
    let present = ActivityFeed::entry("state", json!({ "state": status["state"] }));

    for line in std::iter::once(Ok(present)).chain(entries.lines()) {
        let line = line?;
        let entry: Value = serde_json::from_str(&line)?;
        if !is_wanted(&entry, &filters) {
            continue;
        }

        if arguments.json {
            print(line)?;
        } else if !(repeats_state(&entry) && filters.is_empty()) {
            let time: Timestamp = as_text(&entry["time"]).parse()?;
            let time = time.to_zoned_datetime(TimeZone::system());
            print(format_args!(
                "{} {}",
                time.strftime("%H:%M:%S"),
                describe(&entry)
            ))?;
        }
    }
    Err(CliError::Message("the daemon stopped".into()))
}

/// Whether any filter matches. Missed entries always show, as they may have matched.
fn is_wanted(entry: &Value, filters: &[WildMatch]) -> bool {
    if filters.is_empty() || entry["type"] == "missed" {
        return true;
    }

    let text = |key| entry[key].as_str().map(str::to_owned);
    let event = text("device").zip(text("event"));
    let event = event.map(|(device, event)| format!("{device}.{event}"));

    let mut names = [text("type"), text("device"), text("tool"), event]
        .into_iter()
        .flatten();
    names.any(|name| filters.iter().any(|filter| filter.matches(&name)))
}

/// Whether it is the event that goes with an entry of the type `state`.
fn repeats_state(entry: &Value) -> bool {
    entry["device"] == "speaker" && STATES.iter().any(|state| entry["event"] == *state)
}

fn describe(entry: &Value) -> String {
    let text = |key| as_text(&entry[key]);

    let details = match &*text("type") {
        "state" => text("state").into_owned(),
        "event" if entry["data"] == json!({}) => format!("{}.{}", text("device"), text("event")),
        "event" => format!("{}.{} {}", text("device"), text("event"), entry["data"]),
        "transcript" => format!("{}: {}", text("role"), text("text")),
        "call" => {
            let call = format!("{}: {} {}", text("caller"), text("tool"), text("arguments"));
            let end = format!(
                "{} in {} ms {}",
                text("code"),
                text("duration_ms"),
                text("error")
            );
            format!("{call} -> {}", end.trim_end())
        }
        "missed" => format!("{} entries, as they were not read in time", text("count")),
        _ => entry.to_string(),
    };
    printable(&format!("{:<10} {details}", text("type")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_names_a_type_a_device_an_event_or_a_tool() {
        let entries = [
            json!({ "type": "state", "state": "idle" }),
            json!({ "type": "event", "device": "button", "event": "press" }),
            json!({ "type": "event", "device": "knob", "event": "rotate" }),
            json!({ "type": "call", "tool": "self.lamp.set" }),
        ];
        let cases = [
            ("State", [true, false, false, false]),
            ("event", [false, true, true, false]),
            ("knob", [false, false, true, false]),
            ("button.press", [false, true, false, false]),
            ("self.lamp.*", [false, false, false, true]),
        ];

        for (filter, expected) in cases {
            let filters = [WildMatch::new_case_insensitive(filter)];
            let wanted = entries.each_ref().map(|entry| is_wanted(entry, &filters));
            assert_eq!(wanted, expected, "{filter}");
        }
    }

    #[test]
    fn no_filter_hides_that_entries_were_missed() {
        let missed = json!({ "type": "missed", "count": 3 });
        assert!(is_wanted(&missed, &[WildMatch::new("knob")]));
    }
}
