//! The cloud's side of Xiaozhi, of its envelope dialect, and of its MCP endpoint.

use serde_json::{Value, json};

use super::voice::Opus;
use super::{Dialect, Message, Protocol, Said, Seen, frames, require};
use crate::cloud::Framing;
use crate::config::json::text;

const RATE: u32 = 24_000;

pub struct Xiaozhi {
    protocol: Protocol,
    framing: Framing,
    session_id: String,
    greeted: bool,
    listening: bool,
    opus: Opus,
}

/// What the envelope dialect's cloud offers.
pub fn cloud_tools() -> Value {
    let properties = json!({ "city": { "type": "string" }, "days": { "type": "integer" } });
    let parameters = json!({ "type": "object", "properties": properties, "required": ["city"] });
    json!([{ "name": "get_weather", "description": "Report made-up weather for a city.", "parameters": parameters }])
}

pub fn envelope(kind: &str, data: Value) -> Value {
    json!({ "type": "mcp", "mcp": { "to": "device", "content": { "type": kind, "data": data } } })
}

impl Xiaozhi {
    pub fn new(protocol: Protocol, framing: Framing) -> Result<Self, String> {
        let session_id = uuid::Uuid::new_v4().to_string();
        Ok(Self {
            protocol,
            framing,
            session_id,
            greeted: false,
            listening: false,
            opus: Opus::new(RATE)?,
        })
    }

    fn read_hello(&mut self, hello: &Value) -> Result<Seen, String> {
        let audio = &hello["audio_params"];
        require(
            !std::mem::replace(&mut self.greeted, true),
            "hello comes once",
        )?;
        require(
            hello["transport"] == "websocket",
            "hello names the transport websocket",
        )?;
        require(
            hello["version"] == self.framing.version(),
            "hello's version equals the Protocol-Version header",
        )?;
        require(
            audio["format"] == "opus" && audio["sample_rate"] == 16_000 && audio["channels"] == 1,
            "audio is 16 kHz mono Opus",
        )?;
        require(
            self.protocol != Protocol::Xiaozhi || hello["features"]["mcp"] == true,
            "hello announces features.mcp",
        )?;
        Ok(Seen::Hello)
    }
}

fn read_json_rpc(reply: Value) -> Result<Seen, String> {
    require(
        reply["jsonrpc"] == "2.0",
        "an MCP message has \"jsonrpc\":\"2.0\"",
    )?;
    require(
        reply["result"].is_object() != reply["error"]["code"].is_i64(),
        "a reply has a result, or an error with a code",
    )?;
    require(
        reply["result"]
            .get("nextCursor")
            .is_none_or(|cursor| !text(cursor).is_empty()),
        "the last page omits nextCursor",
    )?;
    require(
        reply["result"]["isError"] != true,
        "isError is false, as the servers drop the text otherwise",
    )?;
    Ok(Seen::Reply(reply))
}

fn read_envelope(mcp: &Value) -> Result<Seen, String> {
    let data = &mcp["content"]["data"];
    require(
        mcp["to"] == "server" && data["request_id"].is_string(),
        "an envelope is to the server, and has a request_id",
    )?;
    let reply = |body: &Value| {
        let result =
            json!({ "content": [{ "type": "text", "text": body.to_string() }], "isError": false });
        Seen::Reply(
            json!({ "id": text(&data["request_id"]).parse::<u64>().ok(), "result": result }),
        )
    };
    Ok(match text(&mcp["content"]["type"]) {
        "tools_list" => Seen::Tools(
            data["tools"]
                .as_array()
                .cloned()
                .ok_or("tools_list has tools")?,
        ),
        "tool_result" => reply(&data["result"]),
        "tool_error" => reply(data.get("result").unwrap_or(data)),
        "tool_call" => Seen::Call {
            id: data["request_id"].clone(),
            tool: text(&data["tool_name"]).into(),
            arguments: data["arguments"].clone(),
        },
        other => return Err(format!("no envelope has the type {other:?}")),
    })
}

