//! How a device kind describes itself, and what it is given to build a device from.

use std::sync::Arc;

use super::driver::Driver;
use super::speaker::SpeakerHandle;
use crate::audio::{AudioDevice, Gain};
use crate::config::{Field, Key, Store, Table, Type};

/// Reads a device's settings. It touches no hardware, as `check` runs it too.
type Build = fn(&Declaration<'_>) -> Option<Arc<dyn Driver>>;

/// A kind of device. With `Kind<Key>`, the schema and the manual come from its keys.
pub struct Kind<K: 'static = &'static str> {
    pub name: &'static str,
    /// The keys of its `[device.NAME]` table.
    pub settings: &'static [K],
    /// The keys of its steps.
    pub verbs: &'static [K],
    pub build: Build,
}

/// A kind, whichever way it declares its keys.
pub struct ListedKind {
    pub name: &'static str,
    pub setting_keys: Vec<Key>,
    pub verb_keys: Vec<Key>,
    /// The names of `setting_keys`.
    pub settings: &'static [&'static str],
    /// The names of `verb_keys`.
    pub verbs: &'static [&'static str],
    pub build: Build,
}

impl Kind<Key> {
    pub(super) fn listed(&self) -> ListedKind {
        let names = |keys: &[Key]| Vec::from_iter(keys.iter().map(|key| key.name)).leak();
        ListedKind {
            name: self.name,
            setting_keys: self.settings.to_vec(),
            verb_keys: self.verbs.to_vec(),
            settings: names(self.settings),
            verbs: names(self.verbs),
            build: self.build,
        }
    }
}

impl Kind {
    pub(super) fn listed(&self) -> ListedKind {
        let key = |name: &&'static str| Key::new(name, Type::Any);
        ListedKind {
            name: self.name,
            setting_keys: self.settings.iter().map(key).collect(),
            verb_keys: self.verbs.iter().map(key).collect(),
            settings: self.settings,
            verbs: self.verbs,
            build: self.build,
        }
    }
}

/// One `[device.NAME]` table.
pub struct Declaration<'a> {
    pub name: &'a str,
    pub settings: Table<'a>,
    pub simulated: bool,
    pub device_context: &'a DeviceContext,
}

impl<'a> Declaration<'a> {
    /// What the twin should contain, in a form that each kind defines.
    pub(super) fn twin(&self) -> Option<Field<'a>> {
        self.settings.at("twin")
    }

    /// How many calls the device serves at once, for a kind that has the setting `concurrency`.
    pub(super) fn concurrency(&self) -> usize {
        self.settings.within("concurrency", 1..=256).unwrap_or(1)
    }

    /// The name of the file in which the device keeps what must survive a restart.
    pub(super) fn state_file(&self, kind: &str) -> String {
        format!("{kind}-{}", self.name)
    }
}

/// What devices share with the rest of the daemon. It lasts across reloads.
#[derive(Clone)]
pub struct DeviceContext {
    pub store: Store,
    /// Whether every device is replaced by its twin.
    pub simulate: bool,
    /// The loudspeaker, whose card a mixer controls unless it names another.
    pub playback: AudioDevice,
    pub gain: Gain,
    pub speaker: SpeakerHandle,
}
