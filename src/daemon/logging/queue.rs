//! The queue between whoever logs and the thread that writes. A blocked log delays nobody.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::output::{Entry, Output};

/// While the log is blocked, this many records wait. Later ones are counted.
const MAX_WAITING: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
/// Only these targets are logged. Libraries log headers and frames, which hold secrets.
const OWN_TARGETS: [&str; 3] = ["speakerd", "audit", "mcp"];

static WAITING: AtomicUsize = AtomicUsize::new(0);
static LOST: AtomicUsize = AtomicUsize::new(0);
/// Set at the level `warn`, where the audit is all that is kept of the level `info`.
static QUIET: AtomicBool = AtomicBool::new(false);

/// Installs the logger, and starts its thread.
pub fn start() {
    let (sender, jobs) = mpsc::channel();
    let thread = std::thread::Builder::new().name("log".into());

    if thread.spawn(move || write_all(&jobs)).is_ok() {
        let _ = log::set_boxed_logger(Box::new(Logger(sender)));
        log::set_max_level(LevelFilter::Info);
    }
}

pub fn set_level(level: LevelFilter) {
    log::set_max_level(level.max(LevelFilter::Info));
    QUIET.store(level < LevelFilter::Info, Relaxed);
}

enum Job {
    Write(Entry),
    /// Dropping the sender tells that everything before it is written.
    Flush(Sender<()>),
}

struct Logger(Sender<Job>);

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let target = metadata.target();
        let is_own = OWN_TARGETS.iter().any(|own| target.starts_with(own));
        let is_important = metadata.level() <= Level::Warn || target == "audit";
        is_own && (is_important || !QUIET.load(Relaxed))
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        if WAITING.load(Relaxed) >= MAX_WAITING {
            LOST.fetch_add(1, Relaxed);
            return;
        }

        WAITING.fetch_add(1, Relaxed);
        let _ = self.0.send(Job::Write(Entry::from_record(record)));
    }

    fn flush(&self) {
        let (done, flushed) = mpsc::channel();
        let _ = self.0.send(Job::Flush(done));
        let _ = flushed.recv_timeout(FLUSH_TIMEOUT);
    }
}

fn write_all(jobs: &Receiver<Job>) {
    let output = Output::open();

    for job in jobs {
        match job {
            Job::Write(entry) => {
                output.write(entry);
                let has_caught_up = WAITING.fetch_sub(1, Relaxed) == 1;
                if has_caught_up {
                    report_losses(&output);
                }
            }
            Job::Flush(done) => drop(done),
        }
    }
}

fn report_losses(output: &Output) {
    let lost = LOST.swap(0, Relaxed);
    if lost > 0 {
        let message = format!("{lost} records were lost while the log was blocked");
        output.write(Entry::new(Level::Warn, "speakerd", message));
    }
}
