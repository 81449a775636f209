//! Takes fuzzed audio, from a cloud or a file, on through the decoders and the resampler.

use std::io::Cursor;
use std::time::Duration;

use super::packet::Packet;
use super::playback::Transcoder;
pub use super::wake::fuzz::{listen, read_events};
use super::wav::WavReader;

/// Checks that no piece is longer than the room that playback keeps for it.
pub fn play(packet: Packet) {
    if packet.duration().is_zero() {
        return;
    }

    let mut transcoder = Transcoder::default();
    let mut lengths = Vec::new();
    match packet {
        Packet::Opus(bytes) => lengths.push(transcoder.decode_opus(&bytes).len()),
        Packet::Mp3(frame) => lengths.push(transcoder.decode_mp3(&frame).len()),
        Packet::Pcm { rate, samples } => {
            for piece in samples.chunks(Transcoder::piece_length(rate)) {
                lengths.push(transcoder.resample(rate, piece).len());
            }
        }
        Packet::File(_) => {}
    }
    lengths.push(transcoder.finish().len());

    assert!(
        lengths
            .iter()
            .all(|&length| length <= Transcoder::MOST_OUTPUT)
    );
}

/// Decodes a WAV file from a position and from its start, and returns the samples of the latter.
pub fn read_wav(file: &[u8]) -> usize {
    let position = Duration::from_millis(file.last().copied().unwrap_or_default().into());
    let length = Some(file.len() as u64);
    if let Ok(reader) = WavReader::starting_at(Cursor::new(file.to_vec()), length, position) {
        count_samples(reader, file.len());
    }

    let reader = WavReader::from_bytes(file.to_vec());
    reader.map_or(0, |reader| count_samples(reader, file.len()))
}

/// Decodes until the file ends or fails.
fn count_samples(mut reader: WavReader, file_bytes: usize) -> usize {
    let mut samples = 0;
    while let Ok(Some(piece)) = reader.next_stereo() {
        samples += piece.len();
        // ADPCM, the densest format, has two samples in a byte.
        assert!(samples <= 2 * file_bytes, "more audio than the file holds");
    }
    samples
}
