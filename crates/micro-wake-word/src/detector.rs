//! Turns a model's scores into one detection for each spoken word.

use crate::features::STEP;
use crate::model::Model;

/// How long high scores are ignored after one: within a second it is the same word, or its echo.
const HOLD_OFF_SAMPLES: usize = 100 * STEP;
/// The share of the cutoff at which the loudspeaker is taken to have said the word. It is low
/// because the room may turn a near miss into a hit.
const PLAYBACK_CUTOFF_SHARE: f32 = 0.25;

/// Decides when somebody has said the word.
///
/// A second copy of the model listens to what the loudspeaker plays. However well or badly echo is
/// cancelled, a reply that contains the word then wakes nothing.
#[derive(Clone)]
pub struct WakeDetector {
    microphone: Model,
    playback: Model,
    /// Samples for which a high score is still ignored.
    hold_off: usize,
    /// Samples for which `playback` still runs, as it needs the silence after a word.
    playback_tail: usize,
}

impl WakeDetector {
    /// A detector for the word that `model` knows.
    pub fn new(model: Model) -> Self {
        Self {
            playback: model.clone(),
            microphone: model,
            hold_off: 0,
            playback_tail: 0,
        }
    }

    /// Takes the next samples from the microphone, and says whether the word has just been said.
    ///
    /// Samples run from -1 to 1, and `N` is a multiple of [`STEP`]. `played` is what the
    /// loudspeaker is about to sound, unless that is silence.
    pub fn hear<const N: usize>(&mut self, heard: &[f32; N], played: Option<&[f32; N]>) -> bool {
        if self.playback_has_word(played) {
            self.hold_off = HOLD_OFF_SAMPLES;
        }

        if best_score(&mut self.microphone, heard) <= self.microphone.cutoff {
            self.hold_off = self.hold_off.saturating_sub(N);
            return false;
        }
        let is_new = self.hold_off == 0;
        self.hold_off = HOLD_OFF_SAMPLES;
        is_new
    }

    fn playback_has_word<const N: usize>(&mut self, played: Option<&[f32; N]>) -> bool {
        self.playback_tail = match played {
            Some(_) => HOLD_OFF_SAMPLES,
            None => self.playback_tail.saturating_sub(N),
        };
        if self.playback_tail == 0 {
            return false;
        }
        let score = best_score(&mut self.playback, played.unwrap_or(&[0.0; N]));
        score > self.playback.cutoff * PLAYBACK_CUTOFF_SHARE
    }
}

fn best_score(model: &mut Model, samples: &[f32]) -> f32 {
    let mut best = 0.0;
    for step in samples.as_chunks::<STEP>().0 {
        let step = step.map(|sample| (sample * 32768.0) as i16);
        if let Some(score) = model.score(&step) {
            best = score.max(best);
        }
    }
    best
}
