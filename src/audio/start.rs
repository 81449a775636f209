//! Starts capture and playback, and connects them.

use std::io;

use super::capture::{Capture, CaptureProcessor, EchoMode};
use super::echo;
use super::event::Events;
use super::gain::Gain;
use super::playback::Playback;
use super::settings::Settings;

/// Starts the audio threads. It waits for no card: `events` tells whether they work.
pub fn start(
    settings: &Settings,
    echo_mode: EchoMode,
    gain: Gain,
    events: Events,
) -> io::Result<(Capture, Playback)> {
    let (writer, reference) = echo::channel();
    let processor = CaptureProcessor::new(echo_mode, settings, reference);

    let capture = Capture::spawn(settings, processor, events.clone())?;
    let playback = Playback::spawn(settings, gain, writer, events)?;
    Ok((capture, playback))
}
