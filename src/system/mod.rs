//! What several layers need from the operating system: blocking calls, child processes, TLS and HTTP.

mod account;
mod blocking;
pub mod http;
pub mod interfaces;
pub mod net;
pub mod process;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use account::{Account, service_account};
pub use blocking::{Blocking, BlockingError};
use tokio::time::Instant;

pub trait Lock<T> {
    /// Locks even after a panic elsewhere: one failed call must not take every later one with it.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Lock<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Sleeps until the deadline, or for ever without one.
pub async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

/// `None` for a file that holds more, as a device may without end.
pub fn read_at_most(path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(Some(bytes).filter(|bytes| bytes.len() <= limit))
}
