//! Rules, on virtual time.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::Rig;
use crate::devices::Emitter;
use crate::tools::run_rules;

const COMMON: &str = r#"
    [device.key]
    kind = "input"
    name = "keys"
    [device.trail]
    kind = "variable"
    initial = ""
    [device.heat]
    kind = "variable"
    initial = 20
    [[tool]]
    name = "note"
    description = "d"
    params.text = { type = "string", default = "" }
    steps = [{ device = "trail", as = "was" }, { device = "trail", set = "{{ was }}{{ text }}", as = "now" }]
    result.trail = "{{ now }}"
    [[tool]]
    name = "heat"
    description = "d"
    params.to = { type = "integer" }
    steps = [{ device = "heat", set = "{{ to }}" }]
"#;

/// The rig, and emitters for the key and the speaker.
fn start(rules: &str) -> (Rig, Emitter, Emitter) {
    let rig = Rig::new(&format!("{COMMON}{rules}"));
    let (events, happened) = mpsc::channel(256);
    tokio::spawn(run_rules(
        rig.dispatcher.clone(),
        happened,
        rig.feed.clone(),
    ));
    (
        rig,
        Emitter::new("key", events.clone()),
        Emitter::new("speaker", events),
    )
}

async fn trail_after(rig: &Rig, milliseconds: u64) -> Value {
    sleep(Duration::from_millis(milliseconds)).await;
    rig.call("note", json!({})).await["trail"].take()
}

#[tokio::test(start_paused = true)]
async fn rules_start_in_the_order_of_their_events() {
    let rule = |event| {
        format!(
            "[[rule]]\non = \"key.{event}\"\nif = \"{{{{ event.n != 2 }}}}\"\ntool = \"note\"\narguments.text = \"{event}{{{{ event.n }}}} \"\n"
        )
    };
    let (rig, key, _) = start(&(rule("release") + &rule("press")));
    for (n, event) in [
        "press",
        "release",
        "press",
        "release",
        "long_press",
        "press",
    ]
    .into_iter()
    .enumerate()
    {
        key.emit(event, json!({ "n": n }));
    }
    assert_eq!(
        trail_after(&rig, 10).await,
        "press0 release1 release3 press5 "
    );
}

#[tokio::test(start_paused = true)]
async fn a_tick_is_skipped_while_the_last_run_goes_on() {
    let (mut rig, _key, _) =
        start("[[rule]]\nevery = \"1s\"\nsay_before = \"tick\"\nsteps = [{ wait = \"2500ms\" }]");
    sleep(Duration::from_millis(9500)).await;
    assert_eq!(
        std::iter::from_fn(|| rig.speaker.try_recv().ok()).count(),
        3
    );
}

#[tokio::test(start_paused = true)]
async fn a_threshold_fires_once_each_time_that_it_is_crossed() {
    let (rig, _key, _) = start(
        r#"[[rule]]
        every = "1s"
        steps = [
          { device = "heat", as = "celsius" },
          { becomes = "{{ celsius > 30 }}", rearm = "{{ celsius < 28 }}" },
          { device = "trail", as = "was" },
          { device = "trail", set = "{{ was }}{{ celsius }} " },
        ]"#,
    );
    for celsius in [25, 31, 35, 29, 32, 27, 33] {
        rig.call("heat", json!({ "to": celsius })).await;
        sleep(Duration::from_millis(3100)).await;
    }
    assert_eq!(trail_after(&rig, 0).await, "31 33 ");
}

#[tokio::test(start_paused = true)]
async fn a_chattering_input_and_a_slow_rule_keep_nothing_else_waiting() {
    let (rig, key, speaker) = start(
        r#"[[rule]]
        on = "key.press"
        steps = [{ device = "heat" }, { wait = "9s" }]
        [[rule]]
        on = "key.release"
        tool = "note"
        arguments.text = "r"
        [[rule]]
        on = "speaker.idle"
        tool = "note"
        arguments.text = "!""#,
    );
    for _ in 0..900 {
        key.emit("press", json!({}));
        key.emit("release", json!({}));
        sleep(Duration::from_millis(1)).await;
    }
    speaker.emit("idle", json!({}));
    assert_eq!(trail_after(&rig, 1).await, "r".repeat(50) + "!");
    assert!(rig.dispatcher.load().1 <= 16);
}

#[tokio::test(start_paused = true)]
async fn a_skill_calls_its_tool_under_the_clouds_policy() {
    let rules = r#"
        [[rule]]
        on = "speaker.skill"
        tool = "note"
        arguments.text = "{{ event.args.text }}"
        [caller.cloud]
        arguments.text = ["{{ 1 }}"]
    "#;
    let (rig, _, speaker) = start(rules);
    for text in ["forbidden", "{{ 1 }}"] {
        speaker.emit("skill", json!({ "args": { "text": text } }));
    }
    assert_eq!(trail_after(&rig, 10).await, "{{ 1 }}");
}
