//! Xiaozhi's turns.

use super::*;

fn tts(state: &str) -> Value {
    json!({ "type": "tts", "state": state, "text": "a" })
}

fn caption() -> BackendEvent {
    BackendEvent::Caption("a".into())
}

fn loud_packet() -> BackendCommand {
    let tone = (0..PACKET_SAMPLES).map(|n| ((n as f32 * 0.17).sin() * 8000.0) as i16);
    BackendCommand::Audio(tone.collect())
}

/// Decodes each audio frame that was sent, and returns its peak.
fn peaks(wire: &Wire, framing: Framing) -> Vec<u16> {
    let mut decoder = opus::Decoder::new(16_000, opus::Channels::Mono).unwrap();
    let mut peaks = Vec::new();

    for frame in &wire.sent {
        if let Frame::Binary(frame) = frame {
            let mut samples = [0; PACKET_SAMPLES];
            let length = decoder.decode(framing.packet(frame).unwrap(), &mut samples, false);
            assert_eq!(length.unwrap(), PACKET_SAMPLES);
            peaks.extend(samples.map(i16::unsigned_abs).into_iter().max());
        }
    }
    peaks
}

#[tokio::test]
async fn the_hello_and_the_control_messages_are_the_firmwares() {
    let modes = [
        (Mode::Auto, "auto"),
        (Mode::Manual, "manual"),
        (Mode::Realtime, "realtime"),
    ];

    for (mode, name) in modes {
        let mut wire = Wire::open(CORE, |tools| Xiaozhi::new(Framing::Sized, mode, tools)).await;
        wire.give(hello()).await;
        wire.command(BackendCommand::StartListening).await;
        wire.command(BackendCommand::StopListening).await;
        wire.command(BackendCommand::Abort {
            by_wake_word: true,
            played: Duration::ZERO,
        })
        .await;

        let expected = [
            json!({
                "type": "hello",
                "version": 3,
                "transport": "websocket",
                "features": { "mcp": true },
                "audio_params":
                    { "format": "opus", "sample_rate": 16000, "channels": 1, "frame_duration": 60 },
            }),
            json!({ "session_id": "s", "type": "listen", "state": "start", "mode": name }),
            json!({ "session_id": "s", "type": "listen", "state": "stop" }),
            json!({ "session_id": "s", "type": "abort", "reason": "wake_word_detected" }),
        ];
        assert_eq!(wire.take_texts(), expected);
    }
}

#[tokio::test]
async fn the_microphone_is_sent_as_opus_in_the_chosen_framing() {
    let mut wire = Wire::open(CORE, |tools| {
        Xiaozhi::new(Framing::Sized, Mode::Auto, tools)
    })
    .await;
    wire.command(loud_packet()).await;

    let [peak] = peaks(&wire, Framing::Sized).try_into().unwrap();
    assert!((6000..12_000).contains(&peak), "{peak}");
}

#[tokio::test]
async fn one_silent_packet_follows_a_typed_question() {
    let mut wire = Wire::xiaozhi_online().await;
    wire.command(loud_packet()).await;
    wire.sent.clear();

    wire.command(BackendCommand::Ask("Hello".into())).await;
    assert!(matches!(wire.sent[..], [Frame::Text(_), Frame::Binary(_)]));
    assert!(peaks(&wire, Framing::Bare)[0] < 30);
}

#[tokio::test(start_paused = true)]
async fn speech_soon_after_a_typed_question_waits_until_the_server_listens_again() {
    let mut wire = Wire::xiaozhi_online().await;
    wire.command(BackendCommand::Ask("Hello".into())).await;
    wire.command(BackendCommand::StartListening).await;
    wire.sent.clear();

    wire.command(loud_packet()).await;
    wire.command(BackendCommand::StopListening).await;
    wire.wait(2100).await;
    assert_eq!(wire.sent, [Frame::Ping]);

    wire.wait(100).await;
    assert!(matches!(wire.sent[1..], [Frame::Binary(_), Frame::Text(_)]));
}

#[tokio::test(start_paused = true)]
async fn held_speech_that_was_aborted_is_never_sent() {
    let mut wire = Wire::xiaozhi_online().await;
    wire.command(BackendCommand::Ask("Hello".into())).await;
    wire.sent.clear();

    wire.command(loud_packet()).await;
    wire.command(ABORT).await;
    wire.wait(5000).await;
    assert!(peaks(&wire, Framing::Bare).is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_second_stop_of_an_aborted_reply_does_not_end_the_next_one() {
    let mut wire = Wire::xiaozhi_online().await;
    wire.command(ABORT).await;
    for state in ["stop", "start", "stop"] {
        wire.give(tts(state)).await;
    }

    for _ in 0..2 {
        wire.give_binary(&[1]).await;
        wire.give(tts("stop")).await;
        wire.wait(400).await;
    }
    let packet = || BackendEvent::Audio(Packet::Opus(vec![1]));
    assert_eq!(
        wire.take_events(),
        [BackendEvent::ReplyStart, packet(), packet()]
    );

    wire.wait(100).await;
    assert_eq!(wire.take_events(), [BackendEvent::ReplyEnd]);
}

#[tokio::test(start_paused = true)]
async fn a_start_that_crossed_an_abort_soon_ends() {
    let mut wire = Wire::xiaozhi_online().await;
    wire.command(ABORT).await;
    for state in ["sentence_start", "start", "stop"] {
        wire.give(tts(state)).await;
    }

    wire.wait(500).await;
    let expected = [caption(), BackendEvent::ReplyStart, BackendEvent::ReplyEnd];
    assert_eq!(wire.take_events(), expected);
}

#[tokio::test]
async fn a_reply_that_seemed_to_have_ended_goes_on_with_its_next_sentence() {
    for ending in [tts("stop"), json!({ "type": "alert", "message": "Slow" })] {
        let mut wire = Wire::xiaozhi_online().await;
        wire.give(tts("start")).await;
        wire.give(ending).await;
        wire.take_events();

        wire.give(tts("sentence_start")).await;
        assert_eq!(wire.take_events(), [BackendEvent::ReplyStart, caption()]);
    }
}

#[tokio::test]
async fn an_alert_is_a_failure_with_the_servers_words() {
    let mut wire = Wire::xiaozhi_online().await;
    wire.give(json!({ "type": "alert", "status": "ERROR", "message": "No model" }))
        .await;

    assert_eq!(wire.events, [BackendEvent::Failed]);
    assert_eq!(wire.notices, ["the cloud reports: No model"]);
}

#[tokio::test]
async fn emotions_alerts_and_custom_messages_are_events_for_rules() {
    let messages = [
        (
            "llm",
            "emotion",
            json!({ "emotion": "happy", "text": "🙂" }),
        ),
        (
            "alert",
            "alert",
            json!({ "status": "Error", "message": "No model" }),
        ),
        ("custom", "custom", json!({ "payload": { "a": 1 } })),
    ];

    for (kind, name, data) in messages {
        let mut message = data.clone();
        message["type"] = kind.into();
        message["session_id"] = "s".into();

        let mut wire = Wire::xiaozhi_online().await;
        wire.give(message).await;
        assert_eq!(wire.rule_events, [(name, data)]);
    }
}
