//! System calls that may never return, kept off the event loop and to one thread per resource.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;

/// How long an abandoned job gets to return before its resource counts as stuck.
const ABANDONED_JOB_TIMEOUT: Duration = Duration::from_millis(20);

/// Why a job gave no result.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BlockingError {
    #[error("an earlier operation has not returned")]
    Stuck,
    #[error("the operation crashed")]
    Panicked,
}

/// A resource that only blocking code touches, one job at a time.
pub struct Blocking<T> {
    resource: Arc<Mutex<T>>,
    /// Set when whoever waited for the running job gave up.
    abandoned: Arc<AtomicBool>,
}

impl<T> Clone for Blocking<T> {
    fn clone(&self) -> Self {
        Self {
            resource: self.resource.clone(),
            abandoned: self.abandoned.clone(),
        }
    }
}

impl<T: Send + 'static> Blocking<T> {
    pub fn new(resource: T) -> Self {
        Self {
            resource: Arc::new(Mutex::new(resource)),
            abandoned: Arc::default(),
        }
    }

    /// Runs `job` on a thread that may block.
    ///
    /// Dropping the future does not stop the job. Until that job returns, later ones fail instead
    /// of piling up threads.
    pub async fn run<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> Result<R, BlockingError> {
        let lock = self.resource.clone().lock_owned();
        let mut resource = if self.abandoned.load(Ordering::Acquire) {
            tokio::time::timeout(ABANDONED_JOB_TIMEOUT, lock)
                .await
                .map_err(|_| BlockingError::Stuck)?
        } else {
            lock.await
        };

        self.abandoned.store(false, Ordering::Release);
        let waiting = AbandonOnDrop(&self.abandoned);
        let result = tokio::task::spawn_blocking(move || job(&mut resource)).await;
        std::mem::forget(waiting);
        result.map_err(|_| BlockingError::Panicked)
    }
}

/// Marks the job as abandoned if the future that waits for it is dropped.
struct AbandonOnDrop<'a>(&'a AtomicBool);

impl Drop for AbandonOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_job_that_was_given_up_on_blocks_the_resource_until_it_returns() {
        let counter = Blocking::new(0);
        let (release, released) = std::sync::mpsc::channel::<()>();
        let abandoned = counter.run(move |_| released.recv()).now_or_never();
        assert!(abandoned.is_none());

        assert_eq!(
            counter.run(|count| *count += 1).await,
            Err(BlockingError::Stuck)
        );

        drop(release);
        drop(counter.resource.lock().await);
        assert_eq!(counter.run(|count| *count).await, Ok(0));
    }
}
