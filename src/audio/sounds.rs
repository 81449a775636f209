//! `[sounds]`: short tones that say what the speaker is doing, each replaceable by a WAV file or switched off.

use std::f32::consts::TAU;
use std::path::PathBuf;

use super::{MIX_RATE, Packet, read_clip, to_integer};
use crate::config::{Field, FromField, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sound {
    Wake,
    Done,
    Error,
    Offline,
    Confirm,
    Alarm,
}

/// Each sound's key, and its notes in hertz. Rising ones invite, falling ones close.
const SOUNDS: [(&str, &[f32]); 6] = [
    ("wake", &[659.3, 987.8]),
    ("done", &[784.0, 523.3]),
    ("error", &[349.2, 329.6]),
    ("offline", &[523.3, 415.3, 311.1]),
    ("confirm", &[880.0, 880.0, 1174.7]),
    (
        "alarm",
        &[784.0, 987.8, 1174.7, 1568.0, 784.0, 987.8, 1174.7, 1568.0],
    ),
];

#[derive(Clone, Debug, PartialEq)]
enum Choice {
    BuiltIn,
    Off,
    File(PathBuf),
}

impl FromField for Choice {
    fn from_field(field: Field<'_>) -> Option<Self> {
        match field.node.to_json().as_bool() {
            Some(on) => Some(if on { Self::BuiltIn } else { Self::Off }),
            None => field.parse().map(Self::File),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sounds([Choice; 6]);

impl Sounds {
    pub fn read(main: Table<'_>) -> Self {
        let keys: Vec<&str> = SOUNDS
            .iter()
            .map(|(key, _)| *key)
            .chain(["enabled"])
            .collect();
        let table = main.section("sounds", &keys);
        let usual = if table.get("enabled").unwrap_or(true) {
            Choice::BuiltIn
        } else {
            Choice::Off
        };
        // An alarm is a promise, so only its own key silences it.
        let usual = |key| {
            if key == "alarm" {
                Choice::BuiltIn
            } else {
                usual.clone()
            }
        };
        Self(SOUNDS.map(|(key, _)| table.get(key).unwrap_or_else(|| usual(key))))
    }

    /// Reads the files, so that playing one never waits for the disk. One that cannot be read gives way to the tone.
    pub fn load(&self) -> impl Fn(Sound) -> Option<Packet> + use<> {
        let choices = self.0.clone();
        let files = self.0.each_ref().map(|choice| match choice {
            Choice::File(path) => read_clip(path)
                .inspect_err(|error| log::warn!("{error}"))
                .ok(),
            _ => None,
        });
        move |sound| {
            let index = sound as usize;
            (choices[index] != Choice::Off).then(|| {
                files[index]
                    .clone()
                    .unwrap_or_else(|| chime(SOUNDS[index].1))
            })
        }
    }
}

/// Bell-like notes that overlap. Each swells from nothing and dies away to nothing, so nothing clicks.
pub fn chime(notes: &[f32]) -> Packet {
    const SPACING: usize = MIX_RATE as usize * 70 / 1000;
    const LENGTH: usize = MIX_RATE as usize * 160 / 1000;
    const ATTACK: f32 = 0.04;
    let mut samples = vec![0; SPACING * notes.len().saturating_sub(1) + LENGTH];
    for (note, hertz) in notes.iter().enumerate() {
        for (n, sample) in samples[note * SPACING..][..LENGTH].iter_mut().enumerate() {
            let (phase, age) = (
                TAU * hertz * n as f32 / MIX_RATE as f32,
                n as f32 / LENGTH as f32,
            );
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

    #[test]
    fn every_tone_is_short_audible_and_starts_and_ends_at_rest() {
        for (name, notes) in SOUNDS {
            let Packet::Pcm { samples, .. } = chime(notes) else {
                unreachable!()
            };
            let peak = samples.iter().map(|sample| sample.abs()).max().unwrap();
            assert!(
                (3000..16_000).contains(&peak) && (samples.len() <= 14_400 || name == "alarm"),
                "{name}"
            );
            assert_eq!((samples[0], samples[samples.len() - 1]), (0, 0), "{name}");
        }
    }
}
