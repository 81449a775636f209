//! Tells the service manager how the daemon is doing. Without one, all of this does nothing.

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
    async fn change(link: &mut Option<Link>) {
        if let Some(link) = link
            && link.status.changed().await.is_ok()
        {
            return;
        }
        pending().await
    }
    let (mut cloud, mut endpoint) = (daemon.cloud.clone(), daemon.endpoint.clone());
    loop {
        tokio::select! {
            () = change(&mut cloud) => {}
            () = change(&mut endpoint) => {}
            () = daemon.changed.notified() => {}
        }
        notify(&[NotifyState::Status(&daemon.summary())]);
    }
}

/// That this runs shows that the event loop does. The cloud's health has no say: a restart would not mend it.
pub async fn feed_watchdog(daemon: Arc<Daemon>) {
    let Some(timeout) = sd_notify::watchdog_enabled() else {
        return pending().await;
    };
    let mut threads = [
        ("capture", &daemon.capture, 0),
        ("playback", &daemon.playback, 0),
    ];
    loop {
        tokio::time::sleep(timeout / 4).await;
        let stalled = threads
            .each_mut()
            .map(|(name, progress, seen)| (!progress.is_alive(seen)).then_some(*name));
        match stalled.into_iter().flatten().next() {
            Some(name) => {
                log::error!("the {name} thread makes no progress, so the watchdog is not fed")
            }
            None => notify(&[NotifyState::Watchdog]),
        }
    }
}
