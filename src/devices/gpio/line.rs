//! One GPIO line through the kernel's character device, or its twin. These calls block.

use std::fmt;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gpiocdev::line::{Bias, EdgeDetection, Value};
use gpiocdev::{AbiVersion, Chip, Request};
use rustix::io::Errno;

use crate::devices::{Code, Failure, log_simulated};

/// Enough for a push button, and too short to notice.
const DEFAULT_DEBOUNCE: Duration = Duration::from_millis(10);

/// Chips are found by label and lines by name at each opening, as their numbers move between boots.
pub enum Address {
    Name(String),
    Offset { chip: String, offset: u32 },
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "the GPIO line {name}"),
            Self::Offset { chip, offset } => write!(f, "line {offset} of the GPIO chip {chip}"),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Direction {
    Input { debounce: Option<Duration> },
    Output { initial: bool },
}

pub struct Wiring {
    pub address: Address,
    pub direction: Direction,
    pub active_low: bool,
    pub bias: Option<Bias>,
}

pub struct Line {
    device: String,
    wiring: Wiring,
    hold: Hold,
}

enum Hold {
    Released,
    Requested(Arc<Request>),
    Twin(bool),
}

impl Line {
    /// With `twin`, it is simulated, and an input reads that level.
    pub fn new(device: &str, wiring: Wiring, twin: Option<bool>) -> Self {
        let hold = match (twin, wiring.direction) {
            (None, _) => Hold::Released,
            (Some(_), Direction::Output { initial }) => Hold::Twin(initial),
            (Some(level), Direction::Input { .. }) => Hold::Twin(level),
        };
        Self {
            device: device.to_owned(),
            wiring,
            hold,
        }
    }

    pub fn open(&mut self) -> Result<(), Failure> {
        if let Hold::Released = self.hold {
            self.hold = Hold::Requested(Arc::new(self.request()?));
        }
        Ok(())
    }

    pub fn get(&mut self) -> Result<bool, Failure> {
        match self.hold {
            Hold::Twin(level) => Ok(level),
            _ => self.with_request(|request| Ok(request.lone_value()? == Value::Active)),
        }
    }

    pub fn set(&mut self, level: bool) -> Result<(), Failure> {
        let Hold::Twin(present) = &mut self.hold else {
            return self.with_request(|request| request.set_lone_value(level.into()));
        };
        if std::mem::replace(present, level) != level {
            log_simulated(
                &self.device,
                format_args!("{}", if level { "on" } else { "off" }),
            );
        }
        Ok(())
    }

    /// The request to read edges from. A twin has none.
    pub fn edges(&mut self) -> Result<Option<Arc<Request>>, Failure> {
        self.open()?;
        Ok(if let Hold::Requested(request) = &self.hold {
            Some(request.clone())
        } else {
            None
        })
    }

    pub fn close(&mut self) -> Result<(), Failure> {
        let reset = match (self.wiring.direction, &self.hold) {
            (Direction::Output { initial }, Hold::Requested(_) | Hold::Twin(_)) => {
                self.set(initial)
            }
            _ => Ok(()),
        };
        if let Hold::Requested(_) = self.hold {
            self.hold = Hold::Released;
        }
        reset
    }

    fn with_request<R>(
        &mut self,
        act: impl Fn(&Request) -> gpiocdev::Result<R>,
    ) -> Result<R, Failure> {
        // The request dies with its chip, which may have come back since.
        if let Hold::Requested(request) = &self.hold {
            match act(request) {
                Err(error) if errno(&error) == Some(Errno::NODEV) => self.hold = Hold::Released,
                other => return other.map_err(|error| self.failure(&error)),
            }
        }
        let request = Arc::new(self.request()?);
        self.hold = Hold::Requested(request.clone());
        act(&request).map_err(|error| self.failure(&error))
    }

    fn request(&self) -> Result<Request, Failure> {
        let (chip, offset) = self.find()?;
        let mut builder = Request::builder();
        builder
            .on_chip(&chip)
            .with_consumer("speakerd")
            .with_line(offset)
            .with_bias(self.wiring.bias);
        if self.wiring.active_low {
            builder.as_active_low();
        }
        let requested = match self.wiring.direction {
            Direction::Output { initial } => builder.as_output(initial.into()).request(),
            Direction::Input { debounce } => {
                builder.as_input();
                let mut plain = builder.clone();
                let kernel_debounces = || gpiocdev::supports_abi_version(AbiVersion::V2).is_ok();
                if let Some(period) =
                    debounce.or_else(|| kernel_debounces().then_some(DEFAULT_DEBOUNCE))
                {
                    builder.with_debounce_period(period);
                }
                match builder
                    .with_edge_detection(EdgeDetection::BothEdges)
                    .request()
                {
                    Err(error) if errno(&error) == Some(Errno::NXIO) => {
                        log::warn!(
                            "{} can be read but gives no events: {} has no interrupt",
                            self.device,
                            self.wiring.address
                        );
                        plain.request()
                    }
                    other => other,
                }
            }
        };
        requested.map_err(|error| match errno(&error) {
            Some(Errno::BUSY) => {
                let info = Chip::from_path(&chip).and_then(|chip| chip.line_info(offset));
                let holder = info
                    .map(|info| info.consumer)
                    .ok()
                    .filter(|holder| !holder.is_empty());
                let holder = holder.as_deref().unwrap_or("another program");
                Code::Busy.because(format!(
                    "{} cannot be used: {} is held by {holder}.",
                    self.device, self.wiring.address
                ))
            }
            _ => self.failure(&error),
        })
    }

    fn find(&self) -> Result<(PathBuf, u32), Failure> {
        let mut unopened = None;
        for path in gpiocdev::chip::chips().unwrap_or_default() {
            let Ok(chip) =
                Chip::from_path(&path).map_err(|error| unopened = Some((path.clone(), error)))
            else {
                continue;
            };
            let offset = match &self.wiring.address {
                Address::Name(name) => chip.find_line_info(name).map(|line| line.offset),
                Address::Offset {
                    chip: label,
                    offset,
                } => chip
                    .info()
                    .is_ok_and(|info| {
                        (&info.label == label || &info.name == label) && *offset < info.num_lines
                    })
                    .then_some(*offset),
            };
            if let Some(offset) = offset {
                return Ok((path, offset));
            }
        }
        let hint = unopened
            .map(|(path, error)| format!(", and {} cannot be opened ({error})", path.display()));
        let (device, address) = (&self.device, &self.wiring.address);
        Err(Code::Offline.because(format!(
            "{device} is offline: {address} was not found{}.",
            hint.unwrap_or_default()
        )))
    }

    fn failure(&self, error: &gpiocdev::Error) -> Failure {
        let (device, address) = (&self.device, &self.wiring.address);
        match errno(error) {
            Some(Errno::NODEV | Errno::NOENT) => {
                Code::Offline.because(format!("{device} is offline: {address} is gone."))
            }
            Some(other) => Code::Failed.because(format!(
                "{device} failed on {address}: {}.",
                io::Error::from(other)
            )),
            None => Code::Failed.because(format!("{device} failed on {address}: {error}")),
        }
    }
}

fn errno(error: &gpiocdev::Error) -> Option<Errno> {
    match error {
        gpiocdev::Error::Os(errno) | gpiocdev::Error::Uapi(_, gpiocdev_uapi::Error::Os(errno)) => {
            Some(Errno::from_raw_os_error(errno.0))
        }
        _ => None,
    }
}
