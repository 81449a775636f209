//! The capture thread: card to 16 kHz mono to encoded packets. The card is open only during a conversation, or to
//! listen for the wake word.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::card::Card;
use super::progress::count;
use super::wake::Detector;
use super::wav::PacedSource;
use super::{
    AudioDevice, CaptureProcessor, EVENT_QUEUE, Event, Events, Health, PACKET_SAMPLES, Progress,
    Settings, Side, UPLINK_RATE,
};

const RETRY: Duration = Duration::from_millis(250);
/// How often a missing card is looked for while nobody needs it.
const IDLE_RETRY: Duration = Duration::from_secs(3);
/// A wake word that started no stream must not put the past in front of a later one.
const RECALL_WAIT: Duration = Duration::from_secs(1);
/// JoyInside's limit, and more than speech needs.
const MAX_OPUS_BYTES: usize = 480;

/// Something that gives mono audio at [`UPLINK_RATE`].
pub trait Source {
    /// Blocks until it can add some samples to `block`.
    fn read(&mut self, block: &mut Vec<f32>, progress: &Progress) -> Result<(), String>;
    /// How long ago the last sample that it gave was captured.
    fn lag(&self) -> Duration;
    /// Stops it until the next read. False where it must be closed instead.
    fn pause(&mut self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Opus,
    /// 16-bit little-endian.
    Pcm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Microphone {
    Closed,
    /// Open, so that it can start without delay. What it hears goes nowhere.
    Standby,
    /// Its packets carry this number, so that those of an earlier stream can be told apart.
    Streaming(u64),
}

enum Command {
    Set(Microphone),
    Detect(Detector),
    Mute(bool),
    Recall(u64),
    Monitor(tokio::sync::mpsc::Sender<Vec<f32>>),
}

/// The handle. The thread ends when the last one is dropped.
#[derive(Clone)]
pub struct Capture {
    commands: Sender<Command>,
    pub progress: Arc<Progress>,
}

impl Capture {
    pub fn start(
        settings: Settings,
        codec: Codec,
        ear: CaptureProcessor,
        events: Events,
    ) -> io::Result<Self> {
        let (commands, inbox) = mpsc::channel();
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        super::spawn("capture", move || {
            let health = Health {
                side: Side::Capture,
                error: None,
            };
            Recorder {
                settings,
                codec,
                events,
                progress: shared,
                health,
                ear,
                source: None,
                has_failed: false,
                stream: None,
                microphone: Microphone::Closed,
                is_muted: false,
                recalled: None,
                monitor: None,
            }
            .run(&inbox);
        })?;
        Ok(Self { commands, progress })
    }

    pub fn set(&self, microphone: Microphone) {
        self.send(Command::Set(microphone));
    }

    /// While it is muted, not even the wake word is listened for.
    pub fn mute(&self, is_muted: bool) {
        self.send(Command::Mute(is_muted));
    }

    /// Makes a stream that is started next begin in the past, at the position of an [`Event::Woke`].
    pub fn recall(&self, from: u64) {
        self.send(Command::Recall(from));
    }

    /// For the self-test: holds the card open, and gives its blocks before any cleaning, until the receiver is dropped.
    pub fn monitor(&self) -> tokio::sync::mpsc::Receiver<Vec<f32>> {
        let (monitor, blocks) = tokio::sync::mpsc::channel(256);
        self.send(Command::Monitor(monitor));
        blocks
    }

    pub(super) fn detect(&self, detector: Detector) {
        self.send(Command::Detect(detector));
    }

    fn send(&self, command: Command) {
        // If the thread has died, the watchdog notices.
        let _ = self.commands.send(command);
    }
}

struct Recorder {
    settings: Settings,
    codec: Codec,
    events: Events,
    progress: Arc<Progress>,
    health: Health,
    source: Option<Box<dyn Source>>,
    /// A read has failed, and none has worked since. That the card opens is then no proof that it works.
    has_failed: bool,
    stream: Option<Stream>,
    ear: CaptureProcessor,
    microphone: Microphone,
    is_muted: bool,
    /// Where the next stream begins, and when that was asked for.
    recalled: Option<(u64, Instant)>,
    monitor: Option<tokio::sync::mpsc::Sender<Vec<f32>>>,
}

impl Recorder {
    fn run(&mut self, inbox: &Receiver<Command>) {
        let (mut block, mut voice) = Default::default();
        // Opening it once shows at the start whether the card is there.
        self.open();
        loop {
            self.progress.advance();
            self.monitor
                .take_if(|monitor| monitor.is_closed() || self.is_muted);
            let wanted = self.is_wanted();
            if !wanted {
                self.ear.forget();
                self.source.take_if(|source| !source.pause());
            }
            let command = match (wanted, &self.source, &self.health.error) {
                (true, Some(_), _) => inbox.recv_timeout(Duration::ZERO),
                (true, None, _) => inbox.recv_timeout(RETRY),
                (false, _, Some(_)) => inbox.recv_timeout(IDLE_RETRY),
                (false, _, None) => self
                    .progress
                    .idly(|| inbox.recv())
                    .map_err(RecvTimeoutError::from),
            };
            match command {
                Ok(command) => {
                    self.obey(command);
                    if self.is_wanted() {
                        self.open();
                    }
                }
                Err(RecvTimeoutError::Timeout) if wanted && self.source.is_some() => {
                    self.read(&mut block, &mut voice)
                }
                Err(RecvTimeoutError::Timeout) => self.open(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn is_wanted(&self) -> bool {
        self.microphone != Microphone::Closed
            || ((self.ear.detector.is_some() || self.monitor.is_some()) && !self.is_muted)
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Set(microphone) => self.switch(microphone),
            Command::Detect(detector) => self.ear.detector = Some(detector),
            Command::Monitor(monitor) => self.monitor = Some(monitor),
            Command::Mute(is_muted) => self.is_muted = is_muted,
            Command::Recall(from) => {
                self.recalled = self.stream.is_none().then(|| (from, Instant::now()))
            }
        }
    }

    fn open(&mut self) {
        if self.source.is_some() || (self.has_failed && self.is_muted) {
            return;
        }
        let channel = self.settings.capture_channel;
        let mut opened: Result<Box<dyn Source>, String> = match &self.settings.capture {
            AudioDevice::Alsa(name) => Card::capture(name, channel).map(|card| Box::new(card) as _),
            AudioDevice::Wav(path) => {
                PacedSource::open(path, channel).map(|file| Box::new(file) as _)
            }
            AudioDevice::None => return,
        };
        if self.has_failed {
            opened = opened.and_then(|mut source| {
                source
                    .read(&mut Vec::new(), &self.progress)
                    .map(|()| source)
            });
            self.has_failed = opened.is_err();
        }
        self.health
            .report(opened.as_ref().err().cloned(), &self.events);
        self.source = opened.ok();
    }

    fn read(&mut self, block: &mut Vec<f32>, voice: &mut Vec<i16>) {
        let Some(source) = &mut self.source else {
            return;
        };
        let overruns = self.progress.xruns.load(Relaxed);
        block.clear();
        if let Err(error) = source.read(block, &self.progress) {
            (self.source, self.has_failed) = (None, true);
            self.ear.forget();
            return self.health.report(Some(error), &self.events);
        }
        if self.progress.xruns.load(Relaxed) != overruns {
            self.ear.interrupt();
        }
        if let Some(monitor) = &self.monitor {
            let _ = monitor.try_send(block.clone());
        }
        let lag = source.lag();
        voice.clear();
        if let Some(from) = self
            .ear
            .hear(block, Instant::now() - lag, voice, &self.progress)
        {
            let _ = self.events.try_send(Event::Woke { from });
        }
        if let Some(stream) = &mut self.stream {
            stream.push(voice.iter().copied(), &self.events, &self.progress);
        }
    }

    fn switch(&mut self, microphone: Microphone) {
        self.microphone = microphone;
        if let Some(mut stream) = self.stream.take() {
            // The last syllable is usually in a packet that is not full yet.
            let padding = (PACKET_SAMPLES - stream.samples.len()) % PACKET_SAMPLES;
            stream.push(
                std::iter::repeat_n(0, padding),
                &self.events,
                &self.progress,
            );
            let _ = self.events.try_send(Event::CaptureEnded {
                stream: stream.number,
            });
        }
        if let Microphone::Streaming(number) = microphone {
            match Stream::new(number, self.codec) {
                Ok(mut stream) => {
                    if let Some((from, _)) = self
                        .recalled
                        .take()
                        .filter(|(_, asked)| asked.elapsed() < RECALL_WAIT)
                    {
                        stream.push(self.ear.since(from), &self.events, &self.progress);
                    }
                    self.stream = Some(stream);
                }
                Err(error) => self.health.report(
                    Some(format!("the Opus encoder failed: {error}")),
                    &self.events,
                ),
            }
        }
    }
}

/// One stretch of listening, cut into packets.
struct Stream {
    number: u64,
    encoder: Option<opus::Encoder>,
    samples: Vec<i16>,
    /// The room's own level, as a mean square.
    noise: Option<f32>,
}

impl Stream {
    fn new(number: u64, codec: Codec) -> opus::Result<Self> {
        let encoder = (codec == Codec::Opus).then(|| {
            let mut encoder =
                opus::Encoder::new(UPLINK_RATE, opus::Channels::Mono, opus::Application::Voip)?;
            encoder.set_bitrate(opus::Bitrate::Bits(24_000))?;
            // At this bit rate higher settings cost several times the CPU and gain a recogniser nothing.
            encoder.set_complexity(2)?;
            Ok(encoder)
        });
        Ok(Self {
            number,
            encoder: encoder.transpose()?,
            samples: Vec::with_capacity(PACKET_SAMPLES),
            noise: None,
        })
    }

    fn push(&mut self, samples: impl Iterator<Item = i16>, events: &Events, progress: &Progress) {
        for sample in samples {
            self.samples.push(sample);
            if self.samples.len() < PACKET_SAMPLES {
                continue;
            }
            let packet = match &mut self.encoder {
                Some(encoder) => encoder.encode_vec(&self.samples, MAX_OPUS_BYTES).ok(),
                None => Some(
                    self.samples
                        .iter()
                        .flat_map(|sample| sample.to_le_bytes())
                        .collect(),
                ),
            };
            let event = packet.map(|packet| Event::Captured {
                stream: self.number,
                packet,
                voiced: self.is_voiced(),
            });
            // Audio leaves part of the queue to events that must not be lost.
            if event
                .filter(|_| events.capacity() > EVENT_QUEUE / 4)
                .is_none_or(|event| events.try_send(event).is_err())
            {
                count(&progress.dropped);
            }
            self.samples.clear();
        }
    }

    /// Only keeps a conversation from timing out under somebody who is still speaking. The cloud decides what is speech.
    fn is_voiced(&mut self) -> bool {
        const QUIETEST_VOICE: f32 = 100.0 * 100.0;
        const TEN_DECIBELS: f32 = 10.0;
        const RISE_PER_PACKET: f32 = 1.05;
        let power = self
            .samples
            .iter()
            .map(|&sample| f32::from(sample).powi(2))
            .sum::<f32>()
            / PACKET_SAMPLES as f32;
        let noise = self
            .noise
            .map_or(power, |noise| (noise * RISE_PER_PACKET).min(power))
            .max(QUIETEST_VOICE / TEN_DECIBELS);
        self.noise = Some(noise);
        power > noise * TEN_DECIBELS
    }
}
