//! Outgoing connections: straight to a host or through a proxy, with TLS or without.

mod connection;
mod dialer;
mod error;
mod proxy;
mod tcp;
mod tls;
mod trust;
mod tunnel;

pub use connection::{ByteStream, Connection};
pub use dialer::Dialer;
pub use error::ConnectError;
pub use proxy::Proxy;
pub use tls::crypto;
