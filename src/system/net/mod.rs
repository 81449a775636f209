//! Outgoing connections: straight to a host or through a proxy, with TLS or without.

mod connection;
mod dialer;
mod error;
mod proxy;
mod tcp;
#[cfg(test)]
mod tests;
mod tls;
mod trust;
mod tunnel;

pub use connection::{ByteStream, Connection};
pub use dialer::Dialer;
pub use error::ConnectError;
pub use proxy::{Credentials, Proxy, ProxyServer, credentials_in_variables};
pub use tcp::is_loopback;
pub use tls::crypto;
