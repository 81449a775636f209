//! One stretch of listening, cut into packets.

use crate::audio::event::{EVENT_QUEUE, Event, Events};
use crate::audio::format::{FRAME, PACKET_SAMPLES};
use crate::audio::progress::{AudioStats, count};

pub struct Stream {
    number: u64,
    samples: Vec<i16>,
    /// Whether any of `samples` was masked.
    is_masked: bool,
    level: LevelDetector,
}

impl Stream {
    pub fn new(number: u64) -> Self {
        Self {
            number,
            samples: Vec::with_capacity(PACKET_SAMPLES),
            is_masked: false,
            level: LevelDetector::default(),
        }
    }

    /// How many more frames fill the next packet.
    pub fn missing_frames(&self) -> usize {
        (PACKET_SAMPLES - self.samples.len()).div_ceil(FRAME)
    }

    /// Says that parts of the next samples were muted.
    pub fn note_masked(&mut self) {
        self.is_masked = true;
    }

    /// Adds samples, and sends each packet that they fill.
    pub fn push(
        &mut self,
        samples: impl IntoIterator<Item = i16>,
        events: &Events,
        progress: &AudioStats,
    ) {
        for sample in samples {
            self.samples.push(sample);
            if self.samples.len() == PACKET_SAMPLES {
                self.send_packet(events, progress);
            }
        }
    }

    /// Sends the rest, as the last syllable is usually in a packet that is not full yet.
    pub fn end(mut self, events: &Events, progress: &AudioStats) {
        if !self.samples.is_empty() {
            self.samples.resize(PACKET_SAMPLES, 0);
            self.send_packet(events, progress);
        }

        let stream = self.number;
        let _ = events.try_send(Event::CaptureEnded { stream });
    }

    fn send_packet(&mut self, events: &Events, progress: &AudioStats) {
        let is_masked = std::mem::take(&mut self.is_masked);
        let samples = std::mem::replace(&mut self.samples, Vec::with_capacity(PACKET_SAMPLES));
        let event = Event::Captured {
            stream: self.number,
            voiced: self.level.is_voiced(&samples, is_masked),
            samples,
        };

        // Audio leaves part of the queue to events that must not be lost.
        if events.capacity() <= EVENT_QUEUE / 4 || events.try_send(event).is_err() {
            count(&progress.dropped);
        }
    }
}

/// Tells a packet that is louder than the room.
///
/// That only keeps a conversation from timing out under somebody who is still speaking. The cloud
/// decides what is speech.
#[derive(Default)]
struct LevelDetector {
    /// The room's own level, as a mean square.
    noise: Option<f32>,
}

impl LevelDetector {
    fn is_voiced(&mut self, packet: &[i16], is_masked: bool) -> bool {
        const TEN_DECIBELS: f32 = 10.0;
        const LEAST_NOISE: f32 = 100.0 * 100.0 / TEN_DECIBELS;
        const RISE_PER_PACKET: f32 = 1.05;

        let squares = packet.iter().map(|&sample| f32::from(sample).powi(2));
        let power = squares.sum::<f32>() / packet.len() as f32;

        let risen = self.noise.map_or(power, |noise| noise * RISE_PER_PACKET);
        let noise = risen.min(power).max(LEAST_NOISE);
        // After a masked stretch had lowered the level, the room's own noise would seem a voice.
        if !is_masked {
            self.noise = Some(noise);
        }
        power > noise * TEN_DECIBELS
    }
}
