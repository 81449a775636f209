//! Reads a W3C Thing Description, 1.0 or 1.1.

use serde_json::Value;
use url::{Position, Url};

use super::operation::{
    Body, Credential, Input, Operation, Place, Service, is_json, locate, risk_of_method,
};
use super::tool::sentences;
use super::{Description, identifier, items};
use crate::config::json::{members, text};

const CONTEXTS: &[&str] = &[
    "www.w3.org/2019/wot/td/v1",
    "www.w3.org/2022/wot/td/v1.1",
    "www.w3.org/ns/td",
];
/// Schemes may combine other schemes.
const MAX_SCHEMES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Op {
    Read,
    Write,
    Invoke,
}

impl Op {
    fn name(self) -> &'static str {
        match self {
            Self::Read => "readproperty",
            Self::Write => "writeproperty",
            Self::Invoke => "invokeaction",
        }
    }

    fn default_method(self) -> &'static str {
        match self {
            Self::Read => "GET",
            Self::Write => "PUT",
            Self::Invoke => "POST",
        }
    }
}

pub fn is_description(document: &Value) -> bool {
    items(&document["@context"])
        .iter()
        .any(|context| CONTEXTS.iter().any(|known| text(context).contains(known)))
}

pub fn read<'a>(thing: &'a Value, url: Option<&Url>) -> Result<Description<'a>, String> {
    if items(&thing["@type"])
        .iter()
        .any(|kind| kind == "tm:ThingModel")
    {
        return Err("is a Thing Model, which has no addresses; import a Thing Description that was made from it".into());
    }
    let mut operations = Vec::new();
    let mut add = |label: String, name, own, op| {
        operations.push((
            label,
            Affordance {
                thing,
                name,
                own,
                op,
            }
            .operation(url),
        ))
    };
    for (name, property) in members(&thing["properties"]) {
        let forms = items(&property["forms"]);
        let is_offered = |op| forms.is_empty() || forms.iter().any(|form| serves(form, op));
        let writes = property["readOnly"] != true && is_offered(Op::Write);
        if (property["writeOnly"] != true && is_offered(Op::Read)) || !writes {
            add(format!("reading {name}"), name, property, Op::Read);
        }
        if writes {
            add(format!("writing {name}"), name, property, Op::Write);
        }
    }
    members(&thing["actions"])
        .for_each(|(name, action)| add(format!("action {name}"), name, action, Op::Invoke));
    let unasked = || Err("a tool answers a call, and cannot subscribe".into());
    let observable =
        members(&thing["properties"]).filter(|(_, property)| property["observable"] == true);
    operations.extend(observable.map(|(name, _)| (format!("observing {name}"), unasked())));
    operations
        .extend(members(&thing["events"]).map(|(name, _)| (format!("event {name}"), unasked())));
    let overall = items(&thing["forms"])
        .iter()
        .flat_map(|form| items(&form["op"]));
    operations.extend(overall.map(|op| {
        (
            text(op).to_owned(),
            Err("each property and action has its own tool".into()),
        )
    }));
    Ok(Description {
        title: text(&thing["title"]),
        operations,
    })
}

fn serves(form: &Value, op: Op) -> bool {
    form["op"].is_null()
        || items(&form["op"])
            .iter()
            .any(|own| text(own).eq_ignore_ascii_case(op.name()))
}

#[derive(Clone, Copy)]
struct Affordance<'a> {
    thing: &'a Value,
    name: &'a str,
    own: &'a Value,
    op: Op,
}

