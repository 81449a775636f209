//! MCP over a byte stream, on virtual time.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::{STATELESS, TOOLS, initialize, names, request, stateless};
use crate::mcp::{MAX_MESSAGE_BYTES, serve_stream};
use crate::tools::tests::Rig;

struct Client {
    stream: BufReader<DuplexStream>,
    server: JoinHandle<()>,
}

impl Client {
    fn connect(rig: &Rig) -> Self {
        let (ours, theirs) = tokio::io::duplex(4096);
        let (input, output) = tokio::io::split(theirs);
        Self {
            stream: BufReader::new(ours),
            server: tokio::spawn(serve_stream(
                rig.dispatcher.clone(),
                BufReader::new(input),
                output,
            )),
        }
    }

    async fn with_session(rig: &Rig, capabilities: Value) -> Self {
        let mut client = Self::connect(rig);
        client.ask(initialize("2025-11-25", capabilities)).await;
        client
            .send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))
            .await;
        client.ask(request("ping", json!({}))).await;
        client
    }

    async fn send(&mut self, message: impl ToString) {
        self.stream
            .write_all((message.to_string() + "\n").as_bytes())
            .await
            .unwrap();
    }

    /// `null` once nothing more can come, which paused time shows at once.
    async fn next(&mut self) -> Value {
        let mut line = String::new();
        let _ = timeout(Duration::from_secs(3600), self.stream.read_line(&mut line)).await;
        line.parse().unwrap_or_default()
    }

    async fn ask(&mut self, message: impl ToString) -> Value {
        self.send(message).await;
        self.next().await
    }
}

fn call(name: &str) -> Value {
    request("tools/call", json!({ "name": name }))
}

async fn runs(rig: &Rig) -> Value {
    rig.call("runs", json!({})).await["runs"].clone()
}

