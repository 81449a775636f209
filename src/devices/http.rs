//! `kind = "http"`: a platform's or a device's own API. One step is one request, which is never repeated.

use std::sync::Arc;
use std::time::Duration;

use hyper::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT,
};
use hyper::{Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;
use wildmatch::WildMatch;

use super::{
    Code, Declaration, Driver, Failure, Kind, MAX_VALUE_BYTES, Pending, Step, log_simulated,
};
use crate::config::{
    Field, Fragment, HTTP, Secret, Table, as_text, conceal, excerpt, format_duration, names_secret,
};
use crate::system::http::{HttpError, Reply, exchange};
use crate::system::net::{ConnectError, Connection, Dialer};

pub const KIND: Kind = Kind {
    name: "http",
    settings: &[
        "url",
        "token",
        "headers",
        "ca_file",
        "concurrency",
        "connect_timeout",
    ],
    verbs: &["method", "path", "query", "headers", "json", "safe"],
    build,
};

const METHODS: &[(&str, ())] = &[
    ("GET", ()),
    ("HEAD", ()),
    ("POST", ()),
    ("PUT", ()),
    ("PATCH", ()),
    ("DELETE", ()),
    ("OPTIONS", ()),
];
/// Headers that say where a request goes and where it ends.
const FRAMING_HEADERS: &[&str] = &[
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
];
const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// Under a call's usual deadline, so that a host that swallows packets is `offline` and not a timeout.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let settings = declaration.settings;
    let headers = settings
        .fields_of("headers")
        .filter_map(|field| Some((header_name(field)?, field.parse()?)))
        .collect();
    let replies = declaration
        .twin()
        .and_then(Field::open_table)
        .into_iter()
        .flat_map(Table::fields);
    let replies = replies
        .map(|reply| (WildMatch::new(reply.key), reply.node.to_json()))
        .collect();
    Some(Arc::new(Http {
        name: declaration.name.to_owned(),
        token: settings.get("token"),
        headers,
        dialer: Dialer::new(settings.get("ca_file")),
        connect_timeout: settings.get("connect_timeout").unwrap_or(CONNECT_TIMEOUT),
        concurrency: declaration.concurrency(),
        twin: declaration.simulated.then_some(replies),
        base: read_base(settings.need_at("url")?.fixed()?)?,
    }))
}

fn read_base(field: Field<'_>) -> Option<Url> {
    match field.url(HTTP)? {
        url if url.authority().contains('@') => {
            field.expected("without a user and password; use `token` or `headers`")
        }
        url => Some(url),
    }
}

fn header_name(field: Field<'_>) -> Option<HeaderName> {
    let name = HeaderName::try_from(field.key)
        .ok()
        .filter(|name| !FRAMING_HEADERS.contains(&name.as_str()));
    if name.is_none() {
        field.error(format!("`{}` is not a header that can be set", field.key));
    }
    name
}

struct Http {
    name: String,
    base: Url,
    token: Option<Secret>,
    headers: Vec<(HeaderName, Secret)>,
    dialer: Dialer,
    connect_timeout: Duration,
    concurrency: usize,
    /// Simulated replies, each for the requests whose `METHOD /path` matches.
    twin: Option<Vec<(WildMatch, Value)>>,
}

