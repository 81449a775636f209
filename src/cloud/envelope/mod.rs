//! The "envelope" dialect: Xiaozhi's voice, with tool calls in both directions and no JSON-RPC.

mod outgoing;

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use outgoing::Outgoing;
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;

use super::dialect::{Asked, Dialect, Frame, Outbox, Output, can_echo};
use super::fault::Fault;
use super::record::{IN, OUT, Record};
use super::rpc::fit;
use super::service::{Address, Context, Service, reveal};
use super::xiaozhi::{Framing, Voice, identity_headers};
use crate::config::json::text;
use crate::config::{Secret, Table, WEBSOCKET, excerpt};
use crate::conversation::{BackendCommand, Mode};
use crate::devices::speaker::Responder;
use crate::devices::{Code, Failure, Outcome};
use crate::tools::{Answer, Audience, CLOUD, Call, Catalogue, MAX_FRAME_BYTES, UnknownTool};

pub const KEYS: &[&str] = &["url", "token"];

/// How many of the cloud's calls are remembered, so that a repeated one does not run twice.
const REMEMBERED: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub url: Url,
    token: Option<Secret>,
}

impl Settings {
    pub fn read(table: Table<'_>) -> Option<Self> {
        let token = table.get("token");
        table.need_at("url")?;
        Some(Self {
            url: table.at("url")?.url(WEBSOCKET)?,
            token,
        })
    }
}

impl Service for Settings {
    fn prepare<'a>(&'a mut self, context: &'a Context) -> BoxFuture<'a, Result<Address, Fault>> {
        Box::pin(async {
            let mut url = self.url.clone();
            if let Some(token) = &self.token {
                let token = reveal(token).await?;
                url.query_pairs_mut().append_pair("token", &token);
            }
            Ok(Address {
                url,
                headers: identity_headers(&context.profile, Framing::Bare)?,
            })
        })
    }

    fn dialect(&self, context: &Context, catalogue: Arc<Catalogue>) -> Box<dyn Dialect> {
        Box::new(Envelope::new(context.profile.mode, catalogue))
    }
}

pub struct Envelope {
    voice: Voice,
    catalogue: Arc<Catalogue>,
    outgoing: Outgoing,
    /// Each call's id and, once there is one, our reply.
    served: VecDeque<(Value, Option<String>)>,
}

fn frame(kind: &str, data: &str) -> String {
    format!(
        r#"{{"type":"mcp","mcp":{{"to":"server","content":{{"type":"{kind}","data":{data}}}}}}}"#
    )
}

impl Envelope {
    pub fn new(mode: Mode, catalogue: Arc<Catalogue>) -> Self {
        Self {
            voice: Voice::new(Framing::Bare, mode),
            catalogue,
            outgoing: Outgoing::default(),
            served: VecDeque::new(),
        }
    }

    /// The dialect has no pages, and a second list would replace the first.
    fn offer_tools(&self, out: &mut Outbox) {
        let id = json!(uuid::Uuid::new_v4().to_string());
        let list = |tools: &[Value]| {
            frame(
                "tools_list",
                &json!({ "request_id": id, "tools": tools }).to_string(),
            )
        };
        let (mut tools, mut size) = (Vec::new(), list(&[]).len());
        for listed in self
            .catalogue
            .starting_at("", Audience::Model)
            .into_iter()
            .flatten()
        {
            let tool: Value = serde_json::from_str(&listed.json).unwrap_or_default();
            size += listed.json.len() + 1;
            if size >= MAX_FRAME_BYTES {
                out.push(Output::Warning(
                    "only the first tools are offered to the cloud: this dialect lists them in one frame of 8000 bytes",
                ));
                break;
            }
            tools.push(
                json!({ "name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"] }),
            );
        }
        out.push(Output::Record(Record::request(OUT, "tools_list", &id, "")));
        out.push(Output::Send(Frame::Text(list(&tools))));
    }

    fn serve(&mut self, data: &Value, now: Instant, out: &mut Outbox) {
        let asked = Asked {
            id: data["request_id"].clone(),
            tool: text(&data["tool_name"]).to_owned(),
            at: now,
        };
        out.push(Output::Record(Record::request(
            IN,
            "tool_call",
            &asked.id,
            &asked.tool,
        )));
        if !can_echo(&asked.id) {
            return out.push(Output::Skipped(
                "a tool_call with no usable request_id".into(),
            ));
        }
        if let Some((_, reply)) = self.served.iter().find(|(id, _)| *id == asked.id) {
            return out.extend(reply.clone().map(|reply| Output::Send(Frame::Text(reply))));
        }
        if self.served.len() == REMEMBERED {
            self.served.pop_front();
        }
        self.served.push_back((asked.id.clone(), None));
        if self.catalogue.contains(&asked.tool) || !self.outgoing.offers(&asked.tool) {
            let call = Call::new(CLOUD, &asked.tool, data["arguments"].clone());
            out.push(Output::Call(asked, call));
        } else if let Err(refusal) = self
            .outgoing
            .forward(asked.clone(), &data["arguments"], out)
        {
            self.answer(asked, Ok(Err(refusal)), now, out);
        }
    }
}

