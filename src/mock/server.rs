//! The stand-in's HTTP side: Xiaozhi's OTA request, JoyInside's tokens, and the upgrade to a WebSocket.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONNECTION, CONTENT_TYPE, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE};
use hyper::http::request::Parts;
use hyper::upgrade::Upgraded;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::joyinside::JoyInside;
use super::xiaozhi::Xiaozhi;
use super::{Dialect, Protocol, require};
use crate::cloud::{Framing, sign};
use crate::config::json::text;
use crate::system::Lock;

pub type WebSocket = WebSocketStream<TokioIo<Upgraded>>;

#[derive(Clone, clap::Args)]
#[group(id = "mock")]
pub struct Options {
    #[arg(long, value_enum, ignore_case = true, default_value = "xiaozhi")]
    pub protocol: Protocol,
    /// A loopback address; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8000")]
    pub listen: SocketAddr,
    /// Accept only this token or, for JoyInside, only signatures by this secret key
    #[arg(long, value_name = "SECRET")]
    pub require: Option<String>,
    /// Xiaozhi: give this activation code until the line `activate`
    #[arg(long, value_name = "CODE")]
    pub activation: Option<String>,
    /// Write what the microphone sent to a WAV file
    #[arg(long, value_name = "FILE")]
    pub record: Option<std::path::PathBuf>,
}

pub enum Arrival {
    Device(Box<WebSocket>, Box<dyn Dialect>),
    Request(String),
    Violation(String),
}

pub struct Server {
    pub options: Options,
    pub activation: Mutex<Option<String>>,
    arrivals: mpsc::UnboundedSender<Arrival>,
    required: Mutex<Option<String>>,
    joyinside_token: Mutex<String>,
}

fn new_token() -> String {
    format!("mock-access-token-{}", uuid::Uuid::new_v4().simple())
}

fn header<'a>(head: &'a Parts, name: &str) -> &'a str {
    head.headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

impl Server {
    pub fn new(options: Options, arrivals: mpsc::UnboundedSender<Arrival>) -> Self {
        let (activation, required) = (
            options.activation.clone().into(),
            options.require.clone().into(),
        );
        Self {
            options,
            activation,
            arrivals,
            required,
            joyinside_token: new_token().into(),
        }
    }

    pub fn expire(&self, secret: Option<String>) {
        *self.joyinside_token.locked() = new_token();
        if secret.is_some() {
            *self.required.locked() = secret;
        }
    }

