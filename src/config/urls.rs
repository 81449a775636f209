//! Addresses of servers.

use url::Url;

use super::secret::conceal_query;
use super::{Field, FromField};
use crate::system::net::Proxy;

/// Each pair of schemes has the one with TLS first.
pub const HTTP: [&str; 2] = ["https", "http"];
pub const WEBSOCKET: [&str; 2] = ["wss", "ws"];

/// Also keeps a token inside it out of every message.
pub fn parse_url(text: &str, schemes: [&str; 2]) -> Option<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| schemes.contains(&url.scheme()))
        .inspect(conceal_query)
}

impl Field<'_> {
    pub fn url(self, schemes: [&str; 2]) -> Option<Url> {
        let [secure, plain] = schemes;
        parse_url(&self.parse::<String>()?, schemes)
            .or_else(|| self.expected(format!("a URL that starts with {secure}:// or {plain}://")))
    }
}

/// A proxy's URL, or `"none"`.
impl FromField for Proxy {
    fn from_field(field: Field<'_>) -> Option<Self> {
        match field.parse::<String>()?.parse() {
            Ok(proxy) => Some(proxy),
            Err(error) => {
                field.error(format!("`{}` {error}; \"none\" means no proxy", field.key));
                None
            }
        }
    }
}
