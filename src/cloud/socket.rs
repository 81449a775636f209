//! Moves one connection's frames. Reading never waits for a tool, and writing never holds up reading.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::dialect::{Asked, Dialect, Frame, Outbox, Output};
use super::fault::{Cause, Fault, of_status};
use super::link::{Command, Line, Report};
use super::service::{Address, CONNECT_TIMEOUT, late};
use super::session::Session;
use crate::config::format_duration;
use crate::conversation::BackendEvent;
use crate::system::net::{Connection, Dialer};
use crate::tools::{Answer, Catalogue, UnknownTool};

/// A frame over the stated limit is skipped. Only one over this, which we would not hold, costs the connection.
const MAX_HELD_BYTES: usize = 8 << 20;
/// Events wait in several queues, so each must be small.
const MAX_EVENT_BYTES: usize = 16 << 10;
const QUEUED_FRAMES: usize = 1024;
/// Above any queue that the executor can be given.
const MAX_OPEN_CALLS: usize = 8192;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub type WebSocket = WebSocketStream<Box<dyn Connection>>;

pub async fn dial(dialer: &Dialer, Address { url, headers }: Address) -> Result<WebSocket, Fault> {
    let host = url.host_str().unwrap_or_default();
    let request = url.as_str().into_client_request();
    let mut request = request
        .map_err(|_| Cause::Configuration.because(format!("the URL for {host} cannot be used")))?;
    request.headers_mut().extend(headers);
    let limits = WebSocketConfig::default()
        .read_buffer_size(16 << 10)
        .write_buffer_size(0);
    let limits = limits
        .max_message_size(Some(MAX_HELD_BYTES))
        .max_frame_size(Some(MAX_HELD_BYTES));
    let connect = async {
        match tokio_tungstenite::client_async_with_config(
            request,
            dialer.connect(&url).await?,
            Some(limits),
        )
        .await
        {
            Ok((websocket, _)) => Ok(websocket),
            Err(Error::Http(response)) => Err(of_status(host, response.status())),
            Err(error) => Err(Cause::Unreachable.because(format!(
                "the WebSocket handshake with {host} failed: {error}"
            ))),
        }
    };
    timeout(CONNECT_TIMEOUT, connect)
        .await
        .unwrap_or_else(|_| Err(late(&url)))
}

/// Returns why the connection ended and, if the cloud greeted us, how long it lasted.
pub async fn converse(
    line: &mut Line,
    websocket: WebSocket,
    dialect: Box<dyn Dialect>,
    listed: &Catalogue,
) -> (Fault, Option<Duration>) {
    let (sink, stream) = websocket.split();
    let (queue, queued) = mpsc::channel(QUEUED_FRAMES);
    let (session, greeting) = Session::open(dialect, line.heartbeat, Instant::now());
    let mut exchange = Exchange {
        line,
        session,
        queue,
        calls: FuturesUnordered::new(),
    };
    let mut writing = std::pin::pin!(write(sink, queued));
    let (fault, can_write) = tokio::select! {
        biased;
        fault = exchange.run(stream, greeting, listed) => (fault, true),
        fault = &mut writing => (fault, false),
    };
    let lasted = exchange.session.lasted(Instant::now());
    // Calls that still run are left to finish. Their answers have nowhere to go, as the next connection has new ids.
    drop(exchange);
    if can_write {
        let _ = timeout(CLOSE_TIMEOUT, writing).await;
    }
    (fault, lasted)
}

async fn write(
    mut sink: SplitSink<WebSocket, Message>,
    mut queued: mpsc::Receiver<Frame>,
) -> Fault {
    while let Some(frame) = queued.recv().await {
        let message = match frame {
            Frame::Text(text) => Message::text(text),
            Frame::Binary(bytes) => Message::binary(bytes),
            Frame::Ping => Message::Ping(Default::default()),
        };
        match timeout(WRITE_TIMEOUT, sink.send(message)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => return broken(&error),
            Err(_) => {
                return Cause::Timeout.because(format!(
                    "the cloud has not read anything for {}",
                    format_duration(WRITE_TIMEOUT)
                ));
            }
        }
    }
    let _ = sink.close().await;
    Cause::Closed.because("closed")
}

fn broken(error: &Error) -> Fault {
    match error {
        Error::Capacity(_) => {
            Cause::Protocol.because("the cloud sent a frame far over the limit of 2 MiB")
        }
        // These quote the frame, which may be a transcript.
        Error::Utf8(_) => Cause::Protocol.because("the cloud sent a text frame that is not UTF-8"),
        Error::Protocol(fault) if *fault != ProtocolError::ResetWithoutClosingHandshake => {
            Cause::Protocol.because(error.to_string())
        }
        _ => Cause::Unreachable.because(format!("the connection broke: {error}")),
    }
}

struct Exchange<'a> {
    line: &'a mut Line,
    session: Session,
    queue: mpsc::Sender<Frame>,
    calls: FuturesUnordered<JoinHandle<(Asked, Result<Answer, UnknownTool>)>>,
}

