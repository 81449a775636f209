//! What the microphone has given, on its way to a cloud that may not be connected yet.

use std::collections::VecDeque;

use super::{Action, BackendCommand};

/// Twelve seconds, which outlasts the wait for a connection.
const KEPT_PACKETS: usize = 200;

pub struct Utterance {
    pub stream: u64,
    pub phase: Phase,
    /// Whether somebody asked for it or spoke into it, and so expects an answer.
    pub is_wanted: bool,
    /// Kept after they were sent, in case the connection turns out to have been dead.
    packets: VecDeque<Vec<u8>>,
    sent: usize,
    is_announced: bool,
    can_rewind: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Capturing,
    /// The microphone was told to stop, and still owes its last packet.
    Closing,
    Complete,
    Delivered,
}

impl Utterance {
    pub fn new(stream: u64, is_wanted: bool) -> Self {
        let (packets, phase) = (VecDeque::new(), Phase::Capturing);
        Self {
            stream,
            phase,
            is_wanted,
            packets,
            sent: 0,
            is_announced: false,
            can_rewind: true,
        }
    }

    pub fn push(&mut self, packet: Vec<u8>) {
        if self.packets.len() == KEPT_PACKETS {
            self.packets.pop_front();
            self.can_rewind = false;
            self.sent = self.sent.saturating_sub(1);
        }
        self.packets.push_back(packet);
    }

    /// Sends a backlog at twice the pace of speech, as clouds dislike bursts; once complete, all at once.
    pub fn deliver(&mut self, actions: &mut Vec<Action>) {
        if !std::mem::replace(&mut self.is_announced, true) {
            actions.push(Action::Tell(BackendCommand::StartListening));
        }
        let until = if self.phase == Phase::Complete {
            self.packets.len()
        } else {
            self.packets.len().min(self.sent + 2)
        };
        actions.extend(
            self.packets
                .range(self.sent..until)
                .map(|packet| Action::Tell(BackendCommand::Audio(packet.clone()))),
        );
        self.sent = until;
        if self.phase == Phase::Complete {
            self.phase = Phase::Delivered;
            actions.push(Action::Tell(BackendCommand::StopListening));
        }
    }

    /// The cloud has acted on what was sent, so it must never be sent again.
    pub fn acknowledge(&mut self) {
        self.packets.drain(..std::mem::take(&mut self.sent));
        (self.is_wanted, self.can_rewind) = (false, true);
    }

    /// Makes it ready for a new connection. That works only while it is whole, and once, as it may be what ends them.
    pub fn rewind(&mut self) -> bool {
        (self.sent, self.is_announced) = (0, false);
        if self.phase == Phase::Delivered {
            self.phase = Phase::Complete;
        }
        std::mem::take(&mut self.can_rewind)
    }
}
