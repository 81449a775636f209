//! The HTTP listener: Streamable HTTP at `/mcp`, and `/metrics`.
//!
//! A connection goes from the `listener` to `routes`. Each request passes the `guard` and
//! `access` before its body is read, and then reaches its caller's `sessions`.

mod access;
mod certificate;
mod client;
mod guard;
mod limiter;
mod listener;
mod oauth;
mod refusal;
mod response;
mod routes;
mod sessions;
mod settings;
mod tokens;

pub use listener::{Listener, ListenerStatus};
pub use settings::{HttpSettings, KEYS};
