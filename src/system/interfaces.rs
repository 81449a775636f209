//! The board's network interfaces, as sysfs shows them. These calls block.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

/// The sysfs folder of each interface that is hardware, and not a bridge or a tunnel.
pub fn physical() -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir("/sys/class/net").into_iter().flatten();
    let folders = entries.filter_map(|entry| Some(entry.ok()?.path()));
    folders.filter(|folder| folder.join("device").exists())
}

/// Describes the first physical interface that is up, in the words of the Xiaozhi firmware.
pub fn describe_active() -> Option<Value> {
    let interface = physical().filter(|folder| is_up(folder)).min()?;
    if !interface.join("wireless").exists() {
        return Some(json!({ "type": "ethernet" }));
    }

    let mut network = json!({ "type": "wifi" });
    let table = fs::read_to_string("/proc/net/wireless").unwrap_or_default();
    if let Some(signal) = signal_strength(&table, interface.file_name()?.to_str()?) {
        network["signal"] = signal.into();
    }
    Some(network)
}

fn is_up(interface: &Path) -> bool {
    fs::read_to_string(interface.join("operstate")).is_ok_and(|state| state.trim() == "up")
}

/// A word for the signal that the text of `/proc/net/wireless` gives `interface`.
fn signal_strength(table: &str, interface: &str) -> Option<&'static str> {
    let mut lines = table.lines();
    let row = lines.find_map(|line| line.trim().strip_prefix(interface)?.strip_prefix(':'))?;
    let level = row.split_whitespace().nth(2)?;
    let dbm: i32 = level.trim_end_matches('.').parse().ok()?;

    Some(match dbm {
        -60.. => "strong",
        -70.. => "medium",
        _ => "weak",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signal_is_read_in_dbm() {
        let table = "Inter-| sta-|   Quality\n face | tus | link level noise\n \
                     wlan0: 0000   46.  -64.  -256   0\n";
        assert_eq!(signal_strength(table, "wlan0"), Some("medium"));
        assert_eq!(signal_strength(table, "wlan1"), None);
    }
}
