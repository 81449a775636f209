//! Calls in the real daemon: a caller that leaves, a confirmation, and limits on arguments.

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
    let caller = ChildGuard::start(&mut speaker.command(&["call", "slow", "seconds=100"]));
    speaker.wait_for("/executor/running", 1);
    drop(caller);
    speaker.wait_for_log("local called slow: cancelled");
    assert_eq!(speaker.call(&["slow", "seconds=3"]), json!({ "ok": true }));
}

#[test]
fn mcp_answers_a_long_call_after_its_input_has_ended() {
    let speaker = Speaker::new(SLOW);
    let client = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": { "name": "t", "version": "1" },
    });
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
    let rule = r#"
        [device.key]
        kind = "input"
        name = "k"
        simulate = true
        [[rule]]
        on = "key.press"
        steps = [{ device = "speaker", do = "confirm" }, { device = "v" }]
    "#;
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

const SUPPLIED: &str = r#"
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
    params.all = { type = "boolean" }
    params.text = { type = "string" }
    params.n = { type = "integer", default = 1 }
    steps = [
      { let = { sum = "{{ crc8([0] * n) }}" } },
      { device = "echo", args = ["{{ '-a' if all }}", "{{ text }}"], as = "said" },
    ]
    result.said = "{{ said }}"
"#;

#[test]
fn an_empty_list_is_no_way_around_an_argument_limit() {
    let speaker = Speaker::new(SUPPLIED);
    assert_eq!(speaker.call(&["list", "ids=[\"mine\"]"]), json!({}));
    assert_eq!(speaker.call(&["list", "ids=[]"])["code"], "denied");
}

#[test]
fn only_the_integrators_own_text_may_be_a_programs_option() {
    let speaker = Speaker::new(SUPPLIED);
    assert_eq!(
        speaker.call(&["echo", "all=true", "text=[1]"])["said"],
        "-a [1]"
    );
    assert_eq!(
        speaker.call(&["echo", "all=true", "text=-n"])["code"],
        "invalid_arguments"
    );
}

#[test]
fn a_function_refuses_a_list_past_its_limit() {
    let answer = Speaker::new(SUPPLIED).call(&["echo", "all=true", "text=a", "n=65537"]);
    let error = answer["error"].as_str().unwrap();
    assert!(error.contains("limit of 65536 bytes"), "{error}");
}

#[test]
fn an_idempotency_key_that_is_no_expression_is_reported() {
    let speaker = Speaker::new(&format!("{SLOW}idempotency_key = \"seconds\"\n"));
    let problems = speaker.fails(78, &["check"]);
    assert!(
        problems.contains("every call would share this key"),
        "{problems}"
    );
}
