//! `kind = "pwm"`: a pulse train whose duty cycle runs from 0 to 100.

#[cfg(feature = "raspberry-pi")]
mod header;
mod kernel;
mod output;
mod twin;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use output::{Generator, Output};
use serde_json::Value;
use twin::SimulatedGenerator;

use super::step::Operand;
use super::{Declaration, DeviceFuture, Driver, Effect, Failure, Kind, Step};
use crate::config::{Field, Key, Table, Type, keys};
use crate::system::Blocking;

keys! {
    const SETTINGS;
    /// The kernel's PWM chip: a number, or the name of its hardware, such as `"fe20c000.pwm"`.
    /// The name stays the same when the numbers change.
    CHIP = Key::new("chip", Type::Id);
    /// The channel of that chip.
    CHANNEL = Key::new("channel", Type::Integer(0, 1023)).default_integer(0);
    /// Instead of `chip`, a Raspberry Pi's GPIO number, for software PWM. That jitters and costs
    /// CPU time.
    PIN = Key::new("pin", Type::Integer(0, 27));
    /// In hertz. With `pin`, it is at most 5000.
    FREQUENCY = Key::new("frequency", Type::NumberWithin(1.0, KERNEL_HERTZ.highest))
        .default_described("1000, or 200 with `pin`");
    /// The duty cycle at the start, and after any stop.
    INITIAL = Key::new("initial", Type::NumberWithin(0.0, 100.0)).default_integer(0);
    /// Whether the duty cycle counts the time at the low level.
    ACTIVE_LOW = Key::new("active_low", Type::Boolean).default_boolean(false);
}

keys! {
    const VERBS;
    /// The duty cycle, from 0 to 100. It may have a fraction.
    SET = Key::new("set", Type::Any);
}

pub const KIND: Kind = Kind {
    name: "pwm",
    settings: SETTINGS,
    verbs: VERBS,
    build,
};

struct FrequencyLimits {
    default: f64,
    highest: f64,
}

const KERNEL_HERTZ: FrequencyLimits = FrequencyLimits {
    default: 1_000.0,
    highest: 10_000_000.0,
};
/// These are low because a thread times each edge.
const SOFTWARE_HERTZ: FrequencyLimits = FrequencyLimits {
    default: 200.0,
    highest: 5_000.0,
};

/// A generator, and the words for the hardware that it needs for itself.
struct Hardware {
    generator: Box<dyn Generator>,
    description: String,
}

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let settings = declaration.settings;
    let initial = settings.read(INITIAL, read_duty).unwrap_or(0.0);
    let active_low = settings.flag(ACTIVE_LOW);
    settings.forbid(&["twin"], "has no meaning for an output");

    let mut hardware = read_hardware(declaration.name, settings)?;
    if declaration.simulated {
        hardware.generator = Box::new(SimulatedGenerator::new(declaration.name));
    }

    Some(Arc::new(Pwm {
        name: declaration.name.to_owned(),
        hardware: hardware.description,
        output: Blocking::new(Output::new(hardware.generator, initial, active_low)),
    }))
}

fn read_hardware(device: &str, settings: Table<'_>) -> Option<Hardware> {
    if settings.has(PIN) {
        let reason = "is for the kernel's PWM, and `pin` for software PWM: keep one";
        settings.forbid(&[CHIP, CHANNEL], reason);
        return software_pwm(device, settings, read_period(settings, &SOFTWARE_HERTZ));
    }

    let Some(chip) = settings.at(CHIP) else {
        let message = "a pwm device needs `chip` and `channel`, or a Raspberry Pi `pin`";
        settings.field.error(message);
        return None;
    };
    let channel = settings.integer(CHANNEL).unwrap_or(0);
    let period = read_period(settings, &KERNEL_HERTZ);
    let chip = read_chip(chip)?;

    Some(Hardware {
        description: format!("channel {channel} of the PWM chip {chip}"),
        generator: Box::new(kernel::Channel::new(device, chip, channel, period)),
    })
}

