//! Which server certificates are trusted: those that a root has signed, and those in `ca_file`.

use std::io;
use std::path::{Path, PathBuf};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::system::read_at_most;

const MAX_CA_FILE_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum CaFileError {
    #[error("cannot read ca_file {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("cannot read ca_file {}: {}", .0.display(), .1)]
    Malformed(PathBuf, pem::Error),
    #[error("ca_file {} is over the limit of 16 MiB", .0.display())]
    TooLarge(PathBuf),
    #[error("ca_file {} holds no PEM certificate", .0.display())]
    Empty(PathBuf),
}

/// Verifies a server's certificate.
#[derive(Debug)]
pub(super) struct Verifier {
    roots: RootCertStore,
    /// The certificates of `ca_file`. A server that presents one of them needs no issuer.
    pinned: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Reads the system's roots and `ca_file` from the disk.
    pub fn load(
        ca_file: Option<&Path>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Result<Self, CaFileError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);

        let mut pinned = Vec::new();
        if let Some(path) = ca_file {
            pinned = read_certificates(path)?;
            let (added, _) = roots.add_parsable_certificates(pinned.iter().cloned());
            if added == 0 {
                return Err(CaFileError::Empty(path.into()));
            }
        }
        Ok(Self {
            roots,
            pinned,
            algorithms,
        })
    }

    /// Checks the dates and names of a certificate that is trusted as it stands.
    fn verify_pinned(
        &self,
        der: &CertificateDer<'_>,
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let certificate = ParsedCertificate::try_from(der)?;

        // webpki checks dates only as the first step of building a chain. With no root to build
        // one to, a certificate within its dates fails at one of the steps after that.
        let no_roots = RootCertStore::empty();
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(
            &certificate,
            &no_roots,
            &[],
            now,
            algorithms,
        ) {
            Err(Error::InvalidCertificate(fault)) if lacks_trusted_issuer(&fault) => {}
            result => result?,
        }

        match verify_server_name(&certificate, name) {
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented,
                ..
            })) if presented.is_empty() && has_common_name(der, &name.to_str()) => Ok(()),
            result => result,
        }
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, CaFileError> {
    let bytes = read_at_most(path, MAX_CA_FILE_BYTES)
        .map_err(|error| CaFileError::Unreadable(path.into(), error))?
        .ok_or_else(|| CaFileError::TooLarge(path.into()))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);

    CertificateDer::pem_slice_iter(text.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|error| CaFileError::Malformed(path.into(), error))
}

/// Whether a certificate was refused because no trusted root has signed it.
///
/// One from `openssl req -x509` is marked as an authority's, and webpki complains of that first.
pub(super) fn lacks_trusted_issuer(fault: &CertificateError) -> bool {
    match fault {
        CertificateError::UnknownIssuer => true,
        CertificateError::Other(other) => {
            matches!(
                other.0.downcast_ref(),
                Some(webpki::Error::CaUsedAsEndEntity)
            )
        }
        _ => false,
    }
}

/// Whether the subject's common name is `name`. It counts only where no other name is given.
fn has_common_name(der: &CertificateDer<'_>, name: &str) -> bool {
    /// The object identifier 2.5.4.3, in DER. The text's tag, length and bytes follow it.
    const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];

    let Ok(certificate) = webpki::EndEntityCert::try_from(der) else {
        return false;
    };
    let mut windows = certificate
        .subject()
        .windows(COMMON_NAME.len() + 2 + name.len());
    windows.any(|window| match window.strip_prefix(&COMMON_NAME) {
        Some([_, length, text @ ..]) => {
            usize::from(*length) == name.len() && text.eq_ignore_ascii_case(name.as_bytes())
        }
        _ => false,
    })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.pinned.iter().any(|pinned| pinned == end_entity) {
            self.verify_pinned(end_entity, name, now)?;
            return Ok(ServerCertVerified::assertion());
        }

        let certificate = ParsedCertificate::try_from(end_entity)?;
        verify_server_cert_signed_by_trust_anchor(
            &certificate,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        verify_server_name(&certificate, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