impl Dialect for Xiaozhi {
    fn read_text(&mut self, message: Value) -> Result<Seen, String> {
        match (self.protocol, text(&message["type"])) {
            (Protocol::XiaozhiEndpoint, _) => return read_json_rpc(message),
            (_, "hello") => return self.read_hello(&message),
            _ if !self.greeted => return Err("hello comes first".into()),
            (Protocol::XiaozhiEnvelope, "mcp") => return read_envelope(&message["mcp"]),
            _ => require(
                message["session_id"] == self.session_id,
                "every frame after hello has the session_id",
            )?,
        }
        match (
            text(&message["type"]),
            text(&message["state"]),
            text(&message["mode"]),
        ) {
            ("mcp", ..) => read_json_rpc(message["payload"].clone()),
            ("listen", "start", mode @ ("auto" | "manual" | "realtime")) => {
                self.listening = true;
                Ok(Seen::Listen {
                    manual: mode == "manual",
                })
            }
            ("listen", "stop", _) => require(
                std::mem::take(&mut self.listening),
                "listen stop follows listen start",
            )
            .map(|()| Seen::Finish),
            ("listen", "detect", _) => Ok(Seen::Question(text(&message["text"]).into())),
            ("abort", ..) => Ok(Seen::Abort),
            _ => Err(format!("the protocol has no such message: {message}")),
        }
    }

    fn read_binary(&mut self, frame: &[u8]) -> Result<Seen, String> {
        require(self.listening, "audio follows listen start")?;
        self.opus
            .decode(
                self.framing
                    .packet(frame)
                    .ok_or("audio has the framing of the Protocol-Version header")?,
            )
            .map(Seen::Audio)
    }

    fn write(&mut self, said: Said<'_>) -> Result<Vec<Message>, String> {
        let session_id = &self.session_id;
        let tts = |state| json!({ "session_id": session_id, "type": "tts", "state": state });
        match (self.protocol, said) {
            (Protocol::XiaozhiEnvelope, Said::Request { id, params, .. }) => {
                let data = json!({ "request_id": id.to_string(), "tool_name": params["name"], "arguments": params["arguments"] });
                frames([envelope("tool_call", data)])
            }
            (protocol, Said::Request { id, method, params }) => {
                let request =
                    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
                frames([if protocol == Protocol::Xiaozhi {
                    json!({ "type": "mcp", "payload": request })
                } else {
                    request
                }])
            }
            (Protocol::XiaozhiEndpoint, Said::Hello) | (_, Said::Pong) => Ok(Vec::new()),
            (Protocol::XiaozhiEndpoint, _) => Err("the endpoint carries only tools".into()),
            (protocol, Said::Hello) => {
                let audio = json!({ "format": "opus", "sample_rate": RATE, "channels": 1, "frame_duration": 60 });
                let mut hello = json!({ "type": "hello", "transport": "websocket", "session_id": session_id, "audio_params": audio });
                if protocol == Protocol::Xiaozhi {
                    return frames([hello]);
                }
                hello["server_time"] = jiff::Timestamp::now().as_second().into();
                frames([
                    hello,
                    envelope(
                        "tools_list",
                        json!({ "request_id": "list", "tools": cloud_tools() }),
                    ),
                ])
            }
            (_, Said::Transcript(words)) => {
                frames([json!({ "session_id": session_id, "type": "stt", "text": words })])
            }
            (_, Said::ReplyStart(words)) => frames([
                tts("start"),
                json!({ "session_id": session_id, "type": "tts", "state": "sentence_start", "text": words }),
            ]),
            (_, Said::Audio(samples)) => Ok(vec![Message::binary(
                self.framing.wrap(self.opus.encode(samples)?),
            )]),
            (_, Said::ReplyEnd | Said::Interrupt) => frames([tts("stop")]),
            (_, Said::Skill { .. }) => Err("only JoyInside has skills".into()),
        }
    }

    fn rate(&self) -> u32 {
        RATE
    }
}