#[cfg(feature = "raspberry-pi")]
fn software_pwm(device: &str, settings: Table<'_>, period: Duration) -> Option<Hardware> {
    let pin = settings.integer(PIN)?;
    Some(Hardware {
        description: format!("the GPIO line GPIO{pin}"),
        generator: Box::new(header::Pin::new(device, pin, period)),
    })
}

#[cfg(not(feature = "raspberry-pi"))]
fn software_pwm(_device: &str, settings: Table<'_>, _period: Duration) -> Option<Hardware> {
    let reason = "needs the feature raspberry-pi, which this build lacks; use `chip` and `channel`";
    settings.forbid(&[PIN], reason);
    None
}

fn read_duty(field: Field<'_>) -> Option<f64> {
    match Duty::convert(&field.node.to_json()) {
        Some(Duty(duty)) => Some(duty),
        None => field.expected(Duty::EXPECTED),
    }
}

fn read_chip(field: Field<'_>) -> Option<String> {
    let chip: String = match field.node.as_str() {
        Some(_) => field.parse()?,
        None => field.within(0..=u16::MAX)?.to_string(),
    };

    match chip.parse::<u16>() {
        Ok(_) => Some(format!("pwmchip{chip}")),
        Err(_) => Some(chip),
    }
}

fn read_period(settings: Table<'_>, limits: &FrequencyLimits) -> Duration {
    let highest = limits.highest;
    let hertz = settings.read(FREQUENCY, |field| match field.node.to_json().as_f64() {
        Some(hertz) if (1.0..=highest).contains(&hertz) => Some(hertz),
        _ => field.expected(format!("a number of hertz from 1 to {highest}")),
    });

    Duration::from_secs_f64(1.0 / hertz.unwrap_or(limits.default))
}

/// The share of the period for which the output is active, from 0 to 1.
struct Duty(f64);

impl Operand for Duty {
    const EXPECTED: &'static str = "a number from 0 to 100";

    fn convert(value: &Value) -> Option<Self> {
        let percent = value.as_f64()?;
        let is_valid = (0.0..=100.0).contains(&percent);
        is_valid.then_some(Self(percent / 100.0))
    }
}

struct Pwm {
    name: String,
    hardware: String,
    output: Blocking<Output>,
}

impl Pwm {
    async fn with_output<T: Send + 'static>(
        &self,
        job: fn(&mut Output) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let result = self.output.run(job).await;
        result.map_err(|error| Failure::blocked(&self.name, error))?
    }
}

impl Driver for Pwm {
    fn check(&self, step: Table<'_>) {
        Duty::check(step, SET);
    }

    fn run<'a>(&'a self, step: Step<'a>) -> DeviceFuture<'a, Value> {
        Box::pin(async move {
            let duty = step.get(SET)?.map(|Duty(duty)| duty);
            let apply = move |output: &mut Output, effect: &Effect| output.apply(duty, effect);
            let percent = step.blocking(&self.output, apply).await?;

            if percent.fract() == 0.0 {
                return Ok((percent as u8).into());
            }
            Ok(percent.into())
        })
    }

    fn open(&self) -> DeviceFuture<'_, ()> {
        Box::pin(async {
            self.with_output(|output| output.apply(None, &Effect::default()))
                .await?;
            Ok(())
        })
    }

    fn advice(&self) -> &'static str {
        "Enable the chip (dtoverlay=pwm-2chan on a Raspberry Pi), and compare `chip` and \
         `channel` with `speakerd devices`."
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Err(failure) = self.with_output(Output::close).await {
                let device = self.name.as_str();
                log::error!(device; "cannot put {device} back to its initial level: {failure}");
            }
        })
    }

    fn is_output(&self) -> bool {
        true
    }

    fn exclusive_hardware(&self) -> Option<String> {
        Some(self.hardware.clone())
    }
}