impl<'a> Affordance<'a> {
    /// By the first form that will do.
    fn operation(self, url: Option<&Url>) -> Result<Operation<'a>, String> {
        let forms = items(&self.own["forms"])
            .iter()
            .filter(|form| serves(form, self.op));
        let attempts = forms.take(16).map(|form| self.by_form(form, url));
        attempts
            .reduce(|first, next| first.or(next))
            .unwrap_or_else(|| Err(format!("it has no form for {}", self.op.name())))
    }

    fn by_form(self, form: &'a Value, url: Option<&Url>) -> Result<Operation<'a>, String> {
        let href = form["href"].as_str().ok_or("its form has no `href`")?;
        let (href, inputs) = self.expand(href)?;
        let target = locate(&href, self.thing["base"].as_str())?;
        if let Some(subprotocol) = form["subprotocol"].as_str() {
            return Err(format!("it uses the subprotocol {subprotocol}"));
        }
        let schema = match self.op {
            Op::Read => None,
            Op::Write => Some(self.own),
            Op::Invoke => self.own.get("input"),
        };
        let content_type = form["contentType"]
            .as_str()
            .filter(|kind| *kind != "application/json");
        if let Some(kind) = content_type
            .filter(|kind| !is_json(kind) && (schema.is_some() || !kind.starts_with("text/")))
        {
            return Err(format!("its content is {kind}, not JSON"));
        }
        if form.get("htv:headers").is_some() {
            return Err("its form needs headers of its own".into());
        }
        let method = form["htv:methodName"]
            .as_str()
            .unwrap_or(self.op.default_method())
            .trim()
            .to_uppercase();
        let title = self.own["title"].as_str().unwrap_or(self.name);
        let (name, lead) = match self.op {
            Op::Read => (
                format!("get_{}", identifier(self.name, "property", 64)),
                format!("Read {title}"),
            ),
            Op::Write => (
                format!("set_{}", identifier(self.name, "property", 64)),
                format!("Set {title}"),
            ),
            Op::Invoke => (self.name.to_owned(), title.to_owned()),
        };
        let only_reads = self.op == Op::Read || (self.op == Op::Invoke && self.own["safe"] == true);
        let returned = if self.op == Op::Read {
            self.own
        } else {
            &self.own["output"]
        };
        Ok(Operation {
            name,
            description: sentences(&[
                &format!("{}: {lead}", text(&self.thing["title"])),
                text(&self.own["description"]),
            ]),
            risk: match risk_of_method(&method) {
                "dangerous" => "dangerous",
                _ if only_reads => "read",
                _ => "write",
            },
            service: Service {
                url: locate(
                    url.map_or(&target[..Position::BeforePath], Url::as_str),
                    None,
                )?,
                credentials: self.credentials(form)?,
            },
            method,
            // Joining it to the base has escaped the braces.
            path: target[Position::BeforePath..Position::AfterQuery]
                .replace("%7B", "{")
                .replace("%7D", "}"),
            inputs,
            body: schema.map(|schema| Body {
                schema,
                required: true,
                content_type,
            }),
            unit: returned["unit"].as_str(),
        })
    }

    /// Takes `{?a,b}` out of a URI template, and lists its variables.
    fn expand(self, href: &'a str) -> Result<(String, Vec<Input<'a>>), String> {
        let mut pieces = href.split('{');
        let (mut plain, mut inputs) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
        for piece in pieces {
            let (expression, rest) = piece
                .split_once('}')
                .ok_or("its `href` has a `{` without a `}`")?;
            let (names, place) = match expression.strip_prefix(['?', '&']) {
                Some(names) => (
                    names,
                    Place::Query {
                        separator: Some(','),
                    },
                ),
                None => (expression, Place::Path),
            };
            for name in names.split(',') {
                let schema = [self.own, self.thing]
                    .into_iter()
                    .find_map(|level| level["uriVariables"].get(name));
                let schema = schema.ok_or_else(|| {
                    format!("`{name}` in its `href` is not a plain name among its `uriVariables`")
                })?;
                inputs.push(Input {
                    name,
                    place,
                    schema,
                    required: place == Place::Path,
                    description: "",
                });
            }
            plain.extend((place == Place::Path).then(|| format!("{{{expression}}}")));
            plain += rest;
        }
        Ok((plain, inputs))
    }

    fn credentials(self, form: &'a Value) -> Result<Vec<Credential>, String> {
        let mut names: Vec<&Value> = items(form.get("security").unwrap_or(&self.thing["security"]))
            .iter()
            .take(MAX_SCHEMES)
            .collect();
        let mut credentials = Vec::new();
        for _ in 0..MAX_SCHEMES {
            let Some(name) = names.pop() else {
                return Ok(credentials);
            };
            let scheme = &self.thing["securityDefinitions"][text(name)];
            let header = scheme["name"]
                .as_str()
                .filter(|name| !name.eq_ignore_ascii_case("authorization"));
            match (text(&scheme["scheme"]), scheme["in"].as_str(), header) {
                ("nosec", ..) => {}
                ("combo", ..) => names.extend(
                    items(&scheme["oneOf"])
                        .first()
                        .into_iter()
                        .chain(items(&scheme["allOf"]))
                        .take(MAX_SCHEMES),
                ),
                ("oauth2", ..) | ("bearer", None | Some("header"), None) => {
                    credentials.push(Credential::Bearer)
                }
                ("basic", None | Some("header"), None) => credentials.push(Credential::Basic),
                ("bearer" | "basic", None | Some("header"), Some(_))
                | ("apikey", Some("header"), _) => {
                    credentials.push(Credential::Header(header.unwrap_or("Authorization").into()));
                }
                _ => {
                    return Err(format!(
                        "its security `{}` is not a fixed header",
                        text(name)
                    ));
                }
            }
        }
        Err(format!(
            "its security combines more than {MAX_SCHEMES} schemes"
        ))
    }
}
