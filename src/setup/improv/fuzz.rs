//! Reads arbitrary bytes as the writes of an Improv client.

use super::packet::Assembler;

/// The longest command: its number, its length, 255 bytes of data and the sum.
const MAX_PACKET_BYTES: usize = 258;

/// Returns how many commands were understood. The first byte is the size of a write.
pub fn read_commands(script: &[u8]) -> usize {
    let Some((size, bytes)) = script.split_first() else {
        return 0;
    };
    let mut assembler = Assembler::default();
    let mut held = 0;
    let mut commands = 0;

    for write in bytes.chunks(usize::from(*size).max(1)) {
        held += write.len();
        if let Some(outcome) = assembler.push(write) {
            commands += usize::from(outcome.is_ok());
            held = 0;
        }
        assert!(held < MAX_PACKET_BYTES, "it holds back {held} bytes");
    }
    commands
}
