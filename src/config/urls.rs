//! Addresses of servers and proxies.

use url::Url;

use super::redaction::{conceal, conceal_configured, conceal_credentials, secrets_in_url};
use super::{Field, FromField};
use crate::system::net::Proxy;

/// The schemes of HTTP, the one with TLS first.
pub const HTTP: [&str; 2] = ["https", "http"];

/// The schemes of WebSocket, the one with TLS first.
pub const WEBSOCKET: [&str; 2] = ["wss", "ws"];

/// Parses a URL that has one of `schemes`, and keeps any secret inside it out of messages.
pub fn parse_url(text: &str, schemes: [&str; 2]) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    for secret in secrets_in_url(&url) {
        conceal(&secret);
    }
    schemes.contains(&url.scheme()).then_some(url)
}

impl Field<'_> {
    /// Reads a URL that has one of `schemes`, and keeps any secret inside it out of messages.
    pub fn url(self, schemes: [&str; 2]) -> Option<Url> {
        let url = Url::parse(&self.parse::<String>()?).ok();
        for secret in url.iter().flat_map(secrets_in_url) {
            conceal_configured(&secret);
        }

        let [secure, plain] = schemes;
        url.filter(|url| schemes.contains(&url.scheme()))
            .or_else(|| self.expected(format!("a URL that starts with {secure}:// or {plain}://")))
    }
}

/// A proxy's URL, or `"none"`.
impl FromField for Proxy {
    fn from_field(field: Field<'_>) -> Option<Self> {
        let parsed = field.parse::<String>()?.parse();
        if let Err(error) = &parsed {
            field.error(format!("`{}` {error}; \"none\" means no proxy", field.key));
        }

        if let Ok(Self::Server(server)) = &parsed
            && let Some(credentials) = server.credentials()
        {
            conceal_credentials(credentials);
        }
        parsed.ok()
    }
}
