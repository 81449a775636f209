//! Who may do what: grants, limits, rates, confirmation, idempotency and the audit.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::time::{advance, timeout};
use uuid::Uuid;

use super::Rig;
use crate::tools::{Approval, Audience, CLOUD, Call, LOCAL};

const HOUSE: &str = r#"
[device.runs]
kind = "variable"
initial = 0

[[tool]]
name = "house.runs"
description = "How often something acted."
risk = "read"
steps = [{ device = "runs", as = "runs" }]
result = { runs = "{{ runs }}" }

[[tool]]
name = "light.set"
description = "Acts."
timeout = "2s"
idempotency_key = "{{ key }}"
params.deviceId = { type = "string", default = "hall" }
params.key = { type = "string", optional = true }
params.pause = { type = "string", default = "1ms" }
steps = [{ device = "runs", as = "runs" }, { device = "runs", set = "{{ runs + 1 }}" }, { wait = "{{ pause }}" }]
result = { deviceId = "{{ deviceId }}", run = "{{ runs + 1 }}" }

[[tool]]
name = "light.set_many"
description = "Takes a list."
params.deviceId = { type = "array", items = { type = "string" }, optional = true }
result = { deviceId = "{{ deviceId }}" }

[[tool]]
name = "door.unlock"
description = "Dangerous."
risk = "dangerous"
confirm = "Unlock the {{ door }} door?"
params.door = { type = "string" }
params.pin = { type = "string", secret = true, optional = true }
steps = [{ device = "runs", as = "runs" }, { device = "runs", set = "{{ runs + 1 }}" }]
result = { unlocked = "{{ door }}" }

[[tool]]
name = "house.reset"
description = "For people."
audience = "user"
rate = "2/min"
result = { reset = true }

[caller.reader]
token = "r"
max_risk = "read"

[caller.tenant]
token = "t"
allow = ["light.*"]
arguments.deviceId = ["bedroom"]

[caller.agent]
token = "a"
rate = "3/min"
"#;

fn names(rig: &Rig, caller: &str) -> Vec<Value> {
    listings(rig, caller)
        .into_iter()
        .map(|tool| tool["name"].clone())
        .collect()
}

fn listings(rig: &Rig, caller: &str) -> Vec<Value> {
    rig.dispatcher
        .registry()
        .standard_listings(caller, None)
        .into_iter()
        .flatten()
        .collect()
}

async fn runs(rig: &Rig) -> Value {
    rig.call("house.runs", json!({})).await["runs"].clone()
}

fn unlock(caller: &str, door: &str) -> Call {
    Call::new(caller, "door.unlock", json!({ "door": door }))
}

async fn ask_client(rig: &Rig, call: Call) -> Uuid {
    let receipt = Uuid::new_v4();
    let answer = rig
        .dispatcher
        .call(Call {
            approval: Approval::AtTheClient(receipt),
            ..call
        })
        .await
        .unwrap();
    assert_eq!(answer.unwrap_err().code.name(), "needs_confirmation");
    receipt
}

