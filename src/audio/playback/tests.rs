//! The decoder and the player on one thread and on virtual time, with a card that is a list.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::control::Control;
use super::decoder::{Command, Decoder};
use super::mixer::Mixer;
use super::player::{Next, Player};
use super::source;
use super::thread::PlaybackThread;
use crate::audio::device::{self, Continuity, Fault, Output};
use crate::audio::event::{EVENT_QUEUE, Event};
use crate::audio::format::{MIX_RATE, Stereo, duration_of, samples_in, to_integer};
use crate::audio::gain::Gain;
use crate::audio::packet::Packet;
use crate::audio::role::Role;
use crate::audio::settings::{AudioDevice, Settings};
use crate::audio::{echo, read_clip};

const MILLISECOND: usize = 48;

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn steady(level: f32, milliseconds: usize) -> Packet {
    Packet::Pcm {
        rate: MIX_RATE,
        samples: vec![to_integer(level); milliseconds * MILLISECOND],
    }
}

/// Holds all that was written and not dropped. What is past `position` is in its buffer.
#[derive(Default)]
struct ListCard {
    samples: Vec<Stereo>,
    position: usize,
    starts: usize,
    is_running: bool,
}

impl Output for ListCard {
    fn write(&mut self, stereo: &[Stereo], _: &[f32]) -> Result<Continuity, Fault> {
        self.starts += usize::from(!self.is_running);
        self.is_running = true;
        self.samples.extend(stereo);
        Ok(Continuity::Continuous)
    }

    fn buffered(&self) -> Duration {
        duration_of(self.samples.len() - self.position, MIX_RATE)
    }

    fn delay(&self) -> Duration {
        self.buffered()
    }

    fn period(&self) -> Duration {
        millis(20)
    }

    fn stop(&mut self) {
        self.samples.truncate(self.position);
        self.is_running = false;
    }
}

struct Rig {
    decoder: Decoder,
    player: Player,
    card: ListCard,
    control: Arc<Control>,
    gain: Gain,
    events: mpsc::Receiver<Event>,
    start: Instant,
    elapsed: Duration,
    /// Each mark with the time at which it was reported.
    drained: Vec<(u64, Duration)>,
}

impl Rig {
    fn new() -> Self {
        Self::with(&Settings::default())
    }

    fn with(settings: &Settings) -> Self {
        let (sender, events) = mpsc::channel(EVENT_QUEUE);
        let control = Arc::new(Control::new(sender));
        control.answer_open_requests(1);

        let (writers, sources) = source::one_for_each_role();
        let gain = Gain::default();
        let mixer = Mixer::new(sources, gain.clone());
        Self {
            decoder: Decoder::new(writers, control.clone()),
            player: Player::new(settings, mixer, echo::channel().0, &control),
            card: ListCard::default(),
            control,
            gain,
            events,
            start: Instant::now(),
            elapsed: Duration::ZERO,
            drained: Vec::new(),
        }
    }

    fn send(&mut self, command: Command) {
        self.decoder.handle(command, self.start + self.elapsed);
    }

    fn play(&mut self, role: Role, packet: Packet) {
        self.send(Command::Play(role, packet));
    }

    fn decode(&mut self) {
        let now = self.start + self.elapsed;
        while self.decoder.work(now) == Some(now) {}

        while let Ok(Event::Drained { mark, .. }) = self.events.try_recv() {
            self.drained.push((mark, self.elapsed));
        }
    }

    fn run_for(&mut self, milliseconds: u64) {
        const TICK: Duration = Duration::from_millis(10);

        for _ in 0..milliseconds / 10 {
            self.decode();
            loop {
                self.player.refresh();
                let next = self.player.step(&mut self.card).unwrap();
                if next != Next::AtOnce || self.card.buffered() >= millis(200) {
                    break;
                }
            }

            let position = self.card.position + samples_in(TICK, MIX_RATE);
            self.card.position = position.min(self.card.samples.len());
            self.elapsed += TICK;
        }
    }

