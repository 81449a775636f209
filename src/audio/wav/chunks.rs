//! Finds the format and the audio in a WAV file without trusting its lengths.
//!
//! A program that writes WAV to a pipe cannot know the length, and states zero, a huge number or
//! that of its first piece. Symphonia refuses or cuts short most such files. So it is given the
//! format and the audio alone, in a file that says that its length is unknown.

use std::io::{self, Read};

use super::data::AudioBytes;
use super::error::WavError;
use super::format::FormatChunk;

const RIFF_HEADER_BYTES: u64 = 12;
/// How much may come before the audio, such as a cover picture.
const LONGEST_HEADER: u64 = 64 << 20;

/// Where a file's bytes come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    /// A file on the disk. If its two lengths agree, they are right.
    Finished,
    /// A program's output. Both lengths may be those of its first piece.
    Pipe,
}

/// Reads up to the first sample, and returns the format and a reader of the audio.
pub fn find_audio<R: Read>(
    mut input: R,
    total_bytes: u64,
    writer: Writer,
) -> Result<(FormatChunk, AudioBytes<R>), WavError> {
    let riff_length = read_riff_header(&mut input)?;
    let mut header = (&mut input).take(LONGEST_HEADER);
    let (format, length) = find_data_chunk(&mut header)?;

    // The RIFF length counts from after itself.
    let riff_end = 8 + u64::from(riff_length);
    let data_start = RIFF_HEADER_BYTES + (LONGEST_HEADER - header.limit());
    let data_end = data_start + u64::from(length);
    let lengths_agree = length > 0 && (data_end..=data_end + 1).contains(&riff_end);
    let is_last = lengths_agree && writer == Writer::Finished;

    let end = if is_last {
        data_end.min(total_bytes)
    } else {
        total_bytes
    };
    let most_bytes = end.saturating_sub(data_start);
    Ok((format, AudioBytes::new(input, length, most_bytes)))
}

/// Gives the length that the file states for itself.
fn read_riff_header(input: &mut impl Read) -> Result<u32, WavError> {
    let mut start = Vec::new();
    input.take(RIFF_HEADER_BYTES).read_to_end(&mut start)?;

    match start.as_chunks().0 {
        [name, length, [b'W', b'A', b'V', b'E']] => match name {
            b"RIFF" | b"RF64" => Ok(u32::from_le_bytes(*length)),
            _ => Err(WavError::UnsupportedEncoding),
        },
        _ => Err(WavError::NotWav),
    }
}

/// Gives the format, and the length that the `data` chunk states.
fn find_data_chunk(header: &mut impl Read) -> Result<(FormatChunk, u32), WavError> {
    let mut format = None;
    let mut may_have_pad_byte = false;

    loop {
        let (name, length) = read_chunk_header(header, may_have_pad_byte)?;
        may_have_pad_byte = false;

        match &name {
            b"fmt " => format = Some(FormatChunk::read(header, length)?),
            b"data" => return Ok((format.ok_or(WavError::NoFormat)?, length)),
            [0, 0, 0, 0] => return Err(WavError::Malformed("a chunk has no name")),
            _ => {
                io::copy(&mut header.take(length.into()), &mut io::sink())?;
                may_have_pad_byte = length % 2 == 1;
            }
        }
    }
}

/// Reads a chunk's name and length. Not every writer pads the chunk before it to an even length.
fn read_chunk_header(
    input: &mut impl Read,
    may_have_pad_byte: bool,
) -> Result<([u8; 4], u32), WavError> {
    let mut fields = [[0; 4]; 2];
    let bytes = fields.as_flattened_mut();
    input.read_exact(bytes).map_err(WavError::in_header)?;

    if may_have_pad_byte && !bytes[0].is_ascii_alphabetic() {
        bytes.rotate_left(1);
        let last = &mut bytes[7..];
        input.read_exact(last).map_err(WavError::in_header)?;
    }
    Ok((fields[0], u32::from_le_bytes(fields[1])))
}
