//! A line that switches itself back, after a step's `for` or the device's `max_on`.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::line::Line;
use crate::devices::Failure;
use crate::system::{Blocking, until};

/// The pause after a failure to switch back.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// A line, and the plan to switch it back. Its calls block.
pub struct TimedLine {
    pub line: Line,
    max_on: Option<Duration>,
    on_since: Option<Instant>,
    /// Tells the timer's task of the plan. That task ends when this is dropped.
    timer: Option<watch::Sender<Option<Reversion>>>,
}

/// A planned change of the level.
#[derive(Clone, Copy, PartialEq)]
struct Reversion {
    at: Instant,
    to: bool,
}

impl TimedLine {
    pub fn new(line: Line, max_on: Option<Duration>) -> Self {
        Self {
            line,
            max_on,
            on_since: None,
            timer: None,
        }
    }

    /// Starts the task that switches the line back, unless it runs. `shared` is this same line.
    pub fn start_timer(&mut self, device: String, shared: Blocking<Self>) {
        if self.timer.is_none() {
            let (timer, plans) = watch::channel(None);
            self.timer = Some(timer);
            tokio::spawn(run_timer(device, shared, plans));
        }
    }

    /// Sets the level and plans the way back in one call, so that no cancellation comes between.
    pub fn switch(&mut self, level: bool, lasting: Option<Duration>) -> Result<(), Failure> {
        // A timer switches on only what would have been on without it.
        let to = match self.planned() {
            _ if level || lasting.is_none() => false,
            Some(planned) => planned.to,
            None => self.line.get()?,
        };
        self.line.set(level)?;

        // `max_on` limits the time that the load is powered, so switching on again leaves it.
        let now = Instant::now();
        self.on_since = level.then(|| self.on_since.unwrap_or(now));
        let limit = self
            .on_since
            .zip(self.max_on)
            .map(|(since, most)| since + most);
        let end = lasting.map(|lasting| now + lasting);

        let at = [end, limit].into_iter().flatten().min();
        if let Some(timer) = &self.timer {
            timer.send_replace(at.map(|at| Reversion { at, to }));
        }
        Ok(())
    }

    /// Puts an output back to its initial level. If that fails, the plan to switch back stays.
    pub fn reset(&mut self) -> Result<(), Failure> {
        self.line.reset()?;
        self.stop_timer();
        Ok(())
    }

    pub fn close(&mut self) -> Result<(), Failure> {
        self.stop_timer();
        self.line.close()
    }

    fn stop_timer(&mut self) {
        self.timer = None;
        self.on_since = None;
    }

    fn planned(&self) -> Option<Reversion> {
        *self.timer.as_ref()?.borrow()
    }

    /// Switches back, unless a step has changed the plan meanwhile.
    fn revert(&mut self, due: Reversion) -> Result<(), Failure> {
        if self.planned() == Some(due) {
            self.switch(due.to, None)?;
        }
        Ok(())
    }
}

async fn run_timer(
    device: String,
    line: Blocking<TimedLine>,
    mut plans: watch::Receiver<Option<Reversion>>,
) {
    let device = device.as_str();
    loop {
        let planned = *plans.borrow_and_update();
        tokio::select! {
            changed = plans.changed() => match changed {
                Ok(()) => continue,
                Err(_) => return,
            },
            () = until(planned.map(|reversion| reversion.at)) => {}
        }

        let Some(due) = planned else { continue };
        let reverted = line.run(move |line| line.revert(due)).await;
        if let Err(failure) = reverted.unwrap_or_else(|error| Err(Failure::blocked(device, error)))
        {
            log::error!(device; "cannot switch {device} back, and will try again: {failure}");
            sleep(RETRY_INTERVAL).await;
        }
    }
}
