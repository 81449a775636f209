//! JD's JoyInside: voice, with the device's tools served on the same socket in the vendor's own form of MCP.

mod account;
mod rounds;
mod settings;

use std::sync::Arc;
use std::time::Duration;

pub use account::{Account, sign};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rounds::Rounds;
use serde_json::{Value, json};
pub use settings::{KEYS, Settings};
use tokio::time::Instant;
use uuid::Uuid;

use super::dialect::{Asked, Dialect, Frame, Outbox, Output, number};
use super::fault::Cause;
use super::rpc::{Flavour, Server};
use crate::audio::{Codec, Packet, UPLINK_RATE};
use crate::config::excerpt;
use crate::config::json::text;
use crate::conversation::{BackendCommand, BackendEvent};
use crate::tools::{Answer, CLOUD, Catalogue, UnknownTool};

const INITIALIZE_WAIT: Duration = Duration::from_secs(10);
const NOT_LITE: &str = "JoyInside has not asked for the tools. Device MCP works only where the product type is \"lite\"; \
                        voice works, and so do rules on speaker.skill";

pub struct JoyInside {
    codec: Codec,
    binary: bool,
    uid: String,
    /// What the cloud says that it sends, which is not always what was asked for. `None` cannot be played.
    downlink: Option<Codec>,
    downlink_rate: u32,
    next_index: u64,
    rounds: Rounds,
    server: Server,
    has_seen_mcp: bool,
    warn_at: Option<Instant>,
    /// A gateway may answer WebSocket pings for a service that is dead.
    unanswered_pings: u8,
}

fn wrap(content: &str) -> String {
    format!(
        r#"{{"mid":"{}","contentType":"MCP","content":{content}}}"#,
        Uuid::new_v4()
    )
}

fn codec_named(name: &str) -> Option<Codec> {
    [("opus", Codec::Opus), ("pcm", Codec::Pcm)]
        .into_iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
        .map(|(_, codec)| codec)
}

impl JoyInside {
    pub fn new(codec: Codec, binary: bool, uid: &str, catalogue: Arc<Catalogue>) -> Self {
        Self {
            codec,
            binary,
            uid: uid.to_owned(),
            downlink: Some(codec),
            // With Opus the better sound costs next to nothing.
            downlink_rate: if codec == Codec::Opus {
                24_000
            } else {
                UPLINK_RATE
            },
            next_index: 0,
            rounds: Rounds::default(),
            server: Server::new(Flavour::JoyInside, CLOUD, catalogue),
            has_seen_mcp: false,
            warn_at: None,
            unanswered_pings: 0,
        }
    }

    fn send(&self, content_type: &str, content: Option<Value>, out: &mut Outbox) {
        let mut message = json!({ "mid": Uuid::new_v4().to_string(), "contentType": content_type, "uid": self.uid });
        if let Some(content) = content {
            message["content"] = content;
        }
        out.push(Output::Send(Frame::Text(message.to_string())));
    }

    fn receive_event(&mut self, content: &Value, round: &str, now: Instant, out: &mut Outbox) {
        let data = &content["eventData"];
        match text(&content["eventType"]) {
            "SERVER_VOICE_CHAT_UPDATED" => self.accept(&data["audio"]["output"], now, out),
            "REPEAT_CLIENT_SESSION" => {
                out.push(Output::Close(Cause::Displaced.because(
                    "another device connected with the same botId (REPEAT_CLIENT_SESSION)",
                )));
            }
            "CALL_SKILL_EVENT" => out.push(Output::Event("skill", skill(data))),
            "VOICE_CHAT_EXIT_EVENT" | "CALL_INTENT_END_EVENT" => {
                out.push(Output::BackendEvent(BackendEvent::Exit))
            }
            _ if self.rounds.is_retired(round) => {}
            "CALL_AGENT_START_EVENT" => self.rounds.start(round, out),
            "TTS_SENTENCE_START" => {
                self.rounds.join(round, out);
                out.push(Output::BackendEvent(BackendEvent::Caption(
                    text(&data["text"]).to_owned(),
                )));
            }
            "TTS_COMPLETE" | "COMPLETE" => self.rounds.end(round, out),
            "EMPTY_CONTENT" | "USER_AUDIT_FAIL" => {
                self.rounds.end(round, out);
                out.push(Output::BackendEvent(BackendEvent::NothingHeard));
            }
            "INTERRUPT" if !self.rounds.is_playing(now) => {}
            "INTERRUPT" | "CALL_AGENT_INTERRUPTED" => {
                self.rounds.interrupt();
                out.push(Output::BackendEvent(BackendEvent::Interrupted));
            }
            // Operators can define events of their own, so an unknown one is no fault.
            _ => {}
        }
    }

    fn accept(&mut self, output: &Value, now: Instant, out: &mut Outbox) {
        if let Some(name) = output["codec"].as_str() {
            self.downlink = codec_named(name);
        }
        self.downlink_rate = number(&output["sampleRate"])
            .and_then(|rate| rate.try_into().ok())
            .unwrap_or(self.downlink_rate);
        self.warn_at = (!self.has_seen_mcp).then(|| now + INITIALIZE_WAIT);
        out.push(Output::Greeted);
    }

