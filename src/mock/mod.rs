//! A stand-in for each cloud and for an IoT platform, on loopback. It is strict about what a device sends, and recognises no speech.

mod iot;
mod joyinside;
mod script;
mod server;
mod stage;
mod voice;
mod xiaozhi;

pub use iot::serve_iot;
pub use script::{HELP, Line};
use serde_json::Value;
pub use server::Options;
pub use stage::ScriptRunner;
pub use voice::{UPLINK_WAV, speech};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Protocol {
    Xiaozhi,
    Joyinside,
    XiaozhiEnvelope,
    XiaozhiEndpoint,
}

/// What a device sent, in no dialect.
enum Seen {
    Hello,
    Listen {
        manual: bool,
    },
    /// At 16 kHz.
    Audio(Vec<i16>),
    Finish,
    Question(String),
    ReadOut(String),
    Abort,
    Ping,
    /// An MCP reply.
    Reply(Value),
    /// The envelope's list, and its call to one of the cloud's tools.
    Tools(Vec<Value>),
    Call {
        id: Value,
        tool: String,
        arguments: Value,
    },
}

/// What the cloud sends, in no dialect.
enum Said<'a> {
    Hello,
    Pong,
    Request {
        id: u64,
        method: &'a str,
        params: Value,
    },
    Transcript(&'a str),
    ReplyStart(&'a str),
    /// 60 ms at [`Dialect::rate`].
    Audio(&'a [i16]),
    ReplyEnd,
    Interrupt,
    Skill {
        intent: &'a str,
        args: &'a Value,
    },
}

type Message = tokio_tungstenite::tungstenite::Message;

/// The cloud's side of one connection. An error says which rule the device broke, or what the protocol lacks.
trait Dialect: Send {
    fn read_text(&mut self, message: Value) -> Result<Seen, String>;
    fn read_binary(&mut self, frame: &[u8]) -> Result<Seen, String>;
    fn write(&mut self, said: Said<'_>) -> Result<Vec<Message>, String>;
    fn rate(&self) -> u32;
    /// Whether the device ends each utterance, where the connection fixes that.
    fn is_manual(&self) -> bool {
        false
    }
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

fn frames(messages: impl IntoIterator<Item = Value>) -> Result<Vec<Message>, String> {
    Ok(messages
        .into_iter()
        .map(|message| Message::text(message.to_string()))
        .collect())
}
