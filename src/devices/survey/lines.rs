//! GPIO lines and input devices.

use std::path::Path;

use gpiocdev::Chip;
use gpiocdev::line::Info;
use serde_json::json;

use super::{Found, entries, plugin, table};

/// A keyboard has hundreds.
const KEYS_SHOWN: usize = 24;

pub fn gpio() -> Vec<Found> {
    let chips = gpiocdev::chip::chips().unwrap_or_default();
    chips
        .iter()
        .map(|path| gpio_chip(path).unwrap_or_else(|error| Found::unreadable(path, error)))
        .collect()
}

fn gpio_chip(path: &Path) -> gpiocdev::Result<Found> {
    let chip = Chip::from_path(path)?;
    let info = chip.info()?;
    let lines = (0..info.num_lines)
        .map(|offset| chip.line_info(offset))
        .collect::<Result<Vec<_>, _>>()?;
    let is_named = |line: &Info| {
        !line.name.is_empty() && lines.iter().filter(|other| other.name == line.name).count() == 1
    };
    let show = |line: &Info| {
        if is_named(line) {
            line.name.to_string()
        } else {
            format!("offset {}", line.offset)
        }
    };
    let (used, free): (Vec<&Info>, Vec<&Info>) = lines.iter().partition(|line| line.used);
    let mut details = vec![format!("{}, with {} lines", path.display(), info.num_lines)];
    details.extend((!free.is_empty()).then(|| {
        format!(
            "free: {}",
            free.iter()
                .map(|line| show(line))
                .collect::<Vec<_>>()
                .join(", ")
        )
    }));
    details.extend(
        used.iter()
            .map(|line| format!("{} is held by \"{}\"", show(line), line.consumer)),
    );
    // A free line may still be wired to the board's own parts, so the example takes one meant for the user if it can.
    let example = ["GPIO17", "GPIO27", "GPIO22"]
        .iter()
        .find_map(|name| free.iter().find(|line| line.name == *name));
    let toml = example.or(free.first()).map(|line| match is_named(line) {
        true => plugin("relay", json!({ "line": line.name })),
        false => plugin(
            "relay",
            json!({ "chip": info.label, "offset": line.offset }),
        ),
    });
    Ok(Found::new(&info.label, details, toml.unwrap_or_default()))
}

pub fn inputs() -> Vec<Found> {
    let nodes = entries("/dev/input")
        .into_iter()
        .filter(|(name, _)| name.starts_with("event"));
    nodes
        .map(|(_, path)| {
            evdev::Device::open(&path).map_or_else(
                |error| Found::unreadable(&path, error),
                |device| input(&device),
            )
        })
        .collect()
}

fn input(device: &evdev::Device) -> Found {
    let name = device.name().unwrap_or_default().trim();
    let keys = device
        .supported_keys()
        .into_iter()
        .flatten()
        .map(|key| format!("{key:?}"));
    let axes = device
        .supported_relative_axes()
        .into_iter()
        .flatten()
        .map(|axis| format!("{axis:?}"));
    let keys: Vec<String> = keys.chain(axes).filter(|key| !key.contains(' ')).collect();
    let more = if keys.len() > KEYS_SHOWN {
        format!(" and {} more", keys.len() - KEYS_SHOWN)
    } else {
        String::new()
    };
    let details = (!keys.is_empty()).then(|| keys[..keys.len().min(KEYS_SHOWN)].join(", ") + &more);
    let toml = keys.first().map(|key| {
        table(
            "[device.button]",
            &json!({ "kind": "input", "name": name, "key": key }),
        )
    });
    Found::new(name, details, toml.unwrap_or_default())
}
