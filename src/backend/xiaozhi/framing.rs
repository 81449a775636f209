//! The header, if any, before each Opus packet.

/// A version of the header. It is not negotiated, and holds for both directions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Bare = 1,
    /// Version, type, reserved, timestamp and size, in 16 bytes.
    Timestamped = 2,
    /// Type, reserved and size, in 4 bytes.
    Sized = 3,
}

impl Framing {
    pub fn of_version(version: i64) -> Option<Self> {
        [Self::Bare, Self::Timestamped, Self::Sized]
            .into_iter()
            .find(|framing| framing.version() == version)
    }

    pub fn version(self) -> i64 {
        self as i64
    }

    /// Puts the header before a packet. The timestamp stays zero: it serves only a server that
    /// cancels our echo, which we never ask for.
    pub fn wrap(self, packet: Vec<u8>) -> Vec<u8> {
        let mut frame = Vec::new();
        match self {
            Self::Bare => return packet,
            Self::Timestamped => {
                frame.extend([0, 2]);
                frame.extend([0; 10]);
                frame.extend((packet.len() as u32).to_be_bytes());
            }
            Self::Sized => {
                frame.extend([0, 0]);
                frame.extend((packet.len() as u16).to_be_bytes());
            }
        }

        frame.extend(packet);
        frame
    }

    /// The packet in a frame, if the header announces exactly the audio that follows.
    pub fn packet(self, frame: &[u8]) -> Option<&[u8]> {
        let (size, packet) = match (self, frame) {
            (Self::Bare, _) => return Some(frame),
            (Self::Timestamped, [_, _, 0, 0, _, _, _, _, _, _, _, _, a, b, c, d, packet @ ..]) => {
                (u32::from_be_bytes([*a, *b, *c, *d]), packet)
            }
            (Self::Sized, [0, _, a, b, packet @ ..]) => {
                (u16::from_be_bytes([*a, *b]).into(), packet)
            }
            _ => return None,
        };
        (usize::try_from(size) == Ok(packet.len())).then_some(packet)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_headers_are_the_firmwares() {
        assert_eq!(Framing::Bare.wrap(vec![7, 8]), [7, 8]);
        assert_eq!(
            Framing::Timestamped.wrap(vec![7, 8]),
            [0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 7, 8]
        );
        assert_eq!(Framing::Sized.wrap(vec![7, 8]), [0, 0, 0, 2, 7, 8]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_frame_gives_its_packet_back(packet in vec(any::<u8>(), 0..600)) {
            for framing in [Framing::Timestamped, Framing::Sized] {
                let frame = framing.wrap(packet.clone());
                prop_assert_eq!(framing.packet(&frame), Some(&packet[..]));
            }
        }

        #[test]
        fn a_frame_that_is_cut_short_gives_no_packet(length in 0..600_usize, cut in 1..20_usize) {
            for framing in [Framing::Timestamped, Framing::Sized] {
                let frame = framing.wrap(vec![7; length]);
                prop_assert_eq!(framing.packet(&frame[..frame.len().saturating_sub(cut)]), None);
            }
        }
    }
}