impl Dialect for Envelope {
    fn open(&mut self, _now: Instant, out: &mut Outbox) {
        out.push(Output::Send(Frame::Text(self.voice.hello().to_string())));
    }

    fn receive(&mut self, message: Value, now: Instant, out: &mut Outbox) {
        if message["type"] != "mcp" {
            self.voice.receive(&message, now, out);
            if out.iter().any(|output| matches!(output, Output::Greeted)) {
                self.offer_tools(out);
            }
            return;
        }
        let (kind, data) = (
            text(&message["mcp"]["content"]["type"]),
            &message["mcp"]["content"]["data"],
        );
        match kind {
            _ if message["mcp"]["to"] != "device" => out.push(Output::Skipped(
                "an MCP frame that is not for the device".into(),
            )),
            "tool_call" => self.serve(data, now, out),
            "tool_result" | "tool_error" => self.outgoing.settle(kind, data, now, out),
            "tools_list" => {
                out.push(Output::Record(Record::request(
                    IN,
                    kind,
                    &data["request_id"],
                    "",
                )));
                out.extend([
                    Output::Offered(self.outgoing.learn(&data["tools"])),
                    Output::Listed,
                ]);
            }
            "hello" | "init_response" => out.push(Output::Record(Record::request(
                IN,
                kind,
                &data["request_id"],
                "",
            ))),
            unknown => out.push(Output::Skipped(format!(
                "an MCP frame of the unknown type \"{}\"",
                excerpt(unknown)
            ))),
        }
    }

    fn receive_binary(&mut self, bytes: &[u8], _now: Instant, out: &mut Outbox) {
        self.voice.receive_audio(bytes, out);
    }

    fn answer(
        &mut self,
        asked: Asked,
        answer: Result<Answer, UnknownTool>,
        now: Instant,
        out: &mut Outbox,
    ) {
        let id = &asked.id;
        let (reply, ok) = match answer {
            Ok(answer) => fit(answer, |answer| match answer {
                Ok(result) => frame(
                    "tool_result",
                    &json!({ "request_id": id, "ok": true, "result": result }).to_string(),
                ),
                Err(failure) => {
                    let data = json!({ "request_id": id, "code": code(failure), "message": failure.error, "result": failure.to_json() });
                    frame("tool_error", &data.to_string())
                }
            }),
            Err(unknown) => (
                frame(
                    "tool_error",
                    &json!({ "request_id": id, "code": "UNKNOWN_TOOL", "message": unknown.0 })
                        .to_string(),
                ),
                false,
            ),
        };
        if let Some((_, stored)) = self.served.iter_mut().find(|(served, _)| served == id) {
            *stored = Some(reply.clone());
        }
        out.push(Output::Record(Record::reply(
            OUT,
            if ok { "tool_result" } else { "tool_error" },
            &asked,
            ok,
            now,
        )));
        out.push(Output::Send(Frame::Text(reply)));
    }

    fn obey(&mut self, order: BackendCommand, now: Instant, out: &mut Outbox) {
        self.voice.obey(order, now, out);
    }

    fn rejects_by_closing(&self) -> bool {
        true
    }

    fn call_cloud(
        &mut self,
        tool: &str,
        arguments: &Value,
        responder: Responder,
        now: Instant,
        out: &mut Outbox,
    ) {
        self.outgoing.call(tool, arguments, responder, now, out);
    }

    fn deadline(&self) -> Option<Instant> {
        self.voice.deadline()
    }

    fn tick(&mut self, now: Instant, out: &mut Outbox) {
        self.voice.tick(now, out);
    }
}

fn code(failure: &Failure) -> &'static str {
    match (failure.code, failure.outcome) {
        (Code::InvalidArguments, _) => "INVALID_ARGUMENTS",
        (Code::Timeout, Outcome::Unknown) => "TIMEOUT",
        _ => "FAILED",
    }
}
