//! What kernel drivers offer in sysfs. No sensor is read, as that can take seconds.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{Found, entries, identifier, plugin, read};

const HWMON_TYPES: &[&str] = &["temp", "in", "curr", "power", "energy", "humidity", "fan"];

pub fn pwm(root: &Path) -> Vec<Found> {
    let describe = |(number, path): (String, std::path::PathBuf)| {
        let hardware = fs::read_link(path.join("device")).ok();
        let name = hardware
            .and_then(|hardware| Some(hardware.file_name()?.to_str()?.to_owned()))
            .unwrap_or(number.clone());
        let details = [format!(
            "{number}, with {} channels",
            read(path.join("npwm"))?
        )];
        Some(Found::new(
            &name,
            details,
            plugin("dimmable-light", json!({ "chip": name, "channel": 0 })),
        ))
    };
    entries(root.join("sys/class/pwm"))
        .into_iter()
        .filter_map(describe)
        .collect()
}

pub fn hwmon(root: &Path) -> Vec<Found> {
    let reading = |file: &str| {
        let channel = file
            .strip_suffix("_input")
            .or_else(|| file.strip_suffix("_average"))?;
        HWMON_TYPES
            .contains(&channel.trim_end_matches(|c: char| c.is_ascii_digit()))
            .then(|| file.to_owned())
    };
    sensors(&root.join("sys/class/hwmon"), "hwmon", "attribute", reading)
}

pub fn iio(root: &Path) -> Vec<Found> {
    let channel = |file: &str| {
        let file = file.strip_prefix("in_")?;
        file.strip_suffix("_input")
            .or_else(|| file.strip_suffix("_raw"))
            .map(str::to_owned)
    };
    sensors(&root.join("sys/bus/iio/devices"), "iio", "channel", channel)
}

/// `reading` turns a file's name into a value for the plugin's `setting`.
fn sensors(
    class: &Path,
    plugin_name: &str,
    setting: &str,
    reading: impl Fn(&str) -> Option<String>,
) -> Vec<Found> {
    let describe = |(_, path): (_, std::path::PathBuf)| {
        let driver = read(path.join("name"))?;
        let mut readings: Vec<String> = entries(&path)
            .iter()
            .filter_map(|(file, _)| reading(file))
            .collect();
        readings.sort();
        readings.dedup();
        let settings =
            json!({ "name": identifier(&driver), "driver": driver, setting: readings.first()? });
        Some(Found::new(
            driver,
            [readings.join(", ")],
            plugin(plugin_name, settings),
        ))
    };
    entries(class).into_iter().filter_map(describe).collect()
}

pub fn batteries(root: &Path) -> Vec<Found> {
    let supplies = entries(root.join("sys/class/power_supply")).into_iter();
    let batteries = supplies.filter(|(_, path)| path.join("capacity").exists());
    batteries
        .map(|(name, _)| Found::new(&name, [], plugin("battery", json!({ "supply": name }))))
        .collect()
}

pub fn leds(root: &Path) -> Vec<Found> {
    let leds = entries(root.join("sys/class/leds")).into_iter();
    leds.map(|(name, _)| Found::new(&name, [], plugin("state-led", json!({ "led": name }))))
        .collect()
}
