//! `kind = "http"`: a platform's or a device's own API.
//!
//! One step is one request, which is never repeated.

mod client;
mod driver;
mod keys;
mod request;
mod response;

pub use driver::KIND;
