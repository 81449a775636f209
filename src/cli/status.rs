//! `speakerd status`.

use clap::Args;
use serde_json::Value;

use super::{Options, Outcome, client, print};
use crate::config::as_text;
use crate::daemon::control::Command;
use crate::daemon::logging::printable;

#[derive(Args)]
pub struct Arguments {
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, options: &Options) -> Outcome {
    let status = client::result(client::ask(Command::Status, options)?)?;
    if arguments.json {
        return print(format_args!("{status:#}"));
    }
    rows(&status)
        .iter()
        .try_for_each(|(label, text)| print(format_args!("{label:<12} {}", printable(text))))
}

fn rows(status: &Value) -> Vec<(&'static str, String)> {
    let text = |pointer: &str| {
        status
            .pointer(pointer)
            .filter(|value| !value.is_null())
            .map(|value| as_text(value).into_owned())
    };
    let shown = |pointer: &str| text(pointer).unwrap_or_default();
    let items = |pointer: &str| {
        status
            .pointer(pointer)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .map(as_text)
    };
    let mut rows = vec![
        (
            "speaker",
            format!(
                "{} ({}), version {}, up {} s",
                shown("/name"),
                shown("/id"),
                shown("/version"),
                shown("/uptime_seconds")
            ),
        ),
        ("state", shown("/state")),
    ];
    for link in ["cloud", "endpoint"]
        .into_iter()
        .filter(|&link| link == "cloud" || status[link]["state"] != "off")
    {
        let of_link = |key: &str| text(&format!("/{link}/{key}"));
        rows.push((
            link,
            format!(
                "{} ({})",
                of_link("state").unwrap_or_default(),
                of_link("protocol").unwrap_or_default()
            ),
        ));
        let skew = status[link]["clock_skew_seconds"]
            .as_i64()
            .filter(|skew| skew.unsigned_abs() > 2);
        let details = [
            of_link("error/kind")
                .zip(of_link("error/message"))
                .map(|(kind, message)| format!("{kind}: {message}")),
            of_link("activation/code").map(|code| format!("activation code: {code}")),
            of_link("activation/message")
                .map(|message| message.split_whitespace().collect::<Vec<_>>().join(" ")),
            of_link("warning"),
            skew.map(|skew| {
                format!(
                    "clock skew: {} s {} the cloud",
                    skew.unsigned_abs(),
                    if skew > 0 { "ahead of" } else { "behind" }
                )
            }),
        ];
        rows.extend(details.into_iter().flatten().map(|detail| ("", detail)));
    }
    let working = if status["microphone"]["muted"] == true {
        "muted"
    } else {
        "ok"
    };
    rows.push((
        "microphone",
        text("/audio/capture/error").unwrap_or_else(|| working.into()),
    ));
    rows.push((
        "loudspeaker",
        text("/audio/playback/error")
            .unwrap_or_else(|| format!("ok, {} underruns", shown("/audio/playback/underruns"))),
    ));
    rows.push((
        "tools",
        format!(
            "{}; calls running: {}, waiting: {}",
            shown("/tools"),
            shown("/executor/running"),
            shown("/executor/waiting")
        ),
    ));
    rows.extend(text("/mcp/listening").map(|address| ("mcp", format!("listening on {address}"))));
    rows.extend(text("/mcp/error").map(|error| ("mcp", error)));
    rows.extend(text("/confirming").map(|question| ("confirm?", question)));
    for (name, device) in status["devices"].as_object().into_iter().flatten() {
        let simulated = if device["simulated"] == true {
            ", simulated"
        } else {
            ""
        };
        let trouble = device["error"]
            .as_str()
            .map(|error| format!(": {error}"))
            .unwrap_or_default();
        rows.push((
            "device",
            format!("{name} ({}{simulated}){trouble}", as_text(&device["kind"])),
        ));
    }
    rows.extend(items("/storage_errors").map(|trouble| ("storage", trouble.into_owned())));
    rows.extend(items("/reload/needs_restart").map(|section| {
        (
            "reload",
            format!("the change to [{section}] needs a restart"),
        )
    }));
    if let Some(problems) = text("/reload/error") {
        rows.push((
            "reload",
            "the last one was refused, and the old configuration goes on".into(),
        ));
        rows.extend(problems.lines().map(|line| ("", line.to_owned())));
    }
    rows
}
