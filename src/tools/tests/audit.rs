//! The record that every call leaves.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::Rig;
use super::policy::HOUSE;
use crate::tools::{CLOUD, Call};

/// Makes calls that end in every way, and gives their records.
async fn make_calls() -> (Rig, Vec<Value>) {
    let rig = Rig::new(HOUSE);
    let mut feed = rig.feed.subscribe();
    rig.call("light.set", json!({ "key": "k", "pause": "250ms" }))
        .await;
    rig.call("light.set", json!({ "key": "k", "pause": "250ms" }))
        .await;
    rig.call_as("reader", "light.set", json!({})).await;
    rig.call("door.unlock", json!({ "door": "back", "pni": "4711" }))
        .await;
    rig.call("door.unlock", json!({ "door": "back", "pin": "4711" }))
        .await;
    rig.dispatcher.confirm().await.unwrap();
    rig.dispatcher
        .call(Call::new(CLOUD, "no\nsuch", json!({ "pin": "4711" })))
        .await
        .unwrap_err();
    let padded = json!({ "key": " ".repeat(9000), "deviceId": "attic", "pause": "1s" });
    timeout(Duration::from_millis(500), rig.call("light.set", padded))
        .await
        .unwrap_err();

    let lines = std::iter::from_fn(|| feed.try_recv().ok());
    (rig, lines.map(|line| line.parse().unwrap()).collect())
}

#[tokio::test(start_paused = true)]
async fn every_call_leaves_one_record() {
    let (_, records) = make_calls().await;
    let summary = |record: &Value| {
        ["caller", "tool", "decision", "code", "outcome"]
            .map(|key| record[key].as_str().unwrap())
            .join(" ")
    };
    let expected = [
        "local light.set allowed ok ok",
        "local light.set replayed ok ok",
        "reader light.set denied denied not_run",
        "local door.unlock invalid_arguments invalid_arguments not_run",
        "local door.unlock needs_confirmation needs_confirmation not_run",
        "local door.unlock confirmed ok ok",
        "cloud no such unknown_tool unknown_tool not_run",
        "local light.set allowed cancelled unknown",
    ];
    assert_eq!(records.iter().map(summary).collect::<Vec<_>>(), expected);
    assert_eq!(records[0]["duration_ms"], 250);
}

#[tokio::test(start_paused = true)]
async fn a_record_shows_the_arguments_without_secrets() {
    let (_, records) = make_calls().await;
    assert_eq!(
        records[5]["arguments"],
        r#"{"door":"back","pin":"[hidden]"}"#
    );
    assert_eq!(
        records[7]["arguments"],
        r#"{"key":"","deviceId":"attic","pause":"1s"}"#
    );
    assert!(!json!(records).to_string().contains("4711"));
}

#[tokio::test(start_paused = true)]
async fn a_reload_forgets_only_the_counts_of_what_it_removes() {
    let (rig, _) = make_calls().await;
    rig.reload(&HOUSE.replace("door.unlock", "door.open"));

    let counted: Vec<String> = rig.dispatcher.call_statistics().into_keys().collect();
    assert_eq!(counted, ["(unknown)", "light.set"]);
}

#[tokio::test(start_paused = true)]
async fn calls_are_counted_by_code_and_by_duration() {
    let (rig, _) = make_calls().await;
    let counts = json!(rig.dispatcher.call_statistics());
    assert_eq!(
        counts["light.set"]["codes"],
        json!({ "cancelled": 1, "denied": 1, "ok": 2 })
    );
    assert_eq!(counts["light.set"]["seconds"], 0.75);
    assert_eq!(
        [
            &counts["light.set"]["within_seconds"]["0.1"],
            &counts["light.set"]["within_seconds"]["0.5"]
        ],
        [2, 4]
    );
    assert_eq!(counts["(unknown)"]["count"], 1);
}
