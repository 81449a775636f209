//! Takes the loudspeaker's own sound out of what the microphone hears.
//!
//! WebRTC's AEC3 first subtracts an estimate of the echo, and then mutes the bands where some is left. The second stage
//! also mutes a person who speaks over a loud reply. So its parts are used directly, to have the result of both stages.

mod drift;
mod reference;
#[cfg(test)]
mod tests;

use sonora_aec3::block::Block;
use sonora_aec3::block_processor::BlockProcessor;
use sonora_aec3::config::EchoCanceller3Config;
use sonora_ns::config::SuppressionLevel;
use sonora_ns::noise_suppressor::NoiseSuppressor;

pub use reference::{Playing, Reference, ReferenceWriter, channel};

use crate::audio::UPLINK_RATE;

/// 20 ms, which both the canceller's blocks and the noise suppressor's divide.
pub const FRAME: usize = 320;
pub type Frame = [f32; FRAME];

const BLOCK: usize = 64;
/// The library counts in steps of a 16-bit sample.
const FULL_SCALE: f32 = 32768.0;
/// How long a room rings after the loudspeaker has stopped, in frames.
const RINGING: usize = 25;
/// How much speech the canceller needs to find an echo that has moved, in frames.
const LEARNING: usize = 50;
/// A hiss at -130 dBFS. In digital silence the filters would decay into subnormal numbers, which some processors take
/// a hundred times as long to multiply.
const HISS: f32 = 0.01;

pub struct Cleaned {
    /// With the echo subtracted and nothing muted: best for a wake word.
    pub subtracted: Frame,
    /// With no trace of the speaker's own speech: fit to send.
    pub voice: Frame,
}

pub struct Canceller {
    echo: BlockProcessor,
    noise: Option<NoiseSuppressor>,
    played: Block,
    heard: Block,
    subtracted: Block,
    /// The second stage lags by a block, so the first is held back as much.
    held: [f32; BLOCK],
    /// The microphone's constant offset, which no loudspeaker caused.
    offset: f32,
    /// Frames for which the room still rings with any sound of ours, and with our speech.
    ringing: usize,
    ringing_with_speech: usize,
    /// The echo has moved, and no speech has shown where to. A tone is too narrow to show that.
    has_moved: bool,
    /// Frames of speech for which the canceller cannot be trusted yet.
    learning: usize,
    gate: Gate,
    random: fastrand::Rng,
}

