//! Takes the echo of the loudspeaker out of what the microphone hears.
//!
//! WebRTC's AEC3 first subtracts an estimate of the echo, and then mutes the bands where some is
//! left. The second stage also mutes a person who speaks over a loud reply. So its parts are used
//! directly, to have the result of both stages.

use sonora_aec3::block::Block;
use sonora_aec3::block_processor::BlockProcessor;
use sonora_aec3::config::EchoCanceller3Config;
use sonora_ns::config::SuppressionLevel;
use sonora_ns::noise_suppressor::NoiseSuppressor;

use super::reference::ReferenceFrame;
use crate::audio::format::{FRAME, Frame, UPLINK_RATE};

/// AEC3 takes this many samples at a time.
const AEC_BLOCK: usize = 64;
/// The library counts in steps of a 16-bit sample.
const FULL_SCALE: f32 = 32768.0;
/// How long a room rings after the loudspeaker has stopped, in frames.
const REVERB_FRAMES: usize = 25;
/// How much speech the canceller needs to find an echo that has moved, in frames.
const LEARNING: usize = 50;
/// A hiss at -130 dBFS. In digital silence the filters would decay into subnormal numbers, which
/// some processors take a hundred times as long to multiply.
const DITHER_AMPLITUDE: f32 = 0.01;
/// Rumble below this frequency is taken out, as no small loudspeaker causes it.
const RUMBLE_HERTZ: f32 = 40.0;
const CLIPPED: f32 = 0.997;

pub struct Cleaned {
    /// With the echo subtracted and nothing muted: best for a wake word.
    pub subtracted: Frame,
    /// With no trace of the speaker's own speech. A tone is still in it, for the mask to take out.
    pub voice: Frame,
    /// Whether the speaker's own speech plays or still rings.
    pub has_speech: bool,
}

pub struct Canceller {
    echo: BlockProcessor,
    noise: Option<NoiseSuppressor>,
    played: Block,
    heard: Block,
    subtracted: Block,
    /// The second stage lags by a block, so the first is held back as much.
    held: [f32; AEC_BLOCK],
    /// The same for the microphone as it was heard.
    held_raw: [f32; AEC_BLOCK],
    rumble: f32,
    room: RoomState,
    gate: Gate,
    random: fastrand::Rng,
}

