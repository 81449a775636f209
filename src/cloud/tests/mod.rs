//! Each dialect with the real session, conversation and dispatcher, on virtual time and with no socket.

mod envelope;
mod joyinside;
mod replay;
mod serving;
mod xiaozhi;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::dialect::{Dialect, Frame, Outbox, Output};
use super::endpoint::Endpoint;
use super::envelope::Envelope;
use super::fault::Fault;
use super::joyinside::JoyInside;
use super::session::Session;
use super::xiaozhi::{Framing, Xiaozhi};
use crate::audio::Codec;
use crate::conversation::{BackendCommand, BackendEvent, Mode};
use crate::tools::tests::Rig;
use crate::tools::{CLOUD, Catalogue};

const CORE: &str = "[[plugin]]\nuse = \"core\"\n";

/// The lines of one scenario, as recorded from the real Python server.
pub fn capture(scenario: &str) -> Vec<Value> {
    let lines = include_str!("../../../tests/fixtures/xiaozhi-server-capture.jsonl").lines();
    lines
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|line| scenario.is_empty() || line["conn"] == scenario)
        .collect()
}

/// One connection. What it gave out is collected until a test takes it.
struct Wire {
    rig: Rig,
    session: Session,
    sent: Vec<Frame>,
    news: Vec<BackendEvent>,
    /// Events, warnings and the like.
    other: Vec<Output>,
    fault: Option<Fault>,
}

impl Wire {
    async fn open(toml: &str, dialect: impl FnOnce(Arc<Catalogue>) -> Box<dyn Dialect>) -> Self {
        let mut rig = Rig::new(toml);
        rig.speaker.close();
        let dialect = dialect(Arc::new(Catalogue::of(&rig.dispatcher.registry(), CLOUD)));
        let (session, greeting) = Session::open(dialect, Duration::from_secs(15), Instant::now());
        let mut wire = Self {
            rig,
            session,
            sent: Vec::new(),
            news: Vec::new(),
            other: Vec::new(),
            fault: None,
        };
        wire.collect(greeting).await;
        wire
    }

    async fn xiaozhi(toml: &str) -> Self {
        Self::open(toml, |tools| {
            Box::new(Xiaozhi::new(Framing::Bare, Mode::Auto, tools))
        })
        .await
    }

    async fn joyinside(toml: &str) -> Self {
        Self::open(toml, |tools| {
            Box::new(JoyInside::new(Codec::Pcm, true, "user-1", tools))
        })
        .await
    }

    async fn envelope(toml: &str) -> Self {
        Self::open(toml, |tools| Box::new(Envelope::new(Mode::Auto, tools))).await
    }

    async fn endpoint(toml: &str) -> Self {
        Self::open(toml, |tools| Box::new(Endpoint::new(tools))).await
    }

    async fn collect(&mut self, outputs: Outbox) {
        let mut outputs = std::collections::VecDeque::from(outputs);
        while let Some(output) = outputs.pop_front() {
            match output {
                Output::Send(frame) => self.sent.push(frame),
                Output::BackendEvent(news) => self.news.push(news),
                Output::Close(fault) => self.fault = Some(fault),
                Output::Call(asked, call) => {
                    let answer = self.rig.dispatcher.call(call).await;
                    outputs.extend(self.session.answer(asked, answer, Instant::now()));
                }
                other => self.other.push(other),
            }
        }
    }

    async fn give_text(&mut self, text: &str) {
        let outputs = self.session.receive_text(text, Instant::now());
        self.collect(outputs).await;
    }

    async fn give(&mut self, message: Value) {
        self.give_text(&message.to_string()).await;
    }

    async fn give_binary(&mut self, bytes: &[u8]) {
        let outputs = self.session.receive_binary(bytes, Instant::now());
        self.collect(outputs).await;
    }

    async fn order(&mut self, order: BackendCommand) {
        let outputs = self.session.obey(order, Instant::now());
        self.collect(outputs).await;
    }

    async fn wait(&mut self, milliseconds: u64) {
        let end = Instant::now() + Duration::from_millis(milliseconds);
        while self.fault.is_none() && self.session.deadline() <= end {
            sleep_until(self.session.deadline()).await;
            let outputs = self.session.tick(Instant::now());
            self.collect(outputs).await;
        }
        sleep_until(end).await;
    }

    /// Takes the text frames.
    fn texts(&mut self) -> Vec<Value> {
        let texts = self.sent.drain(..).filter_map(|frame| {
            if let Frame::Text(text) = frame {
                Some(text)
            } else {
                None
            }
        });
        texts
            .inspect(|text| assert!(text.len() < 8000, "{}", text.len()))
            .map(|text| serde_json::from_str(&text).unwrap())
            .collect()
    }

    /// The one frame that answers `message`.
    async fn ask(&mut self, message: Value) -> Value {
        self.sent.clear();
        self.give(message).await;
        let [answer] = self.texts().try_into().unwrap();
        answer
    }

    fn take_news(&mut self) -> Vec<BackendEvent> {
        std::mem::take(&mut self.news)
    }

    fn events(&self) -> Vec<(&str, Value)> {
        self.other
            .iter()
            .filter_map(|output| {
                if let Output::Event(name, data) = output {
                    Some((*name, data.clone()))
                } else {
                    None
                }
            })
            .collect()
    }

    fn warnings(&self) -> Vec<&str> {
        self.other
            .iter()
            .filter_map(|output| {
                if let Output::Warning(warning) = output {
                    Some(*warning)
                } else {
                    None
                }
            })
            .collect()
    }
}
