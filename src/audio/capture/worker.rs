//! The capture worker: takes the commands, processes the frames, and gives the events.
//!
//! It is an ordinary thread. It is woken once for each packet, not for each frame.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use super::control::{CapturedFrame, Control};
use super::processor::CaptureProcessor;
use super::stream::Stream;
use crate::audio::detector::Detector;
use crate::audio::event::Event;
use crate::audio::format::{FRAME, PACKET_SAMPLES};
use crate::audio::progress::count;

/// A wake word that started no stream must not put the past in front of a later one.
const STREAM_START_TIMEOUT: Duration = Duration::from_secs(1);
/// A microphone that gives no frame for this long counts as closed.
const NO_FRAMES_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Microphone {
    Closed,
    /// Open, so that it can start without delay. What it hears goes nowhere.
    Standby,
    /// Its packets carry this number, so that those of an earlier stream can be told apart.
    Streaming(u64),
}

pub enum Command {
    Set(Microphone),
    Detect(Detector),
    StopDetecting(usize),
    Mute(bool),
    StartNextStreamAt(u64),
    Monitor(tokio::sync::mpsc::Sender<Vec<f32>>),
}

pub struct Worker {
    processor: CaptureProcessor,
    ring: rtrb::Consumer<CapturedFrame>,
    control: Arc<Control>,
    /// When a frame last came, or the microphone was last not wanted.
    last_frame_at: Instant,
    microphone: Microphone,
    stream: Option<Stream>,
    /// Where the next stream begins, and when that was asked for.
    next_stream_start: Option<(u64, Instant)>,
    monitor: Option<tokio::sync::mpsc::Sender<Vec<f32>>>,
}

impl Worker {
    pub fn new(
        processor: CaptureProcessor,
        ring: rtrb::Consumer<CapturedFrame>,
        control: Arc<Control>,
    ) -> Self {
        Self {
            processor,
            ring,
            control,
            last_frame_at: Instant::now(),
            microphone: Microphone::Closed,
            stream: None,
            next_stream_start: None,
            monitor: None,
        }
    }

    pub fn run(mut self, inbox: &Receiver<Command>) {
        loop {
            self.control.progress.worker.beat();

            // What was captured before a command belongs to the time before it.
            self.take_frames();
            loop {
                match inbox.try_recv() {
                    Ok(command) => self.handle(command),
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return self.control.close(),
                }
            }

            self.update_capture_thread();
            self.control.progress.worker.park(None);
        }
    }

    fn handle(&mut self, command: Command) {
        match command {
            Command::Set(microphone) => self.switch(microphone),
            Command::Detect(detector) => self.processor.add_detector(detector),
            Command::StopDetecting(number) => self.processor.remove_detector(number),
            Command::Monitor(monitor) => self.monitor = Some(monitor),
            Command::Mute(is_muted) => self.control.set_muted(is_muted),
            Command::StartNextStreamAt(from) => {
                self.next_stream_start = self.stream.is_none().then(|| (from, Instant::now()));
            }
        }
    }

    /// Tells the capture thread what is needed of it.
    fn update_capture_thread(&mut self) {
        let is_muted = self.control.is_muted();
        self.monitor
            .take_if(|monitor| is_muted || monitor.is_closed());

        let has_detector_or_monitor = self.processor.has_detector() || self.monitor.is_some();
        let is_wanted =
            self.microphone != Microphone::Closed || (has_detector_or_monitor && !is_muted);
        self.control.set_wanted(is_wanted);

        // Without a card there are no frames either, and the reference must not pile up.
        if !is_wanted || self.last_frame_at.elapsed() > NO_FRAMES_TIMEOUT {
            self.processor.forget_audio(Instant::now());
        }

        let batch = self.stream.as_ref().map(Stream::missing_frames);
        let batch = batch.unwrap_or(PACKET_SAMPLES / FRAME);
        self.control.set_batch(batch);
    }

    fn take_frames(&mut self) {
        if !self.ring.is_empty() || !self.control.is_wanted() {
            self.last_frame_at = Instant::now();
        }

        let level = self.control.tuning.noise_suppression();
        self.processor.set_noise_suppression(level);

        // Only those that are there now, so that commands get their turn on a slow machine.
        for _ in 0..self.ring.slots() {
            if let Ok(frame) = self.ring.pop()
                && self.control.is_wanted()
            {
                self.process(&frame);
            }
        }
    }

    fn process(&mut self, frame: &CapturedFrame) {
        let Control {
            events, progress, ..
        } = &*self.control;

        if frame.follows_gap {
            self.processor.interrupt();
        }
        if let Some(monitor) = &self.monitor {
            let _ = monitor.try_send(frame.samples.to_vec());
        }
        let Some(processed) = self.processor.process(&frame.samples, frame.captured) else {
            return count(&progress.dropped);
        };

        if let Some((word, from)) = processed.woke {
            let _ = events.try_send(Event::Woke { word, from });
        }
        if let Some(stream) = &mut self.stream {
            if processed.is_masked {
                stream.note_masked();
            }
            stream.push(processed.voice, events, progress);
        }
    }

    fn switch(&mut self, microphone: Microphone) {
        let Control {
            events, progress, ..
        } = &*self.control;

        self.microphone = microphone;
        if let Some(stream) = self.stream.take() {
            stream.end(events, progress);
        }
        let Microphone::Streaming(number) = microphone else {
            return;
        };

        let mut stream = Stream::new(number);
        if let Some((from, asked_at)) = self.next_stream_start.take()
            && asked_at.elapsed() < STREAM_START_TIMEOUT
        {
            stream.push(self.processor.since(from), events, progress);
        }
        self.stream = Some(stream);
    }
}
