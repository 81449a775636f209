//! Opens a WebSocket and writes to it, and says what its errors mean.

use std::time::Duration;

use futures_util::SinkExt;
use futures_util::stream::SplitSink;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::service::Address;
use crate::backend::dialect::Frame;
use crate::backend::fault::{Fault, FaultKind};
use crate::backend::http::{JsonResponse, within_connect_timeout};
use crate::config::format_duration;
use crate::system::net::{Connection, Dialer};

/// The largest frame that is read at all. One over the session's limit is only skipped, while one
/// over this costs the connection.
const MAX_READ_BYTES: usize = 8 << 20;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

pub type WebSocket = WebSocketStream<Box<dyn Connection>>;

pub async fn dial(dialer: &Dialer, address: Address) -> Result<WebSocket, Fault> {
    let Address { url, headers } = address;
    let host = url.host_str().unwrap_or_default();
    let Ok(mut request) = url.as_str().into_client_request() else {
        return Err(FaultKind::Configuration.because(format!("the URL for {host} cannot be used")));
    };
    request.headers_mut().extend(headers);

    let limits = WebSocketConfig::default()
        .read_buffer_size(16 << 10)
        .write_buffer_size(0)
        .max_message_size(Some(MAX_READ_BYTES))
        .max_frame_size(Some(MAX_READ_BYTES));

    within_connect_timeout(&url, async {
        let connection = dialer.connect(&url).await?;
        match client_async_with_config(request, connection, Some(limits)).await {
            Ok((websocket, _)) => Ok(websocket),
            Err(error) => Err(handshake_fault(host, &error)),
        }
    })
    .await
}

fn handshake_fault(host: &str, error: &Error) -> Fault {
    let Error::Http(response) = error else {
        let message = format!("the WebSocket handshake with {host} failed: {error}");
        return FaultKind::Unreachable.because(message);
    };

    let body = response.body().as_deref().unwrap_or_default();
    JsonResponse::parse(response.status(), body).fault(host)
}

/// Writes the queued frames, and closes the socket once the queue has been dropped.
pub async fn write(
    mut sink: SplitSink<WebSocket, Message>,
    mut queue: mpsc::Receiver<Frame>,
) -> Fault {
    while let Some(frame) = queue.recv().await {
        let message = match frame {
            Frame::Text(text) => Message::text(text),
            Frame::Binary(bytes) => Message::binary(bytes),
            Frame::Ping => Message::Ping(Default::default()),
        };

        match timeout(WRITE_TIMEOUT, sink.send(message)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => return socket_fault(&error),
            Err(_) => {
                let limit = format_duration(WRITE_TIMEOUT);
                let message = format!("the cloud has not read anything for {limit}");
                return FaultKind::Timeout.because(message);
            }
        }
    }

    let _ = sink.close().await;
    FaultKind::Closed.because("closed")
}

/// What an error on an open socket means.
pub fn socket_fault(error: &Error) -> Fault {
    match error {
        Error::Capacity(_) => {
            FaultKind::Protocol.because("the cloud sent a frame far over the limit of 2 MiB")
        }
        // The library's message quotes the frame, which may be a transcript.
        Error::Utf8(_) => {
            FaultKind::Protocol.because("the cloud sent a text frame that is not UTF-8")
        }
        Error::Protocol(fault) if *fault != ProtocolError::ResetWithoutClosingHandshake => {
            FaultKind::Protocol.because(error)
        }
        _ => FaultKind::Unreachable.because(format!("the connection broke: {error}")),
    }
}
