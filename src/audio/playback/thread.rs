//! The playback thread: opens the loudspeaker when it is needed, runs the player on it, and
//! looks for it again when it is lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::control::Control;
use super::player::{Next, Player};
use crate::audio::device::{DeviceError, Fault, Output, PacedOutput, open_output};
use crate::audio::event::{AudioPart, Health};
use crate::audio::format::{BLOCK, MIX_RATE, duration_of};
use crate::audio::settings::AudioDevice;
use crate::audio::thread::Priority;

/// How long an unused card stays open.
const CLOSE_AFTER: Duration = Duration::from_secs(3);
/// How often a missing card is looked for while something plays, and while nothing does.
const RETRY: Duration = Duration::from_millis(500);
const IDLE_RETRY: Duration = Duration::from_millis(3500);

pub struct PlaybackThread {
    device: AudioDevice,
    player: Player,
    control: Arc<Control>,
    health: Health,
    priority: Priority,
    output: Option<Box<dyn Output>>,
    /// Takes the audio at the usual pace while there is no loudspeaker, so that nothing hangs.
    null_output: PacedOutput,
    /// When the loudspeaker was last found not to work.
    failed_at: Option<Instant>,
    /// A write has failed, and none has worked since. That the card opens then proves nothing.
    needs_test_write: bool,
    last_used: Instant,
}

impl PlaybackThread {
    pub fn new(device: AudioDevice, player: Player, control: Arc<Control>) -> Self {
        Self {
            device,
            player,
            control,
            health: Health::new(AudioPart::Playback),
            priority: Priority::default(),
            output: None,
            null_output: PacedOutput::to_nothing(),
            failed_at: None,
            needs_test_write: false,
            last_used: Instant::now(),
        }
    }

    #[cfg(test)]
    pub fn with_output(self, output: impl Output + 'static) -> Self {
        let output: Box<dyn Output> = Box::new(output);
        Self {
            output: Some(output),
            ..self
        }
    }

    pub fn run(mut self) {
        if self.device.is_card() {
            self.priority = Priority::raise();
        }
        self.open();
        self.control.answer_open_requests(1);

        while !self.control.is_closed() {
            self.run_once();
        }
        let _ordinary = self.priority.lower();
        self.output = None;
    }

    /// The body of the thread's loop. It takes memory only to open or close the loudspeaker.
    pub fn run_once(&mut self) {
        self.control.progress.card_thread.beat();

        let requests = self.control.open_requests();
        if requests > 0 {
            self.open();
            self.player.start_early();
            self.control.answer_open_requests(requests);
        }
        if self.player.refresh() {
            self.open();
        }

        let output = self.output.as_deref_mut().unwrap_or(&mut self.null_output);
        match self.player.step(output) {
            Ok(Next::AtOnce) => {}
            Ok(Next::After(pause)) => std::thread::park_timeout(pause),
            Ok(Next::OnDemand) => self.idle(),
            Err(fault) => self.handle_fault(fault),
        }
    }

    /// Closes an unused card, or looks for a missing one, or waits until either is due.
    fn idle(&mut self) {
        let is_closable = self.output.as_ref().is_some_and(|output| !output.is_file());
        let close_at = is_closable.then(|| self.last_used + CLOSE_AFTER);
        // `status` should learn of the card's return without anything being played.
        let retry_at = self.failed_at.map(|failed_at| failed_at + IDLE_RETRY);

        let now = Instant::now();
        if close_at.is_some_and(|close_at| now >= close_at) {
            let _ordinary = self.priority.lower();
            self.output = None;
        } else if retry_at.is_some_and(|retry_at| now >= retry_at) {
            self.open();
        } else {
            let heartbeat = &self.control.progress.card_thread;
            heartbeat.park(close_at.or(retry_at));
        }
    }

    /// Opens the loudspeaker, unless it is open or has only just failed.
    fn open(&mut self) {
        self.last_used = Instant::now();
        let is_too_soon = self.failed_at.is_some_and(|time| time.elapsed() < RETRY);
        if self.output.is_some() || self.device == AudioDevice::None || is_too_soon {
            return;
        }

        let _ordinary = self.priority.lower();
        match self.open_and_test() {
            Ok(output) => {
                self.player.stop(&mut self.null_output);
                self.output = output;
                self.failed_at = None;
                self.needs_test_write = false;
                self.health.report(None, &self.control.events);
            }
            Err(error) => self.report(&error),
        }
    }

    fn open_and_test(&self) -> Result<Option<Box<dyn Output>>, DeviceError> {
        let mut output = open_output(&self.device)?;
        if let Some(output) = output.as_deref_mut().filter(|_| self.needs_test_write) {
            write_test_silence(output).map_err(|fault| fault.of(&self.device))?;
        }
        Ok(output)
    }

    fn handle_fault(&mut self, fault: Fault) {
        let _ordinary = self.priority.lower();
        self.output = None;
        self.needs_test_write = true;
        self.report(&fault.of(&self.device));
        self.player.stop(&mut self.null_output);
    }

    fn report(&mut self, error: &DeviceError) {
        self.failed_at = Some(Instant::now());
        let error = Some(error.to_string());
        self.health.report(error, &self.control.events);
    }
}

/// Plays silence until the card has taken more than its buffer holds.
fn write_test_silence(output: &mut dyn Output) -> Result<(), Fault> {
    let mut written = Duration::ZERO;
    while written <= output.buffered() + 2 * output.period() {
        output.write(&[[0.0; 2]; BLOCK], &[0.0; BLOCK])?;
        written += duration_of(BLOCK, MIX_RATE);
    }
    output.stop();
    Ok(())
}
