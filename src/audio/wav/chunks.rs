//! Finds the format and the audio in a WAV file without trusting its lengths.
//!
//! A program that writes WAV to a pipe cannot know the length, and states zero, a huge number or
//! that of its first piece. Symphonia refuses or cuts short most such files. So it is given the
//! format and the audio alone, in a file that says that its length is unknown.

use std::io::{self, Cursor, Read};

use super::error::WavError;

const UNKNOWN_LENGTH: [u8; 4] = u32::MAX.to_le_bytes();
const RIFF_HEADER_BYTES: u64 = 12;
/// More than any format needs.
const LONGEST_FORMAT: u32 = 1024;
/// How much may come before the audio, such as a cover picture.
const LONGEST_HEADER: u64 = 64 << 20;
/// As many as Symphonia has names for.
const MOST_CHANNELS: u16 = 26;

/// The size of the fields that every format has, up to the length of its extension.
const BASIC_FORMAT_BYTES: usize = 18;

const TAG_PCM: u16 = 1;
const TAG_MICROSOFT_ADPCM: u16 = 2;
const TAG_IMA_ADPCM: u16 = 0x11;
const TAG_EXTENSIBLE: u16 = 0xfffe;

/// The content of a `fmt ` chunk.
pub struct FormatChunk(Vec<u8>);

impl FormatChunk {
    fn read(input: &mut impl Read, length: u32) -> Result<Self, WavError> {
        if !(16..=LONGEST_FORMAT).contains(&length) {
            return Err(WavError::Malformed("its format has a wrong length"));
        }
        let mut bytes = vec![0; length.next_multiple_of(2) as usize];
        read_exact(input, &mut bytes)?;

        let format = Self(bytes);
        match format.number_at(2) {
            1..=MOST_CHANNELS => Ok(format),
            channels => Err(WavError::UnsupportedChannels(channels)),
        }
    }

    fn number_at(&self, offset: usize) -> u16 {
        u16::from_le_bytes([self.0[offset], self.0[offset + 1]])
    }

    pub fn bytes_per_second(&self) -> u32 {
        u32::from(self.number_at(8)) | u32::from(self.number_at(10)) << 16
    }

    /// The size of the smallest piece that can be decoded.
    pub fn block_bytes(&self) -> u16 {
        self.number_at(12)
    }

    /// Whether its samples are the low 24 bits of 32, as `arecord -f S24_LE` writes them.
    pub fn is_24_bits_in_32(&self) -> bool {
        let has_four_bytes_each = self.block_bytes() == 4 * self.number_at(2);
        self.number_at(0) == TAG_PCM && self.number_at(14) == 24 && has_four_bytes_each
    }

    /// The format with an extension of the usual length for its encoding.
    ///
    /// Symphonia trusts the stated length. After a wrong one, it looks for chunks in the audio.
    fn with_usual_extension(&self) -> Vec<u8> {
        let extension_bytes: u16 = match self.number_at(0) {
            TAG_MICROSOFT_ADPCM => 32,
            TAG_IMA_ADPCM => 2,
            TAG_EXTENSIBLE => 22,
            _ => 0,
        };

        let mut format = self.0.clone();
        format.resize(BASIC_FORMAT_BYTES + usize::from(extension_bytes), 0);
        format[16..BASIC_FORMAT_BYTES].copy_from_slice(&extension_bytes.to_le_bytes());
        format
    }

    /// The start of a WAV file of this format and of unknown length, up to its audio.
    pub fn streaming_header(&self) -> Vec<u8> {
        let mut format = self.with_usual_extension();
        if self.is_24_bits_in_32() {
            format[14] = 32;
        }
        if self.number_at(0) == TAG_EXTENSIBLE {
            // The channels' positions are not used, and Symphonia refuses some that are valid.
            format[20..24].fill(0);
        }

        let length = (format.len() as u32).to_le_bytes();
        let start = [*b"RIFF", UNKNOWN_LENGTH, *b"WAVE", *b"fmt ", length];
        [start.as_flattened(), &format, b"data", &UNKNOWN_LENGTH].concat()
    }
}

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
    let data_end = RIFF_HEADER_BYTES + (LONGEST_HEADER - header.limit()) + u64::from(length);
    let lengths_agree = length > 0 && (data_end..=data_end + 1).contains(&riff_end);
    let is_last = lengths_agree && writer == Writer::Finished;

    let bytes_after = if is_last {
        0
    } else {
        total_bytes.saturating_sub(data_end)
    };
    Ok((format, AudioBytes::new(input, length, bytes_after)))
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
    read_exact(input, bytes)?;

    if may_have_pad_byte && !bytes[0].is_ascii_alphabetic() {
        bytes.rotate_left(1);
        read_exact(input, &mut bytes[7..])?;
    }
    Ok((fields[0], u32::from_le_bytes(fields[1])))
}

fn read_exact(input: &mut impl Read, bytes: &mut [u8]) -> Result<(), WavError> {
    input.read_exact(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => WavError::Truncated,
        _ => WavError::Io(error),
    })
}

/// The bytes of a `data` chunk.
///
/// They end at the stated length if another chunk follows there, and else with the input.
pub struct AudioBytes<R> {
    input: io::Take<R>,
    has_pad_byte: bool,
    /// How many bytes follow the stated length, and might be audio.
    bytes_after: u64,
    /// What was read past the stated length to see what follows, where that is more audio.
    beyond: Option<Cursor<Vec<u8>>>,
}

impl<R: Read> AudioBytes<R> {
    fn new(input: R, stated_length: u32, bytes_after: u64) -> Self {
        Self {
            input: input.take(stated_length.into()),
            has_pad_byte: stated_length % 2 == 1,
            bytes_after,
            beyond: None,
        }
    }

    /// How many bytes the chunk says are left.
    pub fn stated_length(&self) -> u64 {
        self.input.limit()
    }

    fn look_beyond(&mut self) -> io::Result<()> {
        const PAD_AND_CHUNK_HEADER: usize = 9;

        let mut bytes = Vec::new();
        self.input
            .set_limit(self.bytes_after.min(PAD_AND_CHUNK_HEADER as u64));
        self.input.read_to_end(&mut bytes)?;

        // Not every writer adds the byte that pads a chunk to an even length.
        let is_end = bytes.len() < PAD_AND_CHUNK_HEADER
            || is_chunk_or_tag(&bytes, self.bytes_after)
            || (self.has_pad_byte && is_chunk_or_tag(&bytes[1..], self.bytes_after));
        if is_end {
            bytes.clear();
        }

        self.input.set_limit(if is_end { 0 } else { u64::MAX });
        self.beyond = Some(Cursor::new(bytes));
        Ok(())
    }
}

impl<R: Read> Read for AudioBytes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.input.limit() == 0 && self.beyond.is_none() {
            self.look_beyond()?;
        }

        match &mut self.beyond {
            Some(beyond) => beyond.chain(&mut self.input).read(buffer),
            None => self.input.read(buffer),
        }
    }
}

/// Whether these bytes begin a tag, or a chunk that fits in `room` bytes.
fn is_chunk_or_tag(bytes: &[u8], room: u64) -> bool {
    const TAGS: [&[u8]; 4] = [b"ID3", b"id3 ", b"TAG", b"LIST"];
    let [name, length, ..] = bytes.as_chunks().0 else {
        return false;
    };

    let is_name = name.iter().all(|byte| (b' '..=b'~').contains(byte));
    let fits = u64::from(u32::from_le_bytes(*length)) <= room;
    (is_name && fits) || TAGS.iter().any(|tag| bytes.starts_with(tag))
}
