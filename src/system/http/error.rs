//! Why a request got no response.

use std::error::Error;

use crate::system::net::ProxyServer;

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    /// Nothing was sent.
    #[error("the request cannot be sent: {0}")]
    InvalidRequest(#[from] hyper::http::Error),
    /// The proxy did not pass the request on.
    #[error("{0} answered HTTP 407 Proxy Authentication Required")]
    ProxyAuthentication(ProxyServer),
    #[error("the reply is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error(transparent)]
    Broken(Box<dyn Error + Send + Sync>),
}

impl From<hyper::Error> for HttpError {
    fn from(error: hyper::Error) -> Self {
        Self::Broken(error.into())
    }
}
