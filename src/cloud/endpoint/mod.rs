//! Xiaozhi's MCP endpoint: we dial out and serve the tools as bare JSON-RPC, with no hello and no audio.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::time::Instant;

use super::dialect::{Asked, Dialect, Outbox, Output};
use super::fault::{Cause, Fault};
use super::rpc::{Flavour, Server};
use super::service::{Address, Context, Service, reveal};
use crate::config::{Field, Secret, WEBSOCKET, parse_url};
use crate::tools::{Answer, Catalogue, ENDPOINT, UnknownTool};

const EXPECTED: &str = "a URL that starts with wss:// or ws://";

/// The whole URL is a secret, as it holds the token.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings(pub Secret);

impl Settings {
    pub fn read(field: Field<'_>) -> Option<Self> {
        match field.parse()? {
            Secret::Text(url) if parse_url(&url, WEBSOCKET).is_none() => field.expected(EXPECTED),
            url => Some(Self(url)),
        }
    }
}

impl Service for Settings {
    fn prepare<'a>(&'a mut self, _context: &'a Context) -> BoxFuture<'a, Result<Address, Fault>> {
        Box::pin(async {
            let url = parse_url(&reveal(&self.0).await?, WEBSOCKET);
            let url = url.ok_or_else(|| {
                Cause::Configuration.because(format!("{:?} must be {EXPECTED}", self.0))
            })?;
            Ok(Address {
                url,
                headers: Default::default(),
            })
        })
    }

    fn dialect(&self, _context: &Context, catalogue: Arc<Catalogue>) -> Box<dyn Dialect> {
        Box::new(Endpoint::new(catalogue))
    }
}

pub struct Endpoint(Server);

impl Endpoint {
    pub fn new(catalogue: Arc<Catalogue>) -> Self {
        Self(Server::new(Flavour::Xiaozhi, ENDPOINT, catalogue))
    }
}

impl Dialect for Endpoint {
    fn open(&mut self, _now: Instant, out: &mut Outbox) {
        out.push(Output::Greeted);
    }

    fn receive(&mut self, message: Value, now: Instant, out: &mut Outbox) {
        self.0.serve(&message, &str::to_owned, now, out);
    }

    fn answer(
        &mut self,
        asked: Asked,
        answer: Result<Answer, UnknownTool>,
        now: Instant,
        out: &mut Outbox,
    ) {
        self.0.answer(&asked, answer, &str::to_owned, now, out);
    }
}
