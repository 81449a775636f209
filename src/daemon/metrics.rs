//! `/metrics`, in Prometheus's text format. It is made from `status --json`, so the two cannot disagree.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::config::json::members;

/// Each metric's name, type and help, and its place in the status.
const PLAIN: &[(&str, &str, &str, &str)] = &[
    (
        "uptime_seconds",
        "gauge",
        "Time since the daemon started.",
        "/uptime_seconds",
    ),
    ("tools", "gauge", "Tools in the configuration.", "/tools"),
    (
        "calls_running",
        "gauge",
        "Calls that hold a worker.",
        "/executor/running",
    ),
    (
        "calls_waiting",
        "gauge",
        "Calls in the queue.",
        "/executor/waiting",
    ),
    (
        "playback_underruns_total",
        "counter",
        "Times that the sound card ran dry.",
        "/audio/playback/underruns",
    ),
    (
        "playback_late_audio_total",
        "counter",
        "Times that a reply's audio came too late.",
        "/audio/playback/late_audio",
    ),
    (
        "playback_dropped_packets_total",
        "counter",
        "Packets that were not played.",
        "/audio/playback/dropped_packets",
    ),
    (
        "capture_overruns_total",
        "counter",
        "Times that the microphone's buffer overflowed.",
        "/audio/capture/overruns",
    ),
    (
        "capture_dropped_packets_total",
        "counter",
        "Packets that were not sent.",
        "/audio/capture/dropped_packets",
    ),
    (
        "http_connections",
        "gauge",
        "Open connections to the HTTP listener.",
        "/mcp/connections",
    ),
    (
        "http_refused_total",
        "counter",
        "HTTP requests that were refused before they named a tool.",
        "/mcp/refused",
    ),
];

pub fn render(status: &Value) -> String {
    let mut page = Page::default();
    let is = |condition: bool| json!(u8::from(condition));
    page.family("build_info", "gauge", "The running version.");
    page.sample(
        "",
        &[("version", status["version"].as_str().unwrap_or_default())],
        &is(true),
    );
    for (name, kind, help, pointer) in PLAIN {
        page.family(name, kind, help);
        page.sample("", &[], status.pointer(pointer).unwrap_or_default());
    }
    page.family(
        "reload_failed",
        "gauge",
        "Whether the last reload was refused.",
    );
    page.sample("", &[], &is(!status["reload"]["error"].is_null()));
    page.family(
        "storage_errors",
        "gauge",
        "Stored files that were damaged, or cannot be read or written.",
    );
    page.sample(
        "",
        &[],
        &json!(status["storage_errors"].as_array().map(Vec::len)),
    );
    page.family(
        "wake_word_up",
        "gauge",
        "Whether a configured wake word is being listened for.",
    );
    status["wake_word"]
        .get("error")
        .iter()
        .for_each(|error| page.sample("", &[], &is(error.is_null())));

    let links = || {
        ["cloud", "endpoint"]
            .into_iter()
            .filter(|link| status[link]["state"] != "off")
    };
    page.family("link_up", "gauge", "Whether a configured link is online.");
    links().for_each(|link| {
        page.sample(
            "",
            &[("link", link)],
            &is(status[link]["state"] == "online"),
        )
    });
    page.family(
        "link_reconnects_total",
        "counter",
        "Times that a link was made again.",
    );
    links().for_each(|link| page.sample("", &[("link", link)], &status[link]["reconnects"]));
    for (name, label, help, parts) in [
        (
            "audio_up",
            "side",
            "Whether the microphone and the loudspeaker work.",
            &status["audio"],
        ),
        (
            "device_up",
            "device",
            "Whether a device worked when it was last used.",
            &status["devices"],
        ),
    ] {
        page.family(name, "gauge", help);
        let parts = members(parts).filter_map(|(name, part)| Some((name, part.get("error")?)));
        parts.for_each(|(name, error)| page.sample("", &[(label, name)], &is(error.is_null())));
    }

    page.family(
        "calls_total",
        "counter",
        "Calls by tool, and by how they ended.",
    );
    for (tool, calls) in members(&status["calls"]) {
        members(&calls["codes"])
            .for_each(|(code, count)| page.sample("", &[("tool", tool), ("code", code)], count));
    }
    page.family(
        "call_duration_seconds",
        "histogram",
        "Time from a call's arrival to its answer.",
    );
    for (tool, calls) in members(&status["calls"]) {
        let buckets =
            members(&calls["within_seconds"]).map(|(bound, count)| (bound.as_str(), count));
        for (bound, count) in buckets.chain([("+Inf", &calls["count"])]) {
            page.sample("_bucket", &[("tool", tool), ("le", bound)], count);
        }
        page.sample("_sum", &[("tool", tool)], &calls["seconds"]);
        page.sample("_count", &[("tool", tool)], &calls["count"]);
    }
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = writeln!(
            self.text,
            "# HELP speakerd_{name} {help}\n# TYPE speakerd_{name} {kind}"
        );
    }

    fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: &Value) {
        let escape = |text: &str| {
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
        };
        let labels: Vec<String> = labels
            .iter()
            .map(|(name, text)| format!("{name}=\"{}\"", escape(text)))
            .collect();
        let labels = if labels.is_empty() {
            String::new()
        } else {
            format!("{{{}}}", labels.join(","))
        };
        if value.is_number() {
            let _ = writeln!(
                self.text,
                "speakerd_{}{suffix}{labels} {value}",
                self.family
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_wake_word_and_a_failing_disk_show() {
        let page = render(
            &json!({ "wake_word": { "error": "gone" }, "storage_errors": ["full", "damaged"] }),
        );
        assert!(
            page.contains("\nspeakerd_wake_word_up 0\n")
                && page.contains("\nspeakerd_storage_errors 2\n"),
            "{page}"
        );
    }
}
