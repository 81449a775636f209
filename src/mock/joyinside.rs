//! The cloud's side of JoyInside.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::voice::Opus;
use super::{Dialect, Message, Said, Seen, frames, require};
use crate::config::json::text;

pub struct JoyInside {
    request_id: String,
    manual: bool,
    /// The device's configuration, once it has come.
    configuration: Value,
    /// `None` for PCM.
    opus: Option<Opus>,
    next_index: u64,
    round: u64,
}

impl JoyInside {
    pub fn new(request_id: String, manual: bool) -> Self {
        Self {
            request_id,
            manual,
            configuration: Value::Null,
            opus: None,
            next_index: 0,
            round: 0,
        }
    }

    fn is_binary(&self) -> bool {
        self.configuration["audio"]["binary"] == true
    }

    fn configure(&mut self, configuration: &Value) -> Result<Seen, String> {
        let (input, output) = (
            &configuration["audio"]["input"],
            &configuration["audio"]["output"],
        );
        require(self.configuration.is_null(), "the configuration comes once")?;
        require(
            input["codec"] == output["codec"] && ["opus", "pcm"].contains(&text(&input["codec"])),
            "the codec is opus or pcm",
        )?;
        require(
            input["sampleRate"] == "16000",
            "the input's sampleRate is \"16000\"",
        )?;
        require(
            ["16000", "24000"].contains(&text(&output["sampleRate"])),
            "the output's sampleRate is \"16000\" or \"24000\"",
        )?;
        require(
            configuration["features"]["mcp"]["deviceMcp"] == true,
            "the configuration switches deviceMcp on",
        )?;
        self.configuration = configuration.clone();
        self.opus = (input["codec"] == "opus")
            .then(|| Opus::new(self.rate()))
            .transpose()?;
        Ok(Seen::Hello)
    }

    fn decode(&mut self, bytes: &[u8]) -> Result<Seen, String> {
        Ok(Seen::Audio(match &mut self.opus {
            Some(opus) => require(bytes.len() <= 480, "an Opus packet has at most 480 bytes")
                .and_then(|()| opus.decode(bytes))?,
            None => {
                require(
                    bytes.len().is_multiple_of(2) && bytes.len() <= 9600,
                    "PCM comes as whole samples, up to 300 ms at a time",
                )?;
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(i16::from_le_bytes)
                    .collect()
            }
        }))
    }

    fn frame(&self, content_type: &str, content: Value) -> Value {
        json!({ "code": 200, "msg": "ok", "requestId": self.request_id, "contentType": content_type, "content": content })
    }

    fn round_id(&self) -> String {
        format!("{}_{}", self.request_id, self.round)
    }

    fn event(&self, name: &str, data: Value) -> Value {
        let round = if self.round == 0 {
            String::new()
        } else {
            self.round_id()
        };
        self.frame(
            "EVENT",
            json!({ "roundId": round, "eventType": name, "eventData": data }),
        )
    }
}

impl Dialect for JoyInside {
    fn read_text(&mut self, message: Value) -> Result<Seen, String> {
        let content = &message["content"];
        require(
            uuid::Uuid::parse_str(text(&message["mid"])).is_ok(),
            "every frame has a UUID as its mid",
        )?;
        match (text(&message["contentType"]), text(&content["eventType"])) {
            ("PING", _) => Ok(Seen::Ping),
            ("EVENT", "CLIENT_VOICE_CHAT_UPDATE") => self.configure(&content["eventData"]),
            _ if self.configuration.is_null() => Err("the configuration comes first".into()),
            ("EVENT", "CLIENT_INTERRUPT") => Ok(Seen::Abort),
            ("EVENT", "CLIENT_INPUT_TEXT_TO_SPEECH") => {
                Ok(Seen::ReadOut(text(&content["eventData"]["text"]).into()))
            }
            ("EVENT", "CLIENT_AUDIO_FINISH") => {
                self.next_index = 0;
                require(self.manual, "CLIENT_AUDIO_FINISH is for the manual mode")
                    .map(|()| Seen::Finish)
            }
            ("TEXT", _) => Ok(Seen::Question(text(&content["input"]).into())),
            ("AUDIO", _) => {
                require(
                    !self.is_binary() && content["index"] == self.next_index,
                    "Base64 audio is not mixed with binary, and counts up",
                )?;
                self.next_index += 1;
                self.decode(
                    &BASE64_STANDARD
                        .decode(text(&content["audioBase64"]))
                        .map_err(|error| error.to_string())?,
                )
            }
            ("MCP", _) => {
                require(
                    content.get("jsonrpc").is_none() && content["error"].get("code").is_none(),
                    "MCP has no jsonrpc and no error code",
                )?;
                require(
                    content["id"] != 1 || *content == json!({ "id": 1 }),
                    "initialize is answered with a bare id",
                )?;
                Ok(Seen::Reply(content.clone()))
            }
            _ => Err(format!("the protocol has no such message: {message}")),
        }
    }

    fn read_binary(&mut self, frame: &[u8]) -> Result<Seen, String> {
        require(self.is_binary(), "binary audio needs audio.binary")?;
        self.decode(frame)
    }

    fn write(&mut self, said: Said<'_>) -> Result<Vec<Message>, String> {
        match said {
            Said::Hello => {
                frames([self.event("SERVER_VOICE_CHAT_UPDATED", self.configuration.clone())])
            }
            Said::Pong => frames([self.frame("PONG", Value::Null)]),
            Said::Request { id, method, params } => frames([self.frame(
                "MCP",
                json!({ "id": id, "method": method, "params": params }),
            )]),
            Said::Transcript(words) => {
                frames([self.frame("ASR", json!({ "text": words, "textType": "IS_FINAL" }))])
            }
            Said::ReplyStart(words) => {
                self.round += 1;
                frames([
                    self.event("CALL_AGENT_START_EVENT", json!({})),
                    self.event("TTS_SENTENCE_START", json!({ "text": words })),
                ])
            }
            Said::Audio(samples) => {
                let (codec, bytes) = match &mut self.opus {
                    Some(opus) => ("opus", opus.encode(samples)?),
                    None => (
                        "pcm",
                        samples
                            .iter()
                            .flat_map(|sample| sample.to_le_bytes())
                            .collect(),
                    ),
                };
                if self.is_binary() {
                    return Ok(vec![Message::binary(bytes)]);
                }
                frames([self.frame("TTS", json!({ "roundId": self.round_id(), "audioBase64": BASE64_STANDARD.encode(bytes), "audioAue": codec }))])
            }
            Said::ReplyEnd => frames([
                self.event("TTS_COMPLETE", json!({})),
                self.event("COMPLETE", json!({})),
            ]),
            Said::Interrupt => frames([self.event("CALL_AGENT_INTERRUPTED", json!({}))]),
            Said::Skill { intent, args } => frames([self.event(
                "CALL_SKILL_EVENT",
                json!({ "data": { "intentClassify": intent, "args": args } }),
            )]),
        }
    }

    fn rate(&self) -> u32 {
        text(&self.configuration["audio"]["output"]["sampleRate"])
            .parse()
            .unwrap_or(16_000)
    }

    fn is_manual(&self) -> bool {
        self.manual
    }
}
