//! Starts the two threads of capture, and gives them commands.

use std::io;
use std::sync::Arc;

use super::control::{Control, RING_FRAMES};
use super::processor::CaptureProcessor;
use super::thread::CaptureThread;
use super::tuning::MicrophoneTuning;
use super::worker::{Command, Microphone, Worker};
use crate::audio::detector::Detector;
use crate::audio::event::Events;
use crate::audio::progress::AudioStats;
use crate::audio::settings::Settings;
use crate::audio::thread::Mailbox;

/// How many frames a monitor may fall behind before it loses some.
const MONITOR_QUEUE: usize = 256;

/// The handle. None of its calls wait. The threads end when the last handle is dropped.
#[derive(Clone)]
pub struct Capture {
    worker: Arc<Mailbox<Command>>,
    pub progress: Arc<AudioStats>,
    pub tuning: MicrophoneTuning,
}

impl Capture {
    /// Starts capture on the microphone that `settings` name.
    pub(in crate::audio) fn spawn(
        settings: &Settings,
        processor: CaptureProcessor,
        events: Events,
    ) -> io::Result<Self> {
        let control = Arc::new(Control::new(processor.wakeup(), events));
        let tuning = control.tuning.clone();
        tuning.set_noise_suppression(processor.noise_suppression());
        let (producer, consumer) = rtrb::RingBuffer::new(RING_FRAMES);
        let (mailbox, inbox) = Mailbox::new(control.worker.clone());

        let worker = Worker::new(processor, consumer, control.clone());
        let work = move || worker.run(&inbox);
        control.worker.spawn("capture-worker", work)?;

        let settings = settings.clone();
        let shared = control.clone();
        let capture = move || CaptureThread::new(&settings, producer, shared).run();
        control.capture_thread.spawn("capture", capture)?;

        Ok(Self {
            worker: Arc::new(mailbox),
            progress: control.progress.clone(),
            tuning,
        })
    }

    pub fn set(&self, microphone: Microphone) {
        self.worker.send(Command::Set(microphone));
    }

    /// Mutes or unmutes the microphone.
    ///
    /// While it is muted, not even the wake word is listened for.
    pub fn mute(&self, is_muted: bool) {
        self.worker.send(Command::Mute(is_muted));
    }

    /// Makes the next stream begin in the past, at the position of a `Woke` event.
    pub fn start_next_stream_at(&self, from: u64) {
        self.worker.send(Command::StartNextStreamAt(from));
    }

    /// Gives the microphone's frames, echo included, until the receiver is dropped.
    ///
    /// It holds the card open meanwhile. This is for the self-test.
    pub fn monitor(&self) -> tokio::sync::mpsc::Receiver<Vec<f32>> {
        let (monitor, frames) = tokio::sync::mpsc::channel(MONITOR_QUEUE);
        self.worker.send(Command::Monitor(monitor));
        frames
    }

    /// Starts to listen for one more wake word.
    pub(in crate::audio) fn detect(&self, detector: Detector) {
        self.worker.send(Command::Detect(detector));
    }

    /// Stops listening for the word with this number, and frees its model.
    pub(in crate::audio) fn stop_detecting(&self, number: usize) {
        self.worker.send(Command::StopDetecting(number));
    }
}
