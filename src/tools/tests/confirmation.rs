//! Dangerous calls, which wait for a person.

use std::time::Duration;

use serde_json::json;
use tokio::time::advance;
use uuid::Uuid;

use super::Rig;
use super::policy::{HOUSE, runs};
use crate::tools::{Approval, CLOUD, Call, LOCAL};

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

#[tokio::test(start_paused = true)]
async fn a_confirmation_runs_the_held_call_once() {
    let rig = Rig::new(HOUSE);
    let asked = rig
        .call_as(CLOUD, "door.unlock", json!({ "door": "back" }))
        .await;
    assert_eq!(
        asked,
        json!({
            "ok": false,
            "code": "needs_confirmation",
            "outcome": "not_run",
            "error": "Unlock the back door?",
        })
    );
    // Neither a repeat nor a claim of consent confirms it, and no other call takes its place.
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
                .resolve_confirmation(receipt, unlock(LOCAL, "front"), true)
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
            "{HOUSE}\n[[tool]]\nname = 'press'\ndescription = '.'\n\
             params.what.type = 'string'\nsteps = [{step}]"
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
    let resolve_confirmation = async |receipt, call, agreed| {
        rig.dispatcher
            .resolve_confirmation(receipt, call, agreed)
            .await
            .map_err(|no| no.code.name())
    };
    assert_eq!(
        resolve_confirmation(Uuid::new_v4(), unlock(LOCAL, "back"), true).await,
        Err("denied")
    );
    for (call, agreed) in [
        (unlock(LOCAL, "front"), true),
        (unlock(LOCAL, "back"), false),
    ] {
        let receipt = ask_client(&rig, unlock(LOCAL, "back")).await;
        assert_eq!(
            resolve_confirmation(receipt, call, agreed).await,
            Err("denied")
        );
        assert_eq!(
            resolve_confirmation(receipt, unlock(LOCAL, "back"), true).await,
            Err("denied")
        );
    }
    let receipt = ask_client(&rig, unlock(LOCAL, "back")).await;
    assert!(
        rig.dispatcher.confirm().await.is_err(),
        "the button confirms only what the speaker asked"
    );
    assert_eq!(
        resolve_confirmation(receipt, unlock(CLOUD, "back"), true).await,
        Err("denied")
    );
    assert_eq!(runs(&rig).await, 0);
    assert_eq!(
        resolve_confirmation(receipt, unlock(LOCAL, "back"), true).await,
        Ok(json!({ "unlocked": "back" }))
    );
    assert_eq!(
        resolve_confirmation(receipt, unlock(LOCAL, "back"), true).await,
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
            .resolve_confirmation(receipt, unlock(CLOUD, "back"), true)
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
