//! Calls that are repeated with the same key.

use std::time::Duration;

use serde_json::json;
use tokio::time::{advance, timeout};

use super::Rig;
use super::policy::{HOUSE, runs};
use crate::tools::{CLOUD, LOCAL};

#[tokio::test(start_paused = true)]
async fn a_key_repeats_its_first_answer_for_its_caller_for_ten_minutes() {
    let rig = Rig::new(HOUSE);
    let set = |caller| rig.call_as(caller, "light.set", json!({ "key": "k", "pause": "1s" }));
    let (first, meanwhile) = tokio::join!(set(LOCAL), set(LOCAL));
    assert_eq!((&first["run"], &meanwhile), (&json!(1), &first));
    rig.reload(HOUSE);
    advance(Duration::from_secs(598)).await;
    assert_eq!(set(LOCAL).await, first);
    assert_eq!(
        rig.call("light.set", json!({ "key": "k", "deviceId": "attic" }))
            .await["code"],
        "invalid_arguments"
    );
    assert_eq!(set(CLOUD).await["run"], 2);
    assert_eq!(set(LOCAL).await["run"], 3);
}

#[tokio::test(start_paused = true)]
async fn a_key_keeps_an_unknown_outcome_and_is_left_free_by_a_refusal() {
    let rig = Rig::new(HOUSE);
    let slow = |key| rig.call("light.set", json!({ "key": key, "pause": "5s" }));
    let timed_out = slow("late").await;
    assert_eq!(
        [&timed_out["code"], &timed_out["outcome"]],
        ["timeout", "unknown"]
    );
    assert_eq!(slow("late").await, timed_out);
    assert!(
        timeout(Duration::from_secs(1), slow("dropped"))
            .await
            .is_err()
    );
    assert_eq!(slow("dropped").await["outcome"], "unknown");
    assert_eq!(runs(&rig).await, 2);

    for _ in 0..3 {
        rig.call_as("agent", "house.runs", json!({})).await;
    }
    assert_eq!(
        rig.call_as("agent", "light.set", json!({ "key": "k" }))
            .await["code"],
        "rate_limited"
    );
    advance(Duration::from_secs(60)).await;
    assert_eq!(
        rig.call_as("agent", "light.set", json!({ "key": "k" }))
            .await["run"],
        3
    );
}
