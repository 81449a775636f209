//! Checks a token with the authorization server that issued it (RFC 7662), and tells clients where that is (RFC 9728).

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use url::{Host, Url, form_urlencoded};

use crate::config::{Field, HTTP, Secret};
use crate::system::http::exchange;
use crate::system::net::Dialer;
use crate::tools::Registry;

const KEYS: &[&str] = &[
    "resource",
    "issuer",
    "introspection_url",
    "client_id",
    "client_secret",
    "ca_file",
];
const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const TIMEOUT: Duration = Duration::from_secs(5);
/// Anybody can send us a token, and must not be able to flood the authorization server through us.
const CHECKS_AT_ONCE: usize = 4;
const MAX_REPLY_BYTES: usize = 1 << 20;

pub struct OAuth {
    /// Our own URL as written, which a token must name as its audience.
    resource: String,
    resource_url: Url,
    issuer: String,
    introspection_url: Url,
    client_id: String,
    client_secret: Secret,
    dialer: Dialer,
    checks: Semaphore,
}

impl OAuth {
    pub fn read(field: Field<'_>) -> Option<Self> {
        let table = field.table(KEYS)?;
        let url = |key| {
            table
                .need_at(key)
                .and_then(|field| Some((field.parse::<String>()?, read_protected_url(field)?)))
        };
        let (resource, issuer, introspection) =
            (url("resource"), url("issuer"), url("introspection_url"));
        let (client_id, client_secret) = (table.need("client_id"), table.need("client_secret"));
        let (resource, resource_url) = resource?;
        Some(Self {
            resource,
            resource_url,
            issuer: issuer?.0,
            introspection_url: introspection?.1,
            client_id: client_id?,
            client_secret: client_secret?,
            dialer: Dialer::new(table.get("ca_file")),
            checks: Semaphore::new(CHECKS_AT_ONCE),
        })
    }

    pub fn host(&self) -> Option<Host> {
        self.resource_url.host().map(|host| host.to_owned())
    }

    pub fn metadata_url(&self) -> String {
        format!(
            "{}{METADATA_PATH}{}",
            self.resource_url.origin().ascii_serialization(),
            self.resource_path()
        )
    }

    pub fn is_metadata_path(&self, path: &str) -> bool {
        path.strip_prefix(METADATA_PATH)
            .is_some_and(|rest| rest.is_empty() || rest == self.resource_path())
    }

    fn resource_path(&self) -> &str {
        self.resource_url.path().trim_end_matches('/')
    }

    pub fn metadata(&self, registry: &Registry) -> Value {
        let scopes: Vec<&str> = registry
            .callers
            .values()
            .filter_map(|caller| caller.scope.as_deref())
            .collect();
        json!({
            "resource": self.resource,
            "authorization_servers": [self.issuer],
            "scopes_supported": scopes,
            "bearer_methods_supported": ["header"],
        })
    }

    /// The token's scopes, or `None` if it is not good for us now. Nothing is cached, so a revoked token stops at once.
    pub async fn scopes(&self, token: &str) -> Result<Option<String>, String> {
        let claims = tokio::time::timeout(TIMEOUT, self.introspect(token)).await;
        let claims = claims.map_err(|_| "it did not answer in time")??;
        let active = claims["active"]
            .as_bool()
            .ok_or("its reply has no `active`")?;
        let audiences = claims["aud"]
            .as_array()
            .map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        let is_for_us = audiences.iter().any(|audience| *audience == self.resource);
        let has_expired = claims["exp"]
            .as_f64()
            .is_some_and(|end| end <= jiff::Timestamp::now().as_second() as f64);
        Ok((active && is_for_us && !has_expired)
            .then(|| claims["scope"].as_str().unwrap_or_default().to_owned()))
    }

    async fn introspect(&self, token: &str) -> Result<Value, String> {
        let _turn = self.checks.acquire().await;
        let encode =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let credentials = format!(
            "{}:{}",
            encode(&self.client_id),
            encode(&self.client_secret.fetch().await?)
        );
        let authorization =
            HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(credentials)));
        let headers = HeaderMap::from_iter([
            (
                AUTHORIZATION,
                authorization.map_err(|error| error.to_string())?,
            ),
            (
                CONTENT_TYPE,
                HeaderValue::from_static("application/x-www-form-urlencoded"),
            ),
            (ACCEPT, HeaderValue::from_static("application/json")),
        ]);
        let body = format!("token={}&token_type_hint=access_token", encode(token)).into();
        let connection = self
            .dialer
            .connect(&self.introspection_url)
            .await
            .map_err(|error| error.to_string())?;
        let reply = exchange(
            connection,
            Method::POST,
            &self.introspection_url,
            headers,
            body,
            MAX_REPLY_BYTES,
        )
        .await;
        let reply = reply.map_err(|error| error.to_string())?;
        if reply.status != StatusCode::OK {
            return Err(format!("it answered {}", reply.status));
        }
        serde_json::from_slice(&reply.body).map_err(|_| "its reply is not JSON".into())
    }
}

/// Whoever can read or change this traffic can become any caller.
fn read_protected_url(field: Field<'_>) -> Option<Url> {
    let url = field.url(HTTP)?;
    let is_protected = url.scheme() == "https"
        || url
            .host()
            .is_some_and(|host| super::guard::is_loopback(&host.to_owned()));
    if is_protected {
        Some(url)
    } else {
        field.expected("an https:// URL, unless it is on this machine")
    }
}
