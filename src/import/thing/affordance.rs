//! Makes an operation of one way to use a Thing's property or action.

use serde_json::Value;
use url::Url;

use super::href::Target;
use super::security::credentials;
use crate::config::as_text;
use crate::config::json::text;
use crate::import::error::{Omission, Reason};
use crate::import::operation::{Body, Operation, Risk, Server, first_usable, is_json};
use crate::import::syntax::items;
use crate::import::text::{identifier, sentences};

#[derive(Clone, Copy, PartialEq)]
pub enum Interaction {
    Read,
    Write,
    Invoke,
}

impl Interaction {
    /// What a form's `op` calls it.
    fn op(self) -> &'static str {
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

    pub fn is_served_by(self, form: &Value) -> bool {
        form["op"].is_null() || names_op(form, self.op())
    }
}

pub fn names_op(form: &Value, op: &str) -> bool {
    let named = items(&form["op"]);
    named.iter().any(|own| text(own).eq_ignore_ascii_case(op))
}

/// A property or an action, and what is done with it.
#[derive(Clone, Copy)]
pub struct Affordance<'a> {
    pub thing: &'a Value,
    pub name: &'a String,
    pub own: &'a Value,
    pub interaction: Interaction,
}

impl<'a> Affordance<'a> {
    pub fn label(self) -> String {
        match self.interaction {
            Interaction::Read => format!("reading {}", self.name),
            Interaction::Write => format!("writing {}", self.name),
            Interaction::Invoke => format!("action {}", self.name),
        }
    }

    /// The operation of the first form that a tool can use.
    pub fn operation(self, url: Option<&Url>) -> Result<Operation<'a>, Reason> {
        let forms = items(&self.own["forms"]).iter();
        let forms = forms.filter(|form| self.interaction.is_served_by(form));
        let usable = first_usable(forms.map(|form| self.read_form(form, url)));
        usable.unwrap_or(Err(Reason::NoForm(self.interaction.op())))
    }

    fn read_form(self, form: &'a Value, url: Option<&Url>) -> Result<Operation<'a>, Reason> {
        let href = form["href"].as_str().ok_or(Reason::NoHref)?;
        let target = Target::read(href, self.own, self.thing, url)?;
        if let Some(subprotocol) = form["subprotocol"].as_str() {
            return Err(Reason::Subprotocol(subprotocol.into()));
        }

        let method = form["htv:methodName"].as_str();
        let method = method.unwrap_or(self.interaction.default_method());
        let method = method.trim().to_uppercase();
        Ok(Operation {
            name: self.tool_name(),
            description: self.description(),
            risk: self.risk(&method),
            body: self.body(form)?,
            server: Server {
                url: target.origin,
                credentials: credentials(self.thing, form)?,
            },
            method,
            path: target.path,
            inputs: target.inputs,
            fixed_headers: fixed_headers(form)?,
            unit: self.reply_schema()["unit"].as_str(),
            omissions: omissions(form),
        })
    }

    fn tool_name(self) -> String {
        let property = identifier(self.name, "property", 64);
        match self.interaction {
            Interaction::Read => format!("get_{property}"),
            Interaction::Write => format!("set_{property}"),
            Interaction::Invoke => self.name.clone(),
        }
    }

    fn description(self) -> String {
        let verb = match self.interaction {
            Interaction::Read => "Read ",
            Interaction::Write => "Set ",
            Interaction::Invoke => "",
        };
        let title = self.own["title"].as_str().unwrap_or(self.name);
        let lead = format!("{}: {verb}{title}", text(&self.thing["title"]));
        sentences(&[&lead, text(&self.own["description"])])
    }

    fn risk(self, method: &str) -> Risk {
        match (Risk::of_method(method), self.interaction) {
            (Risk::Dangerous, _) => Risk::Dangerous,
            (_, Interaction::Read) => Risk::Read,
            (_, Interaction::Invoke) if self.own["safe"] == true => Risk::Read,
            _ => Risk::Write,
        }
    }

    fn reply_schema(self) -> &'a Value {
        match self.interaction {
            Interaction::Read => self.own,
            _ => &self.own["output"],
        }
    }

    /// The request's body. It fails on a form whose content a tool can neither send nor read.
    fn body(self, form: &'a Value) -> Result<Option<Body<'a>>, Reason> {
        let schema = match self.interaction {
            Interaction::Read => None,
            Interaction::Write => Some(self.own),
            Interaction::Invoke => self.own.get("input"),
        };
        let content_type = form["contentType"].as_str().unwrap_or("application/json");
        let is_usable = match schema {
            Some(_) => is_json(content_type),
            None => is_readable(content_type),
        };
        if !is_usable {
            return Err(Reason::ContentNotJson(content_type.into()));
        }
        if let Some(coding) = form["contentCoding"]
            .as_str()
            .filter(|name| *name != "identity")
        {
            return Err(Reason::ContentCoding(coding.into()));
        }

        Ok(schema.map(|schema| Body {
            schema,
            required: true,
            content_type: (content_type != "application/json").then_some(content_type),
        }))
    }
}

/// Whether the `http` device can read a reply of this type.
fn is_readable(content_type: &str) -> bool {
    is_json(content_type) || content_type.starts_with("text/")
}

fn fixed_headers(form: &Value) -> Result<Vec<(String, String)>, Reason> {
    let mut headers = Vec::new();
    for header in items(&form["htv:headers"]) {
        let name = text(&header["htv:fieldName"]).to_owned();
        match &header["htv:fieldValue"] {
            Value::Null => return Err(Reason::HeaderWithoutValue(name)),
            value => headers.push((name, as_text(value).into_owned())),
        }
    }
    Ok(headers)
}

fn omissions(form: &Value) -> Vec<Omission> {
    let mut omissions = Vec::new();
    let scopes: Vec<&str> = items(&form["scopes"]).iter().map(text).collect();
    if !scopes.is_empty() {
        omissions.push(Omission::Scopes(scopes.join(", ")));
    }
    if let Some(reply_type) = form["response"]["contentType"].as_str()
        && !is_readable(reply_type)
    {
        omissions.push(Omission::ReplyType(reply_type.into()));
    }
    omissions
}
