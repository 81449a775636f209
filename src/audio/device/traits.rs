//! What the audio threads need of a microphone and of a loudspeaker.

use std::time::Duration;

use super::error::Fault;
use crate::audio::format::Stereo;

/// Whether a transfer follows the one before it without a break.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Continuity {
    Continuous,
    /// The card had an underrun or an overrun, or was suspended, and has started again.
    Restarted,
}

/// A microphone. It gives mono audio at the uplink's rate, without a DC offset.
pub trait Input {
    /// Blocks until it has read some audio, and adds at most 100 ms to `samples`.
    fn read(&mut self, samples: &mut Vec<f32>) -> Result<Continuity, Fault>;

    /// How long ago the last sample that it gave was captured.
    fn lag(&self) -> Duration;

    /// Stops it until the next read. Returns false where it must be closed instead.
    fn pause(&mut self) -> bool {
        false
    }
}

/// A loudspeaker. It takes audio at the rate of the mix.
pub trait Output {
    /// Blocks until there is room for a block, which is given both in stereo and in mono.
    fn write(&mut self, stereo: &[Stereo], mono: &[f32]) -> Result<Continuity, Fault>;

    /// How long it can play before it runs out.
    fn buffered(&self) -> Duration;

    /// How long it will be until the last written sample is heard.
    fn delay(&self) -> Duration;

    /// How much it takes from its buffer at a time.
    fn period(&self) -> Duration;

    /// Drops what is buffered, and stays ready to start at once.
    fn stop(&mut self);

    /// Whether it is a file, which stays open and loses nothing by waiting.
    fn is_file(&self) -> bool {
        false
    }
}
