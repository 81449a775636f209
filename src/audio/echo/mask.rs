//! Mutes, in the microphone, the frequencies that the loudspeaker's own sound takes up.
//!
//! It needs to know nothing of the room, so it works from the first moment of the first sound.
//! A chime takes up a few narrow bands, and a word that is spoken over it comes through the rest.
//! A spoken prompt takes up nearly all, and so nearly all is muted while it sounds.

use std::collections::VecDeque;
use std::f32::consts::PI;
use std::time::Duration;

use sonora_fft::pffft::{FftType, Pffft, PffftBuffer};

use crate::audio::format::{FRAME, Frame, UPLINK_RATE, samples_in};

/// Windows overlap by half, so the result is one frame late.
const WINDOW: usize = 2 * FRAME;
/// Each is 25 Hz wide.
const BINS: usize = FRAME + 1;

/// For how long after its reference the echo of a sound may begin.
const LATEST_ECHO: Duration = Duration::from_millis(100);
/// What is left of a room's ringing after a frame, as a power. It falls by 60 dB in 0.4 s.
const DECAY: f32 = 0.5;
/// After so many frames of that, nothing is left.
const REVERB_FRAMES: usize = 20;

/// A band is muted unless the microphone has 12 dB more in it than the loudspeaker had.
const USUAL_MARGIN: f32 = 16.0;
/// In the sound's main bands that is 36 dB, for a microphone that is very near the loudspeaker.
const MAIN_MARGIN: f32 = 4000.0;
/// The main bands are those within 30 dB of the strongest.
const MAIN_SHARE: f32 = 0.001;

/// The power in each bin.
type Spectrum = [f32; BINS];

pub struct SoundMask {
    transform: Transform,
    last_heard: Frame,
    last_played: Frame,
    /// What the previous window took out of `last_heard`.
    overlap: Frame,
    /// Of the sound whose echo may be arriving now.
    recent: VecDeque<Spectrum>,
    recent_frames: usize,
    reverb: Spectrum,
    /// For how many more frames there is anything to do.
    active_for: usize,
}

impl SoundMask {
    /// `uncertainty` is how much earlier than usual the reference may be.
    pub fn new(uncertainty: Duration) -> Self {
        Self {
            transform: Transform::new(),
            last_heard: [0.0; FRAME],
            last_played: [0.0; FRAME],
            overlap: [0.0; FRAME],
            recent: VecDeque::new(),
            recent_frames: samples_in(LATEST_ECHO + uncertainty, UPLINK_RATE).div_ceil(FRAME),
            reverb: [0.0; BINS],
            active_for: 0,
        }
    }

    /// Whether a sound plays or still rings.
    pub fn is_active(&self) -> bool {
        self.active_for > 0
    }

    /// Takes a frame with what was played during it, and returns the frame before it.
    pub fn apply(&mut self, heard: &Frame, played: Option<&Frame>) -> Frame {
        if played.is_some() {
            self.active_for = self.recent_frames + REVERB_FRAMES;
        }
        let mut result = self.last_heard;
        subtract(&mut result, &self.overlap);

        if self.is_active() {
            let limits = self.limits(played.unwrap_or(&[0.0; FRAME]));
            let [first, second] = self.part_below(heard, &limits);
            subtract(&mut result, &first);
            self.overlap = second;
            self.active_for -= 1;
        } else {
            self.forget_sound();
        }

        self.last_heard = *heard;
        result
    }

    /// Forgets everything, as the microphone was closed.
    pub fn reset(&mut self) {
        self.last_heard = [0.0; FRAME];
        self.forget_sound();
    }

    fn forget_sound(&mut self) {
        self.last_played = [0.0; FRAME];
        self.overlap = [0.0; FRAME];
        self.recent.clear();
        self.reverb = [0.0; BINS];
        self.active_for = 0;
    }

    /// The power up to which each bin of the microphone may be our own sound.
    fn limits(&mut self, played: &Frame) -> Spectrum {
        if self.recent.len() == self.recent_frames {
            self.recent.pop_front();
        }
        let spectrum = self.transform.forward(&self.last_played, played);
        self.recent.push_back(spectrum);
        self.last_played = *played;

        let mut peaks = [0.0_f32; BINS];
        for spectrum in &self.recent {
            for (peak, &power) in peaks.iter_mut().zip(spectrum) {
                *peak = peak.max(power);
            }
        }
        let strongest = peaks.into_iter().fold(0.0, f32::max);

        std::array::from_fn(|bin| {
            self.reverb[bin] = peaks[bin].max(self.reverb[bin] * DECAY);
            let is_main = peaks[bin] > strongest * MAIN_SHARE;
            let main_limit = if is_main {
                peaks[bin] * MAIN_MARGIN
            } else {
                0.0
            };
            main_limit.max(self.reverb[bin] * USUAL_MARGIN)
        })
    }

    /// The part of the last two frames that is in bins below their limit.
    fn part_below(&mut self, heard: &Frame, limits: &Spectrum) -> [Frame; 2] {
        let powers = self.transform.forward(&self.last_heard, heard);
        self.transform.backward(|bin| powers[bin] < limits[bin])
    }
}

fn subtract(frame: &mut Frame, part: &Frame) {
    for (sample, part) in frame.iter_mut().zip(part) {
        *sample -= part;
    }
}

/// A Fourier transform of two frames. Its results for overlapping windows add up to its input.
struct Transform {
    fft: Pffft,
    window: [f32; WINDOW],
    samples: PffftBuffer,
    /// The constant, then the two parts of each further bin, then the highest frequency.
    coefficients: PffftBuffer,
}

impl Transform {
    fn new() -> Self {
        let fft = Pffft::new(WINDOW, FftType::Real);
        Self {
            window: std::array::from_fn(|n| (PI * (n as f32 + 0.5) / WINDOW as f32).sin()),
            samples: fft.create_buffer(),
            coefficients: fft.create_buffer(),
            fft,
        }
    }

    fn forward(&mut self, first: &Frame, second: &Frame) -> Spectrum {
        let samples = self.samples.as_mut_slice();
        samples[..FRAME].copy_from_slice(first);
        samples[FRAME..].copy_from_slice(second);
        for (sample, weight) in samples.iter_mut().zip(&self.window) {
            *sample *= weight;
        }
        self.fft
            .forward(&self.samples, &mut self.coefficients, false);

        let mut powers = [0.0; BINS];
        for (index, coefficient) in self.coefficients.as_slice().iter().enumerate() {
            powers[index.div_ceil(2)] += coefficient * coefficient;
        }
        powers
    }

    /// Turns some of the bins of the last [`Transform::forward`] back into samples.
    fn backward(&mut self, is_kept: impl Fn(usize) -> bool) -> [Frame; 2] {
        for (index, coefficient) in self.coefficients.as_mut_slice().iter_mut().enumerate() {
            if !is_kept(index.div_ceil(2)) {
                *coefficient = 0.0;
            }
        }
        self.fft
            .backward(&self.coefficients, &mut self.samples, false);

        let samples = self.samples.as_slice();
        let sample = |n: usize| samples[n] * self.window[n] / WINDOW as f32;
        [0, FRAME].map(|start| std::array::from_fn(|n| sample(start + n)))
    }
}
