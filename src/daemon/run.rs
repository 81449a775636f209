//! The daemon's life as a process: its signals, its start, and an orderly stop.

use std::io;
use std::sync::Arc;

use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{Configuration, Daemon, close_all, control, systemd};
use crate::config::Locations;

/// A speaker has a few dozen descriptors, and room for each event is allocated at the start.
const MAX_IO_EVENTS: usize = 64;

/// Makes the event loop: one thread, for all but audio and blocking calls.
pub fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_io_events_per_tick(MAX_IO_EVENTS)
        .thread_name("blocking")
        .build()
}

/// Why the daemon has stopped.
#[derive(PartialEq)]
pub enum Ending {
    Stop,
    /// A reset or set-up has asked it to start anew.
    Restart,
}

/// Runs the daemon. Make it before reading the configuration, or a SIGHUP meanwhile would kill.
pub struct Launcher {
    runtime: Runtime,
    hangup: Signal,
}

impl Launcher {
    pub fn new() -> io::Result<Self> {
        let runtime = runtime()?;
        let hangup = runtime.block_on(async { signal(SignalKind::hangup()) })?;
        Ok(Self { runtime, hangup })
    }

    /// Runs until SIGTERM or SIGINT, and then puts the outputs back.
    pub fn run(self, configuration: Configuration, locations: Locations) -> io::Result<Ending> {
        let serving = serve(configuration, locations, self.hangup);
        let (daemon, stopped) = self.runtime.block_on(serving)?;
        // The process lives on through a restart, so systemd must not wait for its end.
        if !matches!(stopped, Ok(Ending::Restart)) {
            systemd::stopping();
        }

        // This cancels every call and kills its children, so that nothing can set an output once
        // it has been put back.
        self.runtime.shutdown_background();
        let closing = runtime()?;
        closing.block_on(close_all(&daemon.dispatcher.open_devices()));
        closing.shutdown_background();

        daemon.device_context.store.flush();
        log::info!("stopped");
        stopped
    }
}

/// Fails if the daemon cannot start. Otherwise it gives the daemon, and why that has to stop.
async fn serve(
    configuration: Configuration,
    locations: Locations,
    hangup: Signal,
) -> io::Result<(Arc<Daemon>, io::Result<Ending>)> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let socket = control::Socket::bind(&locations)?;
    if let Err(error) = configuration.device_context.store.lock_for_daemon() {
        return Err(io::Error::other(format!(
            "{error} {}",
            locations.state.display()
        )));
    }

    let (daemon, mut tasks) = Daemon::start(configuration, locations)?;
    tasks.spawn(socket.serve(daemon.clone()));
    tasks.spawn(systemd::report_status(daemon.clone()));
    tasks.spawn(systemd::feed_watchdog(daemon.clone()));
    tasks.spawn(reload_on(hangup, daemon.clone()));

    let summary = daemon.status().summary();
    let version = env!("CARGO_PKG_VERSION");
    log::info!(
        "speakerd {version} started as {}: {summary}",
        daemon.identity.device_id
    );
    systemd::ready(&summary);

    let stopped = tokio::select! {
        _ = terminate.recv() => Ok(Ending::Stop),
        _ = interrupt.recv() => Ok(Ending::Stop),
        () = daemon.restart.notified() => Ok(Ending::Restart),
        // Half a daemon would look alive and be deaf. A restart mends it.
        _ = tasks.join_next() => Err(io::Error::other("a part of the daemon crashed")),
    };
    Ok((daemon, stopped))
}

async fn reload_on(mut hangup: Signal, daemon: Arc<Daemon>) {
    while hangup.recv().await.is_some() {
        daemon.reload().await;
    }
}
