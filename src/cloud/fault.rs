//! Why there is no connection, in terms that tell an operator what to mend.

use serde::Serialize;

use crate::config::excerpt;
use crate::system::net::ConnectError;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The cloud closed a working connection in good order, as it does with an idle one.
    Closed,
    Unreachable,
    /// The peer stopped answering or reading.
    Timeout,
    /// The token or the keys were refused.
    Rejected,
    Clock,
    Certificate,
    Configuration,
    /// The peer said something that makes no sense, or reported an error of its own.
    Protocol,
    /// Another device connected under the same identity.
    Displaced,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fault {
    pub kind: Cause,
    pub message: String,
}

impl Cause {
    /// The message may quote the peer: it is cut short and cleared of secrets.
    pub fn because(self, message: impl AsRef<str>) -> Fault {
        Fault {
            kind: self,
            message: excerpt(message.as_ref()),
        }
    }
}

impl From<ConnectError> for Fault {
    fn from(error: ConnectError) -> Self {
        let cause = match error {
            ConnectError::Unreachable(_) => Cause::Unreachable,
            ConnectError::Certificate(_) => Cause::Certificate,
            ConnectError::Clock(_) => Cause::Clock,
            ConnectError::Configuration(_) => Cause::Configuration,
        };
        cause.because(error.to_string())
    }
}

/// For an HTTP status that is not the one that was hoped for.
pub fn of_status(what: &str, status: hyper::StatusCode) -> Fault {
    match status.as_u16() {
        401 | 403 => Cause::Rejected.because(format!(
            "{what} rejected the token or the keys (HTTP {status})"
        )),
        _ => Cause::Protocol.because(format!("{what} answered HTTP {status}")),
    }
}
