//! Runs the fuzzer's seeds. One that reaches nothing would leave the fuzzer at the first check.

use super::*;

type Target = fn(&[u8]);

const SEEDS: [(DialectKind, Target, &str); 6] = [
    (
        DialectKind::Realtime,
        realtime,
        include_str!("../../fuzz/seeds/realtime"),
    ),
    (
        DialectKind::Gateway,
        gateway,
        include_str!("../../fuzz/seeds/gateway"),
    ),
    (
        DialectKind::Xiaozhi,
        xiaozhi,
        include_str!("../../fuzz/seeds/xiaozhi"),
    ),
    (
        DialectKind::JoyInside,
        joyinside,
        include_str!("../../fuzz/seeds/joyinside"),
    ),
    (
        DialectKind::Envelope,
        envelope,
        include_str!("../../fuzz/seeds/envelope"),
    ),
    (
        DialectKind::Endpoint,
        endpoint,
        include_str!("../../fuzz/seeds/endpoint"),
    ),
];

#[test]
fn the_seed_for_music_passes() {
    music(include_bytes!("../../tests/fixtures/music/reply.mp3"));
}

#[test]
fn each_dialects_seed_gets_as_far_as_its_two_calls() {
    for (kind, _, seed) in SEEDS {
        assert_eq!(play_script(kind, seed.as_bytes()), 2, "{kind:?}");
    }
}

#[test]
fn frames_that_are_cut_short_cost_the_whole_ones_after_them_nothing() {
    for (kind, target, seed) in SEEDS {
        let mut script = Vec::new();
        for line in seed.lines() {
            if line.starts_with('{') {
                script.extend(&line.as_bytes()[..line.len() / 2]);
                script.push(b'\n');
            }
            script.extend(line.bytes());
            script.push(b'\n');
        }

        target(&script);
        assert_eq!(play_script(kind, &script), 2, "{kind:?}");
    }
}

#[test]
fn home_assistants_seed_is_understood_and_may_be_cut_anywhere() {
    let seed = include_bytes!("../../fuzz/seeds/home_assistant");
    assert_eq!(play_messages(seed), 9);

    for cut in 0..seed.len() {
        home_assistant(&seed[..cut]);
    }
}

#[test]
fn a_configuration_that_is_cut_between_tools_keeps_those_before_the_cut() {
    let cuts = TOOLS.match_indices("[[tool]]").map(|(start, _)| start);
    for (count, cut) in cuts.chain([TOOLS.len()]).enumerate() {
        assert_eq!(check_configuration(&TOOLS.as_bytes()[..cut]), Some(count));
    }
}

#[test]
fn a_configuration_that_is_cut_inside_a_value_is_refused_with_its_place() {
    for (start, opening) in TOOLS.match_indices("= \"") {
        let cut = &TOOLS.as_bytes()[..start + opening.len()];
        configuration(cut);

        let refusal = load(cut).err().unwrap();
        let line = cut.split(|&byte| byte == b'\n').count();
        assert!(
            refusal.text.contains(&format!("speakerd.toml:{line}:")),
            "{refusal}"
        );
    }
}

#[test]
fn a_description_is_imported_whole_and_refused_before_its_first_operation() {
    let document = include_str!("../../tests/data/thermostat.openapi.yaml");
    let first_operation = document.find("paths:").unwrap();

    assert!(check_import(document.as_bytes()));
    assert!(!check_import(&document.as_bytes()[..first_operation]));
}

#[test]
fn whatever_is_imported_from_a_cut_description_is_a_valid_configuration() {
    let document = include_bytes!("../../tests/data/thermostat.openapi.yaml");
    for cut in (0..document.len()).step_by(199) {
        import(&document[..cut]);
    }
}

#[test]
fn a_model_that_is_cut_short_is_refused() {
    let tuning = r#"{"probability_cutoff":0.5,"sliding_window_size":2,"feature_step_size":10}"#;
    let manifest = format!(r#"{{"wake_word":"a","model":"model","micro":{tuning}}}"#);
    let files = format!("{manifest}\n\x08\0\0\0TFL3\0\0\0\0");

    for cut in 0..=files.len() {
        let files = &files.as_bytes()[..cut];
        model(files);
        assert!(micro_wake_word::Model::load(&write_model(files), None).is_err());
    }
}

#[test]
fn noise_on_a_serial_line_breaks_no_promise() {
    let mut random = fastrand::Rng::with_seed(1);

    for length in [0, 1, 9, 300, 20_000] {
        let noise: Vec<u8> = (0..length).map(|_| random.u8(..5)).collect();
        framing(&noise);
        modbus(&noise[..length.min(300)]);
    }
}

#[test]
fn the_seed_of_a_wav_file_gives_its_samples() {
    let seed = include_bytes!("../../fuzz/seeds/wav");
    assert_eq!(crate::audio::fuzz::read_wav(seed), 32);
    (0..seed.len()).for_each(|cut| wav(&seed[..cut]));
}

#[test]
fn the_seed_of_a_wyoming_server_names_the_word() {
    let seed = include_bytes!("../../fuzz/seeds/wyoming");
    assert_eq!(crate::audio::fuzz::read_events(seed), 1);
    (0..seed.len()).for_each(|cut| wyoming(&seed[..cut]));
}

#[test]
fn the_seed_of_an_improv_client_holds_two_commands() {
    let seed = include_bytes!("../../fuzz/seeds/improv");
    assert_eq!(crate::setup::fuzz_improv(seed), 2);
    (0..seed.len()).for_each(|cut| improv(&seed[..cut]));
}
