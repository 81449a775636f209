//! Every format comes out whole, from any position, and at its ReplayGain.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::audio::Stereo;
use crate::player::job::Job;
use crate::player::source::{Opened, Track, open};
use crate::player::{Entry, Location, PlayError, ReplayGain, Settings, Trust};

/// `tests/fixtures/music/make` says what they hold.
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/music");
/// The formats that say where their sound starts and ends, each with its rate.
const GAPLESS: [(&str, usize); 5] = [
    ("tone.mp3", 44_100),
    ("tone.m4a", 44_100),
    ("tone.flac", 44_100),
    ("tone.ogg", 44_100),
    ("tone.opus", 48_000),
];

pub fn open_track(name: &str, settings: Settings, milliseconds: u64) -> Result<Track, PlayError> {
    let location = Location::Path(Path::new(FIXTURES).join(name));
    let entry = Entry::new(location, Trust::Integrator);
    match open(
        &Job::new(Arc::new(settings)),
        &entry,
        Duration::from_millis(milliseconds),
    )? {
        Opened::Track(track) => Ok(track),
        Opened::List(_) => panic!("{name} is a list"),
    }
}

pub fn samples_of(mut track: Track) -> Vec<Stereo> {
    let pieces = std::iter::from_fn(|| track.next().unwrap());
    pieces.flat_map(|piece| piece.samples).collect()
}

fn decode(name: &str, milliseconds: u64) -> Vec<Stereo> {
    samples_of(open_track(name, Settings::default(), milliseconds).unwrap())
}

/// The amplitude of the sine in the right channel.
fn right_level(samples: &[Stereo]) -> f32 {
    let energy: f32 = samples.iter().map(|sample| sample[1] * sample[1]).sum();
    (2.0 * energy / samples.len() as f32).sqrt()
}

#[test]
fn each_format_gives_exactly_its_samples() {
    let lengths = GAPLESS.map(|(name, _)| (name, decode(name, 0).len()));
    assert_eq!(lengths, GAPLESS);
}

#[test]
fn each_format_starts_at_the_exact_position() {
    for (name, rate) in GAPLESS {
        let (whole, rest) = (decode(name, 0), decode(name, 600));
        assert_eq!(rest.len(), rate * 4 / 10, "{name}");

        let pairs = whole[rate * 6 / 10..].iter().zip(&rest);
        let error = pairs.map(|(a, b)| (a[0] - b[0]).abs()).fold(0.0, f32::max);
        assert!(error < 0.02, "{name}: {error}");
    }
}

#[test]
fn each_format_gives_its_title_and_its_duration() {
    for (name, _) in GAPLESS {
        let mut track = open_track(name, Settings::default(), 0).unwrap();
        assert_eq!(track.take_title().unwrap(), "Somebody - 晴天", "{name}");
        assert!(
            (990..1030).contains(&track.duration().unwrap().as_millis()),
            "{name}"
        );
    }
}

#[test]
fn aac_without_a_container_plays() {
    let samples = decode("tone.aac", 0);
    assert!((right_level(&samples[4000..40_000]) - 0.25).abs() < 0.02);
}

#[test]
fn an_mp3_whose_length_is_guessed_too_short_plays_to_its_end() {
    assert!(decode("variable.mp3", 0).len() >= 3 * 44_100);
}

#[test]
fn a_position_past_the_end_is_refused() {
    for (name, _) in GAPLESS {
        let opened = open_track(name, Settings::default(), 5000);
        assert!(matches!(opened, Err(PlayError::PastEnd)), "{name}");
    }
}

#[test]
fn replay_gain_sets_the_level() {
    for format in ["mp3", "opus"] {
        let level = |name| right_level(&decode(&format!("{name}.{format}"), 0));
        assert!(
            (level("gain") / level("tone") - 0.5).abs() < 0.01,
            "{format}"
        );
    }
}

#[test]
fn a_gain_that_is_too_high_does_not_clip() {
    let settings = Settings {
        replay_gain: ReplayGain::Album,
        ..Settings::default()
    };
    let samples = samples_of(open_track("gain.mp3", settings, 0).unwrap());
    let peak = samples
        .as_flattened()
        .iter()
        .fold(0.0, |peak, value| value.abs().max(peak));
    assert!((0.99..1.001).contains(&peak), "{peak}");
}

#[test]
fn chained_ogg_songs_play_one_after_the_other() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let song = |name| std::fs::read(Path::new(FIXTURES).join(name)).unwrap();
    std::fs::write(&file, [song("tone.opus"), song("gain.opus")].concat()).unwrap();

    let samples = decode(file.path().to_str().unwrap(), 0);
    assert_eq!(samples.len(), 96_000);
    assert!((right_level(&samples[48_000..]) - 0.125).abs() < 0.01);
}