impl Driver for Http {
    fn check(&self, step: Table<'_>) {
        step.at("method")
            .and_then(Field::fixed)
            .and_then(|method| method.choice(METHODS));
        step.at("path").and_then(Field::parse::<String>);
        step.at("query")
            .filter(|query| query.is_literal())
            .and_then(Field::open_table);
        step.fields_of("headers")
            .for_each(|header| drop(header_name(header)));
        step.flag("safe");
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let (device, json) = (step.device, step.get::<Value>("json")?);
            let method = match step.get::<String>("method")? {
                Some(name) => name.trim().to_uppercase().parse().unwrap_or_default(),
                None if step.template("json").is_some() => Method::POST,
                None => Method::GET,
            };
            // Many relays switch on a GET, so the method alone does not show that a request is harmless.
            let safe = step
                .get("safe")?
                .unwrap_or(method.is_safe() && step.effect.is_of_reading());
            let (url, own_headers) = (self.url(&step)?, step_headers(&step)?);
            if let Some(replies) = &self.twin {
                let request = format!("{method} {}", url.path());
                if !safe {
                    step.effect.begin()?;
                    log_simulated(device, format_args!("{request}"));
                }
                let reply = replies
                    .iter()
                    .find(|(pattern, _)| pattern.matches(&request));
                return Ok(reply.map_or_else(
                    || Value::Object(Default::default()),
                    |(_, reply)| reply.clone(),
                ));
            }

            let headers = self.headers(json.is_some()).await;
            let mut headers = headers.map_err(|cause| {
                Code::Failed.because(format!("{device} cannot be used: {cause}."))
            })?;
            headers.extend(own_headers);
            let connection = self.connect(device, &url).await?;
            if !safe {
                step.effect.begin()?;
            }
            let body = json.map(|json| json.to_string()).unwrap_or_default().into();
            let reply = exchange(connection, method, &url, headers, body, MAX_VALUE_BYTES).await;
            let reply = reply.map_err(|error| match error {
                HttpError::TooLarge(_) => Failure::too_large(device),
                HttpError::Broken(cause) => {
                    Code::Failed.because(format!("{device} gave no complete answer: {cause}."))
                }
            })?;
            if reply.status.is_client_error() && !safe {
                step.effect.retract();
            }
            value(device, &reply)
        })
    }

    /// It only connects, as no request is known to be harmless.
    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async {
            if self.twin.is_some() {
                Ok(())
            } else {
                self.connect(&self.name, &self.base).await.map(drop)
            }
        })
    }

    fn concurrency(&self) -> usize {
        self.concurrency
    }
}

impl Http {
    fn url(&self, step: &Step<'_>) -> Result<Url, Failure> {
        let mut url = self.base.clone();
        if let Some(path) = step.template("path") {
            let written =
                encode_path(&path.fragments(step.scope).map_err(Failure::in_definition)?)?;
            let (path, query) = written
                .trim()
                .split_once('?')
                .unwrap_or((written.trim(), ""));
            url.set_path(&format!(
                "{}/{}",
                self.base.path().trim_end_matches('/'),
                path.trim_start_matches('/')
            ));
            if !query.is_empty() {
                url.set_query(Some(
                    &self
                        .base
                        .query()
                        .into_iter()
                        .chain([query])
                        .collect::<Vec<_>>()
                        .join("&"),
                ));
            }
        }
        for (name, value) in &members(step, "query")? {
            for item in value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
            {
                url.query_pairs_mut().append_pair(name, &as_text(item));
            }
        }
        Ok(url)
    }

    async fn headers(&self, has_json: bool) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        headers.insert(
            USER_AGENT,
            HeaderValue::from_static(concat!("speakerd/", env!("CARGO_PKG_VERSION"))),
        );
        headers.insert(
            ACCEPT,
            HeaderValue::from_static("application/json, */*;q=0.5"),
        );
        headers.extend(
            has_json.then_some((CONTENT_TYPE, HeaderValue::from_static("application/json"))),
        );
        let unfit = |name: &HeaderName| format!("the value for {name} does not fit in a header");
        if let Some(token) = &self.token {
            let value = format!("Bearer {}", token.fetch().await?);
            headers.insert(
                AUTHORIZATION,
                value.try_into().map_err(|_| unfit(&AUTHORIZATION))?,
            );
        }
        for (name, source) in &self.headers {
            let value = match source {
                // Reading it as a secret would blank out a value such as `application/json` in every message.
                Secret::Text(text) if !names_secret(name.as_str()) => text.trim().to_owned(),
                // A peer may echo the credential without the scheme before it.
                secret => secret
                    .fetch()
                    .await
                    .inspect(|value| value.split(' ').skip(1).for_each(conceal))?,
            };
            headers.insert(name, value.try_into().map_err(|_| unfit(name))?);
        }
        Ok(headers)
    }

    async fn connect(&self, device: &str, url: &Url) -> Result<Box<dyn Connection>, Failure> {
        let offline = |cause: &str| Code::Offline.because(format!("{device} is offline: {cause}."));
        match tokio::time::timeout(self.connect_timeout, self.dialer.connect(url)).await {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(ConnectError::Unreachable(cause))) => Err(offline(&cause)),
            Ok(Err(other)) => {
                Err(Code::Failed.because(format!("{device} cannot be used: {other}.")))
            }
            Err(_) => Err(offline(&format!(
                "no connection within {}",
                format_duration(self.connect_timeout)
            ))),
        }
    }
}

