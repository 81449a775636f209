//! Device kinds. Each file or folder holds one kind: its settings, its steps and its twin.
//!
//! A twin is the simulated version of a device.

mod button;
mod camera;
mod clock;
mod command;
mod dbus;
mod display;
mod driver;
mod event;
mod failure;
mod framing;
mod gpio;
mod http;
mod i2c;
mod indicator;
mod infrared;
mod input;
mod kind;
mod lights;
mod line;
pub mod mcp;
mod media;
mod mixer;
mod modbus;
pub mod mute;
mod pacing;
mod player;
mod pwm;
mod raster;
mod recorder;
mod serial;
mod serial_port;
pub mod speaker;
mod speaker_request;
mod spi;
mod step;
pub mod survey;
mod sysfs;
mod transfer;
mod variable;
pub mod view;

pub use button::EVENTS as BUTTON_EVENTS;
pub use clock::{DailyPoll, DailyTime, DailyTimer};
pub use driver::{DeviceFuture, DeviceSnapshot, Driver, Withdrawal, Withdrawals};
pub use event::{EVENT_QUEUE, Emitter, Event, EventSource, dropped_events};
pub use failure::{Code, Failure, Outcome, PERMISSION_ADVICE, STORAGE_ADVICE};
#[cfg(any(test, fuzzing))]
pub use framing::fuzz as fuzz_framing;
pub use input::ROTATE_EVENT;
pub use kind::{Declaration, DeviceContext, Kind};
pub use media::Media;
#[cfg(any(test, fuzzing))]
pub use modbus::fuzz::answers as fuzz_modbus;
pub use recorder::Recorder;
pub use step::{Effect, Origin, Step, ValueUse};
pub use variable::CHANGE_EVENT;

/// Every kind that a `[device.NAME]` table can choose.
pub const KINDS: &[&Kind] = &[
    &camera::KIND,
    &clock::KIND,
    &command::KIND,
    &dbus::KIND,
    &display::KIND,
    &gpio::KIND,
    &http::KIND,
    &i2c::KIND,
    &infrared::KIND,
    &input::KIND,
    &line::KIND,
    &mcp::KIND,
    &lights::KIND,
    &mixer::KIND,
    &modbus::KIND,
    &player::KIND,
    &pwm::KIND,
    &serial::KIND,
    &spi::KIND,
    &sysfs::KIND,
    &variable::KIND,
];

/// The most bytes that one step may return.
pub const MAX_VALUE_BYTES: usize = 1 << 20;

/// The most bytes of a value in an event. Events wait in several queues, so each must be small.
const MAX_EVENT_BYTES: usize = 16 << 10;

/// Logs what the real device would have done, for the user of a twin.
fn log_simulated(device: &str, change: std::fmt::Arguments<'_>) {
    log::info!(device; "simulated {device}: {change}");
}
