use serde_json::json;

use super::*;
use crate::audio::Packet;

#[tokio::test]
async fn the_hello_and_the_control_messages_are_the_firmwares() {
    for (mode, name) in [
        (Mode::Auto, "auto"),
        (Mode::Manual, "manual"),
        (Mode::Realtime, "realtime"),
    ] {
        let mut wire = Wire::open(CORE, |tools| {
            Box::new(Xiaozhi::new(Framing::Sized, mode, tools))
        })
        .await;
        wire.give(json!({ "type": "hello", "transport": "websocket", "session_id": "s" }))
            .await;
        for order in [
            BackendCommand::StartListening,
            BackendCommand::Audio(vec![9]),
            BackendCommand::StopListening,
            BackendCommand::Abort { by_wake_word: true },
        ] {
            wire.order(order).await;
        }
        assert_eq!(wire.sent[2], Frame::Binary(vec![0, 0, 0, 1, 9]));
        let audio =
            json!({ "format": "opus", "sample_rate": 16000, "channels": 1, "frame_duration": 60 });
        let expected = [
            json!({ "type": "hello", "version": 3, "transport": "websocket", "features": { "mcp": true }, "audio_params": audio }),
            json!({ "session_id": "s", "type": "listen", "state": "start", "mode": name }),
            json!({ "session_id": "s", "type": "listen", "state": "stop" }),
            json!({ "session_id": "s", "type": "abort", "reason": "wake_word_detected" }),
        ];
        assert_eq!(wire.texts(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_second_stop_of_an_aborted_reply_does_not_end_the_next_one() {
    let (start, stop) = (
        json!({ "type": "tts", "state": "start" }),
        json!({ "type": "tts", "state": "stop" }),
    );
    let packet = || BackendEvent::Audio(Packet::Opus(vec![1]));
    let mut wire = Wire::xiaozhi(CORE).await;
    wire.order(BackendCommand::Abort {
        by_wake_word: false,
    })
    .await;
    for message in [&stop, &start, &stop] {
        wire.give(message.clone()).await;
    }
    for _ in 0..2 {
        wire.give_binary(&[1]).await;
        wire.give(stop.clone()).await;
        wire.wait(400).await;
    }
    assert_eq!(
        wire.take_news(),
        [BackendEvent::ReplyStart, packet(), packet()]
    );
    wire.wait(100).await;
    assert_eq!(wire.take_news(), [BackendEvent::ReplyEnd]);
}

#[tokio::test]
async fn emotions_alerts_and_custom_messages_are_events() {
    let mut wire = Wire::xiaozhi(CORE).await;
    wire.give(json!({ "type": "llm", "emotion": "happy", "text": "🙂", "session_id": "s" }))
        .await;
    wire.give(json!({ "type": "alert", "status": "Error", "message": "No model" }))
        .await;
    wire.give(json!({ "type": "custom", "payload": { "a": 1 } }))
        .await;
    let expected = [
        ("emotion", json!({ "emotion": "happy", "text": "🙂" })),
        ("alert", json!({ "status": "Error", "message": "No model" })),
        ("custom", json!({ "payload": { "a": 1 } })),
    ];
    assert_eq!(wire.events(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_start_that_crossed_an_abort_soon_ends_and_a_reply_that_was_ended_by_mistake_goes_on() {
    let tts = |state| json!({ "type": "tts", "state": state, "text": "a" });
    let mut wire = Wire::xiaozhi(CORE).await;
    wire.order(BackendCommand::Abort {
        by_wake_word: false,
    })
    .await;
    for state in ["sentence_start", "start", "stop"] {
        wire.give(tts(state)).await;
    }
    wire.wait(500).await;
    let caption = || BackendEvent::Caption("a".into());
    assert_eq!(
        wire.take_news(),
        [caption(), BackendEvent::ReplyStart, BackendEvent::ReplyEnd]
    );
    wire.give(tts("sentence_start")).await;
    assert_eq!(wire.take_news(), [BackendEvent::ReplyStart, caption()]);
}
