//! Standard MCP over a byte stream and over HTTP. It is the only module that knows `rmcp`, and it decides nothing:
//! every list and every call is the [`Dispatcher`](crate::tools::Dispatcher)'s.

mod elicitation;
mod http;
mod server;
mod stream;
#[cfg(test)]
mod tests;

pub use http::{HTTP_KEYS, HttpSettings, Listener};
pub use stream::serve_stream;

/// The most that one incoming message may hold.
const MAX_MESSAGE_BYTES: usize = 2 << 20;
