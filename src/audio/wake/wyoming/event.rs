//! Wyoming's framing: an event is a line of JSON, then the data and the payload that it announces.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::error::Fault;

const MAX_PART_BYTES: u64 = 2 << 20;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// An event from the peer, without its payload.
pub struct WyomingEvent {
    pub kind: String,
    pub data: Value,
}

#[derive(Deserialize)]
struct Header {
    #[serde(rename = "type")]
    kind: String,
    data: Option<Map<String, Value>>,
    data_length: Option<u64>,
    payload_length: Option<u64>,
}

pub async fn write(
    writer: &mut (impl AsyncWrite + Unpin),
    kind: &str,
    data: Value,
    payload: &[u8],
) -> Result<(), Fault> {
    let data = data.to_string();
    let header = json!({
        "type": kind,
        "data_length": data.len(),
        "payload_length": payload.len(),
    });

    let bytes = [format!("{header}\n{data}").as_bytes(), payload].concat();
    Ok(timeout(WRITE_TIMEOUT, writer.write_all(&bytes)).await??)
}

pub async fn read(reader: &mut (impl AsyncBufRead + Unpin)) -> Result<WyomingEvent, Fault> {
    let header = read_header(reader).await?;
    let data_length = header.data_length.unwrap_or(0);
    let length = data_length.saturating_add(header.payload_length.unwrap_or(0));
    if length > MAX_PART_BYTES {
        return Err(Fault::TooLarge);
    }
    let mut bytes = vec![0; length as usize];
    reader.read_exact(&mut bytes).await?;

    let mut data = header.data.unwrap_or_default();
    if data_length > 0 {
        let more = serde_json::from_slice::<Map<_, _>>(&bytes[..data_length as usize]);
        data.extend(more.map_err(|_| Fault::NotWyoming)?);
    }
    Ok(WyomingEvent {
        kind: header.kind,
        data: data.into(),
    })
}

async fn read_header(reader: &mut (impl AsyncBufRead + Unpin)) -> Result<Header, Fault> {
    let mut line = Vec::new();
    let mut limited = reader.take(MAX_PART_BYTES);
    let length = limited.read_until(b'\n', &mut line).await?;

    if line.ends_with(b"\n") {
        serde_json::from_slice(&line).map_err(|_| Fault::NotWyoming)
    } else if length as u64 == MAX_PART_BYTES {
        Err(Fault::TooLarge)
    } else {
        Err(Fault::Closed)
    }
}
