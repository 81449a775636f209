//! One connection's deadlines: the greeting, the listing of tools, and signs of life. It does no I/O.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::MAX_INCOMING_BYTES;
use super::dialect::{Asked, Dialect, Frame, Outbox, Output};
use super::fault::{Cause, Fault};
use crate::config::{excerpt, format_duration};
use crate::conversation::{BackendCommand, BackendEvent};
use crate::devices::speaker::Responder;
use crate::tools::{Answer, UnknownTool};

const GREETING_WAIT: Duration = Duration::from_secs(10);
/// A turn that starts before the list is complete runs without the tools, but not every cloud asks for them.
const FIRST_REQUEST_WAIT: Duration = Duration::from_secs(1);
const NEXT_REQUEST_WAIT: Duration = Duration::from_secs(3);
const MISSED_HEARTBEATS: u32 = 3;
const SHORTEST_PROBE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum Tools {
    NotAskedFor,
    Listing(Instant),
    Listed,
}

pub struct Session {
    dialect: Box<dyn Dialect>,
    heartbeat: Duration,
    opened: Instant,
    greeted: Option<Instant>,
    tools: Tools,
    online: bool,
    last_heard: Instant,
    next_ping: Instant,
    answers_pings: bool,
    probe: Option<Instant>,
    /// What the cloud said in place of a greeting.
    last_words: String,
}

impl Session {
    pub fn open(dialect: Box<dyn Dialect>, heartbeat: Duration, now: Instant) -> (Self, Outbox) {
        let mut session = Self {
            dialect,
            heartbeat,
            opened: now,
            greeted: None,
            tools: Tools::NotAskedFor,
            online: false,
            last_heard: now,
            // The first ping is early, to learn whether this peer answers them.
            next_ping: now + heartbeat.min(Duration::from_secs(2)),
            answers_pings: false,
            probe: None,
            last_words: String::new(),
        };
        let out = session.step(now, |dialect, out| dialect.open(now, out));
        (session, out)
    }

    pub fn is_online(&self) -> bool {
        self.online
    }

    /// How long ago the cloud greeted us.
    pub fn lasted(&self, now: Instant) -> Option<Duration> {
        self.greeted.map(|greeted| now - greeted)
    }

    pub fn receive_text(&mut self, text: &str, now: Instant) -> Outbox {
        self.note_life(now);
        if text.len() > MAX_INCOMING_BYTES {
            return vec![Output::Skipped(
                "a text frame over the limit of 2 MiB".into(),
            )];
        }
        match serde_json::from_str::<Value>(text) {
            Ok(message) => self.step(now, |dialect, out| dialect.receive(message, now, out)),
            Err(error) => {
                if self.greeted.is_none() {
                    self.last_words = excerpt(text);
                }
                vec![Output::Skipped(format!(
                    "a text frame that is not JSON, or nests to the limit of 128: {error}"
                ))]
            }
        }
    }

    pub fn receive_binary(&mut self, bytes: &[u8], now: Instant) -> Outbox {
        self.note_life(now);
        if bytes.len() > MAX_INCOMING_BYTES {
            return vec![Output::Skipped(
                "a binary frame over the limit of 2 MiB".into(),
            )];
        }
        self.step(now, |dialect, out| dialect.receive_binary(bytes, now, out))
    }

    pub fn receive_pong(&mut self, now: Instant) {
        self.answers_pings = true;
        self.note_life(now);
    }

    pub fn note_life(&mut self, now: Instant) {
        (self.last_heard, self.probe) = (now, None);
    }

    pub fn answer(
        &mut self,
        asked: Asked,
        answer: Result<Answer, UnknownTool>,
        now: Instant,
    ) -> Outbox {
        self.step(now, |dialect, out| dialect.answer(asked, answer, now, out))
    }

    pub fn obey(&mut self, order: BackendCommand, now: Instant) -> Outbox {
        let starts_turn = matches!(
            order,
            BackendCommand::StartListening | BackendCommand::Ask(_)
        );
        let mut out = self.step(now, |dialect, out| dialect.obey(order, now, out));
        if starts_turn && self.answers_pings && self.probe.is_none() {
            // When somebody speaks, a dead connection must show sooner than the heartbeat would tell.
            self.probe = Some(now + (self.heartbeat / 3).max(SHORTEST_PROBE));
            out.insert(0, Output::Send(Frame::Ping));
        }
        out
    }

