//! A session against a scripted server, on virtual time.

use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use super::error::Fault;
use super::event;
use super::session::{LOOK_BACK_SAMPLES, Session};
use crate::audio::detector::Chunk;
use crate::audio::format::FRAME;

const INFO: &str = concat!(
    r#"{"type":"info","data":{"wake":[{"name":"openwakeword","#,
    r#""models":[{"name":"alexa_v0.1"},{"name":"ok_nabu_v0.1"}]}]}}"#,
    "\n"
);
const DETECTION: &str = "{\"type\":\"detection\",\"data\":null,\"payload_length\":null}\n";
/// The microphone has run for ten seconds when the stream starts, and the stream lasts five.
const STREAM_START: u64 = 160_000;
const STREAM_END: u64 = 240_000;

struct Exchange {
    outcome: Result<u64, Fault>,
    names_asked_for: Value,
    doubts: Vec<Option<Fault>>,
}

/// The server answers the first `describe` with `info`, and the end of the stream with `last`.
async fn exchange(name: Option<&str>, info: &str, last: &str) -> Exchange {
    let (sender, mut chunks) = mpsc::channel(1000);
    for end in (STREAM_START..=STREAM_END).step_by(FRAME).skip(1) {
        let samples = [0; FRAME];
        assert!(sender.try_send(Chunk { end, samples }).is_ok());
    }

    let (ours, theirs) = tokio::io::duplex(1 << 16);
    let server = async {
        let mut theirs = BufReader::new(theirs);
        let mut info = info;
        let mut names = Value::Null;
        while let Ok(event) = event::read(&mut theirs).await {
            let answer = match event.kind.as_str() {
                "describe" => std::mem::take(&mut info),
                "audio-chunk" if event.data["timestamp"] == 5000 => last,
                _ => "",
            };
            if event.kind == "detect" {
                names = event.data["names"].clone();
            }
            let _ = theirs.write_all(answer.as_bytes()).await;
        }
        names
    };

    let mut doubts = Vec::new();
    let client = Session::new(ours, name).detect(&mut chunks, |doubt| doubts.push(doubt));
    let (outcome, names_asked_for) = tokio::join!(client, server);
    Exchange {
        outcome,
        names_asked_for,
        doubts,
    }
}

async fn request_start(detection: &str) -> u64 {
    exchange(Some("alexa"), INFO, detection)
        .await
        .outcome
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_server_is_asked_for_the_word_by_its_own_name() {
    let exchange = exchange(Some("Okay Nabu"), INFO, DETECTION).await;
    assert_eq!(exchange.names_asked_for, json!(["ok_nabu_v0.1"]));
    assert!(matches!(exchange.doubts[..], [None]));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_may_listen_for_nothing_is_doubted_and_still_used() {
    let exchange = exchange(None, INFO, DETECTION).await;
    assert!(matches!(
        exchange.doubts[..],
        [Some(Fault::NameNeeded { .. })]
    ));
    assert!(exchange.outcome.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_timestamp_counts_from_the_start_of_the_stream() {
    let detection = "{\"type\":\"detection\",\"data\":{\"timestamp\":4000}}\n";
    assert_eq!(
        request_start(detection).await,
        STREAM_START + 64_000 - LOOK_BACK_SAMPLES
    );
}

#[tokio::test(start_paused = true)]
async fn data_may_follow_its_header_and_other_events_are_skipped() {
    let events = concat!(
        "{\"type\":\"x\",\"payload_length\":2}\n\n\n",
        "{\"type\":\"detection\",\"data_length\":18}\r\n{\"timestamp\":4500}"
    );
    assert_eq!(
        request_start(events).await,
        STREAM_START + 72_000 - LOOK_BACK_SAMPLES
    );
}

#[tokio::test(start_paused = true)]
async fn a_detection_without_a_timestamp_of_ours_counts_from_the_present() {
    for timestamp in ["null", "7", "6000", "18000000000000000000"] {
        let data = format!("{{\"timestamp\":{timestamp}}}");
        let detection = DETECTION.replacen("null", &data, 1);
        assert_eq!(
            request_start(&detection).await,
            STREAM_END - LOOK_BACK_SAMPLES
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_cannot_serve_is_named_with_the_cause() {
    let endless = "x".repeat(3 << 20);
    let faults = [
        ("", "", "does not answer"),
        (INFO, "", "does not answer"),
        (
            &INFO.replace("alexa", "luna"),
            "",
            "no model \"alexa\", only luna_v0.1, ok_nabu",
        ),
        (
            "{\"type\":\"info\",\"data\":{\"asr\":[{}]}}\n",
            "",
            "offers no wake word",
        ),
        (
            INFO,
            "{\"type\":\"error\",\"data\":{\"text\":\"no key\"}}\n",
            "failed: no key",
        ),
        ("HTTP/1.1 400 Bad Request\r\n", "", "does not speak Wyoming"),
        (
            INFO,
            "{\"type\":\"x\",\"payload_length\":9000000000}\n",
            "2 MiB",
        ),
        (&endless, "", "2 MiB"),
    ];
    for (info, last, cause) in faults {
        let fault = exchange(Some("alexa"), info, last)
            .await
            .outcome
            .unwrap_err();
        assert!(fault.to_string().contains(cause), "{fault}");
    }
}
