//! Why a request gets no further.

use hyper::StatusCode;

use super::oauth::IntrospectionError;
use crate::config::json::MAX_VALUES;
use crate::system::BlockingError;

/// The reason for an HTTP error. Its message is the body of the response.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("This Host is not among `hosts` under [mcp].")]
    ForeignHost,
    #[error("This Origin is not among `origins` under [mcp].")]
    ForeignOrigin,
    #[error("MCP is served at /mcp.")]
    UnknownPath,
    #[error("A bearer token is needed.")]
    NoToken,
    #[error("The token is not valid here.")]
    InvalidToken,
    #[error("The token has no scope that a caller is mapped to.")]
    InsufficientScope,
    /// The cause is for the log alone.
    #[error("The token cannot be checked at present.")]
    Unchecked(#[from] CheckError),
    #[error("This caller is at the limit of 32 connections.")]
    TooManyConnections,
    #[error("This caller lacks `metrics = true`.")]
    NoMetrics,
    #[error("The body is larger than the limit of 2 MiB.")]
    BodyTooLarge,
    #[error("The body has more than the limit of {MAX_VALUES} JSON values.")]
    TooManyValues,
    #[error("The body is broken.")]
    BodyBroken,
    #[error("The body did not arrive within 10 s.")]
    BodyLate,
}

/// Why it is not known whether a token is valid.
#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error("reading the tokens: {0}")]
    Tokens(#[from] BlockingError),
    #[error("the authorization server: {0}")]
    Introspection(#[from] IntrospectionError),
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::ForeignHost | Self::ForeignOrigin | Self::InsufficientScope | Self::NoMetrics => {
                StatusCode::FORBIDDEN
            }
            Self::UnknownPath => StatusCode::NOT_FOUND,
            Self::NoToken | Self::InvalidToken => StatusCode::UNAUTHORIZED,
            Self::Unchecked(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::TooManyConnections => StatusCode::TOO_MANY_REQUESTS,
            Self::BodyTooLarge | Self::TooManyValues => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BodyBroken => StatusCode::BAD_REQUEST,
            Self::BodyLate => StatusCode::REQUEST_TIMEOUT,
        }
    }

    /// The start of the `WWW-Authenticate` header, if another token could help (RFC 6750).
    pub fn challenge(&self) -> Option<&'static str> {
        match self {
            Self::NoToken => Some(r#"Bearer realm="speakerd""#),
            Self::InvalidToken => Some(r#"Bearer realm="speakerd", error="invalid_token""#),
            Self::InsufficientScope => {
                Some(r#"Bearer realm="speakerd", error="insufficient_scope""#)
            }
            _ => None,
        }
    }
}
