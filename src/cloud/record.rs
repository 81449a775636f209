//! One log record for each MCP message.

use log::Level;
use serde_json::Value;
use tokio::time::Instant;

use super::dialect::Asked;
use crate::config::{as_text, excerpt};

#[derive(Debug, PartialEq)]
pub struct Record {
    direction: &'static str,
    /// The method, or the dialect's type of message.
    kind: String,
    request_id: String,
    tool: String,
    /// For a reply: whether it reports success, and how long it took.
    ending: Option<(bool, u64)>,
}

pub const IN: &str = "in";
pub const OUT: &str = "out";

impl Record {
    pub fn request(direction: &'static str, kind: &str, id: &Value, tool: &str) -> Self {
        let request_id = if id.is_null() {
            String::new()
        } else {
            excerpt(&as_text(id))
        };
        Self {
            direction,
            kind: excerpt(kind),
            request_id,
            tool: excerpt(tool),
            ending: None,
        }
    }

    pub fn reply(
        direction: &'static str,
        kind: &str,
        asked: &Asked,
        ok: bool,
        now: Instant,
    ) -> Self {
        let ending = Some((ok, (now - asked.at).as_millis() as u64));
        Self {
            ending,
            ..Self::request(direction, kind, &asked.id, &asked.tool)
        }
    }

    /// What an idle device repeats for ever is kept off the SD card: pings, and the handshake after an idle close.
    pub fn level(&self, is_routine_connection: bool) -> Level {
        if self.kind == "ping" || (is_routine_connection && self.tool.is_empty()) {
            Level::Debug
        } else {
            Level::Info
        }
    }

    pub fn log(&self, level: Level, link: &str) {
        let (direction, kind, request_id, tool) =
            (self.direction, &*self.kind, &*self.request_id, &*self.tool);
        match self.ending {
            None => {
                log::log!(target: "mcp", level, link, direction, "type" = kind, request_id, tool; "mcp {direction} {kind}")
            }
            Some((ok, duration_ms)) => log::log!(
                target: "mcp", level, link, direction, "type" = kind, request_id, tool, ok, duration_ms; "mcp {direction} {kind}"
            ),
        }
    }
}
