//! Keeps a detector at work, and reports why when it cannot.

use std::path::PathBuf;
use std::time::Duration;

use micro_wake_word::{LoadError, Model, WakeDetector};
use tokio::sync::mpsc;
use tokio::time::sleep;
use url::Url;

use super::settings::WakeWord;
use super::wyoming::{self, WyomingError};
use crate::audio::capture::Capture;
use crate::audio::detector::Detector;
use crate::audio::event::{AudioPart, Event, Events, Health};
use crate::system::{Blocking, BlockingError};

const RETRY_DELAY: Duration = Duration::from_secs(2);
/// The pause after a word, so that the rest of it cannot be detected again.
const PAUSE_AFTER_WORD: Duration = Duration::from_millis(500);
/// A second of audio.
const QUEUED_CHUNKS: usize = 50;

/// Why the wake word cannot be heard.
#[derive(Debug, thiserror::Error)]
pub enum WakeWordError {
    #[error(transparent)]
    Model(#[from] LoadError),
    #[error(transparent)]
    Disk(#[from] BlockingError),
    #[error(transparent)]
    Wyoming(#[from] WyomingError),
}

impl WakeWord {
    /// Finds out whether the word can be heard, with no microphone: the model loads, or the server
    /// answers and has the word. Gives a sentence on what would be listened for.
    pub async fn probe(&self) -> Result<String, WakeWordError> {
        match self {
            Self::Model { manifest, cutoff } => {
                let model = load(&Blocking::new(manifest.clone()), *cutoff).await?;
                Ok(format!("the model listens for {:?}", model.phrase))
            }
            Self::Wyoming { url, name } => Ok(wyoming::probe(url, name.as_deref()).await?),
        }
    }

    /// Gives the capture worker its detector, and keeps trying while the model or the server is not
    /// there. It never ends.
    pub async fn keep_listening(self, capture: Capture, events: Events) {
        let mut listener = Listener {
            capture,
            events,
            health: Health::new(AudioPart::WakeWord),
        };
        match self {
            Self::Model { manifest, cutoff } => listener.use_model(manifest, cutoff).await,
            Self::Wyoming { url, name } => listener.use_server(&url, name.as_deref()).await,
        }
    }
}

async fn load(manifest: &Blocking<PathBuf>, cutoff: Option<f32>) -> Result<Model, WakeWordError> {
    let loaded = manifest.run(move |path| Model::load(path, cutoff)).await?;
    Ok(loaded?)
}

struct Listener {
    capture: Capture,
    events: Events,
    health: Health,
}

impl Listener {
    fn report(&mut self, error: Option<WakeWordError>) {
        let message = error.map(|error| error.to_string());
        self.health.report(message, &self.events);
    }

    async fn use_model(&mut self, manifest: PathBuf, cutoff: Option<f32>) {
        let manifest = Blocking::new(manifest);
        let model = loop {
            match load(&manifest, cutoff).await {
                Ok(model) => break model,
                Err(error) => self.report(Some(error)),
            }
            sleep(RETRY_DELAY).await;
        };

        log::info!("listening for {:?}", model.phrase);
        let detector = Box::new(WakeDetector::new(model));
        self.capture.detect(Detector::LocalModel(detector));

        // A report is dropped while the queue of events is full, and no later one would follow.
        self.report(None);
        while self.health.error.is_some() {
            sleep(RETRY_DELAY).await;
            self.report(None);
        }
        std::future::pending().await
    }

    /// Each word gets a new connection, as some servers detect only once on each.
    async fn use_server(&mut self, url: &Url, name: Option<&str>) {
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
                    let _ = self.events.send(Event::Woke { from }).await;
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
