//! `[log]`, and a logger that never makes its caller wait: journal fields under systemd, plain lines elsewhere.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use log::kv::{self, VisitSource};
use log::{Level, LevelFilter, Log, Metadata, Record};
use systemd_journal_logger::JournalLog;

use crate::config::{Table, redact};

/// While the log is blocked, this many records wait. Later ones are counted.
const MAX_WAITING: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
/// Libraries log headers and frames, which hold secrets.
const OWN_TARGETS: [&str; 3] = ["speakerd", "audit", "mcp"];

static WAITING: AtomicUsize = AtomicUsize::new(0);
static LOST: AtomicUsize = AtomicUsize::new(0);
/// Set at the level `warn`, which still keeps the audit.
static QUIET: AtomicBool = AtomicBool::new(false);
static TRANSCRIPTS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    level: LevelFilter,
    transcripts: bool,
}

impl Settings {
    pub fn read(main: Table<'_>) -> Self {
        let table = main.section("log", &["level", "transcripts"]);
        let levels = [
            ("warn", LevelFilter::Warn),
            ("info", LevelFilter::Info),
            ("debug", LevelFilter::Debug),
        ];
        Self {
            level: table.choice("level", &levels).unwrap_or(LevelFilter::Info),
            transcripts: table.flag("transcripts"),
        }
    }

    pub fn apply(&self) {
        log::set_max_level(self.level.max(LevelFilter::Info));
        QUIET.store(self.level < LevelFilter::Info, Relaxed);
        TRANSCRIPTS.store(self.transcripts, Relaxed);
    }
}

/// Logs what was said, where the configuration asks for that.
pub fn transcript(role: &str, text: &str) {
    if TRANSCRIPTS.load(Relaxed) {
        log::info!(role; "{role}: {text}");
    }
}

pub fn start() {
    let (queue, queued) = mpsc::channel();
    if std::thread::Builder::new()
        .name("log".into())
        .spawn(move || write_all(&queued))
        .is_ok()
    {
        let _ = log::set_boxed_logger(Box::new(Logger(queue)));
        log::set_max_level(LevelFilter::Info);
    }
}

struct Logger(Sender<Job>);

enum Job {
    Write(Entry),
    Flush(Sender<()>),
}

struct Entry {
    time: jiff::Timestamp,
    level: Level,
    target: String,
    message: String,
    fields: Vec<(String, String)>,
}

impl Entry {
    fn new(level: Level, target: &str, message: String) -> Self {
        Self {
            time: jiff::Timestamp::now(),
            level,
            target: target.to_owned(),
            message,
            fields: Vec::new(),
        }
    }
}

impl<'a> VisitSource<'a> for Entry {
    fn visit_pair(&mut self, key: kv::Key<'a>, value: kv::Value<'a>) -> Result<(), kv::Error> {
        self.fields.push((key.to_string(), value.to_string()));
        Ok(())
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let is_hushed =
            QUIET.load(Relaxed) && metadata.level() > Level::Warn && metadata.target() != "audit";
        !is_hushed
            && OWN_TARGETS
                .iter()
                .any(|own| metadata.target().starts_with(own))
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        if WAITING.load(Relaxed) >= MAX_WAITING {
            LOST.fetch_add(1, Relaxed);
            return;
        }
        let mut entry = Entry::new(record.level(), record.target(), record.args().to_string());
        let _ = record.key_values().visit(&mut entry);
        WAITING.fetch_add(1, Relaxed);
        let _ = self.0.send(Job::Write(entry));
    }

    fn flush(&self) {
        let (done, flushed) = mpsc::channel();
        let _ = self.0.send(Job::Flush(done));
        let _ = flushed.recv_timeout(FLUSH_TIMEOUT);
    }
}

fn write_all(queued: &Receiver<Job>) {
    let journal = systemd_journal_logger::connected_to_journal()
        .then(JournalLog::new)
        .and_then(Result::ok);
    for job in queued {
        match job {
            Job::Write(entry) => {
                write(entry, journal.as_ref());
                if WAITING.fetch_sub(1, Relaxed) == 1
                    && let lost @ 1.. = LOST.swap(0, Relaxed)
                {
                    write(
                        Entry::new(
                            Level::Warn,
                            "speakerd",
                            format!("{lost} records were lost while the log was blocked"),
                        ),
                        journal.as_ref(),
                    );
                }
            }
            Job::Flush(done) => drop(done),
        }
    }
}

fn write(mut entry: Entry, journal: Option<&JournalLog>) {
    entry.fields.retain(|(_, value)| !value.is_empty());
    for text in entry
        .fields
        .iter_mut()
        .map(|(_, value)| value)
        .chain([&mut entry.message])
    {
        *text = printable(&redact(text));
    }
    let Entry {
        time,
        level,
        target,
        message,
        fields,
    } = &entry;
    if let Some(journal) = journal {
        let fields: Vec<(&str, &str)> = fields
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .collect();
        let mut record = Record::builder();
        if journal
            .journal_send(
                &record
                    .level(*level)
                    .target(target)
                    .key_values(&fields)
                    .args(format_args!("{message}"))
                    .build(),
            )
            .is_ok()
        {
            return;
        }
    }
    let mut line = format!("{time:.3} {level:<5} {message}");
    for (key, value) in fields {
        let _ = if value.contains([' ', '"', '=']) {
            write!(line, " {key}={value:?}")
        } else {
            write!(line, " {key}={value}")
        };
    }
    line.push('\n');
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Text from outside must not start a line of its own, nor steer a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    shown
}
