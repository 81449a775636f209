use serde_json::json;
use tokio::sync::oneshot;

use super::*;
use crate::devices::{Code, Outcome};
use crate::tools::Answer;

const COUNTER: &str = r#"
    [device.count]
    kind = "variable"
    initial = 0
    [[tool]]
    name = "count"
    description = "Count."
    steps = [{ device = "count", as = "n" }, { device = "count", set = "{{ n + 1 }}" }]
    result.n = "{{ n + 1 }}"
"#;

fn frame(to: &str, kind: &str, data: Value) -> Value {
    json!({ "type": "mcp", "mcp": { "to": to, "content": { "type": kind, "data": data } } })
}

async fn greeted() -> Wire {
    let mut wire = Wire::envelope(COUNTER).await;
    let audio = json!({ "format": "opus", "sample_rate": 16000, "channels": 1 });
    assert_eq!(
        wire.texts(),
        [json!({ "type": "hello", "version": 1, "transport": "websocket", "audio_params": audio })]
    );
    let offer = wire
        .ask(json!({ "type": "hello", "transport": "websocket", "session_id": "s", "server_time": 1_790_000_000 }))
        .await;
    assert_eq!(
        offer["mcp"]["content"]["data"]["tools"][0]["parameters"]["type"],
        "object"
    );
    assert!(
        wire.other
            .iter()
            .any(|output| matches!(output, Output::ServerTime(1_790_000_000)))
    );
    let parameters = json!({ "type": "object", "properties": { "speed": { "type": "integer" } }, "required": ["speed"] });
    wire.give(frame(
        "device",
        "tools_list",
        json!({ "tools": [{ "name": "set_fan", "parameters": parameters }] }),
    ))
    .await;
    wire
}

/// The id that was sent, if one was, and where the answer arrives.
async fn call(wire: &mut Wire, tool: &str, arguments: Value) -> (Value, oneshot::Receiver<Answer>) {
    let (responder, answer) = oneshot::channel();
    let outputs = wire
        .session
        .call_cloud(tool, &arguments, responder, Instant::now());
    wire.collect(outputs).await;
    let sent = wire.texts().pop().unwrap_or_default();
    let id = sent["mcp"]["content"]["data"]["request_id"].clone();
    assert!(
        id.is_null()
            || sent
                == frame(
                    "server",
                    "tool_call",
                    json!({ "request_id": id, "tool_name": tool, "arguments": { "speed": 3 } })
                )
    );
    (id, answer)
}

#[tokio::test]
async fn arguments_are_converted_and_checked_before_they_go() {
    let mut wire = greeted().await;
    assert!(
        call(&mut wire, "set_fan", json!({ "speed": "3" }))
            .await
            .0
            .is_string()
    );
    for (tool, arguments) in [
        ("set_fan", json!({})),
        ("set_fan", json!({ "speed": 3, "sped": 3 })),
        ("Set_Fan", json!({ "speed": 3 })),
    ] {
        let (id, answer) = call(&mut wire, tool, arguments).await;
        assert_eq!(
            (id, answer.await.unwrap().unwrap_err().outcome),
            (Value::Null, Outcome::NotRun)
        );
    }
}

#[tokio::test]
async fn replies_find_their_calls_in_any_order_and_no_reply_is_unconfirmed_rather_than_failed() {
    let (mut wire, mut calls) = (greeted().await, Vec::new());
    for _ in 0..4 {
        calls.push(call(&mut wire, "set_fan", json!({ "speed": 3 })).await);
    }
    let replies = [
        (
            "tool_result",
            json!({ "request_id": "unknown", "ok": true }),
        ),
        (
            "tool_error",
            json!({ "request_id": calls[2].0, "code": "TIMEOUT" }),
        ),
        (
            "tool_result",
            json!({ "request_id": calls[1].0, "ok": false, "result": "jammed" }),
        ),
        (
            "tool_result",
            json!({ "request_id": calls[0].0, "ok": true, "result": 1 }),
        ),
        (
            "tool_result",
            json!({ "request_id": calls[0].0, "ok": true, "result": 2 }),
        ),
        (
            "tool_result",
            json!({ "request_id": calls[2].0, "ok": true, "result": 3 }),
        ),
    ];
    for (kind, data) in replies {
        wire.give(frame("device", kind, data)).await;
    }
    assert!(wire.texts().is_empty(), "nothing is sent again");
    drop(wire);
    let answers: Vec<_> = calls
        .iter_mut()
        .map(|(_, answer)| {
            answer
                .try_recv()
                .unwrap()
                .map_err(|it| (it.code, it.outcome, it.error))
        })
        .collect();
    let unconfirmed = Err((
        Code::Timeout,
        Outcome::Unknown,
        "set_fan was requested, not confirmed. It may still take effect.".into(),
    ));
    let failed = Err((
        Code::Failed,
        Outcome::Unknown,
        "set_fan failed in the cloud: jammed".into(),
    ));
    assert_eq!(
        answers,
        [Ok(json!(1)), failed, unconfirmed.clone(), unconfirmed]
    );
}

#[tokio::test]
async fn a_call_to_the_device_runs_once_or_is_forwarded_once() {
    let mut wire = greeted().await;
    let call = |to, id, tool, arguments| {
        frame(
            to,
            "tool_call",
            json!({ "request_id": id, "tool_name": tool, "arguments": arguments }),
        )
    };
    for (id, n) in [("a", 1), ("a", 1), ("b", 2)] {
        let reply = wire.ask(call("device", id, "count", json!({}))).await;
        assert_eq!(
            reply,
            frame(
                "server",
                "tool_result",
                json!({ "request_id": id, "ok": true, "result": { "n": n } })
            )
        );
    }
    let forwarded = wire
        .ask(call("device", "c", "set_fan", json!({ "speed": "3" })))
        .await;
    assert_eq!(
        forwarded,
        call("server", "c", "set_fan", json!({ "speed": 3 }))
    );
    wire.give(call("device", "c", "set_fan", json!({ "speed": "3" })))
        .await;
    assert!(wire.texts().is_empty());
    for (id, tool, code) in [
        ("d", "nope", "UNKNOWN_TOOL"),
        ("e", "count", "INVALID_ARGUMENTS"),
        ("f", "set_fan", "INVALID_ARGUMENTS"),
    ] {
        let reply =
            wire.ask(call("device", id, tool, json!({ "x": 1 }))).await["mcp"]["content"].take();
        assert_eq!(
            (&reply["type"], &reply["data"]["code"]),
            (&json!("tool_error"), &json!(code))
        );
    }
}
