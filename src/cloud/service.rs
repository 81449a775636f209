//! What comes before the socket: finding out where to connect, and with what credentials.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::{Method, StatusCode};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use url::Url;

use super::dialect::Dialect;
use super::fault::{Cause, Fault};
use super::{MAX_INCOMING_BYTES, Report, Status};
use crate::config::{Secret, Store, conceal, format_duration};
use crate::conversation::Mode;
use crate::system::http::exchange;
use crate::system::net::Dialer;
use crate::tools::Catalogue;

/// For DNS, TCP, TLS and one exchange together.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// How this speaker presents itself.
#[derive(Clone)]
pub struct Profile {
    pub name: String,
    pub language: String,
    /// Shaped like a MAC address, unless the integrator chose otherwise.
    pub device_id: String,
    pub client_id: String,
    pub mode: Mode,
}

/// A cloud, across connections.
pub trait Service: Send {
    fn prepare<'a>(&'a mut self, context: &'a Context) -> BoxFuture<'a, Result<Address, Fault>>;

    fn dialect(&self, context: &Context, catalogue: Arc<Catalogue>) -> Box<dyn Dialect>;

    /// The address led to no greeting, so what it was made from may be out of date.
    fn distrust(&mut self, _cause: Cause) {}
}

pub struct Address {
    pub url: Url,
    pub headers: HeaderMap,
}

/// The code that the owner must enter in the cloud's console.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Activation {
    pub code: String,
    pub message: String,
}

pub struct Context {
    pub profile: Profile,
    pub store: Store,
    pub dialer: Dialer,
    pub status: watch::Sender<Status>,
    pub reports: mpsc::Sender<Report>,
}

impl Context {
    /// The reply is `null` where it is not JSON.
    pub async fn post(
        &self,
        url: &Url,
        mut headers: HeaderMap,
        body: &Value,
    ) -> Result<(StatusCode, Value), Fault> {
        let host = url.host_str().unwrap_or_default();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let post = async {
            let connection = self.dialer.connect(url).await?;
            let reply = exchange(
                connection,
                Method::POST,
                url,
                headers,
                body.to_string().into(),
                MAX_INCOMING_BYTES,
            )
            .await;
            let reply = reply.map_err(|error| {
                Cause::Protocol.because(format!("the request to {host} failed: {error}"))
            })?;
            Ok((
                reply.status,
                serde_json::from_slice(&reply.body).unwrap_or_default(),
            ))
        };
        tokio::time::timeout(CONNECT_TIMEOUT, post)
            .await
            .unwrap_or_else(|_| Err(late(url)))
    }

    pub async fn report(&self, report: Report) {
        // Nobody listens to the tools-only link.
        let _ = self.reports.send(report).await;
    }

    pub async fn show_activation(&self, activation: Option<Activation>) {
        let mut is_new = false;
        self.status.send_modify(|status| {
            is_new = status.activation != activation;
            status.error.take_if(|_| activation.is_some());
            status.activation.clone_from(&activation);
        });
        if let Some(activation) =
            activation.filter(|activation| is_new && !activation.code.is_empty())
        {
            log::warn!(
                "this speaker is not activated: enter the code {} in the cloud's console",
                activation.code
            );
            self.report(Report::ActivationCode(activation.code)).await;
        }
    }

    pub fn note_server_time(&self, seconds: i64) {
        let skew = jiff::Timestamp::now().as_second().saturating_sub(seconds);
        self.status
            .send_modify(|status| status.clock_skew_seconds = Some(skew));
    }
}

pub fn late(url: &Url) -> Fault {
    Cause::Timeout.because(format!(
        "{} did not answer within {}",
        url.host_str().unwrap_or_default(),
        format_duration(CONNECT_TIMEOUT)
    ))
}

pub async fn reveal(secret: &Secret) -> Result<String, Fault> {
    secret
        .fetch()
        .await
        .map_err(|error| Cause::Configuration.because(error))
}

pub fn headers<'a>(
    pairs: impl IntoIterator<Item = (&'static str, &'a str)>,
) -> Result<HeaderMap, Fault> {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let unfit = |_| {
            Cause::Configuration.because(format!(
                "the value for the header {name} holds a control character"
            ))
        };
        headers.insert(name, HeaderValue::from_str(value).map_err(unfit)?);
    }
    Ok(headers)
}

/// No header for no token. A token with a space in it names its own scheme.
pub fn authorization(token: &str) -> Result<HeaderMap, Fault> {
    conceal(token);
    let value = if token.contains(' ') {
        token.to_owned()
    } else {
        format!("Bearer {token}")
    };
    headers((!token.is_empty()).then_some((AUTHORIZATION.as_str(), value.as_str())))
}

/// `base` with more segments on its path.
pub fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