#[tokio::test(start_paused = true)]
async fn every_revision_lists_and_calls() {
    let rig = Rig::new(TOOLS);
    for version in [
        "2024-11-05",
        "2025-03-26",
        "2025-06-18",
        "2025-11-25",
        STATELESS,
    ] {
        let mut client = Client::connect(&rig);
        let frame = if version == STATELESS {
            stateless
        } else {
            request
        };
        if version == STATELESS {
            let found = client.ask(stateless("server/discover", json!({}))).await;
            assert_eq!(
                found["result"]["supportedVersions"]
                    .as_array()
                    .unwrap()
                    .len(),
                5,
                "{found}"
            );
        } else {
            let hello = client.ask(initialize(version, json!({}))).await;
            assert_eq!(
                [
                    &hello["result"]["protocolVersion"],
                    &hello["result"]["serverInfo"]["name"]
                ],
                [version, "speakerd"]
            );
        }
        let page = client.ask(frame("tools/list", json!({}))).await;
        let hints = [0, 1, 2].map(|index| page["result"]["tools"][index]["annotations"].clone());
        let hint = |reads, destroys| json!({ "readOnlyHint": reads, "destructiveHint": destroys });
        assert_eq!(
            hints,
            [hint(true, false), hint(false, false), hint(false, true)]
        );
        assert_eq!(
            page["result"]["cacheScope"] == "private",
            version == STATELESS
        );
        let result = client
            .ask(frame("tools/call", json!({ "name": "runs" })))
            .await["result"]
            .take();
        assert_eq!(
            result["content"],
            json!([{ "type": "text", "text": "{\"runs\":0}" }])
        );
        assert_eq!(
            (&result["structuredContent"], &result["isError"]),
            (&json!({ "runs": 0 }), &json!(false))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn pages_add_up_to_the_whole_list() {
    let rig = Rig::new(
        &(0..450)
            .map(|n| format!("[[tool]]\nname = 't{n}'\ndescription = '.'\nresult = {{}}\n"))
            .collect::<String>(),
    );
    let mut client = Client::with_session(&rig, json!({})).await;
    let (mut all, mut params) = (Vec::new(), json!({}));
    for length in [200, 200, 50] {
        let page = client.ask(request("tools/list", params)).await;
        assert_eq!(names(&page).len(), length);
        all.extend(names(&page).into_iter().map(str::to_owned));
        params = json!({ "cursor": page["result"]["nextCursor"] });
    }
    assert_eq!(
        (all, params),
        (
            (0..450).map(|n| format!("t{n}")).collect(),
            json!({ "cursor": null })
        )
    );
    assert_eq!(
        client
            .ask(request("tools/list", json!({ "cursor": "x" })))
            .await["error"]["code"],
        -32602
    );
}

#[tokio::test(start_paused = true)]
async fn only_a_reload_that_changes_the_list_is_announced() {
    let rig = Rig::new(TOOLS);
    let (session, mut subscriber) = (
        Client::with_session(&rig, json!({})).await,
        Client::connect(&rig),
    );
    let acknowledged = subscriber
        .ask(stateless(
            "subscriptions/listen",
            json!({ "notifications": { "toolsListChanged": true } }),
        ))
        .await;
    assert_eq!(
        acknowledged["method"],
        "notifications/subscriptions/acknowledged"
    );
    let mut clients = [session, subscriber];
    for (toml, notice) in [
        (TOOLS.replace("5min", "6min"), Value::Null),
        (
            TOOLS.replace("Takes", "Is"),
            json!("notifications/tools/list_changed"),
        ),
    ] {
        rig.reload(&toml);
        for client in &mut clients {
            assert_eq!(client.next().await["method"], notice);
        }
    }
    let start = Instant::now();
    for mut client in clients {
        client.stream.shutdown().await.unwrap();
        client.server.await.unwrap();
    }
    assert!(start.elapsed().is_zero(), "a subscription held up the end");
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_frees_its_worker_and_gets_no_answer() {
    let rig = Rig::new(TOOLS);
    let (mut client, slow) = (Client::with_session(&rig, json!({})).await, call("dawdle"));
    client.send(&slow).await;
    assert_eq!(client.ask(call("runs")).await["result"]["isError"], false);
    assert_eq!(rig.dispatcher.load(), (1, 0));
    client
        .send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": slow["id"] } }))
        .await;
    assert_eq!(client.next().await, Value::Null);
    assert_eq!(
        rig.dispatcher.tally()["dawdle"]["codes"],
        json!({ "cancelled": 1 })
    );
}

#[tokio::test(start_paused = true)]
async fn a_session_asks_its_user_and_takes_only_a_plain_yes() {
    let rig = Rig::new(TOOLS);
    let mut client = Client::with_session(&rig, json!({ "elicitation": {} })).await;
    for (key, reply, runs_after) in [
        ("result", json!({ "action": "decline" }), 0),
        (
            "result",
            json!({ "action": "cancel", "content": { "confirm": true } }),
            0,
        ),
        ("result", json!({ "action": "accept", "content": {} }), 0),
        (
            "result",
            json!({ "action": "accept", "content": { "confirm": false } }),
            0,
        ),
        (
            "error",
            json!({ "code": -32603, "message": "no screen" }),
            0,
        ),
        (
            "result",
            json!({ "action": "accept", "content": { "confirm": true } }),
            1,
        ),
    ] {
        let question = client
            .ask(request(
                "tools/call",
                json!({ "name": "unlock", "arguments": { "door": "front" } }),
            ))
            .await;
        assert_eq!(
            question["params"]["message"],
            r#"Run unlock with {"door":"front"}?"#
        );
        let answer = client
            .ask(json!({ "jsonrpc": "2.0", "id": question["id"], key: reply }))
            .await;
        assert_eq!(answer["result"]["isError"], runs_after == 0, "{answer}");
        assert_eq!(runs(&rig).await, runs_after);
    }
    let ignored = client.ask(call("unlock")).await;
    sleep(Duration::from_secs(31)).await;
    client.send(json!({ "jsonrpc": "2.0", "id": ignored["id"], "result": { "action": "accept", "content": { "confirm": true } } })).await;
    let rest = [client.next().await, client.next().await];
    assert!(
        rest.iter()
            .any(|message| message["result"]["structuredContent"]["code"] == "denied"),
        "{rest:?}"
    );
    assert_eq!(runs(&rig).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_cannot_ask_is_sent_to_the_speaker() {
    for capabilities in [json!({}), json!({ "elicitation": { "url": {} } })] {
        let rig = Rig::new(TOOLS);
        let answer = Client::with_session(&rig, capabilities)
            .await
            .ask(call("unlock"))
            .await;
        assert_eq!(
            answer["result"]["structuredContent"]["code"],
            "needs_confirmation"
        );
        assert_eq!(rig.dispatcher.confirm().await, Ok(json!({ "ok": true })));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stateless_confirmation_cannot_be_forged_moved_or_replayed() {
    let rig = Rig::new(TOOLS);
    let mut client = Client::connect(&rig);
    let mut unlock = async |door: &str, state: &Value| {
        let yes = json!({ "confirm": { "action": "accept", "content": { "confirm": true } } });
        let mut params =
            json!({ "name": "unlock", "arguments": { "door": door }, "inputResponses": yes });
        if !state.is_null() {
            params["requestState"] = state.clone();
        }
        let mut reply = client.ask(stateless("tools/call", params)).await;
        reply
            .get("error")
            .cloned()
            .unwrap_or_else(|| reply["result"].take())
    };
    let asked = unlock("back", &Value::Null).await;
    assert_eq!(
        [
            &asked["resultType"],
            &asked["inputRequests"]["confirm"]["method"]
        ],
        ["input_required", "elicitation/create"]
    );
    assert_eq!(unlock("back", &json!("made up")).await["code"], -32602);
    assert_eq!(
        unlock("front", &asked["requestState"]).await["structuredContent"]["code"],
        "denied"
    );
    assert_eq!(runs(&rig).await, 0);
    let asked = unlock("back", &Value::Null).await;
    assert_eq!(
        unlock("back", &asked["requestState"]).await["structuredContent"],
        json!({ "ok": true })
    );
    assert_eq!(unlock("back", &asked["requestState"]).await["code"], -32602);
    assert_eq!(runs(&rig).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_bad_line_gets_an_error_and_the_session_goes_on() {
    let rig = Rig::new(TOOLS);
    let mut client = Client::with_session(&rig, json!({})).await;
    let with_params = |params: &str| {
        format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{params}}}"#)
    };
    let of_length = |length: usize| {
        let line = with_params(r#"{"name":"runs"}"#);
        format!("{line}{}", " ".repeat(length - line.len()))
    };
    for (line, id, code) in [
        ("hello".into(), json!(null), json!(-32700)),
        ("[]".into(), json!(null), json!(-32600)),
        (with_params(&"[".repeat(200)), json!(7), json!(-32700)),
        (
            with_params(r#"{"name":"runs","arguments":[1]}"#),
            json!(7),
            json!(-32602),
        ),
        (
            with_params(r#"{"name":"nothing"}"#),
            json!(7),
            json!(-32602),
        ),
        (
            r#"{"jsonrpc":"2.0","id":7,"method":"tools/steal"}"#.into(),
            json!(7),
            json!(-32601),
        ),
        (of_length(MAX_MESSAGE_BYTES + 1), json!(7), json!(-32600)),
        (
            of_length(3 * MAX_MESSAGE_BYTES) + "x",
            json!(7),
            json!(-32600),
        ),
        (of_length(MAX_MESSAGE_BYTES), json!(7), json!(null)),
        (
            format!("\r\n\u{feff}{}\r", of_length(100)),
            json!(7),
            json!(null),
        ),
    ] {
        let answer = client.ask(line).await;
        assert_eq!(
            (&answer["id"], &answer["error"]["code"]),
            (&id, &code),
            "{answer}"
        );
    }
    assert_eq!(client.next().await, Value::Null);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_does_not_read_is_not_read_from() {
    let rig = Rig::new(TOOLS);
    let mut client = Client::with_session(&rig, json!({})).await;
    let mut sent = 0;
    while timeout(Duration::from_secs(1), client.send(call("runs")))
        .await
        .is_ok()
    {
        sent += 1;
        assert!(sent < 2000, "answers pile up without bound");
    }
}
