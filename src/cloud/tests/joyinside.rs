use serde_json::json;

use super::*;
use crate::audio::Packet;
use crate::cloud::fault::Cause;

fn event(name: &str, round: &str) -> Value {
    json!({ "code": "200", "contentType": "EVENT", "content": { "roundId": round, "eventType": name } })
}

fn pcm(sample: i16) -> BackendEvent {
    BackendEvent::Audio(Packet::Pcm {
        rate: 16_000,
        samples: vec![sample],
    })
}

/// The content of the reply, which must stand in a frame of exactly three members.
async fn mcp(wire: &mut Wire, content: Value) -> Value {
    let request = json!({ "code": 200, "msg": "mcp event", "requestId": "req-1", "contentType": "MCP", "t": 1, "content": content });
    let reply = wire.ask(request).await;
    let mid = uuid::Uuid::parse_str(reply["mid"].as_str().unwrap())
        .unwrap()
        .to_string();
    assert_eq!(
        reply,
        json!({ "mid": mid, "contentType": "MCP", "content": reply["content"] })
    );
    reply["content"].clone()
}

#[tokio::test]
async fn device_mcp_has_exactly_the_vendors_shapes() {
    let toml = r#"
        [[tool]]
        name = "self.get_device_status"
        description = "Report the speaker's state."
        result = {}
        [[tool]]
        name = "self.audio_speaker.set_volume"
        description = "Change the volume."
        params.volume = { type = "integer", minimum = 0, maximum = 100 }
        steps = [{ require = "{{ volume != 13 }}", error = "mixer is busy" }]
        result.volume = "{{ volume }}"
    "#;
    let mut wire = Wire::joyinside(toml).await;
    let initialize =
        json!({ "id": 1, "method": "initialize", "params": { "protocolVersion": "2026-06-25" } });
    assert_eq!(mcp(&mut wire, initialize).await, json!({ "id": 1 }));

    let status = json!({ "name": "self.get_device_status", "description": "Report the speaker's state.", "inputSchema": { "type": "object", "properties": {} } });
    let schema = json!({ "type": "object", "properties": { "volume": { "type": "integer", "minimum": 0, "maximum": 100 } }, "required": ["volume"] });
    let volume = json!({ "name": "self.audio_speaker.set_volume", "description": "Change the volume.", "inputSchema": schema });
    let first = mcp(&mut wire, json!({ "id": 2, "method": "tools/list" })).await;
    assert_eq!(
        first,
        json!({ "id": 2, "result": { "tools": [status, volume], "nextCursor": "" } })
    );
    let second = mcp(
        &mut wire,
        json!({ "id": 2, "method": "tools/list", "params": { "cursor": volume["name"] } }),
    )
    .await;
    assert_eq!(
        second,
        json!({ "id": 2, "result": { "tools": [volume], "nextCursor": "" } })
    );

    let call = |name: &str, volume: u8| json!({ "id": 3, "method": "tools/call", "params": { "name": name, "arguments": { "volume": volume } } });
    let result = |text: &str, is_error: bool| json!({ "id": 3, "result": { "content": [{ "type": "text", "text": text }], "isError": is_error } });
    assert_eq!(
        mcp(&mut wire, call("self.audio_speaker.set_volume", 35)).await,
        result(r#"{"volume":35}"#, false)
    );
    let busy = r#"{"ok":false,"code":"failed","outcome":"not_run","error":"mixer is busy"}"#;
    assert_eq!(
        mcp(&mut wire, call("self.audio_speaker.set_volume", 13)).await,
        result(busy, true)
    );
    assert_eq!(
        mcp(&mut wire, call("nope", 1)).await,
        json!({ "id": 3, "error": { "message": "No tool is named nope." } })
    );
}

#[tokio::test]
async fn the_configuration_comes_first_and_base64_audio_counts_from_zero_in_each_held_turn() {
    let pcm = json!({ "codec": "pcm", "sampleRate": "16000" });
    let audio = json!({ "binary": false, "input": pcm, "output": { "codec": "pcm", "sampleRate": "16000", "frameSizeMs": "60" } });
    let mut wire = Wire::open(CORE, |tools| {
        Box::new(JoyInside::new(Codec::Pcm, false, "user-1", tools))
    })
    .await;
    let packet = || BackendCommand::Audio(vec![0, 0, 1, 0, 2, 0]);
    for order in [
        BackendCommand::StartListening,
        packet(),
        packet(),
        BackendCommand::StopListening,
        packet(),
    ] {
        wire.order(order).await;
    }
    let chunk = |index| json!(["AUDIO", { "audioBase64": "AAABAAIA", "index": index }]);
    let data = json!({ "audio": audio, "features": { "mcp": { "deviceMcp": true } } });
    let update = json!(["EVENT", { "eventType": "CLIENT_VOICE_CHAT_UPDATE", "eventData": data }]);
    let sent: Vec<_> = wire
        .texts()
        .iter()
        .map(|frame| json!([frame["contentType"], frame["content"]]))
        .collect();
    assert_eq!(
        sent,
        [
            update,
            chunk(0),
            chunk(1),
            json!(["EVENT", { "eventType": "CLIENT_AUDIO_FINISH" }]),
            chunk(0)
        ]
    );
}

#[tokio::test]
async fn nothing_of_an_interrupted_round_is_played_or_ends_the_next() {
    for by_cloud in [true, false] {
        let mut wire = Wire::joyinside(CORE).await;
        wire.give(event("CALL_AGENT_START_EVENT", "r1")).await;
        wire.give_binary(&[1, 0]).await;
        assert_eq!(
            wire.take_news(),
            [BackendEvent::Superseded, BackendEvent::ReplyStart, pcm(1)]
        );
        if by_cloud {
            wire.give(event("CALL_AGENT_INTERRUPTED", "r1")).await;
            assert_eq!(wire.take_news(), [BackendEvent::Interrupted]);
        } else {
            wire.order(BackendCommand::Abort {
                by_wake_word: false,
            })
            .await;
        }
        wire.give(event("TTS_SENTENCE_START", "r1")).await;
        wire.give_binary(&[2, 0]).await;
        wire.give(event("CALL_AGENT_START_EVENT", "r2")).await;
        wire.give(event("COMPLETE", "never seen")).await;
        for round in ["r1", "r2"] {
            wire.give(json!({ "contentType": "TTS", "content": { "roundId": round, "audioBase64": "AwA=", "audioAue": "PCM" } })).await;
            wire.give(event("TTS_COMPLETE", round)).await;
            wire.give(event("COMPLETE", round)).await;
        }
        assert_eq!(
            wire.take_news(),
            [
                BackendEvent::Superseded,
                BackendEvent::ReplyStart,
                pcm(3),
                BackendEvent::ReplyEnd
            ]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_product_that_is_not_lite_gets_its_voice_its_skills_pings_and_a_warning() {
    let mut wire = Wire::joyinside(CORE).await;
    wire.give(event("CFG_BOT_EVENT", "")).await;
    wire.wait(2000).await;
    assert_eq!(wire.news, []);
    let accepted = json!({ "eventType": "SERVER_VOICE_CHAT_UPDATED", "eventData": { "audio": { "output": { "sampleRate": 24000 } } } });
    wire.give(json!({ "contentType": "EVENT", "content": accepted }))
        .await;
    wire.wait(1000).await;
    assert_eq!(
        (wire.take_news(), wire.warnings()),
        (vec![BackendEvent::Online { speaks_bytes: 999 }], vec![])
    );
    wire.give(json!({ "code": 400, "msg": "audio binary not support." }))
        .await;
    wire.give(event("INTERRUPT", "")).await;
    wire.give_binary(&[1, 0]).await;
    assert_eq!(
        wire.news[1],
        BackendEvent::Audio(Packet::Pcm {
            rate: 24_000,
            samples: vec![1]
        })
    );

    let skill = json!({ "eventType": "CALL_SKILL_EVENT", "eventData": { "data": { "intentClassify": "LIGHT", "args": { "on": true } } } });
    wire.give(json!({ "contentType": "EVENT", "content": skill }))
        .await;
    assert_eq!(
        (&wire.events()[0].1["intent"], &wire.events()[0].1["args"]),
        (&json!("LIGHT"), &json!({ "on": true }))
    );

    wire.wait(28_000).await;
    assert!(wire.warnings()[0].contains("\"lite\""));
    assert_eq!(
        wire.texts()
            .iter()
            .filter(|frame| frame["contentType"] == "PING" && frame.get("content").is_none())
            .count(),
        2
    );
    wire.give(event("REPEAT_CLIENT_SESSION", "")).await;
    assert_eq!(wire.fault.unwrap().kind, Cause::Displaced);
}

#[tokio::test(start_paused = true)]
async fn a_gateway_that_answers_only_websocket_pings_is_left() {
    let mut wire = Wire::joyinside(CORE).await;
    wire.give(event("SERVER_VOICE_CHAT_UPDATED", "")).await;
    for _ in 0..6 {
        assert_eq!(wire.fault, None);
        wire.session.receive_pong(Instant::now());
        wire.wait(10_000).await;
    }
    assert_eq!(wire.fault.unwrap().kind, Cause::Timeout);
}
