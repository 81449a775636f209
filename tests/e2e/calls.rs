//! What a call does at its edges: a caller that leaves, arguments that prove nothing, a confirmation in its way.

use std::process::Stdio;

use serde_json::json;

use crate::support::*;

const SLOW: &str = r#"
    [device.v]
    kind = "variable"
    initial = 0
    [[tool]]
    name = "slow"
    description = "d"
    timeout = "2min"
    params.seconds = { type = "integer" }
    steps = [{ device = "v", set = 1 }, { wait = "{{ seconds }}s" }, { device = "v", set = 2 }]
"#;

#[test]
fn a_command_that_is_interrupted_cancels_its_call() {
    let speaker = Speaker::running(SLOW);
    let caller = Running::start(&mut speaker.command(&["call", "slow", "seconds=100"]));
    speaker.wait_for("/executor/running", 1);
    drop(caller);
    speaker.wait_for_log("local called slow: cancelled");
    assert_eq!(speaker.call(&["slow", "seconds=3"]), json!({ "ok": true }));
}

#[test]
fn mcp_answers_a_long_call_after_its_input_has_ended() {
    let speaker = Speaker::new(SLOW);
    let client = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    let requests = [
        (1, "initialize", client),
        (
            2,
            "tools/call",
            json!({ "name": "slow", "arguments": { "seconds": 6 } }),
        ),
    ];
    let lines = requests.map(|(id, method, params)| {
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string() + "\n"
    });
    speaker.write("requests", lines.concat());
    let output = speaker
        .command(&["mcp"])
        .stdin(std::fs::File::open(speaker.path("requests")).unwrap())
        .stderr(Stdio::null())
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains(r#""structuredContent":{"ok":true}"#),
        "{output:?}"
    );
}

#[test]
fn a_rule_can_confirm_a_call_that_needs_the_rules_own_device() {
    let rule = "[device.key]\nkind = \"input\"\nname = \"k\"\nsimulate = true\n[[rule]]\non = \"key.press\"\n\
                steps = [{ device = \"speaker\", do = \"confirm\" }, { device = \"v\" }]\n";
    let speaker = Speaker::running(&format!("{SLOW}risk = \"dangerous\"\n{rule}"));
    assert_eq!(
        speaker.call(&["slow", "seconds=1"])["code"],
        "needs_confirmation"
    );
    speaker.ok(&["trigger", "key.press"]);
    assert!(
        !speaker
            .wait_for_log("local called slow: ok")
            .contains("timeout")
    );
}

#[test]
fn supplied_values_are_bounded_and_the_integrators_own_text_is_not_suspect() {
    let speaker = Speaker::new(
        r#"
        [caller.local]
        arguments.ids = ["mine"]
        [device.echo]
        kind = "command"
        program = "echo"
        [[tool]]
        name = "list"
        description = "d"
        params.ids = { type = "array", items = { type = "string" } }
        result = {}
        [[tool]]
        name = "echo"
        description = "d"
        timeout = "1min"
        params = { all = { type = "boolean" }, text = { type = "string" }, n = { type = "integer", default = 1 } }
        steps = [{ let = { sum = "{{ crc8([0] * n) }}" } }, { device = "echo", args = ["{{ '-a' if all }}", "{{ text }}"], as = "said" }]
        result.said = "{{ said }}"
        "#,
    );
    assert_eq!(
        [
            speaker.call(&["list", "ids=[\"mine\"]"])["code"].take(),
            speaker.call(&["list", "ids=[]"])["code"].take()
        ],
        [json!(null), json!("denied")]
    );
    assert_eq!(
        speaker.call(&["echo", "all=true", "text=[1]"])["said"],
        "-a [1]"
    );
    assert_eq!(
        speaker.call(&["echo", "all=true", "text=-n"])["code"],
        "invalid_arguments"
    );
    assert!(
        speaker.call(&["echo", "all=true", "text=a", "n=65537"])["error"]
            .as_str()
            .unwrap()
            .contains("limit of 65536 bytes")
    );
    speaker.configure(&format!("{SLOW}idempotency_key = \"seconds\"\n"));
    assert!(
        speaker
            .fails(78, &["check"])
            .contains("every call would share this key")
    );
}
