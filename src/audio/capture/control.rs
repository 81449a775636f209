//! What the capture thread and the capture worker share.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use super::tuning::MicrophoneTuning;
use crate::audio::event::Events;
use crate::audio::format::Frame;
use crate::audio::progress::AudioStats;
use crate::audio::thread::Wakeup;

/// How many frames the ring between the two holds: 600 ms.
pub const RING_FRAMES: usize = 30;

/// A frame on its way to the worker.
pub struct CapturedFrame {
    pub samples: Frame,
    /// When its last sample was captured.
    pub captured: Instant,
    /// Whether audio was lost between it and the frame before.
    pub follows_gap: bool,
}

pub struct Control {
    pub worker: Wakeup,
    pub capture_thread: Wakeup,
    pub progress: Arc<AudioStats>,
    pub events: Events,
    pub tuning: MicrophoneTuning,
    is_wanted: AtomicBool,
    is_muted: AtomicBool,
    is_closed: AtomicBool,
    batch: AtomicUsize,
}

impl Control {
    pub fn new(worker: Wakeup, events: Events) -> Self {
        Self {
            worker,
            capture_thread: Wakeup::default(),
            progress: Arc::default(),
            events,
            tuning: MicrophoneTuning::default(),
            is_wanted: AtomicBool::new(false),
            is_muted: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            batch: AtomicUsize::new(1),
        }
    }

    /// Says whether anybody needs the microphone's audio.
    pub fn set_wanted(&self, is_wanted: bool) {
        self.change(&self.is_wanted, is_wanted);
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(SeqCst)
    }

    /// Tells the capture thread whether the microphone is muted.
    ///
    /// A muted microphone is not even read to see whether it works.
    pub fn set_muted(&self, is_muted: bool) {
        self.change(&self.is_muted, is_muted);
    }

    pub fn is_muted(&self) -> bool {
        self.is_muted.load(SeqCst)
    }

    /// Ends the capture thread.
    pub fn close(&self) {
        self.change(&self.is_closed, true);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// Says for how many frames the worker is to be woken.
    pub fn set_batch(&self, frames: usize) {
        self.batch.store(frames, SeqCst);
    }

    pub fn batch(&self) -> usize {
        self.batch.load(SeqCst)
    }

    fn change(&self, flag: &AtomicBool, value: bool) {
        if flag.swap(value, SeqCst) != value {
            self.capture_thread.wake();
        }
    }
}
