//! `[sounds]`: short tones that say what the speaker is doing. Each can be replaced by a WAV file
//! or switched off.

use std::f32::consts::TAU;
use std::path::PathBuf;
use std::time::Duration;

use super::clip::{ClipError, load_clip};
use super::format::{MIX_RATE, samples_in, to_integer};
use super::packet::Packet;
use crate::config::{Field, FromField, Key, Table, Type, keys};

const SOUND: Type = Type::AnyOf(&[Type::Text, Type::Boolean]);
const CHIME: &str = "a built-in chime";

keys! {
    pub const KEYS;
    /// With `false`, every sound that is not set by its own key is off, except the alarm.
    ENABLED = Key::new("enabled", Type::Boolean).default_boolean(true);
    /// Plays when the speaker starts to listen: a WAV file, or `false`.
    WAKE = Key::new("wake", SOUND).default_described(CHIME);
    /// Plays when it stops listening because nobody spoke: a WAV file, or `false`.
    DONE = Key::new("done", SOUND).default_described(CHIME);
    /// Plays after an error: a WAV file, or `false`.
    ERROR = Key::new("error", SOUND).default_described(CHIME);
    /// Plays when there is no connection: a WAV file, or `false`.
    OFFLINE = Key::new("offline", SOUND).default_described(CHIME);
    /// Plays when a call asks for confirmation: a WAV file, or `false`.
    CONFIRM = Key::new("confirm", SOUND).default_described(CHIME);
    /// Plays when a timer or an alarm rings: a WAV file, or `false`.
    ALARM = Key::new("alarm", SOUND).default_described(CHIME);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sound {
    Wake,
    Done,
    Error,
    Offline,
    Confirm,
    Alarm,
}

impl Sound {
    const ALL: [Self; 6] = [
        Self::Wake,
        Self::Done,
        Self::Error,
        Self::Offline,
        Self::Confirm,
        Self::Alarm,
    ];

    fn key(self) -> Key {
        match self {
            Self::Wake => WAKE,
            Self::Done => DONE,
            Self::Error => ERROR,
            Self::Offline => OFFLINE,
            Self::Confirm => CONFIRM,
            Self::Alarm => ALARM,
        }
    }

    /// The built-in sound. Rising notes invite, and falling ones close.
    pub(super) fn chime(self) -> Packet {
        chime(match self {
            Self::Wake => &[659.3, 987.8],
            Self::Done => &[784.0, 523.3],
            Self::Error => &[349.2, 329.6],
            Self::Offline => &[523.3, 415.3, 311.1],
            Self::Confirm => &[880.0, 880.0, 1174.7],
            Self::Alarm => &[784.0, 987.8, 1174.7, 1568.0, 784.0, 987.8, 1174.7, 1568.0],
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Choice {
    BuiltIn,
    Off,
    File(PathBuf),
}

impl FromField for Choice {
    fn from_field(field: Field<'_>) -> Option<Self> {
        match field.node.to_json().as_bool() {
            Some(true) => Some(Self::BuiltIn),
            Some(false) => Some(Self::Off),
            None => field.parse().map(Self::File),
        }
    }
}

/// What was chosen for each [`Sound`].
#[derive(Clone, Debug, PartialEq)]
pub struct Sounds([Choice; Sound::ALL.len()]);

impl Sounds {
    pub fn read(main: Table<'_>) -> Self {
        let table = main.section("sounds", KEYS);
        let is_enabled = table.get(ENABLED).unwrap_or(true);

        Self(Sound::ALL.map(|sound| match table.get(sound.key()) {
            Some(choice) => choice,
            // An alarm is a promise, so only its own key silences it.
            None if is_enabled || sound == Sound::Alarm => Choice::BuiltIn,
            None => Choice::Off,
        }))
    }

    /// Reads the files, so that playing one never waits for the disk.
    pub fn load(&self) -> LoadedSounds {
        let mut errors = Vec::new();
        let files = Sound::ALL.map(|sound| match self.load_file(sound)? {
            Ok(packet) => Some(packet),
            Err(error) => {
                errors.push(error);
                None
            }
        });

        LoadedSounds {
            choices: self.clone(),
            files,
            errors,
        }
    }

    /// Reads each file that replaces a sound, and gives its key with the result. This blocks.
    pub fn check_files(&self) -> Vec<(&'static str, Result<Duration, ClipError>)> {
        let check = |sound: Sound| {
            let duration = self.load_file(sound)?.map(|packet| packet.duration());
            Some((sound.key().name, duration))
        };
        Sound::ALL.into_iter().filter_map(check).collect()
    }

    fn load_file(&self, sound: Sound) -> Option<Result<Packet, ClipError>> {
        match &self.0[sound as usize] {
            Choice::File(path) => Some(load_clip(path)),
            Choice::BuiltIn | Choice::Off => None,
        }
    }
}

/// The sounds, ready to play.
pub struct LoadedSounds {
    choices: Sounds,
    files: [Option<Packet>; Sound::ALL.len()],
    /// Why files could not be read. The built-in chime plays in place of each.
    pub errors: Vec<ClipError>,
}

impl LoadedSounds {
    /// What plays for this sound, unless it is switched off.
    pub fn get(&self, sound: Sound) -> Option<Packet> {
        match (&self.choices.0[sound as usize], &self.files[sound as usize]) {
            (Choice::Off, _) => None,
            (_, Some(file)) => Some(file.clone()),
            (_, None) => Some(sound.chime()),
        }
    }
}

/// Bell-like notes that overlap, given in hertz.
///
/// Each swells from nothing and dies away to nothing, so nothing clicks.
pub fn chime(notes: &[f32]) -> Packet {
    const SPACING: usize = samples_in(Duration::from_millis(70), MIX_RATE);
    const LENGTH: usize = samples_in(Duration::from_millis(160), MIX_RATE);
    const ATTACK: f32 = 0.04;

    let mut samples = vec![0; SPACING * notes.len().saturating_sub(1) + LENGTH];
    for (note, hertz) in notes.iter().enumerate() {
        for (n, sample) in samples[note * SPACING..][..LENGTH].iter_mut().enumerate() {
            let phase = TAU * hertz * n as f32 / MIX_RATE as f32;
            let age = n as f32 / LENGTH as f32;
            let envelope = (age / ATTACK).min(1.0) * (1.0 - age).powi(3);
            *sample += to_integer(0.2 * envelope * (phase.sin() + 0.2 * (2.0 * phase).sin()));
        }
    }
    Packet::Pcm {
        rate: MIX_RATE,
        samples,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples_of(sound: Sound) -> Vec<i16> {
        let Packet::Pcm { samples, .. } = sound.chime() else {
            unreachable!()
        };
        samples
    }

    #[test]
    fn every_chime_is_audible_and_leaves_headroom() {
        for sound in Sound::ALL {
            let peak = samples_of(sound).into_iter().map(i16::abs).max().unwrap();
            assert!((3000..16_000).contains(&peak), "{sound:?}");
        }
    }

    #[test]
    fn every_chime_but_the_alarm_is_short() {
        for sound in Sound::ALL {
            let is_short = sound.chime().duration() <= Duration::from_millis(300);
            assert!(is_short || sound == Sound::Alarm, "{sound:?}");
        }
    }

    #[test]
    fn every_chime_starts_and_ends_at_rest() {
        for sound in Sound::ALL {
            assert!(matches!(samples_of(sound)[..], [0, .., 0]), "{sound:?}");
        }
    }
}
