//! Creates the control socket, and accepts its connections.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UnixListener;
use tokio::sync::Semaphore;

use super::connection;
use crate::config::Locations;
use crate::daemon::Daemon;

const MAX_CONNECTIONS: usize = 256;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// The listening socket. Dropping it removes its file.
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
    /// Locked for as long as this daemon lives, which is how a second one knows.
    _lock: File,
}

impl Socket {
    pub fn bind(locations: &Locations) -> io::Result<Self> {
        let path = locations.socket();
        let explain = |error: io::Error| {
            let message = format!("cannot create {}: {error}", path.display());
            io::Error::new(error.kind(), message)
        };

        let mut folder = DirBuilder::new();
        folder.recursive(true).mode(0o750);
        folder.create(&locations.runtime).map_err(explain)?;

        let lock = File::create(locations.runtime.join("lock")).map_err(explain)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(explain(error)),
            Err(TryLockError::WouldBlock) => {
                let message = format!("another speakerd is running on {}", path.display());
                return Err(io::Error::other(message));
            }
        }

        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path).map_err(explain)?;
        fs::set_permissions(&path, Permissions::from_mode(0o660)).map_err(explain)?;
        Ok(Self {
            listener,
            path,
            _lock: lock,
        })
    }

    pub async fn serve(self, daemon: Arc<Daemon>) {
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));

        while let Ok(permit) = permits.clone().acquire_owned().await {
            let Ok((stream, _)) = self.listener.accept().await else {
                // Out of descriptors, most likely, which passes.
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };

            let daemon = daemon.clone();
            tokio::spawn(async move {
                if let Err(error) = connection::serve(&daemon, stream).await {
                    log::debug!("a control connection failed: {error}");
                }
                drop(permit);
            });
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
