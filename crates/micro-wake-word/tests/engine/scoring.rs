//! What a loaded model makes of audio.

use crate::models::{self, FEATURES, Files, MANIFEST, scores, scrambled_bytes};

/// A second of noise that changes its level every 50 ms.
fn noise() -> Vec<i16> {
    let samples = scrambled_bytes(16_000).into_iter().enumerate();
    let sample = |(index, byte)| i16::from(byte as i8) << (index / 800 * 3 % 8);
    samples.map(sample).collect()
}

fn scores_of(manifest: &str, model: &[u8]) -> Vec<f32> {
    scores(Files::new(manifest, model).load().unwrap(), &noise())
}

#[test]
fn state_in_floats_scores_as_state_in_integers_does() {
    let expected = scores_of(MANIFEST, &models::integer_state());
    assert!(expected.iter().any(|&score| score != expected[0]));

    assert_eq!(
        scores_of(MANIFEST, &models::float_state(0.0, FEATURES)),
        expected
    );
}

#[test]
fn the_first_value_of_a_variable_counts_in_the_first_run_only() {
    let from_zero = scores_of(MANIFEST, &models::float_state(0.0, FEATURES));
    let from_twenty = scores_of(MANIFEST, &models::float_state(20.0, FEATURES));

    assert_ne!(from_zero[0], from_twenty[0]);
    assert_eq!(from_zero[1..], from_twenty[1..]);
}

#[test]
fn a_score_is_the_mean_of_the_window() {
    let model = models::integer_state();
    let outputs = scores_of(MANIFEST, &model);
    let means: Vec<f32> = outputs
        .windows(2)
        .map(|two| (two[0] + two[1]) / 2.0)
        .collect();

    let manifest = MANIFEST.replace("window_size\": 1", "window_size\": 2");
    assert_eq!(scores_of(&manifest, &model), means);
}

#[test]
fn a_manifest_of_version_1_takes_a_frame_every_20_ms() {
    let manifest = MANIFEST
        .replace(", \"feature_step_size\": 10", "")
        .replace("window_size", "window_average_size");
    // The first frame takes 30 ms, so a second gives 49. This model takes two at a time.
    assert_eq!(scores_of(&manifest, &models::integer_state()).len(), 24);
}

#[test]
fn a_later_manifest_without_a_step_takes_a_frame_every_10_ms() {
    let manifest = MANIFEST.replace(", \"feature_step_size\": 10", "");
    assert_eq!(scores_of(&manifest, &models::integer_state()).len(), 49);
}
