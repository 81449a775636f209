//! Which proxy a connection goes through: the configured one, or the environment's.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use url::Url;

use super::tcp::HostPort;

const DEFAULT_SOCKS_PORT: u16 = 1080;

/// The value of a `proxy` key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proxy {
    /// `"none"`: connect straight to the host, whatever the environment says.
    Direct,
    Server(ProxyServer),
}

/// Why a text does not name a proxy. No message repeats the text, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidProxy {
    #[error("is not a URL such as http://proxy.example:3128")]
    NotUrl,
    #[error("must start with http://, https://, socks5:// or socks5h://")]
    Scheme,
    #[error("has a path or a query; in a password, write / as %2F, ? as %3F and # as %23")]
    Path,
}

impl FromStr for Proxy {
    type Err = InvalidProxy;

    fn from_str(text: &str) -> Result<Self, InvalidProxy> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(Self::Direct);
        }
        text.parse().map(Self::Server)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Http,
    /// HTTP, with TLS between us and the proxy.
    Https,
    Socks5,
}

/// A proxy's address and credentials. It is shown as its address alone.
#[derive(Clone, PartialEq, Eq)]
pub struct ProxyServer {
    pub(super) protocol: Protocol,
    pub(super) address: HostPort,
    pub(super) credentials: Option<Credentials>,
}

/// The user name and password of a URL, with their percent escapes undone.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    pub user: Vec<u8>,
    pub password: Vec<u8>,
}

impl Credentials {
    pub fn of(url: &Url) -> Option<Self> {
        if url.username().is_empty() && url.password().is_none() {
            return None;
        }
        Some(Self {
            user: percent_decode_str(url.username()).collect(),
            password: percent_decode_str(url.password().unwrap_or_default()).collect(),
        })
    }

    /// Both in Base64, as HTTP's Basic scheme sends them.
    pub fn to_base64(&self) -> String {
        BASE64_STANDARD.encode([&self.user[..], b":", &self.password].concat())
    }

    /// The value of an `Authorization` or `Proxy-Authorization` header.
    pub fn to_header(&self) -> Option<HeaderValue> {
        let mut value = HeaderValue::try_from(format!("Basic {}", self.to_base64())).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

impl ProxyServer {
    pub fn credentials(&self) -> Option<&Credentials> {
        self.credentials.as_ref()
    }
}

impl FromStr for ProxyServer {
    type Err = InvalidProxy;

    /// Reads a URL. As in curl, one without a scheme is an HTTP proxy.
    fn from_str(text: &str) -> Result<Self, InvalidProxy> {
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url = Url::parse(&format!("{scheme}{}", text.trim()));
        let url = url.map_err(|_| InvalidProxy::NotUrl)?;
        let protocol = match url.scheme() {
            "http" => Protocol::Http,
            "https" => Protocol::Https,
            "socks" | "socks5" | "socks5h" => Protocol::Socks5,
            _ => return Err(InvalidProxy::Scheme),
        };
        if url.path().len() > 1 || url.query().is_some() || url.fragment().is_some() {
            return Err(InvalidProxy::Path);
        }

        let mut address = HostPort::of(&url).ok_or(InvalidProxy::NotUrl)?;
        address.port = url.port_or_known_default().unwrap_or(DEFAULT_SOCKS_PORT);
        Ok(Self {
            protocol,
            address,
            credentials: Credentials::of(&url),
        })
    }
}

impl fmt::Display for ProxyServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the proxy {}", self.address)
    }
}

impl fmt::Debug for ProxyServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A proxy variable whose value cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the variable {name} {cause}")]
pub struct InvalidVariable {
    name: String,
    cause: InvalidProxy,
}

/// Looks up a variable of this process.
///
/// Unit tests see none, so that they pass behind a proxy too.
pub(super) fn process_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|_| !cfg!(test))
}

/// The credentials in the proxy variables of this process, whether they get used or not.
pub fn credentials_in_variables() -> Vec<Credentials> {
    let names = ["https_proxy", "http_proxy", "all_proxy"].into_iter();
    names
        .flat_map(|name| [name.to_owned(), name.to_uppercase()])
        .filter_map(|name| {
            process_variable(&name)?
                .parse::<ProxyServer>()
                .ok()?
                .credentials
        })
        .collect()
}

