//! Tells systemd that the daemon is ready, what it is doing, and that it is alive.
//!
//! Without systemd, all of this does nothing.

use std::future::pending;
use std::sync::Arc;

use sd_notify::NotifyState;

use super::Daemon;
use crate::backend::Link;

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        log::debug!("cannot notify systemd: {error}");
    }
}

pub fn ready(summary: &str) {
    notify(&[NotifyState::Ready, NotifyState::Status(summary)]);
}

pub fn reloading() {
    if let Ok(now) = NotifyState::monotonic_usec_now() {
        notify(&[NotifyState::Reloading, now]);
    }
}

pub fn stopping() {
    notify(&[NotifyState::Stopping]);
}

/// Keeps the line in `systemctl status` current.
pub async fn report_status(daemon: Arc<Daemon>) {
    let mut cloud = daemon.cloud.clone();
    let mut endpoint = daemon.endpoint.clone();

    loop {
        tokio::select! {
            () = wait_for_change(&mut cloud) => {}
            () = wait_for_change(&mut endpoint) => {}
            () = daemon.health_changed.notified() => {}
        }
        notify(&[NotifyState::Status(&daemon.status().summary())]);
    }
}

async fn wait_for_change(link: &mut Option<Link>) {
    if let Some(link) = link
        && link.status.changed().await.is_ok()
    {
        return;
    }
    pending().await
}

/// Feeds the watchdog while the event loop and the audio threads run.
///
/// The state of the cloud does not count, as a restart would not mend it.
pub async fn feed_watchdog(daemon: Arc<Daemon>) {
    let Some(timeout) = sd_notify::watchdog_enabled() else {
        return pending().await;
    };
    let mut capture_seen = 0;
    let mut playback_seen = 0;

    loop {
        tokio::time::sleep(timeout / 4).await;
        let capture_is_alive = daemon.capture.progress.is_alive(&mut capture_seen);
        let playback_is_alive = daemon.playback.progress.is_alive(&mut playback_seen);

        if capture_is_alive && playback_is_alive {
            notify(&[NotifyState::Watchdog]);
        } else {
            let name = if capture_is_alive {
                "playback"
            } else {
                "capture"
            };
            log::error!("the {name} thread makes no progress, so the watchdog is not fed");
        }
    }
}
