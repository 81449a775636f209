//! The keys of `[mcp]` that belong to the HTTP listener.

use std::net::SocketAddr;
use std::path::PathBuf;

use url::Host;

use super::oauth::OAuth;
use crate::config::{Field, HTTP, Problem, Table};

pub const HTTP_KEYS: &[&str] = &[
    "listen",
    "cert_file",
    "key_file",
    "hosts",
    "origins",
    "oauth",
];

pub struct HttpSettings {
    pub(super) listen: SocketAddr,
    pub(super) identity: Option<Identity>,
    /// The names under which clients reach us, besides the machine's own.
    pub(super) hosts: Vec<Host>,
    pub(super) origins: Vec<url::Origin>,
    pub(super) oauth: Option<OAuth>,
}

#[derive(Clone)]
pub struct Identity {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

impl HttpSettings {
    /// `None` where the listener is off.
    pub fn read(mcp: Table<'_>) -> Option<Self> {
        let Some(field) = mcp.at("listen") else {
            mcp.forbid(HTTP_KEYS, "has no effect without `listen`");
            return None;
        };
        let identity = (mcp.has("cert_file") || mcp.has("key_file"))
            .then(|| (mcp.need("cert_file"), mcp.need("key_file")));
        let oauth = mcp.at("oauth").and_then(OAuth::read);
        let mut hosts: Vec<Host> = mcp.items_of("hosts").filter_map(read_host).collect();
        hosts.extend(oauth.as_ref().and_then(OAuth::host));
        let origins = mcp
            .items_of("origins")
            .filter_map(|field| field.url(HTTP))
            .map(|url| url.origin())
            .collect();
        let listen = read_address(field)?;
        if identity.is_none() && !listen.ip().is_loopback() {
            let problem = Problem::warning(field.place(), "tokens cross the network unencrypted");
            field.problems.add(
                problem
                    .help("set `cert_file` and `key_file`, or listen on 127.0.0.1 behind a proxy"),
            );
        }
        let identity = match identity {
            Some((cert_file, key_file)) => Some(Identity {
                cert_file: cert_file?,
                key_file: key_file?,
            }),
            None => None,
        };
        Some(Self {
            listen,
            identity,
            hosts,
            origins,
            oauth,
        })
    }
}

fn read_address(field: Field<'_>) -> Option<SocketAddr> {
    let address = field
        .parse::<String>()?
        .to_lowercase()
        .replace("localhost:", "127.0.0.1:")
        .parse()
        .ok();
    address.or_else(|| {
        field.expected("an address and a port, such as \"127.0.0.1:8765\" or \"[::]:8765\"")
    })
}

fn read_host(field: Field<'_>) -> Option<Host> {
    let host = Host::parse(&field.parse::<String>()?)
        .ok()
        .filter(|host| !host.to_string().contains('*'));
    host.or_else(|| field.expected("a list of host names, each without a port or a wildcard"))
}