/// Makes each computed piece one segment, which can neither add to the path nor climb out of it.
fn encode_path(fragments: &[Fragment<'_>]) -> Result<String, Failure> {
    let encode = |fragment: &Fragment<'_>| match (fragment, &*fragment.text()) {
        (Fragment::Written(_), text) => Ok(text.to_owned()),
        (Fragment::Computed(_), "" | "." | "..") => Err(Code::InvalidArguments
            .because("An argument that names something may not be empty, \".\" or \"..\".")),
        (Fragment::Computed(_), text) => {
            Ok(utf8_percent_encode(text, ALL_BUT_UNRESERVED).to_string())
        }
    };
    fragments.iter().map(encode).collect()
}

/// The members of a table verb, without those that are null.
fn members(step: &Step<'_>, verb: &str) -> Result<Vec<(String, Value)>, Failure> {
    match step.get(verb)? {
        Some(Value::Object(members)) => Ok(members
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .collect()),
        Some(_) => Err(Failure::in_definition(format!("`{verb}` must be a table"))),
        None => Ok(Vec::new()),
    }
}

fn step_headers(step: &Step<'_>) -> Result<HeaderMap, Failure> {
    let header = |(name, value): (String, Value)| {
        let header = HeaderName::try_from(&name)
            .ok()
            .zip(HeaderValue::try_from(&*as_text(&value)).ok());
        header.ok_or_else(|| {
            Code::InvalidArguments.because(format!(
                "The text for {name} may not hold a line break or a control character."
            ))
        })
    };
    members(step, "headers")?.into_iter().map(header).collect()
}

fn value(device: &str, reply: &Reply) -> Result<Value, Failure> {
    let text = String::from_utf8_lossy(&reply.body);
    let text = text.trim_start_matches('\u{feff}').trim();
    let code = match reply.status {
        status if status.is_success() && reply.is_json && !text.is_empty() => {
            let parsed = serde_json::from_slice(
                reply
                    .body
                    .strip_prefix("\u{feff}".as_bytes())
                    .unwrap_or(&reply.body),
            );
            let cause = |error| {
                format!(
                    "{device} answered with JSON that is broken, not UTF-8 or nested to the limit of 128: {error}."
                )
            };
            return parsed.map_err(|error| Code::Failed.because(cause(error)));
        }
        status if status.is_success() => return Ok(text.parse().unwrap_or_else(|_| text.into())),
        StatusCode::FORBIDDEN => Code::Denied,
        StatusCode::TOO_MANY_REQUESTS => Code::RateLimited,
        StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE => Code::Offline,
        StatusCode::GATEWAY_TIMEOUT => Code::Timeout,
        _ => Code::Failed,
    };
    let advice = if reply.status.is_redirection() {
        ", and redirects are not followed"
    } else {
        ""
    };
    Err(code.because(
        format!(
            "{device} answered {}{advice}. {}",
            reply.status,
            excerpt(text)
        )
        .trim_end(),
    ))
}
