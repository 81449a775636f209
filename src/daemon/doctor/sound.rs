//! Listens to the room, plays a tone, and listens for that. Only levels are kept.

use std::f64::consts::TAU;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::{Finding, Patient};
use crate::audio::{AudioDevice, Capture, Channel, MIX_RATE, Packet, Playback, UPLINK_RATE};
use crate::system::Lock;

const TONE_HERTZ: f64 = 1000.0;
/// A quarter of full scale.
const TONE_PEAK: f64 = 8192.0;
/// 50 ms, and a whole number of the tone's cycles.
const WINDOW: usize = UPLINK_RATE as usize / 20;
const TONE_WINDOWS: usize = 20;
const ROOM_WINDOWS: usize = 20;
/// The tone, and as long again for the cards to start and for their delay.
const PICKUP_WINDOWS: usize = 2 * TONE_WINDOWS;
/// Longer than a card takes to count as stalled.
const STALL: Duration = Duration::from_secs(4);

const FLOOR: f64 = -120.0;
/// A working microphone's own hiss is above this, which is less than one step of 16 bits.
const DEAD: f64 = -96.0;
const OVERDRIVEN: f64 = -6.0;
const QUIETEST_PICKUP: f64 = -70.0;
const PICKUP_ABOVE_ROOM: f64 = 15.0;

const FIX_CARD: &str = "Compare the name under [audio] with `speakerd devices`. If the card is busy, stop what holds it, or share it through dmix or dsnoop.";

pub async fn check(
    patient: &Patient<'_>,
    capture: &Capture,
    playback: &Playback,
    wants_pickup: bool,
) -> Vec<Finding> {
    let audio = &patient.settings.audio;
    let deaf = match patient.voice.locked().muted {
        _ if audio.capture == AudioDevice::None => {
            Some("there is no microphone: capture = \"none\"")
        }
        true => Some("the microphone is muted"),
        false => None,
    };
    let room = if deaf.is_none() {
        record(capture, ROOM_WINDOWS).await
    } else {
        None
    };
    let (mut with_tone, started) = (None, Instant::now());
    if audio.playback != AudioDevice::None {
        playback.play(Channel::Tone, tone());
        if room.is_some() {
            with_tone = record(capture, PICKUP_WINDOWS).await;
        }
    }
    let pickup = match (
        &audio.capture,
        &audio.playback,
        room.as_deref().zip(with_tone.as_deref()),
    ) {
        _ if !wants_pickup => Finding::skip("pickup", "as asked"),
        _ if patient.settings.conversation.hardware_cancels_echo => {
            Finding::skip("pickup", "the card cancels its own echo")
        }
        (AudioDevice::Alsa(_), AudioDevice::Alsa(_), Some((room, with_tone))) => {
            pickup(room, with_tone)
        }
        _ => Finding::skip(
            "pickup",
            "it takes a working microphone and loudspeaker, each on a sound card",
        ),
    };
    if audio.playback != AudioDevice::None && pickup.result != super::Verdict::Pass {
        sleep_until(started + STALL).await;
    }
    let health = patient.voice.locked().clone();
    let loudspeaker = match (&audio.playback, &health.playback_error) {
        (AudioDevice::None, _) => {
            Finding::skip("loudspeaker", "there is none: playback = \"none\"")
        }
        (_, Some(error)) => Finding::fail("loudspeaker", error, FIX_CARD),
        (_, None) => Finding::pass("loudspeaker", "it took a tone of one second"),
    };
    let microphone = match (deaf, room) {
        (Some(reason), _) => Finding::skip("microphone", reason),
        (_, Some(room)) => microphone(&room, with_tone.as_deref().unwrap_or_default()),
        (_, None) => Finding::fail(
            "microphone",
            health.capture_error.unwrap_or("it gave no audio".into()),
            FIX_CARD,
        ),
    };
    let pickup = if health.playback_error.is_some() {
        Finding::skip("pickup", "the loudspeaker does not work")
    } else {
        pickup
    };
    vec![loudspeaker, microphone, pickup]
}

/// `None` if the card does not deliver that much.
async fn record(capture: &Capture, windows: usize) -> Option<Vec<f32>> {
    let (mut blocks, mut samples) = (capture.monitor(), Vec::new());
    while samples.len() < windows * WINDOW {
        samples.extend(timeout(STALL, blocks.recv()).await.ok()??);
    }
    Some(samples)
}

/// It fades in and out, so that it does not click.
fn tone() -> Packet {
    let length = MIX_RATE as usize * TONE_WINDOWS / 20;
    let sample = |n: usize| {
        let fade = (n.min(length - n) as f64 / f64::from(MIX_RATE / 100)).min(1.0);
        (TONE_PEAK * fade * (TAU * TONE_HERTZ * n as f64 / f64::from(MIX_RATE)).sin()) as i16
    };
    Packet::Pcm {
        rate: MIX_RATE,
        samples: (0..length).map(sample).collect(),
    }
}

