//! Plays the speaker's own sounds, and finds out whether there is a loudspeaker to play them on.

use std::time::Duration;

use tokio::time::Instant;

use super::queue::{SoundKind, SoundQueue};
use crate::audio::{LoadedSounds, Packet, Playback, Role, Sound};

/// How long a request waits for the card to open. After that, what is known of the card decides.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// A try at opening the card, which is over when its mark comes back.
struct Probe {
    mark: u64,
    deadline: Instant,
}

pub struct Loudspeaker {
    pub playback: Playback,
    sounds: LoadedSounds,
    queue: SoundQueue,
    probe: Option<Probe>,
    last_mark: u64,
}

impl Loudspeaker {
    pub fn new(playback: Playback, sounds: LoadedSounds) -> Self {
        Self {
            playback,
            sounds,
            queue: SoundQueue::default(),
            probe: None,
            last_mark: 0,
        }
    }

    /// Whether speech or a file is playing.
    pub fn is_announcing(&self) -> bool {
        self.queue.holds(SoundKind::Speech) || self.queue.holds(SoundKind::File)
    }

    pub fn is_ringing(&self) -> bool {
        self.queue.holds(SoundKind::Alarm)
    }

    /// Queues a sound. It gives the packet back if there is no room.
    pub fn play(&mut self, kind: SoundKind, role: Role, packet: Packet) -> Result<(), Packet> {
        if !self.queue.fits(kind, role, &packet) {
            return Err(packet);
        }

        self.last_mark += 1;
        self.queue.push(kind, role, &packet, self.last_mark);
        self.playback.play(role, packet);
        self.playback.mark(role, self.last_mark);
        Ok(())
    }

    /// Plays a tone, unless it is switched off or too many are waiting.
    pub fn tone(&mut self, sound: Sound) {
        if let Some(packet) = self.sounds.get(sound) {
            let _ = self.play(SoundKind::Tone, Role::Tone, packet);
        }
    }

    /// Plays the alarm's sound once, and returns how long it lasts.
    pub fn ring(&mut self) -> Duration {
        let Some(packet) = self.sounds.get(Sound::Alarm) else {
            return Duration::ZERO;
        };

        let duration = packet.duration();
        let _ = self.play(SoundKind::Alarm, Role::Alarm, packet);
        duration
    }

    pub fn stop_ringing(&mut self) {
        self.clear(Role::Alarm);
    }

    pub fn stop_announcing(&mut self) {
        if self.is_announcing() {
            self.clear(Role::Urgent);
            self.clear(Role::Local);
        }
    }

    pub fn clear(&mut self, role: Role) {
        self.queue.clear(role);
        self.playback.clear(role);
    }

    /// Notes that a role has been heard up to a mark.
    pub fn drained(&mut self, role: Role, mark: u64) {
        self.queue.drained(role, mark);
        self.probe.take_if(|probe| probe.mark == mark);
    }

    /// Has the card opened, unless it is in use. An idle card is closed, so nobody knows whether
    /// it is still there. A failure is reported before the probe ends.
    pub fn start_probe(&mut self) {
        if self.probe.is_some() || !self.queue.is_empty() {
            return;
        }

        self.last_mark += 1;
        self.playback.prepare();
        self.playback.mark(Role::Tone, self.last_mark);
        self.probe = Some(Probe {
            mark: self.last_mark,
            deadline: Instant::now() + PROBE_TIMEOUT,
        });
    }

    /// When the probe that is under way is to be given up.
    pub fn probe_deadline(&self) -> Option<Instant> {
        self.probe.as_ref().map(|probe| probe.deadline)
    }

    pub fn abandon_probe(&mut self) {
        self.probe = None;
    }
}
