//! What holds for every dialect that serves tools.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::cloud::fault::Cause;
use crate::config::json::text;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Peer {
    Xiaozhi,
    JoyInside,
    Endpoint,
}

const PEERS: [Peer; 3] = [Peer::Xiaozhi, Peer::JoyInside, Peer::Endpoint];

impl Peer {
    async fn open(self, toml: &str) -> Wire {
        match self {
            Self::Xiaozhi => Wire::xiaozhi(toml).await,
            Self::JoyInside => Wire::joyinside(toml).await,
            Self::Endpoint => Wire::endpoint(toml).await,
        }
    }

    async fn request(self, wire: &mut Wire, id: Value, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        match self {
            Self::Xiaozhi => {
                wire.ask(json!({ "type": "mcp", "payload": request })).await["payload"].take()
            }
            Self::JoyInside => wire
                .ask(json!({ "contentType": "MCP", "content": request }))
                .await["content"]
                .take(),
            Self::Endpoint => wire.ask(request).await,
        }
    }

    async fn call(self, wire: &mut Wire, tool: &str, arguments: Value) -> Value {
        let reply = self
            .request(
                wire,
                json!(1),
                "tools/call",
                json!({ "name": tool, "arguments": arguments }),
            )
            .await;
        serde_json::from_str(text(&reply["result"]["content"][0]["text"])).unwrap()
    }
}

#[tokio::test]
async fn three_hundred_chinese_tools_are_listed_once_each_in_small_frames() {
    let names: Vec<String> = (0..300)
        .map(|n| format!("self.room{n}.set_light"))
        .collect();
    let tool = |(n, name)| {
        format!(
            "[[tool]]\nname = \"{name}\"\ndescription = \"{}\"\nresult = {{}}\n",
            "把卧室的灯调成暖黄色。".repeat(1 + n % 40)
        )
    };
    let toml: String = names.iter().enumerate().map(tool).collect();
    for peer in PEERS {
        let (mut wire, mut listed, mut params) = (peer.open(&toml).await, Vec::new(), Value::Null);
        wire.give(
            json!({ "type": "hello", "transport": "websocket", "session_id": "s".repeat(128) }),
        )
        .await;
        let last_cursor = loop {
            let page = peer
                .request(&mut wire, json!("i".repeat(128)), "tools/list", params)
                .await["result"]
                .take();
            listed.extend(
                page["tools"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|tool| text(&tool["name"]).to_owned()),
            );
            if text(&page["nextCursor"]).is_empty() {
                break page.get("nextCursor").cloned();
            }
            assert_eq!(wire.news, [], "a turn would start without all tools");
            params = json!({ "cursor": page["nextCursor"] });
        };
        assert_eq!(listed, names);
        assert_eq!(last_cursor, (peer == Peer::JoyInside).then(|| json!("")));
    }
}

#[tokio::test]
async fn the_largest_tool_that_check_accepts_fits_the_tightest_frame() {
    let toml = |size| {
        format!(
            "[[tool]]\nname = \"a\"\ndescription = \"{}\"\nresult = {{}}\n[[tool]]\nname = \"{}\"\ndescription = \"b\"\nresult = {{}}",
            "x".repeat(size),
            "b".repeat(64)
        )
    };
    let largest = (7000..8000)
        .collect::<Vec<_>>()
        .partition_point(|size| Rig::load(&toml(*size), true).is_ok())
        + 6999;
    let mut wire = Wire::xiaozhi(&toml(largest)).await;
    wire.give(json!({ "type": "hello", "transport": "websocket", "session_id": "s".repeat(128) }))
        .await;
    let page = Peer::Xiaozhi
        .request(&mut wire, json!("i".repeat(128)), "tools/list", Value::Null)
        .await;
    assert_eq!(
        (
            text(&page["result"]["tools"][0]["description"]).len(),
            text(&page["result"]["nextCursor"]).len()
        ),
        (largest, 64)
    );
}

#[tokio::test]
async fn ids_are_echoed_with_their_type_however_often_they_repeat() {
    for peer in PEERS {
        let mut wire = peer.open(CORE).await;
        for (id, method) in [
            (json!(0), "initialize"),
            (json!("0"), "initialize"),
            (json!(0), "ping"),
            (json!("a\"b"), "tools/list"),
        ] {
            let reply = peer
                .request(&mut wire, id.clone(), method, Value::Null)
                .await;
            assert_eq!((&reply["id"], reply.get("error")), (&id, None));
        }
        let unknown = peer
            .request(&mut wire, json!(5), "resources/list", Value::Null)
            .await;
        assert_eq!(
            unknown["error"].get("code"),
            (peer != Peer::JoyInside).then_some(&json!(-32601))
        );
        assert!(
            peer.request(
                &mut wire,
                json!(6),
                "tools/list",
                json!({ "cursor": "nope" })
            )
            .await["error"]
                .is_object()
        );
    }
}

