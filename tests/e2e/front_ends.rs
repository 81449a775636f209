//! One table of cases, with the same outcome through every way in.

use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::*;

const TOOLS: &str = r#"
[mcp]
listen = "127.0.0.1:0"
#ENDPOINT

[executor]
timeout = "50s"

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

/// The calls, in order: the tool, its arguments, and its answer without the sentence in `error`.
#[rustfmt::skip]
fn cases() -> Vec<(&'static str, Value, Value)> {
    let echo = |on| json!({ "level": 50, "on": on });
    let not_run = |code| json!({ "ok": false, "code": code, "outcome": "not_run" });
    vec![
        ("open.echo", json!({ "level": 50 }), echo(false)),
        ("open.echo", json!({ "level": "50", "on": "true" }), echo(true)),
        ("open.echo", json!({ "level": 50.0, "on": null }), echo(false)),
        ("open.echo", json!({ "level": 101 }), not_run("invalid_arguments")),
        ("open.echo", json!({ "level": 1, "no": true }), not_run("invalid_arguments")),
        ("closed", json!({}), not_run("denied")),
        ("open.unlock", json!({}), not_run("needs_confirmation")),
        ("open.unlock", json!({}), not_run("busy")),
        ("open.rare", json!({}), json!({ "first": true })),
        ("open.rare", json!({}), not_run("rate_limited")),
        ("open.absent", json!({}), not_run("offline")),
        ("open.hang", json!({}), json!({ "ok": false, "code": "timeout", "outcome": "unknown" })),
        ("open.fail", json!({}), not_run("failed")),
        ("open.ecko", json!({}), json!("No tool is named open.ecko. Did you mean open.echo?")),
    ]
}

/// Checks every case. `call` gives the result, the failure's JSON, or the protocol's error text.
fn run_table(mut call: impl FnMut(&str, &Value) -> Value) {
    for (tool, arguments, expected) in cases() {
        let mut answer = call(tool, &arguments);
        if answer["ok"] == false {
            let members = answer.as_object_mut().unwrap();
            let error = members.shift_remove("error").unwrap();
            assert!(error.as_str().unwrap().ends_with(['.', '?']), "{error}");
        }
        assert_eq!(answer, expected, "{tool} {arguments}");
    }
}

#[test]
fn the_command_line_gives_the_common_answers() {
    let speaker = Speaker::running(TOOLS);
    run_table(|tool, arguments| {
        let output = speaker.run(&["call", tool, "--args", &arguments.to_string()]);
        let said = String::from_utf8(output.stderr).unwrap();
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| said.trim().trim_start_matches("error: ").into())
    });
}

#[test]
fn stdio_gives_the_common_answers_with_and_without_a_daemon() {
    for speaker in [Speaker::running(TOOLS), Speaker::new(TOOLS)] {
        let (_process, mut client) = McpClient::on_stdio(&speaker);
        client.initialize();
        run_table(|tool, arguments| client.call(tool, arguments));
    }
}

#[test]
fn the_control_socket_gives_the_common_answers() {
    let speaker = Speaker::running(TOOLS);
    let socket = UnixStream::connect(speaker.path("run/control.sock")).unwrap();
    let mut client = McpClient::new(socket);
    client.initialize();
    run_table(|tool, arguments| client.call(tool, arguments));
}

#[test]
fn http_gives_the_common_answers() {
    let speaker = Speaker::running(TOOLS);
    run_table(|tool, arguments| call_over_http(&speaker, "agent-token", tool, arguments).unwrap());
}

fn run_table_through_cloud(protocol: &str) {
    let mut cloud = MockCloud::start(protocol, &[]);
    let _speaker = Speaker::running(&match cloud.configuration.trim().strip_prefix("[mcp]") {
        Some(endpoint) => TOOLS.replace("#ENDPOINT", endpoint),
        None => format!("{}{TOOLS}", cloud.configuration),
    });
    cloud.enter("wait device");
    run_table(|tool, arguments| cloud.call(&format!("{tool} {arguments}")));
}

#[test]
fn the_envelope_gives_the_common_answers() {
    let cloud = Cloud::listen();
    let section = cloud.xiaozhi().replace("xiaozhi", "xiaozhi-envelope");
    let _speaker = Speaker::running(&(section + TOOLS));
    let mut peer = cloud.accept();
    peer.next_of("hello");
    peer.send(&json!({ "type": "hello", "transport": "websocket", "session_id": "s" }));

    let mut numbers = 1..;
    run_table(|tool, arguments| {
        let id = format!("call-{}", numbers.next().unwrap());
        let data = json!({ "request_id": id, "tool_name": tool, "arguments": arguments });
        let content = json!({ "type": "tool_call", "data": data });
        peer.send(&json!({ "type": "mcp", "mcp": { "to": "device", "content": content } }));

        loop {
            let reply = peer.next_of("mcp")["mcp"]["content"]["data"].take();
            if reply["request_id"] == id {
                return reply.get("result").unwrap_or(&reply["message"]).clone();
            }
        }
    });
}

#[test]
fn xiaozhi_gives_the_common_answers() {
    run_table_through_cloud("xiaozhi");
}

#[test]
fn joyinside_gives_the_common_answers() {
    run_table_through_cloud("joyinside");
}

#[test]
fn a_xiaozhi_endpoint_gives_the_common_answers() {
    run_table_through_cloud("xiaozhi-endpoint");
}
