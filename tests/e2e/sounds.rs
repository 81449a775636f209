//! The tones, their replacements, and `play`, as they come out of the loudspeaker.

use crate::support::*;

const PLAY: &str = r#"
    [audio]
    capture = "none"
    playback.wav = "out.wav"
    [[tool]]
    name = "play"
    description = "d"
    params.sound.type = "string"
    steps = [{ device = "speaker", play = "sounds/{{ sound }}.wav" }]
"#;

/// With no cloud, `talk` is answered by the sound `offline`.
fn speaker_with(sounds: &str) -> Speaker {
    let mut speaker = Speaker::new(&format!("[sounds]\n{sounds}\n{PLAY}"));
    speaker.write("sounds/text.wav", "This is no sound.");
    write_wav(&speaker.path("sounds/beep.wav"), &tone(0.5));

    // As a program writes it to a pipe: with lengths that say nothing.
    let mut streamed = std::fs::read(speaker.path("sounds/beep.wav")).unwrap();
    streamed[4..8].fill(0xff);
    streamed[40..44].fill(0);
    speaker.write("sounds/streamed.wav", streamed);

    speaker.start(&[]);
    speaker
}

/// Waits until half a second of the tone is over, and checks that nothing else was played.
#[track_caller]
fn assert_only_a_beep(speaker: &Speaker) {
    let played = eventually(|| {
        let played = read_wav(&speaker.path("out.wav"));
        let last_loud = played
            .iter()
            .rposition(|sample| sample.unsigned_abs() > 1000);
        last_loud
            .filter(|last| played.len() > last + 400)
            .map(|_| played)
            .ok_or_else(|| speaker.log())
    });
    assert_unbroken(&played, 0.5);
}

#[test]
fn a_file_replaces_a_tone() {
    let speaker = speaker_with("offline = 'sounds/beep.wav'");
    speaker.fails(1, &["talk"]);
    assert_only_a_beep(&speaker);
}

#[test]
fn a_file_with_wrong_lengths_plays_to_its_end() {
    let speaker = speaker_with("");
    assert_eq!(speaker.call(&["play", "sound=streamed"])["ok"], true);
    assert_only_a_beep(&speaker);
}

#[test]
fn a_tone_that_is_off_is_silent_and_play_takes_only_a_sound_from_its_folder() {
    let speaker = speaker_with("offline = false");
    speaker.fails(1, &["talk"]);
    for (sound, code) in [
        ("../sounds/beep", "invalid_arguments"),
        ("absent", "failed"),
        ("text", "failed"),
    ] {
        assert_eq!(
            speaker.call(&["play", &format!("sound={sound}")])["code"],
            code,
            "{sound}"
        );
    }
    assert_eq!(speaker.call(&["play", "sound=beep"])["ok"], true);
    assert_only_a_beep(&speaker);
}

#[test]
fn a_file_that_cannot_be_read_is_reported_and_gives_way_to_the_tone() {
    let speaker = speaker_with("offline = 'sounds/text.wav'");
    speaker.wait_for_log("text.wav");
    speaker.fails(1, &["talk"]);
    eventually(|| {
        read_wav(&speaker.path("out.wav"))
            .into_iter()
            .find(|&sample| sample > 1000)
            .ok_or(speaker.log())
    });
}

#[test]
fn doctor_warns_of_a_sound_file_and_a_synthesiser_that_do_not_work() {
    let sounds = "wake = 'sounds/beep.wav'\ndone = 'sounds/text.wav'\n[speech]\nprogram = 'false'";
    let report = speaker_with(sounds).run(&["doctor", "--json", "--skip", "network"]);
    let report: serde_json::Value = serde_json::from_slice(&report.stdout).unwrap();

    let result_of = |name: &str| {
        let mut checks = report["checks"].as_array().unwrap().iter();
        checks.find(|check| check["check"] == name).unwrap()["result"].clone()
    };
    let results = ["sounds.wake", "sounds.done", "speech"].map(result_of);
    assert_eq!(results, ["pass", "warn", "warn"]);
}

#[test]
fn status_shows_a_missing_sound_file_and_a_failing_synthesiser() {
    let toml = "sounds.alarm = 'absent.wav'\nspeech.program = 'no-such-program'";
    let speaker = Speaker::running(toml);
    speaker.ok(&["say", "Hello"]);

    eventually(|| {
        let shown = speaker.ok(&["status"]);
        let has_both = shown.contains("absent.wav") && shown.contains("no-such-program");
        if has_both { Ok(()) } else { Err(shown) }
    });
}
