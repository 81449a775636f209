//! What happens to each frame of the microphone: the speaker's own sound and noise are taken out,
//! and the wake word is listened for. It has no clock and does no I/O.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::audio::detector::{Detector, Detectors};
use crate::audio::echo::{
    Canceller, Cleaned, Content, Gate, Reference, ReferenceFrame, SoundMask, Verdict,
};
use crate::audio::format::{FRAME, Frame, UPLINK_RATE, samples_in, to_integer};
use crate::audio::noise::{NoiseFilter, NoiseSuppression};
use crate::audio::settings::Settings;
use crate::audio::thread::Wakeup;

/// Long enough for a slow server to name the word, and for a busy daemon to act on it.
const HISTORY: usize = samples_in(Duration::from_secs(4), UPLINK_RATE);
/// A model is sure of a word only some time after its end, when the request may have begun.
const LOOK_BACK: u64 = samples_in(Duration::from_millis(320), UPLINK_RATE) as u64;
/// The most by which `output_delay` is assumed to be too long.
const MOST_DELAY_ERROR: Duration = Duration::from_millis(150);

/// What is done about the loudspeaker's echo.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EchoMode {
    /// No echo is cancelled. The speaker's own sounds are only masked.
    Nothing,
    /// The microphone cancels the echo itself, so its audio is left as it is.
    Hardware,
    Echo,
    EchoAndNoise,
}

impl EchoMode {
    fn canceller(self) -> Option<Box<Canceller>> {
        match self {
            Self::Nothing | Self::Hardware => None,
            Self::Echo | Self::EchoAndNoise => Some(Canceller::boxed()),
        }
    }

    fn noise_suppression(self) -> NoiseSuppression {
        match self {
            Self::EchoAndNoise => NoiseSuppression::Medium,
            _ => NoiseSuppression::Off,
        }
    }
}

/// The result for one frame.
pub struct Processed {
    /// What is fit to send.
    pub voice: [i16; FRAME],
    /// What a wake word's model hears.
    #[cfg(feature = "simulation")]
    pub subtracted: Frame,
    /// Whether parts of `voice` were muted, so that it does not show the level of the room.
    pub is_masked: bool,
    /// The number of a wake word that was heard, and the position at which the request begins.
    pub woke: Option<(usize, u64)>,
}

pub struct CaptureProcessor {
    mode: EchoMode,
    reference: Reference,
    canceller: Option<Box<Canceller>>,
    noise: NoiseFilter,
    mask: Option<Box<SoundMask>>,
    gate: Gate,
    detectors: Detectors,
    /// The latest of the voice, which ends at `position`.
    history: VecDeque<i16>,
    position: u64,
}

impl CaptureProcessor {
    pub fn new(mode: EchoMode, settings: &Settings, mut reference: Reference) -> Self {
        // People round a delay up, and a reference that comes after its echo is of no use.
        let delay_error = MOST_DELAY_ERROR.min(settings.output_delay / 4);
        reference.set_delay(settings.output_delay - delay_error);

        let share_a_room = settings.capture.is_card() && settings.playback.is_card();
        let needs_mask = share_a_room && mode != EchoMode::Hardware;
        Self {
            mode,
            reference,
            canceller: mode.canceller(),
            noise: NoiseFilter::new(mode.noise_suppression()),
            mask: needs_mask.then(|| Box::new(SoundMask::new(delay_error))),
            gate: Gate::default(),
            detectors: Detectors::default(),
            history: VecDeque::new(),
            position: 0,
        }
    }

    /// For the thread that runs it, which playback wakes when it must take the reference.
    pub fn wakeup(&self) -> Wakeup {
        self.reference.reader()
    }

    pub fn add_detector(&mut self, detector: Detector) {
        self.detectors.add(detector);
    }

    pub fn remove_detector(&mut self, number: usize) {
        self.detectors.remove(number);
    }

    pub fn noise_suppression(&self) -> NoiseSuppression {
        self.noise.level()
    }

    pub fn set_noise_suppression(&mut self, level: NoiseSuppression) {
        if level != self.noise.level() {
            self.noise = NoiseFilter::new(level);
        }
    }

    pub fn has_detector(&self) -> bool {
        !self.detectors.is_empty()
    }

