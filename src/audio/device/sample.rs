//! The formats in which cards take and give samples.

use alsa::pcm::Format;

const FULL_SCALE: f32 = -(i32::MIN as f32);

/// A signed little-endian format.
#[derive(Clone, Copy)]
pub struct SampleFormat {
    pub alsa: Format,
    pub bytes: usize,
    /// How many bits a sample has less than 32.
    missing_bits: u32,
}

impl SampleFormat {
    /// In the order of preference.
    pub const ALL: [Self; 4] = [
        Self::new(Format::S16LE, 2, 16),
        Self::new(Format::S32LE, 4, 32),
        Self::new(Format::S24LE, 4, 24),
        Self::new(Format::S243LE, 3, 24),
    ];

    const fn new(alsa: Format, bytes: usize, bits: u32) -> Self {
        Self {
            alsa,
            bytes,
            missing_bits: 32 - bits,
        }
    }

    /// Adds a sample to `bytes`. One that is out of range saturates.
    pub fn encode(self, sample: f32, bytes: &mut Vec<u8>) {
        let encoded = ((sample * FULL_SCALE) as i32 >> self.missing_bits).to_le_bytes();
        match self.bytes {
            // A length that is known here makes the usual format much quicker.
            2 => bytes.extend_from_slice(&encoded[..2]),
            length => bytes.extend_from_slice(&encoded[..length]),
        }
    }

    /// Reads one channel of a frame.
    ///
    /// It ignores the padding byte of S24_LE, which not every card fills with the sign.
    pub fn decode(self, frame: &[u8], channel: usize) -> f32 {
        let bytes = &frame[channel * self.bytes..][..self.bytes];
        let value = match *bytes {
            [low, high] => i32::from_le_bytes([low, high, 0, 0]),
            [low, middle, high] => i32::from_le_bytes([low, middle, high, 0]),
            [low, second, third, high] => i32::from_le_bytes([low, second, third, high]),
            _ => 0,
        };
        (value << self.missing_bits) as f32 / FULL_SCALE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(format: SampleFormat, sample: f32) -> Vec<u8> {
        let mut bytes = Vec::new();
        format.encode(sample, &mut bytes);
        bytes
    }

    #[test]
    fn each_format_has_its_bytes() {
        let minus_half: [&[u8]; 4] = [
            &[0, 0xc0],
            &[0, 0, 0, 0xc0],
            &[0, 0, 0xc0, 0xff],
            &[0, 0, 0xc0],
        ];
        for (format, bytes) in SampleFormat::ALL.into_iter().zip(minus_half) {
            assert_eq!(encoded(format, -0.5), bytes);
            assert_eq!(format.decode(bytes, 0), -0.5);
        }
    }

    #[test]
    fn each_format_saturates() {
        for format in SampleFormat::ALL {
            assert!(format.decode(&encoded(format, 1.5), 0) > 0.9999);
        }
    }

    #[test]
    fn the_padding_of_24_bits_is_ignored() {
        assert_eq!(SampleFormat::ALL[2].decode(&[0, 0, 0xc0, 0], 0), -0.5);
    }
}
