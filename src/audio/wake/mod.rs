//! The wake word: found here by a microWakeWord model, or elsewhere by a Wyoming server.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
#[cfg(test)]
mod tests;
mod wyoming;

use std::path::PathBuf;
use std::time::Duration;

use micro_wake_word::Model;
pub use micro_wake_word::WakeDetector;
use tokio::sync::mpsc;
use url::Url;

use super::capture::Capture;
use super::echo::FRAME;
use super::{Event, Events, Health, Side};
use crate::config::{Field, FromField};
use crate::system::Blocking;

const RETRY: Duration = Duration::from_secs(2);

/// `wake_word` in `[conversation]`.
#[derive(Clone, Debug, PartialEq)]
pub enum WakeWord {
    Model {
        manifest: PathBuf,
        cutoff: Option<f32>,
    },
    Wyoming {
        url: Url,
        name: Option<String>,
    },
}

/// What the capture thread does with the microphone while it waits for the word.
pub enum Detector {
    Inside(Box<WakeDetector>),
    Outside(mpsc::Sender<Chunk>),
}

pub struct Chunk {
    /// How many samples the microphone had given with this chunk's last.
    pub end: u64,
    pub samples: [i16; FRAME],
}

impl FromField for WakeWord {
    fn from_field(field: Field<'_>) -> Option<Self> {
        let table = field.table(&["model", "cutoff", "wyoming", "name"])?;
        if let Some(field) = table.at("wyoming") {
            table.forbid(&["model", "cutoff"], "does not go with `wyoming`");
            let is_server =
                |url: &Url| url.scheme() == "tcp" && url.has_host() && url.port().is_some();
            let url = Url::parse(&field.parse::<String>()?).ok().filter(is_server);
            let url =
                url.or_else(|| field.expected("an address such as \"tcp://127.0.0.1:10400\""))?;
            return Some(Self::Wyoming {
                url,
                name: table.get("name"),
            });
        }
        table.forbid(&["name"], "goes with `wyoming`");
        let cutoff = table
            .at("cutoff")
            .and_then(|field| match field.parse::<f64>()? {
                cutoff if 0.0 < cutoff && cutoff < 1.0 => Some(cutoff as f32),
                _ => field.expected("a score between 0 and 1"),
            });
        let (field, manifest) = (table.need_at("model")?, table.get::<PathBuf>("model")?);
        // A configuration is often checked on another machine than the one that has the model.
        match Model::load(&manifest, cutoff) {
            Err(error) if manifest.exists() => field.flaw(error),
            Err(error) => field.warn(error),
            Ok(_) => {}
        }
        Some(Self::Model { manifest, cutoff })
    }
}

impl WakeWord {
    /// Gives the capture thread its detector, and keeps trying where the model or the server is not there. Never ends.
    pub async fn keep_listening(self, capture: Capture, events: Events) {
        let mut health = Health {
            side: Side::WakeWord,
            error: None,
        };
        match self {
            Self::Model { manifest, cutoff } => {
                let disk = Blocking::new(manifest);
                let model = loop {
                    let loaded = disk
                        .run(move |manifest| Model::load(manifest, cutoff))
                        .await;
                    match loaded.map_err(|error| error.to_string()).flatten() {
                        Ok(model) => break model,
                        Err(error) => health.report(Some(error), &events),
                    }
                    tokio::time::sleep(RETRY).await;
                };
                health.report(None, &events);
                log::info!("listening for {:?}", model.phrase);
                capture.detect(Detector::Inside(Box::new(WakeDetector::new(model))));
                std::future::pending().await
            }
            Self::Wyoming { url, name } => {
                let (sender, mut chunks) = mpsc::channel(50);
                capture.detect(Detector::Outside(sender));
                // Some servers detect once for each connection, so each word gets a new one.
                loop {
                    let connected = || health.report(None, &events);
                    let pause = match wyoming::detect(&url, name.as_deref(), &mut chunks, connected)
                        .await
                    {
                        Ok(from) => {
                            let _ = events.send(Event::Woke { from }).await;
                            RETRY / 4
                        }
                        Err(error) => {
                            health.report(Some(error), &events);
                            RETRY
                        }
                    };
                    tokio::time::sleep(pause).await;
                    // A word that was said a while ago must not wake it now.
                    while chunks.try_recv().is_ok() {}
                }
            }
        }
    }
}