    /// The left channel of what has been heard, without the silence at its end.
    fn heard(&self) -> Vec<f32> {
        let samples = &self.card.samples[..self.card.position];
        let mut left: Vec<f32> = samples.iter().map(|sample| sample[0]).collect();
        while left.pop_if(|sample| *sample == 0.0).is_some() {}
        left
    }

    fn late_count(&self) -> u64 {
        self.control.progress.starved.load(Relaxed)
    }

    fn dropped_count(&self) -> u64 {
        self.control.progress.dropped.load(Relaxed)
    }
}

fn largest_jump(samples: &[f32]) -> f32 {
    let jumps = samples.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    jumps.fold(0.0, f32::max)
}

#[test]
fn a_short_reply_waits_for_more_but_not_for_long() {
    let mut rig = Rig::new();
    rig.play(Role::Reply, steady(0.5, 60));

    rig.run_for(150);
    assert!(rig.heard().is_empty());

    rig.run_for(10);
    assert_eq!(rig.heard(), [0.5; 10 * MILLISECOND]);
}

#[test]
fn a_reply_starts_at_once_with_a_cushion_or_with_its_end() {
    let cushion = Command::Play(Role::Reply, steady(0.5, 120));
    for command in [cushion, Command::Mark(Role::Reply, 1)] {
        let mut rig = Rig::new();
        rig.play(Role::Reply, steady(0.5, 60));
        rig.send(command);

        rig.run_for(10);
        assert_eq!(rig.heard(), [0.5; 10 * MILLISECOND]);
    }
}

#[test]
fn a_reply_whose_end_is_announced_after_its_audio_is_not_late() {
    let mut rig = Rig::new();
    for mark in 0..3 {
        rig.play(Role::Reply, steady(0.5, 300));
        rig.run_for(370);
        rig.send(Command::Mark(Role::Reply, mark));
        rig.run_for(300);
    }
    assert_eq!(rig.late_count(), 0);
}

#[test]
fn audio_that_follows_a_gap_is_counted_once_and_played_whole() {
    let mut rig = Rig::new();
    rig.play(Role::Reply, steady(0.5, 300));
    rig.run_for(400);
    rig.play(Role::Reply, steady(0.5, 100));
    rig.play(Role::Reply, steady(0.5, 100));
    rig.run_for(400);

    let audible = rig.heard().into_iter().filter(|&sample| sample == 0.5);
    assert_eq!(audible.count(), 500 * MILLISECOND);
    assert_eq!(rig.late_count(), 1);
}

#[test]
fn a_reply_that_is_longer_than_the_ring_has_no_gap() {
    let mut rig = Rig::new();
    rig.play(Role::Reply, steady(0.5, 3000));
    rig.run_for(3200);
    assert!(rig.heard() == [0.5; 3000 * MILLISECOND]);
}

#[test]
fn an_announcement_cuts_in_without_a_click_and_the_reply_resumes() {
    let mut rig = Rig::new();
    rig.play(Role::Reply, steady(0.5, 600));
    rig.send(Command::Mark(Role::Reply, 1));
    rig.run_for(10);
    rig.play(Role::Urgent, steady(-0.5, 100));
    rig.send(Command::Mark(Role::Urgent, 2));
    rig.run_for(1000);

    let heard = rig.heard();
    assert!(matches!(rig.drained[..], [(2, _), (1, _)]));
    assert_eq!(heard.len(), 700 * MILLISECOND);
    assert!(largest_jump(&heard[..300 * MILLISECOND]) < 0.01);
    assert_eq!(heard[250 * MILLISECOND], -0.5);
    assert_eq!(heard[400 * MILLISECOND], 0.5);
}

#[test]
fn a_loud_tone_and_alarm_over_loud_speech_do_not_clip() {
    let mut rig = Rig::new();
    rig.play(Role::Local, steady(0.99, 100));
    rig.play(Role::Tone, steady(0.99, 40));
    rig.play(Role::Alarm, steady(0.99, 60));
    rig.run_for(300);

    let heard = rig.heard();
    assert_eq!(heard.len(), 100 * MILLISECOND);
    assert!(heard.iter().all(|sample| (0.4..=1.0).contains(sample)));
}

