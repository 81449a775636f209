//! Hello, turns and audio. The envelope dialect shares them.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::Framing;
use crate::audio::{Packet, UPLINK_RATE};
use crate::cloud::dialect::{Frame, Outbox, Output, can_echo, number};
use crate::cloud::fault::Cause;
use crate::config::excerpt;
use crate::config::json::text;
use crate::conversation::{BackendCommand, BackendEvent, Mode};

/// An aborted reply may send a second `tts stop` some 0.4 s later, when the next one has already started.
const STALE_STOP_WITHIN: Duration = Duration::from_secs(1);
/// A doubtful stop is believed once no audio has followed for this long.
const DOUBT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
enum Reply {
    Open,
    Ended,
    /// Nothing but a new `tts start` is believed.
    Aborted,
}

pub struct Voice {
    framing: Framing,
    mode: Mode,
    session_id: Value,
    aborted: Option<Instant>,
    reply: Reply,
    doubtful_stop: Option<Instant>,
}

impl Voice {
    pub fn new(framing: Framing, mode: Mode) -> Self {
        Self {
            framing,
            mode,
            session_id: "".into(),
            aborted: None,
            reply: Reply::Ended,
            doubtful_stop: None,
        }
    }

    pub fn hello(&self) -> Value {
        let audio = json!({ "format": "opus", "sample_rate": UPLINK_RATE, "channels": 1 });
        json!({ "type": "hello", "version": self.framing.version(), "transport": "websocket", "audio_params": audio })
    }

    pub fn session_id(&self) -> &Value {
        &self.session_id
    }

    pub fn receive(&mut self, message: &Value, now: Instant, out: &mut Outbox) {
        let words = text(&message["text"]);
        let event = |name, keys: &[&str]| {
            Output::Event(
                name,
                keys.iter()
                    .filter_map(|&key| Some((key, message.get(key)?.clone())))
                    .collect(),
            )
        };
        match (text(&message["type"]), text(&message["state"])) {
            ("hello", _) => self.greet(message, out),
            // The Python server announces each tool call as if it had been said.
            ("stt", _) if words.starts_with("% ") => {}
            ("stt", _) => out.push(Output::BackendEvent(BackendEvent::Heard(words.to_owned()))),
            ("tts", "start") => self.start_reply(out),
            ("tts", "stop")
                if self
                    .aborted
                    .is_some_and(|aborted| now < aborted + STALE_STOP_WITHIN) =>
            {
                self.doubtful_stop = (self.reply == Reply::Open).then(|| now + DOUBT);
            }
            ("tts", "stop") => self.end_reply(out),
            ("tts", "sentence_start") => {
                // The stop that ended it belonged to an earlier reply.
                if self.reply == Reply::Ended {
                    self.start_reply(out);
                }
                self.doubtful_stop = None;
                out.push(Output::BackendEvent(BackendEvent::Caption(
                    words.to_owned(),
                )));
            }
            ("llm", _) => out.push(event("emotion", &["emotion", "text"])),
            ("alert", _) => out.push(event("alert", &["status", "message", "emotion"])),
            ("custom", _) => out.push(event("custom", &["payload"])),
            ("system", _) => out.push(event("system", &["command"])),
            ("goodbye", _) => out.push(Output::BackendEvent(BackendEvent::Exit)),
            ("tts" | "pong" | "iot", _) => {}
            (unknown, _) => out.push(Output::Skipped(format!(
                "a message of the unknown type \"{}\"",
                excerpt(unknown)
            ))),
        }
    }

    fn start_reply(&mut self, out: &mut Outbox) {
        (self.reply, self.doubtful_stop) = (Reply::Open, None);
        out.push(Output::BackendEvent(BackendEvent::ReplyStart));
    }

    fn end_reply(&mut self, out: &mut Outbox) {
        if self.reply == Reply::Open {
            self.reply = Reply::Ended;
            out.push(Output::BackendEvent(BackendEvent::ReplyEnd));
        }
    }

    /// The server's `audio_params` are not read: they can be wrong, and Opus packets describe themselves.
    fn greet(&mut self, hello: &Value, out: &mut Outbox) {
        if hello["transport"] != "websocket" {
            return out.push(Output::Close(
                Cause::Protocol.because("the cloud's hello does not offer the transport websocket"),
            ));
        }
        if can_echo(&hello["session_id"]) {
            self.session_id = hello["session_id"].clone();
        }
        out.extend(number(&hello["server_time"]).map(Output::ServerTime));
        out.push(Output::Greeted);
    }

    pub fn receive_audio(&mut self, frame: &[u8], out: &mut Outbox) {
        self.doubtful_stop = None;
        out.push(match self.framing.packet(frame) {
            Some(packet) => {
                Output::BackendEvent(BackendEvent::Audio(Packet::Opus(packet.to_vec())))
            }
            None => Output::Skipped(format!(
                "audio that is not in framing {}; most servers use `framing = 1`",
                self.framing.version()
            )),
        });
    }

    pub fn obey(&mut self, order: BackendCommand, now: Instant, out: &mut Outbox) {
        let mode = match self.mode {
            Mode::Auto => "auto",
            Mode::Manual => "manual",
            Mode::Realtime => "realtime",
        };
        let mut message = match order {
            BackendCommand::Audio(packet) => {
                return out.push(Output::Send(Frame::Binary(self.framing.wrap(packet))));
            }
            BackendCommand::Speak(_) => return,
            // No `detect` goes with the wake word: the Python server would greet, and discard two seconds of speech.
            BackendCommand::StartListening => {
                json!({ "type": "listen", "state": "start", "mode": mode })
            }
            BackendCommand::StopListening => json!({ "type": "listen", "state": "stop" }),
            BackendCommand::Ask(question) => {
                json!({ "type": "listen", "state": "detect", "text": question })
            }
            BackendCommand::Abort { by_wake_word } => {
                (self.aborted, self.reply, self.doubtful_stop) = (Some(now), Reply::Aborted, None);
                if by_wake_word {
                    json!({ "type": "abort", "reason": "wake_word_detected" })
                } else {
                    json!({ "type": "abort" })
                }
            }
        };
        message["session_id"] = self.session_id.clone();
        out.push(Output::Send(Frame::Text(message.to_string())));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.doubtful_stop
    }

    pub fn tick(&mut self, now: Instant, out: &mut Outbox) {
        if self
            .doubtful_stop
            .take_if(|believed| now >= *believed)
            .is_some()
        {
            self.end_reply(out);
        }
    }
}
