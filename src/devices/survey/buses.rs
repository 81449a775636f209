//! I2C and SPI buses.

use std::fs::OpenOptions;
use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use rustix::io::Errno;
use serde_json::json;

use super::files::{entries, read_text};
use super::found::{Found, plugin_table, toml_table};
use crate::devices::i2c::probe_address;

/// Where each plugin's chip is usually found.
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
/// The plugins that have no `address`, as their chip has only one.
const FIXED_ADDRESS: &[&str] = &["aht20", "scd4x"];
const EXAMPLE_ADDRESS: u8 = 0x44;

pub fn i2c(root: &Path) -> Vec<Found> {
    let nodes = entries(root.join("dev"));
    nodes
        .iter()
        .filter_map(|node| describe_i2c_bus(root, &node.name))
        .collect()
}

fn describe_i2c_bus(root: &Path, node: &str) -> Option<Found> {
    let bus: u16 = node.strip_prefix("i2c-")?.parse().ok()?;
    let adapter = read_text(root.join("sys/class/i2c-dev").join(node).join("name"));
    let mut details = Vec::from_iter(adapter);

    for chip in entries(root.join("sys/bus/i2c/devices")) {
        if let Some(address) = chip.name.strip_prefix(&format!("{bus}-00"))
            && let Some(name) = read_text(chip.path.join("name"))
        {
            details.push(format!(
                "0x{address} belongs to the kernel's driver for {name}"
            ));
        }
    }
    details.push(format!(
        "to find its chips: speakerd devices --probe-i2c {bus}"
    ));

    let toml = i2c_device_table(bus, EXAMPLE_ADDRESS);
    Some(Found::new(format!("/dev/{node}"), details, toml))
}

fn i2c_device_table(bus: u16, address: u8) -> String {
    let settings = json!({ "kind": "i2c", "bus": bus, "address": address });
    toml_table("[device.chip]", &settings)
}

/// Tries every address of a bus. That can upset a chip that does not expect it.
pub fn probe_i2c(bus: u16) -> io::Result<Vec<Found>> {
    let path = format!("/dev/i2c-{bus}");
    if let Err(error) = OpenOptions::new().read(true).write(true).open(&path) {
        let message = format!("cannot open {path}: {error}");
        return Err(io::Error::new(error.kind(), message));
    }

    let mut found = Vec::new();
    for address in 0x08..=0x77 {
        match probe_address(bus, address) {
            Ok(()) => found.push(describe_chip(bus, address)),
            Err(error) if Errno::from_io_error(&error) == Some(Errno::BUSY) => {
                let advice = "a kernel driver owns it; a sensor is then read through hwmon or IIO";
                let name = format!("{address:#04x}");
                found.push(Found::new(name, [advice.to_owned()], String::new()));
            }
            Err(_) => {}
        }
    }
    Ok(found)
}

/// Describes a chip that answered, by the plugins for its address.
pub(super) fn describe_chip(bus: u16, address: u8) -> Found {
    let name = format!("{address:#04x}");
    let plugins: Vec<&str> = USUAL_ADDRESSES
        .iter()
        .filter(|(_, addresses)| addresses.contains(&address))
        .map(|(plugin, _)| *plugin)
        .collect();
    let Some(likeliest) = plugins.first() else {
        return Found::new(name, [], i2c_device_table(bus, address));
    };

    let mut settings = json!({ "bus": bus });
    if !FIXED_ADDRESS.contains(likeliest) {
        settings["address"] = address.into();
    }
    let details = format!("the plugins for this address: {}", plugins.join(", "));
    Found::new(name, [details], plugin_table(likeliest, settings))
}

pub fn spi(root: &Path) -> Vec<Found> {
    let nodes = entries(root.join("dev"));
    nodes
        .iter()
        .filter_map(|node| describe_spi_node(&node.name))
        .collect()
}

fn describe_spi_node(node: &str) -> Option<Found> {
    let (bus, select) = node.strip_prefix("spidev")?.split_once('.')?;
    let bus: u16 = bus.parse().ok()?;
    let select: u8 = select.parse().ok()?;

    let settings = json!({ "kind": "spi", "bus": bus, "select": select });
    let toml = toml_table("[device.chip]", &settings);
    Some(Found::new(format!("/dev/{node}"), [], toml))
}