#[tokio::test]
async fn an_oversized_result_becomes_json_that_says_that_the_tool_ran() {
    let toml = "[[tool]]\nname = \"echo\"\ndescription = \"d\"\nparams.n = { type = \"integer\" }\nresult.text = \"{{ '\\\"灯' * n }}\"";
    for peer in PEERS {
        let mut wire = peer.open(toml).await;
        let mut whole = Vec::new();
        for n in 1110..1130 {
            let answer = peer.call(&mut wire, "echo", json!({ "n": n })).await;
            whole.push(answer["text"].is_string());
            assert!(
                answer["text"] == "\"灯".repeat(n)
                    || (answer["outcome"] == "unknown"
                        && text(&answer["error"]).starts_with("The tool ran"))
            );
        }
        assert!(whole[0] && !whole[19], "{whole:?}");
    }
}

#[tokio::test]
async fn a_tool_for_users_is_kept_from_the_model_and_open_to_a_console() {
    let mut wire = Wire::xiaozhi(
        "[[tool]]\nname = \"reset\"\ndescription = \"d\"\naudience = \"user\"\nresult.action = \"reset\"",
    )
    .await;
    assert_eq!(
        Peer::Xiaozhi
            .request(&mut wire, json!(2), "tools/list", Value::Null)
            .await["result"],
        json!({ "tools": [] })
    );
    assert_eq!(
        Peer::Xiaozhi.call(&mut wire, "reset", json!({})).await["code"],
        "denied"
    );
    let page = Peer::Xiaozhi
        .request(
            &mut wire,
            json!(2),
            "tools/list",
            json!({ "withUserTools": true }),
        )
        .await;
    assert_eq!(
        page["result"]["tools"][0]["annotations"],
        json!({ "audience": ["user"] })
    );
    // A top-level `action` would be an order to the server.
    assert_eq!(
        Peer::Xiaozhi.call(&mut wire, "reset", json!({})).await,
        json!({ "result": { "action": "reset" } })
    );
}

#[tokio::test(start_paused = true)]
async fn a_silent_peer_is_noticed_before_its_hello_after_three_heartbeats_and_when_somebody_speaks()
{
    let hello = json!({ "type": "hello", "transport": "websocket" });
    for (greeted, speaks, limit) in [
        (false, false, 10_000),
        (true, false, 45_000),
        (true, true, 5000),
    ] {
        let mut wire = Wire::xiaozhi(CORE).await;
        if greeted {
            wire.give(hello.clone()).await;
            wire.session.receive_pong(Instant::now());
        }
        if speaks {
            wire.order(BackendCommand::StartListening).await;
        }
        wire.wait(limit - 1).await;
        assert_eq!(wire.fault, None);
        wire.wait(1).await;
        assert_eq!(wire.fault.unwrap().kind, Cause::Timeout);
    }
}

/// JSON built from the words of all dialects, so that it gets past their first checks.
fn plausible_json() -> impl Strategy<Value = Value> {
    let keys = "type state text payload id method params name arguments cursor mcp to content data request_id tool_name tools \
                parameters properties contentType eventType eventData roundId audioBase64 audio output sampleRate code transport";
    let words = "mcp MCP EVENT TTS hello tts stop start websocket device tool_call tools_list tool_result tools/call tools/list \
                 initialize self.get_device_status SERVER_VOICE_CHAT_UPDATED CALL_SKILL_EVENT AAAB";
    let pick = |list: &'static str| {
        prop::sample::select(list.split_whitespace().collect::<Vec<_>>()).prop_map(String::from)
    };
    let leaf = prop_oneof![6 => pick(words).prop_map(Value::from), 1 => any::<i64>().prop_map(Value::from), 1 => ".{0,300}".prop_map(Value::from)];
    leaf.prop_recursive(4, 200, 24, move |inner| {
        prop_oneof![1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), 6 => prop::collection::vec((pick(keys), inner), 0..24).prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded() })]
    #[test]
    fn no_frame_keeps_the_next_call_from_its_answer(junk in prop::collection::vec((plausible_json(), any::<Vec<u8>>()), 1..12)) {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            let (mut envelope, mut wires) = (Wire::envelope(CORE).await, Vec::new());
            for peer in PEERS {
                wires.push(peer.open(CORE).await);
            }
            for wire in wires.iter_mut().chain([&mut envelope]) {
                for (message, bytes) in &junk {
                    wire.give(message.clone()).await;
                    wire.give_binary(bytes).await;
                    wire.give_text(&String::from_utf8_lossy(bytes)).await;
                }
                wire.texts();
            }
            for (peer, wire) in PEERS.into_iter().zip(&mut wires) {
                assert_eq!(peer.call(wire, "self.audio_speaker.set_volume", json!({ "volume": "7" })).await, json!({ "volume": 7 }));
            }
        });
    }
}
