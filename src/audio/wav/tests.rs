use proptest::prelude::*;

use super::test_chunks::{UNKNOWN, chunk, format, pcm_16, whole_chunk};
use super::{WavError, WavReader};

fn extensible(tag: u8, bytes: u16, valid_bits: u8) -> Vec<u8> {
    let start = [22, 0, valid_bits, 0, 0, 0, 0, 0x80, tag, 0, 0, 0];
    let guid_end = [0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71];
    format(0xfffe, bytes, 8 * bytes, &[start, guid_end].concat())
}

fn file(stated_length: u32, chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk(
        b"RIFF",
        stated_length,
        &[b"WAVE", &chunks.concat()[..]].concat(),
    )
}

fn decode(bytes: Vec<u8>) -> Result<Vec<f32>, WavError> {
    decode_all(WavReader::from_bytes(bytes)?)
}

fn decode_all(mut reader: WavReader) -> Result<Vec<f32>, WavError> {
    reader.require_audio()?;

    let mut samples = Vec::new();
    while let Some(piece) = reader.next_interleaved()? {
        samples.extend(piece);
    }
    Ok(samples)
}

/// More than two of the library's packets, and no whole number of them.
fn minus_half_in_16_bits() -> Vec<u8> {
    [0, 0xc0].repeat(2500)
}

#[test]
fn every_encoding_gives_its_level() {
    let encodings: [(Vec<u8>, &[u8]); 12] = [
        (format(1, 1, 8, &[]), &[0x40]),
        (pcm_16(), &[0, 0xc0]),
        (format(1, 3, 24, &[]), &[0, 0, 0xc0]),
        (format(1, 4, 24, &[]), &[0, 0, 0xc0, 0]),
        (format(1, 4, 32, &[0, 0]), &[0, 0, 0, 0xc0]),
        (format(3, 4, 32, &[]), &(-0.5_f32).to_le_bytes()),
        (format(3, 8, 64, &[]), &(-0.5_f64).to_le_bytes()),
        (format(6, 1, 8, &[]), &[0x25]),
        (format(7, 1, 8, &[0, 0]), &[0x0f]),
        (extensible(1, 4, 24), &[0, 0, 0, 0xc0]),
        (extensible(1, 2, 0), &[0, 0xc0]),
        (extensible(6, 1, 8), &[0x25]),
    ];
    for (number, (format, sample)) in encodings.into_iter().enumerate() {
        let data = whole_chunk(b"data", &sample.repeat(2501));
        let samples = decode(file(UNKNOWN, &[format, data])).unwrap();

        assert_eq!(samples.len(), 2501, "encoding {number}");
        assert!((samples[2500] + 0.5).abs() < 0.02, "encoding {number}");
    }
}

#[test]
fn adpcm_is_read_to_its_last_block() {
    // A block states its first sample, and four bytes of steps that are too small to count.
    let block = [0, 0xc0, 0, 0, 0, 0, 0, 0];
    let data = whole_chunk(b"data", &block.repeat(200));

    let samples = decode(file(UNKNOWN, &[format(0x11, 8, 4, &[2, 0, 9, 0]), data]));
    assert_eq!(samples.unwrap(), [-0.5; 1800]);
}

/// Microsoft's ADPCM in blocks of 32 bytes. The decoder does not read the extension's table.
fn microsoft_adpcm(stated_extension: u8) -> Vec<u8> {
    let extension = [&[stated_extension, 0][..], &[0; 32]].concat();
    format(2, 32, 4, &extension)
}

#[test]
fn adpcm_whose_steps_grow_without_end_causes_no_panic() {
    // The largest first step, and then the code that triples it.
    let block = [&[0, 0xff, 0x7f, 0, 0, 0, 0][..], &[0x88; 25]].concat();
    let data = whole_chunk(b"data", &block);

    let samples = decode(file(UNKNOWN, &[microsoft_adpcm(32), data])).unwrap();
    assert_eq!(samples.len(), 52);
}

#[test]
fn a_format_is_read_whatever_follows_its_known_fields() {
    let long_extensible = whole_chunk(b"fmt ", &[&extensible(1, 2, 16)[8..], &[7; 4]].concat());
    let formats = [
        (format(1, 2, 16, &[2, 0, 7, 7]), 32),
        (format(3, 4, 32, &[9, 0]), 16),
        (format(6, 1, 8, &[8, 0]), 64),
        (format(7, 1, 8, &[2, 0, 7, 7]), 64),
        (format(0x11, 8, 4, &[2, 0, 9, 0, 7, 7]), 72),
        (microsoft_adpcm(40), 104),
        (long_extensible, 32),
    ];
    for (number, (format, samples)) in formats.into_iter().enumerate() {
        let decoded = decode(file(UNKNOWN, &[format, whole_chunk(b"data", &[0; 64])]));
        assert_eq!(decoded.unwrap().len(), samples, "format {number}");
    }
}

#[test]
fn audio_that_looks_like_a_format_is_not_taken_for_one() {
    let mut too_many_channels = extensible(1, 2, 16);
    too_many_channels[10] = 200;
    // The extension's stated length reaches over the header of the audio.
    let a_law = format(6, 1, 8, &[8, 0]);
    let data = whole_chunk(b"data", &too_many_channels);

    assert_eq!(decode(file(UNKNOWN, &[a_law, data])).unwrap().len(), 48);
}

