//! Software volume, which mixer devices set and the playback thread reads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, Weak};

use crate::system::Lock;

/// A handle to the software volume. Its clones share one volume.
#[derive(Clone)]
pub struct Gain(Arc<Shared>);

struct Shared {
    /// The bits of an `f32`.
    level: AtomicU32,
    muted: AtomicBool,
    silent: AtomicBool,
    /// The lowest of `limits`, as the bits of an `f32`.
    lowest_limit: AtomicU32,
    // The playback thread never takes these locks.
    limits: Mutex<Vec<Weak<AtomicU32>>>,
    /// The device that set the level.
    holder: Mutex<Option<String>>,
}

impl Default for Gain {
    fn default() -> Self {
        Self(Arc::new(Shared {
            level: 1_f32.to_bits().into(),
            muted: false.into(),
            silent: false.into(),
            lowest_limit: 1_f32.to_bits().into(),
            limits: Mutex::default(),
            holder: Mutex::default(),
        }))
    }
}

impl Gain {
    /// The perceptual level, from 0 to 1.
    pub fn level(&self) -> f32 {
        f32::from_bits(self.0.level.load(Relaxed))
    }

    pub fn set_level(&self, level: f32) {
        self.0.level.store(level.to_bits(), Relaxed);
    }

    /// Sets the level, and notes which device did.
    pub fn hold(&self, device: &str, level: f32) {
        let mut holder = self.0.holder.locked();
        *holder = Some(device.to_owned());
        self.set_level(level);
    }

    pub fn is_held_by(&self, device: &str) -> bool {
        self.0.holder.locked().as_deref() == Some(device)
    }

    /// Goes back to full level, if `device` was the last to set it.
    pub fn release(&self, device: &str) {
        let mut holder = self.0.holder.locked();
        if holder.as_deref() == Some(device) {
            *holder = None;
            self.set_level(1.0);
        }
    }

    pub fn is_muted(&self) -> bool {
        self.0.muted.load(Relaxed)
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
        if self.is_muted() || self.0.silent.load(Relaxed) {
            return 0.0;
        }

        let limit = f32::from_bits(self.0.lowest_limit.load(Relaxed));
        self.level().min(limit).powi(3)
    }

    /// Adds a limit, at full level to begin with.
    pub fn add_limit(&self) -> GainLimit {
        let level = Arc::new(AtomicU32::new(1_f32.to_bits()));
        self.0.limits.locked().push(Arc::downgrade(&level));

        GainLimit {
            gain: self.clone(),
            level,
        }
    }
}

/// Keeps the sound at or below a level until it is dropped, whatever the gain's own level is.
pub struct GainLimit {
    gain: Gain,
    level: Arc<AtomicU32>,
}

impl GainLimit {
    pub fn set(&self, level: f32) {
        let mut limits = self.gain.0.limits.locked();
        limits.retain(|limit| limit.strong_count() > 0);
        self.level.store(level.to_bits(), Relaxed);

        let levels = limits.iter().filter_map(Weak::upgrade);
        let lowest = levels
            .map(|level| f32::from_bits(level.load(Relaxed)))
            .fold(1.0, f32::min);
        self.gain.0.lowest_limit.store(lowest.to_bits(), Relaxed);
    }

    pub fn lift(&self) {
        self.set(1.0);
    }
}

impl Drop for GainLimit {
    fn drop(&mut self) {
        self.lift();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_device_that_set_the_level_releases_it() {
        let gain = Gain::default();
        gain.hold("volume", 0.5);

        gain.release("amplifier");
        assert_eq!(gain.amplitude(), 0.125);

        gain.release("volume");
        assert_eq!(gain.amplitude(), 1.0);
    }

    #[test]
    fn the_lowest_limit_holds_until_it_is_dropped() {
        let gain = Gain::default();
        let half = gain.add_limit();
        let silence = gain.add_limit();
        silence.set(0.0);
        half.set(0.5);
        assert_eq!(gain.amplitude(), 0.0);

        drop(silence);
        assert_eq!(gain.amplitude(), 0.125);
    }
}