fn records(feed: &mut Receiver<std::sync::Arc<str>>) -> Vec<Value> {
    std::iter::from_fn(|| feed.try_recv().ok())
        .map(|line| line.parse().unwrap())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_caller_can_call_exactly_what_it_can_see() {
    let rig = Rig::new(HOUSE);
    assert_eq!(names(&rig, "reader"), ["house.runs"]);
    assert_eq!(names(&rig, "tenant"), ["light.set", "light.set_many"]);
    assert_eq!(
        names(&rig, "agent"),
        ["house.runs", "light.set", "light.set_many"]
    );
    assert_eq!(
        names(&rig, CLOUD),
        ["house.runs", "light.set", "light.set_many", "door.unlock"]
    );
    assert!(names(&rig, "nobody").is_empty());
    for caller in ["reader", "tenant", "agent", CLOUD, "nobody"] {
        for tool in [
            "house.runs",
            "light.set",
            "light.set_many",
            "door.unlock",
            "house.reset",
        ] {
            // The stray argument keeps a permitted call from running, and shows that a refusal describes no parameter.
            let answer = rig.call_as(caller, tool, json!({ "stray": 1 })).await;
            let expected = if names(&rig, caller).contains(&json!(tool)) {
                "invalid_arguments"
            } else {
                "denied"
            };
            assert_eq!(answer["code"], expected, "{caller} calling {tool}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn neither_a_suggestion_nor_a_cursor_names_a_hidden_tool() {
    let rig = Rig::new(HOUSE);
    let misspelt = async |caller| {
        rig.dispatcher
            .call(Call::new(caller, "door.unlok", json!({})))
            .await
            .unwrap_err()
            .0
    };
    assert_eq!(
        misspelt(CLOUD).await,
        "No tool is named door.unlok. Did you mean door.unlock?"
    );
    assert_eq!(misspelt("tenant").await, "No tool is named door.unlok.");
    assert!(
        rig.dispatcher
            .registry()
            .standard_listings("tenant", Some("house.runs"))
            .is_none()
    );
}

#[tokio::test(start_paused = true)]
async fn a_tenant_reaches_no_other_device_through_any_argument() {
    let rig = Rig::new(HOUSE);
    let others = [
        json!("hall"),
        json!("Bedroom"),
        json!("bedroom "),
        json!("bedroom/../hall"),
        json!("bedroom,hall"),
        json!("{{ 'hall' }}"),
        json!(["bedroom", "hall"]),
        json!("[\"bedroom\", \"hall\"]"),
        json!({ "bedroom": "hall" }),
        json!(0),
        json!(null),
    ];
    for tool in ["light.set", "light.set_many"] {
        for arguments in others
            .iter()
            .map(|other| json!({ "deviceId": other }))
            .chain([json!({}), json!(null)])
        {
            let answer = rig.call_as("tenant", tool, arguments.clone()).await;
            assert_eq!(answer["code"], "denied", "{tool} {arguments}");
            assert!(!answer.to_string().contains("hall"), "{answer}");
        }
    }
    let smuggled = rig
        .call_as(
            "tenant",
            "light.set",
            json!({ "deviceId": "bedroom", "deviceid": "hall" }),
        )
        .await;
    assert_eq!(smuggled["code"], "invalid_arguments");
    assert_eq!(runs(&rig).await, 0);
    assert_eq!(
        rig.call_as("tenant", "light.set", json!({ "deviceId": "bedroom" }))
            .await["deviceId"],
        "bedroom"
    );

    let schema = &listings(&rig, "tenant")[0]["inputSchema"];
    assert_eq!(
        schema["properties"]["deviceId"],
        json!({ "type": "string", "enum": ["bedroom"] })
    );
    assert_eq!(schema["required"], json!(["deviceId"]));
}

#[test]
fn a_slip_in_a_grant_is_reported() {
    let problems = |extra: &str| Rig::load(&format!("{HOUSE}\n{extra}"), true).err().unwrap();
    assert!(problems("[caller.clod]\nmax_risk = 'read'").contains("needs a `token`"));
    assert!(
        problems("[caller.cloud]\narguments.deviceID = ['a']").contains("did you mean `deviceId`?")
    );
    assert!(problems("[caller.cloud]\ntoken = 'x'").contains("built-in caller"));
    assert!(problems("[caller.app]\nscope = 'lights'").contains("[mcp.oauth]"));
    // The error is there to make the rig show the warning.
    let other_spelling =
        "[[tool]]\nname = 'light.dim'\nparams.device_id.type = 'string'\nresult = {}";
    assert!(problems(other_spelling).contains("does not limit `device_id` of light.dim"));
}

#[tokio::test(start_paused = true)]
async fn rates_hold_for_callers_and_tools_and_outlast_a_reload() {
    let rig = Rig::new(HOUSE);
    for _ in 0..3 {
        assert_eq!(
            rig.call_as("agent", "house.runs", json!({})).await["runs"],
            0
        );
    }
    rig.reload(HOUSE);
    advance(Duration::from_secs(59)).await;
    assert_eq!(
        rig.call_as("agent", "light.set", json!({})).await["code"],
        "rate_limited"
    );
    assert_eq!(runs(&rig).await, 0);
    advance(Duration::from_secs(1)).await;
    assert_eq!(rig.call_as("agent", "light.set", json!({})).await["run"], 1);

    let reset = |caller| {
        rig.dispatcher.call(Call {
            chooser: Audience::User,
            ..Call::new(caller, "house.reset", json!({}))
        })
    };
    assert!(reset(LOCAL).await.unwrap().is_ok() && reset(CLOUD).await.unwrap().is_ok());
    assert_eq!(
        reset(LOCAL).await.unwrap().unwrap_err().code.name(),
        "rate_limited"
    );
}

#[tokio::test(start_paused = true)]
async fn a_confirmation_runs_the_held_call_once() {
    let rig = Rig::new(HOUSE);
    let asked = rig
        .call_as(CLOUD, "door.unlock", json!({ "door": "back" }))
        .await;
    assert_eq!(
        asked,
        json!({ "ok": false, "code": "needs_confirmation", "outcome": "not_run", "error": "Unlock the back door?" })
    );
    // Neither repeating it nor claiming consent confirms it, and another call cannot take its place.
    for (arguments, code) in [
        (json!({ "door": "back" }), "busy"),
        (json!({ "door": "front" }), "busy"),
        (
            json!({ "door": "back", "confirm": true }),
            "invalid_arguments",
        ),
    ] {
        assert_eq!(
            rig.call_as(CLOUD, "door.unlock", arguments).await["code"],
            code
        );
    }
    assert_eq!(runs(&rig).await, 0);
    assert_eq!(
        rig.dispatcher.confirm().await,
        Ok(json!({ "unlocked": "back" }))
    );
    assert!(rig.dispatcher.confirm().await.is_err());
    assert_eq!(runs(&rig).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_held_call_lapses_with_time_and_with_a_reload() {
    let rig = Rig::new(HOUSE);
    for lapse in [true, false] {
        assert_eq!(
            rig.call("door.unlock", json!({ "door": "back" })).await["code"],
            "needs_confirmation"
        );
        let receipt = ask_client(&rig, unlock(LOCAL, "front")).await;
        if lapse {
            advance(Duration::from_secs(30)).await
        } else {
            rig.reload(HOUSE)
        }
        assert!(rig.dispatcher.confirm().await.is_err());
        assert!(
            rig.dispatcher
                .conclude(receipt, unlock(LOCAL, "front"), true)
                .await
                .is_err()
        );
    }
    assert_eq!(runs(&rig).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_tool_cannot_confirm() {
    let tool = |verb: &str| {
        let step = format!("{{ device = 'speaker', do = '{verb}' }}");
        format!(
            "{HOUSE}\n[[tool]]\nname = 'press'\ndescription = '.'\nparams.what.type = 'string'\nsteps = [{step}]"
        )
    };
    assert!(
        Rig::load(&tool("confirm"), true)
            .err()
            .unwrap()
            .contains("can confirm")
    );
    assert_eq!(
        Rig::new(&tool("{{ what }}"))
            .call("press", json!({ "what": "confirm" }))
            .await["code"],
        "denied"
    );
}

#[tokio::test(start_paused = true)]
async fn a_receipt_is_for_one_caller_one_call_and_one_use() {
    let rig = Rig::new(HOUSE);
    let conclude = async |receipt, call, agreed| {
        rig.dispatcher
            .conclude(receipt, call, agreed)
            .await
            .map_err(|no| no.code.name())
    };
    assert_eq!(
        conclude(Uuid::new_v4(), unlock(LOCAL, "back"), true).await,
        Err("denied")
    );
    for (call, agreed) in [
        (unlock(LOCAL, "front"), true),
        (unlock(LOCAL, "back"), false),
    ] {
        let receipt = ask_client(&rig, unlock(LOCAL, "back")).await;
        assert_eq!(conclude(receipt, call, agreed).await, Err("denied"));
        assert_eq!(
            conclude(receipt, unlock(LOCAL, "back"), true).await,
            Err("denied")
        );
    }
    let receipt = ask_client(&rig, unlock(LOCAL, "back")).await;
    assert!(
        rig.dispatcher.confirm().await.is_err(),
        "the button confirms only what the speaker asked"
    );
    assert_eq!(
        conclude(receipt, unlock(CLOUD, "back"), true).await,
        Err("denied")
    );
    assert_eq!(runs(&rig).await, 0);
    assert_eq!(
        conclude(receipt, unlock(LOCAL, "back"), true).await,
        Ok(json!({ "unlocked": "back" }))
    );
    assert_eq!(
        conclude(receipt, unlock(LOCAL, "back"), true).await,
        Err("denied")
    );
    assert_eq!(runs(&rig).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_caller_can_be_held_to_the_speaker_and_has_few_questions_open() {
    let rig = Rig::new(&format!("{HOUSE}\n[caller.cloud]\nconfirm_at = 'speaker'"));
    let receipt = ask_client(&rig, unlock(CLOUD, "back")).await;
    assert!(
        rig.dispatcher
            .conclude(receipt, unlock(CLOUD, "back"), true)
            .await
            .is_err()
    );
    assert_eq!(rig.dispatcher.question().unwrap(), "Unlock the back door?");

    for _ in 0..8 {
        ask_client(&rig, unlock(LOCAL, "back")).await;
    }
    let ninth = rig
        .dispatcher
        .call(Call {
            approval: Approval::AtTheClient(Uuid::new_v4()),
            ..unlock(LOCAL, "back")
        })
        .await;
    assert_eq!(ninth.unwrap().unwrap_err().code.name(), "busy");
}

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

#[tokio::test(start_paused = true)]
async fn every_call_leaves_one_record_without_secrets() {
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

    let records = records(&mut feed);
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
    assert_eq!(
        records[5]["arguments"],
        r#"{"door":"back","pin":"[hidden]"}"#
    );
    assert_eq!(
        records[7]["arguments"],
        r#"{"key":"","deviceId":"attic","pause":"1s"}"#
    );
    assert!(!json!(records).to_string().contains("4711"));

    let tally = rig.dispatcher.tally();
    assert_eq!(
        tally["light.set"]["codes"],
        json!({ "cancelled": 1, "denied": 1, "ok": 2 })
    );
    assert_eq!(tally["light.set"]["seconds"], 0.75);
    assert_eq!(
        [
            &tally["light.set"]["within_seconds"]["0.1"],
            &tally["light.set"]["within_seconds"]["0.5"]
        ],
        [2, 4]
    );
    assert_eq!(tally["(unknown)"]["count"], 1);
}
