//! Makes packets of WAV files.

use std::path::{Path, PathBuf};

use super::downmix::Downmix;
use super::format::{MIX_RATE, to_integer};
use super::packet::{OpenFile, Packet};
use super::wav::{WavError, WavReader};

/// The longest sound that is held in memory.
const LONGEST_SECONDS: usize = 600;

#[derive(Debug, thiserror::Error)]
#[error("cannot play {}: {cause}", path.display())]
pub struct ClipError {
    path: PathBuf,
    cause: WavError,
}

/// Opens a file of any length, to be read as it plays. Blocks on the disk.
pub fn open_clip(path: &Path) -> Result<Packet, ClipError> {
    with_file(path, |mut reader| {
        reader.require_audio()?;
        Ok(Packet::File(OpenFile::new(reader)))
    })
}

/// Reads all of a file, so that it can be played often and without waiting. Blocks on the disk.
pub fn load_clip(path: &Path) -> Result<Packet, ClipError> {
    with_file(path, decode_whole)
}

fn with_file(
    path: &Path,
    make_packet: impl FnOnce(WavReader) -> Result<Packet, WavError>,
) -> Result<Packet, ClipError> {
    let packet = WavReader::open(path).and_then(make_packet);
    packet.map_err(|cause| ClipError {
        path: path.to_owned(),
        cause,
    })
}

/// Decodes a WAV file to mono.
pub fn decode_whole(mut reader: WavReader) -> Result<Packet, WavError> {
    reader.require_audio()?;
    let rate = reader.rate();
    let most_samples = LONGEST_SECONDS * rate.min(MIX_RATE) as usize;

    let mut downmix = Downmix::for_sounds();
    let mut samples = Vec::new();
    while let Some(block) = reader.next_stereo()? {
        samples.extend(downmix.mix(&block).map(to_integer));
        if samples.len() > most_samples {
            return Err(WavError::TooLong);
        }
    }

    samples.shrink_to_fit();
    Ok(Packet::Pcm { rate, samples })
}