    pub fn call_cloud(
        &mut self,
        tool: &str,
        arguments: &Value,
        responder: Responder,
        now: Instant,
    ) -> Outbox {
        self.step(now, |dialect, out| {
            dialect.call_cloud(tool, arguments, responder, now, out)
        })
    }

    pub fn deadline(&self) -> Instant {
        [self.ready_at(), self.dialect.deadline()]
            .into_iter()
            .flatten()
            .fold(self.next_ping.min(self.dead_at()), Instant::min)
    }

    pub fn tick(&mut self, now: Instant) -> Outbox {
        if now >= self.dead_at() {
            let fault = match self.greeted {
                Some(_) => format!(
                    "the cloud has not answered for {} s",
                    (now - self.last_heard).as_secs()
                ),
                None => format!(
                    "the cloud sent no greeting within {}; a rejected token can look like this",
                    format_duration(GREETING_WAIT)
                ),
            };
            return vec![Output::Close(Cause::Timeout.because(fault))];
        }
        let ping = now >= self.next_ping;
        let is_first_ping = now < self.opened + self.heartbeat;
        if ping {
            self.next_ping = if is_first_ping { self.opened } else { now } + self.heartbeat;
        }
        self.step(now, |dialect, out| {
            if ping {
                out.push(Output::Send(Frame::Ping));
            }
            if ping && !is_first_ping {
                dialect.heartbeat(out);
            }
            dialect.tick(now, out);
        })
    }

    /// What the peer's close frame means.
    pub fn closed(&self, code: u16, reason: &str) -> Fault {
        const POLICY_VIOLATION: u16 = 1008;
        let orderly = matches!(code, 1000 | 1001 | 1005);
        let words = [reason, &self.last_words]
            .into_iter()
            .find(|words| !words.is_empty());
        let details = format!(
            "(close code {code}{}{})",
            if words.is_some() { ": " } else { "" },
            words.unwrap_or_default()
        );
        match self.greeted {
            _ if code == POLICY_VIOLATION => {
                Cause::Rejected.because(format!("the cloud rejected the token {details}"))
            }
            None if self.dialect.rejects_by_closing() && (orderly || code >= 4000) => {
                Cause::Rejected.because(format!(
                    "the cloud hung up before its hello, as it does on a rejected token {details}"
                ))
            }
            Some(_) if orderly => Cause::Closed.because("the cloud closed the connection"),
            _ => Cause::Protocol.because(format!("the cloud closed the connection {details}")),
        }
    }

    fn dead_at(&self) -> Instant {
        match self.greeted {
            None => self.opened + GREETING_WAIT,
            Some(_) => self.probe.into_iter().fold(
                self.last_heard + self.heartbeat * MISSED_HEARTBEATS,
                Instant::min,
            ),
        }
    }

    fn ready_at(&self) -> Option<Instant> {
        let greeted = self.greeted.filter(|_| !self.online)?;
        Some(match self.tools {
            Tools::NotAskedFor => greeted + FIRST_REQUEST_WAIT,
            Tools::Listing(last) => (last + NEXT_REQUEST_WAIT).min(greeted + GREETING_WAIT),
            Tools::Listed => greeted,
        })
    }

    fn step(&mut self, now: Instant, act: impl FnOnce(&mut dyn Dialect, &mut Outbox)) -> Outbox {
        let mut out = Outbox::new();
        act(self.dialect.as_mut(), &mut out);
        for output in &out {
            match output {
                Output::Greeted => self.greeted = self.greeted.or(Some(now)),
                Output::Listing => self.tools = Tools::Listing(now),
                Output::Listed => self.tools = Tools::Listed,
                _ => {}
            }
        }
        if self.ready_at().is_some_and(|ready| now >= ready) {
            self.online = true;
            out.push(Output::BackendEvent(BackendEvent::Online {
                speaks_bytes: self.dialect.speaks_bytes(),
            }));
        }
        out
    }
}
