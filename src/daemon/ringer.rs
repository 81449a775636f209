//! Repeats the alarm's sound for as long as any clock waits for somebody to answer it.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep_until};

use super::voice::done;
use crate::audio::{Channel, Packet, Playback};
use crate::devices::speaker::Responder;

/// Leaves room to say the wake word.
const PAUSE: Duration = Duration::from_millis(1500);

pub struct Ringer {
    playback: Playback,
    sound: Option<Packet>,
    clocks: Vec<Responder>,
    next: Instant,
}

impl Ringer {
    pub fn new(playback: Playback, sound: Option<Packet>) -> Self {
        Self {
            playback,
            sound,
            clocks: Vec::new(),
            next: Instant::now(),
        }
    }

    pub fn start(&mut self, clock: Responder) {
        self.clocks.push(clock);
    }

    /// Somebody has pressed a button or said the wake word.
    pub fn answer(&mut self) {
        if !self.clocks.is_empty() {
            self.clocks
                .drain(..)
                .for_each(|clock| drop(clock.send(Ok(done()))));
            self.playback.clear(Channel::Tone);
            self.next = Instant::now();
        }
    }

    /// Never ends, and may be dropped and called again at any time.
    pub async fn run(&mut self) {
        while !self.clocks.is_empty() {
            tokio::select! {
                biased;
                _ = join_all(self.clocks.iter_mut().map(Responder::closed)) => self.answer(),
                () = sleep_until(self.next) => {
                    self.next = Instant::now() + self.sound.as_ref().map_or(Duration::ZERO, Packet::duration) + PAUSE;
                    self.sound.iter().for_each(|sound| self.playback.play(Channel::Tone, sound.clone()));
                }
            }
        }
        std::future::pending().await
    }
}