#[test]
fn a_sound_starts_at_the_volume_that_was_set_while_nothing_played() {
    let mut rig = Rig::new();
    rig.play(Role::Local, steady(0.5, 500));
    rig.run_for(100);
    rig.send(Command::Clear(Role::Local));
    rig.run_for(100);

    let before = rig.card.position;
    rig.gain.set_level(0.5);
    rig.play(Role::Local, steady(0.5, 100));
    rig.run_for(200);
    assert_eq!(rig.heard()[before..], [0.0625; 100 * MILLISECOND]);
}

#[test]
fn a_clear_drops_the_cards_buffer_and_reports_the_mark_at_once() {
    let mut rig = Rig::new();
    rig.play(Role::Reply, steady(0.5, 2000));
    rig.send(Command::Mark(Role::Reply, 1));
    rig.run_for(100);
    rig.send(Command::Clear(Role::Reply));
    rig.run_for(300);

    assert_eq!(rig.heard().len(), 100 * MILLISECOND);
    assert_eq!(rig.drained, [(1, millis(110))]);
}

#[test]
fn a_tone_that_follows_a_clear_is_whole() {
    let mut rig = Rig::new();
    rig.play(Role::Reply, steady(0.5, 2000));
    rig.run_for(100);
    rig.send(Command::Clear(Role::Reply));
    rig.play(Role::Tone, steady(0.25, 100));
    rig.run_for(300);

    assert_eq!(rig.heard()[100 * MILLISECOND..], [0.25; 100 * MILLISECOND]);
}

#[test]
fn silencing_an_alarm_leaves_no_hole_in_a_reply() {
    let mut rig = Rig::new();
    rig.play(Role::Reply, steady(0.5, 600));
    rig.play(Role::Alarm, steady(0.25, 600));
    rig.run_for(100);
    rig.send(Command::Clear(Role::Alarm));
    rig.run_for(700);

    assert_eq!(rig.heard().len(), 600 * MILLISECOND);
}

#[test]
fn a_sound_at_another_rate_keeps_its_end() {
    let mut rig = Rig::new();
    let mut samples = vec![0; 1000];
    samples[999] = i16::MAX;
    rig.play(
        Role::Tone,
        Packet::Pcm {
            rate: 8000,
            samples,
        },
    );
    rig.run_for(400);

    assert!(rig.heard().iter().any(|&sample| sample > 0.8));
}

#[test]
fn a_lead_in_comes_before_the_first_sound_only() {
    let mut rig = Rig::with(&Settings {
        lead_in: millis(300),
        ..Settings::default()
    });
    rig.play(Role::Tone, steady(0.5, 100));
    rig.run_for(1000);
    let first = [vec![0.0; 300 * MILLISECOND], vec![0.5; 100 * MILLISECOND]];
    assert!(rig.heard() == first.concat());

    rig.play(Role::Tone, steady(0.5, 100));
    rig.run_for(170);
    assert!(rig.heard().ends_with(&first[1]) && rig.heard().len() > 1100 * MILLISECOND);
    assert_eq!(rig.card.starts, 1);
}

#[test]
fn a_mark_waits_for_the_output_delay() {
    for delay in [0, 400] {
        let mut rig = Rig::with(&Settings {
            output_delay: millis(delay),
            ..Settings::default()
        });
        rig.play(Role::Reply, steady(0.5, 300));
        rig.send(Command::Mark(Role::Reply, 1));
        rig.run_for(1000);

        assert_eq!(rig.drained, [(1, millis(310 + delay))]);
    }
}

#[test]
fn a_mark_waits_until_the_card_has_been_tried() {
    let mut rig = Rig::new();
    rig.send(Command::Prepare);
    rig.send(Command::Mark(Role::Local, 1));
    rig.decode();
    assert!(rig.drained.is_empty());

    rig.control.answer_open_requests(1);
    rig.decode();
    assert_eq!(rig.drained, [(1, Duration::ZERO)]);
}

