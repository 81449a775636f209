//! What every dialect does: frames in, outputs out, with the time passed in.

use serde_json::Value;
use tokio::time::Instant;

use super::fault::Fault;
use super::record::Record;
use crate::conversation::{BackendCommand, BackendEvent};
use crate::devices::Code;
use crate::devices::speaker::Responder;
use crate::tools::{Answer, Call, UnknownTool};

#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    Text(String),
    Binary(Vec<u8>),
    Ping,
}

/// What an answer needs to know of its request. Ids repeat, so they are echoed and never looked up.
#[derive(Clone, Debug)]
pub struct Asked {
    pub id: Value,
    pub tool: String,
    pub at: Instant,
}

#[derive(Debug)]
pub enum Output {
    Send(Frame),
    BackendEvent(BackendEvent),
    /// An event of the device `speaker`.
    Event(&'static str, Value),
    Call(Asked, Call),
    /// The cloud has accepted us.
    Greeted,
    /// The cloud has begun to ask for the tools, and has not got them all.
    Listing,
    Listed,
    /// The tools that the cloud offers, as MCP tool objects.
    Offered(Vec<Value>),
    /// The cloud's clock, in Unix seconds.
    ServerTime(i64),
    Record(Record),
    /// A frame was passed over, for this reason.
    Skipped(String),
    /// Something that `status` should show while this connection lasts.
    Warning(&'static str),
    Close(Fault),
}

pub type Outbox = Vec<Output>;

pub trait Dialect: Send {
    fn open(&mut self, now: Instant, out: &mut Outbox);

    /// Takes a text frame that is JSON.
    fn receive(&mut self, message: Value, now: Instant, out: &mut Outbox);

    fn receive_binary(&mut self, _bytes: &[u8], _now: Instant, out: &mut Outbox) {
        out.push(Output::Skipped("a binary frame".into()));
    }

    /// Sends the end of an [`Output::Call`].
    fn answer(
        &mut self,
        asked: Asked,
        answer: Result<Answer, UnknownTool>,
        now: Instant,
        out: &mut Outbox,
    );

    fn obey(&mut self, _order: BackendCommand, _now: Instant, _out: &mut Outbox) {}

    /// The longest text that the cloud reads out for an [`BackendCommand::Speak`].
    fn speaks_bytes(&self) -> usize {
        0
    }

    /// Whether hanging up in place of a greeting is how this cloud refuses a token.
    fn rejects_by_closing(&self) -> bool {
        false
    }

    fn call_cloud(
        &mut self,
        _tool: &str,
        _arguments: &Value,
        responder: Responder,
        _now: Instant,
        _out: &mut Outbox,
    ) {
        let _ = responder.send(Err(Code::Failed.because(
            "This cloud offers no tools. Only the protocol xiaozhi-envelope does.",
        )));
    }

    /// Adds the dialect's own heartbeat to the WebSocket ping.
    fn heartbeat(&mut self, _out: &mut Outbox) {}

    /// When it needs a [`Dialect::tick`].
    fn deadline(&self) -> Option<Instant> {
        None
    }

    fn tick(&mut self, _now: Instant, _out: &mut Outbox) {}
}

/// Clouds write numbers as numbers or as text.
pub fn number(value: &Value) -> Option<i64> {
    value
        .as_i64()
        .or_else(|| value.as_str()?.trim().parse().ok())
}

/// Whether an id from the cloud is short enough to be repeated in a frame that has its own limit.
pub fn can_echo(id: &Value) -> bool {
    (id.is_number() || id.is_string()) && id.to_string().len() <= 130
}
