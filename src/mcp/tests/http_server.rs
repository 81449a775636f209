//! A listener on a real socket, and a bare HTTP client for it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::{STATELESS, TOOLS, initialize, request, stateless};
use crate::config::{Field, Node, Problems, Source};
use crate::mcp::{HttpSettings, KEYS, Listener, ListenerStatus};
use crate::system::net::ByteStream;
use crate::tools::tests::Rig;

/// Only a failing test waits this long.
const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// The start of every test's configuration. It ends inside `[mcp]`.
pub const CALLERS: &str = r#"
caller.agent = { token = "agent-token", max_risk = "dangerous" }
caller.reader = { token = "reader-token", max_risk = "read" }
caller.scraper = { token = "scraper-token", allow = [], metrics = true }
caller.blank = { token = " " }
caller.lost = { token = { file = "no-such-file" } }
caller.twin_a = { token = "shared-token" }
caller.twin_b = { token = "shared-token" }
[mcp]
listen = "127.0.0.1:0"
"#;

/// Everything that came on a connection.
pub struct RawResponse {
    /// 0 where the connection closed without an answer.
    pub status: u16,
    pub text: String,
}

impl RawResponse {
    /// Reads until the server closes the connection.
    pub async fn read(mut stream: impl ByteStream) -> Self {
        let mut bytes = Vec::new();
        let read = timeout(TEST_TIMEOUT, stream.read_to_end(&mut bytes)).await;
        assert!(read.is_ok(), "the connection stayed open");

        let text = String::from_utf8_lossy(&bytes).into_owned();
        let status = text.split(' ').nth(1).and_then(|code| code.parse().ok());
        Self {
            status: status.unwrap_or(0),
            text,
        }
    }

    /// The JSON-RPC message, whether it was sent as JSON or as an event.
    pub fn message(&self) -> Value {
        let lines = self
            .text
            .lines()
            .map(|line| line.trim_start_matches("data: "));
        let mut values = lines.filter_map(|line| line.parse().ok());
        values.find(Value::is_object).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> &str {
        let mut lines = self.text.lines();
        let value = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_default()
    }
}

/// Reads the `[mcp]` section of `toml`.
pub fn read_settings(toml: &str, problems: &Problems) -> Option<HttpSettings> {
    let source = Source {
        name: "test.toml".into(),
        folder: "/".into(),
        text: toml.into(),
        used_at: None,
    };
    let root = Field {
        key: "",
        node: &Node::parse(source, problems)?,
        problems,
    };
    HttpSettings::read(root.table_with_any_keys()?.section("mcp", KEYS))
}

/// Polls until `condition` holds.
pub async fn wait_until(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(TEST_TIMEOUT, poll)
        .await
        .expect("it did not happen");
}

pub struct HttpServer {
    pub rig: Rig,
    listener: Arc<Listener>,
    pub address: SocketAddr,
}

impl HttpServer {
    /// Starts with [`CALLERS`], then `more`, then [`TOOLS`].
    pub async fn start(more: &str) -> Self {
        let toml = format!("{CALLERS}{more}{TOOLS}");
        let rig = Rig::new(&toml);
        let listener = Listener::new(rig.dispatcher.clone());
        listener.configure(read_settings(&toml, &Problems::default()));
        tokio::spawn(listener.clone().run(Arc::new(|| "up 1\n".into())));

        let address = || listener.snapshot().unwrap().listening;
        wait_until(|| address().is_some()).await;
        Self {
            rig,
            address: address().unwrap().parse().unwrap(),
            listener,
        }
    }

    /// Reloads with `start` before [`TOOLS`].
    pub fn reload(&self, start: &str) {
        let toml = format!("{start}{TOOLS}");
        self.rig.reload(&toml);
        self.listener
            .configure(read_settings(&toml, &Problems::default()));
    }

    pub fn status(&self) -> ListenerStatus {
        self.listener.snapshot().unwrap()
    }

