//! What loads, and the reason for what does not.

use micro_wake_word::{Cause, Model, Unsupported};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::models::{self, FEATURES, Files, MANIFEST, finish, scores};
use crate::writer::{Op, Type, Writer};

fn refusal(manifest: &str, model: &[u8]) -> Cause {
    Files::new(manifest, model).load().err().unwrap().cause
}

fn unsupported(model: &[u8]) -> Unsupported {
    match refusal(MANIFEST, model) {
        Cause::Unsupported(what) => what,
        other => panic!("refused because {other}"),
    }
}

/// A model whose features go through these operators, each with an output of the given type.
fn chain(operators: &[(Op, Type)]) -> Vec<u8> {
    let mut writer = Writer::default();
    let input = writer.tensor(&[1, 1, 40], FEATURES);
    let mut last = input;
    for &(op, kind) in operators {
        last = writer.apply(op, &[last], &[], (&[1, 1, 40], kind));
    }
    finish(writer, input, last, 40)
}

#[test]
fn every_kind_of_model_loads() {
    for (name, model) in models::all() {
        let error = Files::new(MANIFEST, &model).load().err();
        assert!(error.is_none(), "{name}: {error:?}");
    }
}

#[test]
fn a_manifest_loads_as_a_windows_editor_saves_it() {
    let manifest = format!("\u{feff}{}\r\n", MANIFEST.replace('\n', "\r\n"));
    let model = Files::new(&manifest, &models::integer_state()).load();
    assert_eq!(model.unwrap().phrase, "Test");
}

#[test]
fn a_wrong_manifest_is_refused_with_the_cause() {
    let mistakes = [
        ("word.tflite", "gone.tflite", "gone.tflite: No such file"),
        ("word.tflite", "word.json", "not a TensorFlow Lite model"),
        ("word.tflite", "/dev/zero", "4 MiB"),
        ("word.tflite", "https://models.example/a.tflite", "is a URL"),
        ("\"micro\":", "\"macro\":", "missing field `micro`"),
        ("\"micro\",", "\"openWakeWord\",", "needs a Wyoming server"),
        (
            "step_size\": 10",
            "step_size\": 15",
            "feature_step_size is 15",
        ),
        (
            "window_size\": 1",
            "window_size\": 0",
            "sliding_window_size",
        ),
        ("0.9", "90", "probability_cutoff"),
    ];
    for (right, wrong, cause) in mistakes {
        let files = Files::new(&MANIFEST.replace(right, wrong), &models::integer_state());
        let message = files.load().err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_model_named_in_place_of_its_manifest_is_recognised() {
    let files = Files::new(MANIFEST, &models::integer_state());
    let error = Model::load(&files.manifest().with_extension("tflite"), None).err();
    assert!(matches!(
        error.unwrap().cause,
        Cause::ModelInPlaceOfManifest
    ));
}

#[test]
fn an_unsupported_operator_is_named() {
    let model = chain(&[(Op::TANH, FEATURES)]);
    assert_eq!(unsupported(&model), Unsupported::Operator("TANH".into()));
}

#[test]
fn an_unsupported_type_is_named() {
    let model = chain(&[(Op::QUANTIZE, Type::Int16(0.001, 0))]);
    assert_eq!(
        unsupported(&model),
        Unsupported::ElementType("INT16".into())
    );
}

#[test]
fn arithmetic_on_floats_is_unsupported() {
    let model = chain(&[
        (Op::DEQUANTIZE, Type::Float32),
        (Op::LOGISTIC, Type::Float32),
    ]);
    assert_eq!(unsupported(&model), Unsupported::FloatArithmetic);
}

#[test]
fn a_padded_window_is_unsupported() {
    const SAME: i32 = 0;
    let mut writer = Writer::default();
    let (input, column) = models::frames_as_column(&mut writer);
    let pooled = (&[1, 5, 1, 40][..], FEATURES);
    let pooled = writer.apply(Op::MAX_POOL, &[column], &[SAME, 1, 1, 1, 3], pooled);

    assert_eq!(
        unsupported(&finish(writer, input, pooled, 200)),
        Unsupported::Padding
    );
}

#[test]
fn a_model_that_takes_floats_is_called_not_quantised() {
    let mut writer = Writer::default();
    let input = writer.tensor(&[1, 1, 40], Type::Float32);
    let model = finish(writer, input, input, 40);
    assert!(matches!(refusal(MANIFEST, &model), Cause::NotQuantised));
}

#[test]
fn a_model_of_other_features_is_called_so() {
    let mut writer = Writer::default();
    let input = writer.tensor(&[1, 16, 96], Type::Float32);
    let model = finish(writer, input, input, 16 * 96);
    assert!(matches!(refusal(MANIFEST, &model), Cause::WrongInterface));
}

#[test]
fn a_model_that_costs_too_much_is_refused() {
    let model = chain(&[(Op::QUANTIZE, FEATURES); 5000]);
    assert!(matches!(refusal(MANIFEST, &model), Cause::TooMuchWork));
}

#[test]
fn a_truncated_model_is_damaged() {
    let model = models::integer_state();
    assert!(matches!(
        refusal(MANIFEST, &model[..model.len() / 2]),
        Cause::Damaged
    ));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_model_is_refused_or_runs_and_never_panics(
        which: Index,
        damage in prop::collection::vec(
            (any::<Index>(), select(&[0, 1, 2, 3, 9, 40, 143, -1, i32::MAX, i32::MIN])),
            1..3,
        ),
    ) {
        let mut file = which.get(&models::all()).1.clone();
        // The small numbers are the shapes, the indices and the options.
        let words = file.as_chunks_mut::<4>().0;
        let is_small = |&index: &usize| (1..200).contains(&i32::from_le_bytes(words[index]));
        let small: Vec<usize> = (0..words.len()).filter(is_small).collect();
        for (place, value) in damage {
            words[*place.get(&small)] = i32::to_le_bytes(value);
        }

        if let Ok(model) = Files::new(MANIFEST, &file).load() {
            prop_assert!(!scores(model, &[1000; 8000]).iter().any(|score| score.is_nan()));
        }
    }
}
