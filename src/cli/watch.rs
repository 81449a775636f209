//! `speakerd watch`.

use std::io::BufRead;

use clap::Args;
use serde_json::{Value, json};

use super::{Failure, Options, Outcome, client, print};
use crate::config::as_text;
use crate::daemon::control::Command;
use crate::daemon::logging::printable;
use crate::tools::Feed;

#[derive(Args)]
pub struct Arguments {
    /// Print one JSON object to a line
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, options: &Options) -> Outcome {
    let (reply, entries) = client::connect(Command::Watch, options)?;
    let present = Feed::entry("state", json!({ "state": client::result(reply)?["state"] }));
    for line in std::iter::once(Ok(present)).chain(entries.lines()) {
        let line = line?;
        if arguments.json {
            print(line)?;
        } else if let entry = serde_json::from_str::<Value>(&line)?
            && let Some(words) = describe(&entry)
        {
            let time = as_text(&entry["time"])
                .parse::<jiff::Timestamp>()?
                .to_zoned_datetime(jiff::tz::TimeZone::system());
            print(format_args!("{} {words}", time.strftime("%H:%M:%S")))?;
        }
    }
    Err(Failure::Message("the daemon stopped".into()))
}

/// `None` for an entry that only repeats another.
fn describe(entry: &Value) -> Option<String> {
    let text = |key| as_text(&entry[key]);
    let details = match &*text("type") {
        "state" => text("state").into_owned(),
        "event"
            if text("device") == "speaker"
                && ["idle", "listening", "thinking", "speaking"].contains(&&*text("event")) =>
        {
            return None;
        }
        "event" if entry["data"] == json!({}) => format!("{}.{}", text("device"), text("event")),
        "event" => format!("{}.{} {}", text("device"), text("event"), entry["data"]),
        "transcript" => format!("{}: {}", text("role"), text("text")),
        "call" => {
            let ending = format!(
                "{} in {} ms {}",
                text("code"),
                text("duration_ms"),
                text("error")
            );
            format!(
                "{}: {} {} -> {}",
                text("caller"),
                text("tool"),
                text("arguments"),
                ending.trim_end()
            )
        }
        "missed" => format!("{} entries, as they were not read in time", text("count")),
        _ => entry.to_string(),
    };
    Some(printable(&format!("{:<10} {details}", text("type"))))
}