    /// The head of a request. Each of the `headers` ends with its line break.
    pub fn head(&self, line: &str, headers: &str) -> String {
        const USUAL: &str = "Connection: close\r\nContent-Type: application/json\r\n\
                             Accept: application/json, text/event-stream\r\n";

        let mut head = format!("{line} HTTP/1.1\r\n{headers}{USUAL}");
        if !headers.contains("Host:") {
            head += &format!("Host: {}\r\n", self.address);
        }
        head + "\r\n"
    }

    /// A whole POST of any `body`. An empty `token` is left out.
    pub fn raw_post(&self, token: &str, headers: &str, body: &str) -> String {
        let mut headers = format!("{headers}Content-Length: {}\r\n", body.len());
        if !token.is_empty() {
            headers += &format!("Authorization: Bearer {token}\r\n");
        }
        self.head("POST /mcp", &headers) + body
    }

    /// A whole POST of `message`, with the headers that a stateless one needs.
    pub fn post_text(&self, token: &str, headers: &str, message: &Value) -> String {
        let mut headers = headers.to_owned();
        if message["params"]["_meta"].is_object() {
            let method = message["method"].as_str().unwrap();
            headers += &format!("MCP-Protocol-Version: {STATELESS}\r\nMcp-Method: {method}\r\n");
            if let Some(name) = message["params"]["name"].as_str() {
                headers += &format!("Mcp-Name: {name}\r\n");
            }
        }
        self.raw_post(token, &headers, &message.to_string())
    }

    /// Connects and sends `text`.
    pub async fn open(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    pub async fn send(&self, text: &str) -> RawResponse {
        RawResponse::read(self.open(text).await).await
    }

    pub async fn post(&self, token: &str, headers: &str, message: &Value) -> RawResponse {
        self.send(&self.post_text(token, headers, message)).await
    }

    pub async fn get(&self, path: &str, headers: &str) -> RawResponse {
        self.send(&self.head(&format!("GET {path}"), headers)).await
    }

    /// Lists the tools without a session.
    pub async fn list(&self, token: &str) -> RawResponse {
        self.post(token, "", &stateless("tools/list", json!({})))
            .await
    }

    /// Opens a session, and returns the header that continues it.
    pub async fn open_session(&self, token: &str) -> String {
        let opened = self
            .post(token, "", &initialize("2025-06-18", json!({})))
            .await;
        format!("Mcp-Session-Id: {}\r\n", opened.header("mcp-session-id"))
    }

    /// The HTTP status of a ping in `session`.
    pub async fn ping(&self, token: &str, session: &str) -> u16 {
        self.post(token, session, &request("ping", json!({})))
            .await
            .status
    }

    /// Opens a stream that only the server ends: that of `session`, or else a subscription.
    pub async fn open_stream(&self, token: &str, session: Option<&str>) -> TcpStream {
        let text = match session {
            Some(session) => self.head(
                "GET /mcp",
                &format!("{session}Authorization: Bearer {token}\r\n"),
            ),
            None => {
                let params = json!({ "notifications": { "toolsListChanged": true } });
                self.post_text(token, "", &stateless("subscriptions/listen", params))
            }
        };

        let mut stream = self.open(&text.replace("Connection: close\r\n", "")).await;
        let mut start = [0; 12];
        stream.read_exact(&mut start).await.unwrap();
        assert_eq!(&start, b"HTTP/1.1 200");
        stream
    }

    /// Starts a call that takes minutes, in `session` or else without one.
    pub async fn start_long_call(&self, token: &str, session: Option<&str>) -> TcpStream {
        let frame = if session.is_some() {
            request
        } else {
            stateless
        };
        let call = frame("tools/call", json!({ "name": "dawdle" }));
        let text = self.post_text(token, session.unwrap_or_default(), &call);

        let stream = self.open(&text).await;
        wait_until(|| self.rig.dispatcher.load() == (1, 0)).await;
        stream
    }

    pub async fn wait_for_long_call_to_be_cancelled(&self) {
        wait_until(|| {
            json!(self.rig.dispatcher.call_statistics())["dawdle"]["codes"]["cancelled"] == 1
        })
        .await;
    }
}
