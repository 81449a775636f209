//! The daemon's own path from the cards to the cloud and the wake word, on virtual time.
//!
//! The benchmark in `benches/hearing` drives it with the audio of a simulated room. It is built
//! only with the feature `simulation`, and is no stable interface.

use std::sync::Arc;
use std::time::Instant;

use micro_wake_word::Model;

use super::capture::{CaptureProcessor, EchoMode};
use super::detector::{Detector, LocalWord};
use super::device::InputConverter;
pub use super::echo::Content;
use super::echo::{self, PlayedBlock, ReferenceWriter};
pub use super::format::{BLOCK, FRAME};
use super::format::{Frame, UPLINK_RATE, to_float};
use super::packet::Packet;
use super::settings::{AudioDevice, Settings};
use super::sounds::Sound;

/// What became of one frame of the microphone.
pub struct Heard {
    /// What would be sent to the cloud.
    pub voice: Frame,
    /// What the wake word's model heard.
    pub subtracted: Frame,
    pub woke: bool,
}

/// A speaker in full duplex that listens for a wake word.
pub struct Speaker {
    reference: ReferenceWriter,
    converter: InputConverter,
    processor: CaptureProcessor,
}

impl Speaker {
    pub fn new(model: Model) -> Option<Self> {
        let (writer, reference) = echo::channel();
        let card = AudioDevice::Alsa("default".into());
        let settings = Settings {
            capture: card.clone(),
            playback: card,
            ..Settings::default()
        };

        let mut processor = CaptureProcessor::new(EchoMode::EchoAndNoise, &settings, reference);
        let word = Arc::new(LocalWord::new(0, model.cutoff()));
        processor.add_detector(Detector::LocalModel(Box::new(model), word));

        Some(Self {
            reference: writer,
            converter: InputConverter::new(UPLINK_RATE).ok()?,
            processor,
        })
    }

    /// The card takes a block of the mix `now`, and says when it will have sounded it.
    pub fn play(&mut self, samples: &[f32], content: Content, now: Instant, heard_until: Instant) {
        self.reference.write(PlayedBlock {
            samples,
            written_at: now,
            heard_until,
            content,
        });
    }

    /// The card stops.
    pub fn stop(&mut self, now: Instant) {
        self.reference.interrupt(now);
    }

    /// The microphone gives a frame. `None` if processing it panicked.
    pub fn capture(&mut self, frame: &Frame, captured: Instant) -> Option<Heard> {
        let mut samples = Vec::new();
        let mut stereo = frame.map(|sample| [sample; 2]);
        self.converter.convert(&mut stereo, &mut samples);

        let processed = self.processor.process(samples.first_chunk()?, captured)?;
        Some(Heard {
            voice: processed.voice.map(to_float),
            subtracted: processed.subtracted,
            woke: processed.woke.is_some(),
        })
    }
}

/// The built-in wake sound, at the rate of the mix.
pub fn wake_sound() -> Vec<f32> {
    match Sound::Wake.chime() {
        Packet::Pcm { samples, .. } => samples.into_iter().map(to_float).collect(),
        _ => Vec::new(),
    }
}
