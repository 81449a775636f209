//! Capture: from the card to packets of 16 kHz mono.
//!
//! The capture thread reads the card into a ring. The worker takes out the speaker's own sound,
//! listens for the wake word and cuts the packets. The card is open only during a conversation,
//! or to listen for the wake word.

mod checks;
mod control;
mod handle;
mod processor;
mod stream;
#[cfg(test)]
mod tests;
mod thread;
mod tuning;
mod worker;

pub use handle::Capture;
pub use processor::{CaptureProcessor, EchoMode};
pub use tuning::MicrophoneTuning;
pub use worker::Microphone;
