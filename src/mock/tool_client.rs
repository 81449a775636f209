//! The cloud as a client of the device's tools: it lists them, calls them and checks the answers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::dialect::McpRequest;
use super::error::{ToolRule, Violation, require};
use crate::config::json::text;

/// The real servers use these ids, and the second for every page.
const INITIALIZE_ID: u64 = 1;
const LIST_ID: u64 = 2;

#[derive(Default)]
pub struct ToolClient {
    pub tools: Vec<Value>,
    /// Whether the last page of tools has come.
    pub has_all_tools: bool,
    /// The calls with no answer yet: each tool's name, and when it was called.
    pub pending_calls: BTreeMap<u64, (String, Instant)>,
    calls_made: u64,
}

/// What a response from the device was.
pub enum McpOutcome {
    /// The answer to `initialize`, with the request for the first page.
    Initialized(McpRequest),
    /// A page of tools, by their names, with the request for the next one.
    Page(String, Option<McpRequest>),
    Answer {
        tool: String,
        took: Duration,
        text: String,
    },
}

impl ToolClient {
    pub fn initialize() -> McpRequest {
        McpRequest {
            id: INITIALIZE_ID,
            method: "initialize",
            params: json!({ "protocolVersion": "2024-11-05" }),
        }
    }

    pub fn start_call(&mut self, tool: &str, arguments: &Value) -> McpRequest {
        self.calls_made += 1;
        let id = LIST_ID + self.calls_made;
        self.pending_calls
            .insert(id, (tool.to_owned(), Instant::now()));

        McpRequest {
            id,
            method: "tools/call",
            params: json!({ "name": tool, "arguments": arguments }),
        }
    }

    pub fn read_response(&mut self, response: &Value) -> Result<McpOutcome, Violation> {
        match response["id"].as_u64().ok_or(ToolRule::ReplyId)? {
            INITIALIZE_ID => Ok(McpOutcome::Initialized(list_request(json!({})))),
            LIST_ID => {
                let result = &response["result"];
                let page = result["tools"].as_array().ok_or(ToolRule::PageHasTools)?;
                let next = match text(&result["nextCursor"]) {
                    "" => None,
                    cursor => Some(list_request(json!({ "cursor": cursor }))),
                };
                let names = self.add_page(page, next.is_none())?;
                Ok(McpOutcome::Page(names, next))
            }
            id => self.read_answer(id, response),
        }
    }

    /// Checks and keeps a page of tools, and gives their names.
    pub fn add_page(&mut self, page: &[Value], is_last: bool) -> Result<String, Violation> {
        for tool in page {
            let schema = tool.get("inputSchema").unwrap_or(&tool["parameters"]);
            let is_object = schema["type"] == "object" && schema["properties"].is_object();
            let is_new = self.tools.iter().all(|known| known["name"] != tool["name"]);
            require(is_object, ToolRule::Schema)?;
            require(
                !text(&tool["description"]).is_empty(),
                ToolRule::Description,
            )?;
            require(is_new, ToolRule::ListedOnce)?;
            self.tools.push(tool.clone());
        }
        self.has_all_tools = is_last;

        let names: Vec<&str> = page.iter().map(|tool| text(&tool["name"])).collect();
        Ok(names.join(", "))
    }

    fn read_answer(&mut self, id: u64, response: &Value) -> Result<McpOutcome, Violation> {
        let (tool, called_at) = self.pending_calls.remove(&id).ok_or(ToolRule::OneAnswer)?;
        let error = &response["error"];
        let result = &response["result"];
        let answer = text(
            error
                .get("message")
                .unwrap_or(&result["content"][0]["text"]),
        );
        require(!answer.is_empty(), ToolRule::AnswerText)?;
        require(
            error.is_object() || result["isError"].is_boolean(),
            ToolRule::StatesIsError,
        )?;

        Ok(McpOutcome::Answer {
            tool,
            took: called_at.elapsed(),
            text: answer.to_owned(),
        })
    }
}

fn list_request(params: Value) -> McpRequest {
    McpRequest {
        id: LIST_ID,
        method: "tools/list",
        params,
    }
}
