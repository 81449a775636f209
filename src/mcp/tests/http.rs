//! The HTTP listener: its guards, its limits and TLS.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::http_server::{CALLERS, HttpServer, RawResponse, read_settings, wait_until};
use super::{initialize, stateless, too_many_values};
use crate::config::Problems;
use crate::mcp::message::MAX_MESSAGE_BYTES;
use crate::system::net::Dialer;

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_even_with_a_token() {
    let keys = "hosts = ['Speaker.Example']\norigins = ['https://console.example']";
    let server = HttpServer::start(keys).await;
    let list = stateless("tools/list", json!({}));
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
        let response = server
            .post("agent-token", &format!("{headers}\r\n"), &list)
            .await;
        assert_eq!(response.status, status, "{headers}");
    }
}

#[tokio::test]
async fn a_byte_order_mark_and_the_case_of_media_types_do_not_matter() {
    let server = HttpServer::start("").await;
    let body = format!("\u{feff}{}", initialize("2025-06-18", json!({})));
    let text = server.raw_post("agent-token", "", &body);

    let response = server
        .send(&text.replace("application/json", "Application/JSON"))
        .await;
    assert_eq!(
        response.message()["result"]["serverInfo"]["name"],
        "speakerd"
    );
}

#[tokio::test]
async fn a_body_at_the_limit_is_served() {
    let server = HttpServer::start("").await;
    let mut full = stateless("tools/list", json!({ "padding": "" }));
    let room = MAX_MESSAGE_BYTES - full.to_string().len();
    full["params"]["padding"] = "x".repeat(room).into();

    assert_eq!(server.post("agent-token", "", &full).await.status, 200);
}

#[tokio::test]
async fn a_body_past_a_limit_is_refused() {
    let server = HttpServer::start("").await;
    let over = MAX_MESSAGE_BYTES + 1;
    let head = |framing: &str| {
        server.head(
            "POST /mcp",
            &format!("Authorization: Bearer agent-token\r\n{framing}\r\n"),
        )
    };
    for text in [
        head(&format!("Content-Length: {over}")),
        head("Transfer-Encoding: chunked") + &format!("{over:x}\r\n") + &"x".repeat(over),
        server.raw_post("agent-token", "", &too_many_values()),
    ] {
        assert_eq!(server.send(&text).await.status, 413);
    }
}

#[tokio::test]
async fn the_stalest_session_gives_way_at_the_limit() {
    let server = HttpServer::start("").await;
    let busy = server.open_session("agent-token").await;
    let stale = server.open_session("agent-token").await;
    for _ in 0..31 {
        assert_eq!(server.ping("agent-token", &busy).await, 200);
        server.open_session("agent-token").await;
    }
    assert_eq!(server.ping("agent-token", &stale).await, 404);
}

#[tokio::test]
async fn deleting_a_session_answers_204_and_ends_it() {
    let server = HttpServer::start("").await;
    let session = server.open_session("agent-token").await;
    let headers = format!("{session}Authorization: Bearer agent-token\r\n");

    assert_eq!(
        server
            .send(&server.head("DELETE /mcp", &headers))
            .await
            .status,
        204
    );
    assert_eq!(server.ping("agent-token", &session).await, 404);
}

#[tokio::test]
async fn neither_idle_strangers_nor_one_caller_can_keep_another_out() {
    let server = HttpServer::start("").await;
    let mut held = Vec::new();
    for _ in 0..32 {
        held.push(server.open_stream("reader-token", None).await);
    }
    assert_eq!(server.list("reader-token").await.status, 429);

    for _ in 0..80 {
        held.push(server.open("POST /mc").await);
    }
    assert_eq!(server.list("agent-token").await.status, 200);
    assert!(server.status().connections <= 64);
}

/// Moves the clock past the listener's deadlines. It then runs again, so no other passes by itself.
async fn skip_ten_seconds() {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(10)).await;
    tokio::time::resume();
}

#[tokio::test]
async fn a_client_that_is_slow_with_its_head_is_dropped() {
    let server = HttpServer::start("").await;
    let streams = [
        server.open("").await,
        server.open("POST /mcp HTTP/1.1\r\nHo").await,
    ];
    wait_until(|| server.status().connections == 2).await;

    skip_ten_seconds().await;

    for stream in streams {
        assert_eq!(RawResponse::read(stream).await.text, "");
    }
}

