//! MCP as the voice clouds speak it: ids repeat, any request may come at any time, and frames are small.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::dialect::{Asked, Frame, Outbox, Output, can_echo};
use super::record::{IN, OUT, Record};
use crate::config::excerpt;
use crate::config::json::text;
use crate::devices::{Code, Failure, Outcome};
use crate::tools::{Answer, Audience, Call, Catalogue, MAX_FRAME_BYTES, UnknownTool};

const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    Xiaozhi,
    /// No `jsonrpc` member, no error codes, and a bare id for `initialize`.
    JoyInside,
}

/// Puts a message, as JSON text, into the dialect's frame. Each frame must grow by the same number of bytes.
pub type Wrap<'a> = &'a dyn Fn(&str) -> String;

pub struct Server {
    flavour: Flavour,
    caller: &'static str,
    catalogue: Arc<Catalogue>,
    /// Becomes `User` once the peer has shown itself to be a console, by listing the tools that are kept from models.
    chooser: Audience,
}

impl Server {
    pub fn new(flavour: Flavour, caller: &'static str, catalogue: Arc<Catalogue>) -> Self {
        Self {
            flavour,
            caller,
            catalogue,
            chooser: Audience::Model,
        }
    }

    pub fn serve(&mut self, request: &Value, wrap: Wrap<'_>, now: Instant, out: &mut Outbox) {
        let (Some(method), id, params) = (
            request["method"].as_str(),
            &request["id"],
            &request["params"],
        ) else {
            return out.push(Output::Skipped("an MCP message with no method".into()));
        };
        let tool = if method == "tools/call" {
            text(&params["name"])
        } else {
            ""
        };
        out.push(Output::Record(Record::request(IN, method, id, tool)));
        if id.is_null() {
            return;
        }
        if !can_echo(id) {
            return out.push(Output::Skipped(
                "an MCP request whose id is no number or short text".into(),
            ));
        }
        let asked = Asked {
            id: id.clone(),
            tool: tool.to_owned(),
            at: now,
        };
        let reply = match method {
            "tools/call" if params["name"].is_string() => {
                let call = Call {
                    chooser: self.chooser,
                    ..Call::new(self.caller, tool, params["arguments"].clone())
                };
                return out.push(Output::Call(asked, call));
            }
            "tools/call" => Err((INVALID_PARAMS, "The call names no tool.".to_owned())),
            "initialize" => {
                out.push(Output::Listing);
                Ok(self.introduction(id))
            }
            "tools/list" => self.page(id, params, wrap, out),
            "ping" => Ok(self.result(id, "{}")),
            _ => Err((
                METHOD_NOT_FOUND,
                format!("The method {} is not supported.", excerpt(method)),
            )),
        };
        out.push(Output::Record(Record::reply(
            OUT,
            method,
            &asked,
            reply.is_ok(),
            now,
        )));
        let message = reply.unwrap_or_else(|(code, message)| self.error(id, code, &message));
        out.push(Output::Send(Frame::Text(wrap(&message))));
    }

    pub fn answer(
        &self,
        asked: &Asked,
        answer: Result<Answer, UnknownTool>,
        wrap: Wrap<'_>,
        now: Instant,
        out: &mut Outbox,
    ) {
        let (frame, ok) = match answer {
            Ok(answer) => fit(answer, |answer| {
                wrap(&self.result(&asked.id, &self.content(answer).to_string()))
            }),
            Err(unknown) => (
                wrap(&self.error(&asked.id, INVALID_PARAMS, &unknown.0)),
                false,
            ),
        };
        out.push(Output::Record(Record::reply(
            OUT,
            "tools/call",
            asked,
            ok,
            now,
        )));
        out.push(Output::Send(Frame::Text(frame)));
    }