impl Exchange<'_> {
    async fn run(
        &mut self,
        mut stream: SplitStream<WebSocket>,
        mut outputs: Outbox,
        listed: &Catalogue,
    ) -> Fault {
        let mut registries = self.line.dispatcher.registries();
        let mut is_list_stale = false;
        // Set when nothing more can be read, while answers that are owed can still be sent.
        let mut unreadable: Option<Fault> = None;
        loop {
            for output in outputs.drain(..) {
                if let Err(fault) = self.carry_out(output).await {
                    return fault;
                }
            }
            if let Some(fault) = unreadable.take_if(|_| self.calls.is_empty()) {
                return fault;
            }
            let may_read = unreadable.is_none() && self.calls.len() < MAX_OPEN_CALLS;
            let may_renew = is_list_stale && self.calls.is_empty();
            let read = async {
                // A peer that asks faster than it reads is made to wait.
                drop(self.queue.reserve_many(QUEUED_FRAMES / 2).await);
                stream.next().await
            };
            outputs = tokio::select! {
                Some(Ok((asked, answer))) = self.calls.next() => self.session.answer(asked, answer, Instant::now()),
                Some(command) = self.line.commands.recv() => self.obey(command),
                () = sleep_until(self.session.deadline()) => self.session.tick(Instant::now()),
                message = read, if may_read => match message.unwrap_or(Err(Error::ConnectionClosed)).map_err(|error| broken(&error)) {
                    Ok(message) => self.receive(message),
                    Err(fault) if fault.kind == Cause::Protocol => {
                        unreadable = Some(fault);
                        continue;
                    }
                    Err(fault) => return fault,
                },
                Ok(()) = registries.changed() => {
                    is_list_stale = Catalogue::of(&registries.borrow_and_update(), self.line.caller) != *listed;
                    continue;
                }
                _ = async { self.line.is_quiet.wait_for(|quiet| *quiet).await.is_ok() }, if may_renew => {
                    return Cause::Closed.because("the tools have changed, and are listed anew on the next connection");
                }
            };
        }
    }

    fn obey(&mut self, command: Command) -> Outbox {
        match command {
            Command::Obey(order) if self.session.is_online() => {
                self.session.obey(order, Instant::now())
            }
            Command::CallCloud {
                tool,
                arguments,
                responder,
            } if self.session.is_online() => {
                self.session
                    .call_cloud(&tool, &arguments, responder, Instant::now())
            }
            other => {
                other.refuse();
                Outbox::new()
            }
        }
    }

    fn receive(&mut self, message: Message) -> Outbox {
        const NO_STATUS: u16 = 1005;
        let now = Instant::now();
        match message {
            Message::Text(text) => return self.session.receive_text(&text, now),
            Message::Binary(bytes) => return self.session.receive_binary(&bytes, now),
            Message::Close(Some(close)) => {
                return vec![Output::Close(
                    self.session.closed(close.code.into(), &close.reason),
                )];
            }
            Message::Close(None) => return vec![Output::Close(self.session.closed(NO_STATUS, ""))],
            Message::Pong(_) => self.session.receive_pong(now),
            Message::Ping(_) | Message::Frame(_) => self.session.note_life(now),
        }
        Outbox::new()
    }

    async fn carry_out(&mut self, output: Output) -> Result<(), Fault> {
        let line = &mut *self.line;
        let link = line.caller;
        match output {
            Output::Send(frame) => {
                self.queue
                    .try_send(frame)
                    .map_err(|_| Cause::Timeout.because("the cloud reads too slowly"))?;
            }
            Output::Call(asked, call) => {
                let dispatcher = line.dispatcher.clone();
                self.calls.push(tokio::spawn(
                    async move { (asked, dispatcher.call(call).await) },
                ));
                // One call at a time, so that a flood of them does not queue ahead of the microphone and the buttons.
                tokio::task::yield_now().await;
            }
            Output::BackendEvent(news) => {
                if let BackendEvent::Online { .. } = news {
                    line.go_online();
                }
                line.context.report(Report::BackendEvent(news)).await;
            }
            Output::Event(name, data) if data.to_string().len() > MAX_EVENT_BYTES => {
                line.skip(&format!(
                    "the event {name}, which is over the limit of 16 KiB"
                ));
            }
            Output::Event(name, data) => line.context.report(Report::Event(name, data)).await,
            Output::Offered(tools) => line
                .context
                .status
                .send_modify(|status| status.tools = Arc::new(tools)),
            Output::ServerTime(seconds) => line.context.note_server_time(seconds),
            Output::Record(record) => line.record(&record),
            Output::Skipped(what) => line.skip(&what),
            Output::Warning(warning) => {
                let is_new = line
                    .context
                    .status
                    .send_if_modified(|status| status.warning.replace(warning) != Some(warning));
                if is_new && !line.is_routine {
                    log::warn!(link; "{warning}");
                }
            }
            Output::Greeted => line
                .context
                .status
                .send_modify(|status| status.warning = None),
            Output::Listing | Output::Listed => {}
            Output::Close(fault) => return Err(fault),
        }
        Ok(())
    }
}
