//! What the capture worker finds the wake words with.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use micro_wake_word::{Model, WakeDetector};
use tokio::sync::mpsc;

use super::format::{FRAME, Frame, to_integer};

/// What the capture worker does with the microphone while it waits for one word.
pub enum Detector {
    /// It runs this model itself.
    LocalModel(Box<Model>, Arc<LocalWord>),
    /// It sends the audio on, for a server.
    WyomingServer(mpsc::Sender<Chunk>),
}

/// The word that a model listens for. Its settings are atomic, as the worker takes no lock.
pub struct LocalWord {
    /// What the event `Woke` calls it.
    number: usize,
    is_active: AtomicBool,
    /// The bits of a float.
    cutoff: AtomicU32,
}

impl LocalWord {
    pub fn new(number: usize, cutoff: f32) -> Self {
        Self {
            number,
            is_active: true.into(),
            cutoff: cutoff.to_bits().into(),
        }
    }

    pub fn set_active(&self, is_active: bool) {
        self.is_active.store(is_active, Ordering::Relaxed);
    }

    pub fn set_cutoff(&self, cutoff: f32) {
        self.cutoff.store(cutoff.to_bits(), Ordering::Relaxed);
    }
}

/// One frame from the microphone.
pub struct Chunk {
    /// The microphone's position after this chunk, in samples.
    pub end: u64,
    pub samples: [i16; FRAME],
}

/// All of the worker's detectors.
#[derive(Default)]
pub struct Detectors {
    models: WakeDetector,
    /// In the order of `models`, which is the order in which they could be loaded.
    local_words: Vec<Arc<LocalWord>>,
    servers: Vec<mpsc::Sender<Chunk>>,
}

impl Detectors {
    pub fn add(&mut self, detector: Detector) {
        match detector {
            Detector::LocalModel(model, word) => {
                self.models.add(*model);
                self.local_words.push(word);
            }
            Detector::WyomingServer(server) => self.servers.push(server),
        }
    }

    /// Removes the model of the word with this number.
    pub fn remove(&mut self, number: usize) {
        let mut words = self.local_words.iter();
        if let Some(index) = words.position(|word| word.number == number) {
            self.local_words.remove(index);
            self.models.remove(index);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.local_words.is_empty() && self.servers.is_empty()
    }

    /// Runs the models, and gives the number of a word that has just been said.
    pub fn run_models(&mut self, heard: &Frame, played: Option<&Frame>) -> Option<usize> {
        for (index, word) in self.local_words.iter().enumerate() {
            let is_active = word.is_active.load(Ordering::Relaxed);
            let cutoff = f32::from_bits(word.cutoff.load(Ordering::Relaxed));
            self.models.set_active(index, is_active);
            self.models.set_cutoff(index, cutoff);
        }

        let index = self.models.hear(heard, played)?;
        Some(self.local_words[index].number)
    }

    /// Sends the servers a frame that ends at this position. One that is behind loses it.
    pub fn send_to_servers(&self, heard: &Frame, end: u64) {
        for server in &self.servers {
            let samples = heard.map(to_integer);
            let _ = server.try_send(Chunk { end, samples });
        }
    }
}
