//! Answers one HTTP request.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, Response, StatusCode};
use tokio::time::Instant;

use super::guard::{self, Refusal};
use super::seats::Seat;
use super::sessions::Sessions;
use super::tokens::Tokens;
use super::{HttpSettings, Metrics, PATIENCE};
use crate::mcp::MAX_MESSAGE_BYTES;
use crate::system::Lock;
use crate::tools::{Dispatcher, Throttle};

pub type Reply = Response<BoxBody<Bytes, Infallible>>;

pub struct Routes {
    dispatcher: Arc<Dispatcher>,
    tokens: Tokens,
    sessions: Mutex<HashMap<String, Arc<Sessions>>>,
    refusal_log: Mutex<Throttle>,
    refused: AtomicU64,
}

/// The connection that a request came on.
pub struct Visitor {
    pub seat: Seat,
    pub from: SocketAddr,
    pub reached_at: IpAddr,
}

impl Routes {
    pub fn new(dispatcher: Arc<Dispatcher>) -> Self {
        let refusal_log = Mutex::new(Throttle::new(60, Duration::from_secs(600)));
        Self {
            dispatcher,
            tokens: Tokens::new(),
            sessions: Mutex::default(),
            refusal_log,
            refused: AtomicU64::new(0),
        }
    }

    pub fn refused(&self) -> u64 {
        self.refused.load(Ordering::Relaxed)
    }

    /// Ends the sessions of callers that are gone, or of all.
    pub fn end_sessions(&self, all: bool) {
        let registry = self.dispatcher.registry();
        self.sessions
            .locked()
            .retain(|caller, _| !all && registry.callers.contains_key(caller));
    }

    pub async fn answer(
        &self,
        request: Request<Incoming>,
        settings: &HttpSettings,
        visitor: &Visitor,
        metrics: &Metrics,
    ) -> Reply {
        self.route(request, settings, visitor, metrics)
            .await
            .unwrap_or_else(|refusal| self.refuse(&refusal, settings, visitor))
    }

    async fn route(
        &self,
        request: Request<Incoming>,
        settings: &HttpSettings,
        visitor: &Visitor,
        metrics: &Metrics,
    ) -> Result<Reply, Refusal> {
        guard::check_place(request.headers(), settings, visitor.reached_at)?;
        let (registry, path) = (self.dispatcher.registry(), request.uri().path());
        let is_get = request.method() == Method::GET;
        if let Some(oauth) = settings
            .oauth
            .as_ref()
            .filter(|oauth| is_get && oauth.is_metadata_path(path))
        {
            return Ok(reply(
                StatusCode::OK,
                "application/json",
                oauth.metadata(&registry).to_string(),
            ));
        }
        let wants_metrics = is_get && path == "/metrics";
        if !wants_metrics && !matches!(path, "/mcp" | "/mcp/") {
            return Err(Refusal::new(
                StatusCode::NOT_FOUND,
                "MCP is served at /mcp.",
            ));
        }
        let caller = guard::identify(request.headers(), settings, &self.tokens, &registry).await?;
        if !visitor.seat.assign(&caller) {
            return Err(Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                "This caller is at the limit of 32 connections.",
            ));
        }
        if wants_metrics {
            if !registry
                .callers
                .get(&caller)
                .is_some_and(|caller| caller.may_read_metrics)
            {
                return Err(Refusal::new(
                    StatusCode::FORBIDDEN,
                    "This caller lacks `metrics = true`.",
                ));
            }
            return Ok(reply(
                StatusCode::OK,
                "text/plain; version=0.0.4; charset=utf-8",
                metrics(),
            ));
        }
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, Full::new(read_body(body).await?));
        let sessions = (self.sessions.locked().entry(caller))
            .or_insert_with_key(|caller| {
                Arc::new(Sessions::new(
                    self.dispatcher.clone(),
                    caller.as_str().into(),
                ))
            })
            .clone();
        Ok(sessions.handle(request).await)
    }

    fn refuse(&self, refusal: &Refusal, settings: &HttpSettings, visitor: &Visitor) -> Reply {
        let Refusal {
            status,
            reason,
            token_error,
            cause,
        } = refusal;
        self.refused.fetch_add(1, Ordering::Relaxed);
        if let Some(unrecorded) = self.refusal_log.locked().pass(Instant::now()) {
            let (from, status) = (
                visitor.from.ip().to_canonical().to_string(),
                status.as_u16(),
            );
            let cause = cause
                .as_ref()
                .map(|cause| format!(" ({cause})"))
                .unwrap_or_default();
            log::warn!(target: "audit", from = from.as_str(), status, unrecorded; "audit: refused a request from {from}: {reason}{cause}");
        }
        let mut reply = reply(*status, "text/plain; charset=utf-8", format!("{reason}\n"));
        reply
            .headers_mut()
            .insert(CONNECTION, HeaderValue::from_static("close"));
        if *status == StatusCode::UNAUTHORIZED || token_error.is_some() {
            let mut challenge = String::from("Bearer realm=\"speakerd\"");
            challenge.extend(token_error.map(|error| format!(", error=\"{error}\"")));
            challenge.extend(
                settings
                    .oauth
                    .as_ref()
                    .map(|oauth| format!(", resource_metadata=\"{}\"", oauth.metadata_url())),
            );
            reply.headers_mut().extend(
                challenge
                    .try_into()
                    .ok()
                    .map(|challenge| (WWW_AUTHENTICATE, challenge)),
            );
        }
        reply
    }
}

async fn read_body(body: Incoming) -> Result<Bytes, Refusal> {
    let too_large = || {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "The body is larger than the limit of 2 MiB.",
        )
    };
    if body.size_hint().lower() > MAX_MESSAGE_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(PATIENCE, Limited::new(body, MAX_MESSAGE_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Refusal::new(StatusCode::BAD_REQUEST, "The body is broken.")),
        Err(_) => Err(Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "The body did not arrive within 10 s.",
        )),
    }
}

fn reply(status: StatusCode, content_type: &'static str, body: String) -> Reply {
    let mut reply = Response::new(Full::from(body).boxed());
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}
