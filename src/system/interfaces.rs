//! The board's network interfaces, as sysfs shows them. These calls block.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

/// The folder of each one that is hardware, and no bridge or tunnel.
pub fn physical() -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir("/sys/class/net")
        .into_iter()
        .flatten()
        .flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| path.join("device").exists())
}

/// The first physical interface that is up, in the words of the Xiaozhi firmware.
pub fn describe_active() -> Option<Value> {
    let is_up = |path: &Path| {
        fs::read_to_string(path.join("operstate")).is_ok_and(|state| state.trim() == "up")
    };
    let interface = physical().filter(|path| is_up(path)).min()?;
    if !interface.join("wireless").exists() {
        return Some(json!({ "type": "ethernet" }));
    }
    let mut network = json!({ "type": "wifi" });
    let table = fs::read_to_string("/proc/net/wireless").unwrap_or_default();
    if let Some(signal) = signal(&table, interface.file_name()?.to_str()?) {
        network["signal"] = signal.into();
    }
    Some(network)
}

fn signal(wireless_table: &str, interface: &str) -> Option<&'static str> {
    let row = wireless_table
        .lines()
        .find_map(|line| line.trim().strip_prefix(interface)?.strip_prefix(':'))?;
    Some(
        match row
            .split_whitespace()
            .nth(2)?
            .trim_end_matches('.')
            .parse::<i32>()
            .ok()?
        {
            -60.. => "strong",
            -70.. => "medium",
            _ => "weak",
        },
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_signal_is_read_in_dbm() {
        let table = "Inter-| sta-|   Quality\n face | tus | link level noise\n wlan0: 0000   46.  -64.  -256   0\n";
        assert_eq!(super::signal(table, "wlan0"), Some("medium"));
        assert_eq!(super::signal(table, "wlan1"), None);
    }
}
