//! The playback thread. It holds whole replies, so it plays on however long the rest of the daemon is held up.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::time::{Duration, Instant};

use super::card::Card;
use super::echo::ReferenceWriter;
use super::mix::{Channel, Mix};
use super::progress::count;
use super::wav::PacedSink;
use super::{AudioDevice, Event, Events, Gain, Health, MIX_RATE, Packet, Progress, Side};

const BLOCK: usize = MIX_RATE as usize / 50;
/// Silence after the last sound, so that the card never runs out in the middle of a period.
const TAIL: Duration = Duration::from_millis(60);
/// How long an unused card stays open.
const LINGER: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(500);
/// The thread takes its commands every block. This bounds what can pile up while a card keeps it from that.
const MAX_BYTES_IN_TRANSIT: usize = 64 << 20;

/// Something that plays mono audio at [`MIX_RATE`].
pub trait Sink {
    /// Blocks until there is room.
    fn write(&mut self, block: &[f32], progress: &Progress) -> Result<(), String>;
    /// How long it can play before it runs out.
    fn buffered(&self) -> Duration;
    /// How long until the last written sample is heard.
    fn delay(&self) -> Duration;
    fn period(&self) -> Duration;
    /// Drops what is buffered, and stays ready to start at once.
    fn stop(&mut self);
    fn is_worth_closing(&self) -> bool {
        true
    }
}

enum Command {
    Play(Channel, Packet),
    Mark(Channel, u64),
    Clear(Channel),
    /// Opens the card, as audio is about to come.
    Prepare,
    KeepRunning(bool),
}

/// The handle. None of its calls wait. The thread ends when the last handle is dropped.
#[derive(Clone)]
pub struct Playback {
    commands: Sender<Command>,
    in_transit: Arc<AtomicUsize>,
    pub progress: Arc<Progress>,
}

impl Playback {
    /// Starts playback on the loudspeaker that `settings` name.
    pub fn spawn(
        settings: &super::Settings,
        gain: Gain,
        reference: ReferenceWriter,
        events: Events,
    ) -> io::Result<Self> {
        Self::start(settings.playback.clone(), gain, reference, events)
    }

    pub fn start(
        endpoint: AudioDevice,
        gain: Gain,
        tap: ReferenceWriter,
        events: Events,
    ) -> io::Result<Self> {
        let (commands, inbox) = mpsc::channel();
        let handle = Self {
            commands,
            in_transit: Arc::default(),
            progress: Arc::default(),
        };
        let (in_transit, progress) = (handle.in_transit.clone(), handle.progress.clone());
        super::spawn("playback", move || {
            let mut player = Player {
                endpoint,
                gain,
                events,
                progress,
                in_transit,
                health: Health {
                    side: Side::Playback,
                    error: None,
                },
                mix: Mix::new(),
                tap,
                keeps_running: false,
                sink: None,
                retry_at: None,
                has_failed: false,
                written: Duration::ZERO,
                silence: None,
                marks: VecDeque::new(),
                last_used: Instant::now(),
            };
            // Opening it once shows at the start whether the card is there.
            player.open();
            player.run(&inbox);
        })?;
        Ok(handle)
    }

    pub fn play(&self, channel: Channel, packet: Packet) {
        if self.in_transit.load(Ordering::Relaxed) + packet.bytes() > MAX_BYTES_IN_TRANSIT {
            return count(&self.progress.dropped);
        }
        self.in_transit.fetch_add(packet.bytes(), Ordering::Relaxed);
        self.send(Command::Play(channel, packet));
    }

    /// Asks for an [`Event::Drained`] once what the channel now holds has been heard.
    pub fn mark(&self, channel: Channel, mark: u64) {
        self.send(Command::Mark(channel, mark));
    }

    /// Drops the channel's audio at once, from the card's buffer too.
    pub fn clear(&self, channel: Channel) {
        self.send(Command::Clear(channel));
    }

    pub fn prepare(&self) {
        self.send(Command::Prepare);
    }

    /// Plays silence between sounds. Each start of the card shifts the echo, which then has to be learnt again.
    pub fn keep_running(&self, keeps_running: bool) {
        self.send(Command::KeepRunning(keeps_running));
    }

    fn send(&self, command: Command) {
        // If the thread has died, the watchdog notices.
        let _ = self.commands.send(command);
    }
}

struct Player {
    endpoint: AudioDevice,
    gain: Gain,
    events: Events,
    progress: Arc<Progress>,
    in_transit: Arc<AtomicUsize>,
    health: Health,
    mix: Mix,
    tap: ReferenceWriter,
    keeps_running: bool,
    sink: Option<Box<dyn Sink>>,
    /// While the card is missing, audio runs into a silent stand-in at the usual pace, and this is the next try.
    retry_at: Option<Instant>,
    /// A write has failed, and none has worked since. That the card opens is then no proof that it works.
    has_failed: bool,
    /// How much was ever written, which is the clock that marks are set by.
    written: Duration,
    /// While the card runs: how much of the latest audio was silence that we added.
    silence: Option<Duration>,
    marks: VecDeque<(Channel, u64, Duration)>,
    last_used: Instant,
}

