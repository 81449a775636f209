//! The checks of audio. They listen to the room, play a tone, and listen for that. Only levels
//! are kept.

use std::f64::consts::TAU;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::{DoctorContext, Finding, Verdict};
use crate::audio::{
    AudioDevice, Capture, MIX_RATE, Packet, Playback, Role, Sounds, Synthesiser, UPLINK_RATE,
};
use crate::system::{Blocking, Lock};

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
const DISK_TIMEOUT: Duration = Duration::from_secs(20);

/// Levels are in dBFS.
const FLOOR: f64 = -120.0;
/// A working microphone's own hiss is above this, which is less than one step of 16 bits.
const DEAD: f64 = -96.0;
const OVERDRIVEN: f64 = -6.0;
const QUIETEST_PICKUP: f64 = -70.0;
const PICKUP_ABOVE_ROOM: f64 = 15.0;

const FIX_SOUND: &str = "Correct the path under [sounds], and let the service read the WAV file.";
const FIX_CARD: &str = "Compare the name under [audio] with `speakerd devices`. If the card is \
                        busy, stop what holds it, or share it through dmix or dsnoop.";

/// What the microphone gave. Each is `None` if it was not asked, or did not deliver.
struct Recordings {
    room: Option<Vec<f32>>,
    with_tone: Option<Vec<f32>>,
}

/// Checks the loudspeaker, the microphone, and that the one is heard by the other.
pub async fn check(
    context: &DoctorContext<'_>,
    capture: &Capture,
    playback: &Playback,
    wants_pickup: bool,
) -> Vec<Finding> {
    let audio = &context.settings.audio;
    let has_loudspeaker = audio.playback != AudioDevice::None;
    let no_microphone = why_no_microphone(context);

    let mut recordings = Recordings {
        room: None,
        with_tone: None,
    };
    if no_microphone.is_none() {
        recordings.room = record(capture, ROOM_WINDOWS).await;
    }

    let tone_due = Instant::now() + audio.lead_in + audio.output_delay;
    if has_loudspeaker {
        playback.play(Role::Tone, tone());
    }
    if has_loudspeaker && recordings.room.is_some() {
        sleep_until(tone_due).await;
        recordings.with_tone = record(capture, PICKUP_WINDOWS).await;
    }

    let mut pickup = judge_pickup(context, &recordings, wants_pickup);
    if has_loudspeaker && pickup.result != Verdict::Pass {
        sleep_until(tone_due + STALL).await;
    }

    let health = context.voice.locked().clone();
    if health.playback_error.is_some() {
        pickup = Finding::skip("pickup", "the loudspeaker does not work");
    }
    let microphone = match no_microphone {
        Some(reason) => Finding::skip("microphone", reason),
        None => judge_microphone(&recordings, health.capture_error),
    };
    let loudspeaker = judge_loudspeaker(has_loudspeaker, health.playback_error);
    vec![loudspeaker, microphone, pickup]
}

/// Checks that the synthesiser speaks and that each sound's file can be read. Nothing is played.
pub async fn check_speech_and_sounds(synthesiser: &Synthesiser, sounds: &Sounds) -> Vec<Finding> {
    let disk = Blocking::new(());
    let speech = match synthesiser.speak("1 2 3", &disk).await {
        Ok(_) => Finding::pass("speech", "the synthesiser speaks"),
        Err(error) => Finding::warn(
            "speech",
            format!("{error}; a tone plays in place of speech"),
            "Install espeak-ng, or correct `program` and `args` under [speech].",
        ),
    };

    let sounds = sounds.clone();
    let read = timeout(DISK_TIMEOUT, disk.run(move |()| sounds.check_files())).await;
    let Ok(Ok(files)) = read else {
        let detail = "reading the files under [sounds] did not end";
        return vec![speech, Finding::warn("sounds", detail, FIX_SOUND)];
    };

    let mut findings = vec![speech];
    for (key, duration) in files {
        let check = format!("sounds.{key}");
        findings.push(match duration {
            Ok(duration) => Finding::pass(&check, format!("its file plays for {duration:.1?}")),
            Err(error) => {
                let detail = format!("{error}; the built-in chime plays in its place");
                Finding::warn(&check, detail, FIX_SOUND)
            }
        });
    }
    findings
}

