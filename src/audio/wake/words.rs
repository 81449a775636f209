//! The wake words of the running daemon, as the voice task and the back ends see them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use micro_wake_word::Model;
use tokio::sync::watch;

use super::settings::{Engine, WakeAction, WakeWordSettings};
use crate::audio::capture::Capture;
use crate::audio::detector::{Detector, LocalWord};
use crate::system::Lock;

/// One wake word.
#[derive(Clone, Debug, PartialEq)]
pub struct WakeWordInfo {
    /// The name of its manifest without `.json`, or its name on the Wyoming server.
    pub id: String,
    /// As people write it, such as "Okay Nabu". It is the id where no manifest has told it.
    pub phrase: String,
    /// The languages that its model was trained on, if those are known.
    pub languages: Vec<String>,
    pub action: WakeAction,
    pub is_active: bool,
    /// Whether a model detects it here. Otherwise a server does.
    pub is_local: bool,
    /// The score above which it counts as said, once that is known.
    pub cutoff: Option<f32>,
}

/// A handle on the words. None of its calls wait.
#[derive(Clone, Default)]
pub struct WakeWords {
    shared: Arc<Mutex<Shared>>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct Shared {
    /// By number. None is used twice, so a late event cannot name the wrong word.
    words: BTreeMap<usize, Word>,
    next_number: usize,
    capture: Option<Capture>,
    /// The word that began the present turn, until a back end has asked for it.
    heard: Option<WakeWordInfo>,
}

struct Word {
    info: WakeWordInfo,
    /// The capture worker's copy of the settings in `info`, once it has the model.
    detector: Option<Arc<LocalWord>>,
}

impl WakeWords {
    /// The configured words, all of them active, and numbered from 0.
    pub fn new(settings: &WakeWordSettings) -> Self {
        let words = Self::default();
        for word in &settings.words {
            let is_local = matches!(word.engine, Engine::Model { .. });
            words.insert(word.id(), word.action, is_local);
        }
        words
    }

    /// Names the microphone on which the models run.
    pub fn connect(&self, capture: Capture) {
        self.shared.locked().capture = Some(capture);
    }

    /// Every word, whatever it does.
    pub fn all(&self) -> Vec<WakeWordInfo> {
        let shared = self.shared.locked();
        let words = shared.words.values();
        words.map(|word| word.info.clone()).collect()
    }

    /// The words that start a conversation. Only those are a back end's to choose from.
    pub fn list(&self) -> Vec<WakeWordInfo> {
        let mut words = self.all();
        words.retain(|info| info.action == WakeAction::Talk);
        words
    }

    /// Tells when a model has been loaded, added or removed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Adds an active word that starts a conversation, in place of any word with that id.
    pub fn add(&self, id: &str, model: Model) {
        self.remove(id);
        let number = self.insert(id.to_owned(), WakeAction::Talk, true);
        self.use_model(number, model);
    }

    /// Removes a word that was added, and frees its model.
    pub fn remove(&self, id: &str) {
        let Shared { words, capture, .. } = &mut *self.shared.locked();
        for (number, _) in words.extract_if(.., |_, word| word.info.id == id) {
            if let Some(capture) = capture {
                capture.stop_detecting(number);
            }
            self.changes.send_replace(());
        }
    }

    /// Switches on the listed words with these ids, and switches off the other listed words.
    pub fn set_active(&self, ids: &[String]) {
        for Word { info, detector } in self.shared.locked().words.values_mut() {
            info.is_active = info.action != WakeAction::Talk || ids.contains(&info.id);
            if let Some(detector) = detector {
                detector.set_active(info.is_active);
            }
        }
    }

    /// Replaces the cutoff of a local word, even before its model is loaded.
    pub fn set_cutoff(&self, id: &str, cutoff: f32) {
        for Word { info, detector } in self.shared.locked().words.values_mut() {
            if info.id == id && info.is_local {
                info.cutoff = Some(cutoff);
                if let Some(detector) = detector {
                    detector.set_cutoff(cutoff);
                }
            }
        }
    }

    /// The word with the number of an event `Woke`, unless it is switched off.
    pub fn active(&self, number: usize) -> Option<WakeWordInfo> {
        let info = self.shared.locked().words.get(&number)?.info.clone();
        info.is_active.then_some(info)
    }

    /// Notes which word began the present turn, if any did.
    pub fn set_heard(&self, word: Option<WakeWordInfo>) {
        self.shared.locked().heard = word;
    }

    /// Gives the word that began the present turn, once. So a follow-up has none.
    pub fn take_heard(&self) -> Option<WakeWordInfo> {
        self.shared.locked().heard.take()
    }

    /// Notes what a word's manifest says, and has the capture worker run its model.
    pub(super) fn use_model(&self, number: usize, model: Model) {
        let Shared { words, capture, .. } = &mut *self.shared.locked();
        let Some(word) = words.get_mut(&number) else {
            return;
        };
        word.info.phrase.clone_from(&model.phrase);
        word.info.languages.clone_from(&model.languages);

        let cutoff = *word.info.cutoff.get_or_insert(model.cutoff());
        let detector = Arc::new(LocalWord::new(number, cutoff));
        detector.set_active(word.info.is_active);
        word.detector = Some(detector.clone());

        if let Some(capture) = capture {
            capture.detect(Detector::LocalModel(Box::new(model), detector));
        }
        self.changes.send_replace(());
    }

    /// Adds an active word that has no model yet, and gives its number.
    fn insert(&self, id: String, action: WakeAction, is_local: bool) -> usize {
        let info = WakeWordInfo {
            phrase: id.clone(),
            id,
            languages: Vec::new(),
            action,
            is_active: true,
            is_local,
            cutoff: None,
        };

        let mut shared = self.shared.locked();
        let number = shared.next_number;
        let detector = None;
        shared.next_number += 1;
        shared.words.insert(number, Word { info, detector });
        number
    }
}

#[cfg(test)]
mod tests {
    use super::super::settings::WakeWord;
    use super::*;

    fn two_talk_words_and_a_stop_word() -> WakeWords {
        let word = |manifest: &str, action| WakeWord {
            engine: Engine::Model {
                manifest: manifest.into(),
                cutoff: None,
            },
            action,
        };
        let words = vec![
            word("/models/alexa.json", WakeAction::Talk),
            word("stop.json", WakeAction::Stop),
            word("okay_nabu.json", WakeAction::Talk),
        ];
        WakeWords::new(&WakeWordSettings { words })
    }

    #[test]
    fn only_the_words_that_start_a_conversation_are_listed() {
        let listed = two_talk_words_and_a_stop_word().list();
        let ids: Vec<&str> = listed.iter().map(|info| info.id.as_str()).collect();
        assert_eq!(ids, ["alexa", "okay_nabu"]);
    }

    #[test]
    fn a_back_end_chooses_among_the_listed_words_and_cannot_switch_off_a_stop_word() {
        let words = two_talk_words_and_a_stop_word();
        words.set_active(&["okay_nabu".into(), "unknown".into()]);

        let active = [0, 1, 2].map(|number| words.active(number).is_some());
        assert_eq!(active, [false, true, true]);
    }

    #[test]
    fn the_word_that_began_a_turn_is_given_once() {
        let words = two_talk_words_and_a_stop_word();
        words.set_heard(words.active(2));

        assert_eq!(words.take_heard().unwrap().id, "okay_nabu");
        assert_eq!(words.take_heard(), None);
    }
}
