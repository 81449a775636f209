//! What can be changed about the microphone while the daemon runs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI8, AtomicU8};

use crate::audio::noise::NoiseSuppression;

/// A handle on the settings. None of its calls wait, so the audio threads may read it.
#[derive(Clone, Default)]
pub struct MicrophoneTuning(Arc<Shared>);

#[derive(Default)]
struct Shared {
    extra_gain: AtomicI8,
    /// A place in [`NoiseSuppression::ALL`].
    noise_suppression: AtomicU8,
}

impl MicrophoneTuning {
    /// The decibels that are added to `capture_gain`.
    pub fn extra_gain(&self) -> i8 {
        self.0.extra_gain.load(Relaxed)
    }

    pub fn set_extra_gain(&self, decibels: i8) {
        self.0.extra_gain.store(decibels, Relaxed);
    }

    pub fn noise_suppression(&self) -> NoiseSuppression {
        NoiseSuppression::ALL[usize::from(self.0.noise_suppression.load(Relaxed))]
    }

    pub fn set_noise_suppression(&self, level: NoiseSuppression) {
        self.0.noise_suppression.store(level as u8, Relaxed);
    }
}
