//! OAuth: asks the authorization server about a token (RFC 7662), and tells clients where that
//! server is (RFC 9728).

use std::time::Duration;

use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use url::{Host, Url, form_urlencoded};

use super::client::AccessToken;
use crate::config::json::{parse_bounded, text};
use crate::config::{Field, HTTP, Key, Secret, SecretError, Table, Type, keys};
use crate::system::http::{HttpError, exchange};
use crate::system::net::{ConnectError, Credentials, Dialer, Proxy, is_loopback};
use crate::tools::Registry;

keys! {
    pub const KEYS;
    /// This speaker's public URL. A token must name it as its audience.
    RESOURCE = Key::new("resource", Type::Text).required();
    /// The URL of the authorization server, where clients get their tokens.
    ISSUER = Key::new("issuer", Type::Text).required();
    /// The URL at which the speaker checks each token.
    INTROSPECTION_URL = Key::new("introspection_url", Type::Text).required();
    /// The speaker's own client id at the authorization server.
    CLIENT_ID = Key::new("client_id", Type::Text).required();
    /// The speaker's own client secret there. It is sent by HTTP Basic.
    CLIENT_SECRET = Key::new("client_secret", Type::Secret).required();
    /// A PEM file with more certificates to trust: a private root, or that server's own.
    CA_FILE = Key::new("ca_file", Type::Text);
}

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_RESPONSE_BYTES: usize = 1 << 20;

/// Anybody can send us a token, and must not be able to flood the authorization server that way.
const MAX_CHECKS_AT_ONCE: usize = 4;

/// Why the authorization server did not say whether a token is valid.
#[derive(Debug, thiserror::Error)]
pub enum IntrospectionError {
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("it did not answer in time")]
    Timeout,
    #[error("it answered {0}")]
    Status(StatusCode),
    #[error("its reply is not JSON")]
    NotJson,
    #[error("its reply has no `active`")]
    NoActive,
}

/// A valid access token, and what it allows.
pub struct Grant {
    pub token: AccessToken,
    /// Separated by spaces.
    pub scopes: String,
}

/// A URL, with its text as written. OAuth compares URLs as texts.
struct WrittenUrl {
    text: String,
    url: Url,
}

/// The `[mcp.oauth]` table.
pub struct OAuth {
    resource: WrittenUrl,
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
        let resource = read_protected_url(table, RESOURCE);
        let issuer = read_protected_url(table, ISSUER);
        let introspection = read_protected_url(table, INTROSPECTION_URL);
        let client_id = table.require(CLIENT_ID);
        let client_secret = table.require(CLIENT_SECRET);
        let dialer = Dialer::new(table.get(CA_FILE));

