//! Finds out what this board has, for `speakerd devices` and `init`.
//!
//! It changes nothing, and its calls block.

mod buses;
mod classes;
mod files;
mod found;
mod lines;
mod players;
mod sound;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use buses::probe_i2c;
use files::read_text;
pub use found::Found;
use serde::Serialize;
pub use sound::{Card, cards};

/// Everything that was found of one kind.
#[derive(Serialize)]
pub struct Section {
    pub key: &'static str,
    #[serde(skip)]
    pub title: &'static str,
    pub found: Vec<Found>,
}

pub async fn everything() -> Vec<Section> {
    let root = Path::new("/");
    let section = |key, title, found| Section { key, title, found };
    let cards = cards().iter().map(sound::describe).collect();
    let players = players::find().await;

    vec![
        section("sound", "Sound cards", cards),
        section("gpio", "GPIO chips", lines::gpio()),
        section("i2c", "I2C buses", buses::i2c(root)),
        section("spi", "SPI buses", buses::spi(root)),
        section("pwm", "PWM chips", classes::pwm(root)),
        section("hwmon", "Sensors with a hwmon driver", classes::hwmon(root)),
        section("iio", "Sensors with an IIO driver", classes::iio(root)),
        section("battery", "Batteries", classes::batteries(root)),
        section("leds", "LEDs", classes::leds(root)),
        section("input", "Input devices", lines::inputs()),
        section("mpris", "MPRIS players", players),
    ]
}

/// The name of the board, such as "Raspberry Pi 4 B (BCM2711)".
pub fn board_model() -> Option<String> {
    #[cfg(feature = "raspberry-pi")]
    if let Ok(pi) = rppal::system::DeviceInfo::new() {
        return Some(format!("{} ({})", pi.model(), pi.soc()));
    }

    read_text("/proc/device-tree/model").or_else(|| read_text("/sys/class/dmi/id/product_name"))
}