impl Canceller {
    pub fn new(suppresses_noise: bool) -> Self {
        let mut config = EchoCanceller3Config::default();

        // What is left of an echo after each block: a room may ring for 0.6 s, rather than 0.3 s.
        config.ep_strength.default_len = 0.92;
        config.ep_strength.nearend_len = 0.92;

        // Each start of the card moves the echo, so the filter stays as eager as it is at first.
        config.filter.refined.leakage_converged = config.filter.refined_initial.leakage_converged;
        config.filter.refined.leakage_diverged = config.filter.refined_initial.leakage_diverged;

        Self {
            echo: BlockProcessor::new(&config, UPLINK_RATE as usize, 1, 1),
            noise: suppresses_noise.then(|| NoiseSuppressor::with_level(SuppressionLevel::K12dB)),
            played: Block::new(1, 1),
            heard: Block::new(1, 1),
            subtracted: Block::new(1, 1),
            held: [0.0; AEC_BLOCK],
            held_raw: [0.0; AEC_BLOCK],
            rumble: 0.0,
            room: RoomState::default(),
            gate: Gate::default(),
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub fn clean(&mut self, heard: &Frame, playing: Option<&ReferenceFrame>) -> Cleaned {
        let relearns = self.room.advance(playing);
        let is_clipped = heard.iter().any(|sample| sample.abs() > CLIPPED);

        let mut voice = self.scale_up(heard);
        self.remove_rumble(&mut voice);
        let heard_energy = energy(&voice);
        let raw = self.hold_back(voice);

        let played = playing.map_or(&[0.0; FRAME], |playing| &playing.samples);
        let subtracted = self.cancel_frame(&mut voice, played, relearns, is_clipped);
        let has_near_end_speech = self.gate.admits(energy(&voice), heard_energy);

        let has_speech = self.room.speech_reverb > 0;
        if !has_speech {
            // With a tone, the second stage would mute the request that is spoken over it, and the
            // first would scatter what it misses over all frequencies.
            voice = raw;
        }
        self.suppress_noise(&mut voice);

        // This comes last, or the noise suppressor would take the voice for the noise.
        if has_speech && (self.room.is_learning() || !has_near_end_speech) {
            voice = [0.0; FRAME];
        }
        Cleaned {
            subtracted: subtracted.map(|sample| sample / FULL_SCALE),
            voice: voice.map(|sample| sample / FULL_SCALE),
            has_speech,
        }
    }

    /// Delays a frame by as much as cancelling does.
    fn hold_back(&mut self, mut frame: Frame) -> Frame {
        frame.rotate_right(AEC_BLOCK);
        frame[..AEC_BLOCK].swap_with_slice(&mut self.held_raw);
        frame
    }

    fn scale_up<const N: usize>(&mut self, samples: &[f32; N]) -> [f32; N] {
        samples.map(|sample| {
            sample * FULL_SCALE
                + if self.random.bool() {
                    DITHER_AMPLITUDE
                } else {
                    -DITHER_AMPLITUDE
                }
        })
    }

    fn remove_rumble(&mut self, frame: &mut Frame) {
        const PACE: f32 = std::f32::consts::TAU * RUMBLE_HERTZ / UPLINK_RATE as f32;

        for sample in frame {
            self.rumble += PACE * (*sample - self.rumble);
            *sample -= self.rumble;
        }
    }

    fn suppress_noise(&mut self, frame: &mut Frame) {
        if let Some(noise) = &mut self.noise {
            for step in frame.as_chunks_mut().0 {
                noise.analyze(step);
                noise.process(step);
            }
        }
    }

    /// Leaves the result of both stages in `heard`, and returns that of the first.
    fn cancel_frame(
        &mut self,
        heard: &mut Frame,
        played: &Frame,
        relearns: bool,
        is_clipped: bool,
    ) -> Frame {
        let mut subtracted = [0.0; FRAME];
        let (played_blocks, _) = played.as_chunks();

        for (index, block) in heard.as_chunks_mut().0.iter_mut().enumerate() {
            subtracted[index * AEC_BLOCK..][..AEC_BLOCK].copy_from_slice(&self.held);
            if self.room.reverb > 0 {
                let relearns = relearns && index == 0;
                self.cancel_block(block, &played_blocks[index], relearns, is_clipped);
            } else {
                self.held = *block;
            }
        }
        subtracted
    }

    fn cancel_block(
        &mut self,
        heard: &mut [f32; AEC_BLOCK],
        played: &[f32; AEC_BLOCK],
        relearns: bool,
        is_clipped: bool,
    ) {
        let played = self.scale_up(played);
        self.played.view_mut(0, 0).copy_from_slice(&played);
        self.heard.view_mut(0, 0).copy_from_slice(heard);

        self.echo.buffer_render(&self.played);
        let subtracted = Some(&mut self.subtracted);
        self.echo
            .process_capture(relearns, is_clipped, subtracted, &mut self.heard);

        heard.copy_from_slice(self.heard.view(0, 0));
        self.held.copy_from_slice(self.subtracted.view(0, 0));
    }

    /// Every number that the filters hold, as text.
    #[cfg(test)]
    pub fn describe_state(&self) -> String {
        format!("{:?} {:?} {:?}", self.echo, self.noise, self.rumble)
    }
}

/// What the loudspeaker has lately done to the room. Each count is in frames.
#[derive(Default)]
struct RoomState {
    /// For how long it still rings with any sound of ours.
    reverb: usize,
    speech_reverb: usize,
    /// The echo has moved, and no speech has shown where to. A tone is too narrow to show that.
    has_delay_changed: bool,
    /// For how much more speech the canceller cannot be trusted.
    learning: usize,
}

impl RoomState {
    /// Takes the next frame. Returns whether the canceller must look for the echo anew.
    fn advance(&mut self, playing: Option<&ReferenceFrame>) -> bool {
        let is_speech = playing.is_some_and(|playing| playing.is_speech);
        self.has_delay_changed |= playing.is_some_and(|playing| playing.has_delay_changed);

        self.reverb = self.reverb.saturating_sub(1);
        if playing.is_some_and(ReferenceFrame::is_audible) {
            self.reverb = REVERB_FRAMES;
        }

        self.speech_reverb = self.speech_reverb.saturating_sub(1);
        if is_speech {
            self.speech_reverb = REVERB_FRAMES;
            self.learning = self.learning.saturating_sub(1);
        }

        let relearns = is_speech && self.reverb > 0 && self.has_delay_changed;
        if relearns {
            self.has_delay_changed = false;
            self.learning = LEARNING;
        }
        relearns
    }

    fn is_learning(&self) -> bool {
        self.learning > 0 && self.speech_reverb > REVERB_FRAMES / 2
    }
}

/// Holds back the scraps of echo that are left, which a cloud would take for an interruption.
#[derive(Default)]
struct Gate {
    /// The microphone's recent peak, as an energy.
    peak: f32,
    open_for: usize,
}

impl Gate {
    /// Takes the energy of a frame after cancelling, and before.
    fn admits(&mut self, left: f32, heard: f32) -> bool {
        // 40 dB a second, which is slower than a room dies away.
        const DECAY: f32 = 0.83;
        const MINUS_15_DECIBELS: f32 = 0.032;
        const FRAMES_BETWEEN_SYLLABLES: usize = 15;

        self.peak = heard.max(self.peak * DECAY);
        self.open_for = if left > self.peak * MINUS_15_DECIBELS {
            FRAMES_BETWEEN_SYLLABLES
        } else {
            self.open_for.saturating_sub(1)
        };
        self.open_for > 0
    }
}

pub fn energy(samples: &[f32]) -> f32 {
    samples.iter().map(|sample| sample * sample).sum()
}
