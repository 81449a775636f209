//! A WAV file's format, and a header made from it that Symphonia can rely on.

use std::io::Read;

use super::error::WavError;

const UNKNOWN_LENGTH: [u8; 4] = u32::MAX.to_le_bytes();
/// More than any format needs.
const LONGEST_FORMAT: u32 = 1024;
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
    pub fn read(input: &mut impl Read, length: u32) -> Result<Self, WavError> {
        if !(16..=LONGEST_FORMAT).contains(&length) {
            return Err(WavError::Malformed("its format has a wrong length"));
        }
        let mut bytes = vec![0; length.next_multiple_of(2) as usize];
        input.read_exact(&mut bytes).map_err(WavError::in_header)?;

        let format = Self(bytes);
        match format.number_at(2) {
            1..=MOST_CHANNELS => Ok(format),
            channels => Err(WavError::UnsupportedChannels(channels)),
        }
    }

    fn number_at(&self, offset: usize) -> u16 {
        u16::from_le_bytes([self.0[offset], self.0[offset + 1]])
    }

    /// The size of the smallest piece that can be decoded.
    ///
    /// Symphonia goes by the stated size only for ADPCM, so a file plays with a wrong one.
    pub fn block_bytes(&self) -> u64 {
        let is_adpcm = matches!(self.number_at(0), TAG_MICROSOFT_ADPCM | TAG_IMA_ADPCM);
        if is_adpcm || self.is_24_bits_in_32() {
            return self.number_at(12).into();
        }
        u64::from(self.number_at(2)) * u64::from(self.number_at(14) / 8)
    }

    /// Whether its samples are the low 24 bits of 32, as `arecord -f S24_LE` writes them.
    pub fn is_24_bits_in_32(&self) -> bool {
        let has_four_bytes_each = self.number_at(12) == 4 * self.number_at(2);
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
