//! What `speakerd status` shows, and what reading the device `speaker` gives.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Map, Value, json};

use super::Daemon;
use crate::backend::Link;
use crate::system::Lock;

impl Daemon {
    pub fn status(&self) -> Value {
        let (registry, voice, reload) = (
            self.dispatcher.registry(),
            self.voice.locked().clone(),
            self.last_reload.locked().clone(),
        );
        let (running, waiting) = self.dispatcher.load();
        let declared = registry
            .devices
            .iter()
            .filter(|device| !device.is_speaker());
        let devices: Map<String, Value> = declared
            .map(|device| (device.name.clone(), device.status()))
            .collect();
        json!({
            "name": self.settings.speaker.name,
            "id": self.identity.device_id,
            "version": env!("CARGO_PKG_VERSION"),
            "uptime_seconds": self.started.elapsed().as_secs(),
            "state": voice.state.name(),
            "microphone": { "muted": voice.muted },
            "wake_word": self.settings.conversation.wake_word.as_ref().map(|_| json!({ "error": voice.wake_word_error })),
            "cloud": link_status(self.cloud.as_ref()),
            "endpoint": link_status(self.endpoint.as_ref()),
            "audio": {
                "capture": {
                    "error": voice.capture_error,
                    "overruns": self.capture.xruns.load(Relaxed),
                    "dropped_packets": self.capture.dropped.load(Relaxed),
                },
                "playback": {
                    "error": voice.playback_error,
                    "underruns": self.playback.xruns.load(Relaxed),
                    "dropped_packets": self.playback.dropped.load(Relaxed),
                    "late_audio": self.playback.starved.load(Relaxed),
                },
            },
            "mcp": self.listener.status(),
            "tools": registry.tool_count(),
            "executor": { "running": running, "waiting": waiting },
            "confirming": self.dispatcher.question(),
            "devices": devices,
            "storage_errors": self.device_context.store.errors(),
            "reload": reload,
        })
    }

    /// For an operator. A tool that reads the speaker must not show one caller what others call.
    pub(super) fn status_with_calls(&self) -> Value {
        let mut status = self.status();
        status["calls"] = self.dispatcher.tally();
        status
    }

    /// One line for `systemctl status`.
    pub(super) fn summary(&self) -> String {
        let voice = self.voice.locked().clone();
        let link = |name, link: &Link| {
            let status = link.status.borrow();
            let detail = match (&status.activation, &status.error) {
                (Some(activation), _) => format!(" with the code {}", activation.code),
                (_, Some(fault)) => format!(": {}", fault.message),
                _ => String::new(),
            };
            format!("{name} {}{detail}", status.state())
        };
        let parts = [
            Some(
                self.cloud
                    .as_ref()
                    .map_or("no cloud configured".into(), |cloud| link("cloud", cloud)),
            ),
            self.endpoint
                .as_ref()
                .map(|endpoint| link("endpoint", endpoint)),
            Some(format!("{} tools", self.dispatcher.registry().tool_count())),
            voice.capture_error.map(|_| "no microphone".into()),
            voice.playback_error.map(|_| "no loudspeaker".into()),
            voice.wake_word_error.map(|_| "no wake word".into()),
            self.last_reload
                .locked()
                .error
                .as_ref()
                .map(|_| "the last reload was refused".into()),
        ];
        super::logging::printable(&parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }
}

fn link_status(link: Option<&Link>) -> Value {
    let Some(status) = link.map(|link| link.status.borrow()) else {
        return json!({ "protocol": "none", "state": "off" });
    };
    let mut shown = json!(*status);
    shown["state"] = status.state().into();
    shown
}
