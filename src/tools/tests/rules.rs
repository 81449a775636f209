//! Rules, on virtual time.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::Rig;
use crate::devices::speaker::Request;
use crate::devices::{Emitter, EventSource};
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
    steps = [
      { device = "trail", as = "was" },
      { device = "trail", set = "{{ was }}{{ text }}", as = "now" },
    ]
    result.trail = "{{ now }}"
    [[tool]]
    name = "heat"
    description = "d"
    params.to = { type = "integer" }
    steps = [{ device = "heat", set = "{{ to }}" }]
    [[tool]]
    name = "get_heat"
    description = "d"
    steps = [{ device = "heat", as = "heat" }]
    result.heat = "{{ heat }}"
    [[tool]]
    name = "occupy_heat"
    description = "d"
    timeout = "1min"
    steps = [{ device = "heat" }, { wait = "30s" }]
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
        Emitter::new("key", events.clone()).with_source(EventSource::Physical),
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
            r#"[[rule]]
            on = "key.{event}"
            if = "{{{{ event.n != 2 }}}}"
            tool = "note"
            arguments.text = "{event}{{{{ event.n }}}} "
            "#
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
        let data = json!({ "args": { "text": text } });
        speaker.emit_from(EventSource::Remote, "skill", data);
    }
    assert_eq!(trail_after(&rig, 10).await, "{{ 1 }}");
}

async fn heat_after(rig: &Rig, milliseconds: u64) -> Value {
    sleep(Duration::from_millis(milliseconds)).await;
    rig.call("get_heat", json!({})).await["heat"].take()
}

/// A rule that adds a knob's turns to `heat`, and takes `wait` for each run.
fn knob(wait: &str) -> String {
    format!(
        r#"[[rule]]
        on = "key.rotate"
        steps = [
          {{ device = "heat", as = "was" }},
          {{ wait = "{wait}" }},
          {{ device = "heat", set = "{{{{ was + event.steps }}}}" }},
        ]
        "#
    )
}

/// Rules that make `heat` 1 while the key is down and 0 while it is up.
fn follow_key(wait: &str) -> String {
    let rule = |event, level| {
        format!(
            "[[rule]]\non = 'key.{event}'\n\
             steps = [{{ wait = '{wait}' }}, {{ device = 'heat', set = {level} }}]\n"
        )
    };
    rule("press", 1) + &rule("release", 0)
}

#[tokio::test(start_paused = true)]
async fn turns_that_wait_for_a_slow_rule_are_added_up() {
    for wait in ["1ms", "60ms", "900ms"] {
        let (rig, key, _) = start(&knob(wait));
        for steps in [1, 1, -1, 2].repeat(75) {
            key.emit("rotate", json!({ "steps": steps }));
            sleep(Duration::from_millis(2)).await;
        }

        assert_eq!(heat_after(&rig, 3000).await, 20 + 225, "{wait}");
        assert_eq!(rig.dispatcher.rules_status().dropped_runs, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn turns_that_wait_past_the_rules_timeout_still_count() {
    let (rig, key, _) = start(&knob("1ms"));
    let turn_twice = async {
        key.emit("rotate", json!({ "steps": 1 }));
        key.emit("rotate", json!({ "steps": 2 }));
        key.emit("press", json!({}));
    };
    tokio::join!(biased; rig.call("occupy_heat", json!({})), turn_twice);

    assert_eq!(heat_after(&rig, 100).await, 23);
}

#[tokio::test(start_paused = true)]
async fn the_last_level_of_a_chattering_contact_always_arrives_last() {
    for wait in ["1ms", "2s"] {
        for edges in [2, 35, 36, 101, 102, 103, 104, 1500, 1501] {
            let (rig, key, _) = start(&follow_key(wait));
            for event in ["press", "release"].into_iter().cycle().take(edges) {
                key.emit(event, json!({}));
                sleep(Duration::from_millis(1)).await;
            }
            assert_eq!(
                heat_after(&rig, 60_000).await,
                edges % 2,
                "{edges} edges, {wait}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_press_that_waited_past_its_timeout_and_its_release_is_dropped_and_counted() {
    let (rig, key, _) = start(&follow_key("1ms").replace("set = 0", "as = 'unused'"));
    let tap = async {
        key.emit("press", json!({}));
        key.emit("release", json!({}));
    };
    tokio::join!(biased; rig.call("occupy_heat", json!({})), tap);

    assert_eq!(heat_after(&rig, 100).await, 20);
    assert_eq!(rig.dispatcher.rules_status().dropped_runs, 1);
}

#[tokio::test(start_paused = true)]
async fn a_failing_rule_is_listed_until_it_succeeds() {
    let (rig, _key, _) = start(
        r#"[[rule]]
        name = "poll"
        every = "1s"
        steps = [{ device = "heat", as = "c" }, { require = "{{ c > 30 }}", error = "Cold." }]"#,
    );
    sleep(Duration::from_millis(3500)).await;
    let failing = json!(rig.dispatcher.rules_status().failing);
    assert_eq!(
        failing,
        json!([{ "name": "poll", "error": "Cold.", "count": 3 }])
    );

    rig.call("heat", json!({ "to": 31 })).await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!(rig.dispatcher.rules_status().failing, []);
}

#[tokio::test(start_paused = true)]
async fn a_rule_is_listed_as_failing_whichever_part_of_it_fails() {
    for (rest, error) in [
        ("if = '{{ event.n > 1 }}'\ntool = 'note'", "`event.n > 1`"),
        (
            "tool = 'heat'\narguments.to = '{{ event.n + 1 }}'",
            "`event.n + 1`",
        ),
        (
            "tool = 'heat'\narguments.to = '{{ event.name }}'",
            "must be an integer",
        ),
    ] {
        let (rig, key, _) = start(&format!("[[rule]]\non = 'key.press'\n{rest}"));
        key.emit("press", json!({}));
        sleep(Duration::from_millis(1)).await;

        let failing = rig.dispatcher.rules_status().failing;
        assert!(failing[0].error.contains(error), "{failing:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_a_reload_removes_is_no_longer_listed_as_failing() {
    let rule = "[[rule]]\nevery = '1s'\nsteps = [{ require = false, error = 'No.' }]";
    let (rig, _key, _) = start(rule);
    sleep(Duration::from_millis(1500)).await;
    assert_eq!(rig.dispatcher.rules_status().failing.len(), 1);

    rig.reload(COMMON);
    assert_eq!(rig.dispatcher.rules_status().failing, []);
}

#[tokio::test(start_paused = true)]
async fn only_a_physical_source_confirms_or_lifts_a_mute_whatever_the_event_is_called() {
    for (verb, request) in [
        ("do = 'confirm'", Request::Confirm),
        ("mute_microphone = false", Request::MuteMicrophone(false)),
    ] {
        for source in [
            EventSource::Remote,
            EventSource::Local,
            EventSource::Physical,
        ] {
            let rule =
                format!("[[rule]]\non = 'key.press'\nsteps = [{{ device = 'speaker', {verb} }}]");
            let (mut rig, key, _) = start(&rule);
            key.emit_from(source, "press", json!({}));
            sleep(Duration::from_millis(1)).await;

            let asked = rig.speaker.try_recv().ok().map(|(request, _)| request);
            let expected = (source == EventSource::Physical).then(|| request.clone());
            assert_eq!(asked, expected, "{source:?}");
        }
    }
}
