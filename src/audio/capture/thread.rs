//! The capture thread: opens the microphone while it is wanted, reads it into the worker's ring,
//! and opens it again when it is lost or broken.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::checks::{Rate, RateCheck, SilenceCheck};
use super::control::{CapturedFrame, Control, RING_FRAMES};
use crate::audio::device::{Continuity, Fault, Input, open_input};
use crate::audio::event::{AudioPart, Health};
use crate::audio::format::{FRAME, UPLINK_RATE, duration_of};
use crate::audio::progress::count;
use crate::audio::settings::{AudioDevice, Settings};
use crate::audio::thread::Priority;

/// How often a missing card is looked for while it is wanted, and while it is not.
const RETRY: Duration = Duration::from_millis(250);
const IDLE_RETRY: Duration = Duration::from_secs(3);
const PAUSE_WHEN_AHEAD: Duration = Duration::from_millis(20);
/// Room for the longest read, after most of a frame.
const MOST_PENDING: usize = 8 * FRAME;

pub struct CaptureThread {
    device: AudioDevice,
    channel: Option<usize>,
    /// In decibels.
    gain: f32,
    ring: rtrb::Producer<CapturedFrame>,
    control: Arc<Control>,
    health: Health,
    priority: Priority,
    input: Option<Box<dyn Input>>,
    /// When the microphone was last found not to work.
    failed_at: Option<Instant>,
    /// How it failed while it was open. That it opens again then proves nothing: it must be read.
    fault: Option<Fault>,
    /// Samples that do not fill a frame yet.
    pending: Vec<f32>,
    follows_gap: bool,
    rate: RateCheck,
    silence: SilenceCheck,
}

impl CaptureThread {
    pub fn new(
        settings: &Settings,
        ring: rtrb::Producer<CapturedFrame>,
        control: Arc<Control>,
    ) -> Self {
        Self {
            device: settings.capture.clone(),
            channel: settings.capture_channel,
            gain: settings.capture_gain,
            ring,
            control,
            health: Health::new(AudioPart::Capture),
            priority: Priority::default(),
            input: None,
            failed_at: None,
            fault: None,
            pending: Vec::with_capacity(MOST_PENDING),
            follows_gap: true,
            rate: RateCheck::default(),
            silence: SilenceCheck::default(),
        }
    }

    #[cfg(test)]
    pub fn with_input(self, input: impl Input + 'static) -> Self {
        let input: Box<dyn Input> = Box::new(input);
        Self {
            input: Some(input),
            ..self
        }
    }

    pub fn run(mut self) {
        if self.device.is_card() {
            self.priority = Priority::raise();
        }
        // Opening it once shows at the start whether the card is there.
        self.open();

        while !self.control.is_closed() {
            self.run_once();
        }
        self.close();
    }

    /// The body of the thread's loop. It takes memory only to open, close or report on the card.
    pub fn run_once(&mut self) {
        self.control.progress.card_thread.beat();
        let is_wanted = self.control.is_wanted();
        let may_test = !self.control.is_muted();

        if self.input.is_some() && (is_wanted || (self.fault.is_some() && may_test)) {
            if let Err(fault) = self.read() {
                self.handle_fault(fault);
            }
            return;
        }
        self.pause();

        let now = Instant::now();
        let open_at = match self.failed_at {
            _ if self.device == AudioDevice::None => None,
            Some(failed_at) if is_wanted => Some(failed_at + RETRY),
            Some(_) if self.fault.is_some() && !may_test => None,
            Some(failed_at) => Some(failed_at + IDLE_RETRY),
            None => is_wanted.then_some(now),
        };
        if open_at.is_some_and(|open_at| now >= open_at) {
            self.open();
        } else {
            self.control.progress.card_thread.park(open_at);
        }
    }

