//! An output's duty cycle, its polarity and its initial level. These calls block.

use crate::devices::{Effect, Failure};

/// What makes the pulses. `high` is the share of the period at the high level, from 0 to 1.
pub trait Generator: Send {
    /// Takes hold of the hardware, if it is not held. It changes no level that a load would notice.
    fn open(&mut self) -> Result<(), Failure>;

    fn set(&mut self, high: f64) -> Result<(), Failure>;

    /// `None` while it makes no pulses of ours: before the first `set`, or after its chip was away.
    fn get(&mut self) -> Result<Option<f64>, Failure>;

    /// Lets go of the hardware, and leaves its level as it is.
    fn release(&mut self) {}
}

/// A PWM output. A duty is the share of the period for which it is active, from 0 to 1.
pub struct Output {
    generator: Box<dyn Generator>,
    initial_duty: f64,
    active_low: bool,
    /// Whether this process has set it. Until then, its level may be left from a killed daemon.
    is_held: bool,
}

impl Output {
    pub fn new(generator: Box<dyn Generator>, initial_duty: f64, active_low: bool) -> Self {
        Self {
            generator,
            initial_duty,
            active_low,
            is_held: false,
        }
    }

    /// Sets the duty if one is given, and returns the duty cycle afterwards, in per cent.
    pub fn apply(&mut self, wanted: Option<f64>, effect: &Effect) -> Result<f64, Failure> {
        self.generator.open()?;
        let high = self.generator.get()?;

        let duty = match (wanted, high) {
            (Some(duty), _) => {
                effect.begin()?;
                self.set(duty)?
            }
            (None, Some(high)) if self.is_held => self.apply_polarity(high),
            (None, _) => self.set(self.initial_duty)?,
        };
        Ok((duty * 1e6).round() / 1e4)
    }

    /// Goes back to the initial duty, and lets go of the hardware.
    pub fn close(&mut self) -> Result<(), Failure> {
        let reset = if std::mem::take(&mut self.is_held) {
            self.generator.set(self.apply_polarity(self.initial_duty))
        } else {
            Ok(())
        };

        self.generator.release();
        reset
    }

    fn set(&mut self, duty: f64) -> Result<f64, Failure> {
        self.is_held = true;
        self.generator.set(self.apply_polarity(duty))?;
        Ok(duty)
    }

    /// Turns active time into high time, and back. Not every PWM chip can invert by itself.
    fn apply_polarity(&self, share: f64) -> f64 {
        if self.active_low { 1.0 - share } else { share }
    }
}
