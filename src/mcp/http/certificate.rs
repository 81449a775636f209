//! The listener's own certificate and key.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use encoding_rs::UTF_8;
use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::system::net::crypto;

/// The files that `cert_file` and `key_file` name.
#[derive(Clone)]
pub struct CertificateFiles {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("cannot read cert_file {}: {}", .0.display(), .1)]
    Chain(PathBuf, pem::Error),
    #[error("cannot read key_file {}: {}", .0.display(), .1)]
    UnreadableKey(PathBuf, io::Error),
    /// It has no cause, as the parser's message may quote a line of the key.
    #[error("key_file {} holds no unencrypted PEM key", .0.display())]
    NoKey(PathBuf),
    #[error("cert_file and key_file do not make a pair: {0}")]
    Mismatch(#[from] rustls::Error),
}

impl CertificateFiles {
    /// Reads both files. This blocks.
    pub fn load(&self) -> Result<TlsAcceptor, CertificateError> {
        let chain = self
            .read_chain()
            .map_err(|error| CertificateError::Chain(self.cert_file.clone(), error))?;
        let config = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, self.read_key()?)?;
        Ok(Arc::new(config).into())
    }

    fn read_chain(&self) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
        let bytes = fs::read(&self.cert_file).map_err(pem::Error::Io)?;
        let (text, ..) = UTF_8.decode(&bytes);
        CertificateDer::pem_slice_iter(text.as_bytes()).collect()
    }

    fn read_key(&self) -> Result<PrivateKeyDer<'static>, CertificateError> {
        let path = &self.key_file;
        let bytes =
            fs::read(path).map_err(|error| CertificateError::UnreadableKey(path.clone(), error))?;
        let (text, ..) = UTF_8.decode(&bytes);
        PrivateKeyDer::from_pem_slice(text.as_bytes())
            .map_err(|_| CertificateError::NoKey(path.clone()))
    }
}
