//! Tools that run in the background: what they claim, how they fail, and stopping them.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::Rig;

const GARDEN: &str = r#"
    device.pump = { kind = "gpio", line = "GPIO1", direction = "output" }
    [[tool]]
    name = "water"
    description = "d"
    background = true
    timeout = "2min"
    idempotency_key = "{{ key }}"
    params.key = { type = "string", optional = true }
    params.dry = { type = "boolean", default = false }
    steps = [
      { require = "{{ not dry }}", error = "The tank is empty." },
      { device = "pump", set = true },
      { wait = "1min" },
      { device = "pump", set = false },
    ]
    [[tool]]
    name = "nap"
    description = "d"
    background = true
    timeout = "2min"
    steps = [{ stop = "nap" }, { wait = "1min" }]
    [[tool]]
    name = "pump"
    description = "d"
    steps = [{ device = "pump", as = "on" }]
    result.on = "{{ on }}"
    [[tool]]
    name = "stop_watering"
    description = "d"
    steps = [{ stop = "wat*", as = "stopped" }]
    result.stopped = "{{ stopped }}"
    [[tool]]
    name = "hush"
    description = "d"
    steps = [{ device = "speaker", do = "stop", optional = true }]
"#;

/// Calls a tool, and gives its background work a second.
async fn start(rig: &Rig, tool: &str, arguments: Value) -> Value {
    let answer = rig.call(tool, arguments).await;
    sleep(Duration::from_secs(1)).await;
    answer
}

fn running(rig: &Rig) -> Vec<String> {
    let running = rig.dispatcher.background_status().running;
    running.into_iter().map(|work| work.tool).collect()
}

#[tokio::test(start_paused = true)]
async fn work_that_has_to_wait_is_not_called_started() {
    let rig = Rig::new(GARDEN);
    assert_eq!(start(&rig, "water", json!({})).await["status"], "started");
    assert_eq!(start(&rig, "water", json!({})).await["status"], "queued");

    let expected = json!([
        { "tool": "water", "seconds": 2, "queued": false },
        { "tool": "water", "seconds": 1, "queued": true },
    ]);
    assert_eq!(json!(rig.dispatcher.background_status().running), expected);
}

#[tokio::test(start_paused = true)]
async fn stopped_work_puts_its_outputs_back_and_announces_nothing() {
    let mut rig = Rig::new(GARDEN);
    start(&rig, "water", json!({})).await;
    start(&rig, "water", json!({})).await;

    assert_eq!(rig.dispatcher.stop_background("*"), ["water", "water"]);
    assert_eq!(rig.call("pump", json!({})).await["on"], false);
    assert_eq!(rig.dispatcher.background_status(), Default::default());
    assert_eq!(
        rig.dispatcher.call_statistics()["water"].codes["cancelled"],
        2
    );
    assert!(rig.speaker.try_recv().is_err());
}

#[tokio::test(start_paused = true)]
async fn a_step_stops_only_the_tools_that_it_names() {
    let rig = Rig::new(GARDEN);
    start(&rig, "water", json!({})).await;
    start(&rig, "nap", json!({})).await;

    assert_eq!(
        start(&rig, "stop_watering", json!({})).await["stopped"],
        json!(["water"])
    );
    assert_eq!(running(&rig), ["nap"]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_stops_its_own_name_replaces_its_earlier_call() {
    let rig = Rig::new(GARDEN);
    start(&rig, "nap", json!({})).await;
    start(&rig, "nap", json!({})).await;

    let expected = json!([{ "tool": "nap", "seconds": 1, "queued": false }]);
    assert_eq!(json!(rig.dispatcher.background_status().running), expected);
}

#[tokio::test(start_paused = true)]
async fn the_speakers_stop_ends_all_background_work() {
    let mut rig = Rig::new(GARDEN);
    rig.speaker.close();
    start(&rig, "nap", json!({})).await;

    start(&rig, "hush", json!({})).await;
    assert!(running(&rig).is_empty());
}

#[test]
fn a_misspelt_name_to_stop_is_reported() {
    let problems = Rig::load(&GARDEN.replace("wat*", "watr"), true)
        .err()
        .unwrap();
    assert!(problems.contains("did you mean `water`?"), "{problems}");
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_listed_until_the_tool_succeeds() {
    let rig = Rig::new(GARDEN);
    start(&rig, "water", json!({ "dry": true })).await;
    let expected = json!([{ "tool": "water", "error": "The tank is empty.", "count": 1 }]);
    assert_eq!(json!(rig.dispatcher.background_status().failed), expected);

    rig.call("water", json!({})).await;
    rig.dispatcher.wait_until_idle().await;
    assert_eq!(rig.dispatcher.background_status().failed, []);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_of_work_that_has_failed_is_told_so() {
    let rig = Rig::new(GARDEN);
    let arguments = json!({ "key": "k", "dry": true });
    start(&rig, "water", arguments.clone()).await;

    assert_eq!(
        rig.call("water", arguments).await["error"],
        "The tank is empty."
    );
}
