//! A fuzzed model is refused with a message, or else it runs.

use std::path::Path;

use micro_wake_word::{Model, STEP};

pub use super::wyoming::fuzz::read_events;

pub fn listen(manifest: &Path) {
    let mut model = match Model::load(manifest, None) {
        Ok(model) => model,
        Err(error) => return assert!(!error.cause.to_string().is_empty(), "no reason given"),
    };

    let mut noise = fastrand::Rng::with_seed(1);
    for _ in 0..9 {
        model.score(&[(); STEP].map(|()| noise.i16(..)));
    }
}
