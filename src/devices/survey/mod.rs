//! Finds out what this board has, for `speakerd devices` and `init`. It only looks, and its calls block.

mod buses;
mod classes;
mod lines;
mod players;
mod sound;

use std::fs;
use std::path::{Path, PathBuf};

pub use buses::probe_i2c;
use serde::Serialize;
use serde_json::{Value, json};
pub use sound::{Card, cards};

use crate::config::toml_lines;

#[derive(Serialize)]
pub struct Section {
    pub key: &'static str,
    #[serde(skip)]
    pub title: &'static str,
    pub found: Vec<Found>,
}

#[derive(Debug, Serialize)]
pub struct Found {
    pub name: String,
    pub details: Vec<String>,
    /// Configuration that uses it. Empty where it is of no use as it stands.
    pub toml: String,
}

impl Found {
    fn new(
        name: impl Into<String>,
        details: impl IntoIterator<Item = String>,
        toml: String,
    ) -> Self {
        Self {
            name: name.into(),
            details: details.into_iter().collect(),
            toml,
        }
    }

    fn unreadable(path: &Path, error: impl std::fmt::Display) -> Self {
        Self::new(
            path.display().to_string(),
            [format!("cannot be opened: {error}; try sudo")],
            String::new(),
        )
    }
}

pub async fn everything() -> Vec<Section> {
    let root = Path::new("/");
    let sections = [
        (
            "sound",
            "Sound cards",
            cards().iter().map(sound::describe).collect(),
        ),
        ("gpio", "GPIO chips", lines::gpio()),
        ("i2c", "I2C buses", buses::i2c(root)),
        ("spi", "SPI buses", buses::spi(root)),
        ("pwm", "PWM chips", classes::pwm(root)),
        ("hwmon", "Sensors with a hwmon driver", classes::hwmon(root)),
        ("iio", "Sensors with an IIO driver", classes::iio(root)),
        ("battery", "Batteries", classes::batteries(root)),
        ("leds", "LEDs", classes::leds(root)),
        ("input", "Input devices", lines::inputs()),
        ("mpris", "MPRIS players", players::find().await),
    ];
    sections
        .into_iter()
        .map(|(key, title, found)| Section { key, title, found })
        .collect()
}

pub fn board_model() -> Option<String> {
    #[cfg(feature = "raspberry-pi")]
    if let Ok(pi) = rppal::system::DeviceInfo::new() {
        return Some(format!("{} ({})", pi.model(), pi.soc()));
    }
    read("/proc/device-tree/model".into()).or_else(|| read("/sys/class/dmi/id/product_name".into()))
}

fn read(path: PathBuf) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.trim_end_matches('\0').trim().to_owned()).filter(|text| !text.is_empty())
}

/// A folder's entries by name, with 2 before 10.
fn entries(folder: impl AsRef<Path>) -> Vec<(String, PathBuf)> {
    let listed = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> = listed
        .map(|entry| {
            (
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            )
        })
        .collect();
    entries.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    entries
}

/// A name from the kernel, made fit to name a device or a tool.
fn identifier(name: &str) -> String {
    let words: Vec<&str> = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let name: String = words.join("_").to_lowercase().chars().take(32).collect();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name
    } else {
        format!("chip_{name}")
    }
}

fn table(header: &str, members: &Value) -> String {
    format!(
        "{header}\n{}",
        members.as_object().map(toml_lines).unwrap_or_default()
    )
}

fn plugin(name: &str, mut settings: Value) -> String {
    if let Some(settings) = settings.as_object_mut() {
        settings.shift_insert(0, "use".into(), json!(name));
    }
    table("[[plugin]]", &settings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::tests::Rig;

    #[test]
    fn what_a_board_has_is_listed_with_toml_that_loads() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("dev/i2c-10", ""),
            ("dev/i2c-2", ""),
            ("sys/class/i2c-dev/i2c-2/name", "bcm2835 (i2c@7e804000)\n"),
            ("sys/bus/i2c/devices/2-001a/name", "wm8960\n"),
            ("dev/spidev0.1", ""),
            ("sys/class/pwm/pwmchip0/npwm", "2\n"),
            ("sys/class/hwmon/hwmon0/name", "1-wire \"probe\"\n"),
            ("sys/class/hwmon/hwmon0/temp1_input", "51000\n"),
            ("sys/class/hwmon/hwmon0/temp1_max", "80000\n"),
            ("sys/bus/iio/devices/iio:device0/name", "ads1015\n"),
            (
                "sys/bus/iio/devices/iio:device0/in_voltage0-voltage1_raw",
                "7\n",
            ),
            ("sys/class/power_supply/axp20x-battery/capacity", "80\n"),
            ("sys/class/power_supply/axp20x-usb/online", "1\n"),
            ("sys/class/leds/green:status/brightness", "0\n"),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let lists = [
            buses::i2c,
            buses::spi,
            classes::pwm,
            classes::hwmon,
            classes::iio,
            classes::batteries,
            classes::leds,
        ];
        let found: Vec<Found> = lists.iter().flat_map(|list| list(root.path())).collect();
        let names: Vec<&str> = found.iter().map(|found| found.name.as_str()).collect();
        assert_eq!(
            names,
            [
                "/dev/i2c-2",
                "/dev/i2c-10",
                "/dev/spidev0.1",
                "pwmchip0",
                "1-wire \"probe\"",
                "ads1015",
                "axp20x-battery",
                "green:status"
            ]
        );
        assert_eq!(
            found[0].details[..2],
            [
                "bcm2835 (i2c@7e804000)",
                "0x1a belongs to the kernel's driver for wm8960"
            ]
        );
        assert_eq!(found[4].details, ["temp1_input"]);
        for found in found {
            assert!(
                Rig::new(&found.toml).dispatcher.registry().devices.len() > 1,
                "{found:?}"
            );
        }
    }

    #[test]
    fn a_chip_that_answers_is_matched_with_plugins() {
        let found = buses::answered(1, 0x76);
        assert_eq!(
            found.details,
            ["the plugins for this address: bme280, bmp280"]
        );
        assert_eq!(
            found.toml,
            "[[plugin]]\nuse = \"bme280\"\nbus = 1\naddress = 0x76\n"
        );
        (0x08..=0x77).for_each(|address| drop(Rig::new(&buses::answered(1, address).toml)));
    }
}
