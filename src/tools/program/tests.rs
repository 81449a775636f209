//! The step language, on simulated devices and virtual time.

use std::time::Duration;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::devices::{Code, Outcome};
use crate::tools::tests::Rig;

/// A tool `t` with an optional integer `n`, a counter, and a chip whose `setup` counts its runs.
fn rig(body: &str) -> Rig {
    Rig::new(&format!(
        r#"
        device.counter = {{ kind = "variable", initial = 0 }}
        [device.chip]
        kind = "i2c"
        bus = 1
        address = 0x40
        setup = [
          {{ write = [0], read = 1, as = "old" }},
          {{ write = [0, "{{{{ old[0] + 1 }}}}"] }},
          {{ let.runs = "{{{{ old[0] + 1 }}}}" }},
        ]
        [[tool]]
        name = "t"
        description = "T."
        params.n = {{ type = "integer", optional = true }}
        {body}"#
    ))
}

async fn run(body: &str, arguments: Value) -> Value {
    rig(body).call("t", arguments).await
}

#[tokio::test]
async fn a_tool_without_a_result_answers_ok() {
    assert_eq!(
        run("steps = [{ device = 'counter' }]", json!({})).await,
        json!({ "ok": true })
    );
}

#[tokio::test]
async fn let_is_evaluated_in_file_order() {
    let body = "steps = [{ let = { z = '{{ n + 1 }}', a = '{{ z * 2 }}' } }]
        result = { z = '{{ z }}', a = '{{ a }}' }";
    assert_eq!(
        run(body, json!({ "n": 1 })).await.to_string(),
        r#"{"z":2,"a":4}"#
    );
}

#[tokio::test]
async fn a_skipped_step_leaves_its_name_undefined() {
    let body = "steps = [{ if = '{{ n > 3 }}', device = 'counter', as = 'value' }]
        result.value = '{{ value }}'";
    assert_eq!(run(body, json!({ "n": 4 })).await, json!({ "value": 0 }));
    assert_eq!(run(body, json!({ "n": 3 })).await, json!({}));
    assert_eq!(run(body, json!({})).await, json!({}));
}

#[tokio::test]
async fn an_optional_step_may_fail() {
    let body = "steps = [
          { device = 'chip', write = ['{{ n }}'], read = 1, as = 'value', optional = true },
        ]
        result.value = '{{ value }}'";
    assert_eq!(run(body, json!({ "n": 9 })).await, json!({ "value": [0] }));
    assert_eq!(run(body, json!({ "n": 256 })).await, json!({}));
}

#[tokio::test]
async fn require_tells_whether_anything_had_changed() {
    let body = "steps = [
        { device = 'counter', set = '{{ n }}' },
        { require = false, error = 'No {{ n | default(0) }}.' },
    ]";
    let failure =
        |outcome, error: &str| Code::Failed.because(error).with_outcome(outcome).to_json();
    assert_eq!(
        run(body, json!({})).await,
        failure(Outcome::NotRun, "No 0.")
    );
    assert_eq!(
        run(body, json!({ "n": 7 })).await,
        failure(Outcome::Unknown, "No 7.")
    );
}

#[tokio::test(start_paused = true)]
async fn until_repeats_to_the_deadline_at_most() {
    let body = "timeout = '1s'\nresult.count = '{{ count }}'\nsteps = [{ let.count = 0 }, \
                { device = 'counter', set = '{{ count + 1 }}', as = 'count', \
                until = '{{ count == n }}', interval = '100ms' }]";
    let start = Instant::now();
    assert_eq!(run(body, json!({ "n": 4 })).await, json!({ "count": 4 }));
    assert_eq!(start.elapsed(), Duration::from_millis(300));
    assert_eq!(
        run(body, json!({ "n": -1 })).await["error"],
        "counter answered, but did not reach the awaited state within 1 s."
    );
    assert_eq!(start.elapsed(), Duration::from_millis(1300));
}

#[tokio::test(start_paused = true)]
async fn a_pause_comes_between_the_write_and_the_read() {
    let body = "steps = [
          { device = 'chip', write = [5, 0xAB], pause = '70ms', read = 1, as = 'raw' },
        ]
        result.raw = '{{ raw }}'";
    let start = Instant::now();
    assert_eq!(run(body, json!({})).await, json!({ "raw": [0xAB] }));
    assert_eq!(start.elapsed(), Duration::from_millis(70));
}

#[tokio::test]
async fn setup_runs_once_and_again_after_a_failure() {
    let rig = rig("steps = [{ device = 'chip', write = [9, '{{ n }}'] }]
        result.runs = ['{{ chip.runs }}', '{{ setup.chip.runs }}']");
    for (n, runs) in [
        (1, json!([1, 1])),
        (2, json!([1, 1])),
        (256, Value::Null),
        (3, json!([2, 2])),
    ] {
        assert_eq!(rig.call("t", json!({ "n": n })).await["runs"], runs);
    }
}

#[tokio::test]
async fn doubling_a_value_through_let_fails_at_a_stated_limit() {
    for doubled in [
        "'{{ a }}{{ a }}'",
        "'{{ [a, a] }}'",
        "{ x = '{{ a }}', y = '{{ a }}' }",
    ] {
        let doubling = format!("{{ let.a = {doubled} }},").repeat(60);
        let body =
            format!("timeout = '10min'\nsteps = [{{ let.a = '{{{{ \"x\" * n }}}}' }}, {doubling}]");
        let answer = run(&body, json!({ "n": 10_000 })).await;
        assert!(
            answer["error"].as_str().unwrap().contains("limit of 8 MiB"),
            "{answer}"
        );
    }
}

#[tokio::test]
async fn heavy_steps_let_other_tasks_run() {
    let rig = rig("steps = [{ let.a = '{{ [0] * n }}' }, { let.b = 1 }]");
    assert!(rig.call("t", json!({ "n": 1 })).now_or_never().is_some());
    assert!(
        rig.call("t", json!({ "n": 20_000 }))
            .now_or_never()
            .is_none()
    );
}
