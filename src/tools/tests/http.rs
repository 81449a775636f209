//! The `http` device, against a server that answers as each test tells it to.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Rig;

const JSON: &str = "200 OK\r\nContent-Type: application/json";

const TOOLS: &str = r#"
token = "platform-token-1"
headers = { X-Api-Key = "Key api-key-12345", Accept = "application/json" }

[[tool]]
name = "put"
description = "."
timeout = "60s"
params.id = { type = "string", default = "a" }
params.text = { type = "string", optional = true }
params.tags = { type = "array", items = { type = "integer" }, optional = true }
result = { reply = "{{ reply }}" }
[[tool.steps]]
device = "api"
method = "put"
path = "/things/{{ id }}?fixed=1"
query = { text = "{{ text }}", tag = "{{ tags }}" }
headers = { X-Note = "{{ text }}" }
json = { text = "{{ text }}" }
as = "reply"

[[tool]]
name = "look"
description = "."
risk = "read"
timeout = "60s"
steps = [{ device = "api" }]

[[tool]]
name = "switch_by_get"
description = "."
timeout = "60s"
steps = [{ device = "api", path = "relay/0?turn=on" }]

[[tool]]
name = "double"
description = "."
timeout = "60s"
steps = [{ device = "api", as = "reply" }]
result = { double = "{{ reply * 2 }}" }

[[tool]]
name = "search"
description = "."
timeout = "60s"
params.text = { type = "string" }
[[tool.steps]]
device = "api"
method = "POST"
path = "?q={{ text }}&pwd=in-path"
query = { apikey = "in-query" }
headers = { X-Token = "in-header" }
"#;

/// An HTTP server whose responses a test writes.
pub struct CannedServer {
    pub address: SocketAddr,
    /// Each request whole, as it came.
    pub requests: mpsc::UnboundedReceiver<String>,
}

