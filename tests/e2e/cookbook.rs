//! The recipes of docs/cookbook.md, as they stand there.

use serde_json::json;

use crate::support::*;

fn recipe(heading: &str) -> Speaker {
    let cookbook = include_str!("../../docs/cookbook.md");
    let (_, section) = cookbook.split_once(&format!("## {heading}\n")).unwrap();
    let (_, block) = section.split_once("```toml\n").unwrap();
    Speaker::new(block.split_once("```").unwrap().0)
}

fn wait_for_volume(speaker: &Speaker, volume: u8) {
    speaker.wait_for("/devices/volume/volume", volume);
}

#[test]
fn the_mute_switch_mutes_for_as_long_as_it_is_closed() {
    let mut speaker = recipe("Mute switch");
    speaker.start(&["--simulate"]);

    speaker.ok(&["trigger", "mute_switch.press"]);
    speaker.wait_for("/microphone/muted", true);
    speaker.wait_for_log("simulated mute_led: on");

    speaker.ok(&["trigger", "mute_switch.release"]);
    speaker.wait_for("/microphone/muted", false);
}

#[test]
fn the_volume_knob_moves_five_to_a_click() {
    let mut speaker = recipe("Volume knob");
    speaker.start(&["--simulate"]);
    speaker.call(&["self.audio_speaker.set_volume", "volume=50"]);

    speaker.ok(&["trigger", "knob.rotate", "--data", r#"{"steps":-3}"#]);
    wait_for_volume(&speaker, 35);
}

#[test]
fn quiet_at_night_lowers_the_volume_only_at_night() {
    for (time, expected) in [
        ("2027-03-14T22:05:00+01:00", 20),
        ("2027-03-14T08:05:00+01:00", 80),
    ] {
        let mut speaker = recipe("Quiet at night");
        speaker.set_clock(time);
        speaker.start(&["--simulate"]);
        speaker.call(&["self.audio_speaker.set_volume", "volume=80"]);

        assert_eq!(
            speaker.call(&["limit_volume_at_night"]),
            json!({ "ok": true })
        );
        wait_for_volume(&speaker, expected);
    }
}

#[test]
fn the_rules_of_quiet_at_night_may_call_its_hidden_tool() {
    let mut speaker = recipe("Quiet at night");
    let toml = std::fs::read_to_string(speaker.path("speakerd.toml")).unwrap();
    speaker.write("speakerd.toml", toml.replace("1min", "100ms"));
    speaker.set_clock("2027-03-14T03:00:00+01:00");
    speaker.start(&["--simulate"]);

    speaker.call(&["self.audio_speaker.set_volume", "volume=80"]);
    wait_for_volume(&speaker, 20);
}
