//! Writes log records: with fields to the journal under systemd, and as lines to stderr elsewhere.

use std::fmt::Write as _;
use std::io::{self, Write as _};

use log::kv::{self, VisitSource};
use log::{Level, Record};
use systemd_journal_logger::{JournalLog, connected_to_journal};

use crate::config::redact;

/// A log record that owns its text, so that it can go to another thread.
pub struct Entry {
    time: jiff::Timestamp,
    level: Level,
    target: String,
    message: String,
    fields: Vec<(String, String)>,
}

impl Entry {
    pub fn new(level: Level, target: &str, message: String) -> Self {
        Self {
            time: jiff::Timestamp::now(),
            level,
            target: target.to_owned(),
            message,
            fields: Vec::new(),
        }
    }

    pub fn from_record(record: &Record<'_>) -> Self {
        let mut entry = Self::new(record.level(), record.target(), record.args().to_string());
        let _ = record.key_values().visit(&mut entry);
        entry
    }

    /// Removes empty fields, secrets and control characters.
    fn sanitize(&mut self) {
        self.message = printable(&redact(&self.message));
        self.fields.retain(|(_, value)| !value.is_empty());
        for (_, value) in &mut self.fields {
            *value = printable(&redact(value));
        }
    }

    fn send_to(&self, journal: &JournalLog) -> io::Result<()> {
        let fields = self.fields.iter();
        let fields: Vec<(&str, &str)> = fields.map(|(key, value)| (&**key, &**value)).collect();

        let mut record = Record::builder();
        record
            .level(self.level)
            .target(&self.target)
            .key_values(&fields);
        journal.journal_send(&record.args(format_args!("{}", self.message)).build())
    }

    fn to_line(&self) -> String {
        let mut line = format!("{:.3} {:<5} {}", self.time, self.level, self.message);

        for (key, value) in &self.fields {
            let _ = if value.contains([' ', '"', '=']) {
                write!(line, " {key}={value:?}")
            } else {
                write!(line, " {key}={value}")
            };
        }
        line + "\n"
    }
}

impl<'a> VisitSource<'a> for Entry {
    fn visit_pair(&mut self, key: kv::Key<'a>, value: kv::Value<'a>) -> Result<(), kv::Error> {
        self.fields.push((key.to_string(), value.to_string()));
        Ok(())
    }
}

/// Where records go.
pub struct Output {
    journal: Option<JournalLog>,
}

impl Output {
    pub fn open() -> Self {
        let journal = if connected_to_journal() {
            JournalLog::new().ok()
        } else {
            None
        };
        Self { journal }
    }

    pub fn write(&self, mut entry: Entry) {
        entry.sanitize();

        if let Some(journal) = &self.journal
            && entry.send_to(journal).is_ok()
        {
            return;
        }
        let _ = io::stderr().write_all(entry.to_line().as_bytes());
    }
}

/// Escapes control characters. Text from outside must not start a line, nor steer a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());

    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
