//! Keeps a dialect connected over a WebSocket, for ever.
//!
//! A back end of this kind is a [`Service`], which says where to connect, and a `Dialect`. It hands
//! the first to [`run`].

mod connection;
mod service;
mod socket;
mod task;

pub use service::{Address, Service};
pub use task::run;
