//! The `http` device, against a server that answers as each test tells it to.

use std::net::SocketAddr;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::mpsc;

use super::Rig;

pub struct Canned {
    pub address: SocketAddr,
    /// Each whole, as it came.
    pub requests: mpsc::UnboundedReceiver<String>,
}

impl Canned {
    /// `answer` gives a status and a body, with any further headers after the status; or `None` to stay silent.
    pub async fn start(
        answer: impl Fn(&str) -> Option<(&'static str, String)> + Send + 'static,
    ) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (seen, requests)) = (socket.local_addr().unwrap(), mpsc::unbounded_channel());
        tokio::spawn(async move {
            let mut silent = Vec::new();
            loop {
                let (mut stream, mut request) = (
                    BufReader::new(socket.accept().await.unwrap().0),
                    String::new(),
                );
                while stream.read_line(&mut request).await.unwrap() > 2 {}
                let length = request
                    .lines()
                    .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
                (&mut stream)
                    .take(length.unwrap_or(0))
                    .read_to_string(&mut request)
                    .await
                    .unwrap();
                let reply = answer(&request);
                let _ = seen.send(request);
                match reply {
                    Some((status, body)) => {
                        let reply = format!(
                            "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}",
                            body.len()
                        );
                        let _ = stream.write_all(reply.as_bytes()).await;
                    }
                    None => silent.push(stream),
                }
            }
        });
        Self { address, requests }
    }
}

fn configuration(url: &str) -> String {
    let tools = r#"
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
    "#;
    format!("[device.api]\nkind = 'http'\nconnect_timeout = '60s'\nurl = '{url}'\n{tools}")
}

async fn rig(
    answer: impl Fn(&str) -> Option<(&'static str, String)> + Send + 'static,
) -> (Rig, Canned) {
    let server = Canned::start(answer).await;
    (
        Rig::load(
            &configuration(&format!("http://{}/v1/", server.address)),
            false,
        )
        .unwrap(),
        server,
    )
}

fn ending(answer: &Value) -> [&Value; 2] {
    [&answer["code"], &answer["outcome"]]
}

#[tokio::test]
async fn what_a_caller_supplies_stays_data() {
    let (rig, mut server) = rig(|_| Some(("200 OK", r#"{"on": true}"#.into()))).await;
    let arguments = json!({ "id": "../灯?a=%2F#", "text": "x&y=\"{{ 1 }}\"", "tags": [1, 2] });
    assert_eq!(
        rig.call("put", arguments).await,
        json!({ "reply": { "on": true } })
    );
    let request = server.requests.recv().await.unwrap();
    let target = "/v1/things/..%2F%E7%81%AF%3Fa%3D%252F%23?fixed=1&text=x%26y%3D%22%7B%7B+1+%7D%7D%22&tag=1&tag=2";
    assert!(
        request.starts_with(&format!("PUT {target} HTTP/1.1\r\n")),
        "{request}"
    );
    for header in [
        "Authorization: Bearer platform-token-1",
        "X-Api-Key: Key api-key-12345",
        "Content-Type: application/json",
    ] {
        assert!(request.contains(&format!("\r\n{header}\r\n")), "{request}");
    }
    assert!(
        request.ends_with(r#"{"text":"x&y=\"{{ 1 }}\""}"#),
        "{request}"
    );

    for arguments in [
        json!({ "id": "" }),
        json!({ "id": "." }),
        json!({ "id": ".." }),
        json!({ "text": "a\r\nHost: b" }),
    ] {
        assert_eq!(
            ending(&rig.call("put", arguments).await),
            ["invalid_arguments", "not_run"]
        );
    }
    rig.call("put", json!({})).await;
    let request = server.requests.recv().await.unwrap();
    assert!(
        request.starts_with("PUT /v1/things/a?fixed=1 ")
            && request.ends_with("\r\n{}")
            && !request.contains("X-Note"),
        "{request}"
    );
}

#[tokio::test]
async fn each_status_ends_as_what_it_says() {
    for (status, code, outcome) in [
        ("302 Found\r\nLocation: /elsewhere", "failed", "unknown"),
        ("400 Bad Request", "failed", "not_run"),
        ("403 Forbidden", "denied", "not_run"),
        ("429 Too Many Requests", "rate_limited", "not_run"),
        ("500 Internal Server Error", "failed", "unknown"),
        ("503 Service Unavailable", "offline", "unknown"),
        ("504 Gateway Timeout", "timeout", "unknown"),
    ] {
        let echo = "platform-token-1 and api-key-12345 as application/json";
        let (rig, server) = rig(move |_| Some((status, echo.into()))).await;
        let answer = rig.call("put", json!({})).await;
        assert_eq!(ending(&answer), [code, outcome], "{status}");
        assert!(
            answer["error"]
                .as_str()
                .unwrap()
                .ends_with(". [secret] and [secret] as application/json"),
            "{answer}"
        );
        assert_eq!(server.requests.len(), 1);
    }
}

#[tokio::test]
async fn a_reply_is_json_or_text_and_has_a_limit() {
    for (body, value) in [
        ("\u{feff}[1]\r\n", json!([1])),
        (" on\n", json!("on")),
        ("", json!("")),
    ] {
        let (rig, _server) = rig(move |_| Some(("200 OK", body.into()))).await;
        assert_eq!(rig.call("put", json!({})).await["reply"], value);
    }
    for (length, error) in [
        (1 << 20, Value::Null),
        (
            (1 << 20) + 1,
            json!("api returned more than the limit of 1 MiB."),
        ),
    ] {
        let (rig, _server) = rig(move |_| Some(("200 OK", "x".repeat(length)))).await;
        assert_eq!(rig.call("look", json!({})).await["error"], error);
    }
}

#[tokio::test]
async fn a_platform_that_cannot_be_reached_is_offline() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let rig = Rig::load(
        &configuration(&format!("http://{}", closed.local_addr().unwrap())),
        false,
    )
    .unwrap();
    assert_eq!(
        ending(&rig.call("put", json!({})).await),
        ["offline", "not_run"]
    );
}

#[tokio::test]
async fn a_timeout_after_the_request_left_is_unknown_and_is_not_retried() {
    for (tool, outcome) in [
        ("put", "unknown"),
        ("switch_by_get", "unknown"),
        ("look", "not_run"),
    ] {
        let (rig, mut server) = rig(|_| None).await;
        let (answer, ()) = tokio::join!(rig.call(tool, json!({})), async {
            server.requests.recv().await;
            tokio::time::pause();
        });
        tokio::time::resume();
        assert_eq!(ending(&answer), ["timeout", outcome], "{tool}");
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
        (
            "\"put\"\n        path",
            "\"{{ id }}\"\n        path",
            "never an expression",
        ),
        ("X-Note", "Host", "not a header that can be set"),
    ] {
        let problems = Rig::load(&good.replace(from, to), false).err().unwrap();
        assert!(problems.contains(message), "{problems}");
    }
}

#[tokio::test]
async fn the_light_plugin_runs_on_its_twin() {
    let rig = Rig::new("[[plugin]]\nuse = 'iot-light'");
    assert_eq!(
        rig.call("iot_get_device_status", json!({ "deviceId": "a" }))
            .await["online"],
        true
    );
    let setting = json!({ "deviceId": "a", "brightness": 60, "color": "暖黄" });
    assert_eq!(rig.call("iot_set_light", setting.clone()).await, setting);
}
