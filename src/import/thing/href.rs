//! A form's `href`, which is a URI template such as `sensors/{id}{?unit}`.

use serde_json::Value;
use url::{Position, Url};

use crate::import::error::Reason;
use crate::import::operation::{Input, Location, TemplatePart, http_url, split_template};

const MAX_VARIABLES: usize = 256;

/// Where a form's request goes.
pub struct Target<'a> {
    /// The scheme, the host and the port.
    pub origin: Url,
    /// The path, with `{name}` for each input that goes there.
    pub path: String,
    pub inputs: Vec<Input<'a>>,
}

impl<'a> Target<'a> {
    /// `origin` replaces the scheme, the host and the port in the document.
    pub fn read(
        href: &'a str,
        affordance: &'a Value,
        thing: &'a Value,
        origin: Option<&Url>,
    ) -> Result<Self, Reason> {
        // A variable goes by its number while the URL is parsed, which would escape its name.
        let mut numbered = String::new();
        let mut inputs = Vec::new();
        for part in split_template(href)? {
            match part {
                TemplatePart::Literal(literal) => numbered += literal,
                TemplatePart::Variable(names) if names.starts_with(['?', '&']) => {
                    let location = Location::Query {
                        separator: Some(','),
                    };
                    for name in names[1..].split(',') {
                        inputs.push(input(name, location, affordance, thing)?);
                    }
                }
                TemplatePart::Variable(name) => {
                    numbered += &format!("{{{}}}", inputs.len());
                    inputs.push(input(name, Location::Path, affordance, thing)?);
                }
            }
        }
        if inputs.len() > MAX_VARIABLES {
            return Err(Reason::TooManyParameters(MAX_VARIABLES));
        }

        let url = http_url(&numbered, thing["base"].as_str())?;
        let origin = origin.map_or(&url[..Position::BeforePath], Url::as_str);
        if origin.contains('{') {
            return Err(Reason::OpenAddress);
        }
        Ok(Self {
            origin: http_url(origin, None)?,
            path: restore_names(&url[Position::BeforePath..Position::AfterQuery], &inputs)?,
            inputs,
        })
    }
}

fn input<'a>(
    name: &'a str,
    location: Location,
    affordance: &'a Value,
    thing: &'a Value,
) -> Result<Input<'a>, Reason> {
    let own = affordance["uriVariables"].get(name);
    let schema = own.or_else(|| thing["uriVariables"].get(name));

    Ok(Input {
        name,
        location: Ok(location),
        schema: schema.ok_or_else(|| Reason::UnknownUriVariable(name.into()))?,
        required: location == Location::Path,
        description: "",
    })
}

/// Puts each variable's name in place of its number.
fn restore_names(escaped: &str, inputs: &[Input<'_>]) -> Result<String, Reason> {
    let numbered = escaped.replace("%7B", "{").replace("%7D", "}");

    let mut path = String::new();
    for part in split_template(&numbered)? {
        match part {
            TemplatePart::Literal(literal) => path += literal,
            TemplatePart::Variable(number) => {
                let input = number
                    .parse()
                    .ok()
                    .and_then(|index: usize| inputs.get(index));
                let input = input.ok_or_else(|| Reason::UndeclaredVariable(number.into()))?;
                path += &format!("{{{}}}", input.name);
            }
        }
    }
    Ok(path)
}
