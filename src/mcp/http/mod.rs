//! The HTTP listener: Streamable HTTP at `/mcp`, and `/metrics`.

mod guard;
mod oauth;
mod routes;
mod seats;
mod sessions;
mod settings;
mod tokens;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use routes::{Routes, Visitor};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use seats::Seats;
use serde_json::{Value, json};
use settings::Identity;
pub use settings::{HTTP_KEYS, HttpSettings};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::system::net::{ByteStream, crypto};
use crate::system::{Blocking, Lock};
use crate::tools::Dispatcher;

/// What a client gets for each of: the TLS handshake, a request's head or the pause before it, and its body.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a client may leave what we send untaken, whether it is slow or gone.
const UNTAKEN_MILLISECONDS: u32 = 30_000;
const MAX_HEAD_BYTES: usize = 32 << 10;
/// The address may not exist yet when a board starts.
const RETRY: Duration = Duration::from_secs(2);

/// Gives the text of `/metrics`.
type Metrics = Arc<dyn Fn() -> String + Send + Sync>;

pub struct Listener {
    settings: watch::Sender<Option<Arc<HttpSettings>>>,
    routes: Routes,
    seats: Seats,
    address: Mutex<Option<SocketAddr>>,
    trouble: Mutex<Option<String>>,
    disk: Blocking<()>,
}

/// An open port. Dropping it closes its connections.
struct Port {
    configured: SocketAddr,
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    connections: JoinSet<Option<()>>,
}

impl Listener {
    pub fn new(dispatcher: Arc<Dispatcher>) -> Arc<Self> {
        Arc::new(Self {
            settings: watch::Sender::new(None),
            routes: Routes::new(dispatcher),
            seats: Seats::default(),
            address: Mutex::default(),
            trouble: Mutex::default(),
            disk: Blocking::new(()),
        })
    }

    /// At the start, and after each reload has reached the dispatcher. Connections stay unless the address changes.
    pub fn configure(&self, settings: Option<HttpSettings>) {
        self.routes.end_sessions(settings.is_none());
        self.settings.send_replace(settings.map(Arc::new));
    }

    /// `null` while it is off.
    pub fn status(&self) -> Value {
        if self.settings.borrow().is_none() {
            return Value::Null;
        }
        json!({
            "listening": self.address.locked().map(|address| address.to_string()),
            "error": *self.trouble.locked(),
            "connections": self.seats.count(),
            "refused": self.routes.refused(),
        })
    }

    /// Follows the settings until it is dropped. What it cannot open, it reports and tries again.
    pub async fn run(self: Arc<Self>, metrics: Metrics) {
        let (mut changes, mut port) = (self.settings.subscribe(), None);
        loop {
            let settings = changes.borrow_and_update().clone();
            let trouble = self.adjust(&mut port, settings.as_deref()).await.err();
            *self.address.locked() = port.as_ref().and_then(|port| port.socket.local_addr().ok());
            let before = std::mem::replace(&mut *self.trouble.locked(), trouble.clone());
            if let Some(trouble) = trouble.as_ref().filter(|_| trouble != before) {
                log::error!("MCP over HTTP: {trouble}");
            }
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = sleep(RETRY), if trouble.is_some() => {}
                () = self.accept(port.as_mut(), &metrics) => {}
            }
        }
    }

    /// A certificate that cannot be loaded leaves the one before it in use, and never falls back to plain HTTP.
    async fn adjust(
        &self,
        port: &mut Option<Port>,
        settings: Option<&HttpSettings>,
    ) -> Result<(), String> {
        port.take_if(|port| {
            settings.is_none_or(|wanted| {
                wanted.listen != port.configured || wanted.identity.is_some() != port.tls.is_some()
            })
        });
        let Some(settings) = settings else {
            return Ok(());
        };
        let tls = match settings.identity.clone() {
            Some(identity) => Some(
                self.disk
                    .run(move |()| load(&identity))
                    .await
                    .map_err(|error| error.to_string())??,
            ),
            None => None,
        };
        if let Some(port) = port {
            port.tls = tls;
            return Ok(());
        }
        let configured = settings.listen;
        let socket = TcpListener::bind(configured)
            .await
            .map_err(|error| format!("cannot listen on {configured}: {error}"))?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        log::info!(
            "serving MCP at {scheme}://{}/mcp",
            socket.local_addr().unwrap_or(configured)
        );
        *port = Some(Port {
            configured,
            socket,
            tls,
            connections: JoinSet::new(),
        });
        Ok(())
    }

    async fn accept(self: &Arc<Self>, port: Option<&mut Port>, metrics: &Metrics) {
        let Some(port) = port else {
            return std::future::pending().await;
        };
        loop {
            tokio::select! {
                accepted = port.socket.accept() => match accepted {
                    Ok((stream, from)) => drop(port.connections.spawn(self.clone().serve(stream, from, port.tls.clone(), metrics.clone()))),
                    // Out of descriptors, most likely. Trying again at once would spin.
                    Err(_) => sleep(Duration::from_millis(100)).await,
                },
                Some(_) = port.connections.join_next() => {}
            }
        }
    }

    async fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        from: SocketAddr,
        tls: Option<TlsAcceptor>,
        metrics: Metrics,
    ) -> Option<()> {
        let visitor = Visitor {
            seat: self.seats.take()?,
            from,
            reached_at: stream.local_addr().ok()?.ip(),
        };
        stream.set_nodelay(true).ok()?;
        // An emulator may lack this option.
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, UNTAKEN_MILLISECONDS);
        let answer = service_fn(|request| async {
            let settings = self
                .settings
                .borrow()
                .clone()
                .ok_or("the listener is off")?;
            Ok::<_, &str>(
                self.routes
                    .answer(request, &settings, &visitor, &metrics)
                    .await,
            )
        });
        let converse = async {
            let stream: Box<dyn ByteStream> = match tls {
                Some(tls) => Box::new(timeout(PATIENCE, tls.accept(stream)).await.ok()?.ok()?),
                None => Box::new(stream),
            };
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .max_buf_size(MAX_HEAD_BYTES);
            http.serve_connection(TokioIo::new(stream), answer)
                .await
                .ok()
        };
        visitor.seat.evicted.run_until_cancelled(converse).await?
    }
}

fn load(
    Identity {
        cert_file,
        key_file,
    }: &Identity,
) -> Result<TlsAcceptor, String> {
    let chain = CertificateDer::pem_file_iter(cert_file).and_then(Iterator::collect);
    let chain =
        chain.map_err(|error| format!("cannot read cert_file {}: {error}", cert_file.display()))?;
    // The parser's own message may quote a line of the key.
    let key = std::fs::read(key_file)
        .map_err(|error| format!("cannot read key_file {}: {error}", key_file.display()))?;
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| {
        format!(
            "key_file {} holds no unencrypted PEM key",
            key_file.display()
        )
    })?;
    let builder =
        rustls::ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
    let config =
        builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    Ok(Arc::new(
        config.map_err(|error| format!("cert_file and key_file do not make a pair: {error}"))?,
    )
    .into())
}
