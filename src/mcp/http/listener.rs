//! Keeps the port open as the settings say, and serves its connections.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::certificate::CertificateError;
use super::routes::{Metrics, Peer, Routes};
use super::settings::HttpSettings;
use crate::system::net::ByteStream;
use crate::system::{Blocking, BlockingError, Lock};
use crate::tools::Dispatcher;

/// How long a client may take over the TLS handshake.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a client may take over a request's head, with the pause before it.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a client may leave what we send unread, whether it is slow or gone.
const SEND_TIMEOUT_MILLISECONDS: u32 = 30_000;

const MAX_HEAD_BYTES: usize = 32 << 10;

/// How often to try a port that cannot be opened. Its address may not exist yet at boot.
const OPEN_RETRY_INTERVAL: Duration = Duration::from_secs(2);

/// The pause after a failed `accept`. Descriptors have most likely run out.
const ACCEPT_RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// How often the tokens of open streams and sessions are checked again.
const FIXED_RECHECK_INTERVAL: Duration = Duration::from_secs(1);
const OAUTH_RECHECK_INTERVAL: Duration = Duration::from_secs(5);

/// What `status` shows of the listener.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListenerStatus {
    /// The address and port, while they are open.
    pub listening: Option<String>,
    /// Why the settings could not be applied.
    pub error: Option<String>,
    pub connections: usize,
    /// The number of requests refused since the start.
    pub refused: u64,
}

