//! Calls to the cloud's own tools. Each is sent once, and matched with the first reply that names it.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};
use tokio::time::Instant;

use super::frame;
use crate::cloud::dialect::{Asked, Frame, Outbox, Output};
use crate::cloud::record::{IN, OUT, Record};
use crate::config::json::text;
use crate::config::{as_text, excerpt};
use crate::devices::speaker::Responder;
use crate::devices::{Code, Failure, Outcome};
use crate::tools::{Answer, MAX_FRAME_BYTES, Parameters};

/// Callers have deadlines of their own. This only bounds the table where replies never come.
const MAX_WAITING: usize = 256;

#[derive(Default)]
pub struct Outgoing {
    /// `None` until the cloud has sent its list.
    tools: Option<HashMap<String, Parameters>>,
    waiting: VecDeque<Waiting>,
}

struct Waiting {
    asked: Asked,
    /// `None` for a call that we only forwarded.
    responder: Option<Responder>,
}

impl Waiting {
    fn respond(&mut self, answer: Answer) {
        if let Some(responder) = self.responder.take() {
            let _ = responder.send(answer);
        }
    }
}

/// However a call leaves the table without a reply, its caller learns that the tool may have run.
impl Drop for Waiting {
    fn drop(&mut self) {
        self.respond(Err(unconfirmed(&self.asked.tool)));
    }
}

fn unconfirmed(tool: &str) -> Failure {
    Code::Timeout
        .because(format!(
            "{tool} was requested, not confirmed. It may still take effect."
        ))
        .with_outcome(Outcome::Unknown)
}

impl Outgoing {
    /// Replaces the list, and returns it as MCP tool objects.
    pub fn learn(&mut self, list: &Value) -> Vec<Value> {
        let listed = || {
            list.as_array()
                .into_iter()
                .flatten()
                .filter(|tool| tool["name"].is_string())
        };
        self.tools = Some(
            listed()
                .map(|tool| {
                    (
                        text(&tool["name"]).to_owned(),
                        Parameters::from_schema(&tool["parameters"]),
                    )
                })
                .collect(),
        );
        let standard = |tool: &Value| {
            let schema = tool
                .get("parameters")
                .cloned()
                .unwrap_or_else(|| json!({ "type": "object" }));
            json!({ "name": tool["name"], "description": text(&tool["description"]), "inputSchema": schema })
        };
        listed().map(standard).collect()
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools
            .as_ref()
            .is_some_and(|tools| tools.contains_key(tool))
    }

    pub fn call(
        &mut self,
        tool: &str,
        arguments: &Value,
        responder: Responder,
        now: Instant,
        out: &mut Outbox,
    ) {
        // Its caller has been told that it timed out, so it must not start now.
        if responder.is_closed() {
            return;
        }
        let asked = Asked {
            id: uuid::Uuid::new_v4().to_string().into(),
            tool: tool.to_owned(),
            at: now,
        };
        match self.send(&asked, arguments, out) {
            Ok(()) => self.wait(Waiting {
                asked,
                responder: Some(responder),
            }),
            Err(refusal) => drop(responder.send(Err(refusal))),
        }
    }

    /// Sends the model's choice on under the same id, which is how the device confirms it.
    pub fn forward(
        &mut self,
        asked: Asked,
        arguments: &Value,
        out: &mut Outbox,
    ) -> Result<(), Failure> {
        self.send(&asked, arguments, out)?;
        self.wait(Waiting {
            asked,
            responder: None,
        });
        Ok(())
    }

    fn send(
        &self,
        Asked { id, tool, .. }: &Asked,
        arguments: &Value,
        out: &mut Outbox,
    ) -> Result<(), Failure> {
        let tools = self
            .tools
            .as_ref()
            .ok_or_else(|| Code::Offline.because("The cloud has not listed its tools yet."))?;
        let parameters = tools.get(tool).ok_or_else(|| {
            Code::Failed.because(format!("The cloud offers no tool named {}.", excerpt(tool)))
        })?;
        let data = json!({ "request_id": id, "tool_name": tool, "arguments": parameters.check(arguments, &[])? });
        let call = frame("tool_call", &data.to_string());
        if call.len() >= MAX_FRAME_BYTES {
            return Err(Code::InvalidArguments.because(format!(
                "The arguments are too large for the limit of {MAX_FRAME_BYTES} bytes a frame."
            )));
        }
        out.extend([
            Output::Record(Record::request(OUT, "tool_call", id, tool)),
            Output::Send(Frame::Text(call)),
        ]);
        Ok(())
    }

    fn wait(&mut self, waiting: Waiting) {
        if self.waiting.len() == MAX_WAITING {
            self.waiting.pop_front();
        }
        self.waiting.push_back(waiting);
    }

    pub fn settle(&mut self, kind: &str, data: &Value, now: Instant, out: &mut Outbox) {
        let id = &data["request_id"];
        let position = self
            .waiting
            .iter()
            .position(|waiting| waiting.asked.id == *id);
        let Some(mut waiting) = position.and_then(|position| self.waiting.remove(position)) else {
            out.push(Output::Record(Record::request(IN, kind, id, "")));
            return out.push(Output::Skipped(format!(
                "a {kind} that no call is waiting for"
            )));
        };
        let tool = &waiting.asked.tool;
        let failed = |cause: &Value| {
            Code::Failed
                .because(format!(
                    "{tool} failed in the cloud: {}",
                    excerpt(&as_text(cause))
                ))
                .with_outcome(Outcome::Unknown)
        };
        let answer = match kind {
            "tool_result" if data["ok"] == true => Ok(data["result"].clone()),
            "tool_result" => Err(failed(&data["result"])),
            _ if data["code"] == "TIMEOUT" => Err(unconfirmed(tool)),
            _ => Err(failed(data.get("message").unwrap_or(&data["code"]))),
        };
        out.push(Output::Record(Record::reply(
            IN,
            kind,
            &waiting.asked,
            answer.is_ok(),
            now,
        )));
        waiting.respond(answer);
    }
}
