//! `kind = "spi"`: one chip behind a chip select, through spidev.

use std::io;
use std::sync::Arc;

use linux_embedded_hal::spidev::{SpiModeFlags, Spidev, SpidevOptions, SpidevTransfer};
use rustix::io::Errno;
use serde_json::Value;

use super::step::{Bytes, Operand};
use super::transfer::{self, Twin};
use super::{Code, Declaration, Driver, Effect, Failure, Kind, Pending, Step};
use crate::config::Table;
use crate::system::Blocking;

pub const KIND: Kind = Kind {
    name: "spi",
    settings: &["bus", "select", "speed", "mode"],
    verbs: &["write", "read", "pause", "exchange"],
    build,
};

/// In hertz. Nearly every chip takes it, even over jumper wires.
const DEFAULT_SPEED: u32 = 1_000_000;

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let settings = declaration.settings;
    let bus = settings
        .need_at("bus")
        .and_then(|field| field.within(0..=u16::MAX));
    let select = settings.within("select", 0..=u8::MAX).unwrap_or(0);
    let speed = settings
        .within("speed", 1000..=250_000_000)
        .unwrap_or(DEFAULT_SPEED);
    let mode = SpiModeFlags::from_bits_truncate(settings.within("mode", 0..=3).unwrap_or(0));
    let twin = Twin::read(declaration);
    let path = format!("/dev/spidev{}.{select}", bus?);
    let chip = Chip {
        device: declaration.name.to_owned(),
        path: path.clone(),
        options: SpidevOptions::new()
            .bits_per_word(8)
            .max_speed_hz(speed)
            .mode(mode)
            .build(),
        twin: declaration.simulated.then_some(twin),
    };
    Some(Arc::new(Spi {
        name: declaration.name.to_owned(),
        path,
        chip: Blocking::new(chip),
    }))
}

struct Spi {
    name: String,
    path: String,
    chip: Blocking<Chip>,
}

impl Driver for Spi {
    fn check(&self, step: Table<'_>) {
        if step.has("exchange") {
            step.forbid(&["write", "read", "pause"], "does not go with `exchange`");
            Bytes::check(step, "exchange");
        } else {
            transfer::check(step);
        }
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            if let Some(Bytes(bytes)) = step.get("exchange")? {
                let exchange =
                    move |chip: &mut Chip, effect: &Effect| chip.exchange(&bytes, effect);
                return step.blocking(&self.chip, exchange).await.map(Value::from);
            }
            transfer::run(&step, &self.chip, Chip::transfer).await
        })
    }

    /// SPI has no acknowledgement, so this finds the bus but cannot tell whether a chip is on it.
    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async {
            let opened = self.chip.run(|chip| {
                if chip.twin.is_some() {
                    Ok(())
                } else {
                    chip.open().map(drop)
                }
            });
            opened
                .await
                .map_err(|error| Failure::blocked(&self.name, error))?
        })
    }

    fn shares(&self) -> Option<String> {
        Some(self.path.clone())
    }
}

struct Chip {
    device: String,
    path: String,
    options: SpidevOptions,
    twin: Option<Twin>,
}

impl Chip {
    /// Opened for each step, which follows a bus that came or went, and undoes another program's speed and mode.
    fn open(&self) -> Result<Spidev, Failure> {
        let mut bus = Spidev::open(&self.path).map_err(|error| self.failure(&error))?;
        bus.configure(&self.options)
            .map_err(|error| self.failure(&error))?;
        Ok(bus)
    }

    /// The chip stays selected from the first byte written to the last one read.
    fn transfer(
        &mut self,
        write: &[u8],
        count: usize,
        effect: &Effect,
    ) -> Result<Vec<u8>, Failure> {
        let begin = || {
            if write.is_empty() {
                Ok(())
            } else {
                effect.begin()
            }
        };
        if let Some(twin) = &mut self.twin {
            return begin().map(|()| twin.transfer(write, count));
        }
        let bus = self.open()?;
        let mut read = vec![0; count];
        let mut parts = Vec::new();
        parts.extend((!write.is_empty()).then(|| SpidevTransfer::write(write)));
        parts.extend((count > 0).then(|| SpidevTransfer::read(&mut read)));
        begin()?;
        bus.transfer_multiple(&mut parts)
            .map_err(|error| self.failure(&error))?;
        Ok(read)
    }

    /// Full duplex: one byte comes back for each that goes out.
    fn exchange(&mut self, write: &[u8], effect: &Effect) -> Result<Vec<u8>, Failure> {
        if self.twin.is_some() {
            return self.transfer(write, write.len(), effect);
        }
        let bus = self.open()?;
        let mut read = vec![0; write.len()];
        effect.begin()?;
        bus.transfer(&mut SpidevTransfer::read_write(write, &mut read))
            .map_err(|error| self.failure(&error))?;
        Ok(read)
    }

    fn failure(&self, error: &io::Error) -> Failure {
        let Self { device, path, .. } = self;
        match Errno::from_io_error(error) {
            Some(Errno::NOENT | Errno::NODEV | Errno::NXIO | Errno::SHUTDOWN) => {
                Code::Offline.because(format!("{device} is offline: there is no {path}."))
            }
            Some(Errno::MSGSIZE) => Code::Failed.because(format!(
                "{device} failed: the transfer is longer than spidev.bufsiz allows."
            )),
            _ => Code::Failed.because(format!("{device} failed on {path}: {error}.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::tools::tests::Rig;

    const ADC: &str = r#"
        [device.adc]
        kind = "spi"
        bus = 60000
        select = 1
        twin = [{ write = [0x01, 0x80], read = [0xFF, 0xFA, 0x9A] }]
        [[tool]]
        name = "sample"
        description = "Sample."
        steps = [{ device = "adc", exchange = [0x01, 0x80, 0x00], as = "raw" }]
        result.count = "{{ bits(u16be(raw, 1), 0, 10) }}"
    "#;

    #[tokio::test]
    async fn an_exchange_returns_a_byte_for_each_one_sent() {
        assert_eq!(
            Rig::new(ADC).call("sample", json!({})).await,
            json!({ "count": 666 })
        );
    }

    #[tokio::test]
    async fn a_missing_bus_is_offline_and_untouched() {
        let error = "adc is offline: there is no /dev/spidev60000.1.";
        assert_eq!(
            Rig::load(ADC, false)
                .unwrap()
                .call("sample", json!({}))
                .await,
            json!({ "ok": false, "code": "offline", "outcome": "not_run", "error": error })
        );
    }
}
