//! Sound cards with the quirks of real ones.

pub mod stand_in;

use std::f64::consts::TAU;
use std::fs;

use serde_json::{Value, json};
use stand_in::{Card, uplink};

use crate::support::*;

const NO_SOUNDS: &str = "[sounds]\nenabled = false\n";
const LONG_SILENCE: &str = "[conversation]\nsilence = '5min'\n";
/// -40 dBFS.
const AUDIBLE: u16 = 328;

/// A speaker on this card that has begun to listen, and its cloud.
fn listening(card: &Card, toml: &str) -> (Speaker, Peer) {
    let cloud = Cloud::listen();
    let speaker = Speaker::new(&format!("{}{LONG_SILENCE}{toml}", cloud.xiaozhi()));
    write_wav(&speaker.path("prompt.wav"), &speech("How can I help?"));
    let speaker = card.start(speaker);

    let (mut peer, _) = cloud.accept_xiaozhi();
    speaker.ok(&["talk"]);
    peer.next_of("listen");
    (speaker, peer)
}

/// 10 ms at 48 kHz, with a pitch, a peak and an offset for each channel.
fn waves(channels: &[(f64, f64, f64)]) -> Vec<i16> {
    let frame = |n: u32| {
        let time = f64::from(n) / 48_000.0;
        let sample = move |&(hertz, peak, offset): &(f64, f64, f64)| {
            (peak * (TAU * hertz * time).sin() + offset) as i16
        };
        channels.iter().map(sample)
    };
    (0..480).flat_map(frame).collect()
}

/// The usual peak of one pitch in the uplink. A gap on a busy machine does not change it.
fn peak_at(hertz: f64, samples: &[i16]) -> f64 {
    let peak_of = |window: &[i16]| {
        let along = |turn: f64| -> f64 {
            let wave = (0..).map(|n| (TAU * (hertz * f64::from(n) / 16_000.0 + turn)).sin());
            let products = window.iter().zip(wave).map(|(&a, b)| f64::from(a) * b);
            products.sum()
        };
        along(0.0).hypot(along(0.25)) / 160.0
    };

    let mut peaks: Vec<f64> = samples.chunks_exact(320).map(peak_of).collect();
    peaks.sort_by(f64::total_cmp);
    peaks[peaks.len() / 2]
}

fn loudest(samples: &[i16]) -> u16 {
    let magnitudes = samples.iter().map(|sample| sample.unsigned_abs());
    magnitudes.max().unwrap_or(0)
}

/// For how many hundredths of a second a card at 48 kHz has sounded.
fn audible_hundredths(card: &Card) -> usize {
    let is_audible = |window: &&[i16]| loudest(window) > AUDIBLE;
    card.sounded().chunks(480).filter(is_audible).count()
}

#[test]
fn both_directions_ask_a_shared_clock_for_the_same_rate() {
    for rate in [48_000, 44_100, 16_000] {
        let card = Card::new(&format!("highest_rate {rate}"));
        let (speaker, mut peer) = listening(&card, "[audio]");
        uplink(&mut peer, 1);
        eventually(|| {
            (loudest(&card.sounded()) > AUDIBLE)
                .then_some(())
                .ok_or(speaker.log())
        });

        let setups = fs::read_to_string(card.path("setups")).unwrap();
        let rate = rate.to_string();
        assert!(setups.lines().all(|line| line.ends_with(&rate)), "{setups}");
    }
}

#[test]
fn of_an_array_behind_the_plug_layer_only_the_first_channel_is_sent() {
    let card = Card::new("channels 4");
    card.hear(&waves(
        &[300.0, 700.0, 1100.0, 1500.0].map(|hertz| (hertz, 4000.0, 0.0)),
    ));
    let (_speaker, mut peer) = listening(&card, &format!("{NO_SOUNDS}[audio]"));

    let sent = uplink(&mut peer, 1);
    let peaks = [300.0, 700.0, 1100.0].map(|hertz| peak_at(hertz, &sent));
    assert!(
        peaks[0] > 3000.0 && peaks[1] + peaks[2] < 200.0,
        "{peaks:?}"
    );
}

#[test]
fn a_quiet_microphone_with_an_offset_and_opposite_channels_is_heard_with_gain() {
    let card = Card::new("");
    card.hear(&waves(&[(500.0, 400.0, 6000.0), (500.0, -400.0, 6000.0)]));
    let (_speaker, mut peer) = listening(&card, &format!("{NO_SOUNDS}[audio]\ncapture_gain = 20"));

    let peak = peak_at(500.0, &uplink(&mut peer, 1));
    assert!((3400.0..4600.0).contains(&peak), "{peak}");
}

#[test]
fn a_spoken_wake_sound_is_not_sent_as_the_request() {
    let card = Card::new("echo_percent 50");
    let (_speaker, mut peer) = listening(&card, "[sounds]\nwake = 'prompt.wav'\n[audio]");

    let sent = uplink(&mut peer, 2);
    assert!(audible_hundredths(&card) > 50);
    assert!(loudest(&sent) < AUDIBLE, "{}", loudest(&sent));
}

#[test]
fn a_late_loudspeaker_that_swallows_its_start_plays_a_reply_whole_and_unheard() {
    let card = Card::new("echo_percent 50 hidden_delay_ms 300 swallowed_ms 200");
    let audio = "[audio]\nlead_in = '250ms'\noutput_delay = '300ms'";
    let (_speaker, mut peer) = listening(&card, &format!("{NO_SOUNDS}{audio}"));

    peer.send(&json!({ "type": "stt", "text": "beep" }));
    peer.reply(&opus_packets(&tone(0.6)));
    peer.next_of("listen");

    let sent = uplink(&mut peer, 1);
    assert!(
        audible_hundredths(&card) >= 58,
        "{}",
        audible_hundredths(&card)
    );
    assert!(loudest(&sent) < AUDIBLE, "{}", loudest(&sent));
}

#[test]
fn a_microphone_that_turns_to_zeros_is_opened_again() {
    let card = Card::new("");
    card.hear(&waves(&[(500.0, 4000.0, 0.0); 2]));
    let (speaker, mut peer) = listening(&card, &format!("{NO_SOUNDS}[audio]"));
    uplink(&mut peer, 1);

    fs::write(card.path("dead"), "").unwrap();
    let mut wait_until = |is_heard: bool| {
        eventually(|| {
            let peak = peak_at(500.0, &uplink(&mut peer, 1));
            ((peak > 3000.0) == is_heard)
                .then_some(())
                .ok_or(peak.to_string())
        });
    };
    wait_until(false);
    wait_until(true);
    assert!(!speaker.log().contains("microphone"), "{}", speaker.log());
}

#[test]
fn a_microphone_that_stays_slow_is_reported_until_it_recovers() {
    let card = Card::new("");
    fs::write(card.path("slow"), "").unwrap();
    let (speaker, _peer) = listening(&card, &format!("{NO_SOUNDS}[audio]"));

    let log = speaker.wait_for_log("% of its rate");
    assert!(log.contains("default runs at"), "{log}");

    fs::remove_file(card.path("slow")).unwrap();
    speaker.wait_for("/audio/capture/error", Value::Null);
}
