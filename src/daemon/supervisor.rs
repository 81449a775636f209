//! Opens each device, tries again while it is missing, follows its events, and closes it when it is no longer declared.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::devices::{Emitter, Event};
use crate::tools::{Device, Dispatcher};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Supervisor(Vec<(Arc<Device>, JoinHandle<()>)>);

impl Supervisor {
    /// Follows the dispatcher's registry. Call it in the same step as a swap, so that no call gets between an old device and
    /// its successor.
    pub fn update(&mut self, dispatcher: &Arc<Dispatcher>, events: &mpsc::Sender<Event>) {
        let declared = &dispatcher.registry().devices;
        for (device, task) in self.0.extract_if(.., |(device, _)| {
            !declared.iter().any(|other| Arc::ptr_eq(device, other))
        }) {
            task.abort();
            tokio::spawn(dispatcher.retire(device));
        }
        for device in declared {
            if !self.0.iter().any(|(known, _)| Arc::ptr_eq(known, device)) {
                let task = tokio::spawn(look_after(
                    dispatcher.clone(),
                    device.clone(),
                    Emitter::new(&device.name, events.clone()),
                ));
                self.0.push((device.clone(), task));
            }
        }
    }
}

async fn look_after(dispatcher: Arc<Dispatcher>, device: Arc<Device>, events: Emitter) {
    let mut is_open = dispatcher.open(&device).await.is_ok();
    let retry = async {
        let mut wait = FIRST_RETRY;
        while !is_open {
            tokio::time::sleep(wait).await;
            wait = (wait * 2).min(SLOWEST_RETRY);
            is_open = dispatcher.open(&device).await.is_ok();
        }
    };
    tokio::join!(retry, device.driver.watch(events));
}

/// Puts every output back. A device that hangs does not keep the others from it.
pub async fn close_all(devices: &[Arc<Device>]) {
    let close = |device: &Arc<Device>| {
        let device = device.clone();
        async move {
            if tokio::time::timeout(CLOSE_TIMEOUT, device.driver.close())
                .await
                .is_err()
            {
                log::error!(device = device.name.as_str(); "{} did not close, and may have been left as it was", device.name);
            }
        }
    };
    join_all(devices.iter().map(close)).await;
}
