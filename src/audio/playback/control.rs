//! What the decoder and the playback thread share, beside the sources.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::audio::event::Events;
use crate::audio::progress::AudioStats;
use crate::audio::thread::Wakeup;

pub struct Control {
    pub decoder: Wakeup,
    pub playback_thread: Wakeup,
    pub progress: Arc<AudioStats>,
    pub events: Events,
    keeps_running: AtomicBool,
    is_closed: AtomicBool,
    /// How many requests to open the card are still to be answered.
    open_requests: AtomicU32,
}

impl Control {
    pub fn new(events: Events) -> Self {
        Self {
            decoder: Wakeup::default(),
            playback_thread: Wakeup::default(),
            progress: Arc::default(),
            events,
            keeps_running: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            // Opening the card once shows at the start whether it is there.
            open_requests: AtomicU32::new(1),
        }
    }

    pub fn keep_running(&self, keeps_running: bool) {
        self.keeps_running.store(keeps_running, SeqCst);
    }

    pub fn keeps_running(&self) -> bool {
        self.keeps_running.load(SeqCst)
    }

    /// Ends the playback thread.
    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        self.playback_thread.wake();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    pub fn request_open(&self) {
        self.open_requests.fetch_add(1, SeqCst);
        self.playback_thread.wake();
    }

    pub fn open_requests(&self) -> u32 {
        self.open_requests.load(SeqCst)
    }

    /// Says that the card was tried for so many requests, and that the result is reported.
    pub fn answer_open_requests(&self, answered: u32) {
        self.open_requests.fetch_sub(answered, SeqCst);
        self.decoder.wake();
    }
}
