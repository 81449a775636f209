//! What holds for every dialect that serves tools as MCP.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::config::json::text;

const USER_TOOL: &str = r#"
    [[tool]]
    name = "reset"
    description = "d"
    audience = "user"
    result.action = "reset"
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Xiaozhi,
    JoyInside,
    Endpoint,
}

const KINDS: [Kind; 3] = [Kind::Xiaozhi, Kind::JoyInside, Kind::Endpoint];

/// The cloud's side of MCP on one connection.
struct Client {
    kind: Kind,
    wire: Wire,
}

impl Client {
    async fn open(kind: Kind, toml: &str) -> Self {
        let wire = match kind {
            Kind::Xiaozhi => Wire::xiaozhi(toml).await,
            Kind::JoyInside => Wire::joyinside(toml).await,
            Kind::Endpoint => Wire::endpoint(toml).await,
        };
        Self { kind, wire }
    }

    async fn request(&mut self, id: Value, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let (frame, member) = match self.kind {
            Kind::Xiaozhi => (json!({ "type": "mcp", "payload": request }), "payload"),
            Kind::JoyInside => (
                json!({ "contentType": "MCP", "content": request }),
                "content",
            ),
            Kind::Endpoint => return self.wire.ask(request).await,
        };
        self.wire.ask(frame).await[member].take()
    }

    /// Asks for a page, with the longest id that is allowed.
    async fn list(&mut self, params: Value) -> Value {
        let id = json!("i".repeat(128));
        self.request(id, "tools/list", params).await["result"].take()
    }

    /// Makes Xiaozhi's frames as long as they can get.
    async fn greet_with_longest_session_id(&mut self) {
        let mut hello = hello();
        hello["session_id"] = "s".repeat(128).into();
        self.wire.give(hello).await;
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let params = json!({ "name": tool, "arguments": arguments });
        let reply = self.request(json!(1), "tools/call", params).await;
        text(&reply["result"]["content"][0]["text"])
            .parse()
            .unwrap()
    }
}

fn declare(name: &str, description: &str) -> String {
    format!("[[tool]]\nname = \"{name}\"\ndescription = \"{description}\"\nresult = {{}}\n")
}

#[tokio::test(start_paused = true)]
async fn three_hundred_chinese_tools_are_listed_once_each_in_small_frames() {
    let names: Vec<_> = (0..300)
        .map(|n| format!("self.room{n}.set_light"))
        .collect();
    let mut toml = String::new();
    for (n, name) in names.iter().enumerate() {
        toml += &declare(name, &"把卧室的灯调成暖黄色。".repeat(1 + n % 40));
    }

    for kind in KINDS {
        let mut client = Client::open(kind, &toml).await;
        client.greet_with_longest_session_id().await;

        let mut listed = Vec::new();
        let mut page = client.list(Value::Null).await;
        loop {
            let tools = page["tools"].as_array().unwrap();
            listed.extend(tools.iter().map(|tool| text(&tool["name"]).to_owned()));
            if text(&page["nextCursor"]).is_empty() {
                break;
            }
            assert_eq!(
                client.wire.events,
                [],
                "a turn would start without all tools"
            );
            page = client.list(json!({ "cursor": page["nextCursor"] })).await;
        }

        assert_eq!(listed, names);
        assert_eq!(page.get("nextCursor").is_some(), kind == Kind::JoyInside);
    }
}

#[tokio::test]
async fn the_largest_tool_that_check_accepts_fits_the_tightest_frame() {
    let toml = |size| declare("a", &"x".repeat(size)) + &declare(&"b".repeat(64), "b");
    let sizes: Vec<usize> = (7000..8000).collect();
    let largest = sizes[sizes.partition_point(|size| Rig::load(&toml(*size), true).is_ok()) - 1];

    let mut client = Client::open(Kind::Xiaozhi, &toml(largest)).await;
    client.greet_with_longest_session_id().await;
    let page = client.list(Value::Null).await;
    assert_eq!(text(&page["tools"][0]["description"]).len(), largest);
    assert_eq!(text(&page["nextCursor"]).len(), 64);
}

#[tokio::test]
async fn ids_are_echoed_with_their_type_however_often_they_repeat() {
    let requests = [
        (json!(0), "initialize"),
        (json!("0"), "initialize"),
        (json!(0), "ping"),
        (json!("a\"b"), "tools/list"),
    ];

    for kind in KINDS {
        let mut client = Client::open(kind, CORE).await;
        for (id, method) in &requests {
            let reply = client.request(id.clone(), method, Value::Null).await;
            assert_eq!(reply["id"], *id);
            assert_eq!(reply.get("error"), None);
        }
    }
}

