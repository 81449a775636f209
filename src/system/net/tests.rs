//! The dialer, against TLS servers and proxies on loopback.

use std::fs;
use std::net::SocketAddr;
use std::sync::Arc;

use hyper::{HeaderMap, Method};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, date_time_ymd};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;

use super::{ByteStream, Dialer, crypto};
use crate::system::http::exchange;

/// A response whose end is the end of the connection.
const UNFRAMED: &str = "HTTP/1.0 200 OK\r\n\r\nhello";

/// Serves one connection with `serve`.
async fn serve_once<F>(
    serve: impl FnOnce(TcpStream) -> F + Send + 'static,
) -> (SocketAddr, JoinHandle<F::Output>)
where
    F: Future<Output: Send + 'static> + Send,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let task = tokio::spawn(async move { serve(listener.accept().await.unwrap().0).await });
    (address, task)
}

/// Reads the head of a request, sends `response`, and returns the head.
async fn respond(stream: &mut impl ByteStream, response: &str) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    stream.write_all(response.as_bytes()).await.unwrap();
    stream.flush().await.unwrap();
    head
}

/// The body of a GET, or the message of its failure.
async fn get(dialer: &Dialer, url: &str) -> String {
    let url = url.parse().unwrap();
    let connection = match dialer.connect(&url).await {
        Ok(connection) => connection,
        Err(error) => return error.to_string(),
    };
    match exchange(
        connection,
        Method::GET,
        &url,
        HeaderMap::new(),
        "".into(),
        1 << 20,
    )
    .await
    {
        Ok(response) => response.text_lossy(),
        Err(error) => error.to_string(),
    }
}

/// A certificate as `openssl req -x509` makes it: self-signed, and marked as an authority's.
struct SelfSigned {
    pem: String,
    acceptor: TlsAcceptor,
}

impl SelfSigned {
    fn new(name: &str, adjust: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        adjust(&mut params);
        let key = KeyPair::generate().unwrap();
        let certificate = params.self_signed(&key).unwrap();

        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let config = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.into());
        Self {
            pem: certificate.pem(),
            acceptor: Arc::new(config.unwrap()).into(),
        }
    }

    /// Gets `response` from a server that has this certificate and sends no `close_notify`.
    async fn get_trusting(&self, ca_file: &str, response: &'static str) -> String {
        let acceptor = self.acceptor.clone();
        let (address, _) = serve_once(async move |stream| {
            if let Ok(mut stream) = acceptor.accept(stream).await {
                respond(&mut stream, response).await;
            }
        })
        .await;

        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, ca_file).unwrap();
        let dialer = Dialer::new(Some(file.path().into()));
        get(&dialer, &format!("https://{address}/")).await
    }

    async fn get_pinned(&self) -> String {
        self.get_trusting(&self.pem, UNFRAMED).await
    }
}

#[tokio::test]
async fn a_certificate_that_ca_file_holds_is_trusted() {
    let certificate = SelfSigned::new("127.0.0.1", |_| {});
    assert_eq!(certificate.get_pinned().await, "hello");
}

#[tokio::test]
async fn ca_file_may_be_saved_on_windows() {
    let certificate = SelfSigned::new("127.0.0.1", |_| {});
    let saved = format!("\u{feff}{}", certificate.pem.replace('\n', "\r\n"));
    assert_eq!(certificate.get_trusting(&saved, UNFRAMED).await, "hello");
}

#[tokio::test]
async fn another_certificate_of_the_same_name_is_not_trusted() {
    let pinned = SelfSigned::new("127.0.0.1", |_| {});
    let other = SelfSigned::new("127.0.0.1", |_| {});
    let error = other.get_trusting(&pinned.pem, UNFRAMED).await;
    assert!(error.contains("is not signed by a trusted root"), "{error}");
}

#[tokio::test]
async fn a_certificate_in_ca_file_is_trusted_only_within_its_dates() {
    let expired = SelfSigned::new("127.0.0.1", |it| it.not_after = date_time_ymd(2001, 1, 1));
    assert!(expired.get_pinned().await.contains("has expired"));

    let early = SelfSigned::new("127.0.0.1", |it| it.not_before = date_time_ymd(4000, 1, 1));
    assert!(early.get_pinned().await.contains("the clock is wrong"));
}

#[tokio::test]
async fn a_common_name_counts_only_where_there_is_no_other_name() {
    const REFUSED: &str = "the certificate of 127.0.0.1 is for another name";

    for (common_name, has_other_name, expected) in [
        ("127.0.0.1", false, "hello"),
        ("127.0.0.12", false, REFUSED),
        ("127.0.0.1", true, REFUSED),
    ] {
        let certificate = SelfSigned::new("hub.example", |params| {
            params
                .distinguished_name
                .push(DnType::CommonName, common_name);
            params.subject_alt_names.retain(|_| has_other_name);
        });
        assert_eq!(certificate.get_pinned().await, expected);
    }
}

