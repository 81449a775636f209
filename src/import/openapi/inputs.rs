//! An OpenAPI operation's parameters, and where each goes in a request.

use serde_json::Value;

use crate::config::json::text;
use crate::import::documents::Documents;
use crate::import::error::{Omission, Reason};
use crate::import::operation::{Input, Location};
use crate::import::syntax::items;

const MAX_INPUTS: usize = 256;
/// OpenAPI says to ignore header parameters of these names.
const IGNORED_HEADERS: &[&str] = &["accept", "content-type", "authorization"];
/// Flags for ways to send a value that the `http` device lacks.
const UNSUPPORTED_FLAGS: [&str; 2] = ["allowReserved", "allowEmptyValue"];

/// The inputs of an operation. `levels` is the operation, and then its path.
pub fn read<'a>(
    documents: &'a Documents,
    levels: &[&'a Value],
    omissions: &mut Vec<Omission>,
) -> Result<Vec<Input<'a>>, Reason> {
    let mut inputs = Vec::new();
    for parameter in merge(documents, levels)? {
        let name = text(&parameter["name"]);
        if parameter["in"] == "header" && IGNORED_HEADERS.contains(&name.to_lowercase().as_str()) {
            omissions.push(Omission::IgnoredHeader(name.into()));
            continue;
        }
        for flag in UNSUPPORTED_FLAGS
            .into_iter()
            .filter(|flag| parameter[flag] == true)
        {
            omissions.push(Omission::Keyword {
                keyword: flag.into(),
                input: name.into(),
            });
        }

        inputs.push(Input {
            name,
            location: location(parameter),
            schema: &parameter["schema"],
            required: parameter["required"] == true || parameter["in"] == "path",
            description: text(&parameter["description"]),
        });
    }
    Ok(inputs)
}

/// The path's parameters, and then the operation's, which replace those of the same name and place.
fn merge<'a>(documents: &'a Documents, levels: &[&'a Value]) -> Result<Vec<&'a Value>, Reason> {
    let declared = levels
        .iter()
        .rev()
        .flat_map(|level| items(&level["parameters"]));

    let mut parameters: Vec<&Value> = Vec::new();
    for (count, parameter) in declared.enumerate() {
        if count == MAX_INPUTS {
            return Err(Reason::TooManyParameters(MAX_INPUTS));
        }
        let parameter = documents.resolve(parameter)?;
        parameters.retain(|old| old["name"] != parameter["name"] || old["in"] != parameter["in"]);
        parameters.push(parameter);
    }
    Ok(parameters)
}

fn location(parameter: &Value) -> Result<Location, Reason> {
    if parameter.get("content").is_some() {
        return Err(Reason::ParameterContent);
    }
    let query = |separator, explodes_by_default| {
        let explodes = parameter["explode"]
            .as_bool()
            .unwrap_or(explodes_by_default);
        let separator = if explodes { None } else { Some(separator) };
        Ok(Location::Query { separator })
    };

    match (text(&parameter["in"]), text(&parameter["style"])) {
        ("path", "" | "simple") => Ok(Location::Path),
        ("header", _) => Ok(Location::Header),
        ("query", "" | "form") => query(',', true),
        ("query", "spaceDelimited") => query(' ', false),
        ("query", "pipeDelimited") => query('|', false),
        ("path" | "query", style) => Err(Reason::Style(style.into())),
        ("cookie", _) => Err(Reason::Cookie),
        (other, _) => Err(Reason::Location(other.into())),
    }
}