/// Why the settings could not be applied.
#[derive(Debug, thiserror::Error)]
enum ListenError {
    #[error("cannot listen on {0}: {1}")]
    Bind(SocketAddr, io::Error),
    #[error(transparent)]
    Certificate(#[from] CertificateError),
    #[error(transparent)]
    Disk(#[from] BlockingError),
}

/// The HTTP server for MCP and metrics. It is off until it is configured.
pub struct Listener {
    settings: watch::Sender<Option<Arc<HttpSettings>>>,
    routes: Routes,
    address: Mutex<Option<SocketAddr>>,
    error: Mutex<Option<String>>,
    disk: Blocking<()>,
}

/// An open port. Dropping it closes its connections.
struct OpenPort {
    configured: SocketAddr,
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    connections: JoinSet<()>,
}

impl OpenPort {
    async fn bind(configured: SocketAddr, tls: Option<TlsAcceptor>) -> io::Result<Self> {
        let socket = TcpListener::bind(configured).await?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        log::info!("serving MCP at {scheme}://{}/mcp", socket.local_addr()?);

        Ok(Self {
            configured,
            socket,
            tls,
            connections: JoinSet::new(),
        })
    }

    /// Whether it can stay open under these settings.
    fn suits(&self, settings: &HttpSettings) -> bool {
        settings.listen == self.configured && settings.certificate.is_some() == self.tls.is_some()
    }
}

impl Listener {
    pub fn new(dispatcher: Arc<Dispatcher>) -> Arc<Self> {
        Arc::new(Self {
            settings: watch::Sender::new(None),
            routes: Routes::new(dispatcher),
            address: Mutex::default(),
            error: Mutex::default(),
            disk: Blocking::new(()),
        })
    }

    /// Applies settings, at the start and after each reload has reached the dispatcher.
    ///
    /// Connections stay unless the address changes. `None` turns the listener off.
    pub fn configure(&self, settings: Option<HttpSettings>) {
        let access = &self.routes.access;
        access.revoke_removed_callers();
        if settings.is_none() {
            access.sessions.retain(|_| false);
        }
        self.settings.send_replace(settings.map(Arc::new));
    }

    /// Its state, or `None` while it is off.
    pub fn snapshot(&self) -> Option<ListenerStatus> {
        self.settings.borrow().is_some().then(|| ListenerStatus {
            listening: self.address.locked().map(|address| address.to_string()),
            error: self.error.locked().clone(),
            connections: self.routes.access.limiter.count(),
            refused: self.routes.refused(),
        })
    }

    /// Serves until the future is dropped.
    pub async fn run(self: Arc<Self>, metrics: Metrics) {
        let access = &self.routes.access;
        let recheck_fixed = async {
            let mut changes = self.settings.subscribe();
            loop {
                next_recheck(&mut changes, FIXED_RECHECK_INTERVAL).await;
                access.recheck_fixed_tokens().await;
            }
        };
        let recheck_oauth = async {
            let mut changes = self.settings.subscribe();
            loop {
                let settings = next_recheck(&mut changes, OAUTH_RECHECK_INTERVAL).await;
                access.recheck_oauth_tokens(settings.oauth.as_ref()).await;
            }
        };
        tokio::join!(self.follow_settings(&metrics), recheck_fixed, recheck_oauth);
    }

    /// Keeps the port as the settings want it. What it cannot open, it reports and tries again.
    async fn follow_settings(self: &Arc<Self>, metrics: &Metrics) {
        let mut changes = self.settings.subscribe();
        let mut port = None;
        loop {
            let settings = changes.borrow_and_update().clone();
            let error = self.adjust(&mut port, settings.as_deref()).await.err();
            self.publish(port.as_ref(), error.as_ref());

            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = sleep(OPEN_RETRY_INTERVAL), if error.is_some() => {}
                () = self.accept(port.as_mut(), metrics) => {}
            }
        }
    }

    /// Opens, closes or updates the port.
    ///
    /// A certificate that cannot be loaded leaves the one before it in use, never plain HTTP.
    async fn adjust(
        &self,
        port: &mut Option<OpenPort>,
        settings: Option<&HttpSettings>,
    ) -> Result<(), ListenError> {
        port.take_if(|port| settings.is_none_or(|settings| !port.suits(settings)));
        let Some(settings) = settings else {
            return Ok(());
        };

        let tls = match settings.certificate.clone() {
            Some(files) => Some(self.disk.run(move |()| files.load()).await??),
            None => None,
        };
        match port {
            Some(port) => port.tls = tls,
            None => {
                let opened = OpenPort::bind(settings.listen, tls).await;
                *port = Some(opened.map_err(|error| ListenError::Bind(settings.listen, error))?);
            }
        }
        Ok(())
    }

    /// Updates the status, and logs an error that is new.
    fn publish(&self, port: Option<&OpenPort>, error: Option<&ListenError>) {
        *self.address.locked() = port.and_then(|port| port.socket.local_addr().ok());

        let message = error.map(ToString::to_string);
        let previous = std::mem::replace(&mut *self.error.locked(), message.clone());
        if message != previous
            && let Some(message) = message
        {
            log::error!("MCP over HTTP: {message}");
        }
    }

    /// Accepts connections for ever.
    async fn accept(self: &Arc<Self>, port: Option<&mut OpenPort>, metrics: &Metrics) {
        let Some(port) = port else {
            return std::future::pending().await;
        };
        loop {
            let accepted = tokio::select! {
                accepted = port.socket.accept() => accepted,
                Some(_) = port.connections.join_next() => continue,
            };
            let Ok((stream, _)) = accepted else {
                sleep(ACCEPT_RETRY_INTERVAL).await;
                continue;
            };
            let serve = self
                .clone()
                .serve(stream, port.tls.clone(), metrics.clone());
            port.connections.spawn(serve);
        }
    }

    /// Serves one connection, until it ends or must make room for another.
    async fn serve(self: Arc<Self>, stream: TcpStream, tls: Option<TlsAcceptor>, metrics: Metrics) {
        let Some(peer) = self.admit(&stream) else {
            return;
        };
        let service = service_fn(|request| async {
            let settings = self.settings.borrow().clone();
            let settings = settings.ok_or(io::Error::from(io::ErrorKind::ConnectionAborted))?;
            Ok::<_, io::Error>(
                self.routes
                    .answer(request, &settings, &peer, &metrics)
                    .await,
            )
        });

        let serve_requests = async {
            let stream = start_tls(stream, tls).await?;
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEAD_TIMEOUT)
                .max_buf_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(stream), service);
            tokio::pin!(connection);

            let closing = &peer.permit.closing;
            if closing.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                connection.await.ok()?;
            }
            Some(())
        };
        // A connection that breaks is the client's business.
        peer.permit
            .evicted
            .run_until_cancelled(serve_requests)
            .await;
    }

    fn admit(&self, stream: &TcpStream) -> Option<Peer> {
        stream.set_nodelay(true).ok()?;
        // An emulator may lack this option.
        let _ = rustix::net::sockopt::set_tcp_user_timeout(stream, SEND_TIMEOUT_MILLISECONDS);

        Some(Peer {
            remote_address: stream.peer_addr().ok()?,
            local_address: stream.local_addr().ok()?.ip(),
            permit: self.routes.access.limiter.admit()?,
        })
    }
}

/// Makes the TLS handshake, if there is to be one.
async fn start_tls(stream: TcpStream, tls: Option<TlsAcceptor>) -> Option<Box<dyn ByteStream>> {
    let Some(tls) = tls else {
        return Some(Box::new(stream));
    };
    let accepted = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await.ok()?;
    Some(Box::new(accepted.ok()?))
}

/// Waits for a reload or for `interval`, whichever is first, and then for the listener to be on.
async fn next_recheck(
    changes: &mut watch::Receiver<Option<Arc<HttpSettings>>>,
    interval: Duration,
) -> Arc<HttpSettings> {
    let _ = timeout(interval, changes.changed()).await;
    loop {
        let settings = changes.borrow_and_update().clone();
        match settings {
            Some(settings) => return settings,
            // This cannot fail, as the listener holds the sender.
            None => drop(changes.changed().await),
        }
    }
}
