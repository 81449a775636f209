//! Which reply a frame belongs to. Frames of an interrupted round keep coming, and binary ones carry no round id.

use std::collections::VecDeque;

use tokio::time::Instant;

use crate::audio::Packet;
use crate::cloud::dialect::{Outbox, Output};
use crate::conversation::BackendEvent;

const RETIRED_ROUNDS: usize = 16;

#[derive(Clone, Copy, Default, PartialEq)]
enum Gate {
    #[default]
    Closed,
    Open,
    /// After an interruption: audio that names no round is stale.
    Barred,
}

/// An empty round id means that the frame named none.
#[derive(Default)]
pub struct Rounds {
    current: String,
    retired: VecDeque<String>,
    gate: Gate,
    playing_until: Option<Instant>,
}

impl Rounds {
    pub fn is_retired(&self, round: &str) -> bool {
        self.retired.iter().any(|retired| retired == round)
    }

    pub fn is_playing(&self, now: Instant) -> bool {
        self.playing_until.is_some_and(|until| now < until)
    }

    /// The cloud cannot see what is still queued here, so a new round flushes it.
    pub fn start(&mut self, round: &str, out: &mut Outbox) {
        if round.is_empty() || round != self.current {
            self.retire();
            round.clone_into(&mut self.current);
            out.push(Output::BackendEvent(BackendEvent::Superseded));
        }
        self.gate = Gate::Open;
        out.push(Output::BackendEvent(BackendEvent::ReplyStart));
    }

    /// Greetings and texts that are read out have no start event.
    pub fn join(&mut self, round: &str, out: &mut Outbox) {
        if self.is_another(round) {
            return self.start(round, out);
        }
        if self.gate != Gate::Open || !round.is_empty() {
            round.clone_into(&mut self.current);
        }
        if std::mem::replace(&mut self.gate, Gate::Open) != Gate::Open {
            out.push(Output::BackendEvent(BackendEvent::ReplyStart));
        }
    }

    fn is_another(&self, round: &str) -> bool {
        !round.is_empty() && !self.current.is_empty() && round != self.current
    }

    pub fn play(&mut self, round: &str, packet: Packet, now: Instant, out: &mut Outbox) {
        if self.gate != Gate::Barred || !round.is_empty() {
            self.join(round, out);
            self.playing_until =
                Some(self.playing_until.map_or(now, |until| until.max(now)) + packet.duration());
            out.push(Output::BackendEvent(BackendEvent::Audio(packet)));
        }
    }

    pub fn end(&mut self, round: &str, out: &mut Outbox) {
        if self.gate == Gate::Open && !self.is_another(round) {
            self.gate = Gate::Closed;
            out.push(Output::BackendEvent(BackendEvent::ReplyEnd));
        }
    }

    pub fn interrupt(&mut self) {
        self.retire();
        self.gate = Gate::Barred;
    }

    fn retire(&mut self) {
        self.playing_until = None;
        if !self.current.is_empty() {
            self.retired.truncate(RETIRED_ROUNDS - 1);
            self.retired.push_front(std::mem::take(&mut self.current));
        }
    }
}
