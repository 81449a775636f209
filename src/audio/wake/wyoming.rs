//! A client for Wyoming wake word servers. An event is a line of JSON, then the data and the payload that it announces.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::sync::mpsc::Receiver;
use tokio::time::{interval, timeout};
use url::Url;

use super::Chunk;
use crate::audio::UPLINK_RATE;
use crate::system::net::{Connection, Dialer};

const PATIENCE: Duration = Duration::from_secs(10);
/// A server says nothing between words, so it is asked to describe itself, to tell it from one that has gone.
const HEARTBEAT: Duration = Duration::from_secs(5);
const MAX_PART_BYTES: u64 = 2 << 20;
const SAMPLES_PER_MILLISECOND: u64 = UPLINK_RATE as u64 / 1000;
/// Servers report a word up to this long after its end.
const LOOK_BACK: u64 = 600 * SAMPLES_PER_MILLISECOND;

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    data: Option<Map<String, Value>>,
    data_length: Option<u64>,
    payload_length: Option<u64>,
}

/// Streams until the word is heard. Returns the microphone's position where the request begins.
pub async fn detect(
    url: &Url,
    name: Option<&str>,
    chunks: &mut Receiver<Chunk>,
    connected: impl FnOnce(),
) -> Result<u64, String> {
    let server = format!(
        "the wake word server at {}:{}",
        url.host_str().unwrap_or_default(),
        url.port().unwrap_or_default()
    );
    let connection = timeout(PATIENCE, Dialer::new(None).connect(url))
        .await
        .map_err(|_| format!("{server} does not answer"))?;
    let connection = connection.map_err(|error| error.to_string())?;
    converse(connection, name, chunks, connected)
        .await
        .map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => format!("{server} closed the connection"),
            io::ErrorKind::TimedOut => format!("{server} does not answer"),
            _ => format!("{server} failed: {error}"),
        })
}

async fn converse(
    connection: impl Connection,
    name: Option<&str>,
    chunks: &mut Receiver<Chunk>,
    connected: impl FnOnce(),
) -> io::Result<u64> {
    let ((reader, writer), sent) = (tokio::io::split(connection), AtomicU64::new(0));
    let stamp = tokio::select! {
        heard = listen(BufReader::new(reader), name, connected) => heard?,
        Err(error) = stream(writer, name, chunks, &sent) => return Err(error),
    };
    // Not every server gives back our own timestamps.
    let sent = sent.load(Relaxed);
    let heard = stamp.and_then(|stamp| stamp.checked_mul(SAMPLES_PER_MILLISECOND));
    Ok(heard
        .filter(|heard| (sent.saturating_sub(4 * LOOK_BACK)..sent).contains(heard))
        .unwrap_or(sent)
        .saturating_sub(LOOK_BACK))
}

async fn stream(
    mut writer: impl AsyncWrite + Unpin,
    name: Option<&str>,
    chunks: &mut Receiver<Chunk>,
    sent: &AtomicU64,
) -> io::Result<()> {
    let audio = |position: u64| json!({ "rate": UPLINK_RATE, "width": 2, "channels": 1, "timestamp": position / SAMPLES_PER_MILLISECOND });
    write(
        &mut writer,
        "detect",
        json!({ "names": name.map(|name| [name]) }),
        &[],
    )
    .await?;
    write(&mut writer, "audio-start", audio(0), &[]).await?;
    let mut heartbeat = interval(HEARTBEAT);
    loop {
        tokio::select! {
            _ = heartbeat.tick() => write(&mut writer, "describe", json!({}), &[]).await?,
            Some(chunk) = chunks.recv() => {
                write(&mut writer, "audio-chunk", audio(chunk.end), chunk.samples.map(i16::to_le_bytes).as_flattened()).await?;
                sent.store(chunk.end, Relaxed);
            }
        }
    }
}

async fn write(
    writer: &mut (impl AsyncWrite + Unpin),
    kind: &str,
    data: Value,
    payload: &[u8],
) -> io::Result<()> {
    let data = data.to_string();
    let header =
        json!({ "type": kind, "data_length": data.len(), "payload_length": payload.len() });
    timeout(
        PATIENCE,
        writer.write_all(&[format!("{header}\n{data}").as_bytes(), payload].concat()),
    )
    .await?
}

/// Returns the detection's timestamp.
async fn listen(
    mut reader: impl AsyncBufRead + Unpin,
    name: Option<&str>,
    connected: impl FnOnce(),
) -> io::Result<Option<u64>> {
    let mut connected = Some(connected);
    loop {
        let (kind, data) = timeout(HEARTBEAT + PATIENCE, read(&mut reader)).await??;
        match kind.as_str() {
            "error" => {
                return Err(io::Error::other(
                    crate::config::excerpt(&data["text"].to_string()).to_string(),
                ));
            }
            "info" => offers(&data, name)?,
            _ => {}
        }
        connected
            .take()
            .into_iter()
            .for_each(|connected| connected());
        if kind == "detection" {
            return Ok(data["timestamp"].as_u64());
        }
    }
}

