//! What a request must pass before anything of it is read: its `Host`, its `Origin` and its token.

use std::net::IpAddr;
use std::sync::Arc;

use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, AsHeaderName, HOST, HeaderMap, ORIGIN};
use url::{Host, Url};

use super::HttpSettings;
use super::tokens::Tokens;
use crate::tools::Registry;

/// Why a request gets no further.
pub struct Refusal {
    pub status: StatusCode,
    pub reason: &'static str,
    /// The error that `WWW-Authenticate` names.
    pub token_error: Option<&'static str>,
    /// For the log alone.
    pub cause: Option<String>,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: &'static str) -> Self {
        Self {
            status,
            reason,
            token_error: None,
            cause: None,
        }
    }

    fn unchecked(cause: String) -> Self {
        Self {
            cause: Some(cause),
            ..Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "The token cannot be checked at present.",
            )
        }
    }
}

/// Keeps out a web page that points its own name at us, or that sends a request from another site.
pub fn check_place(
    headers: &HeaderMap,
    settings: &HttpSettings,
    reached_at: IpAddr,
) -> Result<(), Refusal> {
    let authority =
        single(headers, HOST).filter(|authority| !authority.contains(['@', '/', '\\', '?', '#']));
    let as_url = |scheme: &str| Url::parse(&format!("{scheme}://{}", authority?)).ok();
    let host = as_url("http").and_then(|url| Some(url.host()?.to_owned()));
    if !host.is_some_and(|host| is_own(&host, reached_at) || settings.hosts.contains(&host)) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "This Host is not among `hosts` under [mcp].",
        ));
    }
    let is_allowed = |origin: Url| {
        as_url(origin.scheme()).is_some_and(|own| own.origin() == origin.origin())
            || settings.origins.contains(&origin.origin())
    };
    if headers.contains_key(ORIGIN)
        && !single(headers, ORIGIN)
            .and_then(|origin| origin.parse().ok())
            .is_some_and(is_allowed)
    {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "This Origin is not among `origins` under [mcp].",
        ));
    }
    Ok(())
}

pub fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

fn is_own(host: &Host, reached_at: IpAddr) -> bool {
    is_loopback(host)
        || match host {
            Host::Domain(name) => {
                let system = rustix::system::uname();
                name.strip_suffix(".local")
                    .unwrap_or(name)
                    .as_bytes()
                    .eq_ignore_ascii_case(system.nodename().to_bytes())
            }
            Host::Ipv4(address) => reached_at.to_canonical() == *address,
            Host::Ipv6(address) => reached_at == *address,
        }
}

/// The caller that the request's bearer token proves.
pub async fn identify(
    headers: &HeaderMap,
    settings: &HttpSettings,
    tokens: &Tokens,
    registry: &Arc<Registry>,
) -> Result<String, Refusal> {
    let credentials = single(headers, AUTHORIZATION).and_then(|value| value.trim().split_once(' '));
    let token = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim());
    let token = token.ok_or(Refusal::new(
        StatusCode::UNAUTHORIZED,
        "A bearer token is needed.",
    ))?;
    let fixed = tokens.caller(registry, token).await;
    if let Some(caller) =
        fixed.map_err(|cause| Refusal::unchecked(format!("reading the tokens: {cause}")))?
    {
        return Ok(caller);
    }
    let scopes = match &settings.oauth {
        Some(oauth) => oauth
            .scopes(token)
            .await
            .map_err(|cause| Refusal::unchecked(format!("the authorization server: {cause}")))?,
        None => None,
    };
    let refuse = |status, reason, error| Refusal {
        token_error: Some(error),
        ..Refusal::new(status, reason)
    };
    let scopes = scopes.ok_or(refuse(
        StatusCode::UNAUTHORIZED,
        "The token is not valid here.",
        "invalid_token",
    ))?;
    let caller = registry
        .caller_with_scope(&scopes.split(' ').collect::<Vec<_>>())
        .map(str::to_owned);
    caller.ok_or(refuse(
        StatusCode::FORBIDDEN,
        "The token has no scope that a caller is mapped to.",
        "insufficient_scope",
    ))
}

/// A header that is sent twice counts as unreadable, as a proxy may have believed the other one.
fn single(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values
        .next()
        .filter(|_| values.next().is_none())
        .and_then(|value| str::from_utf8(value.as_bytes()).ok())
}
