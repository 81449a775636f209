//! Tools without a daemon, for `call` and `mcp`. It opens no audio and no cloud link.

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use super::{Outcome, block_on, note};
use crate::daemon::{Configuration, close_all};
use crate::tools::{Dispatcher, Feed};

/// However `work` ends, outputs are put back. A signal cancels it, and gives `interrupted`.
pub fn with_own_door(
    configuration: Configuration,
    work: impl AsyncFnOnce(Arc<Dispatcher>) -> Outcome,
    interrupted: Outcome,
) -> Outcome {
    let Configuration {
        settings,
        registry,
        device_context,
        requests,
        ..
    } = configuration;
    drop(requests);
    settings.log.apply();
    let devices = registry.devices.clone();
    let dispatcher = Dispatcher::new(registry, device_context.speaker, Feed::default());
    let outcome = block_on(async {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let mut hangup = signal(SignalKind::hangup())?;
        let finish = async {
            let outcome = work(dispatcher.clone()).await;
            // A background tool has only started.
            while dispatcher.load() != (0, 0) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            outcome
        };
        tokio::select! {
            outcome = finish => outcome,
            _ = terminate.recv() => interrupted,
            _ = interrupt.recv() => interrupted,
            _ = hangup.recv() => interrupted,
        }
    });
    if devices.iter().any(|device| device.output.is_some()) {
        note("note: with no daemon running, outputs go back to their initial level now");
    }
    block_on(async {
        close_all(&devices).await;
        outcome
    })
}