/// A server takes audio for a word that it does not have, and the speaker would be deaf without knowing.
fn offers(info: &Value, name: Option<&str>) -> io::Result<()> {
    let items = |list| Value::as_array(list).into_iter().flatten();
    let known: Vec<&str> = items(&info["wake"])
        .flat_map(|program| items(&program["models"]))
        .filter_map(|model| model["name"].as_str())
        .collect();
    // Servers take "Hey Jarvis" for "hey_jarvis_v0.1".
    let plain = |name: &str| name.to_lowercase().replace([' ', '_'], "");
    match name.filter(|name| {
        !known.is_empty()
            && !known
                .iter()
                .any(|model| plain(model).starts_with(&plain(name)))
    }) {
        Some(name) => Err(io::Error::other(format!(
            "it has no model {name:?}, only {}",
            crate::config::excerpt(&known.join(", "))
        ))),
        None if items(&info["wake"]).next().is_none() => {
            Err(io::Error::other("it offers no wake word"))
        }
        None => Ok(()),
    }
}

async fn read(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<(String, Value)> {
    let too_large = || io::Error::other("it sent more than the limit of 2 MiB");
    let mut bytes = Vec::new();
    reader
        .take(MAX_PART_BYTES)
        .read_until(b'\n', &mut bytes)
        .await?;
    if bytes.last() != Some(&b'\n') {
        return Err(if bytes.len() as u64 == MAX_PART_BYTES {
            too_large()
        } else {
            io::ErrorKind::UnexpectedEof.into()
        });
    }
    let event: Event = serde_json::from_slice(&bytes)
        .map_err(|_| io::Error::other("it does not speak Wyoming"))?;
    let [data_length, payload_length] =
        [event.data_length, event.payload_length].map(Option::unwrap_or_default);
    if data_length.saturating_add(payload_length) > MAX_PART_BYTES {
        return Err(too_large());
    }
    bytes.resize((data_length + payload_length) as usize, 0);
    reader.read_exact(&mut bytes).await?;
    let mut data = event.data.unwrap_or_default();
    if data_length > 0 {
        data.extend(serde_json::from_slice::<Map<String, Value>>(
            &bytes[..data_length as usize],
        )?);
    }
    Ok((event.kind, data.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audio::echo::FRAME;

    /// The server says this once it has had audio up to the fifth second, and then nothing.
    async fn outcome(said: &str, name: Option<&str>) -> Result<u64, String> {
        let ((ours, theirs), (sender, mut chunks)) =
            (tokio::io::duplex(1 << 16), tokio::sync::mpsc::channel(1));
        sender
            .try_send(Chunk {
                end: 80_000,
                samples: [0; FRAME],
            })
            .unwrap();
        let server = async {
            let mut theirs = BufReader::new(theirs);
            while read(&mut theirs).await.unwrap().0 != "audio-chunk" {}
            let _ = theirs.write_all(said.as_bytes()).await;
            while read(&mut theirs).await.is_ok() {}
        };
        tokio::join!(converse(ours, name, &mut chunks, || ()), server)
            .0
            .map_err(|error| error.to_string())
    }

    #[tokio::test(start_paused = true)]
    async fn the_request_begins_before_a_timestamp_of_ours_or_else_before_the_present() {
        let detections = [
            (
                "{\"type\":\"detection\",\"data\":{\"timestamp\":4000}}\n",
                64_000,
            ),
            (
                "{\"type\":\"x\",\"payload_length\":2}\n\n\n{\"type\":\"detection\",\"data_length\":18}\r\n{\"timestamp\":4500}",
                72_000,
            ),
            (
                "{\"type\":\"detection\",\"data\":{\"timestamp\":18000000000000000000}}\n",
                80_000,
            ),
            (
                "{\"type\":\"detection\",\"data\":null,\"payload_length\":null}\n",
                80_000,
            ),
        ];
        for (said, heard) in detections {
            assert_eq!(outcome(said, None).await, Ok(heard - LOOK_BACK), "{said}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_cannot_serve_is_named_with_the_cause() {
        let info =
            "{\"type\":\"info\",\"data\":{\"wake\":[{\"models\":[{\"name\":\"alexa_v0.1\"}]}]}}\n";
        let endless = "x".repeat(3 << 20);
        let faults = [
            (info, "alexa", "timed out"),
            (info, "nabu", "no model \"nabu\", only alexa_v0.1"),
            (
                "{\"type\":\"info\",\"data\":{\"asr\":[{}]}}\n",
                "nabu",
                "offers no wake word",
            ),
            (
                "{\"type\":\"error\",\"data\":{\"text\":\"no key\"}}\n",
                "nabu",
                "no key",
            ),
            (
                "HTTP/1.1 400 Bad Request\r\n",
                "nabu",
                "does not speak Wyoming",
            ),
            (
                "{\"type\":\"x\",\"payload_length\":9000000000}\n",
                "nabu",
                "2 MiB",
            ),
            (&endless, "nabu", "2 MiB"),
        ];
        for (said, name, cause) in faults {
            let error = outcome(said, Some(name)).await.unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