    fn introduction(&self, id: &Value) -> String {
        let server =
            json!({ "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION") });
        let result = json!({ "protocolVersion": "2024-11-05", "capabilities": { "tools": {} }, "serverInfo": server });
        match self.flavour {
            Flavour::Xiaozhi => self.result(id, &result.to_string()),
            Flavour::JoyInside => json!({ "id": id }).to_string(),
        }
    }

    /// As many tools as fit. The cursor is the name of the first one that does not.
    fn page(
        &mut self,
        id: &Value,
        params: &Value,
        wrap: Wrap<'_>,
        out: &mut Outbox,
    ) -> Result<String, (i32, String)> {
        const LONGEST_NAME: usize = 64;
        let reader = if params["withUserTools"] == true {
            Audience::User
        } else {
            Audience::Model
        };
        if reader == Audience::User {
            self.chooser = reader;
        }
        let page = |tools: &str, next: Option<&str>| {
            // Xiaozhi's gateway asks again for an empty cursor, while JoyInside's own example ends with one.
            let next = next.or((self.flavour == Flavour::JoyInside).then_some(""));
            let cursor = next
                .map(|name| format!(r#","nextCursor":{}"#, json!(name)))
                .unwrap_or_default();
            self.result(id, &format!(r#"{{"tools":[{tools}]{cursor}}}"#))
        };
        let room = MAX_FRAME_BYTES - wrap(&page("", Some(""))).len() - LONGEST_NAME;
        let remaining = self.catalogue.starting_at(text(&params["cursor"]), reader);
        let mut remaining = remaining
            .ok_or((
                INVALID_PARAMS,
                "The cursor is not one of this list.".to_owned(),
            ))?
            .peekable();
        let (mut tools, mut used) = (Vec::new(), 0);
        while let Some(tool) =
            remaining.next_if(|tool| tools.is_empty() || used + tool.json.len() < room)
        {
            used += tool.json.len() + 1;
            tools.push(tool.json.as_str());
        }
        let next = remaining.next().map(|tool| tool.name.as_str());
        out.push(if next.is_some() {
            Output::Listing
        } else {
            Output::Listed
        });
        Ok(page(&tools.join(","), next))
    }

    fn content(&self, answer: &Answer) -> Value {
        let text = match answer {
            // Xiaozhi takes a top-level `action` for an order to itself.
            Ok(result) if self.flavour == Flavour::Xiaozhi && result.get("action").is_some() => {
                json!({ "result": result })
            }
            Ok(result) => result.clone(),
            Err(failure) => failure.to_json(),
        };
        // With `isError`, Xiaozhi's servers throw the text away, and the model never learns the cause.
        let is_error = answer.is_err() && self.flavour != Flavour::Xiaozhi;
        json!({ "content": [{ "type": "text", "text": text.to_string() }], "isError": is_error })
    }

    fn result(&self, id: &Value, result: &str) -> String {
        let version = if self.flavour == Flavour::Xiaozhi {
            r#""jsonrpc":"2.0","#
        } else {
            ""
        };
        format!(r#"{{{version}"id":{id},"result":{result}}}"#)
    }

    fn error(&self, id: &Value, code: i32, message: &str) -> String {
        match self.flavour {
            Flavour::Xiaozhi => {
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
            }
            Flavour::JoyInside => json!({ "id": id, "error": { "message": message } }),
        }
        .to_string()
    }
}

/// The frame for an answer, or for a failure that says why it does not fit; and whether it reports success.
pub fn fit(answer: Answer, frame: impl Fn(&Answer) -> String) -> (String, bool) {
    let whole = frame(&answer);
    if whole.len() < MAX_FRAME_BYTES {
        return (whole, answer.is_ok());
    }
    let failure = match answer {
        Ok(result) => {
            let size = result.to_string().len();
            let error = format!(
                "The tool ran, but its result of {size} bytes is too large for the limit of {MAX_FRAME_BYTES} bytes a frame."
            );
            Code::Failed.because(error).with_outcome(Outcome::Unknown)
        }
        Err(failure) => Failure {
            error: excerpt(&failure.error),
            ..failure
        },
    };
    (frame(&Err(failure)), false)
}
