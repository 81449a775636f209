//! The wire, as raw JSON. The official clients are in `tests/mcp/`.

mod http;
mod stream;

use serde_json::{Value, json};

const TOOLS: &str = r#"
[device.runs]
kind = "variable"
initial = 0

[[tool]]
name = "runs"
description = "How often something acted."
risk = "read"
steps = [{ device = "runs", as = "runs" }]
result = { runs = "{{ runs }}" }

[[tool]]
name = "dawdle"
description = "Takes long."
timeout = "10min"
steps = [{ wait = "5min" }]

[[tool]]
name = "unlock"
description = "Dangerous."
risk = "dangerous"
params.dispatcher = { type = "string", default = "back" }
steps = [{ device = "runs", as = "runs" }, { device = "runs", set = "{{ runs + 1 }}" }]
"#;

const STATELESS: &str = "2026-07-28";

fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params })
}

fn initialize(version: &str, capabilities: Value) -> Value {
    let client = json!({ "name": "test", "version": "1" });
    request(
        "initialize",
        json!({ "protocolVersion": version, "capabilities": capabilities, "clientInfo": client }),
    )
}

/// From a client that can ask its user.
fn stateless(method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
    });
    request(method, params)
}

fn names(page: &Value) -> Vec<&str> {
    page["result"]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect()
}
