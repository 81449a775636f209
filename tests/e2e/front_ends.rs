//! One table of cases, with the same outcome through every way in.

use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::*;

const TOOLS: &str = r#"
[mcp]
listen = "127.0.0.1:0"
#ENDPOINT

[caller]
agent = { token = "agent-token", max_risk = "dangerous", allow = ["open.*"] }
local.allow = ["open.*"]
cloud.allow = ["open.*"]
endpoint.allow = ["open.*"]

[device.absent]
kind = "sysfs"
path = "/sys/class/no-such-class/value"

[device.flag]
kind = "variable"
initial = false

[[tool]]
name = "open.echo"
description = "Answers."
params.level = { type = "integer", minimum = 0, maximum = 100 }
params.on = { type = "boolean", default = false }
result = { level = "{{ level }}", on = "{{ on }}" }

[[tool]]
name = "closed"
description = "Outside every grant."
result = {}

[[tool]]
name = "open.unlock"
description = "Dangerous."
risk = "dangerous"
confirm = "Sure?"
result = {}

[[tool]]
name = "open.rare"
description = "Once a day."
rate = "1/24h"
result = { first = true }

[[tool]]
name = "open.absent"
description = "Has no device."
steps = [{ device = "absent" }]

[[tool]]
name = "open.hang"
description = "Acts, and never finishes."
timeout = "1s"
steps = [{ device = "flag", set = true }, { device = "flag", until = false }]

[[tool]]
name = "open.fail"
description = "Fails."
steps = [{ require = false, error = "It broke." }]
"#;

/// `call` gives the result, the failure's JSON, or the text of the protocol's error.
fn run_table(mut call: impl FnMut(&str, &Value) -> Value) {
    let failure = |code, outcome| json!({ "ok": false, "code": code, "outcome": outcome });
    for (tool, arguments, expected) in [
        (
            "open.echo",
            json!({ "level": 50 }),
            json!({ "level": 50, "on": false }),
        ),
        (
            "open.echo",
            json!({ "level": "50", "on": "true" }),
            json!({ "level": 50, "on": true }),
        ),
        (
            "open.echo",
            json!({ "level": 50.0, "on": null }),
            json!({ "level": 50, "on": false }),
        ),
        (
            "open.echo",
            json!({ "level": 101 }),
            failure("invalid_arguments", "not_run"),
        ),
        (
            "open.echo",
            json!({ "level": 1, "no": true }),
            failure("invalid_arguments", "not_run"),
        ),
        ("closed", json!({}), failure("denied", "not_run")),
        (
            "open.unlock",
            json!({}),
            failure("needs_confirmation", "not_run"),
        ),
        ("open.unlock", json!({}), failure("busy", "not_run")),
        ("open.rare", json!({}), json!({ "first": true })),
        ("open.rare", json!({}), failure("rate_limited", "not_run")),
        ("open.absent", json!({}), failure("offline", "not_run")),
        ("open.hang", json!({}), failure("timeout", "unknown")),
        ("open.fail", json!({}), failure("failed", "not_run")),
        (
            "open.ecko",
            json!({}),
            json!("No tool is named open.ecko. Did you mean open.echo?"),
        ),
    ] {
        let mut answer = call(tool, &arguments);
        if answer["ok"] == false {
            let sentence = answer
                .as_object_mut()
                .unwrap()
                .shift_remove("error")
                .unwrap();
            assert!(
                sentence.as_str().unwrap().ends_with(['.', '?']),
                "{sentence}"
            );
        }
        assert_eq!(answer, expected, "{tool} {arguments}");
    }
}

#[test]
fn the_command_line() {
    let speaker = Speaker::running(TOOLS);
    run_table(|tool, arguments| {
        let output = speaker.run(&["call", tool, "--args", &arguments.to_string()]);
        let said = String::from_utf8(output.stderr).unwrap();
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| said.trim().trim_start_matches("error: ").into())
    });
}

#[test]
fn mcp_on_stdio_with_and_without_a_daemon() {
    for speaker in [Speaker::running(TOOLS), Speaker::new(TOOLS)] {
        let (_process, mut client) = McpClient::on_stdio(&speaker);
        client.initialize();
        run_table(|tool, arguments| client.call(tool, arguments));
    }
}

#[test]
fn mcp_on_the_control_socket() {
    let speaker = Speaker::running(TOOLS);
    let socket = UnixStream::connect(speaker.path("run/control.sock")).unwrap();
    let mut client = McpClient::new(socket);
    client.initialize();
    run_table(|tool, arguments| client.call(tool, arguments));
}

#[test]
fn mcp_over_http() {
    let speaker = Speaker::running(TOOLS);
    run_table(|tool, arguments| call_over_http(&speaker, "agent-token", tool, arguments).unwrap());
}

fn through_cloud(protocol: &str) {
    let mut cloud = MockCloud::start(protocol, &[]);
    let _speaker = Speaker::running(&match cloud.configuration.trim().strip_prefix("[mcp]") {
        Some(endpoint) => TOOLS.replace("#ENDPOINT", endpoint),
        None => format!("{}{TOOLS}", cloud.configuration),
    });
    cloud.enter("wait device");
    run_table(|tool, arguments| cloud.call(&format!("{tool} {arguments}")));
}

#[test]
fn the_envelope() {
    let cloud = Cloud::listen();
    let _speaker =
        Speaker::running(&(cloud.xiaozhi().replace("xiaozhi", "xiaozhi-envelope") + TOOLS));
    let (mut peer, mut ids) = (cloud.accept(), 1..);
    peer.next_of("hello");
    peer.send(&json!({ "type": "hello", "transport": "websocket", "session_id": "s" }));
    run_table(|tool, arguments| {
        let id = format!("call-{}", ids.next().unwrap());
        let data = json!({ "request_id": id, "tool_name": tool, "arguments": arguments });
        peer.send(
            &json!({ "type": "mcp", "mcp": { "to": "device", "content": { "type": "tool_call", "data": data } } }),
        );
        let mut frames =
            std::iter::repeat_with(|| peer.next_of("mcp")["mcp"]["content"]["data"].take());
        let reply = frames.find(|reply| reply["request_id"] == id).unwrap();
        reply.get("result").unwrap_or(&reply["message"]).clone()
    });
}

#[test]
fn xiaozhi() {
    through_cloud("xiaozhi");
}

#[test]
fn joyinside() {
    through_cloud("joyinside");
}

#[test]
fn a_xiaozhi_endpoint() {
    through_cloud("xiaozhi-endpoint");
}
