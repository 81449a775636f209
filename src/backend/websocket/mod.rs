//! Keeps a dialect connected over a WebSocket, for ever.
//!
//! A back end of this kind is a [`Connector`], which says where to connect, and a `Dialect`. It
//! hands the first to [`run`].

mod connection;
mod service;
mod socket;
mod task;

pub use service::{Address, Connector};
pub use task::run;
