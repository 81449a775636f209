//! Finds the format and the audio in a WAV file without trusting its lengths.
//!
//! A program that writes WAV to a pipe cannot know the length, and states zero, a huge number or
//! that of its first piece. Symphonia refuses or cuts short most such files. So it is given the
//! format and the audio alone, in a file that says that its length is unknown.

use std::io::{self, Cursor, Read};

use super::error::WavError;

const UNKNOWN_LENGTH: [u8; 4] = u32::MAX.to_le_bytes();
/// More than any format needs.
const LONGEST_FORMAT: u32 = 1024;
/// How much may come before the audio, such as a cover picture.
const LONGEST_HEADER: u64 = 64 << 20;
/// As many as Symphonia has names for.
const MOST_CHANNELS: u16 = 26;

const TAG_PCM: u16 = 1;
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

        // A-law and mu-law need the length of the extension, which some writers leave out.
        bytes.resize(bytes.len().max(18), 0);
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

    /// The start of a WAV file of this format and of unknown length, up to its audio.
    pub fn streaming_header(&self) -> Vec<u8> {
        let mut format = self.0.clone();
        if self.is_24_bits_in_32() {
            format[14] = 32;
        }
        if self.number_at(0) == TAG_EXTENSIBLE
            && let Some(channel_positions) = format.get_mut(20..24)
        {
            // They are not used, and Symphonia refuses some that are valid.
            channel_positions.fill(0);
        }

        let length = (format.len() as u32).to_le_bytes();
        let start = [*b"RIFF", UNKNOWN_LENGTH, *b"WAVE", *b"fmt ", length];
        [start.as_flattened(), &format, b"data", &UNKNOWN_LENGTH].concat()
    }
}

/// Reads up to the first sample, and returns the format and a reader of the audio.
pub fn find_audio<R: Read>(mut input: R) -> Result<(FormatChunk, AudioBytes<R>), WavError> {
    let mut start = Vec::new();
    (&mut input).take(12).read_to_end(&mut start)?;
    if start.get(8..) != Some(b"WAVE") {
        return Err(WavError::NotWav);
    }
    if !start.starts_with(b"RIFF") && !start.starts_with(b"RF64") {
        return Err(WavError::UnsupportedEncoding);
    }

    let mut format = None;
    let mut header = (&mut input).take(LONGEST_HEADER);
    loop {
        let mut fields = [[0; 4]; 2];
        read_exact(&mut header, fields.as_flattened_mut())?;
        let length = u32::from_le_bytes(fields[1]);

        match &fields[0] {
            b"fmt " => format = Some(FormatChunk::read(&mut header, length)?),
            b"data" => {
                let format = format.ok_or(WavError::NoFormat)?;
                return Ok((format, AudioBytes::new(input, length)));
            }
            [0, 0, 0, 0] => return Err(WavError::Malformed("a chunk has no name")),
            _ => {
                let padded_length = u64::from(length).next_multiple_of(2);
                io::copy(&mut (&mut header).take(padded_length), &mut io::sink())?;
            }
        }
    }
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
    /// What was read past the stated length to see what follows, where that is more audio.
    beyond: Option<Cursor<Vec<u8>>>,
}

impl<R: Read> AudioBytes<R> {
    fn new(input: R, stated_length: u32) -> Self {
        Self {
            input: input.take(stated_length.into()),
            has_pad_byte: stated_length % 2 == 1,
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
        self.input.set_limit(PAD_AND_CHUNK_HEADER as u64);
        self.input.read_to_end(&mut bytes)?;

        // Not every writer adds the byte that pads a chunk to an even length.
        let is_end = bytes.len() < PAD_AND_CHUNK_HEADER
            || is_chunk_or_tag(&bytes)
            || (self.has_pad_byte && is_chunk_or_tag(&bytes[1..]));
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

/// Whether these bytes begin with the name of a chunk, or with an ID3 tag.
fn is_chunk_or_tag(bytes: &[u8]) -> bool {
    let is_of_name = |byte: &u8| byte.is_ascii_alphanumeric() || b" _".contains(byte);
    bytes.iter().take(4).all(is_of_name) || bytes.starts_with(b"ID3") || bytes.starts_with(b"TAG")
}
