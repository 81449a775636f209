//! `kind = "i2c"`: one chip on a bus.

use std::io;
use std::sync::Arc;

use embedded_hal::i2c::{I2c as _, Operation};
use linux_embedded_hal::I2cdev;
use linux_embedded_hal::i2cdev::core::I2CDevice;
use linux_embedded_hal::i2cdev::linux::{LinuxI2CDevice, LinuxI2CError};
use rustix::io::Errno;
use serde_json::Value;

use super::transfer::{self, Twin};
use super::{Code, Declaration, Driver, Effect, Failure, Kind, Pending, Step};
use crate::config::Table;
use crate::system::Blocking;

pub const KIND: Kind = Kind {
    name: "i2c",
    settings: &["bus", "address"],
    verbs: &["write", "read", "pause"],
    build,
};

/// The longest block that SMBus moves.
const SMBUS_BLOCK: usize = 32;

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let bus = declaration
        .settings
        .need_at("bus")
        .and_then(|field| field.within(0..=u16::MAX));
    let address = declaration
        .settings
        .need_at("address")
        .and_then(|field| field.within(0x03..=0x77));
    let twin = Twin::read(declaration);
    let (bus, address) = (bus?, address?);
    let chip = Chip {
        device: declaration.name.to_owned(),
        bus,
        address,
        twin: declaration.simulated.then_some(twin),
    };
    Some(Arc::new(I2c {
        name: declaration.name.to_owned(),
        shares: format!("I2C address {address:#04x} on bus {bus}"),
        chip: Blocking::new(chip),
    }))
}

struct I2c {
    name: String,
    shares: String,
    chip: Blocking<Chip>,
}

impl Driver for I2c {
    fn check(&self, step: Table<'_>) {
        transfer::check(step);
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move { transfer::run(&step, &self.chip, Chip::transact).await })
    }

    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async {
            let answered = self.chip.run(|chip| match chip.twin {
                Some(_) => Ok(()),
                None => knock(chip.bus, chip.address).map_err(|error| chip.explain(&error).0),
            });
            answered
                .await
                .map_err(|error| Failure::blocked(&self.name, error))?
        })
    }

    fn shares(&self) -> Option<String> {
        Some(self.shares.clone())
    }
}

struct Chip {
    device: String,
    bus: u16,
    address: u8,
    twin: Option<Twin>,
}

impl Chip {
    fn transact(
        &mut self,
        write: &[u8],
        count: usize,
        effect: &Effect,
    ) -> Result<Vec<u8>, Failure> {
        let changes = !write.is_empty();
        if changes {
            effect.begin()?;
        }
        self.transfer(write, count).map_err(|error| {
            let (failure, untouched) = self.explain(&error);
            if changes && untouched {
                effect.retract();
            }
            failure
        })
    }

    /// The bus is opened for each step: that costs microseconds, and follows an adapter or a driver that came or went.
    fn transfer(&mut self, write: &[u8], count: usize) -> io::Result<Vec<u8>> {
        if let Some(twin) = &mut self.twin {
            return Ok(twin.transfer(write, count));
        }
        let mut bus = I2cdev::new(format!("/dev/i2c-{}", self.bus))?;
        let mut read = vec![0; count];
        let mut operations = Vec::new();
        operations.extend((!write.is_empty()).then_some(Operation::Write(write)));
        operations.extend((count > 0).then_some(Operation::Read(&mut read)));
        let Err(error) = bus.transaction(self.address, &mut operations) else {
            return Ok(read);
        };
        let error = match error.inner() {
            LinuxI2CError::Errno(errno) => io::Error::from_raw_os_error(*errno),
            LinuxI2CError::Io(error) => error
                .raw_os_error()
                .map_or(error.kind().into(), io::Error::from_raw_os_error),
        };
        if Errno::from_io_error(&error) == Some(Errno::OPNOTSUPP) {
            smbus(&mut bus, write, count)
        } else {
            Err(error)
        }
    }

    /// The failure, and whether it proves that the chip got nothing.
    fn explain(&self, error: &io::Error) -> (Failure, bool) {
        let Self {
            device,
            bus,
            address,
            ..
        } = self;
        let silent =
            format!("{device} is offline: nothing answers at {address:#04x} on I2C bus {bus}.");
        let (code, sentence, untouched) = match Errno::from_io_error(error) {
            Some(Errno::NOENT) => (
                Code::Offline,
                format!("{device} is offline: there is no I2C bus {bus}."),
                true,
            ),
            Some(Errno::NXIO | Errno::NODEV) => (Code::Offline, silent, true),
            // A Raspberry Pi reports this for a refused address and for a refused later byte alike.
            Some(Errno::REMOTEIO) => (Code::Offline, silent, false),
            Some(Errno::BUSY) => {
                let advice = "Read it through that driver, with a device of the kind sysfs.";
                (
                    Code::Failed,
                    format!(
                        "A kernel driver owns {device} at {address:#04x} on I2C bus {bus}. {advice}"
                    ),
                    true,
                )
            }
            other => {
                let untouched = matches!(other, Some(Errno::ACCESS | Errno::PERM))
                    || error.kind() == io::ErrorKind::Unsupported;
                (
                    Code::Failed,
                    format!("{device} failed on I2C bus {bus}: {error}."),
                    untouched,
                )
            }
        };
        (code.because(sentence), untouched)
    }
}

/// Finds out whether a chip answers, and sends it no data. `EBUSY` means that a kernel driver owns the address.
pub fn knock(bus: u16, address: u8) -> io::Result<()> {
    let mut chip = LinuxI2CDevice::new(format!("/dev/i2c-{bus}"), address.into())?;
    // An empty write can lock some EEPROMs, and a read can stall chips that only listen.
    if !matches!(address, 0x30..=0x37 | 0x50..=0x5F) {
        match chip.smbus_write_quick(false).map_err(io::Error::from) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::OPNOTSUPP) => {}
            answered => return answered,
        }
    }
    Ok(chip.smbus_read_byte().map(drop)?)
}

/// The SMBus call that puts the same bytes on the wire, for adapters that offer nothing else.
fn smbus(chip: &mut LinuxI2CDevice, write: &[u8], count: usize) -> io::Result<Vec<u8>> {
    let nothing = |()| Vec::new();
    let read = match (write, count) {
        ([], 1) => chip.smbus_read_byte().map(|byte| vec![byte]),
        (&[byte], 0) => chip.smbus_write_byte(byte).map(nothing),
        (&[register], 1) => chip.smbus_read_byte_data(register).map(|byte| vec![byte]),
        (&[register], 2) => chip
            .smbus_read_word_data(register)
            .map(|word| word.to_le_bytes().to_vec()),
        (&[register], ..=SMBUS_BLOCK) => chip.smbus_read_i2c_block_data(register, count as u8),
        (&[register, byte], 0) => chip.smbus_write_byte_data(register, byte).map(nothing),
        (&[register, low, high], 0) => chip
            .smbus_write_word_data(register, u16::from_le_bytes([low, high]))
            .map(nothing),
        ([register, block @ ..], 0) if block.len() <= SMBUS_BLOCK => chip
            .smbus_write_i2c_block_data(*register, block)
            .map(nothing),
        _ => {
            let reason = "its adapter speaks only SMBus, which has no transfer of this shape";
            return Err(io::Error::new(io::ErrorKind::Unsupported, reason));
        }
    }?;
    if read.len() == count {
        Ok(read)
    } else {
        Err(io::Error::other(
            "the chip sent fewer bytes than were asked for",
        ))
    }
}