#[test]
fn a_file_plays_to_its_end_whatever_lengths_it_states() {
    let lengths = [0, 36, 1000, 1001, 5000, 0x7fff_f000, UNKNOWN];
    for file_length in lengths {
        for data_length in lengths {
            let data = chunk(b"data", data_length, &minus_half_in_16_bits());
            let samples = decode(file(file_length, &[pcm_16(), data])).unwrap();
            assert!(samples == [-0.5; 2500], "{file_length} and {data_length}");
        }
    }
}

#[test]
fn other_chunks_are_not_played_wherever_they_are() {
    let chunks = [
        whole_chunk(b"JUNK", b"odd"),
        pcm_16(),
        whole_chunk(b"LIST", b"INFO and no valid list"),
        whole_chunk(b"data", &minus_half_in_16_bits()),
        whole_chunk(b"id3 ", b"ID3 and so on"),
    ];
    assert!(decode(file(UNKNOWN, &chunks)).unwrap() == [-0.5; 2500]);
}

#[test]
fn a_chunk_after_an_odd_length_is_found_with_or_without_the_pad_byte() {
    for content in [&[0x40; 11][..], &[[0x40; 11].as_slice(), &[0]].concat()] {
        let chunks = [
            format(1, 1, 8, &[]),
            chunk(b"data", 11, content),
            whole_chunk(b"LIST", b"INFO"),
        ];
        assert_eq!(decode(file(UNKNOWN, &chunks)).unwrap(), [-0.5; 11]);
    }
}

#[test]
fn floats_that_are_no_samples_are_brought_into_range() {
    let floats = [f32::NAN, f32::INFINITY, -7.0].map(f32::to_le_bytes);
    let data = whole_chunk(b"data", floats.as_flattened());

    let samples = decode(file(UNKNOWN, &[format(3, 4, 32, &[]), data])).unwrap();
    assert!(samples.iter().all(|sample| (-1.0..=1.0).contains(sample)));
}

#[test]
fn a_file_that_cannot_be_played_is_refused_for_its_true_reason() {
    let data = whole_chunk(b"data", &minus_half_in_16_bits());
    let mp3 = format(0x55, 1, 0, &[]);
    let refusals = [
        (b"This is no sound.".to_vec(), WavError::NotWav),
        (Vec::new(), WavError::NotWav),
        (file(0, &[pcm_16()]), WavError::Truncated),
        (file(0, &[data.clone(), pcm_16()]), WavError::NoFormat),
        (file(0, &[mp3, data]), WavError::UnsupportedEncoding),
        (
            file(0, &[pcm_16(), chunk(b"data", 0, &[])]),
            WavError::Empty,
        ),
    ];
    for (bytes, reason) in refusals {
        assert_eq!(decode(bytes).unwrap_err().to_string(), reason.to_string());
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_damage_to_a_header_causes_a_panic(
        kind in 0..5_usize,
        damage in prop::collection::vec((12..60_usize, any::<u8>()), 1..4),
    ) {
        let formats = [
            pcm_16(),
            extensible(1, 4, 24),
            format(6, 1, 8, &[0, 0]),
            format(0x11, 8, 4, &[2, 0, 9, 0]),
            microsoft_adpcm(32),
        ];
        let mut bytes = file(0, &[formats[kind].clone(), whole_chunk(b"data", &[0xc0; 400])]);
        for (position, byte) in damage {
            bytes[position] = byte;
        }

        if let Ok(samples) = decode(bytes) {
            prop_assert!(samples.iter().all(|sample| sample.abs() <= 1.0));
        }
    }
}

#[test]
fn bytes_after_a_finished_file_are_not_played() {
    let chunks = [pcm_16(), whole_chunk(b"data", &minus_half_in_16_bits())];
    let bytes = [file(5036, &chunks), vec![0xff; 3000]].concat();
    let stored = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&stored, bytes).unwrap();

    let samples = decode_all(WavReader::open(stored.path()).unwrap()).unwrap();
    assert!(samples == [-0.5; 2500]);
}

#[test]
fn a_pipe_whose_lengths_are_those_of_its_first_piece_plays_to_its_end() {
    let data = chunk(b"data", 1000, &minus_half_in_16_bits());
    assert!(decode(file(1036, &[pcm_16(), data])).unwrap() == [-0.5; 2500]);
}

#[test]
fn a_chunk_of_any_printable_name_ends_the_audio() {
    let data = whole_chunk(b"data", &minus_half_in_16_bits());
    let chunks = [pcm_16(), data, whole_chunk(b"(c) ", b"somebody")];
    assert!(decode(file(UNKNOWN, &chunks)).unwrap() == [-0.5; 2500]);
}

#[test]
fn samples_that_look_like_a_name_are_still_audio() {
    let chunks = [format(1, 1, 8, &[]), chunk(b"data", 0, &[0x40; 100])];
    assert_eq!(decode(file(36, &chunks)).unwrap(), [-0.5; 100]);
}

#[test]
fn an_odd_chunk_before_the_format_needs_no_pad_byte() {
    let data = whole_chunk(b"data", &minus_half_in_16_bits());
    let chunks = [chunk(b"JUNK", 3, b"odd"), pcm_16(), data];
    assert!(decode(file(UNKNOWN, &chunks)).unwrap() == [-0.5; 2500]);
}
