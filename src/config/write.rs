//! Writes TOML for a person to read and paste.

use serde_json::{Map, Value};

/// One `key = value` line for each member.
pub fn toml_lines(members: &Map<String, Value>) -> String {
    members
        .iter()
        .map(|(key, value)| format!("{key} = {}\n", to_toml(key, value)))
        .collect()
}

/// The value of `key` as TOML.
///
/// I2C addresses and colours are in hexadecimal, as datasheets and designers give them.
pub fn to_toml(key: &str, value: &Value) -> String {
    match value.as_u64() {
        Some(address) if key == "address" => format!("{address:#04x}"),
        Some(colour) if key.ends_with("colour") => format!("{colour:#08x}"),
        _ => toml::Value::try_from(value)
            .map(|value| value.to_string())
            .unwrap_or_default(),
    }
}
