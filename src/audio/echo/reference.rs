//! Carries the final mix from the playback thread to the capture thread, and onto the microphone's clock.

use std::collections::VecDeque;
use std::f32::consts::PI;
use std::time::Instant;

use super::drift::Drift;
use super::{FRAME, Frame};
use crate::audio::{MIX_RATE, UPLINK_RATE};

const RATE: f64 = MIX_RATE as f64;
const DECIMATION: f64 = RATE / UPLINK_RATE as f64;
const BLOCK: usize = MIX_RATE as usize / 50;
/// Blocks on their way: more than both cards' buffers together.
const QUEUE: usize = 40;

/// An echo can only be cancelled if its cause comes first, and cards misjudge their delay. So the mix is given early.
const LEAD: f64 = 0.030;
/// A small error does no harm while it stays the same, so the position is left alone until it is off by this much.
const TOLERANCE: f64 = 0.015;

const TAPS: usize = 96;
const PHASES: usize = 64;
const CUTOFF_HERTZ: f32 = 7600.0;

struct Played {
    /// Blocks of one run sound without a gap between them.
    run: u64,
    samples: [f32; BLOCK],
    length: usize,
    heard_until: Instant,
    is_speech: bool,
}

pub fn channel() -> (ReferenceWriter, Reference) {
    let (producer, queue) = rtrb::RingBuffer::new(QUEUE);
    let filters = (0..PHASES)
        .map(|phase| low_pass((phase as f32 + 0.5) / PHASES as f32))
        .collect();
    (
        ReferenceWriter {
            queue: producer,
            run: 0,
        },
        Reference {
            queue,
            filters,
            run: Run::default(),
            drift: Drift::default(),
        },
    )
}

/// The playback thread's end. It never waits.
pub struct ReferenceWriter {
    queue: rtrb::Producer<Played>,
    run: u64,
}

impl ReferenceWriter {
    /// The card has taken `block`, and will have sounded its last sample at `heard_until`.
    pub fn played(&mut self, block: &[f32], heard_until: Instant, is_speech: bool) {
        let mut played = Played {
            run: self.run,
            samples: [0.0; BLOCK],
            length: block.len().min(BLOCK),
            heard_until,
            is_speech,
        };
        played.samples[..played.length].copy_from_slice(&block[..played.length]);
        if self.queue.push(played).is_err() {
            self.run += 1;
        }
    }

    /// The card has stopped or run dry, and what it still held will not be heard.
    pub fn interrupted(&mut self, now: Instant) {
        self.run += 1;
        self.played(&[], now, false);
    }
}

/// What the loudspeaker sounds during a frame of the microphone.
pub struct Playing {
    pub samples: Frame,
    pub is_speech: bool,
    /// The echo will not come at quite the same delay as before.
    pub has_moved: bool,
}

impl Playing {
    /// False for the silence that keeps the card running between the sounds of a conversation.
    pub fn is_audible(&self) -> bool {
        self.samples.iter().any(|&sample| sample != 0.0)
    }
}

/// The capture thread's end.
pub struct Reference {
    queue: rtrb::Consumer<Played>,
    filters: Vec<[f32; TAPS]>,
    run: Run,
    drift: Drift,
}

/// Positions count samples of the mix from the start of the run.
#[derive(Default)]
struct Run {
    number: u64,
    /// The samples that are still needed, which end at `end`.
    samples: VecDeque<f32>,
    end: i64,
    heard_until: Option<Instant>,
    speech_until: i64,
    /// Where the next frame starts.
    position: Option<f64>,
    /// The smoothed distance of that from where the cards say it is, in seconds.
    error: f64,
    /// The microphone's clock, in seconds.
    time: f64,
}

impl Reference {
    /// The microphone has lost samples.
    pub fn interrupt(&mut self) {
        self.run.position = None;
    }

    /// For the frame whose last sample was captured at that time. `None` while the loudspeaker is stopped.
    pub fn during(&mut self, captured: Instant) -> Option<Playing> {
        self.receive();
        let run = &mut self.run;
        let heard_until = run.heard_until?;
        let ahead = (captured - heard_until.min(captured)).as_secs_f64()
            - (heard_until - captured.min(heard_until)).as_secs_f64();
        let reported = run.end as f64 + (ahead + LEAD) * RATE - FRAME as f64 * DECIMATION;

        let kept = run.position.filter(|_| run.error.abs() < TOLERANCE);
        if kept.is_none() {
            run.error = 0.0;
            self.drift.interrupt();
        }
        let position = kept.unwrap_or(reported);
        run.error += 0.05
            * (((reported - position) / RATE).clamp(-4.0 * TOLERANCE, 4.0 * TOLERANCE) - run.error);
        run.time += FRAME as f64 / f64::from(UPLINK_RATE);
        self.drift.report(run.time, reported / RATE - run.time);

        let step = DECIMATION * (1.0 + self.drift.estimate());
        run.position = Some(position + FRAME as f64 * step);
        let needed =
            (run.end - (position as i64 - BLOCK as i64)).clamp(0, run.samples.len() as i64);
        run.samples.drain(..run.samples.len() - needed as usize);
        let (first, samples) = (run.end - needed, &*run.samples.make_contiguous());
        let sample_at = |at: f64| {
            let around = samples
                .get(usize::try_from(at as i64 + 1 - TAPS as i64 / 2 - first).ok()?..)?
                .get(..TAPS)?;
            let filter = &self.filters[(at * PHASES as f64) as u64 as usize % PHASES];
            Some(
                around
                    .iter()
                    .zip(filter)
                    .map(|(sample, weight)| sample * weight)
                    .sum(),
            )
        };
        Some(Playing {
            samples: std::array::from_fn(|n| sample_at(position + n as f64 * step).unwrap_or(0.0)),
            is_speech: run.speech_until > (position as i64).max(0),
            has_moved: kept.is_none(),
        })
    }

    fn receive(&mut self) {
        while let Ok(played) = self.queue.pop() {
            let run = &mut self.run;
            if played.run != run.number {
                run.samples.clear();
                *run = Run {
                    number: played.run,
                    samples: std::mem::take(&mut run.samples),
                    ..Run::default()
                };
            }
            run.samples.extend(&played.samples[..played.length]);
            run.end += played.length as i64;
            run.heard_until = (run.end > 0).then_some(played.heard_until);
            if played.is_speech {
                run.speech_until = run.end;
            }
        }
    }
}

/// Gives the band that the microphone's rate can hold, at `fraction` of the way from one sample to the next.
fn low_pass(fraction: f32) -> [f32; TAPS] {
    std::array::from_fn(|tap| {
        let distance = tap as f32 + 1.0 - TAPS as f32 / 2.0 - fraction;
        let hann = (PI * distance / TAPS as f32).cos().powi(2);
        hann * (2.0 * PI * CUTOFF_HERTZ / MIX_RATE as f32 * distance).sin() / (PI * distance)
    })
}
