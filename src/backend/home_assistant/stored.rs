//! What this back end remembers across restarts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;

use crate::audio::NoiseSuppression;
use crate::config::{StateFile, Store};
use crate::system::Blocking;

fn file() -> StateFile {
    StateFile::new("home-assistant", 1)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stored {
    pub wake_words: Option<WakeWordChoice>,
    /// From 0 to 100, on a speaker that has no mixer to keep it.
    pub volume: Option<u8>,
    /// What each member of a tool's result has turned out to be. So a sensor keeps its entity
    /// while it is unplugged.
    pub readings: BTreeMap<String, ValueKind>,
    /// The decibels that are added to `capture_gain`.
    pub microphone_gain: i8,
    pub noise_suppression: Option<NoiseSuppression>,
    /// In per cent, by the wake word's id.
    pub sensitivities: BTreeMap<String, u8>,
}

/// The wake words that were chosen in Home Assistant, and those that were configured then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WakeWordChoice {
    pub offered: Vec<String>,
    pub active: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueKind {
    Boolean,
    Integer,
    Decimal,
    Text,
    /// A list or a table.
    Compound,
}

impl ValueKind {
    /// It gives `None` for `null`, which tells nothing.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_f64() => Self::Decimal,
            Value::Number(_) => Self::Integer,
            Value::String(_) => Self::Text,
            Value::Array(_) | Value::Object(_) => Self::Compound,
        })
    }
}

/// A handle on the stored values. Each change is written to the disk, and nobody waits for that.
#[derive(Clone)]
pub struct Storage(watch::Sender<Stored>);

impl Storage {
    /// Reads the file. If that fails, the store reports it, and nothing is remembered.
    pub async fn open(store: Store) -> Self {
        let disk = Blocking::new(store);
        let loaded = disk.run(|store| store.load(file())).await;
        let stored = match loaded {
            Ok(Ok(Some(stored))) => stored,
            _ => Stored::default(),
        };

        let (sender, changes) = watch::channel(stored);
        tokio::spawn(keep_saved(disk, changes));
        Self(sender)
    }

    #[cfg(any(test, fuzzing))]
    pub fn in_memory() -> Self {
        Self(watch::Sender::default())
    }

    pub fn get(&self) -> watch::Ref<'_, Stored> {
        self.0.borrow()
    }

    /// Changes the values. The disk is written only if that made a difference.
    pub fn update(&self, change: impl FnOnce(&mut Stored)) {
        self.0.send_if_modified(|stored| {
            let before = stored.clone();
            change(stored);
            *stored != before
        });
    }
}

async fn keep_saved(disk: Blocking<Store>, mut changes: watch::Receiver<Stored>) {
    while changes.changed().await.is_ok() {
        let stored = changes.borrow_and_update().clone();
        // The store reports a failure, and keeps trying.
        let _ = disk
            .run(move |store| store.save_or_retry(file(), &stored))
            .await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_without_the_microphones_settings_opens_whole() {
        let data = r#"{"wake_words": {"offered": ["a", "b"], "active": ["b"]}, "volume": 40,
            "readings": {"self.room.get/celsius": "decimal"}}"#;
        let stored: Stored = serde_json::from_str(data).unwrap();

        let expected = Stored {
            wake_words: Some(WakeWordChoice {
                offered: vec!["a".into(), "b".into()],
                active: vec!["b".into()],
            }),
            volume: Some(40),
            readings: [("self.room.get/celsius".into(), ValueKind::Decimal)].into(),
            ..Stored::default()
        };
        assert_eq!(stored, expected);
    }
}