#[test]
fn nothing_asks_to_be_woken_once_all_is_played() {
    let mut rig = Rig::new();
    rig.play(Role::Reply, steady(0.5, 100));
    rig.send(Command::Mark(Role::Reply, 1));
    rig.run_for(400);

    assert_eq!(rig.decoder.work(rig.start + rig.elapsed), None);
    assert_eq!(rig.player.step(&mut rig.card), Ok(Next::OnDemand));
}

#[test]
fn ten_minutes_are_queued_and_no_more() {
    let mut rig = Rig::new();
    for _ in 0..10_001 {
        // A packet's first byte alone says that it lasts 60 ms.
        rig.play(Role::Reply, Packet::Opus(vec![0x58]));
    }
    assert_eq!(rig.dropped_count(), 1);
}

#[test]
fn a_packet_that_is_not_audio_is_counted() {
    let mut rig = Rig::new();
    rig.play(Role::Reply, Packet::Opus(Vec::new()));
    assert_eq!(rig.dropped_count(), 1);
}

/// A stereo file of so many seconds, whose channels differ.
fn stereo_file(seconds: u32) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    let format = hound::WavSpec {
        channels: 2,
        sample_rate: MIX_RATE,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::create(file.path(), format).unwrap();
    for sample in [16384_i16, 8192].repeat((seconds * MIX_RATE) as usize) {
        writer.write_sample(sample).unwrap();
    }
    writer.finalize().unwrap();
    file
}

#[test]
fn a_file_plays_whole_and_in_stereo_even_if_it_is_removed_first() {
    let mut rig = Rig::new();
    rig.play(Role::Local, read_clip(stereo_file(2).path()).unwrap());
    rig.send(Command::Mark(Role::Local, 1));

    // The file's own thread runs on real time, so virtual time waits for it.
    while rig.drained.is_empty() {
        rig.run_for(10);
        rig.elapsed = Duration::ZERO;
    }
    let is_of_file = |sample: &&Stereo| **sample == [0.5, 0.25];
    assert_eq!(rig.card.samples.iter().filter(is_of_file).count(), 96_000);
}

#[test]
fn a_long_file_takes_no_more_memory_than_a_short_one() {
    let memory_for = |seconds| {
        let file = stereo_file(seconds);
        allocation_counter::measure(|| drop(read_clip(file.path()).unwrap())).bytes_max
    };
    // The first call also makes the library's table of codecs.
    assert!(memory_for(2) >= memory_for(8));
}

#[test]
fn the_playback_thread_neither_allocates_nor_frees() {
    let mut rig = Rig::with(&Settings {
        lead_in: millis(40),
        ..Settings::default()
    });
    let device = AudioDevice::Alsa("null".into());
    let mut thread = PlaybackThread::new(device, rig.player, rig.control.clone())
        .with_output(device::null_cards().1);

    let commands = [
        Command::Prepare,
        Command::Play(Role::Reply, steady(0.5, 2000)),
        Command::Play(Role::Tone, steady(0.5, 30)),
        Command::Play(Role::Urgent, steady(0.5, 50)),
        Command::Clear(Role::Reply),
        Command::Play(Role::Alarm, steady(0.5, 50)),
        Command::Mark(Role::Alarm, 1),
    ];
    for command in commands {
        let is_clear = matches!(command, Command::Clear(_));
        rig.decoder.handle(command, rig.start);
        rig.decoder.work(rig.start);

        // After a clear it is idle, and a further turn would wait for the next command.
        let turns = if is_clear { 1 } else { 6 };
        let memory = allocation_counter::measure(|| (0..turns).for_each(|_| thread.turn()));
        assert_eq!((memory.count_total, memory.count_current), (0, 0));
    }

    rig.decoder.work(rig.start);
    let drained = Event::Drained {
        channel: Role::Alarm,
        mark: 1,
    };
    assert_eq!(rig.events.try_recv(), Ok(drained));
}