fn microphone(room: &[f32], with_tone: &[f32]) -> Finding {
    let level = nth_loudest(room, ROOM_WINDOWS / 2, power);
    // One with a noise gate is silent in a quiet room, and still hears the tone.
    let best = nth_loudest(room, ROOM_WINDOWS / 4, power).max(nth_loudest(
        with_tone,
        TONE_WINDOWS / 2,
        power,
    ));
    let finding = if best < DEAD {
        let fix = "Raise and unmute the capture controls in alsamixer, check the wiring, or try another `capture_channel`.";
        Finding::fail("microphone", "it gives only silence", fix)
    } else if level > OVERDRIVEN {
        Finding::fail(
            "microphone",
            format!("it is overdriven, at {level} dBFS"),
            "Lower the capture gain in alsamixer.",
        )
    } else {
        Finding::pass("microphone", format!("the room is at {level} dBFS"))
    };
    Finding {
        dbfs: Some(level),
        ..finding
    }
}

/// The tone must stand out for half of its length, which a knock or a word does not.
fn pickup(room: &[f32], with_tone: &[f32]) -> Finding {
    let before = nth_loudest(room, ROOM_WINDOWS / 2, tone_power);
    let level = nth_loudest(with_tone, TONE_WINDOWS / 2, tone_power);
    let finding = if level >= QUIETEST_PICKUP.max(before + PICKUP_ABOVE_ROOM) {
        Finding::pass(
            "pickup",
            format!("the microphone hears the tone at {level} dBFS"),
        )
    } else {
        let fix = "Raise and unmute the volume, and check the loudspeaker's wires. With headphones, use --skip pickup.";
        Finding::fail("pickup", "the microphone does not hear the tone", fix)
    };
    Finding {
        dbfs: Some(level),
        ..finding
    }
}

/// In decibels below a full-scale sine wave.
fn nth_loudest(samples: &[f32], n: usize, measure: fn(&[f32]) -> f64) -> f64 {
    let mut powers: Vec<f64> = samples.chunks_exact(WINDOW).map(measure).collect();
    powers.sort_by(|a, b| b.total_cmp(a));
    powers.get(n).map_or(FLOOR, |power| {
        ((100.0 * (2.0 * power).log10()).round() / 10.0 + 0.0).max(FLOOR)
    })
}

/// Without the constant part, which a dead microphone may well have.
fn power(window: &[f32]) -> f64 {
    let mean = window.iter().copied().map(f64::from).sum::<f64>() / WINDOW as f64;
    window
        .iter()
        .map(|&sample| (f64::from(sample) - mean).powi(2))
        .sum::<f64>()
        / WINDOW as f64
}

fn tone_power(window: &[f32]) -> f64 {
    let along = |wave: fn(f64) -> f64| {
        let phases = (0..).map(|n| TAU * TONE_HERTZ * f64::from(n) / f64::from(UPLINK_RATE));
        window
            .iter()
            .zip(phases)
            .map(|(&sample, phase)| f64::from(sample) * wave(phase))
            .sum::<f64>()
            / WINDOW as f64
    };
    2.0 * (along(f64::sin).powi(2) + along(f64::cos).powi(2))
}

#[cfg(test)]
mod tests {
    use super::super::Verdict::{Fail, Pass};
    use super::*;

    /// Noise with this peak, and a sine wave for the first `tone` windows.
    fn sound(noise: f32, tone: usize, hertz: f32, peak: f32) -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(tone as u64);
        let sine = |n: usize| {
            if n < tone * WINDOW {
                peak * (std::f32::consts::TAU * hertz * n as f32 / 16_000.0).sin()
            } else {
                0.0
            }
        };
        (0..PICKUP_WINDOWS * WINDOW)
            .map(|n| noise * (2.0 * random.f32() - 1.0) + sine(n))
            .collect()
    }

    #[test]
    fn the_tone_is_told_from_noise_from_another_pitch_and_from_a_beep() {
        let room = sound(0.01, 0, 0.0, 0.0);
        let heard = pickup(&room, &sound(0.01, 20, 1000.0, 0.01));
        assert_eq!(
            (heard.result, heard.dbfs.map(f64::round)),
            (Pass, Some(-40.0))
        );
        for other in [
            sound(0.02, 0, 0.0, 0.0),
            sound(0.01, 20, 440.0, 0.1),
            sound(0.01, 5, 1000.0, 0.5),
        ] {
            assert_eq!(pickup(&room, &other).result, Fail);
        }
        let whine = sound(0.01, 40, 1000.0, 0.1);
        assert_eq!(pickup(&whine, &whine).result, Fail);
    }

    #[test]
    fn a_microphone_fails_when_it_is_stuck_or_overdriven() {
        let verdicts = [
            vec![0.25; 16_000],
            sound(0.001, 0, 0.0, 0.0),
            sound(1.0, 0, 0.0, 0.0),
        ]
        .map(|room| microphone(&room, &[]).result);
        assert_eq!(verdicts, [Fail, Pass, Fail]);
    }
}
