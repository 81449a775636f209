//! Outgoing connections. The one place that sets up TLS, and that says what a refused certificate means.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::{Host, Url};

use super::{Blocking, Lock};

/// An address that swallows packets, as IPv6 often does on a home network, must not keep us from the next.
const PER_ADDRESS: Duration = Duration::from_secs(4);

pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// Each message names the host at most, as the rest of a URL may be secret.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Certificate(String),
    #[error("{0}")]
    Clock(String),
    #[error("{0}")]
    Configuration(String),
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but it cross-builds with only a C compiler"
)]
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Dials with the system's roots, and those of `ca_file`. They are loaded for the first TLS connection.
pub struct Dialer {
    ca_file: Option<PathBuf>,
    tls: Mutex<Option<Arc<ClientConfig>>>,
    disk: Blocking<()>,
}

impl Dialer {
    pub fn new(ca_file: Option<PathBuf>) -> Self {
        Self {
            ca_file,
            tls: Mutex::default(),
            disk: Blocking::new(()),
        }
    }

    /// The caller sets the deadline.
    pub async fn connect(&self, url: &Url) -> Result<Box<dyn Connection>, ConnectError> {
        let host = match url.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            Some(host) => host.to_string(),
            None => return Err(ConnectError::Configuration("the URL names no host".into())),
        };
        let tls = if matches!(url.scheme(), "https" | "wss") {
            Some(self.tls().await?)
        } else {
            None
        };
        let port = url.port_or_known_default().unwrap_or_default();
        let stream = connect_tcp(&host, port).await;
        let stream = stream.map_err(|error| {
            ConnectError::Unreachable(format!("cannot reach {host}:{port}: {error}"))
        })?;
        let Some(tls) = tls else {
            return Ok(Box::new(stream));
        };
        let name = ServerName::try_from(host.clone());
        let name = name
            .map_err(|_| ConnectError::Configuration(format!("{host} is not a valid host name")))?;
        match TlsConnector::from(tls).connect(name, stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => {
                // The roots may have been updated since they were loaded.
                self.tls.locked().take();
                Err(explain(&host, &error))
            }
        }
    }

    async fn tls(&self) -> Result<Arc<ClientConfig>, ConnectError> {
        if let Some(loaded) = self.tls.locked().clone() {
            return Ok(loaded);
        }
        let ca_file = self.ca_file.clone();
        let loaded = self
            .disk
            .run(move |()| load_roots(ca_file.as_deref()))
            .await;
        let loaded = loaded
            .map_err(|error| error.to_string())
            .flatten()
            .map_err(ConnectError::Configuration)?;
        Ok(self.tls.locked().insert(Arc::new(loaded)).clone())
    }
}

async fn connect_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut last = io::Error::other("the name has no address");
    for address in tokio::net::lookup_host((host, port)).await? {
        match tokio::time::timeout(PER_ADDRESS, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return stream.set_nodelay(true).map(|()| stream),
            Ok(Err(error)) => last = error,
            Err(_) => last = io::ErrorKind::TimedOut.into(),
        }
    }
    Err(last)
}

fn load_roots(ca_file: Option<&Path>) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if let Some(path) = ca_file {
        let extra =
            CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let extra =
            extra.map_err(|error| format!("cannot read ca_file {}: {error}", path.display()))?;
        if roots.add_parsable_certificates(extra).0 == 0 {
            return Err(format!(
                "ca_file {} holds no PEM certificate",
                path.display()
            ));
        }
    }
    let builder =
        ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
    Ok(builder
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

fn explain(host: &str, error: &io::Error) -> ConnectError {
    let Some(rustls::Error::InvalidCertificate(fault)) =
        error.get_ref().and_then(|inner| inner.downcast_ref())
    else {
        return ConnectError::Unreachable(format!("the TLS handshake with {host} failed: {error}"));
    };
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC");
    let cause = match fault {
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
            return ConnectError::Clock(format!(
                "the clock is wrong: it reads {today}, before the certificate of {host} was issued"
            ));
        }
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
            format!("has expired (today is {today})")
        }
        CertificateError::UnknownIssuer => {
            "is not signed by a trusted root; a private one goes in ca_file".into()
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "is for another name".into()
        }
        other => format!("is not acceptable: {other}"),
    };
    ConnectError::Certificate(format!("the certificate of {host} {cause}"))
}