fn why_no_microphone(context: &DoctorContext<'_>) -> Option<&'static str> {
    if context.settings.audio.capture == AudioDevice::None {
        Some("there is no microphone: capture = \"none\"")
    } else if context.voice.locked().muted {
        Some("the microphone is muted")
    } else {
        None
    }
}

fn judge_loudspeaker(has_loudspeaker: bool, error: Option<String>) -> Finding {
    match error {
        _ if !has_loudspeaker => Finding::skip("loudspeaker", "there is none: playback = \"none\""),
        Some(error) => Finding::fail("loudspeaker", error, FIX_CARD),
        None => Finding::pass("loudspeaker", "it took a tone of one second"),
    }
}

fn judge_microphone(recordings: &Recordings, error: Option<String>) -> Finding {
    let with_tone = recordings.with_tone.as_deref().unwrap_or_default();
    match (error, &recordings.room) {
        (Some(error), _) => Finding::fail("microphone", error, FIX_CARD),
        (None, None) => Finding::fail("microphone", "it gave no audio", FIX_CARD),
        (None, Some(room)) => microphone(room, with_tone),
    }
}

fn judge_pickup(context: &DoctorContext<'_>, recordings: &Recordings, is_wanted: bool) -> Finding {
    if !is_wanted {
        return Finding::skip("pickup", "as asked");
    }
    if context.settings.conversation.hardware_cancels_echo {
        return Finding::skip("pickup", "the card cancels its own echo");
    }

    let audio = &context.settings.audio;
    let are_cards = audio.capture.is_card() && audio.playback.is_card();
    match (&recordings.room, &recordings.with_tone) {
        (Some(room), Some(with_tone)) if are_cards => pickup(room, with_tone),
        _ => Finding::skip(
            "pickup",
            "it takes a working microphone and loudspeaker, each on a sound card",
        ),
    }
}

/// Records so many windows. `None` if the card does not deliver that much.
async fn record(capture: &Capture, windows: usize) -> Option<Vec<f32>> {
    let mut blocks = capture.monitor();
    let mut samples = Vec::new();
    while samples.len() < windows * WINDOW {
        samples.extend(timeout(STALL, blocks.recv()).await.ok()??);
    }
    Some(samples)
}

/// The test tone. It fades in and out, so that it does not click.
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
        let fix = "Raise and unmute the capture controls in alsamixer, check the wiring, \
                   or try another `capture_channel`.";
        Finding::fail("microphone", "it gives only silence", fix)
    } else if level > OVERDRIVEN {
        Finding::fail(
            "microphone",
            format!("it is overdriven, at {level} dBFS"),
            "Lower the capture gain in alsamixer, or `capture_gain` under [audio].",
        )
    } else {
        Finding::pass("microphone", format!("the room is at {level} dBFS"))
    };
    Finding {
        dbfs: Some(level),
        ..finding
    }
}

/// Judges whether the tone was heard.
///
/// It must stand out for half of its length, which a knock or a word does not.
fn pickup(room: &[f32], with_tone: &[f32]) -> Finding {
    let before = nth_loudest(room, ROOM_WINDOWS / 2, tone_power);
    let level = nth_loudest(with_tone, TONE_WINDOWS / 2, tone_power);
    let finding = if level >= QUIETEST_PICKUP.max(before + PICKUP_ABOVE_ROOM) {
        Finding::pass(
            "pickup",
            format!("the microphone hears the tone at {level} dBFS"),
        )
    } else {
        let fix = "Raise and unmute the volume, and check the loudspeaker's wires. \
                   With headphones, use --skip pickup.";
        Finding::fail("pickup", "the microphone does not hear the tone", fix)
    };
    Finding {
        dbfs: Some(level),
        ..finding
    }
}

/// The level of the window that `n` others exceed, in decibels below a full-scale sine wave.
fn nth_loudest(samples: &[f32], n: usize, measure: fn(&[f32]) -> f64) -> f64 {
    let mut powers: Vec<f64> = samples.chunks_exact(WINDOW).map(measure).collect();
    powers.sort_by(|a, b| b.total_cmp(a));
    powers.get(n).map_or(FLOOR, |power| {
        ((100.0 * (2.0 * power).log10()).round() / 10.0 + 0.0).max(FLOOR)
    })
}

/// The power of a window without its constant part, which a dead microphone may well have.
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