    fn read(&mut self) -> Result<(), Fault> {
        let Some(input) = &mut self.input else {
            return Ok(());
        };

        let held = self.pending.len();
        let continuity = input.read(&mut self.pending)?;
        let lag = input.lag();
        let captured = Instant::now() - lag;
        if continuity == Continuity::Restarted {
            count(&self.control.progress.xruns);
            self.note_gap();
        }

        let mut rate = Rate::Unknown;
        let mut is_dead = false;
        if self.device.is_card() {
            let samples = &self.pending[held..];
            rate = self.rate.observe(samples.len(), captured);
            is_dead = self.silence.observe(samples);
            let silent = &self.control.progress.silent;
            silent.store(self.silence.stays_silent(), Relaxed);
        }

        self.pass_on(captured);
        self.act_on_checks(rate, is_dead)
    }

    fn act_on_checks(&mut self, rate: Rate, is_dead: bool) -> Result<(), Fault> {
        if let Rate::Wrong { percent } = rate {
            return Err(Fault::WrongRate { percent });
        }

        let is_cured = match self.fault {
            None => false,
            Some(Fault::WrongRate { .. }) => rate == Rate::Right,
            Some(_) => true,
        };
        if is_cured {
            let _ordinary = self.priority.lower();
            self.fault = None;
            self.report_working();
        }

        if is_dead || rate == Rate::Doubtful {
            self.close();
        }
        Ok(())
    }

    /// Gives the worker each whole frame. The last pending sample was captured at that time.
    fn pass_on(&mut self, captured: Instant) {
        let decibels = self.gain + f32::from(self.control.tuning.extra_gain());
        let factor = 10_f32.powf(decibels / 20.0);

        while let Some(samples) = self.pending.first_chunk::<FRAME>() {
            let frame = CapturedFrame {
                samples: samples.map(|sample| (sample * factor).clamp(-1.0, 1.0)),
                captured: captured - duration_of(self.pending.len() - FRAME, UPLINK_RATE),
                follows_gap: self.follows_gap,
            };
            self.pending.drain(..FRAME);

            self.follows_gap = self.ring.push(frame).is_err();
            if self.follows_gap {
                count(&self.control.progress.xruns);
            }
        }

        if RING_FRAMES - self.ring.slots() >= self.control.batch() {
            self.control.worker.wake();
        }

        // A device with no clock must not spin the thread. ALSA's `null` then passes for a card.
        if self.ring.is_full() || (self.silence.is_silent() && self.rate.is_far_ahead(captured)) {
            std::thread::sleep(PAUSE_WHEN_AHEAD);
        }
    }

    fn note_gap(&mut self) {
        self.follows_gap = true;
        self.rate.restart();
    }

    fn open(&mut self) {
        let _ordinary = self.priority.lower();
        match open_input(&self.device, self.channel) {
            Ok(input) => {
                self.input = input;
                if self.fault.is_none() {
                    self.report_working();
                }
            }
            Err(error) => {
                self.failed_at = Some(Instant::now());
                let error = Some(error.to_string());
                self.health.report(error, &self.control.events);
            }
        }
    }

    fn pause(&mut self) {
        if self.input.as_mut().is_some_and(|input| !input.pause()) {
            self.close();
        }
        self.note_gap();
    }

    fn close(&mut self) {
        let _ordinary = self.priority.lower();
        self.input = None;
        self.pending.clear();
        self.note_gap();
    }

    fn handle_fault(&mut self, fault: Fault) {
        self.close();
        self.failed_at = Some(Instant::now());

        // Each measurement of a wrong rate differs a little, and is no news.
        let fault = match (self.fault, fault) {
            (Some(known @ Fault::WrongRate { .. }), Fault::WrongRate { .. }) => known,
            _ => fault,
        };
        self.fault = Some(fault);

        let _ordinary = self.priority.lower();
        let error = Some(fault.of(&self.device).to_string());
        self.health.report(error, &self.control.events);
    }

    fn report_working(&mut self) {
        self.failed_at = None;
        self.health.report(None, &self.control.events);
    }
}
