//! The TLS handshake, and what a refused certificate means.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::{CertificateError, ClientConfig};
use tokio_rustls::TlsConnector;

use super::connection::ByteStream;
use super::error::{ClockBehind, ConnectError, NetworkError, RefusedCertificate, SetupError};
use super::trust::{Verifier, lacks_trusted_issuer};
use crate::system::{Blocking, Lock};

/// The cryptography of every TLS client and server here.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but it cross-builds with only a C compiler"
)]
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A TLS client that loads its roots when it first needs them. Clones share those.
#[derive(Clone)]
pub(super) struct TlsClient {
    ca_file: Blocking<Option<PathBuf>>,
    config: Arc<Mutex<Option<Arc<ClientConfig>>>>,
}

impl TlsClient {
    pub fn new(ca_file: Option<PathBuf>) -> Self {
        Self {
            ca_file: Blocking::new(ca_file),
            config: Arc::default(),
        }
    }

    /// Starts TLS on a connection to `host`.
    pub async fn handshake(
        &self,
        stream: Box<dyn ByteStream>,
        host: &str,
    ) -> Result<Box<dyn ByteStream>, ConnectError> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| SetupError::InvalidHost(host.to_owned()))?;
        let connector = TlsConnector::from(self.config().await?);

        match connector.connect(name, stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => {
                // The roots may have been updated since they were loaded.
                self.config.locked().take();
                Err(explain(host.to_owned(), error))
            }
        }
    }

    /// The client's configuration, loaded from the disk unless it is at hand.
    pub async fn config(&self) -> Result<Arc<ClientConfig>, SetupError> {
        if let Some(config) = self.config.locked().clone() {
            return Ok(config);
        }

        let algorithms = crypto().signature_verification_algorithms;
        let load = move |path: &mut Option<PathBuf>| Verifier::load(path.as_deref(), algorithms);
        let verifier = self.ca_file.run(load).await??;
        let config = ClientConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        Ok(self.config.locked().insert(Arc::new(config)).clone())
    }
}

/// Finds the cause of a failed handshake.
fn explain(host: String, error: io::Error) -> ConnectError {
    let tls_error = error.get_ref().and_then(|inner| inner.downcast_ref());
    let Some(rustls::Error::InvalidCertificate(fault)) = tls_error else {
        return NetworkError::Handshake(host, error).into();
    };

    let now = jiff::Timestamp::now();
    let refusal = match fault {
        CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
            return ClockBehind { host, now }.into();
        }
        CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
            RefusedCertificate::Expired(host, now)
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            RefusedCertificate::OtherName(host)
        }
        fault if lacks_trusted_issuer(fault) => RefusedCertificate::Untrusted(host),
        other => RefusedCertificate::Other(host, other.clone()),
    };
    refusal.into()
}
