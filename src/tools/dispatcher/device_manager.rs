//! Opens and closes devices, in turn with the calls that use them.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, timeout, timeout_at};

use crate::config::format_duration;
use crate::devices::{Code, DeviceFuture, Failure};
use crate::system::Lock;
use crate::tools::device::{Device, Phase};
use crate::tools::queue::{Queue, Reservation};
use crate::tools::scheduler::{Job, Lane};

/// How long the calls that have arrived may keep a removed output from its safe state.
const OUTPUT_GRACE: Duration = Duration::from_secs(5);

/// Opens and closes devices.
pub struct DeviceManager {
    queue: Queue,
    /// The devices that are no longer declared, and not yet closed.
    retiring: Arc<Mutex<Vec<Arc<Device>>>>,
}

impl DeviceManager {
    pub fn new(queue: Queue) -> Self {
        let retiring = Arc::default();
        Self { queue, retiring }
    }

    /// Waits for the device, and then gives `opening` and its `setup` the time `limit` to finish.
    pub async fn prepare(
        &self,
        device: &Device,
        opening: DeviceFuture<'_, ()>,
        limit: Duration,
    ) -> Result<(), Failure> {
        let name = &device.name;
        let owner = name.as_str().into();
        let mut reservation = self.reserve(Lane::Own { owner }, device)?;
        reservation.turn().await;
        if device.phase() == Phase::Retired {
            return Err(device.retirement_failure());
        }

        let deadline = Instant::now() + limit;
        let open = AssertUnwindSafe(async {
            opening.await?;
            device.prepare(deadline).await?;
            Ok(())
        });
        let opened = match timeout_at(deadline, open.catch_unwind()).await {
            Ok(Ok(opened)) => opened,
            Ok(Err(_panic)) => Err(Code::Failed.because(format!("{name} crashed as it opened."))),
            Err(_elapsed) => {
                let within = format_duration(limit);
                Err(Code::Timeout.because(format!("{name} did not answer within {within}.")))
            }
        };

        device.set_error(opened.as_ref().err());
        opened
    }

    /// Closes a device after the jobs that have arrived, and before any later one.
    ///
    /// An output does not wait for background work, which is stopped. It waits for other jobs for
    /// [`OUTPUT_GRACE`], and then they fail.
    pub fn retire(&self, device: Arc<Device>) -> impl Future<Output = ()> + use<> {
        let barrier = self.reserve(Lane::Barrier, &device);
        device.enter(Phase::Retiring);
        self.retiring.locked().push(device.clone());

        let retiring = self.retiring.clone();
        async move {
            let mut barrier = barrier.ok();
            if let Some(barrier) = &mut barrier {
                wait_for_earlier_jobs(barrier, &device).await;
            }

            // Calls on the old definitions go on using the old speaker, which holds nothing.
            if !device.is_speaker() {
                device.enter(Phase::Retired);
            }
            device.close().await;
            retiring
                .locked()
                .retain(|other| !Arc::ptr_eq(other, &device));
        }
    }

    pub fn retiring(&self) -> Vec<Arc<Device>> {
        self.retiring.locked().clone()
    }

    fn reserve(&self, lane: Lane, device: &Device) -> Result<Reservation, Failure> {
        let claims = device.claim().into_iter().collect();
        self.queue.reserve(Job { lane, claims })
    }
}

async fn wait_for_earlier_jobs(barrier: &mut Reservation, device: &Device) {
    if device.driver.is_output() {
        let _ = timeout(OUTPUT_GRACE, barrier.turn()).await;
    } else {
        barrier.turn().await;
    }
}
