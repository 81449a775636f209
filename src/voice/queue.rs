//! Accounts for the speaker's own sounds in playback, and decides whether another one fits.
//!
//! Playback drops what is past its bounds, and cannot say so to whoever asked. Everything here
//! stays within those bounds, so what was accepted is played.

use std::time::Duration;

use crate::audio::{Packet, Role};

/// The bounds of playback for one role.
const MAX_DURATION: Duration = Duration::from_secs(600);
const MAX_BYTES: usize = 64 << 20;
/// The most sounds of one role. A file that waits may hold a descriptor.
const MAX_SOUNDS: usize = 64;
/// How far speech is synthesised ahead. The rest waits as text, which takes less memory.
const SPEECH_AHEAD: Duration = Duration::from_secs(30);
/// A tone that would have to wait longer than this would no longer mean anything.
const TONES_AHEAD: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SoundKind {
    Speech,
    File,
    Tone,
    Alarm,
}

struct QueuedSound {
    kind: SoundKind,
    role: Role,
    /// The mark behind it.
    mark: u64,
    duration: Duration,
    bytes: usize,
}

/// What playback has been given and has not finished.
#[derive(Default)]
pub struct SoundQueue {
    sounds: Vec<QueuedSound>,
}

impl SoundQueue {
    /// Whether a sound may be queued now. With nothing queued, any sound may.
    pub fn fits(&self, kind: SoundKind, role: Role, packet: &Packet) -> bool {
        let ahead = || self.sounds.iter().filter(|sound| sound.role == role);
        let count = ahead().count();
        let duration: Duration = ahead().map(|sound| sound.duration).sum();
        let bytes: usize = ahead().map(|sound| sound.bytes).sum();

        let has_memory = count < MAX_SOUNDS && bytes + packet.bytes() <= MAX_BYTES;
        let has_time = match kind {
            // A file is read as it plays, so its own length does not matter.
            SoundKind::File => duration <= MAX_DURATION,
            _ if duration + packet.duration() > MAX_DURATION => false,
            SoundKind::Speech => duration <= SPEECH_AHEAD,
            SoundKind::Tone | SoundKind::Alarm => duration <= TONES_AHEAD,
        };
        count == 0 || (has_memory && has_time)
    }

    pub fn push(&mut self, kind: SoundKind, role: Role, packet: &Packet, mark: u64) {
        self.sounds.push(QueuedSound {
            kind,
            role,
            mark,
            duration: packet.duration(),
            bytes: packet.bytes(),
        });
    }

    /// Notes that a role has been heard up to a mark.
    pub fn drained(&mut self, role: Role, mark: u64) {
        self.sounds
            .retain(|sound| sound.role != role || sound.mark > mark);
    }

    pub fn clear(&mut self, role: Role) {
        self.sounds.retain(|sound| sound.role != role);
    }

    pub fn is_empty(&self) -> bool {
        self.sounds.is_empty()
    }

    pub fn holds(&self, kind: SoundKind) -> bool {
        self.sounds.iter().any(|sound| sound.kind == kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lasting(seconds: usize) -> Packet {
        Packet::Pcm {
            rate: 8000,
            samples: vec![0; 8000 * seconds],
        }
    }

    /// Queues sounds of this length until one is refused, and counts them.
    fn fill(queue: &mut SoundQueue, kind: SoundKind, seconds: usize) -> u64 {
        let packet = lasting(seconds);
        let mut count = 0;
        while queue.fits(kind, Role::Local, &packet) {
            count += 1;
            queue.push(kind, Role::Local, &packet, count);
        }
        count
    }

    #[test]
    fn a_file_fits_behind_at_most_ten_minutes() {
        assert_eq!(fill(&mut SoundQueue::default(), SoundKind::File, 170), 4);
    }

    #[test]
    fn speech_is_taken_only_a_little_ahead() {
        assert_eq!(fill(&mut SoundQueue::default(), SoundKind::Speech, 170), 1);
        assert_eq!(fill(&mut SoundQueue::default(), SoundKind::Speech, 10), 4);
    }

    #[test]
    fn a_sound_that_was_heard_makes_room() {
        let mut queue = SoundQueue::default();
        fill(&mut queue, SoundKind::File, 170);

        queue.drained(Role::Local, 1);
        assert_eq!(fill(&mut queue, SoundKind::File, 170), 1);
    }

    #[test]
    fn a_full_role_does_not_hold_up_another() {
        let mut queue = SoundQueue::default();
        fill(&mut queue, SoundKind::File, 170);

        assert!(queue.fits(SoundKind::Speech, Role::Urgent, &lasting(1)));
    }

    #[test]
    fn the_mark_of_a_cleared_sound_does_not_end_a_later_one() {
        let mut queue = SoundQueue::default();
        queue.push(SoundKind::Speech, Role::Local, &lasting(1), 1);
        queue.clear(Role::Local);
        queue.push(SoundKind::Speech, Role::Local, &lasting(1), 2);

        queue.drained(Role::Local, 1);
        assert!(queue.holds(SoundKind::Speech));
    }
}
