//! Keeps a detector at work for each word, and reports why when it cannot.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use micro_wake_word::{LoadError, Model};
use tokio::sync::mpsc;
use tokio::time::sleep;
use url::Url;

use super::settings::{Engine, WakeWordSettings};
use super::words::WakeWords;
use super::wyoming::{self, WyomingError};
use crate::audio::capture::Capture;
use crate::audio::detector::Detector;
use crate::audio::event::{AudioPart, Event, Events, Health};
use crate::system::{Blocking, BlockingError, Lock};

const RETRY_DELAY: Duration = Duration::from_secs(2);
/// The pause after a word, so that the rest of it cannot be detected again.
const PAUSE_AFTER_WORD: Duration = Duration::from_millis(500);
/// A second of audio.
const QUEUED_CHUNKS: usize = 50;

/// Why a wake word cannot be heard.
#[derive(Debug, thiserror::Error)]
pub enum WakeWordError {
    #[error(transparent)]
    Model(#[from] LoadError),
    #[error(transparent)]
    Disk(#[from] BlockingError),
    #[error(transparent)]
    Wyoming(#[from] WyomingError),
}

impl WakeWordSettings {
    /// Finds out whether the words can be heard, with no microphone: each model loads, and each
    /// server answers and has its word. Gives a sentence on what would be listened for.
    pub async fn probe(&self) -> Result<String, WakeWordError> {
        let probes = self.words.iter().map(|word| probe(&word.engine));
        let sentences: Result<Vec<_>, _> = join_all(probes).await.into_iter().collect();
        Ok(sentences?.join("; "))
    }

    /// Gives the capture worker its detectors, and keeps trying while a model or a server is not
    /// there. The other words work meanwhile. It never ends.
    pub async fn keep_listening(self, words: WakeWords, capture: Capture, events: Events) {
        let errors = Mutex::new(Errors {
            of_words: vec![None; self.words.len()],
            health: Health::new(AudioPart::WakeWord),
        });

        let listeners = self.words.into_iter().enumerate().map(|(number, word)| {
            let listener = Listener {
                number,
                words: &words,
                capture: &capture,
                events: &events,
                errors: &errors,
            };
            listener.run(word.engine)
        });
        join_all(listeners).await;
    }
}

async fn probe(engine: &Engine) -> Result<String, WakeWordError> {
    match engine {
        Engine::Model { manifest, cutoff } => {
            let model = load(&Blocking::new(manifest.clone()), *cutoff).await?;
            Ok(format!("the model listens for {:?}", model.phrase))
        }
        Engine::Wyoming { url, name } => Ok(wyoming::probe(url, name.as_deref()).await?),
    }
}

async fn load(manifest: &Blocking<PathBuf>, cutoff: Option<f32>) -> Result<Model, WakeWordError> {
    let loaded = manifest.run(move |path| Model::load(path, cutoff)).await?;
    Ok(loaded?)
}

/// Why each word cannot be heard, and what was last reported of them all.
struct Errors {
    of_words: Vec<Option<String>>,
    health: Health,
}

/// Listens for one word.
struct Listener<'a> {
    number: usize,
    words: &'a WakeWords,
    capture: &'a Capture,
    events: &'a Events,
    errors: &'a Mutex<Errors>,
}

impl Listener<'_> {
    async fn run(self, engine: Engine) {
        match engine {
            Engine::Model { manifest, cutoff } => self.use_model(manifest, cutoff).await,
            Engine::Wyoming { url, name } => self.use_server(&url, name.as_deref()).await,
        }
    }

    /// Reports this word's error along with the others'. Returns whether the report was taken.
    fn report(&self, error: Option<WakeWordError>) -> bool {
        let mut errors = self.errors.locked();
        errors.of_words[self.number] = error.map(|error| error.to_string());

        let mut messages: Vec<String> = errors.of_words.iter().flatten().cloned().collect();
        messages.dedup();
        let message = (!messages.is_empty()).then(|| messages.join("; "));
        errors.health.report(message.clone(), self.events);
        errors.health.error == message
    }

    async fn use_model(&self, manifest: PathBuf, cutoff: Option<f32>) {
        let manifest = Blocking::new(manifest);
        let model = loop {
            match load(&manifest, cutoff).await {
                Ok(model) => break model,
                Err(error) => self.report(Some(error)),
            };
            sleep(RETRY_DELAY).await;
        };

        log::info!("listening for {:?}", model.phrase);
        self.words.use_model(self.number, model);

        // A report is dropped while the queue of events is full, and no later one would follow.
        while !self.report(None) {
            sleep(RETRY_DELAY).await;
        }
        std::future::pending().await
    }

    /// Each word gets a new connection, as some servers detect only once on each.
    async fn use_server(&self, url: &Url, name: Option<&str>) {
        let (sender, mut chunks) = mpsc::channel(QUEUED_CHUNKS);
        self.capture.detect(Detector::WyomingServer(sender));

        let mut has_detected = false;
        loop {
            // A detection proves that the server listens, and so ends any doubt.
            let on_answer = |doubt: Option<WyomingError>| {
                self.report(doubt.filter(|_| !has_detected).map(Into::into));
            };
            match wyoming::detect(url, name, &mut chunks, on_answer).await {
                Ok(from) => {
                    has_detected = true;
                    let word = self.number;
                    let _ = self.events.send(Event::Woke { word, from }).await;
                    sleep(PAUSE_AFTER_WORD).await;
                }
                Err(error) => {
                    self.report(Some(error.into()));
                    sleep(RETRY_DELAY).await;
                }
            }

            // A word that was said a while ago must not wake it now.
            while chunks.try_recv().is_ok() {}
        }
    }
}
