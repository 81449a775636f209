//! Tools without a daemon, for `call` and `mcp`. It opens no audio and no cloud link.

use std::convert::Infallible;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use super::{CliResult, block_on, note};
use crate::config::Store;
use crate::daemon::{Configuration, close_all};
use crate::tools::{ActivityFeed, Dispatcher};

/// Runs `work` on a dispatcher of its own. However that ends, outputs are put back.
///
/// A signal cancels the work, and gives `interrupted`.
pub fn without_daemon(
    configuration: Configuration,
    work: impl AsyncFnOnce(Arc<Dispatcher>) -> CliResult,
    interrupted: CliResult,
) -> CliResult {
    // Steps on the device `speaker` now fail as offline.
    drop(configuration.requests);
    configuration.settings.log.apply();

    let context = configuration.device_context;
    let devices = configuration.registry.devices.clone();
    let dispatcher = Dispatcher::new(
        configuration.registry,
        context.speaker,
        ActivityFeed::default(),
    );
    let finish = async || {
        let outcome = work(dispatcher.clone()).await;
        // A background tool has only started.
        dispatcher.wait_until_idle().await;
        outcome
    };

    let outcome = block_on(async || {
        tokio::select! {
            biased;
            signalled = stop_signal() => signalled.and(interrupted),
            outcome = finish() => outcome,
            never = share_state_folder(&context.store, &dispatcher) => match never {},
        }
    });

    if devices.iter().any(|device| device.output.is_some()) {
        note("note: with no daemon running, outputs go back to their initial level now");
    }
    block_on(async || {
        close_all(&devices).await;
        outcome
    })
}

async fn stop_signal() -> CliResult {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;

    tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    }
}

/// Lets go of the state folder between calls, so that a daemon or another command can have it.
async fn share_state_folder(store: &Store, dispatcher: &Dispatcher) -> Infallible {
    loop {
        store.wait_until_used().await;
        dispatcher.wait_until_idle().await;
        dispatcher.registry().forget_stored_state();
        store.unlock();
    }
}
