//! Keeps a clock's schedule in memory and in the state folder.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::schedule::Schedule;
use crate::config::{StateFile, Store};
use crate::devices::{Code, Declaration, Failure};
use crate::system::{Blocking, Lock};

const FORMAT_VERSION: u64 = 1;
/// The pause after the disk has failed.
pub const RETRY_INTERVAL: Duration = Duration::from_secs(10);

pub type SharedSchedule = Arc<Mutex<Schedule>>;

/// One clock's schedule, and its file.
pub struct Storage {
    device: String,
    disk: Blocking<Store>,
    file: StateFile,
    /// It is read once and then held here, so that a failing disk keeps nothing from ringing.
    schedule: Mutex<Option<SharedSchedule>>,
    /// Whether there is a change that the store has not been given.
    is_unsaved: Arc<AtomicBool>,
    changed: Notify,
}

impl Storage {
    pub fn new(declaration: &Declaration<'_>) -> Self {
        Self {
            device: declaration.name.to_owned(),
            disk: Blocking::new(declaration.device_context.store.clone()),
            file: StateFile::new(declaration.state_file("clock"), FORMAT_VERSION),
            schedule: Mutex::default(),
            is_unsaved: Arc::default(),
            changed: Notify::new(),
        }
    }

    /// The schedule, which is loaded when it is first needed.
    pub async fn schedule(&self) -> Result<SharedSchedule, Failure> {
        if let Some(schedule) = self.loaded() {
            return Ok(schedule);
        }

        let stored = self.on_disk(|store, file| store.load(file)).await?;
        let stored = Arc::new(Mutex::new(stored.unwrap_or_default()));
        Ok(self.schedule.locked().get_or_insert(stored).clone())
    }

    pub fn loaded(&self) -> Option<SharedSchedule> {
        self.schedule.locked().clone()
    }

    /// Makes the next use load the schedule again.
    pub fn forget(&self) {
        *self.schedule.locked() = None;
        self.is_unsaved.store(false, Ordering::Relaxed);
    }

    /// Writes a change that the caller takes back if this fails.
    pub async fn save(&self) -> Result<(), Failure> {
        let schedule = self.schedule().await?;
        let write = move |store: &Store, file| {
            let latest = schedule.locked().clone();
            store.save(file, &latest)
        };
        self.on_disk(write).await
    }

    /// Notes a change that has taken effect, and must reach the disk sooner or later.
    pub fn mark_unsaved(&self) {
        self.is_unsaved.store(true, Ordering::Relaxed);
        self.changed.notify_one();
    }

    /// Writes a change that has taken effect. If the disk fails, the store goes on trying.
    pub async fn save_or_retry(&self) -> Result<(), Failure> {
        let schedule = self.schedule().await?;
        let is_unsaved = self.is_unsaved.clone();

        let write = move |store: &Store, file| {
            is_unsaved.store(false, Ordering::Relaxed);
            let latest = schedule.locked().clone();
            store.save_or_retry(file, &latest)
        };
        self.on_disk(write).await
    }

    /// Writes the schedule if it is marked as unsaved.
    async fn flush(&self) -> Result<(), Failure> {
        if self.is_unsaved() {
            self.save_or_retry().await?;
        }
        Ok(())
    }

    /// Flushes after every change, for ever.
    pub async fn keep_flushed(&self) {
        loop {
            self.changed.notified().await;
            // The store reports a failing disk itself.
            while self.flush().await.is_err() && self.is_unsaved() {
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
        }
    }

    /// Flushes for the last time. It waits for a write that was just cancelled.
    pub async fn close(&self) {
        while self.flush().await.is_err() && self.is_unsaved() {
            tokio::task::yield_now().await;
        }
    }

    fn is_unsaved(&self) -> bool {
        self.is_unsaved.load(Ordering::Relaxed)
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Store, StateFile) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let device = &self.device;
        let file = self.file.clone();

        match self.disk.run(|store| job(store, file)).await {
            Ok(Ok(done)) => Ok(done),
            Ok(Err(error)) => {
                Err(Code::Failed.because(format!("{device} cannot use its storage: {error}.")))
            }
            Err(error) => Err(Failure::blocked(device, error)),
        }
    }
}
