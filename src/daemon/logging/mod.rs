//! `[log]`, and a logger that never makes its caller wait.
//!
//! Records go through a queue to a thread, which writes them to the journal or to stderr.

mod output;
mod queue;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use log::LevelFilter;
pub use output::printable;
pub use queue::start;

use crate::config::{Key, Table, Type, keys, words};

const LEVELS: &[(&str, LevelFilter)] = &[
    ("warn", LevelFilter::Warn),
    ("info", LevelFilter::Info),
    ("debug", LevelFilter::Debug),
];

keys! {
    pub const KEYS;
    /// The least important messages to log. The audit of calls is logged at every level.
    LEVEL = Key::new("level", Type::Choice(|| words(LEVELS))).default_text("info");
    /// Whether to log what was said.
    TRANSCRIPTS = Key::new("transcripts", Type::Boolean).default_boolean(false);
}

static LOGS_TRANSCRIPTS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    level: LevelFilter,
    transcripts: bool,
}

impl Settings {
    pub fn read(main: Table<'_>) -> Self {
        let table = main.section("log", KEYS);
        Self {
            level: table.choice(LEVEL, LEVELS).unwrap_or(LevelFilter::Info),
            transcripts: table.flag(TRANSCRIPTS),
        }
    }

    /// Makes these the settings of the whole process.
    pub fn apply(&self) {
        queue::set_level(self.level);
        LOGS_TRANSCRIPTS.store(self.transcripts, Relaxed);
    }
}

/// Logs what was said, where the configuration asks for that.
pub fn transcript(role: &str, text: &str) {
    if LOGS_TRANSCRIPTS.load(Relaxed) {
        log::info!(role; "{role}: {text}");
    }
}