impl Canceller {
    pub fn new(suppresses_noise: bool) -> Self {
        let mut config = EchoCanceller3Config::default();
        // What is left of an echo after each block. This allows for a room that rings for 0.6 s, rather than 0.3 s.
        (
            config.ep_strength.default_len,
            config.ep_strength.nearend_len,
        ) = (0.92, 0.92);
        // Each start of the card moves the echo. So the filter stays as eager to learn as it is in its first seconds.
        config.filter.refined.leakage_converged = config.filter.refined_initial.leakage_converged;
        config.filter.refined.leakage_diverged = config.filter.refined_initial.leakage_diverged;
        Self {
            echo: BlockProcessor::new(&config, UPLINK_RATE as usize, 1, 1),
            noise: suppresses_noise.then(|| NoiseSuppressor::with_level(SuppressionLevel::K12dB)),
            played: Block::new(1, 1),
            heard: Block::new(1, 1),
            subtracted: Block::new(1, 1),
            held: [0.0; BLOCK],
            offset: 0.0,
            ringing: 0,
            ringing_with_speech: 0,
            has_moved: false,
            learning: 0,
            gate: Gate::default(),
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub fn clean(&mut self, heard: &Frame, playing: Option<&Playing>) -> Cleaned {
        const OFFSET_PACE: f32 = std::f32::consts::TAU * 40.0 / UPLINK_RATE as f32;
        let count_down = |left: usize, renewed: bool| {
            if renewed {
                RINGING
            } else {
                left.saturating_sub(1)
            }
        };
        self.ringing = count_down(self.ringing, playing.is_some_and(Playing::is_audible));
        let is_speech = playing.is_some_and(|playing| playing.is_speech);
        self.ringing_with_speech = count_down(self.ringing_with_speech, is_speech);
        self.has_moved |= playing.is_some_and(|playing| playing.has_moved);
        let mut relearns = is_speech && self.ringing > 0 && std::mem::take(&mut self.has_moved);
        self.learning = if relearns {
            LEARNING
        } else {
            self.learning.saturating_sub(is_speech.into())
        };

        let is_clipped = heard.iter().any(|sample| sample.abs() > 0.997);
        let mut voice = self.scale_up(heard).map(|sample| {
            self.offset += OFFSET_PACE * (sample - self.offset);
            sample - self.offset
        });
        let (heard_energy, mut subtracted) = (energy(&voice), [0.0; FRAME]);
        let played = playing.map_or(&[0.0; FRAME], |playing| &playing.samples);
        let blocks = voice
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(subtracted.as_chunks_mut().0)
            .zip(played.as_chunks().0);
        for ((voice, subtracted), played) in blocks {
            *subtracted = self.held;
            if self.ringing > 0 {
                self.cancel(voice, played, std::mem::take(&mut relearns), is_clipped);
            } else {
                self.held = *voice;
            }
        }
        let is_learning = self.learning > 0 && self.ringing_with_speech > RINGING / 2;
        let is_somebody = self.gate.admits(energy(&voice), heard_energy);
        if self.ringing_with_speech == 0 {
            // Nobody takes a tone for speech, and muting one would mute the request that is spoken over it.
            voice = subtracted;
        }
        if let Some(noise) = &mut self.noise {
            for step in voice.as_chunks_mut().0 {
                noise.analyze(step);
                noise.process(step);
            }
        }
        // This comes last, or the noise suppressor would know only the voice, and take that for the noise.
        if self.ringing_with_speech > 0 && (is_learning || !is_somebody) {
            voice = [0.0; FRAME];
        }
        let [subtracted, voice] =
            [subtracted, voice].map(|frame| frame.map(|sample| sample / FULL_SCALE));
        Cleaned { subtracted, voice }
    }

    fn scale_up<const N: usize>(&mut self, samples: &[f32; N]) -> [f32; N] {
        samples.map(|sample| sample * FULL_SCALE + if self.random.bool() { HISS } else { -HISS })
    }

    fn cancel(
        &mut self,
        heard: &mut [f32; BLOCK],
        played: &[f32; BLOCK],
        relearns: bool,
        is_clipped: bool,
    ) {
        let played = self.scale_up(played);
        self.played.view_mut(0, 0).copy_from_slice(&played);
        self.heard.view_mut(0, 0).copy_from_slice(heard);
        self.echo.buffer_render(&self.played);
        self.echo.process_capture(
            relearns,
            is_clipped,
            Some(&mut self.subtracted),
            &mut self.heard,
        );
        heard.copy_from_slice(self.heard.view(0, 0));
        self.held.copy_from_slice(self.subtracted.view(0, 0));
    }
}

/// Holds back the scraps of echo that the canceller lets through, which a cloud would take for an interruption.
#[derive(Default)]
struct Gate {
    /// The microphone's recent peak, as an energy.
    peak: f32,
    open_for: usize,
}

impl Gate {
    fn admits(&mut self, left: f32, heard: f32) -> bool {
        // 40 dB a second, which is slower than a room dies away.
        const DECAY: f32 = 0.83;
        const MINUS_15_DECIBELS: f32 = 0.032;
        const FRAMES_BETWEEN_SYLLABLES: usize = 15;
        self.peak = heard.max(self.peak * DECAY);
        let is_loud = left > self.peak * MINUS_15_DECIBELS;
        self.open_for = if is_loud {
            FRAMES_BETWEEN_SYLLABLES
        } else {
            self.open_for.saturating_sub(1)
        };
        self.open_for > 0
    }
}

fn energy(samples: &[f32]) -> f32 {
    samples.iter().map(|sample| sample * sample).sum()
}
