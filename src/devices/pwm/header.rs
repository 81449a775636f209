//! Software PWM on any pin of a Raspberry Pi's header.

use std::time::Duration;

use rppal::gpio::{Error, Gpio, IoPin, Level, Mode};

use super::output::Generator;

use crate::devices::{Code, Failure, PERMISSION_ADVICE};

/// A pin whose edges a thread times.
pub struct Pin {
    device: String,
    /// As in GPIO18, not the position on the header.
    number: u8,
    period: Duration,
    pin: Option<IoPin>,
    high: Option<f64>,
}

impl Pin {
    pub fn new(device: &str, number: u8, period: Duration) -> Self {
        Self {
            device: device.to_owned(),
            number,
            period,
            pin: None,
            high: None,
        }
    }

    fn failure(&self, error: &Error) -> Failure {
        let Self { device, number, .. } = self;
        let failed = Code::Failed.because(format!("{device} failed on GPIO{number}: {error}."));

        match error {
            Error::UnknownModel => Code::Offline.because(format!(
                "{device} is offline: `pin` works on a Raspberry Pi only. \
                 Elsewhere, use `chip` and `channel`."
            )),
            Error::PinUsed(_) => Code::Busy.because(format!(
                "{device} cannot be used: another device has GPIO{number}."
            )),
            Error::PermissionDenied(_) => failed.with_advice(PERMISSION_ADVICE),
            _ => failed,
        }
    }

    fn drive(pin: &mut IoPin, period: Duration, high: f64) -> Result<(), Error> {
        // A steady level needs no thread, and rppal's would still dip once in each period.
        if high > 0.0 && high < 1.0 {
            pin.set_pwm(period, period.mul_f64(high))?;
        } else {
            pin.clear_pwm()?;
            pin.write(Level::from(high > 0.0));
        }

        // Last, so that the pin starts at the right level.
        pin.set_mode(Mode::Output);
        Ok(())
    }
}

impl Generator for Pin {
    fn open(&mut self) -> Result<(), Failure> {
        if self.pin.is_some() {
            return Ok(());
        }

        let pin = Gpio::new().and_then(|gpio| gpio.get(self.number));
        let pin = pin.map_err(|error| self.failure(&error))?;
        let mode = pin.mode();
        let mut pin = pin.into_io(mode);

        // A pin that went back to being an input would let its load float.
        pin.set_reset_on_drop(false);
        self.pin = Some(pin);
        Ok(())
    }

    fn set(&mut self, high: f64) -> Result<(), Failure> {
        let Some(pin) = &mut self.pin else {
            return Ok(());
        };
        Self::drive(pin, self.period, high).map_err(|error| self.failure(&error))?;
        self.high = Some(high);
        Ok(())
    }

    fn get(&mut self) -> Result<Option<f64>, Failure> {
        Ok(self.high)
    }

    fn release(&mut self) {
        self.pin = None;
        self.high = None;
    }
}
