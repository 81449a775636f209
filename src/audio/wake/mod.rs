//! The wake word: found here by a microWakeWord model, or elsewhere by a Wyoming server.

mod detector;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod settings;
mod task;
mod wyoming;

pub use detector::{Chunk, Detector};
pub use micro_wake_word::WakeDetector;
pub use settings::WakeWord;