    fn secrets(&self) -> (Option<String>, String) {
        (
            self.required.locked().clone(),
            self.joyinside_token.locked().clone(),
        )
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            let server = self.clone();
            let service =
                hyper::service::service_fn(move |request| server.clone().respond(request));
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service)
                    .with_upgrades(),
            );
        }
    }

    async fn respond(
        self: Arc<Self>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let upgrade = hyper::upgrade::on(&mut request);
        let (head, body) = request.into_parts();
        let response = if head.headers.contains_key(SEC_WEBSOCKET_KEY) {
            self.upgrade(&head, upgrade)
        } else {
            let body = Limited::new(body, 1 << 16)
                .collect()
                .await
                .map(|body| body.to_bytes())
                .unwrap_or_default();
            let _ = self.arrivals.send(Arrival::Request(format!(
                "{} {}",
                head.method,
                head.uri.path()
            )));
            self.post(&head, &serde_json::from_slice(&body).unwrap_or_default())
                .map(|(status, reply)| {
                    Response::builder()
                        .status(status)
                        .header(CONTENT_TYPE, "application/json")
                        .body(reply.to_string().into())
                })
        };
        let response = response.unwrap_or_else(|rule| {
            let _ = self.arrivals.send(Arrival::Violation(rule));
            Response::builder()
                .status(StatusCode::BAD_REQUEST)
                .body(Full::default())
        });
        Ok(response.unwrap_or_default())
    }

    fn post(&self, head: &Parts, body: &Value) -> Result<(StatusCode, Value), String> {
        let (path, activation) = (
            head.uri.path().trim_end_matches('/'),
            self.activation.locked().clone(),
        );
        let (required, token) = self.secrets();
        let has = |keys: &[&str]| keys.iter().all(|key| !text(&body[key]).is_empty());
        let reply = if path.ends_with("/ota") {
            require(
                !header(head, "device-id").is_empty() && !header(head, "client-id").is_empty(),
                "OTA needs Device-Id and Client-Id",
            )?;
            require(
                body["application"]["version"].is_string() && body["board"]["type"].is_string(),
                "OTA needs a version and a board",
            )?;
            let websocket = json!({ "url": format!("ws://{}/xiaozhi/v1/", header(head, "host")), "token": required });
            let activation = activation.map(
                |code| json!({ "code": code, "message": "Type `activate` into the stand-in.", "challenge": "mock" }),
            );
            json!({ "server_time": { "timestamp": jiff::Timestamp::now().as_millisecond() }, "websocket": websocket, "activation": activation })
        } else if path.ends_with("/ota/activate") {
            return Ok((
                if activation.is_some() {
                    StatusCode::ACCEPTED
                } else {
                    StatusCode::OK
                },
                json!({}),
            ));
        } else if path.ends_with("/auth/getToken") {
            require(
                has(&[
                    "accessKeyId",
                    "accessNonce",
                    "accessTimestamp",
                    "accessSign",
                ]),
                "getToken needs its four signed fields as text",
            )?;
            require(
                body["accessVersion"] == "V2" && has(&["botId"]) != has(&["vendorId"]),
                "getToken needs V2, and botId or vendorId",
            )?;
            let signature = |key: &String| {
                sign(
                    text(&body["accessKeyId"]),
                    key,
                    text(&body["accessNonce"]),
                    text(&body["accessTimestamp"]),
                )
            };
            if required
                .as_ref()
                .is_some_and(|key| body["accessSign"] != signature(key))
            {
                json!({ "code": 1005, "msg": "the signature does not match" })
            } else {
                json!({ "code": 200, "accessToken": token, "expireIn": 7200 })
            }
        } else if path.ends_with("/device/register") {
            require(
                header(head, "authorization").ends_with(&token),
                "register needs the vendor's token",
            )?;
            require(
                has(&["vendorId", "deviceId", "type", "name"])
                    && has(&["appId"]) != has(&["productId"]),
                "register lacks a field",
            )?;
            json!({ "state": "SUCCESS", "code": "0000", "data": uuid::Uuid::new_v4().simple().to_string() })
        } else {
            return Ok((StatusCode::NOT_FOUND, Value::Null));
        };
        Ok((StatusCode::OK, reply))
    }

    fn upgrade(
        &self,
        head: &Parts,
        upgrade: hyper::upgrade::OnUpgrade,
    ) -> Result<hyper::http::Result<Response<Full<Bytes>>>, String> {
        let query: HashMap<_, _> =
            url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).collect();
        let bearer = header(head, "authorization").strip_prefix("Bearer ");
        let (required, token) = self.secrets();
        let (given, expected) = match self.options.protocol {
            Protocol::Joyinside => (bearer, Some(token.as_str())),
            Protocol::Xiaozhi => (bearer, required.as_deref()),
            _ => (query.get("token").map(AsRef::as_ref), required.as_deref()),
        };
        if expected.is_some() && given != expected {
            let _ = self.arrivals.send(Arrival::Request(
                "a connection with the wrong token, which is refused".into(),
            ));
            return Ok(Response::builder()
                .status(StatusCode::UNAUTHORIZED)
                .body(Full::default()));
        }
        let dialect: Box<dyn Dialect> = match self.options.protocol {
            Protocol::Joyinside => {
                require(
                    ["botId", "sessionId", "requestId", "uid"]
                        .iter()
                        .all(|key| query.contains_key(*key)),
                    "the URL lacks a parameter",
                )?;
                Box::new(JoyInside::new(
                    query["requestId"].to_string(),
                    query
                        .get("needManualCall")
                        .is_some_and(|flag| flag == "true"),
                ))
            }
            Protocol::XiaozhiEndpoint => {
                Box::new(Xiaozhi::new(Protocol::XiaozhiEndpoint, Framing::Bare)?)
            }
            protocol => {
                require(
                    !header(head, "device-id").is_empty() && !header(head, "client-id").is_empty(),
                    "the upgrade needs both ids",
                )?;
                let framing = header(head, "protocol-version")
                    .parse()
                    .ok()
                    .and_then(Framing::of_version);
                Box::new(Xiaozhi::new(
                    protocol,
                    framing.ok_or("Protocol-Version is 1, 2 or 3")?,
                )?)
            }
        };
        let arrivals = self.arrivals.clone();
        tokio::spawn(async move {
            if let Ok(upgraded) = upgrade.await {
                let websocket =
                    WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Server, None)
                        .await;
                let _ = arrivals.send(Arrival::Device(Box::new(websocket), dialect));
            }
        });
        let accept = derive_accept_key(header(head, SEC_WEBSOCKET_KEY.as_str()).as_bytes());
        let response = Response::builder()
            .status(StatusCode::SWITCHING_PROTOCOLS)
            .header(SEC_WEBSOCKET_ACCEPT, accept);
        Ok(response
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "websocket")
            .body(Full::default()))
    }
}
