//! What happens between the card and the encoder: echo and noise are taken out, and the wake word is listened for.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::echo::{Canceller, Cleaned, FRAME, Frame, Playing, Reference};
use super::progress::count;
use super::wake::{Chunk, Detector};
use super::{Progress, UPLINK_RATE, to_integer};

/// Long enough for a slow server to name the word, and for a busy daemon to act on it.
const HISTORY: usize = 4 * UPLINK_RATE as usize;
/// A model is sure of a word only some time after its end, when the request may already have begun.
const LOOK_BACK: u64 = UPLINK_RATE as u64 * 320 / 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EchoMode {
    Nothing,
    /// The microphone cancels the echo itself, so its audio is left as it is.
    Hardware,
    Echo,
    EchoAndNoise,
}

impl EchoMode {
    fn canceller(self) -> Option<Box<Canceller>> {
        matches!(self, Self::Echo | Self::EchoAndNoise)
            .then(|| Box::new(Canceller::new(self == Self::EchoAndNoise)))
    }
}

pub struct CaptureProcessor {
    cleaning: EchoMode,
    canceller: Option<Box<Canceller>>,
    reference: Reference,
    pub detector: Option<Detector>,
    /// Samples that do not fill a frame yet.
    pending: Vec<f32>,
    /// The latest of the voice, which ends at `position`.
    history: VecDeque<i16>,
    position: u64,
}

impl CaptureProcessor {
    pub fn new(cleaning: EchoMode, reference: Reference) -> Self {
        let (pending, history) = Default::default();
        Self {
            cleaning,
            canceller: cleaning.canceller(),
            reference,
            detector: None,
            pending,
            history,
            position: 0,
        }
    }

    /// Takes a block whose last sample was captured at that time, and adds what is fit to send to `voice`.
    /// Where it hears the wake word, it returns the position at which the request begins.
    pub fn hear(
        &mut self,
        block: &[f32],
        captured: Instant,
        voice: &mut Vec<i16>,
        progress: &Progress,
    ) -> Option<u64> {
        if self.canceller.is_none() && self.detector.is_none() {
            voice.extend(block.iter().copied().map(to_integer));
            return None;
        }
        // A file of floats can hold anything, and one NaN would stay in the filters for ever.
        self.pending.extend(block.iter().map(|&sample| {
            if sample.is_nan() {
                0.0
            } else {
                sample.clamp(-1.0, 1.0)
            }
        }));
        let mut woke = None;
        while let Some(&frame) = self.pending.first_chunk() {
            self.pending.drain(..FRAME);
            self.position += FRAME as u64;
            let captured = captured - Duration::from_secs(self.pending.len() as u64) / UPLINK_RATE;
            let (samples, is_word) = self.guarded(progress, |ear| ear.process(&frame, captured));
            woke = woke.or(is_word.then(|| self.position.saturating_sub(LOOK_BACK)));
            voice.extend(samples);
            if self.detector.is_some() {
                self.history
                    .drain(..(self.history.len() + FRAME).saturating_sub(HISTORY));
                self.history.extend(samples);
            }
        }
        woke
    }

    /// A panic costs this frame, and what the canceller had learnt.
    fn guarded(
        &mut self,
        progress: &Progress,
        work: impl FnOnce(&mut Self) -> ([i16; FRAME], bool),
    ) -> ([i16; FRAME], bool) {
        catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|_| {
            count(&progress.dropped);
            self.canceller = self.cleaning.canceller();
            self.reference.interrupt();
            ([0; FRAME], false)
        })
    }

    fn process(&mut self, frame: &Frame, captured: Instant) -> ([i16; FRAME], bool) {
        let playing = self.reference.during(captured);
        let Cleaned { subtracted, voice } = match &mut self.canceller {
            Some(canceller) => canceller.clean(frame, playing.as_ref()),
            None => Cleaned {
                subtracted: *frame,
                voice: *frame,
            },
        };
        let samples = voice.map(to_integer);
        let is_word = match &mut self.detector {
            Some(Detector::Inside(spotter)) => spotter.hear(
                &subtracted,
                playing
                    .filter(Playing::is_audible)
                    .map(|playing| playing.samples)
                    .as_ref(),
            ),
            // A server cannot be told what the loudspeaker says, so it gets no trace of that.
            Some(Detector::Outside(server)) => {
                let _ = server.try_send(Chunk {
                    end: self.position,
                    samples,
                });
                false
            }
            None => false,
        };
        (samples, is_word)
    }

    /// What is still known of the voice from a position on.
    pub fn since(&self, position: u64) -> impl Iterator<Item = i16> {
        let wanted = self
            .position
            .saturating_sub(position)
            .min(self.history.len() as u64) as usize;
        self.history.range(self.history.len() - wanted..).copied()
    }

    /// The microphone has lost samples.
    pub fn interrupt(&mut self) {
        self.reference.interrupt();
    }

    /// The microphone was closed.
    pub fn forget(&mut self) {
        self.interrupt();
        self.pending.clear();
        self.history.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn blocks_of_any_size_come_out_whole_and_the_last_seconds_can_be_recalled() {
        let mut ear = CaptureProcessor::new(EchoMode::Nothing, crate::audio::echo::channel().1);
        ear.detector = Some(Detector::Outside(tokio::sync::mpsc::channel(1).0));
        let (said, mut voice): (Vec<i16>, _) =
            ((0..96_000).map(|n| n as i16).collect(), Vec::new());
        for block in said.chunks(441) {
            let block: Vec<f32> = block.iter().copied().map(crate::audio::to_float).collect();
            ear.hear(&block, Instant::now(), &mut voice, &Progress::default());
        }
        assert!(voice == said);
        assert!(ear.since(90_000).eq(said[90_000..].iter().copied()));
        assert_eq!(
            (ear.since(0).count(), ear.since(u64::MAX).count()),
            (HISTORY, 0)
        );
        ear.forget();
        assert_eq!(ear.since(0).count(), 0);
    }

    #[test]
    fn neither_a_panic_nor_a_nan_costs_more_than_a_moment() {
        let (mut ear, progress) = (
            CaptureProcessor::new(EchoMode::EchoAndNoise, crate::audio::echo::channel().1),
            Progress::default(),
        );
        assert_eq!(
            ear.guarded(&progress, |_| panic!("in signal processing")),
            ([0; FRAME], false)
        );
        assert_eq!(progress.dropped.load(Relaxed), 1);
        let mut voice = Vec::new();
        ear.hear(&[f32::NAN; FRAME], Instant::now(), &mut voice, &progress);
        ear.hear(
            &[0.3, -0.3].repeat(FRAME),
            Instant::now(),
            &mut voice,
            &progress,
        );
        assert!(voice[2 * FRAME..].iter().any(|sample| sample.abs() > 1000));
    }
}
