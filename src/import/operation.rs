//! The HTTP requests that a document describes, in terms that both formats share.

use serde_json::Value;
use url::Url;

use super::error::{Omission, Reason};

/// Stands in for an address that the document leaves open. The `.invalid` domain never resolves.
pub const NO_ADDRESS: &str = "http://address.invalid";

/// What a format's reader found.
pub struct Service<'a> {
    pub title: &'a str,
    pub candidates: Vec<Candidate<'a>>,
}

/// An operation, or the reason why it cannot be a tool.
pub struct Candidate<'a> {
    /// The name that the document knows it by.
    pub label: String,
    pub operation: Result<Operation<'a>, Reason>,
}

impl<'a> Service<'a> {
    pub fn new(title: &'a str) -> Self {
        let candidates = Vec::new();
        Self { title, candidates }
    }

    pub fn add(&mut self, label: String, operation: Result<Operation<'a>, Reason>) {
        self.candidates.push(Candidate { label, operation });
    }
}

pub struct Operation<'a> {
    pub name: String,
    pub description: String,
    pub risk: Risk,
    pub server: Server,
    pub method: String,
    /// The path, with `{name}` for each input that goes there. It may end in a query.
    pub path: String,
    pub inputs: Vec<Input<'a>>,
    /// Headers that always have the same value.
    pub fixed_headers: Vec<(String, String)>,
    pub body: Option<Body<'a>>,
    /// The unit of the value that comes back.
    pub unit: Option<&'a str>,
    /// What the reader already knows that the tool will lack.
    pub omissions: Vec<Omission>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Risk {
    Read,
    Write,
    Dangerous,
}

impl Risk {
    pub fn of_method(method: &str) -> Self {
        match method {
            "GET" | "HEAD" | "OPTIONS" => Self::Read,
            "DELETE" => Self::Dangerous,
            _ => Self::Write,
        }
    }

    /// The word for it in a tool's definition.
    pub fn word(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Dangerous => "dangerous",
        }
    }
}

/// Where requests go, and with which credentials. Operations on equal servers share a device.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Server {
    pub url: Url,
    pub credentials: Vec<Credential>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Credential {
    Bearer,
    Basic,
    /// A secret in the header of this name.
    Header(String),
}

/// A value that a caller gives, outside the body.
pub struct Input<'a> {
    pub name: &'a str,
    pub location: Result<Location, Reason>,
    pub schema: &'a Value,
    pub required: bool,
    pub description: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    Path,
    /// In the query. A list repeats its name, unless a separator joins its items.
    Query {
        separator: Option<char>,
    },
    Header,
}

pub struct Body<'a> {
    pub schema: &'a Value,
    pub required: bool,
    /// The content type, where it is not plain `application/json`.
    pub content_type: Option<&'a str>,
}

pub fn is_json(content_type: &str) -> bool {
    let essence = content_type.split(';').next().unwrap_or_default();
    let essence = essence.trim().to_lowercase();
    essence == "application/json" || essence.ends_with("+json")
}

/// `reference` as an HTTP URL, starting from `base` if it is relative.
pub fn http_url(reference: &str, base: Option<&str>) -> Result<Url, Reason> {
    let base = Url::parse(NO_ADDRESS)?.join(base.unwrap_or_default())?;
    let url = base.join(reference)?;
    match url.scheme() {
        "http" | "https" if url.authority().contains('@') => Err(Reason::UserInAddress),
        "http" | "https" => Ok(url),
        other => Err(Reason::NotHttp(other.to_owned())),
    }
}

/// A piece of a path or an address.
pub enum TemplatePart<'a> {
    Literal(&'a str),
    /// What stands between `{` and `}`.
    Variable(&'a str),
}

pub fn split_template(template: &str) -> Result<Vec<TemplatePart<'_>>, Reason> {
    let mut pieces = template.split('{');
    let mut parts = vec![TemplatePart::Literal(pieces.next().unwrap_or_default())];
    for piece in pieces {
        let (variable, rest) = piece.split_once('}').ok_or(Reason::UnclosedVariable)?;
        parts.extend([
            TemplatePart::Variable(variable),
            TemplatePart::Literal(rest),
        ]);
    }
    Ok(parts)
}

/// The first of some alternatives that works, and else the most telling reason why none does.
/// It gives `None` if there are no alternatives.
pub fn first_usable<T>(
    attempts: impl Iterator<Item = Result<T, Reason>>,
) -> Option<Result<T, Reason>> {
    const MAX_ALTERNATIVES: usize = 64;

    let mut reasons = Vec::new();
    for attempt in attempts.take(MAX_ALTERNATIVES) {
        match attempt {
            Ok(usable) => return Some(Ok(usable)),
            Err(reason) => reasons.push(reason),
        }
    }

    // One for another protocol or encoding was never meant for us, so its reason says least.
    let rank = |reason: &Reason| match reason {
        Reason::NotHttp(_) => 2,
        Reason::Subprotocol(_) | Reason::ContentNotJson(_) => 1,
        _ => 0,
    };
    reasons.into_iter().min_by_key(rank).map(Err)
}
