//! What kernel drivers offer in sysfs. No sensor is read, as that can take seconds.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::files::{Entry, entries, read_text};
use super::found::{Found, plugin_table, to_identifier};

/// A class of sensors, and the plugin that reads them.
struct SensorClass {
    folder: &'static str,
    plugin: &'static str,
    /// The plugin's setting that chooses a reading.
    setting: &'static str,
    /// Turns a file's name into a value for that setting.
    reading: fn(&str) -> Option<&str>,
}

const HWMON: SensorClass = SensorClass {
    folder: "sys/class/hwmon",
    plugin: "hwmon",
    setting: "attribute",
    reading: hwmon_attribute,
};

const IIO: SensorClass = SensorClass {
    folder: "sys/bus/iio/devices",
    plugin: "iio",
    setting: "channel",
    reading: iio_channel,
};

pub fn hwmon(root: &Path) -> Vec<Found> {
    HWMON.list(root)
}

pub fn iio(root: &Path) -> Vec<Found> {
    IIO.list(root)
}

impl SensorClass {
    fn list(&self, root: &Path) -> Vec<Found> {
        let sensors = entries(root.join(self.folder));
        sensors
            .iter()
            .filter_map(|sensor| self.describe(&sensor.path))
            .collect()
    }

    fn describe(&self, sensor: &Path) -> Option<Found> {
        let driver = read_text(sensor.join("name"))?;
        let files = entries(sensor);
        let mut readings: Vec<&str> = files
            .iter()
            .filter_map(|file| (self.reading)(&file.name))
            .collect();
        readings.sort_unstable();
        readings.dedup();

        let mut settings = json!({ "name": to_identifier(&driver), "driver": driver });
        settings[self.setting] = json!(readings.first()?);
        let toml = plugin_table(self.plugin, settings);
        Some(Found::new(driver, [readings.join(", ")], toml))
    }
}

fn hwmon_attribute(file: &str) -> Option<&str> {
    const TYPES: &[&str] = &["temp", "in", "curr", "power", "energy", "humidity", "fan"];

    let channel = file
        .strip_suffix("_input")
        .or(file.strip_suffix("_average"))?;
    let kind = channel.trim_end_matches(|c: char| c.is_ascii_digit());
    TYPES.contains(&kind).then_some(file)
}

fn iio_channel(file: &str) -> Option<&str> {
    let file = file.strip_prefix("in_")?;
    file.strip_suffix("_input").or(file.strip_suffix("_raw"))
}

pub fn pwm(root: &Path) -> Vec<Found> {
    let chips = entries(root.join("sys/class/pwm"));
    chips.iter().filter_map(describe_pwm_chip).collect()
}

fn describe_pwm_chip(chip: &Entry) -> Option<Found> {
    let channels = read_text(chip.path.join("npwm"))?;
    let details = [format!("{}, with {channels} channels", chip.name)];

    // The hardware's name stays the same when the chips are numbered otherwise.
    let hardware = fs::read_link(chip.path.join("device")).unwrap_or_default();
    let name = hardware.file_name().and_then(|name| name.to_str());
    let name = name.unwrap_or(&chip.name);

    let toml = plugin_table("dimmable-light", json!({ "chip": name, "channel": 0 }));
    Some(Found::new(name, details, toml))
}

pub fn batteries(root: &Path) -> Vec<Found> {
    let mut found = Vec::new();
    for supply in entries(root.join("sys/class/power_supply")) {
        if supply.path.join("capacity").exists() {
            let toml = plugin_table("battery", json!({ "supply": supply.name }));
            found.push(Found::new(supply.name, [], toml));
        }
    }
    found
}

pub fn leds(root: &Path) -> Vec<Found> {
    let mut found = Vec::new();
    for led in entries(root.join("sys/class/leds")) {
        let toml = plugin_table("state-led", json!({ "led": led.name }));
        found.push(Found::new(led.name, [], toml));
    }
    found
}
