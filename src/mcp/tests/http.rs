//! MCP over HTTP, on a real socket.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{STATELESS, TOOLS, initialize, names, request, stateless};
use crate::config::{Field, Node, Problems, Source};
use crate::mcp::{HTTP_KEYS, HttpSettings, Listener, MAX_MESSAGE_BYTES};
use crate::system::net::{ByteStream, Dialer};
use crate::tools::tests::Rig;
use crate::tools::tests::http::Canned;

const CALLERS: &str = r#"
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

struct Site {
    rig: Rig,
    listener: Arc<Listener>,
    address: SocketAddr,
}

struct Reply {
    status: u16,
    text: String,
}

impl Reply {
    /// Sent as JSON or as an event.
    fn message(&self) -> Value {
        self.text
            .lines()
            .find_map(|line| {
                line.trim_start_matches("data: ")
                    .parse()
                    .ok()
                    .filter(Value::is_object)
            })
            .unwrap_or_default()
    }

    fn header(&self, name: &str) -> &str {
        self.text
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_default()
    }
}

fn settings(toml: &str) -> Result<Option<HttpSettings>, String> {
    let problems = Problems::default();
    let node = Node::parse(
        Source {
            name: "test.toml".into(),
            folder: "/".into(),
            text: toml.into(),
            used_at: None,
        },
        &problems,
    )
    .unwrap();
    let settings = HttpSettings::read(
        Field {
            key: "",
            node: &node,
            problems: &problems,
        }
        .open_table()
        .unwrap()
        .section("mcp", HTTP_KEYS),
    );
    if problems.is_empty() {
        Ok(settings)
    } else {
        Err(problems.to_string())
    }
}

async fn until<T>(mut found: impl FnMut() -> Option<T>) -> T {
    for _ in 0..12_000 {
        match found() {
            Some(found) => return found,
            None => tokio::time::sleep(Duration::from_millis(5)).await,
        }
    }
    panic!("it did not happen");
}

impl Site {
    async fn start(more: &str) -> Self {
        let toml = format!("{CALLERS}{more}{TOOLS}");
        let rig = Rig::new(&toml);
        let listener = Listener::new(rig.dispatcher.clone());
        listener.configure(settings(&toml).unwrap());
        tokio::spawn(listener.clone().run(Arc::new(|| "up 1\n".into())));
        let address = until(|| listener.status()["listening"].as_str()?.parse().ok()).await;
        Self {
            rig,
            listener,
            address,
        }
    }

    fn reload(&self, toml: &str) {
        self.rig.reload(toml);
        self.listener.configure(settings(toml).unwrap());
    }

    fn head(&self, line: &str, headers: &str) -> String {
        let host = if headers.contains("Host:") {
            String::new()
        } else {
            format!("Host: {}\r\n", self.address)
        };
        let usual = "Connection: close\r\nAccept: application/json, text/event-stream\r\nContent-Type: application/json";
        format!("{line} HTTP/1.1\r\n{host}{headers}{usual}\r\n\r\n")
    }

    fn post_text(&self, token: &str, headers: &str, message: &Value) -> String {
        let mut headers = format!("{headers}Content-Length: {}\r\n", message.to_string().len());
        headers.extend((!token.is_empty()).then(|| format!("Authorization: Bearer {token}\r\n")));
        if !message["params"]["_meta"].is_null() {
            headers += &format!(
                "MCP-Protocol-Version: {STATELESS}\r\nMcp-Method: {}\r\n",
                message["method"].as_str().unwrap()
            );
            headers.extend(
                message["params"]["name"]
                    .as_str()
                    .map(|name| format!("Mcp-Name: {name}\r\n")),
            );
        }
        format!("{}{message}", self.head("POST /mcp", &headers))
    }

