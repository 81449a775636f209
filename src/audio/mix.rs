//! Decides what the loudspeaker plays next. It has no clock and does no I/O.

use std::time::{Duration, Instant};

use super::MIX_RATE;
use super::track::{Bounds, Packet, Track};

/// A reply starts once this much has come, or [`PATIENCE`] has passed. Servers that send ahead start at once.
const CUSHION: Duration = Duration::from_millis(180);
const PATIENCE: Duration = Duration::from_millis(150);
/// A change of level takes 5 ms, which is too slow to click.
const RAMP_PER_SAMPLE: f32 = 200.0 / MIX_RATE as f32;

const TEN_MINUTES: Duration = Duration::from_secs(600);
/// Ten minutes of PCM at the highest rate that a cloud sends, with room to spare.
const MAX_TRACK_BYTES: usize = 64 << 20;

/// Of the first three, the earliest that has audio plays and the others wait. Tones are mixed over them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    /// Speech about a call.
    Urgent,
    /// Other local speech, and files.
    Local,
    Reply,
    Tone,
}

const SPEECH: [Channel; 3] = [Channel::Urgent, Channel::Local, Channel::Reply];

#[derive(Clone, Copy, PartialEq)]
enum Reply {
    Absent,
    /// Gathering a cushion against the network's jitter, since then.
    Gathering(Instant),
    Playing,
}

pub struct Mix {
    tracks: [Track; 4],
    reply: Reply,
    /// The channel that gave the last block of speech.
    speaking: Option<Channel>,
    /// Speech's share of the output, which gives way to tones and to a channel that takes over.
    speech_level: f32,
    gave_speech: bool,
    volume: Option<f32>,
    tones: Vec<f32>,
}

impl Mix {
    pub fn new() -> Self {
        let tracks = std::array::from_fn(|_| {
            Track::new(Bounds {
                duration: TEN_MINUTES,
                bytes: MAX_TRACK_BYTES,
            })
        });
        Self {
            tracks,
            reply: Reply::Absent,
            speaking: None,
            speech_level: 1.0,
            gave_speech: false,
            volume: None,
            tones: Vec::new(),
        }
    }

    fn track(&mut self, channel: Channel) -> &mut Track {
        &mut self.tracks[channel as usize]
    }

    /// False where the packet was dropped.
    pub fn push(&mut self, channel: Channel, packet: Packet, now: Instant) -> bool {
        if channel == Channel::Reply && self.reply == Reply::Absent {
            self.reply = Reply::Gathering(now);
        }
        self.track(channel).push(packet)
    }

    pub fn mark(&mut self, channel: Channel, mark: u64) {
        self.track(channel).mark(mark);
    }

    /// Returns whether the card may still hold some of it.
    pub fn clear(&mut self, channel: Channel) -> bool {
        self.track(channel).clear();
        if channel == Channel::Reply {
            self.reply = Reply::Absent;
        }
        self.speaking
            .take_if(|speaking| *speaking == channel)
            .is_some()
    }

    /// Tells it that the card ran out and silence is playing. Returns whether that interrupted a reply.
    pub fn ran_dry(&mut self) -> bool {
        self.volume = None;
        let interrupted = self.reply == Reply::Playing;
        if interrupted {
            self.reply = Reply::Absent;
        }
        interrupted
    }

    /// Whether the last block held more than tones.
    pub fn gave_speech(&self) -> bool {
        self.gave_speech
    }

    /// When audio that is held back will start by itself.
    pub fn deadline(&self) -> Option<Instant> {
        if let Reply::Gathering(since) = self.reply {
            Some(since + PATIENCE)
        } else {
            None
        }
    }

    /// Fills `block` with up to `most` samples, and adds the marks that it reached. Both are empty if nothing is due.
    pub fn render(
        &mut self,
        most: usize,
        volume: f32,
        now: Instant,
        block: &mut Vec<f32>,
        marks: &mut Vec<(Channel, u64)>,
    ) {
        let reply = &self.tracks[Channel::Reply as usize];
        if self.deadline().is_some_and(|deadline| {
            now >= deadline || reply.queued() >= CUSHION || reply.is_marked()
        }) {
            self.reply = Reply::Playing;
        }
        let is_ready = |channel: Channel| {
            !self.tracks[channel as usize].is_empty()
                && (channel != Channel::Reply || self.deadline().is_none())
        };
        let wanted = SPEECH.into_iter().find(|&channel| is_ready(channel));
        // A channel that is cut into plays one more block, in which it fades.
        let fading = self.speaking.filter(|&present| {
            Some(present) != wanted && is_ready(present) && self.speech_level > 0.0
        });

        block.clear();
        if let Some(channel) = fading.or(wanted) {
            self.speaking = Some(channel);
            if let Some(mark) = self.track(channel).read(most, block) {
                marks.push((channel, mark));
                if channel == Channel::Reply && self.track(channel).is_empty() {
                    self.reply = Reply::Absent;
                }
            }
        }
        self.gave_speech = !block.is_empty();
        self.tones.clear();
        let room = if block.is_empty() { most } else { block.len() };
        marks.extend(
            self.tracks[Channel::Tone as usize]
                .read(room, &mut self.tones)
                .map(|mark| (Channel::Tone, mark)),
        );
        block.resize(block.len().max(self.tones.len()), 0.0);

        let level = self.volume.get_or_insert(volume);
        for (index, sample) in block.iter_mut().enumerate() {
            let tone = self.tones.get(index);
            let share = if fading.is_some() {
                0.0
            } else if tone.is_some() {
                0.5
            } else {
                1.0
            };
            approach(&mut self.speech_level, share);
            approach(level, volume);
            let speech = *sample * self.speech_level;
            // A tone takes only the headroom that speech leaves, so the sum cannot clip.
            *sample =
                (speech + tone.map_or(0.0, |tone| tone * (1.0 - speech.abs()).max(0.0))) * *level;
        }
    }
}

