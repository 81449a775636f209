//! MCP with one message a line: standard input and output, and the control socket.
//!
//! The framing is ours because `rmcp`'s leaves a line that it cannot parse unanswered, and reads on from a client that
//! has stopped reading, queueing answers without bound.

use std::sync::Arc;
use std::{fmt, io};

use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer, ServiceExt};
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;

use super::MAX_MESSAGE_BYTES;
use super::server::Server;
use crate::tools::{Dispatcher, LOCAL};

/// Serves the caller `local` until its input ends. Calls that are under way then are still answered.
pub async fn serve_stream(
    dispatcher: Arc<Dispatcher>,
    input: impl AsyncBufRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) {
    let hung_up = CancellationToken::new();
    let server = Server::new(dispatcher, LOCAL.into(), &hung_up);
    let (output, calls) = (Arc::new(Mutex::new(output)), server.calls.clone());
    let lines = Lines {
        input,
        line: Vec::new(),
        skipping: false,
        output,
        hung_up,
        calls,
    };
    if let Ok(session) = server.serve(lines).await {
        let _ = session.waiting().await;
    }
}

struct Lines<R, W> {
    input: R,
    /// Kept here, as `receive` may be dropped in the middle of a line.
    line: Vec<u8>,
    /// Whether we are in the rest of a line that was too long.
    skipping: bool,
    output: Arc<Mutex<W>>,
    hung_up: CancellationToken,
    calls: Arc<RwLock<()>>,
}

impl<R: AsyncBufRead + Send + Unpin, W: AsyncWrite + Send + Unpin + 'static> Transport<RoleServer>
    for Lines<R, W>
{
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            let mut output = output.lock().await;
            output.write_all(&line).await?;
            output.flush().await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            // Nothing more is read until the client has taken what it was sent.
            drop(self.output.lock().await);
            let room = MAX_MESSAGE_BYTES + 1 - self.line.len();
            let read = (&mut self.input)
                .take(room as u64)
                .read_until(b'\n', &mut self.line)
                .await;
            if read.is_err() || self.line.is_empty() {
                self.hung_up.cancel();
                // `rmcp` would cut them off after 5 s. The last one may not have started yet.
                tokio::task::yield_now().await;
                drop(self.calls.write().await);
                return None;
            }
            let line = std::mem::take(&mut self.line);
            let is_cut = line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n");
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            if std::mem::replace(&mut self.skipping, is_cut) || line.trim_ascii().is_empty() {
                continue;
            }
            let error = match (!is_cut).then(|| serde_json::from_slice(line)) {
                Some(Ok(message)) => return Some(message),
                Some(Err(error)) if error.is_data() => {
                    ErrorData::invalid_request("This is not one JSON-RPC 2.0 message.", None)
                }
                Some(Err(error)) => ErrorData::parse_error(
                    format!("This is not JSON within a nesting of 128: {error}."),
                    None,
                ),
                None => ErrorData::invalid_request(
                    "The message is larger than the limit of 2 MiB.",
                    None,
                ),
            };
            // In a task, so that it is written whole even if this future is dropped.
            let _ =
                tokio::spawn(self.send(ServerJsonRpcMessage::error(error, find_id(line)))).await;
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The id of a request that cannot be read to its end, so that its sender does not wait for ever.
fn find_id(line: &[u8]) -> Option<RequestId> {
    struct Finder<'a>(&'a mut Option<RequestId>);

    impl<'de> Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while let Some(key) = members.next_key::<String>()? {
                if key == "id" {
                    *self.0 = members.next_value()?;
                    break;
                }
                members.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde_json::Deserializer::from_slice(line).deserialize_map(Finder(&mut id));
    id
}
