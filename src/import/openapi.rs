//! Reads OpenAPI 3.

use serde_json::Value;
use url::Url;

use super::operation::{
    Body, Credential, Input, Operation, Place, Service, is_json, locate, risk_of_method,
};
use super::schema::resolve;
use super::{Description, items};
use crate::config::as_text;
use crate::config::json::{members, text};

const METHODS: &[&str] = &[
    "get", "head", "post", "put", "patch", "delete", "options", "trace", "query",
];
/// OpenAPI says to ignore parameters of these names.
const IGNORED_HEADERS: &[&str] = &["accept", "content-type", "authorization"];
const MAX_INPUTS: usize = 256;

pub fn read<'a>(document: &'a Value, url: Option<&Url>) -> Result<Description<'a>, String> {
    if !as_text(&document["openapi"]).trim().starts_with('3') {
        return Err("has an `openapi` version other than 3".into());
    }
    let mut operations = Vec::new();
    for (path, item) in members(&document["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
        let item = match resolve(document, item) {
            Ok(item) => item,
            Err(reason) => {
                operations.push((path.clone(), Err(reason)));
                continue;
            }
        };
        for (method, own) in
            members(item).filter(|(key, _)| METHODS.contains(&key.to_lowercase().as_str()))
        {
            let source = Source {
                document,
                item,
                own,
            };
            let method = method.to_uppercase();
            operations.push((
                format!("{method} {path}"),
                source.operation(method, path, url),
            ));
        }
    }
    let incoming = |name| {
        (
            format!("webhook {name}"),
            Err("the service makes this request, not we".into()),
        )
    };
    operations.extend(members(&document["webhooks"]).map(|(name, _)| incoming(name)));
    Ok(Description {
        title: text(&document["info"]["title"]),
        operations,
    })
}

/// An operation, within its path, within its document.
#[derive(Clone, Copy)]
struct Source<'a> {
    document: &'a Value,
    item: &'a Value,
    own: &'a Value,
}

impl<'a> Source<'a> {
    fn operation(
        self,
        method: String,
        path: &str,
        url: Option<&Url>,
    ) -> Result<Operation<'a>, String> {
        if matches!(method.as_str(), "TRACE" | "QUERY") {
            return Err("the `http` device lacks this method".into());
        }
        if self.own["deprecated"] == true {
            return Err("it is deprecated".into());
        }
        let words = |level: &'a Value| [&level["summary"], &level["description"]].map(text);
        let words = [words(self.own), words(self.item)]
            .into_iter()
            .find(|words| *words != ["", ""]);
        let request = format!("{method} {path}");
        Ok(Operation {
            name: self.own["operationId"]
                .as_str()
                .map_or_else(|| request.to_lowercase(), str::to_owned),
            description: words.map_or(request, |words| super::tool::sentences(&words)),
            risk: risk_of_method(&method),
            service: Service {
                url: locate(&url.map_or_else(|| self.server(), Url::to_string), None)?,
                credentials: self.credentials()?,
            },
            method,
            path: path.to_owned(),
            inputs: self.inputs()?,
            body: self.body()?,
            unit: None,
        })
    }

    fn server(self) -> String {
        let server = [self.own, self.item, self.document]
            .into_iter()
            .find_map(|level| level["servers"].get(0));
        let server = server.unwrap_or_default();
        let mut pieces = text(&server["url"]).split('{');
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces
            .take(16)
            .filter_map(|piece| piece.split_once('}'))
            .fold(start, |url, (variable, rest)| {
                url + &as_text(&server["variables"][variable]["default"]) + rest
            })
    }

    /// The first of the alternatives that a device can meet.
    fn credentials(self) -> Result<Vec<Credential>, String> {
        let credential = |(name, _): (&String, _)| {
            let scheme = resolve(
                self.document,
                &self.document["components"]["securitySchemes"][name],
            )
            .ok()?;
            match (
                text(&scheme["type"]),
                text(&scheme["scheme"]).to_lowercase().as_str(),
            ) {
                ("oauth2" | "openIdConnect", _) | ("http", "bearer") => Some(Credential::Bearer),
                ("http", "basic") => Some(Credential::Basic),
                ("apiKey", _) if scheme["in"] == "header" => {
                    Some(Credential::Header(text(&scheme["name"]).into()))
                }
                _ => None,
            }
        };
        let alternatives = items(
            self.own
                .get("security")
                .unwrap_or(&self.document["security"]),
        );
        let usable = alternatives
            .iter()
            .take(16)
            .find_map(|schemes| members(schemes).take(16).map(credential).collect());
        usable
            .or_else(|| alternatives.is_empty().then(Vec::new))
            .ok_or_else(|| "its credentials do not go in a header".into())
    }

    fn inputs(self) -> Result<Vec<Input<'a>>, String> {
        let mut parameters: Vec<&Value> = Vec::new();
        for (count, parameter) in items(&self.item["parameters"])
            .iter()
            .chain(items(&self.own["parameters"]))
            .enumerate()
        {
            if count == MAX_INPUTS {
                return Err(format!("it has more than {MAX_INPUTS} parameters"));
            }
            let parameter = resolve(self.document, parameter)?;
            parameters.retain(|general| {
                (&general["name"], &general["in"]) != (&parameter["name"], &parameter["in"])
            });
            parameters.push(parameter);
        }
        parameters.retain(|p| {
            p["in"] != "header"
                || !IGNORED_HEADERS.contains(&text(&p["name"]).to_lowercase().as_str())
        });
        Ok(parameters.into_iter().map(input).collect())
    }

    fn body(self) -> Result<Option<Body<'a>>, String> {
        let body = resolve(self.document, &self.own["requestBody"])?;
        let mut contents = members(&body["content"]);
        let plain = body["content"]
            .get("application/json")
            .map(|content| (None, content));
        let json = plain.or_else(|| {
            contents
                .find(|(kind, _)| is_json(kind))
                .map(|(kind, content)| (Some(kind.as_str()), content))
        });
        match (json, members(&body["content"]).next()) {
            (Some((content_type, content)), _) => Ok(Some(Body {
                schema: &content["schema"],
                required: body["required"] == true,
                content_type,
            })),
            (None, Some((kind, _))) => Err(format!("its body is {kind}, not JSON")),
            (None, None) => Ok(None),
        }
    }
}

fn input(parameter: &Value) -> Input<'_> {
    let joined = |separator| Place::Query {
        separator: Some(separator).filter(|_| parameter["explode"] != true),
    };
    let place = match (text(&parameter["in"]), text(&parameter["style"])) {
        _ if parameter.get("content").is_some() => {
            Place::Unsupported("has a content type of its own")
        }
        ("path", "" | "simple") => Place::Path,
        ("header", _) => Place::Header,
        ("query", "" | "form") if parameter["explode"] == false => joined(','),
        ("query", "" | "form") => Place::Query { separator: None },
        ("query", "spaceDelimited") => joined(' '),
        ("query", "pipeDelimited") => joined('|'),
        ("cookie", _) => Place::Unsupported("is a cookie"),
        _ => Place::Unsupported("has a style that the `http` device cannot send"),
    };
    Input {
        name: text(&parameter["name"]),
        place,
        schema: &parameter["schema"],
        required: parameter["required"] == true || parameter["in"] == "path",
        description: text(&parameter["description"]),
    }
}
