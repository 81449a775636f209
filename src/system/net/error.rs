//! Why a connection could not be made.

/// A failure to connect, sorted by who can mend it.
///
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
