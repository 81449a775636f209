//! A loaded model: audio goes in, and scores come out.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::compile::compile;
use crate::error::{Cause, LoadError};
use crate::features::{Features, STEP};
use crate::manifest::Manifest;
use crate::network::Network;
use crate::scorer::Scorer;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// A model, and its memory of one stream of 16 kHz audio. Clone it for another stream.
#[derive(Clone)]
pub struct Model {
    /// The wake word as people write it, such as "Okay Nabu".
    pub phrase: String,
    /// The languages that it was trained on, such as "en", where the manifest names them.
    pub languages: Vec<String>,
    /// The score above which the word was said.
    pub(crate) cutoff: f32,
    pub(crate) features: Box<Features>,
    pub(crate) scorer: Scorer,
}

impl Model {
    /// Loads a manifest and the model that it names. `cutoff` replaces the manifest's.
    pub fn load(manifest_path: &Path, cutoff: Option<f32>) -> Result<Self, LoadError> {
        let manifest = parse_file(manifest_path, Manifest::parse)?;
        let model_path = manifest_path.with_file_name(&manifest.model);
        let network = parse_file(&model_path, compile)?;
        Ok(Self::new(manifest, network, cutoff))
    }

    /// Like [`Model::load`], for the contents of the two files.
    pub fn from_bytes(manifest: &[u8], model: &[u8]) -> Result<Self, Cause> {
        if manifest.len().max(model.len()) as u64 > MAX_FILE_BYTES {
            return Err(Cause::FileTooLarge);
        }
        Ok(Self::new(Manifest::parse(manifest)?, compile(model)?, None))
    }

    fn new(manifest: Manifest, network: Network, cutoff: Option<f32>) -> Self {
        Self {
            phrase: manifest.phrase,
            languages: manifest.languages,
            cutoff: cutoff.unwrap_or(manifest.cutoff),
            features: Box::new(Features::new(manifest.steps_per_frame)),
            scorer: Scorer::new(network, manifest.window),
        }
    }

    /// The score above which the word was said.
    pub fn cutoff(&self) -> f32 {
        self.cutoff
    }

    /// Takes the next 10 ms of audio. Every few calls it gives a score from 0 to 1, which is the
    /// mean of the network's last few outputs.
    pub fn score(&mut self, step: &[i16; STEP]) -> Option<f32> {
        let frame = self.features.push(step)?;
        self.scorer.push(&frame)
    }
}

fn parse_file<T>(path: &Path, parse: fn(&[u8]) -> Result<T, Cause>) -> Result<T, LoadError> {
    let parsed = read(path).and_then(|bytes| parse(&bytes));
    parsed.map_err(|cause| LoadError {
        path: path.to_owned(),
        cause,
    })
}

fn read(path: &Path) -> Result<Vec<u8>, Cause> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(MAX_FILE_BYTES + 1);
    if file.read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(Cause::FileTooLarge);
    }
    Ok(bytes)
}
