//! Reads OpenAPI 3.

mod inputs;
mod security;

use serde_json::Value;
use url::Url;

use super::documents::Documents;
use super::error::{ImportError, Omission, Reason};
use super::operation::{
    Body, Operation, Risk, Server, Service, TemplatePart, first_usable, http_url, is_json,
    split_template,
};
use super::syntax::items;
use super::text::sentences;
use crate::config::as_text;
use crate::config::json::{members, text};

const METHODS: &[&str] = &["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const UNSUPPORTED_METHODS: &[&str] = &["TRACE", "QUERY"];
/// Content types under which a body is sent as plain JSON.
const PLAIN_JSON_TYPES: [&str; 3] = ["application/json", "application/*", "*/*"];
const MAX_ADDRESS_BYTES: usize = 8192;

pub fn read<'a>(documents: &'a Documents, url: Option<&Url>) -> Result<Service<'a>, ImportError> {
    let root = documents.root();
    if !as_text(&root["openapi"]).trim().starts_with('3') {
        return Err(ImportError::OpenApiVersion);
    }

    let mut service = Service::new(text(&root["info"]["title"]));
    // Documents that are split into files often put a reference here, although OpenAPI has none.
    match documents.resolve(&root["paths"]) {
        Ok(paths) => {
            for (path, item) in members(paths).filter(|(path, _)| !path.starts_with("x-")) {
                add_path(&mut service, documents, path, item, url);
            }
        }
        Err(reason) => service.add("paths".into(), Err(reason)),
    }
    for (name, _) in members(&root["webhooks"]) {
        service.add(format!("webhook {name}"), Err(Reason::Incoming));
    }
    Ok(service)
}

fn add_path<'a>(
    service: &mut Service<'a>,
    documents: &'a Documents,
    path: &str,
    item: &'a Value,
    url: Option<&Url>,
) {
    // A path may have members beside its reference, and both count.
    let mut levels = vec![item];
    if item["$ref"].is_string() {
        match documents.resolve(item) {
            Ok(target) => levels.push(target),
            Err(reason) => service.add(path.to_owned(), Err(reason)),
        }
    }

    for (key, own) in levels.iter().flat_map(|level| members(level)) {
        let method = key.to_uppercase();
        let label = format!("{method} {path}");
        if METHODS.contains(&method.as_str()) {
            let source = OperationSource::new(documents, &levels, own);
            service.add(
                label,
                source.and_then(|source| source.read(method, path, url)),
            );
        } else if UNSUPPORTED_METHODS.contains(&method.as_str()) {
            service.add(label, Err(Reason::Method));
        } else if key == "additionalOperations" {
            for (method, _) in members(own) {
                service.add(format!("{method} {path}"), Err(Reason::Method));
            }
        }
    }
}

/// An operation, within its path, within its document.
struct OperationSource<'a> {
    documents: &'a Documents,
    own: &'a Value,
    /// The operation, and then its path. What an earlier one says takes precedence.
    levels: Vec<&'a Value>,
}

impl<'a> OperationSource<'a> {
    fn new(documents: &'a Documents, path: &[&'a Value], own: &'a Value) -> Result<Self, Reason> {
        let own = documents.resolve(own)?;
        let levels = [&[own], path].concat();
        Ok(Self {
            documents,
            own,
            levels,
        })
    }

    fn read(&self, method: String, path: &str, url: Option<&Url>) -> Result<Operation<'a>, Reason> {
        if self.own["deprecated"] == true {
            return Err(Reason::Deprecated);
        }
        let mut omissions = Vec::new();
        if members(&self.own["callbacks"]).next().is_some() {
            omissions.push(Omission::Callbacks);
        }

        let request = format!("{method} {path}");
        let id = self.own["operationId"].as_str();
        // Documents add a fragment to tell two operations on one path apart. It is never sent.
        let path = path.split('#').next().unwrap_or_default();
        Ok(Operation {
            name: id.map_or_else(|| request.to_lowercase(), str::to_owned),
            description: self.description().unwrap_or(request),
            risk: Risk::of_method(&method),
            server: Server {
                url: self.address(url)?,
                credentials: security::credentials(self.documents, self.own, &mut omissions)?,
            },
            method,
            path: path.to_owned(),
            inputs: inputs::read(self.documents, &self.levels, &mut omissions)?,
            fixed_headers: Vec::new(),
            body: self.body()?,
            unit: None,
            omissions,
        })
    }

    fn description(&self) -> Option<String> {
        let describe = |level: &&Value| {
            let words = [&level["summary"], &level["description"]].map(text);
            (words != ["", ""]).then(|| sentences(&words))
        };
        self.levels.iter().find_map(describe)
    }

    /// The address that was given, or else the first server that speaks HTTP.
    fn address(&self, given: Option<&Url>) -> Result<Url, Reason> {
        if let Some(url) = given {
            return http_url(url.as_str(), None);
        }
        let levels = self.levels.iter().copied().chain([self.documents.root()]);
        let mut lists = levels.map(|level| items(&level["servers"]));
        let servers = lists
            .find(|servers| !servers.is_empty())
            .unwrap_or_default();
        first_usable(servers.iter().map(server_url)).unwrap_or_else(|| http_url("", None))
    }

    fn body(&self) -> Result<Option<Body<'a>>, Reason> {
        let body = self.documents.resolve(&self.own["requestBody"])?;
        let contents = &body["content"];
        let Some((first_type, _)) = members(contents).next() else {
            return Ok(None);
        };

        let special = members(contents).find(|(content_type, _)| is_json(content_type));
        let plain = PLAIN_JSON_TYPES.iter().find_map(|name| contents.get(name));
        let (content_type, content) = match (special, plain) {
            (Some((name, content)), _) if contents.get("application/json").is_none() => {
                (Some(name.as_str()), content)
            }
            (_, Some(content)) => (None, content),
            _ => return Err(Reason::BodyNotJson(first_type.clone())),
        };
        Ok(Some(Body {
            schema: &self.documents.resolve(content)?["schema"],
            required: body["required"] == true,
            content_type,
        }))
    }
}

/// A server's address, with each variable at its default.
fn server_url(server: &Value) -> Result<Url, Reason> {
    let mut address = String::new();
    for part in split_template(text(&server["url"])).map_err(|_| Reason::OpenAddress)? {
        match part {
            TemplatePart::Literal(literal) => address += literal,
            TemplatePart::Variable(name) => match &server["variables"][name]["default"] {
                Value::Null => return Err(Reason::OpenAddress),
                default => address += &as_text(default),
            },
        }
        if address.len() > MAX_ADDRESS_BYTES {
            return Err(url::ParseError::Overflow.into());
        }
    }
    http_url(&address, None)
}
