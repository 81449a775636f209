//! Improv Wi-Fi over Bluetooth LE, which Home Assistant's app and Chrome speak.

mod adapter;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gatt;
mod packet;
mod task;

pub use task::Improv;
