//! Seeds that reach nothing would leave the fuzzer at the front dispatcher.

use super::*;

type Target = fn(&[u8]);

#[test]
fn each_dialects_seed_gets_as_far_as_a_call() {
    let seeds: [(Kind, Target, &[u8]); 4] = [
        (
            Kind::Xiaozhi,
            xiaozhi,
            include_bytes!("../../fuzz/seeds/xiaozhi"),
        ),
        (
            Kind::JoyInside,
            joyinside,
            include_bytes!("../../fuzz/seeds/joyinside"),
        ),
        (
            Kind::Envelope,
            envelope,
            include_bytes!("../../fuzz/seeds/envelope"),
        ),
        (
            Kind::Endpoint,
            endpoint,
            include_bytes!("../../fuzz/seeds/endpoint"),
        ),
    ];
    for (kind, target, seed) in seeds {
        assert_eq!(frames(kind, seed), 2, "{kind:?}");
        (0..seed.len())
            .step_by(37)
            .for_each(|cut| target(&seed[cut..]));
    }
}

#[test]
fn a_configuration_that_is_cut_short_is_loaded_or_explained() {
    assert!(load(TOOLS.as_bytes()).is_ok());
    (0..TOOLS.len())
        .step_by(37)
        .for_each(|cut| configuration(&TOOLS.as_bytes()[..cut]));
}

#[test]
fn a_description_that_is_cut_short_is_imported_or_explained() {
    let document = include_bytes!("../../tests/data/thermostat.openapi.yaml");
    (0..document.len())
        .step_by(199)
        .for_each(|cut| import(&document[..cut]));
}

#[test]
fn a_model_that_is_cut_short_is_explained() {
    let tuning = r#"{"probability_cutoff":0.5,"sliding_window_size":2,"feature_step_size":10}"#;
    let files = format!(
        "{{\"wake_word\":\"a\",\"model\":\"model\",\"micro\":{tuning}}}\n\x08\0\0\0TFL3\0\0\0\0"
    );
    (0..=files.len()).for_each(|cut| model(&files.as_bytes()[..cut]));
}
