//! One HTTP request that a document describes, in terms that both formats share.

use serde_json::Value;
use url::Url;

/// Stands in for an address that the document leaves open. The `.invalid` domain never resolves.
pub const NO_ADDRESS: &str = "http://address.invalid";

pub struct Operation<'a> {
    pub name: String,
    pub description: String,
    pub risk: &'static str,
    pub service: Service,
    pub method: String,
    /// With `{name}` for each input that goes there. It may end in a query.
    pub path: String,
    pub inputs: Vec<Input<'a>>,
    pub body: Option<Body<'a>>,
    /// Of the value that comes back.
    pub unit: Option<&'a str>,
}

/// Operations on equal services share a device.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Service {
    pub url: Url,
    pub credentials: Vec<Credential>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Credential {
    Bearer,
    Basic,
    Header(String),
}

pub struct Input<'a> {
    pub name: &'a str,
    pub place: Place,
    pub schema: &'a Value,
    pub required: bool,
    pub description: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Path,
    /// A list repeats its name, unless a separator joins its items.
    Query {
        separator: Option<char>,
    },
    Header,
    /// With what keeps us from sending it.
    Unsupported(&'static str),
}

pub struct Body<'a> {
    pub schema: &'a Value,
    pub required: bool,
    /// Where it is not plain `application/json`.
    pub content_type: Option<&'a str>,
}

pub fn risk_of_method(method: &str) -> &'static str {
    match method {
        "GET" | "HEAD" | "OPTIONS" => "read",
        "DELETE" => "dangerous",
        _ => "write",
    }
}

pub fn is_json(content_type: &str) -> bool {
    let essence = content_type
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    essence == "application/json" || essence.ends_with("+json")
}

/// `reference` as an HTTP URL, starting from `base` if it is relative.
pub fn locate(reference: &str, base: Option<&str>) -> Result<Url, String> {
    let base = Url::parse(NO_ADDRESS).and_then(|nowhere| nowhere.join(base.unwrap_or_default()));
    let url = base
        .and_then(|base| base.join(reference))
        .map_err(|error| format!("its address is no URL: {error}"))?;
    match url.scheme() {
        "http" | "https" if url.authority().contains('@') => {
            Err("its address holds a user or a password".into())
        }
        "http" | "https" => Ok(url),
        other => Err(format!("it uses {other}, not HTTP")),
    }
}
