//! Tokens and keys: where they come from, and keeping them out of every message.

mod escapes;
mod recognition;
mod redaction;
mod source;
mod toml_lines;

pub use recognition::names_secret;
pub(super) use recognition::secrets_in_url;
pub use redaction::{conceal, excerpt, redact};
pub(super) use redaction::{conceal_configured, conceal_credentials};
pub use source::{Secret, SecretError};
pub(super) use toml_lines::{is_broken_line_sensitive, is_unknown_key_sensitive, may_hold_secret};
