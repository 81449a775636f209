//! The survey of a board whose `/dev` and `/sys` are in a temporary folder.

use std::fs;

use super::{Found, buses, classes};
use crate::tools::tests::Rig;

const FILES: &[(&str, &str)] = &[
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
];

fn survey() -> Vec<Found> {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in FILES {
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
    lists.iter().flat_map(|list| list(root.path())).collect()
}

/// Whether the TOML loads, and declares a device beside the built-in `speaker`.
fn declares_a_device(found: &Found) -> bool {
    Rig::new(&found.toml).dispatcher.registry().devices.len() > 1
}

#[test]
fn everything_is_listed_in_order() {
    let names: Vec<String> = survey().into_iter().map(|found| found.name).collect();
    let expected = [
        "/dev/i2c-2",
        "/dev/i2c-10",
        "/dev/spidev0.1",
        "pwmchip0",
        "1-wire \"probe\"",
        "ads1015",
        "axp20x-battery",
        "green:status",
    ];
    assert_eq!(names, expected);
}

#[test]
fn an_i2c_bus_names_its_adapter_and_the_chips_that_drivers_own() {
    let expected = [
        "bcm2835 (i2c@7e804000)",
        "0x1a belongs to the kernel's driver for wm8960",
    ];
    assert_eq!(survey()[0].details[..2], expected);
}

#[test]
fn a_sensor_lists_its_readings_and_not_its_limits() {
    assert_eq!(survey()[4].details, ["temp1_input"]);
}

#[test]
fn the_toml_for_everything_loads() {
    for found in survey() {
        assert!(declares_a_device(&found), "{found:?}");
    }
}

#[test]
fn a_chip_that_answers_is_matched_with_plugins() {
    let found = buses::describe_chip(1, 0x76);

    assert_eq!(
        found.details,
        ["the plugins for this address: bme280, bmp280"]
    );
    assert_eq!(
        found.toml,
        "[[plugin]]\nuse = \"bme280\"\nbus = 1\naddress = 0x76\n"
    );
}

#[test]
fn the_toml_for_every_i2c_address_loads() {
    for address in 0x08..=0x77 {
        let found = buses::describe_chip(1, address);
        assert!(declares_a_device(&found), "{found:?}");
    }
}
