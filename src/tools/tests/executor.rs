//! Deadlines, the queue and timed outputs, on virtual time.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::Rig;
use crate::devices::speaker::{Announcement, Request};

const TOML: &str = r#"
    [executor]
    timeout = "2s"
    [device.a]
    kind = "variable"
    initial = 0
    [device.b]
    kind = "variable"
    initial = 0
    [device.relay]
    kind = "gpio"
    line = "GPIO1"
    direction = "output"
    max_on = "10s"
    [[tool]]
    name = "slow"
    description = "Adds one to a, slowly."
    params.ms = { type = "integer", default = 1500 }
    steps = [
      { device = "a", as = "n" },
      { wait = "{{ ms }}ms" },
      { device = "a", set = "{{ n + 1 }}" },
    ]
    result.n = "{{ n + 1 }}"
    [[tool]]
    name = "read_a"
    description = "d"
    steps = [{ device = "a", as = "n" }]
    result.n = "{{ n }}"
    [[tool]]
    name = "read_b"
    description = "d"
    steps = [{ device = "b" }]
    [[tool]]
    name = "pulse"
    description = "d"
    params.ms = { type = "integer", default = 1 }
    steps = [{ device = "relay", set = true, for = "5s" }, { wait = "{{ ms }}ms" }]
    [[tool]]
    name = "relay"
    description = "d"
    params.on = { type = "boolean", optional = true }
    steps = [
      { device = "relay", set = "{{ on }}", if = "{{ on is defined }}" },
      { device = "relay", as = "level" },
    ]
    result.on = "{{ level }}"
    [[tool]]
    name = "pause"
    description = "d"
    steps = [{ device = "relay", set = false, for = "1s" }]
    [[tool]]
    name = "brew"
    description = "d"
    background = true
    params.ms = { type = "integer" }
    say_before = "Brewing."
    say_after = "Made {{ result.cups }}."
    steps = [{ device = "b", set = 1 }, { wait = "{{ ms }}ms" }]
    result.cups = 2
"#;

fn verdict(answer: &Value) -> String {
    answer["code"].as_str().map_or("ok".into(), |code| {
        format!("{code} {}", answer["outcome"].as_str().unwrap())
    })
}

async fn timed(rig: &Rig, tool: &str, arguments: Value) -> (String, u128) {
    let start = Instant::now();
    (
        verdict(&rig.call(tool, arguments).await),
        start.elapsed().as_millis(),
    )
}

#[tokio::test(start_paused = true)]
async fn a_device_serves_calls_in_order_and_nothing_starts_after_its_deadline() {
    let rig = Rig::new(TOML);
    let answers = join_all([(); 3].map(|()| timed(&rig, "slow", json!({})))).await;
    assert_eq!(
        answers,
        [
            ("ok".into(), 1500),
            ("timeout not_run".into(), 2000),
            ("timeout not_run".into(), 2000)
        ]
    );
    sleep(Duration::from_secs(10)).await;
    assert_eq!(rig.call("read_a", json!({})).await["n"], 1);
}

#[tokio::test(start_paused = true)]
async fn two_hundred_hung_calls_get_one_answer_each_and_leave_room_for_another_device() {
    let rig = Rig::new(TOML);
    let flood = join_all((0..200).map(|_| timed(&rig, "slow", json!({ "ms": 60_000 }))));
    let (answers, other) = tokio::join!(flood, async {
        sleep(Duration::from_millis(100)).await;
        timed(&rig, "read_b", json!({})).await
    });
    assert_eq!(other, ("ok".into(), 0));
    let count = |verdict: &str, after| {
        answers
            .iter()
            .filter(|answer| **answer == (verdict.into(), after))
            .count()
    };
    // One runs, and the device may have half of the queue.
    assert_eq!(count("timeout not_run", 2000), 1 + 8);
    assert_eq!(
        count("timeout not_run", 2000) + count("busy not_run", 0),
        200
    );
    assert_eq!(rig.dispatcher.load(), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_takes_no_further_step_and_frees_its_device() {
    let rig = Rig::new(TOML);
    assert!(
        timeout(Duration::from_secs(1), rig.call("slow", json!({})))
            .await
            .is_err()
    );
    assert_eq!(timed(&rig, "read_a", json!({})).await, ("ok".into(), 0));
    sleep(Duration::from_secs(10)).await;
    assert_eq!(rig.call("read_a", json!({})).await["n"], 0);
}

#[tokio::test(start_paused = true)]
async fn a_timed_output_reverts_whatever_becomes_of_the_call_unless_it_is_set_again() {
    let rig = Rig::new(TOML);
    let level_after = async |milliseconds| {
        sleep(Duration::from_millis(milliseconds)).await;
        rig.call("relay", json!({})).await["on"] == true
    };
    assert_eq!(
        timed(&rig, "pulse", json!({ "ms": 60_000 })).await,
        ("timeout unknown".into(), 2000)
    );
    assert_eq!(
        (level_after(2900).await, level_after(200).await),
        (true, false)
    );

    rig.call("pulse", json!({})).await;
    rig.call("relay", json!({ "on": true })).await;
    assert!(level_after(9000).await, "a later set cancels the reversion");
    rig.call("relay", json!({ "on": true })).await;
    assert!(!level_after(1100).await, "but not max_on");

    rig.call("pause", json!({})).await;
    assert!(
        !level_after(1100).await,
        "off for a while does not switch on what was off"
    );
}

#[tokio::test(start_paused = true)]
async fn a_running_call_finishes_on_the_old_definition_and_an_unchanged_device_keeps_its_state() {
    let rig = Rig::new(TOML);
    let (old, ()) = tokio::join!(rig.call("slow", json!({})), async {
        rig.reload(&TOML.replace("n + 1", "n + 10"))
    });
    assert_eq!(
        (old, rig.call("slow", json!({})).await),
        (json!({ "n": 1 }), json!({ "n": 11 }))
    );
}

#[tokio::test(start_paused = true)]
async fn a_background_tool_answers_at_once_and_announces_its_end_or_that_none_came() {
    let mut rig = Rig::new(TOML);
    for (ms, ending) in [
        (1000, Announcement::Text("Made 2.".into())),
        (9000, Announcement::Unconfirmed),
    ] {
        assert_eq!(
            timed(&rig, "brew", json!({ "ms": ms })).await,
            ("ok".into(), 0)
        );
        assert_eq!(rig.dispatcher.load(), (1, 0));
        assert_eq!(
            rig.speaker.recv().await.unwrap().0,
            Request::Announce(Announcement::Text("Brewing.".into()))
        );
        assert_eq!(
            rig.speaker.recv().await.unwrap().0,
            Request::Announce(ending)
        );
    }
}
