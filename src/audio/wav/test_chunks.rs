//! Builds the chunks of WAV files for tests.

pub const UNKNOWN: u32 = u32::MAX;

pub fn chunk(name: &[u8; 4], stated_length: u32, content: &[u8]) -> Vec<u8> {
    [name, &stated_length.to_le_bytes(), content].concat()
}

pub fn whole_chunk(name: &[u8; 4], content: &[u8]) -> Vec<u8> {
    let mut bytes = chunk(name, content.len() as u32, content);
    bytes.resize(bytes.len().next_multiple_of(2), 0);
    bytes
}

/// The format of a mono file at 8 kHz. It states 8000 bytes per second, right or not.
pub fn format(tag: u16, block_bytes: u16, bits: u16, extension: &[u8]) -> Vec<u8> {
    let fields = [tag, 1, 8000, 0, 8000, 0, block_bytes, bits].map(u16::to_le_bytes);
    whole_chunk(b"fmt ", &[fields.as_flattened(), extension].concat())
}

pub fn pcm_16() -> Vec<u8> {
    format(1, 2, 16, &[])
}
