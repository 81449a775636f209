//! Turns the scores of some models into one detection for each spoken word.

use crate::features::{Features, STEP};
use crate::model::Model;
use crate::scorer::Scorer;

/// How long high scores are ignored after one: within a second it is the same word, or its echo.
const HOLD_OFF_SAMPLES: usize = 100 * STEP;
/// The share of the cutoff at which the loudspeaker is taken to have said the word. It is low
/// because the room may turn a near miss into a hit.
const PLAYBACK_CUTOFF_SHARE: f32 = 0.25;

/// Decides when somebody has said one of the words.
///
/// A second copy of each model listens to what the loudspeaker plays. However well or badly echo is
/// cancelled, a reply that contains a word then wakes nothing.
#[derive(Clone, Default)]
pub struct WakeDetector {
    words: Vec<Word>,
    microphone: Stream,
    playback: Stream,
    /// Samples for which `playback` still runs, as it needs the silence after a word.
    playback_tail: usize,
}

#[derive(Clone)]
struct Word {
    cutoff: f32,
    is_active: bool,
    /// Samples for which a high score is still ignored.
    hold_off: usize,
}

impl WakeDetector {
    /// Listens for the word that `model` knows, too. Words are numbered from 0, as they are added.
    pub fn add(&mut self, model: Model) {
        self.words.push(Word {
            cutoff: model.cutoff,
            is_active: true,
            hold_off: 0,
        });
        self.playback.add(model.clone());
        self.microphone.add(model);
    }

    /// Stops listening for a word, and frees its model. Each later word's number falls by one.
    pub fn remove(&mut self, number: usize) {
        if number < self.words.len() {
            self.words.remove(number);
            self.playback.remove(number);
            self.microphone.remove(number);
        }
    }

    /// Changes the score above which a word was said.
    pub fn set_cutoff(&mut self, number: usize, cutoff: f32) {
        if let Some(word) = self.words.get_mut(number) {
            word.cutoff = cutoff;
        }
    }

    /// Switches a word on or off. The network of a word that is off does not run.
    ///
    /// That network still remembers old audio, so the word is ignored for its first second back on.
    pub fn set_active(&mut self, number: usize, is_active: bool) {
        if let Some(word) = self.words.get_mut(number) {
            word.is_active = is_active;
        }
    }

    /// Takes the next samples from the microphone, and gives the number of a word that has just
    /// been said. Of two at the same moment, it gives the one that was added first.
    ///
    /// Samples run from -1 to 1, and `N` is a multiple of [`STEP`]. `played` is what the
    /// loudspeaker is about to sound, unless that is silence.
    pub fn hear<const N: usize>(
        &mut self,
        heard: &[f32; N],
        played: Option<&[f32; N]>,
    ) -> Option<usize> {
        self.hold_off_played_words(played);

        let scores = self.microphone.score(heard, &self.words);
        let mut said = None;
        for (number, (word, score)) in self.words.iter_mut().zip(scores).enumerate() {
            if word.is_newly_said(score, N) {
                said.get_or_insert(number);
            }
        }
        said
    }

    fn hold_off_played_words<const N: usize>(&mut self, played: Option<&[f32; N]>) {
        self.playback_tail = match played {
            Some(_) => HOLD_OFF_SAMPLES,
            None => self.playback_tail.saturating_sub(N),
        };
        if self.playback_tail == 0 {
            return;
        }

        let silence = [0.0; N];
        let scores = self.playback.score(played.unwrap_or(&silence), &self.words);
        for (word, score) in self.words.iter_mut().zip(scores) {
            if score > word.cutoff * PLAYBACK_CUTOFF_SHARE {
                word.hold_off = HOLD_OFF_SAMPLES;
            }
        }
    }
}

impl Word {
    /// Takes the best score of so many samples.
    fn is_newly_said(&mut self, score: f32, samples: usize) -> bool {
        if self.is_active && score <= self.cutoff {
            self.hold_off = self.hold_off.saturating_sub(samples);
            return false;
        }

        let is_new = self.is_active && self.hold_off == 0;
        self.hold_off = HOLD_OFF_SAMPLES;
        is_new
    }
}

/// What all of the models make of one stream of audio.
#[derive(Clone, Default)]
struct Stream {
    /// One for each time between frames that the models ask for, and so at most two.
    front_ends: Vec<Features>,
    /// One for each word.
    listeners: Vec<Listener>,
}

#[derive(Clone)]
struct Listener {
    steps_per_frame: usize,
    scorer: Scorer,
    best_score: f32,
}

impl Stream {
    fn add(&mut self, model: Model) {
        let steps_per_frame = model.features.steps_per_frame;
        let fits = |front_end: &Features| front_end.steps_per_frame == steps_per_frame;
        if !self.front_ends.iter().any(fits) {
            self.front_ends.push(*model.features);
        }

        self.listeners.push(Listener {
            steps_per_frame,
            scorer: model.scorer,
            best_score: 0.0,
        });
    }

    fn remove(&mut self, number: usize) {
        self.listeners.remove(number);
        self.front_ends.retain(|front_end| {
            let mut listeners = self.listeners.iter();
            listeners.any(|listener| listener.steps_per_frame == front_end.steps_per_frame)
        });
    }

    /// Gives each word's best score in these samples.
    fn score(&mut self, samples: &[f32], words: &[Word]) -> impl Iterator<Item = f32> + use<'_> {
        for step in samples.as_chunks::<STEP>().0 {
            self.push(&step.map(|sample| (sample * 32768.0) as i16), words);
        }

        let listeners = self.listeners.iter_mut();
        listeners.map(|listener| std::mem::take(&mut listener.best_score))
    }

    fn push(&mut self, step: &[i16; STEP], words: &[Word]) {
        for front_end in &mut self.front_ends {
            let Some(frame) = front_end.push(step) else {
                continue;
            };
            for (listener, word) in self.listeners.iter_mut().zip(words) {
                if word.is_active
                    && listener.steps_per_frame == front_end.steps_per_frame
                    && let Some(score) = listener.scorer.push(&frame)
                {
                    listener.best_score = score.max(listener.best_score);
                }
            }
        }
    }
}
