//! The engine against pymicro-wakeword, and the detector on the models that come with that.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use micro_wake_word::{Model, WakeDetector};

use crate::models::{self, Files, MANIFEST, scores};

/// A second and a half.
const PAUSE_SAMPLES: usize = 24_000;

/// Runs `tests/wake/makers.py`, and gives what it prints.
fn makers(arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/wake");
    let mut child = Command::new(folder.join("python"))
        .arg(folder.join("makers.py"))
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();

    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "makers.py failed; see its message");
    output.stdout
}

fn samples(bytes: &[u8]) -> Vec<i16> {
    let pairs = bytes.as_chunks().0;
    pairs.iter().copied().map(i16::from_le_bytes).collect()
}

fn published_manifest(name: &str) -> PathBuf {
    let folder = String::from_utf8(makers(&["models"], &[])).unwrap();
    Path::new(&folder).join(name).with_extension("json")
}

fn assert_same_scores(name: &str, manifest: &Path, audio: &[u8]) {
    let printed = makers(&["score", manifest.to_str().unwrap()], audio);
    let theirs: Vec<f32> = serde_json::from_slice(&printed).unwrap();
    let varies = theirs.iter().any(|score| (score - theirs[0]).abs() > 0.1);
    assert!(varies, "{name} gives one score for everything");

    let ours = scores(Model::load(manifest, None).unwrap(), &samples(audio));
    assert_eq!(ours.len(), theirs.len(), "{name}");
    let differs = |(ours, theirs): &(&f32, &f32)| (*ours - *theirs).abs() > 1e-6;
    assert_eq!(
        ours.iter().zip(&theirs).filter(differs).count(),
        0,
        "{name}"
    );
}

/// Speech between two pauses.
fn say(text: &str) -> Vec<f32> {
    let pause = vec![0; PAUSE_SAMPLES];
    let audio = [pause.clone(), samples(&makers(&["say", text], &[])), pause].concat();
    audio
        .into_iter()
        .map(|sample| f32::from(sample) / 32768.0)
        .collect()
}

/// A detector for these published models.
fn detector_of(names: &[&str]) -> WakeDetector {
    let mut detector = WakeDetector::default();
    for name in names {
        detector.add(Model::load(&published_manifest(name), None).unwrap());
    }
    detector
}

/// The words that are detected in `heard`, while the loudspeaker sounds `played`.
fn words_in(detector: &mut WakeDetector, heard: &[f32], played: &[f32]) -> Vec<usize> {
    let mut played = played.as_chunks::<320>().0.iter();
    let frames = heard.as_chunks().0.iter();
    frames
        .filter_map(|frame| detector.hear(frame, played.next()))
        .collect()
}

/// How often "okay nabu" is detected.
fn detections(heard: &[f32], played: &[f32]) -> usize {
    words_in(&mut detector_of(&["okay_nabu"]), heard, played).len()
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn the_published_models_score_as_in_the_makers_engine() {
    let audio = makers(&["trial"], &[]);
    for name in ["okay_nabu", "alexa", "hey_jarvis", "hey_mycroft"] {
        assert_same_scores(name, &published_manifest(name), &audio);
    }
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn every_kind_of_model_scores_as_in_the_makers_engine() {
    let audio = makers(&["trial"], &[]);
    for (name, model) in models::all() {
        assert_same_scores(name, &Files::new(MANIFEST, &model).manifest(), &audio);
    }
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn each_spoken_word_is_detected_once() {
    assert_eq!(detections(&say("okay nabu").repeat(2), &[]), 2);
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn other_speech_is_not_detected() {
    assert_eq!(detections(&say("the weather is fine"), &[]), 0);
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn the_word_is_detected_while_the_loudspeaker_says_something_else() {
    assert_eq!(
        detections(&say("okay nabu"), &say("the weather is fine")),
        1
    );
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn the_word_is_ignored_when_the_loudspeaker_said_it() {
    let word = say("okay nabu");
    // The loudspeaker stops with the last sound of the word, whose echo comes 200 ms late.
    let played = &word[3200..word.len() - PAUSE_SAMPLES];
    assert_eq!(detections(&word, played), 0);
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn several_words_are_told_apart() {
    let heard = [say("okay nabu"), say("alexa"), say("okay nabu")].concat();
    let mut detector = detector_of(&["alexa", "okay_nabu"]);
    assert_eq!(words_in(&mut detector, &heard, &[]), [1, 0, 1]);
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn a_word_is_detected_only_while_it_is_on() {
    let heard = [say("okay nabu"), say("alexa")].concat();
    let mut detector = detector_of(&["alexa", "okay_nabu"]);

    detector.set_active(0, false);
    assert_eq!(words_in(&mut detector, &heard, &[]), [1]);
    detector.set_active(0, true);
    assert_eq!(words_in(&mut detector, &heard, &[]), [1, 0]);
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn a_removed_word_is_not_detected_and_the_next_takes_its_number() {
    let heard = [say("okay nabu"), say("alexa")].concat();
    let mut detector = detector_of(&["alexa", "okay_nabu"]);

    detector.remove(0);
    assert_eq!(words_in(&mut detector, &heard, &[]), [0]);
    assert!(words_in(&mut detector, &say("alexa"), &[]).is_empty());
}

#[test]
#[ignore = "needs pymicro-wakeword; run `make test`"]
fn a_word_is_not_detected_under_a_cutoff_that_no_score_passes() {
    let mut detector = detector_of(&["alexa"]);

    detector.set_cutoff(0, 1.0);
    assert!(words_in(&mut detector, &say("alexa"), &[]).is_empty());
}
