//! Software volume, which a mixer device sets and the playback thread reads.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

#[derive(Clone)]
pub struct Gain(Arc<Shared>);

struct Shared {
    level: AtomicU32,
    muted: AtomicBool,
    silent: AtomicBool,
}

impl Default for Gain {
    fn default() -> Self {
        Self(Arc::new(Shared {
            level: 1_f32.to_bits().into(),
            muted: false.into(),
            silent: false.into(),
        }))
    }
}

impl Gain {
    /// Perceptual, from 0 to 1.
    pub fn level(&self) -> f32 {
        f32::from_bits(self.0.level.load(Relaxed))
    }

    pub fn set_level(&self, level: f32) {
        self.0.level.store(level.to_bits(), Relaxed);
    }

    pub fn set_muted(&self, muted: bool) {
        self.0.muted.store(muted, Relaxed);
    }

    /// Silences a card whose own lowest volume is still audible.
    pub fn set_silent(&self, silent: bool) {
        self.0.silent.store(silent, Relaxed);
    }

    /// The factor for samples. Loudness goes with its cube root.
    pub fn amplitude(&self) -> f32 {
        if self.0.muted.load(Relaxed) || self.0.silent.load(Relaxed) {
            0.0
        } else {
            self.level().powi(3)
        }
    }
}
