//! `kind = "pwm"`: a pulse train whose duty cycle runs from 0 to 100.

#[cfg(feature = "raspberry-pi")]
mod header;
mod kernel;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::step::Operand;
use super::{Declaration, Driver, Effect, Failure, Kind, Pending, Step, log_simulated};
use crate::config::{Field, Table, as_text};
use crate::system::Blocking;

pub const KIND: Kind = Kind {
    name: "pwm",
    settings: &[
        "chip",
        "channel",
        "pin",
        "frequency",
        "initial",
        "active_low",
    ],
    verbs: &["set"],
    build,
};

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let (settings, device) = (declaration.settings, declaration.name);
    let initial = settings.at("initial").and_then(read_duty).unwrap_or(0.0);
    let active_low = settings.flag("active_low");
    settings.forbid(&["twin"], "has no meaning for an output");
    let real: Box<dyn Generator> = if let Some(pin) = settings.at("pin") {
        settings.forbid(
            &["chip", "channel"],
            "is for the kernel's PWM, and `pin` for software PWM: keep one",
        );
        // A thread times each edge, so the default is low and the limit modest.
        on_header(device, pin, period(settings, 200.0, 5_000.0))?
    } else if let Some(chip) = settings.at("chip") {
        let (channel, period) = (
            settings.within("channel", 0..=1023),
            period(settings, 1_000.0, 10_000_000.0),
        );
        Box::new(kernel::Channel::new(
            device,
            read_chip(chip)?,
            channel.unwrap_or(0),
            period,
        ))
    } else {
        settings
            .field
            .error("a pwm device needs `chip` and `channel`, or a Raspberry Pi `pin`");
        return None;
    };
    let generator = if declaration.simulated {
        Box::new(Twin {
            device: device.to_owned(),
            high: None,
        })
    } else {
        real
    };
    let output = Output {
        generator,
        initial,
        active_low,
        held: false,
    };
    Some(Arc::new(Pwm {
        name: device.to_owned(),
        output: Blocking::new(output),
    }))
}

fn read_duty(field: Field<'_>) -> Option<f64> {
    Duty::convert(&field.node.to_json())
        .map(|duty| duty.0)
        .or_else(|| field.expected(Duty::EXPECTED))
}

fn read_chip(field: Field<'_>) -> Option<String> {
    let chip = match field.node.as_str() {
        Some(_) => field.parse()?,
        None => as_text(&field.within(0..=u16::MAX)?.into()).into_owned(),
    };
    Some(if chip.parse::<u16>().is_ok() {
        format!("pwmchip{chip}")
    } else {
        chip
    })
}

fn period(settings: Table<'_>, default: f64, highest: f64) -> Duration {
    let read = |field: Field<'_>| {
        let hertz = field
            .node
            .to_json()
            .as_f64()
            .filter(|hertz| (1.0..=highest).contains(hertz));
        hertz.or_else(|| field.expected(format!("a number of hertz from 1 to {highest}")))
    };
    Duration::from_secs_f64(1.0 / settings.at("frequency").and_then(read).unwrap_or(default))
}

#[cfg(feature = "raspberry-pi")]
fn on_header(device: &str, pin: Field<'_>, period: Duration) -> Option<Box<dyn Generator>> {
    Some(Box::new(header::Pin::new(
        device,
        pin.within(0..=27)?,
        period,
    )))
}

#[cfg(not(feature = "raspberry-pi"))]
fn on_header(_device: &str, pin: Field<'_>, _period: Duration) -> Option<Box<dyn Generator>> {
    pin.error(
        "`pin` needs the feature raspberry-pi, which this build lacks; use `chip` and `channel`",
    );
    None
}

/// The share of the period for which the output is active, from 0 to 1.
struct Duty(f64);

impl Operand for Duty {
    const EXPECTED: &'static str = "a number from 0 to 100";

    fn convert(value: &Value) -> Option<Self> {
        value
            .as_f64()
            .filter(|percent| (0.0..=100.0).contains(percent))
            .map(|percent| Self(percent / 100.0))
    }
}

/// What makes the pulses. These calls block. `high` is the share of the period at the high level.
trait Generator: Send {
    /// Takes hold of the hardware, where it is not held. It changes no level that a load would notice.
    fn open(&mut self) -> Result<(), Failure>;

    fn set(&mut self, high: f64) -> Result<(), Failure>;

    /// `None` while it makes no pulses of ours: before the first `set`, or after its chip came back.
    fn get(&mut self) -> Result<Option<f64>, Failure>;

    fn release(&mut self) {}
}

struct Output {
    generator: Box<dyn Generator>,
    initial: f64,
    active_low: bool,
    held: bool,
}

impl Output {
    /// Turns active time into high time, and back. Not every PWM chip can invert by itself.
    fn polarise(&self, share: f64) -> f64 {
        if self.active_low { 1.0 - share } else { share }
    }

    /// Returns the duty cycle afterwards, in percent.
    fn apply(&mut self, duty: Option<f64>, effect: &Effect) -> Result<f64, Failure> {
        self.generator.open()?;
        let present = self
            .generator
            .get()?
            .filter(|_| self.held)
            .map(|high| self.polarise(high));
        let duty = match (duty, present) {
            (None, Some(present)) => present,
            (wanted, _) => {
                if wanted.is_some() {
                    effect.begin()?;
                }
                let duty = wanted.unwrap_or(self.initial);
                self.held = true;
                self.generator.set(self.polarise(duty))?;
                duty
            }
        };
        Ok((duty * 1e6).round() / 1e4)
    }

    fn close(&mut self) -> Result<(), Failure> {
        let reset = if std::mem::take(&mut self.held) {
            self.generator.set(self.polarise(self.initial))
        } else {
            Ok(())
        };
        self.generator.release();
        reset
    }
}

struct Pwm {
    name: String,
    output: Blocking<Output>,
}

impl Driver for Pwm {
    fn check(&self, step: Table<'_>) {
        Duty::check(step, "set");
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let duty = step.get::<Duty>("set")?.map(|duty| duty.0);
            let percent = step
                .blocking(&self.output, move |output, effect| {
                    output.apply(duty, effect)
                })
                .await?;
            Ok(if percent.fract() == 0.0 {
                (percent as u8).into()
            } else {
                percent.into()
            })
        })
    }

    fn open(&self) -> Pending<'_, ()> {
        Box::pin(async {
            let opened = self
                .output
                .run(|output| output.apply(None, &Effect::default()))
                .await;
            opened
                .map_err(|error| Failure::blocked(&self.name, error))?
                .map(drop)
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let closed = self.output.run(Output::close).await;
            if let Err(failure) = closed
                .map_err(|error| Failure::blocked(&self.name, error))
                .flatten()
            {
                log::error!(device = self.name.as_str(); "cannot put {} back to its initial level: {failure}", self.name);
            }
        })
    }

    fn is_output(&self) -> bool {
        true
    }
}

struct Twin {
    device: String,
    high: Option<f64>,
}

impl Generator for Twin {
    fn open(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    fn set(&mut self, high: f64) -> Result<(), Failure> {
        if self.high.replace(high).unwrap_or(0.0) != high {
            log_simulated(
                &self.device,
                format_args!("high for {:.2}% of each period", high * 100.0),
            );
        }
        Ok(())
    }

    fn get(&mut self) -> Result<Option<f64>, Failure> {
        Ok(self.high)
    }
}