    /// Takes a frame whose last sample was captured at that time.
    ///
    /// After a panic it gives `None`, which costs this frame and what the canceller had learnt.
    pub fn process(&mut self, frame: &Frame, time: Instant) -> Option<Processed> {
        self.position += FRAME as u64;
        let processed = self.contain_panic(|processor| processor.clean_and_detect(frame, time));

        if self.has_detector() {
            let surplus = (self.history.len() + FRAME).saturating_sub(HISTORY);
            self.history.drain(..surplus);
            let voice = processed.as_ref().map(|processed| processed.voice);
            self.history.extend(voice.unwrap_or([0; FRAME]));
        }
        processed
    }

    pub fn contain_panic<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let result = catch_unwind(AssertUnwindSafe(|| work(self)));
        if result.is_err() {
            self.canceller = self.mode.canceller();
            self.noise = NoiseFilter::new(self.noise.level());
            self.reference.interrupt();
        }
        result.ok()
    }

    fn clean_and_detect(&mut self, frame: &Frame, captured: Instant) -> Processed {
        let playing = self.reference.during(captured);
        let mut cleaned = match &mut self.canceller {
            Some(canceller) => canceller.clean(frame, playing.as_ref()),
            None => Cleaned {
                subtracted: *frame,
                voice: *frame,
                verdict: Verdict::NoEcho,
                has_speech: false,
            },
        };
        self.noise.apply(&mut cleaned.voice);

        let audible = playing.filter(ReferenceFrame::is_audible);
        let sent = self.mute_own_sound(&cleaned, audible.as_ref());
        let voice = sent.unwrap_or([0.0; FRAME]);
        let word = self.detect(&cleaned, &voice, audible.as_ref());

        let is_mask_active = self.mask.as_ref().is_some_and(|mask| mask.is_active());
        Processed {
            voice: voice.map(to_integer),
            #[cfg(feature = "simulation")]
            subtracted: cleaned.subtracted,
            is_masked: is_mask_active || sent.is_none(),
            woke: word.map(|word| (word, self.position.saturating_sub(LOOK_BACK))),
        }
    }

    /// Gives what is fit to send, or `None` if all of it is muted.
    fn mute_own_sound(
        &mut self,
        cleaned: &Cleaned,
        playing: Option<&ReferenceFrame>,
    ) -> Option<Frame> {
        let to_mask = playing.filter(|playing| self.needs_mask(playing.content));
        let voice = match &mut self.mask {
            Some(mask) => mask.apply(&cleaned.voice, to_mask.map(|sound| &sound.samples)),
            None => cleaned.voice,
        };
        self.gate.pass(&voice, cleaned.verdict)
    }

    /// Over speech and music the mask mutes a person too, so it leaves those to a canceller. Music
    /// alone is never masked, as nobody could then be heard for as long as it plays.
    fn needs_mask(&self, content: Content) -> bool {
        match self.canceller {
            Some(_) => !content.has_speech && !content.has_music,
            None => content.has_speech || content.has_tone || !content.has_music,
        }
    }

    /// Returns the number of a wake word that has just been heard.
    fn detect(
        &mut self,
        cleaned: &Cleaned,
        voice: &Frame,
        playing: Option<&ReferenceFrame>,
    ) -> Option<usize> {
        // A server cannot be told what the loudspeaker says, so it gets no trace of that.
        let for_servers = if cleaned.has_speech {
            voice
        } else {
            &cleaned.subtracted
        };
        self.detectors.send_to_servers(for_servers, self.position);

        let played = playing.map(|playing| &playing.samples);
        self.detectors.run_models(&cleaned.subtracted, played)
    }

    /// What is still known of the voice from a position on.
    pub fn since(&self, position: u64) -> impl Iterator<Item = i16> {
        let known = self.history.len();
        let wanted = self.position.saturating_sub(position).min(known as u64);
        self.history.range(known - wanted as usize..).copied()
    }

    /// Says that the microphone has lost samples.
    pub fn interrupt(&mut self) {
        self.reference.interrupt();
    }

    /// Forgets what was heard, as the microphone is closed.
    pub fn forget_audio(&mut self, now: Instant) {
        self.reference.skip_to(now);
        self.history.clear();
        self.gate.reset();
        if let Some(canceller) = &mut self.canceller {
            canceller.forget_sound();
        }
        if let Some(mask) = &mut self.mask {
            mask.reset();
        }
    }
}
