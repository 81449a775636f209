//! Device kinds. Each file holds one kind: its settings, its steps and its simulated twin.

mod button;
mod clock;
mod command;
mod dbus;
mod event;
mod failure;
mod gpio;
mod http;
mod i2c;
mod input;
mod mixer;
mod pwm;
pub mod speaker;
mod spi;
mod step;
pub mod survey;
mod sysfs;
mod transfer;
mod variable;

use std::sync::Arc;

pub use event::{Emitter, Event, EventSource};
pub use failure::{Code, Failure, Outcome};
use futures_util::future::BoxFuture;
use serde_json::Value;
pub use step::{Effect, Origin, Step};

use crate::audio::{AudioDevice, Gain};
use crate::config::{Field, Store, Table};

pub const KINDS: &[&Kind] = &[
    &clock::KIND,
    &command::KIND,
    &dbus::KIND,
    &gpio::KIND,
    &http::KIND,
    &i2c::KIND,
    &input::KIND,
    &mixer::KIND,
    &pwm::KIND,
    &spi::KIND,
    &sysfs::KIND,
    &variable::KIND,
];

/// The most that one step may return.
pub const MAX_VALUE_BYTES: usize = 1 << 20;

pub struct Kind {
    pub name: &'static str,
    /// The keys of its `[device.*]` table.
    pub settings: &'static [&'static str],
    /// The keys of its steps.
    pub verbs: &'static [&'static str],
    /// Reads the settings. It touches no hardware, as `check` runs it too.
    pub build: fn(&Declaration<'_>) -> Option<Arc<dyn Driver>>,
}

/// One `[device.NAME]` table.
pub struct Declaration<'a> {
    pub name: &'a str,
    pub settings: Table<'a>,
    pub simulated: bool,
    pub device_context: &'a DeviceContext,
}

impl<'a> Declaration<'a> {
    /// What the twin should contain, in a form that each kind defines.
    fn twin(&self) -> Option<Field<'a>> {
        self.settings.at("twin")
    }

    fn concurrency(&self) -> usize {
        self.settings.within("concurrency", 1..=256).unwrap_or(1)
    }

    /// Where the device keeps what must survive a restart.
    fn state_file(&self, kind: &str) -> String {
        format!("{kind}-{}", self.name)
    }
}

/// What devices share with the rest of the daemon. It lasts across reloads.
#[derive(Clone)]
pub struct DeviceContext {
    pub store: Store,
    /// Whether every device is replaced by its twin.
    pub simulate: bool,
    /// The loudspeaker, whose card a mixer controls unless it names another.
    pub playback: AudioDevice,
    pub gain: Gain,
    pub speaker: speaker::SpeakerHandle,
}

pub type Pending<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// A device, as the executor sees it. Dropping any of these futures gives up on the work.
pub trait Driver: Send + Sync {
    /// Reports what is wrong with a step, as far as that shows before it runs.
    fn check(&self, step: Table<'_>);

    /// Carries out one step, first opening the device where it is not open.
    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value>;

    /// Takes hold of the hardware ahead of any call, where that matters: an output's level, a stored volume.
    fn open(&self) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Finds out, for `doctor`, whether the hardware or service is there now. It changes no more than opening does.
    fn probe(&self) -> Pending<'_, ()> {
        self.open()
    }

    /// Puts outputs back to their initial state and lets go of the hardware.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Whether it drives something that a killed daemon must not leave on.
    fn is_output(&self) -> bool {
        false
    }

    /// What it shares with other devices, such as an I2C address. They take turns as if they were one.
    fn shares(&self) -> Option<String> {
        None
    }

    /// How many calls it serves at once.
    fn concurrency(&self) -> usize {
        1
    }

    /// What `status` shows of it. It answers from memory, and never touches the hardware.
    fn snapshot(&self) -> DeviceSnapshot {
        DeviceSnapshot::default()
    }

    fn events(&self) -> &'static [&'static str] {
        &[]
    }

    /// Emits its events until the future is dropped, outlasting the hardware's absence.
    fn watch(&self, _events: Emitter) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// What a device knows of itself that an operator should see. Most kinds have nothing to show.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct DeviceSnapshot {
    /// A mixer's volume as it was last read or set, from 0 to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<u8>,
    /// Whether a mixer is muted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub muted: Option<bool>,
    /// The timers and alarms that a clock is ringing for, each by its label or its id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ringing: Vec<String>,
    /// The present UTC offset of a clock that has no `time_zone` and so follows the system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_offset_minutes: Option<i32>,
}

/// Tells the user of a twin what the real device would have done.
fn log_simulated(device: &str, change: std::fmt::Arguments<'_>) {
    log::info!(device; "simulated {device}: {change}");
}
