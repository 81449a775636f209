//! What the capture worker is given to find the wake word with.

use micro_wake_word::WakeDetector;
use tokio::sync::mpsc;

use super::format::FRAME;

/// What the capture worker does with the microphone while it waits for the word.
pub enum Detector {
    /// It runs this model itself.
    LocalModel(Box<WakeDetector>),
    /// It sends the audio on, for a server.
    WyomingServer(mpsc::Sender<Chunk>),
}

/// One frame from the microphone.
pub struct Chunk {
    /// The microphone's position after this chunk, in samples.
    pub end: u64,
    pub samples: [i16; FRAME],
}
