use std::f64::consts::TAU;
use std::time::{Duration, Instant};

use super::*;

/// Syllables of noise, which can be computed for any moment, and so on either card's clock.
fn babble(time: f64) -> f32 {
    let (knot, t) = ((time * 4000.0) as u64, (time * 4000.0).fract());
    // The first numbers of neighbouring seeds are alike, so each is used as a seed again.
    let [a, b, c] = [0, 1, 2].map(|n| fastrand::Rng::with_seed(knot + n).fork().f64() - 0.5);
    let smooth = a * (1.0 - t).powi(2) / 2.0 + b * (0.5 + t - t * t) + c * t * t / 2.0;
    (smooth * (time * 2.0 * TAU).sin().abs()) as f32
}

/// The loudspeaker's clock runs `speed` times as fast. Gives each frame's start with what plays during it.
fn play(
    frames: usize,
    speed: f64,
    is_speech: bool,
    source: fn(f64) -> f32,
) -> impl Iterator<Item = (f64, Playing)> {
    let ((mut tap, mut reference), start, mut blocks) = (channel(), Instant::now(), 0);
    let (mut random, at) = (fastrand::Rng::with_seed(1), move |seconds| {
        start + Duration::from_secs_f64(seconds)
    });
    (0..frames).map(move |frame| {
        while blocks < frame + 10 {
            let block: Vec<f32> = (0..960)
                .map(|n| source((blocks * 960 + n) as f64 / 48_000.0))
                .collect();
            blocks += 1;
            tap.played(
                &block,
                at(blocks as f64 * 0.02 / speed + 0.0002 * random.f64()),
                is_speech,
            );
        }
        (
            frame as f64 * 0.02,
            reference.during(at((frame + 1) as f64 * 0.02)).unwrap(),
        )
    })
}

fn frame_of(start: f64, sound: impl Fn(f64) -> f32) -> Frame {
    std::array::from_fn(|n| sound(start + n as f64 / 16_000.0))
}

#[test]
fn the_reference_keeps_its_place_on_a_clock_that_drifts() {
    const SPEED: f64 = 1.0003;
    let tone = |time: f64| (TAU * 100.0 * time).sin() as f32;
    let lead = |(start, playing): (f64, Playing)| {
        let along = |turn: f64| -> f32 {
            frame_of(start, |time| tone(time * SPEED + turn / 100.0))
                .iter()
                .zip(playing.samples)
                .map(|(a, b)| a * b)
                .sum()
        };
        f64::from(along(0.25).atan2(along(0.0))) / TAU / 100.0
    };
    let leads: Vec<f64> = play(400, SPEED, true, tone).skip(150).map(lead).collect();
    // Left alone, it would slip by 1.5 ms.
    assert!(
        (leads[249] - leads[0]).abs() < 0.0001,
        "{}",
        leads[249] - leads[0]
    );
}

#[test]
fn speech_of_our_own_is_removed_from_the_first_word_on() {
    let (mut canceller, mut heard, mut left) = (Canceller::new(true), 0.0, 0.0);
    for (start, playing) in play(250, 1.0001, true, babble) {
        let path = |time: f64, delay: f64| babble((time - delay).max(0.0) * 1.0001);
        let echo = frame_of(start, |time| {
            0.5 * path(time, 0.04) - 0.2 * path(time, 0.047)
        });
        heard += energy(&echo);
        left += energy(&canceller.clean(&echo, Some(&playing)).voice);
    }
    assert!(left < heard / 1000.0, "{left} of {heard}");
}

#[test]
fn somebody_who_is_10_db_louder_than_the_echo_gets_through() {
    let (mut canceller, mut said, mut sent) = (Canceller::new(true), 0.0, 0.0);
    for (start, playing) in play(200, 1.0, true, babble) {
        let person = |time: f64| {
            if time > 3.0 {
                babble(time + 100.1)
            } else {
                0.0
            }
        };
        let heard = frame_of(start, |time| {
            0.3 * babble((time - 0.04).max(0.0)) + person(time)
        });
        said += energy(&frame_of(start, person));
        sent += energy(&canceller.clean(&heard, Some(&playing)).voice);
    }
    assert!((0.3..1.2).contains(&(sent / said)), "{sent} of {said}");
}

#[test]
fn a_request_that_is_spoken_over_a_tone_is_not_muted() {
    let (mut canceller, mut said, mut sent) = (Canceller::new(false), 0.0, 0.0);
    for (start, playing) in play(25, 1.0, false, |time| {
        0.2 * (TAU * 660.0 * time).sin() as f32
    }) {
        let request = frame_of(start, babble);
        said += energy(&request);
        sent += energy(&canceller.clean(&request, Some(&playing)).voice);
    }
    assert!((0.8..1.2).contains(&(sent / said)), "{sent} of {said}");
}

#[test]
fn what_a_stop_dropped_is_not_looked_for_in_the_room() {
    let ((mut tap, mut reference), now) = (channel(), Instant::now());
    tap.played(&[0.5; 960], now + Duration::from_millis(30), true);
    assert!(
        reference
            .during(now)
            .is_some_and(|playing| (playing.samples[FRAME / 2] - 0.5).abs() < 0.001)
    );
    tap.interrupted(now);
    assert!(reference.during(now).is_none());
}

/// On some processors, arithmetic on these is so slow that silence would cost more than speech.
fn subnormals_in(canceller: &Canceller) -> usize {
    let state = format!(
        "{:?} {:?} {:?}",
        canceller.echo, canceller.noise, canceller.offset
    );
    state
        .split([' ', ',', '[', ']'])
        .filter(|word| word.parse().is_ok_and(f32::is_subnormal))
        .count()
}

#[test]
fn digital_silence_on_either_side_leaves_no_subnormal_numbers_in_the_filters() {
    let mut canceller = Canceller::new(true);
    for (frame, (start, playing)) in
        play(
            100,
            1.0,
            true,
            |time| if time < 0.5 { babble(time) } else { 0.0 },
        )
        .enumerate()
    {
        canceller.clean(
            &frame_of(start, |time| if time < 0.5 { babble(time) } else { 0.0 }),
            Some(&playing),
        );
        if frame % 20 == 0 {
            assert_eq!(subnormals_in(&canceller), 0, "in frame {frame}");
        }
    }
}