    fn play(
        &mut self,
        round: &str,
        codec: Option<Codec>,
        bytes: &[u8],
        now: Instant,
        out: &mut Outbox,
    ) {
        let packet = match codec {
            _ if bytes.is_empty() => return,
            Some(Codec::Opus) => Packet::Opus(bytes.to_vec()),
            Some(Codec::Pcm) => Packet::Pcm {
                rate: self.downlink_rate,
                samples: bytes
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(i16::from_le_bytes)
                    .collect(),
            },
            None => {
                return out.push(Output::Warning(
                    "JoyInside sends its speech as neither Opus nor PCM, so it cannot be played",
                ));
            }
        };
        self.rounds.play(round, packet, now, out);
    }
}

/// Flattens a skill for rules: `event.intent` and `event.args`, with everything else under `event.data`.
fn skill(event: &Value) -> Value {
    let data = &event["data"];
    let args = data.get("args").cloned().unwrap_or_else(|| json!({}));
    json!({ "intent": text(&data["intentClassify"]), "args": args, "type": event["type"], "msg": event["msg"], "data": data })
}

impl Dialect for JoyInside {
    fn open(&mut self, _now: Instant, out: &mut Outbox) {
        let codec = if self.codec == Codec::Opus {
            "opus"
        } else {
            "pcm"
        };
        let audio = json!({
            "binary": self.binary,
            "input": { "codec": codec, "sampleRate": UPLINK_RATE.to_string() },
            "output": { "codec": codec, "sampleRate": self.downlink_rate.to_string(), "frameSizeMs": "60" },
        });
        let data = json!({ "audio": audio, "features": { "mcp": { "deviceMcp": true } } });
        self.send(
            "EVENT",
            Some(json!({ "eventType": "CLIENT_VOICE_CHAT_UPDATE", "eventData": data })),
            out,
        );
    }

    fn receive(&mut self, message: Value, now: Instant, out: &mut Outbox) {
        self.unanswered_pings = 0;
        if let Some(code) = number(&message["code"]).filter(|code| *code != 200) {
            return out.push(Output::Skipped(format!(
                "the error {code} from JoyInside: {}",
                excerpt(text(&message["msg"]))
            )));
        }
        let content = &message["content"];
        let round = text(&content["roundId"]);
        match text(&message["contentType"]) {
            "MCP" => {
                (self.has_seen_mcp, self.warn_at) = (true, None);
                self.server.serve(content, &wrap, now, out);
            }
            "EVENT" => self.receive_event(content, round, now, out),
            "ASR" if content["textType"] == "IS_FINAL" && !text(&content["text"]).is_empty() => {
                out.push(Output::BackendEvent(BackendEvent::Heard(
                    text(&content["text"]).to_owned(),
                )));
            }
            "TTS" if !self.rounds.is_retired(round) => {
                match BASE64_STANDARD.decode(text(&content["audioBase64"])) {
                    Ok(bytes) => self.play(
                        round,
                        content["audioAue"]
                            .as_str()
                            .map_or(self.downlink, codec_named),
                        &bytes,
                        now,
                        out,
                    ),
                    Err(_) => out.push(Output::Skipped("speech that is not Base64".into())),
                }
            }
            _ => {}
        }
    }

    fn receive_binary(&mut self, bytes: &[u8], now: Instant, out: &mut Outbox) {
        self.unanswered_pings = 0;
        self.play("", self.downlink, bytes, now, out);
    }

    fn answer(
        &mut self,
        asked: Asked,
        answer: Result<Answer, UnknownTool>,
        now: Instant,
        out: &mut Outbox,
    ) {
        self.server.answer(&asked, answer, &wrap, now, out);
    }

    fn obey(&mut self, order: BackendCommand, _now: Instant, out: &mut Outbox) {
        let (content_type, content) = match order {
            BackendCommand::StartListening => return,
            BackendCommand::Audio(packet) if self.binary => {
                return out.push(Output::Send(Frame::Binary(packet)));
            }
            BackendCommand::Audio(packet) => {
                self.next_index += 1;
                (
                    "AUDIO",
                    json!({ "audioBase64": BASE64_STANDARD.encode(packet), "index": self.next_index - 1 }),
                )
            }
            BackendCommand::StopListening => {
                self.next_index = 0;
                ("EVENT", json!({ "eventType": "CLIENT_AUDIO_FINISH" }))
            }
            BackendCommand::Ask(question) => ("TEXT", json!({ "input": question })),
            BackendCommand::Speak(words) => (
                "EVENT",
                json!({ "eventType": "CLIENT_INPUT_TEXT_TO_SPEECH", "eventData": { "text": words } }),
            ),
            BackendCommand::Abort { .. } => {
                self.rounds.interrupt();
                ("EVENT", json!({ "eventType": "CLIENT_INTERRUPT" }))
            }
        };
        self.send(content_type, Some(content), out);
    }

    fn speaks_bytes(&self) -> usize {
        999
    }

    fn heartbeat(&mut self, out: &mut Outbox) {
        if self.unanswered_pings == 3 {
            return out.push(Output::Close(
                Cause::Timeout.because("JoyInside has not answered three PINGs"),
            ));
        }
        self.unanswered_pings += 1;
        self.send("PING", None, out);
    }

    fn deadline(&self) -> Option<Instant> {
        self.warn_at
    }

    fn tick(&mut self, now: Instant, out: &mut Outbox) {
        out.extend(
            self.warn_at
                .take_if(|due| now >= *due)
                .map(|_| Output::Warning(NOT_LITE)),
        );
    }
}
