//! GPIO lines and input devices.

use std::path::Path;

use gpiocdev::Chip;
use gpiocdev::line::Info;
use serde_json::json;

use super::files::entries;
use super::found::{Found, plugin_table, toml_table};

/// A keyboard has hundreds.
const MAX_KEYS_SHOWN: usize = 24;
/// Lines that are meant for the user. Another free line may be wired to the board's own parts.
const EXAMPLE_LINES: [&str; 3] = ["GPIO17", "GPIO27", "GPIO22"];

pub fn gpio() -> Vec<Found> {
    let mut found = Vec::new();
    for path in gpiocdev::chip::chips().unwrap_or_default() {
        let chip = describe_gpio_chip(&path);
        found.push(chip.unwrap_or_else(|error| Found::unreadable(&path, error)));
    }
    found
}

fn describe_gpio_chip(path: &Path) -> gpiocdev::Result<Found> {
    let chip = Chip::from_path(path)?;
    let info = chip.info()?;
    let lines = (0..info.num_lines).map(|offset| chip.line_info(offset));
    let lines = Lines(lines.collect::<Result<_, _>>()?);

    let mut details = vec![format!("{}, with {} lines", path.display(), info.num_lines)];
    let free: Vec<String> = lines.free().map(|line| lines.label(line)).collect();
    if !free.is_empty() {
        details.push(format!("free: {}", free.join(", ")));
    }
    for line in lines.0.iter().filter(|line| line.used) {
        let label = lines.label(line);
        details.push(format!("{label} is held by \"{}\"", line.consumer));
    }

    let toml = lines.example(&info.label).unwrap_or_default();
    Ok(Found::new(&info.label, details, toml))
}

/// All the lines of one chip.
struct Lines(Vec<Info>);

impl Lines {
    fn free(&self) -> impl Iterator<Item = &Info> {
        self.0.iter().filter(|line| !line.used)
    }

    fn has_unique_name(&self, line: &Info) -> bool {
        let namesakes = self.0.iter().filter(|other| other.name == line.name);
        !line.name.is_empty() && namesakes.count() == 1
    }

    fn label(&self, line: &Info) -> String {
        if self.has_unique_name(line) {
            line.name.to_string()
        } else {
            format!("offset {}", line.offset)
        }
    }

    /// TOML for a relay on a free line.
    fn example(&self, chip: &str) -> Option<String> {
        let free_line_named = |name: &&str| self.free().find(|line| line.name == *name);
        let preferred = EXAMPLE_LINES.iter().find_map(free_line_named);
        let line = preferred.or(self.free().next())?;

        let settings = if self.has_unique_name(line) {
            json!({ "line": line.name })
        } else {
            json!({ "chip": chip, "offset": line.offset })
        };
        Some(plugin_table("relay", settings))
    }
}

pub fn inputs() -> Vec<Found> {
    let mut found = Vec::new();
    for node in entries("/dev/input") {
        if node.name.starts_with("event") {
            found.push(match evdev::Device::open(&node.path) {
                Ok(device) => describe_input(&device),
                Err(error) => Found::unreadable(&node.path, error),
            });
        }
    }
    found
}

fn describe_input(device: &evdev::Device) -> Found {
    let name = device.name().unwrap_or_default().trim();
    let keys = keys_and_axes(device);
    let Some(first) = keys.first() else {
        return Found::new(name, [], String::new());
    };

    let mut details = keys[..keys.len().min(MAX_KEYS_SHOWN)].join(", ");
    if keys.len() > MAX_KEYS_SHOWN {
        details += &format!(" and {} more", keys.len() - MAX_KEYS_SHOWN);
    }

    let settings = json!({ "kind": "input", "name": name, "key": first });
    Found::new(name, [details], toml_table("[device.button]", &settings))
}

/// Names such as `KEY_MUTE` and `REL_DIAL`.
fn keys_and_axes(device: &evdev::Device) -> Vec<String> {
    let mut names = Vec::new();
    if let Some(keys) = device.supported_keys() {
        names.extend(keys.iter().map(|key| format!("{key:?}")));
    }
    if let Some(axes) = device.supported_relative_axes() {
        names.extend(axes.iter().map(|axis| format!("{axis:?}")));
    }

    // evdev describes a code that has no name in several words.
    names.retain(|name| !name.contains(' '));
    names
}
