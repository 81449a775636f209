//! One log record for each MCP message.

use log::Level;
use serde_json::Value;
use tokio::time::Instant;

use crate::backend::reporter::Reporter;
use crate::config::{as_text, excerpt};

/// What an answer needs to know of its request. Ids repeat, so they are echoed, never looked up.
#[derive(Clone, Debug)]
pub struct PendingRequest {
    pub id: Value,
    /// The tool that it calls, or an empty text.
    pub tool: String,
    pub started: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    In,
    Out,
}

#[derive(Debug, PartialEq)]
pub struct McpLogRecord {
    direction: Direction,
    /// The method, or the dialect's type of message.
    kind: String,
    request_id: String,
    tool: String,
    /// For a reply: whether it reports success, and how many milliseconds it took.
    outcome: Option<(bool, u64)>,
}

impl McpLogRecord {
    pub fn request(direction: Direction, kind: &str, id: &Value, tool: &str) -> Self {
        let request_id = match id {
            Value::Null => String::new(),
            _ => excerpt(&as_text(id)),
        };

        Self {
            direction,
            kind: excerpt(kind),
            request_id,
            tool: excerpt(tool),
            outcome: None,
        }
    }

    pub fn reply(
        direction: Direction,
        kind: &str,
        request: &PendingRequest,
        ok: bool,
        now: Instant,
    ) -> Self {
        let duration_ms = (now - request.started).as_millis() as u64;
        Self {
            outcome: Some((ok, duration_ms)),
            ..Self::request(direction, kind, &request.id, &request.tool)
        }
    }

    /// Logs it. What an idle device repeats for ever is kept off the SD card: pings, and the
    /// handshake of a routine connection.
    pub fn log(&self, reporter: &mut Reporter) {
        if self.kind == "ping" || (reporter.replaces_idle_connection() && self.tool.is_empty()) {
            self.log_at(Level::Debug, reporter.link());
        } else if reporter.may_log_message() {
            self.log_at(Level::Info, reporter.link());
        }
    }

    fn log_at(&self, level: Level, link: &str) {
        let direction = match self.direction {
            Direction::In => "in",
            Direction::Out => "out",
        };
        let kind = self.kind.as_str();
        let request_id = self.request_id.as_str();
        let tool = self.tool.as_str();

        match self.outcome {
            None => log::log!(
                target: "mcp", level,
                link, direction, "type" = kind, request_id, tool;
                "mcp {direction} {kind}"
            ),
            Some((ok, duration_ms)) => log::log!(
                target: "mcp", level,
                link, direction, "type" = kind, request_id, tool, ok, duration_ms;
                "mcp {direction} {kind}"
            ),
        }
    }
}