#[tokio::test]
async fn a_wrong_request_gets_an_error_that_says_why() {
    let large_call = json!({ "name": "a", "arguments": { "x": too_many_values() } });
    let cases = [
        ("resources/list", Value::Null, -32601, "not supported"),
        ("tools/list", json!({ "cursor": "nope" }), -32602, "cursor"),
        ("tools/call", large_call, -32600, "more than 100000 values"),
    ];

    for kind in KINDS {
        let mut client = Client::open(kind, CORE).await;
        for (method, params, code, words) in &cases {
            let reply = client.request(json!(5), method, params.clone()).await;
            assert_eq!(reply["id"], 5);
            assert!(text(&reply["error"]["message"]).contains(words), "{reply}");
            assert_eq!(
                reply["error"]["code"].as_i64(),
                (kind != Kind::JoyInside).then_some(*code)
            );
        }
    }
}

#[tokio::test]
async fn an_oversized_result_becomes_json_that_says_that_the_tool_ran() {
    let toml = r#"
        [[tool]]
        name = "echo"
        description = "d"
        params.n = { type = "integer" }
        result.text = "{{ '\"灯' * n }}"
    "#;

    for kind in KINDS {
        let mut client = Client::open(kind, toml).await;
        let mut are_whole = Vec::new();
        for n in 1110..1130 {
            let answer = client.call("echo", json!({ "n": n })).await;
            let is_whole = answer["text"] == "\"灯".repeat(n);
            let says_so = text(&answer["error"]).starts_with("The tool ran");
            assert!(is_whole || (says_so && answer["outcome"] == "unknown"));
            are_whole.push(is_whole);
        }
        assert!(are_whole[0] && !are_whole[19], "{are_whole:?}");
    }
}

#[tokio::test]
async fn a_tool_for_users_is_kept_from_the_model() {
    let mut client = Client::open(Kind::Xiaozhi, USER_TOOL).await;

    assert_eq!(client.list(Value::Null).await, json!({ "tools": [] }));
    assert_eq!(client.call("reset", json!({})).await["code"], "denied");
}

#[tokio::test]
async fn a_console_gets_the_tools_for_users_and_a_top_level_action_is_wrapped() {
    let mut client = Client::open(Kind::Xiaozhi, USER_TOOL).await;
    let page = client.list(json!({ "withUserTools": true })).await;
    assert_eq!(
        page["tools"][0]["annotations"],
        json!({ "audience": ["user"] })
    );

    let result = client.call("reset", json!({})).await;
    assert_eq!(result, json!({ "result": { "action": "reset" } }));
}

/// JSON built from the words of all dialects, so that it gets past their first checks.
fn plausible_json() -> impl Strategy<Value = Value> {
    const MEMBERS: &str = "type state text payload id method params name arguments cursor mcp to \
        content data request_id tool_name tools parameters properties contentType eventType \
        eventData roundId audioBase64 audio output sampleRate code transport";
    const WORDS: &str = "mcp MCP EVENT TTS hello tts stop start websocket device tool_call \
        tools_list tool_result tools/call tools/list initialize self.get_device_status \
        SERVER_VOICE_CHAT_UPDATED CALL_SKILL_EVENT AAAB";
    let one_of = |list: &'static str| prop::sample::select(list.split(' ').collect::<Vec<_>>());

    let leaf = prop_oneof![
        6 => one_of(WORDS).prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => ".{0,300}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 200, 24, move |inner| {
        prop_oneof![
            1 => vec(inner.clone(), 0..3).prop_map(Value::from),
            6 => vec((one_of(MEMBERS), inner), 0..24).prop_map(Value::from_iter),
        ]
    })
}

async fn give_junk(wire: &mut Wire, junk: &[(Value, Vec<u8>)]) {
    for (message, bytes) in junk {
        wire.give(message.clone()).await;
        wire.give_binary(bytes).await;
        wire.give_text(&String::from_utf8_lossy(bytes)).await;
    }
    // This checks that each frame is JSON, and small enough.
    wire.take_texts();
}

async fn assert_calls_are_answered_after(junk: &[(Value, Vec<u8>)]) {
    give_junk(&mut Wire::envelope(CORE).await, junk).await;

    for kind in KINDS {
        let mut client = Client::open(kind, CORE).await;
        give_junk(&mut client.wire, junk).await;

        let result = client
            .call("self.audio_speaker.set_volume", json!({ "volume": "7" }))
            .await;
        assert_eq!(result, json!({ "volume": 7 }));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded() })]

    #[test]
    fn no_frame_keeps_the_next_call_from_its_answer(
        junk in vec((plausible_json(), any::<Vec<u8>>()), 1..12),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        runtime.unwrap().block_on(assert_calls_are_answered_after(&junk));
    }
}
