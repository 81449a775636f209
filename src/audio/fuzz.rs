//! Takes a fuzzed cloud's audio on through the decoder and the resampler.

use std::time::Duration;

use super::Packet;
use super::track::{Bounds, Track};
pub use super::wake::fuzz::listen;

pub fn play(packet: Packet) {
    let mut track = Track::new(Bounds {
        duration: Duration::from_secs(1),
        bytes: 1 << 20,
    });
    let mut samples = Vec::new();
    track.push(packet);
    track.mark(0);
    while track.read(960, &mut samples).is_none() {}
    assert!(track.is_empty() && track.queued().is_zero());
    assert!(samples.iter().all(|sample| sample.is_finite()));
}