/// The proxy that the variables name for `url`. Only HTTP and WebSocket use one.
pub(super) fn from_variables(
    url: &Url,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<ProxyServer>, InvalidVariable> {
    let for_scheme = match url.scheme() {
        "https" | "wss" => "https_proxy",
        "http" | "ws" => "http_proxy",
        _ => return Ok(None),
    };
    let in_either_case = |name: &str| {
        [name.to_owned(), name.to_uppercase()]
            .into_iter()
            .filter_map(|name| variable(&name).map(|value| (name, value)))
            .find(|(_, value)| !value.trim().is_empty())
    };

    if in_either_case("no_proxy").is_some_and(|(_, list)| is_listed(url, &list)) {
        return Ok(None);
    }
    let Some((name, value)) = in_either_case(for_scheme).or(in_either_case("all_proxy")) else {
        return Ok(None);
    };
    match value.parse() {
        Ok(Proxy::Server(server)) => Ok(Some(server)),
        Ok(Proxy::Direct) => Ok(None),
        Err(cause) => Err(InvalidVariable { name, cause }),
    }
}

/// Whether a `no_proxy` list covers the host of `url`.
fn is_listed(url: &Url, list: &str) -> bool {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());

    // The matcher takes names, addresses and networks. People also write `*.lan` and `host:port`.
    let mut entries = Vec::new();
    for entry in list.split([',', ' ', '\t']) {
        if entry == "*" {
            return true;
        }
        entries.push(entry.trim_start_matches('*').trim_matches(['[', ']']));
        entries.extend(
            entry
                .strip_suffix(&port)
                .map(|host| host.trim_matches(['[', ']'])),
        );
    }

    let matcher = Matcher::builder()
        .all("proxy")
        .no(entries.join(","))
        .build();
    let uri = format!("http://{host}/").parse();
    uri.is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The address of the proxy that `variables` choose for `url`.
    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, InvalidVariable> {
        let variable = |wanted: &str| {
            let found = variables.iter().find(|(name, _)| *name == wanted);
            found.map(|(_, value)| value.to_string())
        };
        let proxy = from_variables(&url.parse().unwrap(), variable)?;
        Ok(proxy.map(|proxy| proxy.address.to_string()))
    }

    #[test]
    fn each_scheme_has_its_variable() {
        let variables = [("HTTPS_PROXY", "http://tls:1"), ("http_proxy", "plain:2")];
        for (url, expected) in [
            ("https://a.example", Some("tls:1")),
            ("wss://a.example", Some("tls:1")),
            ("http://a.example", Some("plain:2")),
            ("ws://a.example", Some("plain:2")),
            ("tcp://a.example:10400", None),
        ] {
            assert_eq!(chosen(url, &variables).unwrap().as_deref(), expected);
        }
    }

    #[test]
    fn all_proxy_stands_in_for_an_empty_variable() {
        let variables = [("https_proxy", ""), ("all_proxy", "socks5h://any")];
        let proxy = chosen("wss://a.example", &variables).unwrap();
        assert_eq!(proxy.as_deref(), Some("any:1080"));
    }

    #[test]
    fn no_proxy_exempts_what_it_lists_and_nothing_else() {
        for (list, url, is_exempt) in [
            ("*", "http://127.0.0.1", true),
            ("other, Hub.LAN", "http://hub.lan", true),
            (".lan", "ws://a.hub.lan", true),
            ("*.lan", "http://hub.lan", true),
            ("hub.lan", "http://myhub.lan", false),
            ("10.0.0.0/8", "http://10.1.2.3", true),
            ("10.0.0.0/8", "http://11.1.2.3", false),
            ("::1", "http://[::1]:8", true),
            ("[::1]:8", "http://[::1]:8", true),
            ("hub:8123", "http://hub:8123", true),
            ("hub:8123", "http://hub", false),
        ] {
            let proxy = chosen(url, &[("http_proxy", "proxy:1"), ("NO_PROXY", list)]).unwrap();
            assert_eq!(proxy.is_none(), is_exempt, "{url} with {list}");
        }
    }

    #[test]
    fn an_unusable_variable_is_named_without_its_value() {
        let error = chosen("http://a", &[("ALL_PROXY", "ftp://me:hush@proxy")]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the variable ALL_PROXY must start with http://, https://, socks5:// or socks5h://"
        );
    }

    #[test]
    fn credentials_are_unescaped_and_never_shown() {
        let proxy: ProxyServer = "http://me:p%40ss@proxy:3128".parse().unwrap();
        assert_eq!(proxy.credentials().unwrap().password, b"p@ss");
        assert_eq!(format!("{proxy:?}"), "the proxy proxy:3128");
    }
}