fn approach(level: &mut f32, target: f32) {
    *level += (target - *level).clamp(-RAMP_PER_SAMPLE, RAMP_PER_SAMPLE);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steady(level: f32, millis: usize) -> Packet {
        Packet::Pcm {
            rate: MIX_RATE,
            samples: vec![crate::audio::to_integer(level); millis * 48],
        }
    }

    fn play(mix: &mut Mix, blocks: usize, now: Instant) -> (Vec<f32>, Vec<(Channel, u64)>) {
        let (mut all, mut block, mut marks) = Default::default();
        for _ in 0..blocks {
            mix.render(960, 1.0, now, &mut block, &mut marks);
            Vec::extend(&mut all, &block);
        }
        (all, marks)
    }

    fn largest_jump(samples: &[f32]) -> f32 {
        samples
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).abs())
            .fold(0.0, f32::max)
    }

    #[test]
    fn a_reply_waits_for_a_cushion_or_its_end_but_not_for_long() {
        let now = Instant::now();
        let starts: [&dyn Fn(&mut Mix) -> Instant; 3] = [
            &|_| now + PATIENCE,
            &|mix| {
                mix.mark(Channel::Reply, 1);
                now
            },
            &|mix| {
                mix.push(Channel::Reply, steady(0.5, 120), now);
                now
            },
        ];
        for start in starts {
            let mut mix = Mix::new();
            mix.push(Channel::Reply, steady(0.5, 60), now);
            assert!(play(&mut mix, 1, now).0.is_empty());
            let then = start(&mut mix);
            assert_eq!(play(&mut mix, 1, then).0, [0.5; 960]);
        }
    }

    #[test]
    fn an_announcement_cuts_in_without_a_click_and_the_reply_resumes() {
        let (mut mix, now) = (Mix::new(), Instant::now());
        mix.push(Channel::Reply, steady(0.5, 200), now);
        mix.mark(Channel::Reply, 1);
        let (mut heard, _) = play(&mut mix, 2, now);
        mix.push(Channel::Urgent, steady(-0.5, 100), now);
        mix.mark(Channel::Urgent, 2);
        let (rest, marks) = play(&mut mix, 20, now);
        heard.extend(rest);
        assert_eq!(marks, [(Channel::Urgent, 2), (Channel::Reply, 1)]);
        assert_eq!(heard.len(), 300 * 48);
        assert!(largest_jump(&heard[..150 * 48]) < 0.01);
        assert_eq!((heard[100 * 48], heard[250 * 48]), (-0.5, 0.5));
    }

    #[test]
    fn a_loud_tone_over_loud_speech_does_not_clip() {
        let (mut mix, now) = (Mix::new(), Instant::now());
        mix.push(Channel::Local, steady(0.99, 100), now);
        mix.push(Channel::Tone, steady(0.99, 40), now);
        let (heard, _) = play(&mut mix, 10, now);
        assert_eq!(heard.len(), 100 * 48);
        assert!(heard.iter().all(|sample| (0.4..=1.0).contains(sample)));
    }

    #[test]
    fn ten_minutes_are_queued_and_no_more() {
        let (mut mix, now) = (Mix::new(), Instant::now());
        // A packet's first byte alone says that it lasts 60 ms.
        let accepted = (0..10_001)
            .filter(|_| mix.push(Channel::Reply, Packet::Opus(vec![0x58]), now))
            .count();
        assert_eq!(accepted, 10_000);
        mix.clear(Channel::Reply);
        assert!(!mix.push(Channel::Reply, Packet::Opus(Vec::new()), now));
        assert!(play(&mut mix, 1, now + PATIENCE).0.is_empty());
    }
}
