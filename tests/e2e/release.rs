//! The two promises: what a release stored still opens, and what it printed keeps its shape.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

/// An hour after the recording, so that no timer or alarm has become due.
const SOON_AFTER_RECORDING: &str = "2026-12-27T12:00:00Z";

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/releases/0.1.0")
        .join(path)
}

fn recorded(path: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(path)).unwrap()).unwrap()
}

/// Runs the release's configuration on the state that the release left.
fn upgraded() -> (Speaker, MockCloud) {
    let cloud = MockCloud::start("joyinside", &[]);
    let registering = cloud
        .configuration
        .replace("bot_id = \"mock\"", "vendor_id = 100\nproduct_id = \"p\"");
    let released = fs::read_to_string(fixture("speakerd.toml")).unwrap();

    let mut speaker = Speaker::new(&format!("{released}\n{registering}"));
    for file in fixture("state").read_dir().unwrap().map(Result::unwrap) {
        let name = format!("state/{}", file.file_name().display());
        speaker.write(&name, fs::read(file.path()).unwrap());
    }
    speaker.set_clock(SOON_AFTER_RECORDING);
    speaker.start(&[]);
    (speaker, cloud)
}

/// Checks that `new` has every member of `old`, with the same type. It may have more.
#[track_caller]
fn assert_same_shape(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, member) in old {
                let place = format!("{place}/{key}");
                let kept = new.get(key).unwrap_or_else(|| panic!("{place} is gone"));
                assert_same_shape(member, kept, &place);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            if let Some(first) = old.first() {
                let kept = new.first().unwrap_or_else(|| panic!("{place} is empty"));
                assert_same_shape(first, kept, &format!("{place}/0"));
            }
        }
        (Value::Null, _) => {}
        _ => assert_eq!(
            std::mem::discriminant(old),
            std::mem::discriminant(new),
            "{place}"
        ),
    }
}

#[test]
fn its_identity_and_its_registration_are_kept() {
    let (speaker, cloud) = upgraded();

    let status = speaker.wait_for("/cloud/state", "online");
    assert_eq!(status["id"], "42:52:fb:b8:d1:20");
    assert!(!cloud.output().contains("/device/register"));
}

#[test]
fn its_volume_variable_and_mute_are_kept() {
    let (speaker, _cloud) = upgraded();

    assert_eq!(
        speaker.call(&["self.get_device_status"])["audio_speaker"]["volume"],
        37
    );
    assert_eq!(
        speaker.call(&["notes.get"])["note"],
        json!({ "text": "客厅 lamp", "levels": [1, 2.5, true] })
    );
    assert_eq!(speaker.status()["microphone"]["muted"], true);
}

#[test]
fn its_alarms_and_timers_are_due_when_they_were() {
    let (speaker, _cloud) = upgraded();
    let pending = |list: &Value| -> Vec<Value> {
        let entries = list["clock"]["pending"].as_array().unwrap();
        let essence =
            |it: &Value| json!([it["id"], it["kind"], it["label"], it["due"], it["days"]]);
        entries.iter().map(essence).collect()
    };

    assert_eq!(
        pending(&speaker.call(&["self.clock.list"])),
        pending(&recorded("output/clock.json"))
    );
    assert_eq!(
        speaker.call(&["self.clock.set_timer", "seconds=600"])["timer"]["id"],
        4
    );
}

#[test]
fn opening_its_files_changes_none_of_them() {
    let (mut speaker, _cloud) = upgraded();
    for tool in ["self.get_device_status", "notes.get", "self.clock.list"] {
        speaker.call(&[tool]);
    }
    let status = speaker.wait_for("/cloud/state", "online");
    assert_eq!(status["storage_errors"], json!([]));
    speaker.stop(Signal::TERM);

    for file in fixture("state").read_dir().unwrap().map(Result::unwrap) {
        let name = format!("state/{}", file.file_name().display());
        let now: Value = serde_json::from_slice(&fs::read(speaker.path(&name)).unwrap()).unwrap();
        assert_eq!(now, recorded(&name), "{name}");
    }
}

#[test]
fn its_examples_and_plugins_still_list_their_tools() {
    // The words for the model may improve. Names, parameters and risks may not change.
    fn without_descriptions(value: &mut Value) {
        if let Value::Object(members) = value {
            members.retain(|key, member| key != "description" || !member.is_string());
            members.values_mut().for_each(without_descriptions);
        }
    }

    let speaker = Speaker::new("");
    for (file, tools) in recorded("tools.json").as_object_mut().unwrap() {
        speaker.write("speakerd.toml", fs::read(fixture(file)).unwrap());
        let mut listed: Vec<Value> =
            serde_json::from_str(&speaker.ok(&["tools", "--json"])).unwrap();
        listed.iter_mut().for_each(without_descriptions);

        for tool in tools.as_array_mut().unwrap() {
            without_descriptions(tool);
            let now = listed.iter().find(|now| now["name"] == tool["name"]);
            assert_eq!(now, Some(&*tool), "{file}");
        }
    }
}

#[test]
fn its_commands_print_json_of_the_same_shape() {
    let (speaker, _cloud) = upgraded();
    speaker.wait_for("/cloud/state", "online");
    speaker.call(&["self.audio_speaker.set_volume", "volume=37"]);
    speaker.call(&["notes.set", "text=a"]);
    speaker.call(&["mute"]);
    speaker.call(&["self.clock.set_alarm", "time=07:00", "date=2099-01-01"]);
    speaker.call(&["self.clock.set_timer", "seconds=604800"]);

    let commands = [
        ("status", "status --json"),
        ("tools", "tools --json"),
        ("plugins", "plugins --json"),
        ("plugin", "plugins relay --json"),
        ("devices", "devices --json"),
        ("doctor", "doctor --json --skip audio,network"),
        ("failure", "call notes.set"),
        ("clock", "call self.clock.list"),
        ("device_status", "call self.get_device_status"),
    ];
    // `doctor` then warns first, as it did, and a warning has the most members.
    fs::set_permissions(
        speaker.path("speakerd.toml"),
        std::os::unix::fs::PermissionsExt::from_mode(0o644),
    )
    .unwrap();
    for (name, command) in commands {
        let arguments: Vec<&str> = command.split(' ').collect();
        let printed = serde_json::from_slice(&speaker.run(&arguments).stdout).unwrap();
        assert_same_shape(&recorded(&format!("output/{name}.json")), &printed, name);
    }
}

#[test]
fn watch_prints_entries_of_the_same_shape() {
    let (speaker, _cloud) = upgraded();
    let entries = speaker.watch();
    speaker.call(&["notes.get"]);
    speaker.ok(&["trigger", "button.press"]);
    speaker.ok(&["say", "Hello"]);

    for (kind, old) in recorded("output/watch.json").as_object().unwrap() {
        let of_kind = || entries().into_iter().find(|entry| entry["type"] == **kind);
        let new = eventually(|| of_kind().ok_or(format!("no {kind}")));
        assert_same_shape(old, &new, kind);
    }
}