    async fn open(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    async fn post(&self, token: &str, headers: &str, message: &Value) -> Reply {
        finish(self.open(&self.post_text(token, headers, message)).await).await
    }

    async fn get(&self, path: &str, headers: &str) -> Reply {
        finish(self.open(&self.head(&format!("GET {path}"), headers)).await).await
    }

    async fn list(&self, token: &str) -> Reply {
        self.post(token, "", &stateless("tools/list", json!({})))
            .await
    }

    /// The header that continues it.
    async fn session(&self, token: &str) -> String {
        let opened = self
            .post(token, "", &initialize("2025-06-18", json!({})))
            .await;
        format!("Mcp-Session-Id: {}\r\n", opened.header("mcp-session-id"))
    }
}

/// The status is 0 where the connection closed without an answer.
async fn finish(mut stream: impl ByteStream) -> Reply {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes).await;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Reply {
        status: text
            .split(' ')
            .nth(1)
            .and_then(|status| status.parse().ok())
            .unwrap_or(0),
        text,
    }
}

#[tokio::test]
async fn nothing_is_served_without_a_token_of_one_caller() {
    let site = Site::start("").await;
    for token in [
        "",
        " ",
        "agent-toke",
        "agent-tokens",
        "AGENT-TOKEN",
        "shared-token",
    ] {
        let reply = site.list(token).await;
        assert_eq!(
            (reply.status, reply.message()),
            (401, Value::Null),
            "{token}"
        );
        assert!(reply.header("www-authenticate").starts_with("Bearer "));
    }
    assert_eq!(
        site.get("/mcp?access_token=agent-token", "").await.status,
        401
    );
    assert_eq!(
        names(&site.list("agent-token").await.message()),
        ["runs", "dawdle", "unlock"]
    );
    assert_eq!(names(&site.list("reader-token").await.message()), ["runs"]);
    let outside = site
        .post(
            "reader-token",
            "",
            &stateless("tools/call", json!({ "name": "unlock" })),
        )
        .await;
    assert_eq!(
        outside.message()["result"]["structuredContent"]["code"],
        "denied"
    );

    assert_eq!(site.get("/metrics", "").await.status, 401);
    assert_eq!(
        site.get("/metrics", "Authorization: Bearer agent-token\r\n")
            .await
            .status,
        403
    );
    assert!(
        site.get("/metrics", "Authorization: bearer  scraper-token\r\n")
            .await
            .text
            .ends_with("\r\nup 1\n")
    );
    assert_eq!(site.listener.status()["refused"], 9);
}

