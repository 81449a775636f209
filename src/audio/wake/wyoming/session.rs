//! One connection to a server: ask what it offers, and stream to it until it detects the word.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{BufReader, ReadHalf, WriteHalf};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, interval_at, timeout};

use super::choice::{Choice, choose};
use super::error::Fault;
use super::event::{self, WyomingEvent};
use crate::audio::detector::Chunk;
use crate::audio::format::UPLINK_RATE;
use crate::config::{as_text, excerpt};
use crate::system::Lock;
use crate::system::net::Connection;

pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// How often the server is asked to describe itself. It says nothing between words, and only its
/// answers tell it from one that has gone.
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(5);
const SAMPLES_PER_MILLISECOND: u64 = UPLINK_RATE as u64 / 1000;
/// How long before a detection the request is taken to begin. Servers report a word that late.
pub const LOOK_BACK_SAMPLES: u64 = 600 * SAMPLES_PER_MILLISECOND;
/// A detection that claims to be older than this has a timestamp from some other clock.
const MAX_DELAY_SAMPLES: u64 = 4 * LOOK_BACK_SAMPLES;

pub struct Session<'a, C> {
    reader: BufReader<ReadHalf<C>>,
    writer: WriteHalf<C>,
    /// The name in the configuration.
    wanted: Option<&'a str>,
}

/// How far the stream has got.
#[derive(Default)]
struct StreamPosition {
    /// Timestamps count these, so that a server that counts for itself agrees with ours.
    samples_sent: u64,
    microphone_position: u64,
}

impl<'a, C: Connection> Session<'a, C> {
    pub fn new(connection: C, wanted: Option<&'a str>) -> Self {
        let (reader, writer) = tokio::io::split(connection);
        Self {
            reader: BufReader::new(reader),
            writer,
            wanted,
        }
    }

    /// Asks the server for its models, and chooses among them.
    pub async fn negotiate(&mut self) -> Result<Choice, Fault> {
        event::write(&mut self.writer, "describe", json!({}), &[]).await?;
        let info = timeout(ANSWER_TIMEOUT, read_info(&mut self.reader)).await??;
        choose(&info, self.wanted)
    }

    /// Streams until the word is heard, and gives the microphone's position where the request
    /// begins. `on_answer` is called for each sign of life, with any doubt that the server listens.
    pub async fn detect(
        mut self,
        chunks: &mut Receiver<Chunk>,
        mut on_answer: impl FnMut(Option<Fault>),
    ) -> Result<u64, Fault> {
        let choice = self.negotiate().await?;
        let names = match &choice {
            Choice::Named(name) => json!([name]),
            _ => Value::Null,
        };
        on_answer(doubt(choice));
        event::write(&mut self.writer, "detect", json!({ "names": names }), &[]).await?;

        let progress = Mutex::default();
        let timestamp = tokio::select! {
            detection = await_detection(&mut self.reader, self.wanted, on_answer) => detection?,
            Err(fault) = stream(&mut self.writer, chunks, &progress) => return Err(fault),
        };
        Ok(progress.locked().request_start(timestamp))
    }
}

impl StreamPosition {
    /// The microphone's position where the request begins, for a detection at `timestamp`.
    fn request_start(&self, timestamp: Option<u64>) -> u64 {
        let detected = timestamp.and_then(|millis| millis.checked_mul(SAMPLES_PER_MILLISECOND));
        let delay = detected.and_then(|samples| self.samples_sent.checked_sub(samples));
        let delay = delay
            .filter(|&delay| delay <= MAX_DELAY_SAMPLES)
            .unwrap_or(0);
        self.microphone_position
            .saturating_sub(delay + LOOK_BACK_SAMPLES)
    }
}

fn doubt(choice: Choice) -> Option<Fault> {
    match choice {
        Choice::Doubtful(fault) => Some(fault),
        _ => None,
    }
}

/// The next event. One that reports an error is a fault.
async fn read(reader: &mut BufReader<ReadHalf<impl Connection>>) -> Result<WyomingEvent, Fault> {
    let event = event::read(reader).await?;
    if event.kind == "error" {
        return Err(Fault::Reported(excerpt(&as_text(&event.data["text"]))));
    }
    Ok(event)
}

async fn read_info(reader: &mut BufReader<ReadHalf<impl Connection>>) -> Result<Value, Fault> {
    loop {
        let event = read(reader).await?;
        if event.kind == "info" {
            return Ok(event.data);
        }
    }
}

/// Gives the detection's timestamp.
async fn await_detection(
    reader: &mut BufReader<ReadHalf<impl Connection>>,
    wanted: Option<&str>,
    mut on_answer: impl FnMut(Option<Fault>),
) -> Result<Option<u64>, Fault> {
    loop {
        let event = timeout(HEARTBEAT_PERIOD + ANSWER_TIMEOUT, read(reader)).await??;
        match event.kind.as_str() {
            "info" => on_answer(doubt(choose(&event.data, wanted)?)),
            "detection" => return Ok(event.data["timestamp"].as_u64()),
            _ => {}
        }
    }
}

/// Sends audio and heartbeats until that fails.
async fn stream(
    writer: &mut WriteHalf<impl Connection>,
    chunks: &mut Receiver<Chunk>,
    progress: &Mutex<StreamPosition>,
) -> Result<(), Fault> {
    event::write(writer, "audio-start", audio_format(0), &[]).await?;

    let mut heartbeat = interval_at(Instant::now() + HEARTBEAT_PERIOD, HEARTBEAT_PERIOD);
    let mut samples_sent = 0;
    loop {
        tokio::select! {
            _ = heartbeat.tick() => event::write(writer, "describe", json!({}), &[]).await?,
            Some(chunk) = chunks.recv() => {
                samples_sent += chunk.samples.len() as u64;
                let microphone_position = chunk.end;
                *progress.locked() = StreamPosition { samples_sent, microphone_position };

                let bytes = chunk.samples.map(i16::to_le_bytes);
                let format = audio_format(samples_sent);
                event::write(writer, "audio-chunk", format, bytes.as_flattened()).await?;
            }
        }
    }
}

fn audio_format(samples_sent: u64) -> Value {
    let timestamp = samples_sent / SAMPLES_PER_MILLISECOND;
    json!({ "rate": UPLINK_RATE, "width": 2, "channels": 1, "timestamp": timestamp })
}
