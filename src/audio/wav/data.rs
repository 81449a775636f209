//! Reads a WAV file's audio to where it really ends.

use std::io::{self, Cursor, Read, Seek};

/// A longer chunk after the audio is taken for more audio.
const LONGEST_CHUNK: u64 = 64 << 20;

/// The bytes of a `data` chunk.
///
/// They end at the stated length if another chunk follows there, and else with the input.
pub struct AudioBytes<R> {
    input: io::Take<R>,
    expected_bytes: u64,
    has_pad_byte: bool,
    /// How many bytes follow the stated length, and might be audio.
    bytes_after: u64,
    /// What was read past the stated length to see what follows, where that is more audio.
    beyond: Option<Cursor<Vec<u8>>>,
}

impl<R: Read> AudioBytes<R> {
    /// `most_bytes` is how much of the input is left and might be audio.
    pub fn new(input: R, stated_length: u32, most_bytes: u64) -> Self {
        let stated_length = u64::from(stated_length);
        let expected_bytes = match stated_length {
            0 => most_bytes,
            stated => stated.min(most_bytes),
        };

        Self {
            input: input.take(stated_length),
            expected_bytes,
            has_pad_byte: stated_length % 2 == 1,
            bytes_after: most_bytes.saturating_sub(stated_length),
            beyond: None,
        }
    }

    /// How long the audio is, going by the stated length and the size of the input.
    pub fn expected_bytes(&self) -> u64 {
        self.expected_bytes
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

impl<R: Read + Seek> AudioBytes<R> {
    /// Passes over so many bytes, or all. What lies past the stated length has to be read for that.
    pub fn skip(&mut self, bytes: u64) -> io::Result<()> {
        let stated = self.input.limit();
        let sought = bytes.min(stated);
        self.input.get_mut().seek_relative(sought as i64)?;
        self.input.set_limit(stated - sought);

        io::copy(&mut self.take(bytes - sought), &mut io::sink())?;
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
    let fits = u64::from(u32::from_le_bytes(*length)) <= room.min(LONGEST_CHUNK);
    (is_name && fits) || TAGS.iter().any(|tag| bytes.starts_with(tag))
}
