//! Notices the reloads that change one caller's list of tools.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::tools::{Dispatcher, Registry};

pub struct ListChanges {
    caller: Arc<str>,
    /// The registry whose list the client knows.
    known: Arc<Registry>,
    registries: watch::Receiver<Arc<Registry>>,
    ended: CancellationToken,
}

impl ListChanges {
    /// Watches from now until `ended` is cancelled.
    pub fn new(dispatcher: &Dispatcher, caller: Arc<str>, ended: CancellationToken) -> Self {
        let registries = dispatcher.registries();
        let known = registries.borrow().clone();
        Self {
            caller,
            known,
            registries,
            ended,
        }
    }

    /// Waits for the next change. Returns false once the client has gone.
    pub async fn next(&mut self) -> bool {
        loop {
            let reloaded = self.ended.run_until_cancelled(self.registries.changed());
            let Some(Ok(())) = reloaded.await else {
                return false;
            };

            let latest = self.registries.borrow_and_update().clone();
            let previous = std::mem::replace(&mut self.known, latest);
            let before = previous.standard_listings(&self.caller, None);
            let after = self.known.standard_listings(&self.caller, None);
            if before.into_iter().flatten().ne(after.into_iter().flatten()) {
                return true;
            }
        }
    }
}