impl Player {
    fn run(&mut self, inbox: &Receiver<Command>) {
        let (mut block, mut reached) = (Vec::with_capacity(BLOCK), Vec::new());
        loop {
            self.progress.advance();
            loop {
                match inbox.try_recv() {
                    Ok(command) => self.obey(command),
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return,
                }
            }
            self.mix.render(
                BLOCK,
                self.gain.amplitude(),
                Instant::now(),
                &mut block,
                &mut reached,
            );
            let has_more = !block.is_empty() || !reached.is_empty();
            if !block.is_empty() {
                self.write(&block);
                self.silence = Some(Duration::ZERO);
            }
            let end = self.written - self.silence.unwrap_or_default();
            self.marks.extend(
                reached
                    .drain(..)
                    .map(|(channel, mark)| (channel, mark, end)),
            );
            self.report_drained();
            if has_more {
                continue;
            }
            let wake_at = [self.rest(&mut block), self.mix.deadline()]
                .into_iter()
                .flatten()
                .min();
            let woken = match wake_at {
                Some(at) => inbox.recv_timeout(at.saturating_duration_since(Instant::now())),
                None => self
                    .progress
                    .idly(|| inbox.recv())
                    .map_err(RecvTimeoutError::from),
            };
            match woken {
                Ok(command) => self.obey(command),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Play(channel, packet) => {
                self.in_transit.fetch_sub(packet.bytes(), Ordering::Relaxed);
                if !self.mix.push(channel, packet, Instant::now()) {
                    count(&self.progress.dropped);
                }
            }
            Command::Mark(channel, mark) => self.mix.mark(channel, mark),
            Command::Clear(channel) => {
                if self.mix.clear(channel) {
                    self.stop();
                }
            }
            Command::Prepare => self.open(),
            Command::KeepRunning(keeps_running) => self.keeps_running = keeps_running,
        }
    }

    /// With nothing to play: keeps the card fed until the last sound is out, then stops it, and later closes it.
    /// Returns when to look again.
    fn rest(&mut self, block: &mut Vec<f32>) -> Option<Instant> {
        let now = Instant::now();
        if let (Some(silence), Some(sink)) = (self.silence, &self.sink) {
            if silence >= sink.delay() + TAIL && !self.keeps_running {
                self.stop();
                return Some(now);
            }
            let spare = sink.buffered().saturating_sub(sink.period() * 2);
            if spare > Duration::from_millis(1) {
                return Some(now + spare.min(sink.period()));
            }
            if self.mix.ran_dry() {
                count(&self.progress.starved);
            }
            block.resize(BLOCK, 0.0);
            self.silence = Some(silence + self.write(block));
            return Some(now);
        }
        if let Some(retry_at) = self.retry_at {
            // `status` should learn of the card's return without anything being played.
            if now >= retry_at + LINGER {
                self.open();
            }
            return self
                .retry_at
                .map(|retry_at| retry_at + LINGER)
                .or(Some(now));
        }
        if !self.marks.is_empty() {
            return Some(now + RETRY);
        }
        self.sink
            .take_if(|sink| sink.is_worth_closing() && now >= self.last_used + LINGER);
        self.sink
            .as_ref()
            .filter(|sink| sink.is_worth_closing())
            .map(|_| self.last_used + LINGER)
    }

    fn open(&mut self) {
        self.last_used = Instant::now();
        if self.sink.is_some()
            && self
                .retry_at
                .is_none_or(|retry_at| self.last_used < retry_at)
        {
            return;
        }
        let opened: Result<Box<dyn Sink>, String> = match &self.endpoint {
            AudioDevice::Alsa(name) => Card::playback(name).map(|card| Box::new(card) as _),
            AudioDevice::Wav(path) => PacedSink::create(path).map(|file| Box::new(file) as _),
            AudioDevice::None => Ok(Box::new(PacedSink::silent())),
        };
        match opened.and_then(|sink| {
            if self.has_failed {
                prove(sink, &self.progress)
            } else {
                Ok(sink)
            }
        }) {
            Ok(sink) => {
                (self.sink, self.retry_at, self.has_failed) = (Some(sink), None, false);
                self.health.report(None, &self.events);
            }
            Err(error) => self.lose(error),
        }
    }

    fn lose(&mut self, error: String) {
        if self.retry_at.replace(Instant::now() + RETRY).is_none() {
            self.sink = Some(Box::new(PacedSink::silent()));
        }
        self.health.report(Some(error), &self.events);
    }

    /// Returns how long the block lasts.
    fn write(&mut self, block: &[f32]) -> Duration {
        self.open();
        if let Some(sink) = &mut self.sink {
            let underruns = self.progress.xruns.load(Ordering::Relaxed);
            let written = sink.write(block, &self.progress);
            let (delay, now) = (sink.delay(), Instant::now());
            if self.progress.xruns.load(Ordering::Relaxed) != underruns {
                self.tap.interrupted(now);
            }
            match written {
                Ok(()) => self.tap.played(block, now + delay, self.mix.gave_speech()),
                Err(error) => {
                    self.has_failed = true;
                    self.lose(error);
                }
            }
        }
        let duration = Duration::from_secs(block.len() as u64) / MIX_RATE;
        self.written += duration;
        duration
    }

    fn stop(&mut self) {
        if let (Some(_), Some(sink)) = (self.silence.take(), &mut self.sink) {
            sink.stop();
            self.tap.interrupted(Instant::now());
        }
    }

    fn report_drained(&mut self) {
        while let Some(&(channel, mark, end)) = self.marks.front() {
            let unheard = self
                .sink
                .as_ref()
                .filter(|_| self.silence.is_some())
                .map_or(Duration::ZERO, |sink| sink.delay());
            if self.written < end + unheard
                || self
                    .events
                    .try_send(Event::Drained { channel, mark })
                    .is_err()
            {
                return;
            }
            self.marks.pop_front();
        }
    }
}

/// Plays silence until the card has taken more than its buffer holds.
fn prove(mut sink: Box<dyn Sink>, progress: &Progress) -> Result<Box<dyn Sink>, String> {
    let mut written = Duration::ZERO;
    while written <= sink.buffered() + 2 * sink.period() {
        sink.write(&[0.0; BLOCK], progress)?;
        written += Duration::from_secs(BLOCK as u64) / MIX_RATE;
    }
    sink.stop();
    Ok(sink)
}
