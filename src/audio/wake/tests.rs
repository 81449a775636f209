//! The built-in detector, with the models of pymicro-wakeword and against its answers.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::audio::to_float;
use micro_wake_word::{Model, WakeDetector};

fn makers(arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wake");
    let mut python = Command::new(folder.join("python"));
    python
        .arg(folder.join("makers.py"))
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = python.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    output.stdout
}

fn models() -> PathBuf {
    String::from_utf8(makers(&["models"], &[])).unwrap().into()
}

/// Between two silences of a second and a half.
fn say(text: &str) -> Vec<i16> {
    let speech: Vec<i16> = makers(&["say", text], &[])
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(i16::from_le_bytes)
        .collect();
    [&[0; 24_000], &speech[..], &[0; 24_000]].concat()
}

#[test]
fn every_score_is_the_one_that_the_makers_engine_gives() {
    let (bytes, models) = (makers(&["trial"], &[]), models());
    let audio: Vec<i16> = bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(i16::from_le_bytes)
        .collect();
    for name in ["okay_nabu", "alexa", "hey_jarvis", "hey_mycroft"] {
        let manifest = models.join(name).with_extension("json");
        let theirs: Vec<f32> =
            serde_json::from_slice(&makers(&["score", manifest.to_str().unwrap()], &bytes))
                .unwrap();
        let mut model = Model::load(&manifest, None).unwrap();
        let ours: Vec<f32> = audio
            .as_chunks()
            .0
            .iter()
            .filter_map(|step| model.score(step))
            .collect();
        assert!(
            ours.len() == theirs.len() && theirs.iter().any(|&score| score > 0.1),
            "{name}"
        );
        assert_eq!(
            ours.iter()
                .zip(&theirs)
                .position(|(ours, theirs)| (ours - theirs).abs() > 1e-6),
            None,
            "{name}"
        );
    }
}

#[test]
fn a_word_wakes_it_once_unless_the_loudspeaker_said_it() {
    let spotter = WakeDetector::new(Model::load(&models().join("okay_nabu.json"), None).unwrap());
    let [word, other] = ["okay nabu", "the weather is fine"]
        .map(|text| say(text).into_iter().map(to_float).collect::<Vec<_>>());
    let wakes = |heard: &[f32], played: &[f32]| {
        let (mut spotter, mut played) = (spotter.clone(), played.as_chunks::<320>().0.iter());
        heard
            .as_chunks()
            .0
            .iter()
            .filter(|heard| spotter.hear(heard, played.next()))
            .count()
    };
    assert_eq!(
        (
            wakes(&word.repeat(2), &[]),
            wakes(&other, &[]),
            wakes(&word, &other)
        ),
        (2, 0, 1)
    );
    // The loudspeaker stops with the last sound of the word, whose echo comes 200 ms late.
    assert_eq!(wakes(&word, &word[3200..word.len() - 24_000]), 0);
}

#[test]
fn a_manifest_as_an_editor_saves_it_loads_and_a_wrong_one_is_refused_with_the_cause() {
    let (folder, models) = (tempfile::tempdir().unwrap(), models());
    let (path, text) = (
        folder.path().join("word.json"),
        std::fs::read_to_string(models.join("alexa.json")).unwrap(),
    );
    std::fs::copy(
        models.join("alexa.tflite"),
        folder.path().join("alexa.tflite"),
    )
    .unwrap();
    let load = |text: String| {
        std::fs::write(&path, text)
            .map(|()| Model::load(&path, None))
            .unwrap()
    };
    assert_eq!(
        load(format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")))
            .unwrap()
            .phrase,
        "Alexa"
    );
    let mistakes = [
        ("alexa.tflite", "gone.tflite", "gone.tflite: No such file"),
        ("alexa.tflite", "word.json", "not a TensorFlow Lite model"),
        ("alexa.tflite", "/dev/zero", "4 MiB"),
        ("\"micro\":", "\"macro\":", "missing field `micro`"),
        ("size\": 10", "size\": 20", "version 2"),
        ("size\": 5", "size\": 0", "sliding_window_size"),
        ("0.9", "90", "probability_cutoff"),
    ];
    for (right, wrong, cause) in mistakes {
        let error = load(text.replace(right, wrong)).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
    assert!(
        Model::load(&models.join("alexa.tflite"), None)
            .err()
            .unwrap()
            .contains("name its manifest")
    );
}

#[test]
fn a_damaged_model_is_refused_or_runs_but_never_panics() {
    let (folder, models, mut random) = (
        tempfile::tempdir().unwrap(),
        models(),
        fastrand::Rng::with_seed(1),
    );
    let (manifest, whole) = (
        folder.path().join("word.json"),
        std::fs::read(models.join("okay_nabu.tflite")).unwrap(),
    );
    std::fs::copy(models.join("okay_nabu.json"), &manifest).unwrap();
    let mut refused = 0;
    for round in 0..300 {
        let mut file = whole[..if round % 10 == 0 {
            random.usize(..whole.len())
        } else {
            whole.len()
        }]
            .to_vec();
        // The small numbers are the shapes, indices and offsets.
        let small: Vec<usize> = (0..file.len() / 4)
            .map(|word| 4 * word)
            .filter(|&at| file[at + 1..at + 4] == [0; 3])
            .collect();
        for at in random.choose_multiple(small, 4) {
            file[at..at + 4].copy_from_slice(
                &[0, 1, 2, -1, i32::MAX, i32::MIN, random.i32(0..130)][random.usize(..7)]
                    .to_le_bytes(),
            );
        }
        std::fs::write(folder.path().join("okay_nabu.tflite"), file).unwrap();
        match Model::load(&manifest, None) {
            Ok(mut model) => (0..6).for_each(|_| _ = model.score(&[1000; 160])),
            Err(_) => refused += 1,
        }
    }
    assert!((100..300).contains(&refused), "{refused}");
}
