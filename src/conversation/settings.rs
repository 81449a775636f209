//! `[conversation]`.

use std::time::Duration;

use crate::audio::{EchoMode, WakeWord};
use crate::config::Table;

/// What starts a conversation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listen {
    Button,
    Hold,
    WakeWord,
    Always,
}

/// Who ends an utterance, and whether the microphone is sent during a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// The cloud ends it.
    Auto,
    /// The device ends it.
    Manual,
    /// The cloud ends it, and hears the microphone throughout.
    Realtime,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub listen: Listen,
    pub full_duplex: bool,
    /// Only where `listen` asks for it.
    pub wake_word: Option<WakeWord>,
    pub hardware_cancels_echo: bool,
    /// How long the microphone stays open for somebody who says nothing.
    pub silence: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: Listen::Button,
            full_duplex: false,
            wake_word: None,
            hardware_cancels_echo: false,
            silence: Duration::from_secs(10),
        }
    }
}

impl Settings {
    pub fn read(main: Table<'_>) -> Self {
        let table = main.section(
            "conversation",
            &[
                "listen",
                "duplex",
                "silence",
                "wake_word",
                "echo_cancellation",
            ],
        );
        let starts = [
            ("button", Listen::Button),
            ("hold", Listen::Hold),
            ("wake-word", Listen::WakeWord),
            ("always", Listen::Always),
        ];
        let usual = Self::default();
        let listen = table.choice("listen", &starts).unwrap_or(usual.listen);
        match (
            table.at("listen").filter(|_| listen == Listen::WakeWord),
            table.at("wake_word"),
        ) {
            (Some(field), None) => {
                field.error("this needs a `wake_word`, such as { model = \"okay_nabu.json\" }")
            }
            (None, Some(field)) => {
                field.warn("`wake_word` is used only with listen = \"wake-word\"")
            }
            _ => {}
        }
        let cancellers = [("software", false), ("hardware", true)];
        Self {
            listen,
            wake_word: table
                .get("wake_word")
                .filter(|_| listen == Listen::WakeWord),
            hardware_cancels_echo: table
                .choice("echo_cancellation", &cancellers)
                .unwrap_or(usual.hardware_cancels_echo),
            full_duplex: table
                .choice("duplex", &[("half", false), ("full", true)])
                .unwrap_or(usual.full_duplex),
            silence: table.get("silence").unwrap_or(usual.silence),
        }
    }

    /// In half duplex only the wake word has to be heard over a reply.
    pub fn echo_mode(&self) -> EchoMode {
        match (self.hardware_cancels_echo, self.mode(), self.listen) {
            (false, Mode::Realtime, _) => EchoMode::EchoAndNoise,
            (false, _, Listen::WakeWord) => EchoMode::Echo,
            _ => EchoMode::Nothing,
        }
    }

    pub fn mode(&self) -> Mode {
        match (self.listen, self.full_duplex) {
            (Listen::Hold, _) => Mode::Manual,
            (_, true) => Mode::Realtime,
            (_, false) => Mode::Auto,
        }
    }
}