#[tokio::test]
async fn a_client_that_is_slow_with_its_body_gets_408() {
    const CONTINUE: &str = "HTTP/1.1 100 Continue\r\n\r\n";

    let server = HttpServer::start("").await;
    let whole = server.raw_post("agent-token", "Expect: 100-continue\r\n", "{}");
    let mut stream = server.open(whole.trim_end_matches("{}")).await;
    // This shows that the listener has begun to wait for the body.
    stream.read_exact(&mut [0; CONTINUE.len()]).await.unwrap();

    skip_ten_seconds().await;

    assert_eq!(RawResponse::read(stream).await.status, 408);
}

#[tokio::test]
async fn hanging_up_cancels_a_stateless_call() {
    let server = HttpServer::start("").await;
    drop(server.start_long_call("agent-token", None).await);
    server.wait_for_long_call_to_be_cancelled().await;
}

/// A listener with a self-signed certificate.
struct TlsRig {
    server: HttpServer,
    files: CertificateFolder,
}

struct CertificateFolder(TempDir);

impl CertificateFolder {
    fn cert_file(&self) -> PathBuf {
        self.0.path().join("cert.pem")
    }

    fn key_file(&self) -> PathBuf {
        self.0.path().join("key.pem")
    }

    fn keys(&self) -> String {
        format!(
            "cert_file = {:?}\nkey_file = {:?}\n",
            self.cert_file(),
            self.key_file()
        )
    }

    /// Writes a new certificate and its key.
    fn issue(&self) {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(self.cert_file(), issued.cert.pem()).unwrap();
        fs::write(self.key_file(), issued.signing_key.serialize_pem()).unwrap();
    }
}

impl TlsRig {
    async fn start() -> Self {
        let files = CertificateFolder(tempfile::tempdir().unwrap());
        files.issue();
        Self {
            server: HttpServer::start(&files.keys()).await,
            files,
        }
    }

    fn reload(&self) {
        self.server
            .reload(&format!("{CALLERS}{}", self.files.keys()));
    }

    async fn reload_with_damaged_key(&self) {
        fs::write(self.files.key_file(), "damaged").unwrap();
        self.reload();
        wait_until(|| self.server.status().error.is_some()).await;
    }

    /// The status of a list over TLS, from a client that trusts only the present `cert_file`.
    async fn list(&self) -> u16 {
        let url = format!("https://{}", self.server.address).parse().unwrap();
        let dialer = Dialer::new(Some(self.files.cert_file()));
        let mut stream = dialer.connect(&url).await.unwrap();

        let text = self
            .server
            .post_text("agent-token", "", &stateless("tools/list", json!({})));
        stream.write_all(text.as_bytes()).await.unwrap();
        RawResponse::read(stream).await.status
    }
}

#[tokio::test]
async fn a_damaged_key_leaves_the_old_one_in_use_and_never_plain_http() {
    let rig = TlsRig::start().await;
    rig.reload_with_damaged_key().await;

    assert!(
        rig.server
            .status()
            .error
            .unwrap()
            .contains("holds no unencrypted PEM key")
    );
    assert_eq!(rig.list().await, 200);
    assert_eq!(rig.server.list("agent-token").await.status, 0);
}

#[tokio::test]
async fn a_renewed_certificate_is_served_after_a_reload() {
    let rig = TlsRig::start().await;
    rig.reload_with_damaged_key().await;

    rig.files.issue();
    rig.reload();

    wait_until(|| rig.server.status().error.is_none()).await;
    assert_eq!(rig.list().await, 200);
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
            "listen = '[::1]:1'\noauth.issuer = 'http://login.example'",
            "an https:// URL",
        ),
        (
            "listen = '[::1]:1'\noauth.introspection_url = 'http://a.example'",
            "an https:// URL",
        ),
    ] {
        let problems = Problems::default();
        read_settings(&format!("[mcp]\n{keys}"), &problems);
        assert!(problems.to_string().contains(message), "{problems}");
    }
}