#[tokio::test]
async fn a_response_that_a_tls_peer_cuts_short_is_a_failure() {
    let certificate = SelfSigned::new("127.0.0.1", |_| {});
    let cut = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhello";
    let error = certificate.get_trusting(&certificate.pem, cut).await;
    assert!(error.contains("error reading a body"), "{error}");
}

fn through(proxy: &str) -> Dialer {
    Dialer::new(None).with_proxy(Some(proxy.parse().unwrap()))
}

#[tokio::test]
async fn plain_http_is_handed_to_the_proxy_without_a_tunnel() {
    let (address, proxy) =
        serve_once(async |mut stream| respond(&mut stream, UNFRAMED).await).await;
    let dialer = through(&format!("me:hush@{address}"));

    assert_eq!(get(&dialer, "http://hub.invalid/a?b").await, "hello");
    assert_eq!(
        proxy.await.unwrap(),
        "GET http://hub.invalid/a?b HTTP/1.1\r\nHost: hub.invalid\r\n\
         Proxy-Authorization: Basic bWU6aHVzaA==\r\n\r\n"
    );
}

#[tokio::test]
async fn tls_goes_through_a_tunnel_and_only_the_proxy_sees_its_password() {
    let certificate = SelfSigned::new("hub.invalid", |_| {});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &certificate.pem).unwrap();
    let (address, proxy) = serve_once(async move |mut stream| {
        let connect = respond(&mut stream, "HTTP/1.1 200 Connection established\r\n\r\n").await;
        let mut stream = certificate.acceptor.accept(stream).await.unwrap();
        [connect, respond(&mut stream, UNFRAMED).await]
    })
    .await;
    let proxy_key = format!("http://me:hush@{address}").parse().unwrap();
    let dialer = Dialer::new(Some(file.path().into())).with_proxy(Some(proxy_key));

    assert_eq!(get(&dialer, "https://hub.invalid/a").await, "hello");
    assert_eq!(
        proxy.await.unwrap(),
        [
            "CONNECT hub.invalid:443 HTTP/1.1\r\nHost: hub.invalid:443\r\n\
             Proxy-Authorization: Basic bWU6aHVzaA==\r\n\r\n",
            "GET /a HTTP/1.1\r\nHost: hub.invalid\r\n\r\n"
        ]
    );
}

#[tokio::test]
async fn a_proxys_refusal_is_given_as_the_reason() {
    for (url, response, reason) in [
        (
            "ws://hub.invalid",
            "HTTP/1.1 403 No\r\n\r\n",
            "hub.invalid:80: it answered HTTP 403",
        ),
        (
            "wss://hub.invalid",
            "HTTP/1.1 407 No\r\n\r\n",
            "407 Proxy Authentication Required",
        ),
        (
            "http://hub.invalid",
            "HTTP/1.1 407 No\r\n\r\n",
            "407 Proxy Authentication Required",
        ),
    ] {
        let refuse = async move |mut stream| respond(&mut stream, response).await;
        let (address, _) = serve_once(refuse).await;
        let error = get(&through(&address.to_string()), url).await;

        assert!(
            error.starts_with(&format!("the proxy {address} ")),
            "{error}"
        );
        assert!(error.contains(reason), "{error}");
    }
}

#[tokio::test]
async fn a_socks_proxy_gets_the_password_and_the_name() {
    const DIALOGUE: [(&[u8], &[u8]); 3] = [
        (b"\x05\x02\x00\x02", b"\x05\x02"),
        (b"\x01\x02me\x04hush", b"\x01\x00"),
        (
            b"\x05\x01\x00\x03\x0bhub.invalid\x00\x50",
            b"\x05\x00\x00\x01\0\0\0\0\0\0",
        ),
    ];
    let (address, proxy) = serve_once(async |mut stream: TcpStream| {
        for (expected, answer) in DIALOGUE {
            let mut received = vec![0; expected.len()];
            stream.read_exact(&mut received).await.unwrap();
            assert_eq!(received, expected);
            stream.write_all(answer).await.unwrap();
        }
        respond(&mut stream, UNFRAMED).await
    })
    .await;

    let dialer = through(&format!("socks5://me:hush@{address}"));
    assert_eq!(get(&dialer, "http://hub.invalid/").await, "hello");
    assert!(proxy.await.unwrap().starts_with("GET / HTTP/1.1\r\n"));
}
