//! The downloaded models on the disk, so that the speaker has its words before Home Assistant comes.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use micro_wake_word::Model;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::{StateFile, Store};
use crate::system::Blocking;

fn file() -> StateFile {
    StateFile::new("home-assistant-wake-words", 1)
}

/// A wake word whose model has loaded.
pub struct DownloadedWord {
    pub id: String,
    /// As [`hash_of`] gives it.
    pub hash: String,
    pub model: Model,
    pub files: ModelFiles,
}

/// The two files of a word, in Base64.
#[derive(Serialize, Deserialize)]
pub struct ModelFiles {
    manifest: String,
    model: String,
}

impl DownloadedWord {
    /// Checks and loads the two files. This blocks.
    pub fn new(id: String, manifest: &[u8], model: &[u8]) -> Result<Self, micro_wake_word::Cause> {
        Ok(Self {
            id,
            hash: hash_of(model),
            model: Model::from_bytes(manifest, model)?,
            files: ModelFiles {
                manifest: STANDARD.encode(manifest),
                model: STANDARD.encode(model),
            },
        })
    }
}

/// How Home Assistant tells one model from another.
pub fn hash_of(model: &[u8]) -> String {
    hex::encode(Sha256::digest(model))
}

/// The stored file, which has the words by their ids.
pub struct ModelStore(Blocking<Store>);

impl ModelStore {
    pub fn new(store: Store) -> Self {
        Self(Blocking::new(store))
    }

    /// Gives the words that can be loaded.
    pub async fn load(&self) -> Vec<DownloadedWord> {
        let load = |store: &mut Store| read(store).into_iter().filter_map(decode).collect();
        self.0.run(load).await.unwrap_or_default()
    }

    /// Starts to store the new words, and to drop all but those in `kept`.
    pub fn update(&self, new: Vec<(String, ModelFiles)>, kept: Vec<String>) {
        let write = move |store: &mut Store| {
            let mut words = read(store);
            words.extend(new);
            words.retain(|id, _| kept.contains(id));
            // The store reports a failure, and keeps trying.
            let _ = store.save_or_retry(file(), &words);
        };

        let disk = self.0.clone();
        tokio::spawn(async move { disk.run(write).await });
    }
}

/// The store reports a file that it cannot read.
fn read(store: &Store) -> BTreeMap<String, ModelFiles> {
    store.load(file()).ok().flatten().unwrap_or_default()
}

fn decode((id, files): (String, ModelFiles)) -> Option<DownloadedWord> {
    let manifest = STANDARD.decode(files.manifest).unwrap_or_default();
    let model = STANDARD.decode(files.model).unwrap_or_default();

    DownloadedWord::new(id.clone(), &manifest, &model)
        .inspect_err(|cause| log::warn!("cannot use the stored wake word {id:?}: {cause}"))
        .ok()
}
