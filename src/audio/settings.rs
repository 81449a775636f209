//! `[audio]`.

use std::path::PathBuf;

use crate::config::{Field, FromField, Table};

/// Where audio comes from or goes to.
#[derive(Clone, Debug, PartialEq)]
pub enum AudioDevice {
    Alsa(String),
    /// A file, read or written at real-time pace.
    Wav(PathBuf),
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub capture: AudioDevice,
    pub playback: AudioDevice,
    /// The one channel to take. Without it, a stereo microphone's two are averaged.
    pub capture_channel: Option<usize>,
}

impl Settings {
    pub fn read(main: Table<'_>) -> Self {
        let table = main.section("audio", &["capture", "playback", "capture_channel"]);
        let endpoint = |key| {
            table
                .get(key)
                .unwrap_or_else(|| AudioDevice::Alsa("default".into()))
        };
        Self {
            capture: endpoint("capture"),
            playback: endpoint("playback"),
            capture_channel: table.within("capture_channel", 0..=31),
        }
    }
}

impl FromField for AudioDevice {
    fn from_field(field: Field<'_>) -> Option<Self> {
        if field.node.as_str().is_none() {
            return field.table(&["wav"])?.need("wav").map(Self::Wav);
        }
        match field.parse::<String>()? {
            name if name.eq_ignore_ascii_case("none") => Some(Self::None),
            name if name.eq_ignore_ascii_case("default") => Some(Self::Alsa("default".into())),
            name if name.contains('\0') => field.expected("an ALSA name"),
            name => Some(Self::Alsa(name)),
        }
    }
}
