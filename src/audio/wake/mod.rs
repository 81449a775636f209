//! The wake word: found here by a microWakeWord model, or elsewhere by a Wyoming server.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod settings;
mod task;
mod wyoming;

pub use settings::WakeWord;
