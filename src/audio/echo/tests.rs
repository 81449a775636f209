use std::f64::consts::TAU;
use std::time::{Duration, Instant};

use super::*;
use crate::audio::format::{BLOCK, FRAME, Frame};

const SPEECH: Content = Content {
    has_speech: true,
    has_music: false,
    has_tone: false,
};
const TONE: Content = Content {
    has_speech: false,
    has_music: false,
    has_tone: true,
};

/// Syllables of noise, which can be computed for any moment, and so on either card's clock.
fn babble(time: f64) -> f32 {
    let knot = (time * 4000.0) as u64;
    let t = (time * 4000.0).fract();

    // The first numbers of neighbouring seeds are alike, so each is used as a seed again.
    let [a, b, c] = [0, 1, 2].map(|n| fastrand::Rng::with_seed(knot + n).fork().f64() - 0.5);
    let smooth = a * (1.0 - t).powi(2) / 2.0 + b * (0.5 + t - t * t) + c * t * t / 2.0;
    (smooth * (time * 2.0 * TAU).sin().abs()) as f32
}

/// Gives each frame's start with what plays during it. The loudspeaker's clock has this `speed`.
fn play(
    frames: usize,
    speed: f64,
    content: Content,
    source: fn(f64) -> f32,
) -> impl Iterator<Item = (f64, ReferenceFrame)> {
    let (mut writer, mut reference) = channel();
    let mut random = fastrand::Rng::with_seed(1);
    let mut blocks = 0;
    let start = Instant::now();
    let at = move |seconds| start + Duration::from_secs_f64(seconds);

    (0..frames).map(move |frame| {
        let time = frame as f64 * 0.02;
        while blocks < frame + 10 {
            let sample = |n| source((blocks * BLOCK + n) as f64 / 48_000.0);
            let samples: [f32; BLOCK] = std::array::from_fn(sample);
            blocks += 1;
            writer.write(PlayedBlock {
                samples: &samples,
                written_at: at(time),
                heard_until: at(blocks as f64 * 0.02 / speed + 0.0002 * random.f64()),
                content,
            });
        }
        (time, reference.during(at(time + 0.02)).unwrap())
    })
}

fn frame_of(start: f64, sound: impl Fn(f64) -> f32) -> Frame {
    std::array::from_fn(|n| sound(start + n as f64 / 16_000.0))
}

#[test]
fn the_reference_keeps_its_place_on_a_clock_that_drifts() {
    const SPEED: f64 = 1.0003;
    let tone = |time: f64| (TAU * 100.0 * time).sin() as f32;
    let lead = |(start, playing): (f64, ReferenceFrame)| {
        let along = |turn: f64| -> f32 {
            let wave = frame_of(start, |time| tone(time * SPEED + turn / 100.0));
            wave.iter().zip(playing.samples).map(|(a, b)| a * b).sum()
        };
        f64::from(along(0.25).atan2(along(0.0))) / TAU / 100.0
    };

    let leads: Vec<f64> = play(400, SPEED, SPEECH, tone).skip(150).map(lead).collect();
    // Left alone, it would slip by 1.5 ms.
    let slip = leads[249] - leads[0];
    assert!(slip.abs() < 0.0001, "{slip}");
}

#[test]
fn speech_of_our_own_is_never_taken_for_a_person_on_a_clock_that_drifts() {
    let mut canceller = Canceller::default();
    let path = |time: f64, delay: f64| babble((time - delay).max(0.0) * 1.0001);

    for (start, playing) in play(250, 1.0001, SPEECH, babble) {
        let echo = frame_of(start, |time| {
            0.5 * path(time, 0.04) - 0.2 * path(time, 0.047)
        });
        let verdict = canceller.clean(&echo, Some(&playing)).verdict;
        assert_eq!(verdict, Verdict::OnlyEcho, "at {start} s");
    }
}

#[test]
fn the_canceller_leaves_a_request_that_is_spoken_over_a_tone_to_the_mask() {
    let tone = |time: f64| 0.2 * (TAU * 660.0 * time).sin() as f32;
    let mut canceller = Canceller::default();

    for (start, playing) in play(25, 1.0, TONE, tone) {
        let heard = frame_of(start, babble);
        let cleaned = canceller.clean(&heard, Some(&playing));
        assert_eq!(cleaned.voice, heard);
        assert_eq!(cleaned.verdict, Verdict::NoEcho);
    }
}

#[test]
fn a_request_is_not_muted_for_a_reply_from_before_the_microphone_was_closed() {
    let mut canceller = Canceller::default();
    for (start, playing) in play(10, 1.0, SPEECH, babble) {
        canceller.clean(&frame_of(start, babble), Some(&playing));
    }
    canceller.forget_sound();

    let heard = frame_of(5.1, babble);
    let cleaned = canceller.clean(&heard, None);
    assert_eq!(cleaned.voice, heard);
    assert_eq!(cleaned.verdict, Verdict::NoEcho);
}

/// A reference that was given 200 ms of a steady level at `start`.
fn after_a_burst(start: Instant) -> (ReferenceWriter, Reference) {
    let (mut writer, reference) = channel();
    for block in 1..=10 {
        writer.write(PlayedBlock {
            samples: &[0.5; BLOCK],
            written_at: start,
            heard_until: start + Duration::from_millis(20) * block,
            content: SPEECH,
        });
    }
    (writer, reference)
}

fn sounds_at(reference: &mut Reference, start: Instant, milliseconds: u64) -> bool {
    let playing = reference.during(start + Duration::from_millis(milliseconds));
    playing.is_some_and(|playing| (playing.samples[FRAME / 2] - 0.5).abs() < 0.001)
}

#[test]
fn a_stop_ends_the_reference_at_its_own_time_however_late_it_is_read() {
    let start = Instant::now();
    let (mut writer, mut reference) = after_a_burst(start);
    writer.interrupt(start + Duration::from_millis(70));

    assert!(sounds_at(&mut reference, start, 40));
    assert!(!sounds_at(&mut reference, start, 60));
}

#[test]
fn a_delayed_loudspeaker_sounds_on_after_a_stop() {
    let start = Instant::now();
    let (mut writer, mut reference) = after_a_burst(start);
    reference.set_delay(Duration::from_millis(400));
    writer.interrupt(start + Duration::from_millis(100));

    assert!(!sounds_at(&mut reference, start, 100));
    assert!(sounds_at(&mut reference, start, 440));
}

#[test]
fn a_sound_that_began_before_the_microphone_opened_is_known() {
    let start = Instant::now();
    let (_writer, mut reference) = after_a_burst(start);

    reference.skip_to(start + Duration::from_millis(120));
    assert!(sounds_at(&mut reference, start, 140));
}
