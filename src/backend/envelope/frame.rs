//! The envelope around each message about tools.

use serde_json::{Value, json};

/// The frame that carries a message of this kind to the server.
pub fn envelope(kind: &str, data: &Value) -> String {
    let content = json!({ "type": kind, "data": data });
    json!({ "type": "mcp", "mcp": { "to": "server", "content": content } }).to_string()
}
