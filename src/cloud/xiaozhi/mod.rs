//! The Xiaozhi protocol: voice, with the device's tools served as MCP on the same socket.

mod bootstrap;
mod framing;
mod voice;

use std::sync::Arc;

pub use bootstrap::{Bootstrap, KEYS, Settings, identity_headers};
pub use framing::Framing;
use serde_json::{Value, json};
use tokio::time::Instant;
pub use voice::Voice;

use super::dialect::{Asked, Dialect, Frame, Outbox, Output};
use super::rpc::{Flavour, Server};
use crate::conversation::{BackendCommand, Mode};
use crate::tools::{Answer, CLOUD, Catalogue, UnknownTool};

pub struct Xiaozhi {
    voice: Voice,
    server: Server,
}

impl Xiaozhi {
    pub fn new(framing: Framing, mode: Mode, catalogue: Arc<Catalogue>) -> Self {
        Self {
            voice: Voice::new(framing, mode),
            server: Server::new(Flavour::Xiaozhi, CLOUD, catalogue),
        }
    }
}

fn wrap(session_id: &Value) -> impl Fn(&str) -> String {
    move |payload| format!(r#"{{"session_id":{session_id},"type":"mcp","payload":{payload}}}"#)
}

impl Dialect for Xiaozhi {
    fn open(&mut self, _now: Instant, out: &mut Outbox) {
        let mut hello = self.voice.hello();
        hello["features"] = json!({ "mcp": true });
        hello["audio_params"]["frame_duration"] = 60.into();
        out.push(Output::Send(Frame::Text(hello.to_string())));
    }

    fn receive(&mut self, message: Value, now: Instant, out: &mut Outbox) {
        if message["type"] == "mcp" {
            self.server.serve(
                &message["payload"],
                &wrap(self.voice.session_id()),
                now,
                out,
            );
        } else {
            self.voice.receive(&message, now, out);
        }
    }

    fn receive_binary(&mut self, bytes: &[u8], _now: Instant, out: &mut Outbox) {
        self.voice.receive_audio(bytes, out);
    }

    fn answer(
        &mut self,
        asked: Asked,
        answer: Result<Answer, UnknownTool>,
        now: Instant,
        out: &mut Outbox,
    ) {
        self.server
            .answer(&asked, answer, &wrap(self.voice.session_id()), now, out);
    }

    fn obey(&mut self, order: BackendCommand, now: Instant, out: &mut Outbox) {
        self.voice.obey(order, now, out);
    }

    fn rejects_by_closing(&self) -> bool {
        true
    }

    fn deadline(&self) -> Option<Instant> {
        self.voice.deadline()
    }

    fn tick(&mut self, now: Instant, out: &mut Outbox) {
        self.voice.tick(now, out);
    }
}
