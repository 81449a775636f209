//! Makes a request of a step, in such a way that what a caller supplies stays data.

use hyper::Method;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};
use url::Url;

use super::keys::{JSON, METHOD, PATH, QUERY, SAFE, STEP_HEADERS};
use crate::config::{Fragment, as_text};
use crate::devices::{Code, Failure, Step};

/// Everything but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// What one step asks of the server.
pub struct Request {
    pub method: Method,
    pub url: Url,
    /// The step's own headers, which go before the device's.
    pub headers: HeaderMap,
    pub json: Option<Value>,
    /// Whether it is known to change nothing.
    pub is_safe: bool,
}

impl Request {
    pub fn of(step: &Step<'_>, base: &Url) -> Result<Self, Failure> {
        let json = step.get(JSON)?;
        let method = match step.get::<String>(METHOD)? {
            Some(name) => name.trim().to_uppercase().parse().unwrap_or_default(),
            None if step.template(JSON).is_some() => Method::POST,
            None => Method::GET,
        };
        // Many relays switch on a GET, so the method alone does not show that it is harmless.
        let is_safe_by_default = method.is_safe() && step.effect.is_of_reading();

        Ok(Self {
            method,
            is_safe: step.get(SAFE)?.unwrap_or(is_safe_by_default),
            url: url(step, base)?,
            headers: headers(step)?,
            json,
        })
    }
}

fn url(step: &Step<'_>, base: &Url) -> Result<Url, Failure> {
    let mut url = base.clone();
    if let Some(path) = step.template(PATH) {
        let fragments = path.fragments(step.scope).map_err(Failure::in_definition)?;
        append_path(&mut url, encode_path(&fragments)?.trim());
    }

    for (name, value) in &members(step, QUERY.name)? {
        let items = value.as_array().map(Vec::as_slice);
        for item in items.unwrap_or(std::slice::from_ref(value)) {
            url.query_pairs_mut().append_pair(name, &as_text(item));
        }
    }
    Ok(url)
}

/// Adds an encoded path to that of `url`, and any query in it to the query of `url`.
fn append_path(url: &mut Url, encoded: &str) {
    let (path, query) = encoded.split_once('?').unwrap_or((encoded, ""));
    let folder = url.path().trim_end_matches('/');
    url.set_path(&format!("{folder}/{}", path.trim_start_matches('/')));

    if !query.is_empty() {
        let joined = match url.query() {
            Some(first) => format!("{first}&{query}"),
            None => query.to_owned(),
        };
        url.set_query(Some(&joined));
    }
}

/// Escapes each computed piece, so that it can neither add to the path nor climb out of it.
fn encode_path(fragments: &[Fragment<'_>]) -> Result<String, Failure> {
    let mut encoded = String::new();
    for fragment in fragments {
        let text = fragment.text();
        let is_in_query = encoded.contains('?');
        match fragment {
            Fragment::Written(_) => encoded += &text,
            Fragment::Computed(_) if !is_in_query && matches!(&*text, "" | "." | "..") => {
                let error = r#"An argument that names something may not be empty, "." or ".."."#;
                return Err(Code::InvalidArguments.because(error));
            }
            Fragment::Computed(_) => encoded.extend(utf8_percent_encode(&text, ESCAPED)),
        }
    }
    Ok(encoded)
}

fn headers(step: &Step<'_>) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    for (name, value) in members(step, STEP_HEADERS.name)? {
        let (Ok(header), Ok(value)) = (
            HeaderName::try_from(&name),
            HeaderValue::from_bytes(as_text(&value).as_bytes()),
        ) else {
            return Err(Code::InvalidArguments.because(format!(
                "The text for {name} may not hold a line break or a control character."
            )));
        };
        headers.append(header, value);
    }
    Ok(headers)
}

/// The members of a verb whose value is a table, without those that are null.
fn members(step: &Step<'_>, verb: &str) -> Result<Map<String, Value>, Failure> {
    match step.get(verb)? {
        Some(Value::Object(mut members)) => {
            members.retain(|_, value| !value.is_null());
            Ok(members)
        }
        Some(_) => Err(Code::Failed.because(format!("`{verb}` must be a table."))),
        None => Ok(Map::new()),
    }
}
