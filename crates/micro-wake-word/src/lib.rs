//! The built-in detector, which runs microWakeWord models.

mod compile;
mod features;
mod flat;
mod network;
mod spectrum;
mod tflite;

use std::collections::VecDeque;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use features::STEP;
use features::{BANDS, Features};
use network::Network;

const MAX_FILE_BYTES: u64 = 4 << 20;
/// A high score within a second of another is the same word, or its echo.
const REST: usize = 100 * STEP;
/// The loudspeaker is taken to have said the word at this share of the cutoff: the room may bring a near miss nearer.
const OWN_SHARE: f32 = 0.25;

#[derive(Deserialize)]
struct Manifest {
    wake_word: String,
    model: PathBuf,
    micro: Tuning,
}

#[derive(Deserialize)]
struct Tuning {
    probability_cutoff: f32,
    #[serde(alias = "sliding_window_average_size")]
    sliding_window_size: usize,
    /// Manifests of version 1 have none, and mean 20 ms.
    feature_step_size: Option<u32>,
}

/// A model, and its memory of one stream of 16 kHz audio.
#[derive(Clone)]
pub struct Model {
    pub phrase: String,
    /// The score above which the word was said.
    cutoff: f32,
    features: Box<Features>,
    network: Network,
    input: Vec<f32>,
    recent: VecDeque<f32>,
    window: usize,
}

impl Model {
    /// `cutoff` replaces the manifest's.
    pub fn load(manifest_path: &Path, cutoff: Option<f32>) -> Result<Self, String> {
        let unusable = |path: &Path, cause: &str| format!("cannot use {}: {cause}", path.display());
        let text = read(manifest_path).map_err(|cause| unusable(manifest_path, &cause))?;
        let mut manifest =
            Manifest::parse(&text).map_err(|cause| unusable(manifest_path, &cause))?;
        manifest.micro.probability_cutoff = cutoff.unwrap_or(manifest.micro.probability_cutoff);
        let path = manifest_path.with_file_name(&manifest.model);
        read(&path)
            .and_then(|file| Self::new(manifest, &file))
            .map_err(|cause| unusable(&path, &cause))
    }

    fn new(manifest: Manifest, file: &[u8]) -> Result<Self, String> {
        let (network, window) = (compile::compile(file)?, manifest.micro.sliding_window_size);
        if !network.input.0.len().is_multiple_of(BANDS) {
            return Err(format!("it does not take frames of {BANDS} features"));
        }
        Ok(Self {
            phrase: manifest.wake_word,
            cutoff: manifest.micro.probability_cutoff,
            features: Box::new(Features::new()),
            input: Vec::with_capacity(network.input.0.len()),
            network,
            recent: VecDeque::with_capacity(window),
            window,
        })
    }

    /// Takes 10 ms. Every few of them it gives a score from 0 to 1, the mean of the network's last few answers.
    pub fn score(&mut self, step: &[i16; STEP]) -> Option<f32> {
        self.input.extend(self.features.push(step)?);
        if self.input.len() < self.network.input.0.len() {
            return None;
        }
        if self.recent.len() == self.window {
            self.recent.pop_front();
        }
        self.recent.push_back(self.network.run(&self.input));
        self.input.clear();
        (self.recent.len() == self.window)
            .then(|| self.recent.iter().sum::<f32>() / self.window as f32)
    }

    fn best_score(&mut self, samples: &[f32]) -> f32 {
        let steps = samples
            .as_chunks()
            .0
            .iter()
            .map(|step| step.map(|sample| (sample * 32768.0) as i16));
        steps
            .filter_map(|step| self.score(&step))
            .fold(0.0, f32::max)
    }
}

impl Manifest {
    fn parse(text: &[u8]) -> Result<Self, String> {
        if text.get(4..8) == Some(b"TFL3") {
            return Err(
                "this is the model itself; name its manifest, the .json file that comes with it"
                    .into(),
            );
        }
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let manifest: Self = serde_json::from_slice(text)
            .map_err(|error| format!("it is not a microWakeWord manifest: {error}"))?;
        match manifest.micro {
            Tuning {
                feature_step_size: None | Some(..=9 | 11..),
                ..
            } => Err(
                "only models of version 2, with a feature_step_size of 10, are supported".into(),
            ),
            Tuning {
                sliding_window_size: 0 | 101..,
                ..
            } => Err("its sliding_window_size must be from 1 to 100".into()),
            Tuning {
                probability_cutoff: 0.0..1.0,
                ..
            } => Ok(manifest),
            _ => Err("its probability_cutoff must be at least 0, and under 1".into()),
        }
    }
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match file.map_err(|error| error.to_string())? as u64 {
        ..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err("it is larger than the limit of 4 MiB".into()),
    }
}

/// Decides when somebody has said the word.
///
/// A second copy of the model listens to what the loudspeaker plays. However well or badly echo is cancelled, a reply
/// that contains the word then wakes nothing.
#[derive(Clone)]
pub struct WakeDetector {
    room: Model,
    own: Model,
    /// Samples for which a high score is ignored.
    resting: usize,
    /// Samples for which the second model listens on, as it needs the silence after a word.
    trailing: usize,
}

impl WakeDetector {
    pub fn new(model: Model) -> Self {
        Self {
            own: model.clone(),
            room: model,
            resting: 0,
            trailing: 0,
        }
    }

    /// Takes whole steps. `played` is what the loudspeaker is about to sound, unless that is silence.
    pub fn hear<const N: usize>(&mut self, heard: &[f32; N], played: Option<&[f32; N]>) -> bool {
        self.trailing = if played.is_some() {
            REST
        } else {
            self.trailing.saturating_sub(N)
        };
        if self.trailing > 0
            && self.own.best_score(played.unwrap_or(&[0.0; N])) > self.own.cutoff * OWN_SHARE
        {
            self.resting = REST;
        }
        let is_high = self.room.best_score(heard) > self.room.cutoff;
        let is_new = is_high && self.resting == 0;
        self.resting = if is_high {
            REST
        } else {
            self.resting.saturating_sub(N)
        };
        is_new
    }
}