impl CannedServer {
    /// Starts a server that stays silent where `answer` gives `None`.
    ///
    /// Otherwise `answer` gives the status, with any further headers after it, and the body.
    pub async fn start(
        answer: impl Fn(&str) -> Option<(&'static str, String)> + Send + 'static,
    ) -> Self {
        Self::start_with_bytes(answer).await
    }

    async fn start_with_bytes<B: Into<Vec<u8>> + Send>(
        answer: impl Fn(&str) -> Option<(&'static str, B)> + Send + 'static,
    ) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();
        let (seen, requests) = mpsc::unbounded_channel();

        tokio::spawn(async move {
            let mut unanswered = Vec::new();
            loop {
                let mut stream = BufReader::new(socket.accept().await.unwrap().0);
                let request = read_request(&mut stream).await;
                let response = answer(&request).map(|(status, body)| frame(status, body.into()));
                let _ = seen.send(request);
                match response {
                    Some(response) => drop(stream.write_all(&response).await),
                    None => unanswered.push(stream),
                }
            }
        });
        Self { address, requests }
    }

    async fn next_request(&mut self) -> String {
        let received = timeout(Duration::from_secs(60), self.requests.recv()).await;
        received.expect("no request came").unwrap()
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> String {
    let mut request = String::new();
    while stream.read_line(&mut request).await.unwrap() > "\r\n".len() {}

    let mut lines = request.lines();
    let length = lines.find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let mut body = stream.take(length.unwrap_or(0));
    body.read_to_string(&mut request).await.unwrap();
    request
}

fn frame(status: &str, body: Vec<u8>) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    [head.into_bytes(), body].concat()
}

fn configuration(url: &str) -> String {
    format!("[device.api]\nkind = 'http'\nconnect_timeout = '60s'\nurl = '{url}'\n{TOOLS}")
}

fn rig_for(address: SocketAddr) -> Rig {
    Rig::load(&configuration(&format!("http://{address}/v1/")), false).unwrap()
}

/// The tools, on a server that gives every request the same response.
async fn answering(status: &'static str, body: impl Into<Vec<u8>>) -> (Rig, CannedServer) {
    let body = body.into();
    let server = CannedServer::start_with_bytes(move |_| Some((status, body.clone()))).await;
    (rig_for(server.address), server)
}

/// What calling `tool` gives when the server responds like this.
async fn answer_to(tool: &str, status: &'static str, body: impl Into<Vec<u8>>) -> Value {
    let (rig, _server) = answering(status, body).await;
    rig.call(tool, json!({})).await
}

fn code_and_outcome(answer: &Value) -> [&Value; 2] {
    [&answer["code"], &answer["outcome"]]
}

#[tokio::test]
async fn what_a_caller_supplies_stays_data() {
    let (rig, mut server) = answering("200 OK", "").await;
    let text = r#"x&y="{{ 1 }}"灯"#;
    rig.call(
        "put",
        json!({ "id": "../灯?a=%2F#", "text": text, "tags": [1, 2] }),
    )
    .await;

    let request = server.next_request().await;
    let line = "PUT /v1/things/..%2F%E7%81%AF%3Fa%3D%252F%23\
                ?fixed=1&text=x%26y%3D%22%7B%7B+1+%7D%7D%22%E7%81%AF&tag=1&tag=2 HTTP/1.1\r\n";
    assert!(request.starts_with(line), "{request}");
    assert!(
        request.contains(&format!("\r\nX-Note: {text}\r\n")),
        "{request}"
    );
    assert!(
        request.ends_with(&json!({ "text": text }).to_string()),
        "{request}"
    );
}

#[tokio::test]
async fn the_devices_headers_go_with_a_request() {
    let (rig, mut server) = answering("200 OK", "").await;
    rig.call("put", json!({})).await;

    let request = server.next_request().await;
    for header in [
        "Authorization: Bearer platform-token-1",
        "X-Api-Key: Key api-key-12345",
        "Accept: application/json",
        "Content-Type: application/json",
    ] {
        assert!(request.contains(&format!("\r\n{header}\r\n")), "{request}");
    }
}

#[tokio::test]
async fn an_argument_that_would_change_the_requests_shape_is_refused() {
    let (rig, server) = answering("200 OK", "").await;
    for arguments in [
        json!({ "id": "" }),
        json!({ "id": "." }),
        json!({ "id": ".." }),
        json!({ "text": "a\r\nHost: b" }),
    ] {
        let answer = rig.call("put", arguments).await;
        assert_eq!(code_and_outcome(&answer), ["invalid_arguments", "not_run"]);
    }
    assert!(server.requests.is_empty());
}

#[tokio::test]
async fn dots_are_ordinary_text_in_a_query() {
    let (rig, mut server) = answering("200 OK", "").await;
    let answer = rig.call("search", json!({ "text": ".." })).await;
    assert_eq!(answer, json!({ "ok": true }));
    assert!(server.next_request().await.starts_with("POST /v1/?q=..&"));
}

#[tokio::test]
async fn an_undefined_value_is_left_out_of_the_request() {
    let (rig, mut server) = answering("200 OK", "").await;
    rig.call("put", json!({})).await;

    let request = server.next_request().await;
    assert!(
        request.starts_with("PUT /v1/things/a?fixed=1 "),
        "{request}"
    );
    assert!(!request.contains("X-Note"), "{request}");
    assert!(request.ends_with("\r\n{}"), "{request}");
}

#[tokio::test]
async fn a_post_without_a_body_says_its_length_and_a_get_does_not() {
    let (rig, mut server) = answering("200 OK", "").await;
    rig.call("search", json!({ "text": "a" })).await;
    assert!(
        server
            .next_request()
            .await
            .contains("\r\nContent-Length: 0\r\n")
    );

    rig.call("look", json!({})).await;
    assert!(!server.next_request().await.contains("Content-Length"));
}

#[tokio::test]
async fn each_status_ends_as_what_it_says() {
    for (status, code, outcome) in [
        ("302 Found\r\nLocation: /elsewhere", "failed", "unknown"),
        ("400 Bad Request", "failed", "not_run"),
        ("403 Forbidden", "denied", "not_run"),
        ("403 Forbidden\r\nContent-Encoding: br", "denied", "not_run"),
        ("429 Too Many Requests", "rate_limited", "not_run"),
        ("500 Internal Server Error", "failed", "unknown"),
        ("503 Service Unavailable", "offline", "unknown"),
        ("504 Gateway Timeout", "timeout", "unknown"),
    ] {
        let (rig, server) = answering(status, "No.").await;
        let answer = rig.call("put", json!({})).await;
        assert_eq!(code_and_outcome(&answer), [code, outcome], "{status}");
        assert_eq!(server.requests.len(), 1);
    }
}

#[tokio::test]
async fn secrets_that_the_server_repeats_are_blanked_in_the_error() {
    let echo = "platform-token-1 api-key-12345 in-path in-query in-header application/json";
    let answer = answer_to("put", "400 Bad Request", echo).await;
    let blanks = "[secret] ".repeat(5);
    assert_eq!(
        answer["error"],
        format!("api answered 400 Bad Request. {blanks}application/json")
    );
}

#[tokio::test]
async fn a_reply_arrives_as_it_was_written() {
    for (status, body, value) in [
        ("200 OK", r#"{"on": true}"#, json!({ "on": true })),
        ("200 OK", "\u{feff}[1]\r\n", json!([1])),
        ("200 OK", " on\n", json!("on")),
        ("200 OK", "", json!("")),
        ("200 OK", "21.5", json!(21.5)),
        ("200 OK", "-7", json!(-7)),
        ("200 OK", "007", json!("007")),
        ("200 OK", "1e5", json!("1e5")),
        ("200 OK", "1.10", json!("1.10")),
        (
            "200 OK",
            "123456789012345678901",
            json!("123456789012345678901"),
        ),
        (JSON, "[1.10, 18446744073709551615]", json!([1.1, u64::MAX])),
        (
            JSON,
            "[123456789012345678901]",
            json!(["123456789012345678901"]),
        ),
    ] {
        assert_eq!(answer_to("put", status, body).await["reply"], value);
    }
}

#[tokio::test]
async fn a_text_is_a_number_where_the_tool_computes_with_it() {
    let answer = answer_to("double", "200 OK", "21.50").await;
    assert_eq!(answer["double"].as_f64(), Some(43.0));
}

#[tokio::test]
async fn a_reply_that_is_not_text_fails_only_a_step_that_keeps_it() {
    let kept = answer_to("put", "200 OK", b"\xB0C").await;
    assert_eq!(
        kept["error"],
        "The answer of api cannot be read: it is not valid UTF-8 text."
    );

    let ignored = answer_to("switch_by_get", "200 OK", b"\xB0C").await;
    assert_eq!(ignored, json!({ "ok": true }));
}

#[tokio::test]
async fn a_reply_has_a_limit_on_its_size() {
    let at_limit = answer_to("look", "200 OK", "x".repeat(1 << 20)).await;
    assert_eq!(at_limit, json!({ "ok": true }));

    let past_limit = answer_to("look", "200 OK", "x".repeat((1 << 20) + 1)).await;
    assert_eq!(
        past_limit["error"],
        "api returned more than the limit of 1 MiB."
    );
}

#[tokio::test]
async fn a_reply_has_a_limit_on_its_values() {
    let answer = answer_to("put", JSON, format!("[{}0]", "[0],".repeat(200_000))).await;
    let error = answer["error"].as_str().unwrap();
    assert!(error.contains("more than 100000 values"), "{error}");
}

#[tokio::test]
async fn a_platform_that_cannot_be_reached_is_offline() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();

    let answer = rig_for(closed.local_addr().unwrap())
        .call("put", json!({}))
        .await;
    assert_eq!(code_and_outcome(&answer), ["offline", "not_run"]);
}

#[tokio::test]
async fn a_timeout_after_the_request_left_is_unknown_and_is_not_retried() {
    for (tool, outcome) in [
        ("put", "unknown"),
        ("switch_by_get", "unknown"),
        ("look", "not_run"),
    ] {
        let mut server = CannedServer::start(|_| None).await;
        let rig = rig_for(server.address);
        let skip_to_deadline = async {
            server.next_request().await;
            tokio::time::pause();
        };

        let (answer, ()) = tokio::join!(rig.call(tool, json!({})), skip_to_deadline);
        tokio::time::resume();

        assert_eq!(code_and_outcome(&answer), ["timeout", outcome], "{tool}");
        assert!(server.requests.is_empty());
    }
}

#[test]
fn mistakes_show_before_anything_runs() {
    let good = configuration("http://localhost");
    for (from, to, message) in [
        (
            "http://localhost",
            "localhost:80",
            "starts with https:// or http://",
        ),
        (
            "http://localhost",
            "http://me:pw@localhost",
            "without a user",
        ),
        ("\"put\"\npath", "\"{{ id }}\"\npath", "never an expression"),
        ("X-Note", "Host", "not a header that can be set"),
        (
            "kind =",
            "proxy = 'ftp://a'\nkind =",
            "`proxy` must start with http://",
        ),
    ] {
        let problems = Rig::load(&good.replace(from, to), false).err().unwrap();
        assert!(problems.contains(message), "{problems}");
    }
}

#[tokio::test]
async fn the_light_plugin_runs_on_its_twin() {
    let rig = Rig::new("[[plugin]]\nuse = 'iot-light'");
    let status = rig
        .call("iot_get_device_status", json!({ "deviceId": "a" }))
        .await;
    assert_eq!(status["online"], true);

    let setting = json!({ "deviceId": "a", "brightness": 60, "color": "暖黄" });
    assert_eq!(rig.call("iot_set_light", setting.clone()).await, setting);
}
