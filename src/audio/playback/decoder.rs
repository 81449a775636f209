//! The decoder thread: takes the commands, keeps the sources filled, and reports the marks.
//!
//! It is an ordinary thread, and waits for nothing but its next piece of work.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use super::control::Control;
use super::prebuffer::Prebuffer;
use super::source::SourceWriter;
use super::track::Track;
use crate::audio::event::Event;
use crate::audio::packet::Packet;
use crate::audio::progress::count;
use crate::audio::role::Role;

/// So many commands are taken before the sources are looked after again.
const COMMANDS_PER_TURN: usize = 1024;
/// How soon an event is tried again after its queue was full.
const EVENT_RETRY: Duration = Duration::from_millis(100);

pub enum Command {
    Play(Role, Packet),
    Mark(Role, u64),
    Clear(Role),
    Prepare,
    KeepRunning(bool),
}

pub struct Decoder {
    /// In the order of [`Role::ALL`].
    tracks: Vec<Track>,
    prebuffer: Prebuffer,
    control: Arc<Control>,
}

impl Decoder {
    pub fn new(writers: Vec<SourceWriter>, control: Arc<Control>) -> Self {
        let track_of = |writer| Track::new(writer, control.decoder.clone());
        Self {
            tracks: writers.into_iter().map(track_of).collect(),
            prebuffer: Prebuffer::Idle,
            control,
        }
    }

    pub fn run(mut self, inbox: &Receiver<Command>) {
        loop {
            self.control.progress.worker.beat();

            let now = Instant::now();
            let Some(has_more_commands) = self.take_commands(inbox, now) else {
                return self.control.close();
            };
            let deadline = self.work(now);

            if !has_more_commands && deadline != Some(now) {
                self.control.progress.worker.park(deadline);
            }
        }
    }

    /// Returns whether more may be waiting, or `None` once the last handle is gone.
    fn take_commands(&mut self, inbox: &Receiver<Command>, now: Instant) -> Option<bool> {
        for _ in 0..COMMANDS_PER_TURN {
            match inbox.try_recv() {
                Ok(command) => self.handle(command, now),
                Err(TryRecvError::Empty) => return Some(false),
                Err(TryRecvError::Disconnected) => return None,
            }
        }
        Some(true)
    }

    pub fn handle(&mut self, command: Command, now: Instant) {
        if let Command::Mark(Role::Reply, _) | Command::Clear(Role::Reply) = command {
            self.prebuffer = Prebuffer::Idle;
        }

        match command {
            Command::Play(role, packet) => self.queue(role, packet, now),
            Command::Mark(role, mark) => self.tracks[role as usize].mark(mark),
            Command::Clear(role) => self.tracks[role as usize].clear(),
            Command::Prepare => self.control.request_open(),
            Command::KeepRunning(keeps_running) => self.control.keep_running(keeps_running),
        }
    }

    fn queue(&mut self, role: Role, packet: Packet, now: Instant) {
        let track = &mut self.tracks[role as usize];
        let has_run_dry = track.has_run_dry();
        if !track.push(packet) {
            return count(&self.control.progress.dropped);
        }

        // Only a reply comes in pieces.
        if role != Role::Reply {
            track.end_sound();
        } else if self.prebuffer.on_packet(has_run_dry, now) {
            count(&self.control.progress.late_audio);
        }
    }

    /// Feeds the sources and reports the marks. Returns when to do so again, unless it is woken.
    pub fn work(&mut self, now: Instant) -> Option<Instant> {
        let mut can_go_on = false;
        for role in Role::ALL {
            can_go_on |= self.feed(role, now);
        }
        let are_marks_reported = self.report_marks();

        let own_deadlines = [
            can_go_on.then_some(now),
            (!are_marks_reported).then(|| now + EVENT_RETRY),
            self.prebuffer.deadline(),
        ];
        let deadlines = self.tracks.iter().map(Track::deadline).chain(own_deadlines);
        deadlines.flatten().min()
    }

    /// Returns whether it could go on at once.
    fn feed(&mut self, role: Role, now: Instant) -> bool {
        let track = &mut self.tracks[role as usize];
        let is_held_back = role == Role::Reply && self.prebuffer.holds_back(track.queued(), now);
        let fed = if is_held_back {
            Ok(false)
        } else {
            track.feed(now)
        };

        if track.writer.take_change() {
            self.control.playback_thread.wake();
        }
        fed.unwrap_or_else(|error| {
            log::warn!("a file did not play to its end: {error}");
            count(&self.control.progress.dropped);
            true
        })
    }

    /// Returns false if the queue of events had no room.
    fn report_marks(&mut self) -> bool {
        let is_opening = self.control.open_requests() > 0;

        for (role, track) in Role::ALL.into_iter().zip(&mut self.tracks) {
            // Whoever waits for a mark must first learn whether there is a loudspeaker.
            while !is_opening && let Some(mark) = track.heard_mark() {
                let drained = Event::Drained { role, mark };
                if self.control.events.try_send(drained).is_err() {
                    return false;
                }
                track.forget_first_mark();
            }
        }
        true
    }
}
