//! One GPIO line, through the kernel's character device or as a twin. These calls block.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gpiocdev::line::{EdgeDetection, Value};
use gpiocdev::request::Builder;
use gpiocdev::{AbiVersion, Chip, Request};
use rustix::io::Errno;

use super::settings::{Address, Direction, Wiring};
use crate::devices::{Code, Failure, log_simulated};

/// Enough for a push button, and too short to notice.
const DEFAULT_DEBOUNCE: Duration = Duration::from_millis(10);

/// One line. It is requested from the kernel when it is first used.
pub struct Line {
    device: String,
    wiring: Wiring,
    handle: Handle,
}

enum Handle {
    Released,
    Requested(Arc<Request>),
    /// With the level of a simulated output.
    Twin(bool),
}

impl Line {
    pub fn new(device: &str, wiring: Wiring, is_simulated: bool) -> Self {
        let handle = if is_simulated {
            Handle::Twin(wiring.initial_level().unwrap_or(false))
        } else {
            Handle::Released
        };

        Self {
            device: device.to_owned(),
            wiring,
            handle,
        }
    }

    pub fn open(&mut self) -> Result<(), Failure> {
        if let Handle::Released = self.handle {
            self.handle = Handle::Requested(Arc::new(self.request()?));
        }
        Ok(())
    }

    pub fn get(&mut self) -> Result<bool, Failure> {
        match self.handle {
            Handle::Twin(level) => Ok(level),
            _ => self.with_request(|request| Ok(request.lone_value()? == Value::Active)),
        }
    }

    pub fn set(&mut self, level: bool) -> Result<(), Failure> {
        let Handle::Twin(present) = &mut self.handle else {
            return self.with_request(|request| request.set_lone_value(level.into()));
        };

        if *present != level {
            *present = level;
            let word = if level { "on" } else { "off" };
            log_simulated(&self.device, format_args!("{word}"));
        }
        Ok(())
    }

    /// The request to read edges from. A twin has none.
    pub fn edges(&mut self) -> Result<Option<Arc<Request>>, Failure> {
        self.open()?;
        match &self.handle {
            Handle::Requested(request) => Ok(Some(request.clone())),
            _ => Ok(None),
        }
    }

    /// Puts an output that is open back to its initial level.
    pub fn reset(&mut self) -> Result<(), Failure> {
        match (&self.handle, self.wiring.initial_level()) {
            (Handle::Released, _) | (_, None) => Ok(()),
            (_, Some(initial)) => self.set(initial),
        }
    }

    /// Resets the line, and gives it back to the kernel.
    pub fn close(&mut self) -> Result<(), Failure> {
        let reset = self.reset();
        if let Handle::Requested(_) = self.handle {
            self.handle = Handle::Released;
        }
        reset
    }

    fn with_request<R>(
        &mut self,
        act: impl Fn(&Request) -> gpiocdev::Result<R>,
    ) -> Result<R, Failure> {
        // The request dies with its chip, which may have come back since.
        if let Handle::Requested(request) = &self.handle {
            match act(request) {
                Err(error) if errno(&error) == Some(Errno::NODEV) => self.handle = Handle::Released,
                other => return other.map_err(|error| self.failure(&error)),
            }
        }

        let request = Arc::new(self.request()?);
        self.handle = Handle::Requested(request.clone());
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
            Direction::Input { debounce } => self.request_input(builder, debounce),
        };
        requested.map_err(|error| match errno(&error) {
            Some(Errno::BUSY) => self.held_by_another(&chip, offset),
            _ => self.failure(&error),
        })
    }

    /// Requests an input with its edges, or without them if the line has no interrupt.
    fn request_input(
        &self,
        mut builder: Builder,
        debounce: Option<Duration>,
    ) -> gpiocdev::Result<Request> {
        builder.as_input();
        let mut without_edges = builder.clone();

        let kernel_debounces = || gpiocdev::supports_abi_version(AbiVersion::V2).is_ok();
        if let Some(period) = debounce.or_else(|| kernel_debounces().then_some(DEFAULT_DEBOUNCE)) {
            builder.with_debounce_period(period);
        }
        builder.with_edge_detection(EdgeDetection::BothEdges);

        match builder.request() {
            Err(error) if errno(&error) == Some(Errno::NXIO) => {
                log::warn!(
                    "{} can be read but gives no events: {} has no interrupt",
                    self.device,
                    self.wiring.address
                );
                without_edges.request()
            }
            other => other,
        }
    }

    /// Finds the line's chip and its offset there.
    fn find(&self) -> Result<(PathBuf, u32), Failure> {
        let mut unopened = None;
        for path in gpiocdev::chip::chips().unwrap_or_default() {
            match Chip::from_path(&path) {
                Ok(chip) => {
                    if let Some(offset) = offset_on(&chip, &self.wiring.address) {
                        return Ok((path, offset));
                    }
                }
                Err(error) => unopened = Some((path, error)),
            }
        }

        let missing = format!(
            "{} is offline: {} was not found",
            self.device, self.wiring.address
        );
        let Some((path, error)) = unopened else {
            return Err(Code::Offline.because(format!("{missing}.")));
        };
        let sentence = format!(
            "{missing}, and {} cannot be opened ({error}).",
            path.display()
        );
        Err(with_advice(Code::Offline.because(sentence), &error))
    }

    fn held_by_another(&self, chip: &Path, offset: u32) -> Failure {
        let info = Chip::from_path(chip).and_then(|chip| chip.line_info(offset));
        let holder = match &info {
            Ok(info) if !info.consumer.is_empty() => &info.consumer,
            _ => "another program",
        };
        Code::Busy.because(format!(
            "{} cannot be used: {} is held by {holder}.",
            self.device, self.wiring.address
        ))
    }

    fn failure(&self, error: &gpiocdev::Error) -> Failure {
        let device = &self.device;
        let address = &self.wiring.address;

        let failure = match errno(error) {
            Some(Errno::NODEV | Errno::NOENT) => {
                Code::Offline.because(format!("{device} is offline: {address} is gone."))
            }
            Some(other) => {
                let cause = io::Error::from(other);
                Code::Failed.because(format!("{device} failed on {address}: {cause}."))
            }
            None => Code::Failed.because(format!("{device} failed on {address}: {error}")),
        };
        with_advice(failure, error)
    }
}

fn offset_on(chip: &Chip, address: &Address) -> Option<u32> {
    match address {
        Address::Name(name) => Some(chip.find_line_info(name)?.offset),
        Address::Offset {
            chip: label,
            offset,
        } => {
            let info = chip.info().ok()?;
            let is_that_chip = info.label == *label || info.name == *label;
            (is_that_chip && *offset < info.num_lines).then_some(*offset)
        }
    }
}

fn with_advice(failure: Failure, cause: &gpiocdev::Error) -> Failure {
    match errno(cause) {
        Some(errno) => failure.with_advice_for(&errno.into()),
        None => failure,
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
