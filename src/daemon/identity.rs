//! `[speaker]`, and the ids by which a cloud knows this device. They are made once and stored.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::{Field, Key, StateFile, Store, Table, Type, keys};
use crate::system::interfaces;

keys! {
    pub const KEYS;
    /// What the speaker is called.
    NAME = Key::new("name", Type::Text).default_text("Speaker");
    /// The language, such as `"en-US"` or `"zh-CN"`. It is sent to the cloud. The speaker's own
    /// prompts exist in English and Chinese.
    LANGUAGE = Key::new("language", Type::Text).default_text("en-US");
    /// The id by which the cloud knows the speaker.
    ID = Key::new("id", Type::Text).default_described("derived from the board, then stored");
}

fn state_file() -> StateFile {
    StateFile::new("identity", 1)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub name: String,
    pub language: String,
    pub id: Option<String>,
}

impl Settings {
    pub fn read(main: Table<'_>) -> Self {
        let table = main.section("speaker", KEYS);
        Self {
            name: table.get(NAME).unwrap_or_default(),
            language: table.read(LANGUAGE, read_language).unwrap_or_default(),
            id: table.read(ID, read_id),
        }
    }
}

fn read_language(field: Field<'_>) -> Option<String> {
    let tag = field.parse::<String>()?.to_lowercase().replace('_', "-");
    let parts: Vec<&str> = tag.split('-').collect();
    if !(2..=3).contains(&parts[0].len())
        || !parts
            .iter()
            .all(|part| part.len() >= 2 && part.chars().all(|c| c.is_ascii_alphanumeric()))
    {
        return field.expected("a language tag such as \"en-US\" or \"zh-CN\"");
    }
    Some(if let [language, region] = parts[..] {
        format!("{language}-{}", region.to_uppercase())
    } else {
        tag
    })
}

fn read_id(field: Field<'_>) -> Option<String> {
    let id: String = field.parse()?;
    if id.len() > 64 || !id.chars().all(|c| c.is_ascii_graphic()) {
        return field
            .expected("up to 64 ASCII characters with no spaces, such as \"02:00:00:00:00:01\"");
    }
    // Xiaozhi binds an account to a MAC address in lower case with colons, however the label prints it.
    let is_mac = id.len() == 17
        && id
            .split([':', '-'])
            .all(|pair| pair.len() == 2 && u8::from_str_radix(pair, 16).is_ok());
    Some(if is_mac {
        id.to_lowercase().replace('-', ":")
    } else {
        id
    })
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub device_id: String,
    pub client_id: String,
}

impl Identity {
    /// Loads the ids, or makes and stores them. A disk that fails does not keep the speaker from
    /// starting: the store reports it, and keeps trying.
    pub fn establish(settings: &Settings, store: &Store, state_folder: &Path) -> Self {
        let fresh = || Self {
            device_id: derive_device_id(state_folder),
            client_id: uuid::Uuid::new_v4().to_string(),
        };
        let stored = match store.load(state_file()) {
            Ok(Some(stored)) => stored,
            Ok(None) => {
                let identity = fresh();
                let _ = store.save_or_retry(state_file(), &identity);
                identity
            }
            Err(_) => fresh(),
        };
        Self {
            device_id: settings.id.clone().unwrap_or(stored.device_id),
            ..stored
        }
    }
}

/// A locally administered MAC address. It follows from the board, so that a re-flashed card finds its account again,
/// and from the state folder, so that two daemons on one board differ.
fn derive_device_id(state_folder: &Path) -> String {
    let board = meaningful("/proc/device-tree/serial-number".as_ref())
        .or_else(permanent_mac)
        .or_else(|| meaningful("/etc/machine-id".as_ref()))
        .unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let mut digest = Sha256::new()
        .chain_update(board)
        .chain_update(state_folder.as_os_str().as_bytes())
        .finalize();
    digest[0] = digest[0] & 0xFC | 0x02;
    digest[..6]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect::<Vec<_>>()
        .join(":")
}

/// Boards with no serial number report zeros.
fn meaningful(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok().filter(|text| {
        text.trim() != "uninitialized" && text.contains(|c: char| c.is_alphanumeric() && c != '0')
    })
}

fn permanent_mac() -> Option<String> {
    let is_permanent = |path: &Path| {
        fs::read_to_string(path.join("addr_assign_type")).is_ok_and(|kind| kind.trim() == "0")
    };
    interfaces::physical()
        .filter(|path| is_permanent(path))
        .filter_map(|path| meaningful(&path.join("address")))
        .min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_stored_format_is_read_and_a_configured_id_goes_ahead_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let stored = r#"{"version":1,"data":{"device_id":"02:00:00:00:00:01","client_id":"3f2b"}}"#;
        fs::write(folder.path().join("identity.json"), stored).unwrap();
        for (id, expected) in [(Some("SN-7"), "SN-7"), (None, "02:00:00:00:00:01")] {
            let settings = Settings {
                name: "A".into(),
                language: "en-US".into(),
                id: id.map(Into::into),
            };
            let identity =
                Identity::establish(&settings, &Store::new(folder.path()), folder.path());
            assert_eq!(
                identity,
                Identity {
                    device_id: expected.into(),
                    client_id: "3f2b".into()
                }
            );
        }
    }
}
