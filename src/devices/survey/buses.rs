//! I2C and SPI buses.

use std::fs::OpenOptions;
use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use rustix::io::Errno;
use serde_json::json;

use super::{Found, entries, plugin, read, table};
use crate::devices::i2c::knock;

/// Where each plugin's chip is usually found. One with a single address has no setting for it.
const USUAL_ADDRESSES: &[(&str, RangeInclusive<u8>)] = &[
    ("bh1750", 0x23..=0x23),
    ("aht20", 0x38..=0x38),
    ("sht3x", 0x44..=0x45),
    ("sht4x", 0x44..=0x46),
    ("ina219", 0x40..=0x45),
    ("pca9685", 0x40..=0x43),
    ("lm75", 0x48..=0x4F),
    ("tmp102", 0x48..=0x4B),
    ("ads1115", 0x48..=0x4B),
    ("bh1750", 0x5C..=0x5C),
    ("scd4x", 0x62..=0x62),
    ("bme280", 0x76..=0x77),
    ("bmp280", 0x76..=0x77),
];

pub fn i2c(root: &Path) -> Vec<Found> {
    let chips = entries(root.join("sys/bus/i2c/devices"));
    let describe = |(node, _): (String, _)| {
        let bus: u16 = node.strip_prefix("i2c-")?.parse().ok()?;
        let owned = chips.iter().filter_map(|(name, path)| {
            let address = name.strip_prefix(&format!("{bus}-00"))?;
            Some(format!(
                "0x{address} belongs to the kernel's driver for {}",
                read(path.join("name"))?
            ))
        });
        let adapter = read(root.join("sys/class/i2c-dev").join(&node).join("name"));
        let details = adapter.into_iter().chain(owned).chain([format!(
            "to find its chips: speakerd devices --probe-i2c {bus}"
        )]);
        Some(Found::new(
            format!("/dev/{node}"),
            details,
            raw_chip(bus, 0x44),
        ))
    };
    entries(root.join("dev"))
        .into_iter()
        .filter_map(describe)
        .collect()
}

fn raw_chip(bus: u16, address: u8) -> String {
    table(
        "[device.chip]",
        &json!({ "kind": "i2c", "bus": bus, "address": address }),
    )
}

/// Knocks at every address, which can upset a chip that does not expect it.
pub fn probe_i2c(bus: u16) -> io::Result<Vec<Found>> {
    let path = format!("/dev/i2c-{bus}");
    let opened = OpenOptions::new().read(true).write(true).open(&path);
    opened.map_err(|error| io::Error::new(error.kind(), format!("cannot open {path}: {error}")))?;
    let probe = |address| match knock(bus, address) {
        Ok(()) => Some(answered(bus, address)),
        Err(error) if Errno::from_io_error(&error) == Some(Errno::BUSY) => {
            let advice = "a kernel driver owns it; a sensor is then read through hwmon or IIO";
            Some(Found::new(
                format!("{address:#04x}"),
                [advice.to_owned()],
                String::new(),
            ))
        }
        Err(_) => None,
    };
    Ok((0x08..=0x77).filter_map(probe).collect())
}

pub(super) fn answered(bus: u16, address: u8) -> Found {
    let fitting = USUAL_ADDRESSES
        .iter()
        .filter(|(_, addresses)| addresses.contains(&address));
    let plugins: Vec<&str> = fitting.map(|(name, _)| *name).collect();
    let toml = match plugins.first() {
        Some(name @ (&"aht20" | &"scd4x")) => plugin(name, json!({ "bus": bus })),
        Some(name) => plugin(name, json!({ "bus": bus, "address": address })),
        None => raw_chip(bus, address),
    };
    let details = (!plugins.is_empty())
        .then(|| format!("the plugins for this address: {}", plugins.join(", ")));
    Found::new(format!("{address:#04x}"), details, toml)
}

pub fn spi(root: &Path) -> Vec<Found> {
    let describe = |(node, _): (String, _)| {
        let (bus, select) = node.strip_prefix("spidev")?.split_once('.')?;
        let settings = json!({ "kind": "spi", "bus": bus.parse::<u16>().ok()?, "select": select.parse::<u8>().ok()? });
        Some(Found::new(
            format!("/dev/{node}"),
            [],
            table("[device.chip]", &settings),
        ))
    };
    entries(root.join("dev"))
        .into_iter()
        .filter_map(describe)
        .collect()
}
