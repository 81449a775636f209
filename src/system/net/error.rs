//! Why a connection could not be made.
//!
//! Each message names the host at most, as the rest of a URL may be secret.

use std::io;

use jiff::Timestamp;

use super::proxy::{InvalidVariable, ProxyServer};
use super::tcp::HostPort;
use super::trust::CaFileError;
use super::tunnel::TunnelError;
use crate::system::BlockingError;

const MINUTE_FORMAT: &str = "%Y-%m-%d %H:%M UTC";

/// A failure to connect, sorted by what must be mended.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(transparent)]
    Unreachable(#[from] NetworkError),
    #[error(transparent)]
    Certificate(#[from] RefusedCertificate),
    #[error(transparent)]
    Clock(#[from] ClockBehind),
    #[error(transparent)]
    Configuration(#[from] SetupError),
}

/// The network, a proxy or the server is at fault. A later attempt may work.
#[derive(Debug, thiserror::Error)]
pub enum NetworkError {
    #[error("cannot reach {0}: {1}")]
    Server(HostPort, io::Error),
    #[error("cannot reach {0}: {1}")]
    Proxy(Box<ProxyServer>, io::Error),
    #[error("{0} gave no connection to {1}: {2}")]
    Tunnel(Box<ProxyServer>, HostPort, TunnelError),
    #[error("the TLS handshake with {0} failed: {1}")]
    Handshake(String, io::Error),
}

/// A server's certificate cannot be trusted. The first field of each is the host.
#[derive(Debug, thiserror::Error)]
pub enum RefusedCertificate {
    #[error("the certificate of {} has expired (today is {})", .0, .1.strftime(MINUTE_FORMAT))]
    Expired(String, Timestamp),
    #[error(
        "the certificate of {0} is not signed by a trusted root; a private one goes in ca_file"
    )]
    Untrusted(String),
    #[error("the certificate of {0} is for another name")]
    OtherName(String),
    #[error("the certificate of {0} is not acceptable: {1}")]
    Other(String, rustls::CertificateError),
}

/// A certificate is not valid yet, which means that the board has not learnt the time.
#[derive(Debug, thiserror::Error)]
#[error(
    "the clock is wrong: it reads {}, before the certificate of {host} was issued",
    .now.strftime(MINUTE_FORMAT)
)]
pub struct ClockBehind {
    pub(super) host: String,
    pub(super) now: Timestamp,
}

/// The configuration or the environment is at fault.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the URL names no host")]
    NoHost,
    #[error("{0} is not a valid host name")]
    InvalidHost(String),
    #[error(transparent)]
    ProxyVariable(#[from] InvalidVariable),
    #[error(transparent)]
    CaFile(#[from] CaFileError),
    #[error("cannot read the trusted certificates: {0}")]
    Disk(#[from] BlockingError),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}
