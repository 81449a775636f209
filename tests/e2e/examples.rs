//! The three products of docs/examples, simulated, with a stand-in for their cloud.

use serde_json::{Value, json};

use crate::support::*;

/// Checks the file as it is shipped. Then runs it with the stand-in's `[cloud]`, no sound cards, and a free port.
fn run(example: &str) -> (Speaker, MockCloud) {
    let text = std::fs::read_to_string(format!(
        "{}/docs/examples/{example}.toml",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    let mut speaker = Speaker::new("");
    speaker.write("speakerd.toml", &text);
    let checked = speaker.run(&["check"]);
    assert!(
        checked.status.success() && checked.stderr.is_empty(),
        "{checked:?}"
    );

    let cloud = MockCloud::start("xiaozhi", &[]);
    let kept = text
        .split("\n\n")
        .filter(|section| !section.starts_with("[cloud]") && !section.starts_with("[audio]"));
    let kept = kept
        .collect::<Vec<_>>()
        .join("\n\n")
        .replace("127.0.0.1:8765", "127.0.0.1:0");
    speaker.configure(&format!("{kept}\n{}", cloud.configuration));
    for tenant in ["guest_app", "housekeeping"] {
        speaker.write(
            &format!("{tenant}.token"),
            format!("the-secret-token-of-{tenant}"),
        );
    }
    speaker.start(&["--simulate"]);
    speaker.wait_for("/cloud/state", "online");
    (speaker, cloud)
}

#[test]
fn the_pi_zero_listens_lights_up_measures_and_switches() {
    let (speaker, mut cloud) = run("pi-zero-respeaker");
    speaker.ok(&["trigger", "hat_button.press"]);
    speaker.wait_for_log("simulated state_lights: wrote [00, 00, 00, 00, e8, ff, 40, 00, e8");
    let climate = cloud.call("self.study.get_climate");
    assert_eq!(
        (&climate["celsius"], &climate["pressure_hpa"]),
        (&json!(25.1), &json!(1006.5))
    );
    assert_eq!(
        cloud.call("self.fan.set on=true seconds=1"),
        json!({ "on": true })
    );
    speaker.wait_for_log("simulated fan: off");
}

#[test]
fn the_battery_speaker_lowers_its_music_and_knows_its_charge() {
    let (speaker, mut cloud) = run("battery-speaker");
    speaker.ok(&["trigger", "button.press"]);
    speaker.wait_for_log("simulated music: set Volume");
    assert_eq!(
        cloud.call("self.battery.get_power"),
        json!({ "volts": 3.9, "amperes": 0.25, "watts": 0.975, "charge_percent": 75 })
    );
    assert_eq!(
        cloud.call("self.music.now_playing")["title"],
        "Simulated Song"
    );
    assert_eq!(
        cloud.call("self.audio_speaker.set_volume volume=30"),
        json!({ "volume": 30 })
    );
}

#[test]
fn the_battery_speaker_warns_when_it_runs_low() {
    let example = include_str!("../../docs/examples/battery-speaker.toml");
    let plugins = &example[example.find("[[plugin]]").unwrap()..];
    let low = "full_volts = 4.2\ntwin.battery_power = [{ write = [0x02], read = [0x19, 0xC8] }]";
    let mut speaker = Speaker::new(
        &("log.transcripts = true\n".to_owned()
            + &plugins
                .replace("full_volts = 4.2", low)
                .replace("1min", "50ms")),
    );
    speaker.start(&["--simulate"]);
    speaker.wait_for_log("The battery is low.");
}

fn call_as(speaker: &Speaker, tenant: &str, tool: &str, arguments: Value) -> Value {
    call_over_http(
        speaker,
        &format!("the-secret-token-of-{tenant}"),
        tool,
        &arguments,
    )
    .unwrap()
}

#[test]
fn the_hotel_keeps_its_tenants_apart_and_opens_the_door_on_a_button() {
    let (speaker, mut cloud) = run("hotel-room");
    for (tenant, own, other) in [
        ("guest_app", "bedroom", "living"),
        ("housekeeping", "living", "bedroom"),
    ] {
        let set = |room| {
            let arguments = json!({ "deviceId": format!("light-{room}-01"), "brightness": 60, "color": "暖黄" });
            call_as(&speaker, tenant, "iot_set_light", arguments)
        };
        assert_eq!(
            (&set(own)["color"], &set(other)["code"]),
            (&json!("暖黄"), &json!("denied"))
        );
    }
    assert_eq!(
        call_as(&speaker, "housekeeping", "self.door.unlock", json!({}))["code"],
        "denied"
    );
    assert_eq!(
        cloud.call("iot_get_device_status deviceId=light-next-door")["code"],
        "denied"
    );
    assert_eq!(cloud.call("self.door.unlock")["code"], "needs_confirmation");
    assert!(!speaker.log().contains("simulated door_strike"));
    speaker.ok(&["trigger", "confirm_button.press"]);
    speaker.wait_for_log("simulated door_strike: on");
}
