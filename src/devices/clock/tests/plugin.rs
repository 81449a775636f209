//! The tools of the plugin `clock`.

use serde_json::{Value, json};

use crate::config::StateFile;
use crate::devices::clock::schedule::Schedule;
use crate::tools::tests::Rig;

const PLUGIN: &str = "[[plugin]]\nuse = 'clock'";

async fn pending(rig: &Rig) -> Vec<Value> {
    rig.call("self.clock.list", json!({})).await["clock"]["pending"]
        .as_array()
        .unwrap()
        .clone()
}

#[tokio::test]
async fn alarms_are_set_as_people_say_them_listed_in_order_and_cancelled() {
    let rig = Rig::new(PLUGIN);
    let alarm = rig
        .call(
            "self.clock.set_alarm",
            json!({ "time": "7:30", "days": "Weekends, TUE", "date": "" }),
        )
        .await;
    assert_eq!(
        alarm["alarm"]["days"],
        json!(["tue", "sat", "sun"]),
        "{alarm}"
    );
    assert!(
        alarm["alarm"]["due"]
            .as_str()
            .unwrap()
            .contains("T07:30:00")
    );
    rig.call(
        "self.clock.set_alarm",
        json!({ "time": "00:00", "date": "2999-01-01", "label": "Party" }),
    )
    .await;
    let timer = rig
        .call("self.clock.set_timer", json!({ "seconds": 1 }))
        .await;
    assert!(
        timer["timer"]["warning"]
            .as_str()
            .unwrap()
            .contains("not running")
    );
    assert_eq!(
        pending(&rig)
            .await
            .iter()
            .map(|entry| entry["id"].clone())
            .next_back(),
        Some(json!(2))
    );
    for (id, left) in [("party", 2), ("1", 1), ("all", 0)] {
        assert_eq!(
            rig.call("self.clock.cancel", json!({ "id": id })).await["cancelled"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
        assert_eq!(pending(&rig).await.len(), left);
    }
}

#[tokio::test]
async fn what_cannot_ring_is_refused_with_the_cause() {
    let rig = Rig::new(PLUGIN);
    let refusals = [
        ("set_alarm", json!({ "time": "7:30 pm" }), "24-hour"),
        ("set_alarm", json!({ "time": "" }), "24-hour"),
        (
            "set_alarm",
            json!({ "time": "07:00", "date": "2020-01-01" }),
            "has passed",
        ),
        (
            "set_alarm",
            json!({ "time": "07:00", "date": "2999-02-30" }),
            "`date` must be",
        ),
        (
            "set_alarm",
            json!({ "time": "07:00", "days": "t" }),
            "`days` must be",
        ),
        (
            "set_alarm",
            json!({ "time": "07:00", "days": "mon", "date": "2999-01-01" }),
            "not both",
        ),
        ("cancel", json!({ "id": "9" }), "No timer or alarm"),
        ("snooze", json!({}), "Nothing has rung"),
    ];
    for (tool, arguments, cause) in refusals {
        let failure = rig.call(&format!("self.clock.{tool}"), arguments).await;
        assert!(
            failure["error"].as_str().unwrap().contains(cause) && failure["outcome"] == "not_run",
            "{failure}"
        );
    }
}

#[tokio::test]
async fn a_timer_that_cannot_be_stored_is_refused_and_not_kept() {
    let rig = Rig::new(PLUGIN);
    let obstacle = rig.folder.path().join("clock-clock.json.new");
    std::fs::create_dir(&obstacle).unwrap();
    assert_eq!(
        rig.call("self.clock.set_timer", json!({ "seconds": 60 }))
            .await["outcome"],
        "not_run"
    );
    assert!(pending(&rig).await.is_empty());
}

#[test]
fn an_unknown_time_zone_is_reported() {
    assert!(
        Rig::load(&format!("{PLUGIN}\ntime_zone = 'Mars/Olympus'"), true)
            .err()
            .unwrap()
            .contains("tzdata")
    );
}

#[tokio::test]
async fn a_short_list_keeps_its_labels_whole() {
    let rig = Rig::new(PLUGIN);
    let label = "药".repeat(60);
    rig.call(
        "self.clock.set_timer",
        json!({ "seconds": 600, "label": label }),
    )
    .await;
    assert_eq!(pending(&rig).await[0]["label"], label);
}

#[tokio::test]
async fn what_another_process_stored_is_seen_after_forgetting() {
    let rig = Rig::new(PLUGIN);
    rig.call("self.clock.set_timer", json!({ "seconds": 600 }))
        .await;
    rig.device_context
        .store
        .save(StateFile::new("clock-clock", 1), &Schedule::default())
        .unwrap();
    assert_eq!(pending(&rig).await.len(), 1);

    rig.dispatcher.registry().forget_stored_state();
    assert!(pending(&rig).await.is_empty());
}

#[test]
fn only_a_clock_without_a_zone_shows_the_systems_offset() {
    let offset = |toml: &str| {
        let registry = Rig::new(toml).dispatcher.registry();
        registry.devices[0].driver.snapshot().system_offset_minutes
    };
    assert!(offset(PLUGIN).is_some());
    assert_eq!(offset(&format!("{PLUGIN}\ntime_zone = 'UTC'")), None);
}
