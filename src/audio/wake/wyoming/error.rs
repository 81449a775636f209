//! Why a Wyoming server cannot detect the word.

use std::io;

use tokio::time::error::Elapsed;

use crate::system::net::ConnectError;

#[derive(Debug, thiserror::Error)]
pub enum WyomingError {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("the wake word server at {address} {fault}")]
    Server { address: String, fault: Fault },
}

/// What a server did wrong. Each message continues "the server …".
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("does not answer")]
    Silent,
    #[error("closed the connection")]
    Closed,
    #[error("failed: {0}")]
    Io(io::Error),
    #[error("does not speak Wyoming")]
    NotWyoming,
    #[error("sent more than the limit of 2 MiB")]
    TooLarge,
    #[error("failed: {0}")]
    Reported(String),
    #[error("offers no wake word")]
    NoWakeService,
    #[error("has no model {name:?}, only {offered}")]
    UnknownName { name: String, offered: String },
    #[error(
        "may be listening for no word, as it needs --preload-model or a `name`; \
         set `name` to one of {offered}"
    )]
    NameNeeded { offered: String },
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Closed,
            io::ErrorKind::TimedOut => Self::Silent,
            _ => Self::Io(error),
        }
    }
}

impl From<Elapsed> for Fault {
    fn from(_: Elapsed) -> Self {
        Self::Silent
    }
}
