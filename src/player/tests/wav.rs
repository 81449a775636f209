//! WAV plays as recorders and speech servers really write it.

use std::time::Duration;

use super::decoding::{open_track, samples_of};
use crate::audio::test_chunks::{UNKNOWN, format, pcm_16, whole_chunk};
use crate::player::source::Track;
use crate::player::{PlayError, Settings};

/// That of [`format`].
const RATE: u32 = 8000;

fn file_stating(lengths: [u32; 2], header: &[u8], audio: &[u8]) -> Vec<u8> {
    let [riff, data] = lengths.map(u32::to_le_bytes);
    [b"RIFF", &riff, b"WAVE", header, b"data", &data, audio].concat()
}

fn file(header: &[u8], audio: &[u8]) -> Vec<u8> {
    let lengths = [12 + header.len() + audio.len(), audio.len()];
    file_stating(lengths.map(|length| length as u32), header, audio)
}

/// One second in which each sample is its own number.
fn ramp() -> Vec<u8> {
    (0..RATE as i16).flat_map(i16::to_le_bytes).collect()
}

fn open(bytes: &[u8], milliseconds: u64) -> Result<Track, PlayError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let path = file.path().to_str().unwrap();
    open_track(path, Settings::default(), milliseconds)
}

fn numbers(track: Track) -> Vec<u32> {
    let samples = samples_of(track).into_iter();
    samples.map(|[left, _]| (left * 32768.0) as u32).collect()
}

#[track_caller]
fn assert_plays_the_ramp(bytes: &[u8]) {
    let track = open(bytes, 0).unwrap();
    assert_eq!(track.duration(), Some(Duration::from_secs(1)));
    assert!(numbers(track).into_iter().eq(0..RATE));

    assert!(
        numbers(open(bytes, 600).unwrap())
            .into_iter()
            .eq(4800..RATE)
    );
    assert!(matches!(open(bytes, 5000), Err(PlayError::PastEnd)));
}

#[test]
fn a_finished_file_plays_without_what_follows_its_audio() {
    let whole = [file(&pcm_16(), &ramp()), whole_chunk(b"LIST", &[7; 400])];
    assert_plays_the_ramp(&whole.concat());
}

#[test]
fn a_file_that_states_no_audio_plays() {
    for lengths in [[0, 0], [36, 0]] {
        assert_plays_the_ramp(&file_stating(lengths, &pcm_16(), &ramp()));
    }
}

#[test]
fn a_file_that_states_too_much_audio_has_its_true_duration() {
    for lengths in [[0x7fff_f024, 0x7fff_f000], [UNKNOWN, UNKNOWN]] {
        assert_plays_the_ramp(&file_stating(lengths, &pcm_16(), &ramp()));
    }
}

#[test]
fn rf64_plays() {
    let header = [whole_chunk(b"ds64", &[0; 28]), pcm_16()].concat();
    let mut bytes = file_stating([UNKNOWN, UNKNOWN], &header, &ramp());
    bytes[..4].copy_from_slice(b"RF64");
    assert_plays_the_ramp(&bytes);
}

#[test]
fn arecords_24_bits_in_32_play_at_their_level() {
    let audio = (0..RATE).flat_map(|number| (number << 8).to_le_bytes());
    assert_plays_the_ramp(&file(&format(1, 4, 24, &[]), &Vec::from_iter(audio)));
}

#[test]
fn adpcm_starts_at_the_block_that_holds_the_position() {
    // A block has nine samples. It states the first, and its steps are too small to count.
    let block = |number: u16| [number * 9, 0, 0, 0].map(u16::to_le_bytes);
    let audio: Vec<u8> = (0..1000).flat_map(block).flatten().collect();
    let bytes = file(&format(0x11, 8, 4, &[2, 0, 9, 0]), &audio);

    let track = open(&bytes, 600).unwrap();
    assert_eq!(track.duration(), Some(Duration::from_millis(1125)));
    let rest = numbers(track);
    assert_eq!((rest[0], rest.len()), (4797, 9000 - 4797));
}

#[test]
fn a_damaged_block_does_not_end_the_track() {
    let mut audio = [0; 8000];
    // No step has this number.
    audio[2] = 200;

    let track = open(&file(&format(0x11, 8, 4, &[2, 0, 9, 0]), &audio), 0);
    assert!(numbers(track.unwrap()).len() > 7000);
}

#[test]
fn floats_that_are_no_samples_are_brought_into_range() {
    let floats = [f32::NAN, f32::INFINITY, -7.0].map(f32::to_le_bytes);
    let track = open(&file(&format(3, 4, 32, &[]), floats.as_flattened()), 0);

    let samples = samples_of(track.unwrap());
    assert!(samples.iter().all(|[left, _]| left.abs() <= 1.0));
}

#[test]
fn a_wrong_block_size_does_not_shift_the_samples() {
    for block_bytes in [0, 3] {
        assert_plays_the_ramp(&file(&format(1, block_bytes, 16, &[]), &ramp()));
    }
}

#[test]
fn damaged_tags_are_passed_over() {
    let header = [pcm_16(), whole_chunk(b"LIST", b"INFO and no valid list")];
    assert_plays_the_ramp(&file(&header.concat(), &ramp()));
}

#[test]
fn another_codec_is_left_to_ffmpeg() {
    let opened = open(&file(&format(0x55, 1, 0, &[]), &ramp()), 0);
    assert!(matches!(opened, Err(PlayError::NeedsFfmpeg(_))));
}