        // A URL on this machine may be plain HTTP, so it must not leave it for a proxy.
        let introspection_url = introspection?.url;
        let proxy = is_local(&introspection_url).then_some(Proxy::Direct);
        Some(Self {
            resource: resource?,
            issuer: issuer?.text,
            introspection_url,
            client_id: client_id?,
            client_secret: client_secret?,
            dialer: dialer.with_proxy(proxy),
            checks: Semaphore::new(MAX_CHECKS_AT_ONCE),
        })
    }

    /// The host of our public URL.
    pub fn host(&self) -> Option<Host> {
        self.resource.url.host().map(|host| host.to_owned())
    }

    pub fn is_metadata_path(&self, path: &str) -> bool {
        path.strip_prefix(METADATA_PATH)
            .is_some_and(|rest| rest.is_empty() || rest == self.resource_path())
    }

    fn resource_path(&self) -> &str {
        self.resource.url.path().trim_end_matches('/')
    }

    /// The document that tells a client where to get a token.
    pub fn metadata(&self, registry: &Registry) -> Value {
        json!({
            "resource": self.resource.text,
            "authorization_servers": [self.issuer],
            "scopes_supported": scopes(registry),
            "bearer_methods_supported": ["header"],
        })
    }

    /// What OAuth adds to `WWW-Authenticate`: the scopes to ask for, and the metadata's URL.
    pub fn challenge_parameters(&self, registry: &Registry) -> String {
        // RFC 6749, section 3.3, allows no other characters in a scope.
        let is_allowed = |byte: u8| byte.is_ascii_graphic() && byte != b'"' && byte != b'\\';
        let mut scopes = scopes(registry);
        scopes.retain(|scope| scope.bytes().all(is_allowed));

        let mut parameters = String::new();
        if !scopes.is_empty() {
            parameters = format!(r#", scope="{}""#, scopes.join(" "));
        }
        let origin = self.resource.url.origin().ascii_serialization();
        let path = self.resource_path();
        parameters + &format!(r#", resource_metadata="{origin}{METADATA_PATH}{path}""#)
    }

    /// What `token` allows, or `None` if it is not an access token that is good for us now.
    ///
    /// Nothing is cached, so a revoked token stops at once.
    pub async fn check(&self, token: &str) -> Result<Option<Grant>, IntrospectionError> {
        let claims = timeout(CHECK_TIMEOUT, self.introspect(token)).await;
        let claims = claims.map_err(|_| IntrospectionError::Timeout)??;
        let is_active = claims["active"]
            .as_bool()
            .ok_or(IntrospectionError::NoActive)?;

        let token = AccessToken {
            text: token.into(),
            expires_at: claims["exp"].as_f64().map(|seconds| seconds as i64),
        };
        let is_good = is_active
            && is_access_token(&claims)
            && has_audience(&claims, &self.resource.text)
            && !token.has_expired();
        let scopes = text(&claims["scope"]).to_owned();
        Ok(is_good.then_some(Grant { token, scopes }))
    }

    /// The claims that the authorization server has about `token`.
    async fn introspect(&self, token: &str) -> Result<Value, IntrospectionError> {
        let _permit = self.checks.acquire().await;
        let headers = self.introspection_headers().await?;
        let body = format!("token={}&token_type_hint=access_token", form_encode(token));

        let url = &self.introspection_url;
        let connection = self.dialer.connect(url).await?;
        let limit = MAX_RESPONSE_BYTES;
        let response = exchange(connection, Method::POST, url, headers, body.into(), limit).await?;
        if response.status != StatusCode::OK {
            return Err(IntrospectionError::Status(response.status));
        }

        let text = response.text().map_err(|_| IntrospectionError::NotJson)?;
        parse_bounded(text.as_bytes()).map_err(|_| IntrospectionError::NotJson)
    }

    async fn introspection_headers(&self) -> Result<HeaderMap, IntrospectionError> {
        const FORM: &str = "application/x-www-form-urlencoded";

        let secret = self.client_secret.fetch().await?;
        // RFC 6749, section 2.3.1, has both encoded before HTTP Basic encodes them again.
        let credentials = Credentials {
            user: form_encode(&self.client_id).into(),
            password: form_encode(&secret).into(),
        };

        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(FORM));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        if let Some(authorization) = credentials.to_header() {
            headers.insert(AUTHORIZATION, authorization);
        }
        Ok(headers)
    }
}

/// The scopes that callers are mapped to.
fn scopes(registry: &Registry) -> Vec<&str> {
    let callers = registry.callers.values();
    callers
        .filter_map(|caller| caller.scope.as_deref())
        .collect()
}

fn has_audience(claims: &Value, resource: &str) -> bool {
    match &claims["aud"] {
        Value::Array(audiences) => audiences.iter().any(|audience| audience == resource),
        audience => audience == resource,
    }
}

/// Whether nothing in the claims marks the token as a refresh token or an ID token.
///
/// A server may call those active too, and RFC 7662 has no member that tells them apart. Ory
/// Hydra uses `token_use`, Keycloak `typ`, and others `token_type`.
fn is_access_token(claims: &Value) -> bool {
    ["token_use", "token_type", "typ"].iter().all(|member| {
        let kind = text(&claims[member]).to_lowercase();
        !kind.contains("refresh") && !["offline", "id", "id_token"].contains(&kind.as_str())
    })
}

fn form_encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn is_local(url: &Url) -> bool {
    url.host().is_some_and(|host| is_loopback(&host.to_owned()))
}

/// Reads a URL that has TLS or is on this machine.
///
/// Whoever can read or change the traffic to it can become any caller.
fn read_protected_url(table: Table<'_>, key: Key) -> Option<WrittenUrl> {
    let field = table.require_field(key)?;
    let url = field.url(HTTP)?;
    if url.scheme() != "https" && !is_local(&url) {
        return field.expected("an https:// URL, unless it is on this machine");
    }
    Some(WrittenUrl {
        text: field.parse()?,
        url,
    })
}
