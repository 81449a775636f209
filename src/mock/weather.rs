//! `get_weather`, the one tool that the cloud of the envelope dialect offers to a device.

use std::time::Duration;

use serde_json::{Value, json};

use super::error::{ToolRule, Violation, require};
use crate::config::json::members;

const NAME: &str = "get_weather";

/// How the tool answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReplyMode {
    After(Duration),
    Twice,
    Fail,
    Timeout,
    Never,
}

impl ReplyMode {
    pub fn delay(self) -> Duration {
        match self {
            Self::After(delay) => delay,
            _ => Duration::ZERO,
        }
    }
}

/// A message of the envelope dialect, to the device.
pub fn envelope(kind: &str, data: Value) -> Value {
    json!({ "type": "mcp", "mcp": { "to": "device", "content": { "type": kind, "data": data } } })
}

/// The message that offers the tool.
pub fn listing() -> Value {
    let tool = json!({
        "name": NAME,
        "description": "Report made-up weather for a city.",
        "parameters": {
            "type": "object",
            "properties": { "city": { "type": "string" }, "days": { "type": "integer" } },
            "required": ["city"],
        },
    });
    envelope(
        "tools_list",
        json!({ "request_id": "list", "tools": [tool] }),
    )
}

/// Fails unless a call is of this tool, with the arguments that it lists.
pub fn check_call(tool: &str, arguments: &Value) -> Result<(), Violation> {
    let is_listed = |(name, value): (&String, &Value)| match name.as_str() {
        "city" => value.is_string(),
        "days" => value.is_i64(),
        _ => false,
    };
    let are_valid = arguments["city"].is_string() && members(arguments).all(is_listed);
    require(tool == NAME && are_valid, ToolRule::CloudCall)
}

/// The messages that answer a call.
pub fn answers(id: &Value, arguments: &Value, mode: ReplyMode) -> Vec<Value> {
    let weather = json!({ "city": arguments["city"], "summary": "sunny", "celsius": 21 });
    let result = json!({ "request_id": id, "ok": true, "result": weather });
    let result = envelope("tool_result", result);
    let error = |code: &str, message: &str| {
        let error = json!({ "request_id": id, "code": code, "message": message });
        envelope("tool_error", error)
    };

    match mode {
        ReplyMode::After(_) => vec![result],
        ReplyMode::Twice => vec![result; 2],
        ReplyMode::Fail => vec![error("FAILED", "the weather service is down")],
        ReplyMode::Timeout => vec![error("TIMEOUT", "no answer in 5 s")],
        ReplyMode::Never => Vec::new(),
    }
}
