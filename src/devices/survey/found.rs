//! One thing that the survey found, and the TOML that uses it.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::config::toml_lines;

const MAX_IDENTIFIER_LENGTH: usize = 32;

#[derive(Debug, Serialize)]
pub struct Found {
    pub name: String,
    pub details: Vec<String>,
    /// Configuration that uses it. It is empty if the thing cannot be used as it is.
    pub toml: String,
}

impl Found {
    pub(super) fn new(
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

    pub(super) fn unreadable(path: &Path, error: impl Display) -> Self {
        let details = [format!("cannot be opened: {error}; try sudo")];
        Self::new(path.display().to_string(), details, String::new())
    }
}

/// A TOML table with the members of a JSON object.
pub fn toml_table(header: &str, members: &Value) -> String {
    let lines = members.as_object().map(toml_lines).unwrap_or_default();
    format!("{header}\n{lines}")
}

/// The `[[plugin]]` table that uses a plugin with these settings.
pub fn plugin_table(name: &str, mut settings: Value) -> String {
    if let Some(settings) = settings.as_object_mut() {
        settings.shift_insert(0, "use".into(), json!(name));
    }
    toml_table("[[plugin]]", &settings)
}

/// Turns a name from the kernel into one that a device or a tool may have.
pub fn to_identifier(name: &str) -> String {
    let parts = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = parts.filter(|word| !word.is_empty()).collect();
    let mut name = words.join("_").to_lowercase();
    name.truncate(MAX_IDENTIFIER_LENGTH);

    if name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name
    } else {
        format!("chip_{name}")
    }
}