#[tokio::test]
async fn a_session_needs_its_own_callers_token_each_time() {
    let site = Site::start("").await;
    let (session, list) = (
        site.session("agent-token").await,
        request("tools/list", json!({})),
    );
    for (token, status) in [("agent-token", 200), ("", 401), ("reader-token", 404)] {
        assert_eq!(site.post(token, &session, &list).await.status, status);
    }
    site.reload(&format!(
        "{}{TOOLS}",
        CALLERS.replace("agent-token", "new-token")
    ));
    assert_eq!(site.post("agent-token", &session, &list).await.status, 401);
    assert_eq!(site.post("new-token", &session, &list).await.status, 200);
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_even_with_a_token() {
    let site =
        Site::start("hosts = ['Speaker.Example']\norigins = ['https://console.example']").await;
    for (headers, status) in [
        ("Host: elsewhere.example", 403),
        ("Host: elsewhere.example@localhost", 403),
        ("Host: localhost\r\nHost: elsewhere.example", 403),
        ("Origin: https://elsewhere.example", 403),
        ("Origin: http://127.0.0.1:1", 403),
        ("Origin: https://console.example:8443", 403),
        ("Origin: null", 403),
        ("Host: speaker.example:8765", 200),
        ("Host: localhost:8765\r\nOrigin: http://localhost:8765", 200),
        ("Origin: https://console.example", 200),
    ] {
        let reply = site
            .post(
                "agent-token",
                &format!("{headers}\r\n"),
                &stateless("tools/list", json!({})),
            )
            .await;
        assert_eq!(reply.status, status, "{headers}");
    }
}

#[tokio::test]
async fn bodies_and_sessions_are_bounded() {
    let site = Site::start("").await;
    let mut full = stateless("tools/list", json!({ "padding": "" }));
    full["params"]["padding"] = "x"
        .repeat(MAX_MESSAGE_BYTES - full.to_string().len())
        .into();
    assert_eq!(site.post("agent-token", "", &full).await.status, 200);
    let over = MAX_MESSAGE_BYTES + 1;
    let head = |framing: &str| {
        site.head(
            "POST /mcp",
            &format!("Authorization: Bearer agent-token\r\n{framing}\r\n"),
        )
    };
    for text in [
        head(&format!("Content-Length: {over}")),
        head("Transfer-Encoding: chunked") + &format!("{over:x}\r\n") + &"x".repeat(over),
    ] {
        assert_eq!(finish(site.open(&text).await).await.status, 413);
    }

    let (busy, stale, ping) = (
        site.session("agent-token").await,
        site.session("agent-token").await,
        request("ping", json!({})),
    );
    for _ in 0..31 {
        assert_eq!(site.post("agent-token", &busy, &ping).await.status, 200);
        site.session("agent-token").await;
    }
    assert_eq!(site.post("agent-token", &stale, &ping).await.status, 404);
}

#[tokio::test]
async fn neither_idle_strangers_nor_one_caller_can_keep_another_out() {
    let site = Site::start("").await;
    let listen = stateless(
        "subscriptions/listen",
        json!({ "notifications": { "toolsListChanged": true } }),
    );
    let mut held = Vec::new();
    for _ in 0..32 {
        let mut stream = site
            .open(&site.post_text("reader-token", "", &listen))
            .await;
        stream.read_u8().await.unwrap();
        held.push(stream);
    }
    assert_eq!(site.list("reader-token").await.status, 429);
    for _ in 0..80 {
        held.push(site.open("POST /mc").await);
    }
    assert_eq!(site.list("agent-token").await.status, 200);
    assert!(site.listener.status()["connections"].as_u64().unwrap() <= 64);

    site.reload(&format!("{}{TOOLS}", CALLERS.replace("caller.reader", "#")));
    // The streams of a caller that is gone come to their end.
    assert!(
        !finish(held.swap_remove(0))
            .await
            .text
            .contains("list_changed")
    );
}

#[tokio::test]
async fn a_slow_client_is_dropped() {
    let site = Site::start("").await;
    let whole = site.post_text("agent-token", "", &stateless("tools/list", json!({})));
    let streams = [
        site.open("").await,
        site.open(&whole[..30]).await,
        site.open(&whole[..whole.len() - 1]).await,
    ];
    site.list("agent-token").await;
    tokio::time::pause();
    let replies = futures_util::future::join_all(streams.map(finish)).await;
    assert_eq!(
        replies.iter().map(|reply| reply.status).collect::<Vec<_>>(),
        [0, 0, 408]
    );
}

#[tokio::test]
async fn hanging_up_cancels_a_stateless_call() {
    let site = Site::start("").await;
    let stream = site
        .open(&site.post_text(
            "agent-token",
            "",
            &stateless("tools/call", json!({ "name": "dawdle" })),
        ))
        .await;
    until(|| (site.rig.dispatcher.load() == (1, 0)).then_some(())).await;
    drop(stream);
    until(|| (site.rig.dispatcher.tally()["dawdle"]["codes"]["cancelled"] == 1).then_some(()))
        .await;
}

#[tokio::test]
async fn tls_is_served_and_renewed_and_never_falls_back() {
    let folder = tempfile::tempdir().unwrap();
    let (cert_file, key_file) = (
        folder.path().join("cert.pem"),
        folder.path().join("key.pem"),
    );
    let issue = || {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        std::fs::write(&cert_file, issued.cert.pem()).unwrap();
        std::fs::write(&key_file, issued.signing_key.serialize_pem()).unwrap();
    };
    issue();
    let tls = format!("cert_file = {cert_file:?}\nkey_file = {key_file:?}\n");
    let site = Site::start(&tls).await;
    let status = async || {
        let url = format!("https://{}", site.address).parse().unwrap();
        let mut stream = Dialer::new(Some(cert_file.clone()))
            .connect(&url)
            .await
            .unwrap();
        stream
            .write_all(
                site.post_text("agent-token", "", &stateless("tools/list", json!({})))
                    .as_bytes(),
            )
            .await
            .unwrap();
        finish(stream).await.status
    };
    assert_eq!(status().await, 200);
    std::fs::write(&key_file, "damaged").unwrap();
    site.reload(&format!("{CALLERS}{tls}{TOOLS}"));
    until(|| {
        site.listener.status()["error"]
            .as_str()?
            .contains("holds no unencrypted PEM key")
            .then_some(())
    })
    .await;
    assert_eq!(
        (status().await, site.list("agent-token").await.status),
        (200, 0)
    );
    issue();
    site.reload(&format!("{CALLERS}{tls}{TOOLS}"));
    until(|| site.listener.status()["error"].is_null().then_some(())).await;
    assert_eq!(status().await, 200);
}

#[tokio::test]
async fn oauth_maps_scopes_to_callers_and_fails_closed() {
    const US: &str = "https://speaker.example/mcp";
    let mut issuer = Canned::start(|request| {
        let claims = match request.split("token=").nth(1)?.split('&').next()? {
            "look%2B" => json!({ "active": true, "aud": US, "scope": "openid look" }),
            "both" => json!({ "active": true, "aud": ["other", US], "scope": "look act" }),
            "unscoped" => json!({ "active": true, "aud": US, "scope": "looking" }),
            "foreign" => json!({ "active": true, "aud": "https://other.example", "scope": "act" }),
            "anywhere" => json!({ "active": true, "scope": "act" }),
            "expired" => json!({ "active": true, "aud": US, "scope": "act", "exp": 1 }),
            "revoked" => json!({ "active": false, "aud": US, "scope": "act" }),
            "garbled" => json!({ "active": "true", "aud": US, "scope": "act" }),
            "broken" => {
                return Some((
                    "500 Internal Server Error",
                    json!({ "active": true, "aud": US, "scope": "act" }).to_string(),
                ));
            }
            _ => return None,
        };
        Some(("200 OK", claims.to_string()))
    })
    .await;
    let site = Site::start(&format!(
        "[mcp.oauth]\nresource = '{US}'\nissuer = 'https://login.example'\nintrospection_url = 'http://{}/introspect'\n\
         client_id = 'speaker'\nclient_secret = 's:t'\n[caller.looker]\nscope = 'look'\nmax_risk = 'read'\n[caller.worker]\nscope = 'act'",
        issuer.address
    ))
    .await;
    assert_eq!(names(&site.list("look+").await.message()), ["runs"]);
    assert!(
        issuer
            .requests
            .recv()
            .await
            .unwrap()
            .contains("Authorization: Basic c3BlYWtlcjpzJTNBdA==\r\n")
    );
    assert_eq!(
        names(&site.list("both").await.message()),
        ["runs", "dawdle"]
    );
    let statuses = [
        ("unscoped", 403),
        ("foreign", 401),
        ("anywhere", 401),
        ("expired", 401),
        ("revoked", 401),
        ("garbled", 503),
        ("broken", 503),
        ("agent-token", 200),
    ];
    for (token, status) in statuses {
        assert_eq!(site.list(token).await.status, status, "{token}");
    }
    let path = "/.well-known/oauth-protected-resource/mcp";
    assert!(
        site.list("")
            .await
            .header("www-authenticate")
            .ends_with(&format!(
                "resource_metadata=\"https://speaker.example{path}\""
            ))
    );
    let metadata = json!({
        "resource": US, "authorization_servers": ["https://login.example"],
        "scopes_supported": ["look", "act"], "bearer_methods_supported": ["header"],
    });
    assert_eq!(
        site.get(path, "Host: speaker.example\r\n").await.message(),
        metadata
    );
    let (unanswered, ()) = tokio::join!(site.list("silent"), async {
        while !issuer.requests.recv().await.unwrap().contains("silent") {}
        tokio::time::pause();
    });
    assert_eq!(unanswered.status, 503);
}

#[test]
fn unsafe_or_idle_settings_are_reported() {
    for (keys, message) in [
        ("listen = '8765'", "an address and a port"),
        ("listen = '0.0.0.0:8765'", "unencrypted"),
        (
            "listen = 'localhost:8765'\ncert_file = 'c'",
            "`key_file` is missing",
        ),
        ("hosts = ['a']", "without `listen`"),
        (
            "listen = '[::1]:1'\noauth.introspection_url = 'http://login.example'",
            "an https:// URL",
        ),
    ] {
        let problems = settings(&format!("[mcp]\n{keys}")).err().unwrap();
        assert!(problems.contains(message), "{problems}");
    }
}
