//! The header, if any, before each Opus packet. It is not negotiated, and holds for both directions.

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

    /// The timestamp stays zero: it serves only a server that cancels our echo, which we never ask for.
    pub fn wrap(self, packet: Vec<u8>) -> Vec<u8> {
        match self {
            Self::Bare => packet,
            Self::Timestamped => [
                &[0, 2][..],
                &[0; 10],
                &(packet.len() as u32).to_be_bytes(),
                &packet,
            ]
            .concat(),
            Self::Sized => [&[0, 0][..], &(packet.len() as u16).to_be_bytes(), &packet].concat(),
        }
    }

    /// `None` unless the header announces exactly the audio that follows.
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
        fn a_frame_gives_its_packet_back_and_a_cut_one_gives_none(packet in prop::collection::vec(any::<u8>(), 0..600), cut in 1..20_usize) {
            for framing in [Framing::Timestamped, Framing::Sized] {
                let frame = framing.wrap(packet.clone());
                prop_assert_eq!(framing.packet(&frame), Some(&packet[..]));
                prop_assert_eq!(framing.packet(&frame[..frame.len().saturating_sub(cut)]), None);
            }
        }
    }
}
