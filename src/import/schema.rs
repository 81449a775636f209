//! Reads JSON Schema as far as a tool's parameters can say the same.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::{items, prose};
use crate::config::json::{members, text};

/// More than any real schema is made of. It ends cycles, and references that multiply.
const MAX_PARTS: usize = 64;
/// What a parameter cannot check. The service still does.
const UNCHECKED: &[&str] = &["multipleOf", "minLength", "minItems", "uniqueItems", "not"];

/// Follows `$ref` within the document.
pub fn resolve<'a>(document: &'a Value, mut value: &'a Value) -> Result<&'a Value, String> {
    for _ in 0..MAX_PARTS {
        let Some(reference) = value["$ref"].as_str() else {
            return Ok(value);
        };
        value = follow(document, reference)?;
    }
    Err("its references go round in a circle".into())
}

fn follow<'a>(document: &'a Value, reference: &str) -> Result<&'a Value, String> {
    let pointer = reference
        .strip_prefix('#')
        .ok_or_else(|| format!("it refers to {reference}, and nothing is fetched"))?;
    let target = document.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
    target.ok_or_else(|| format!("it refers to {reference}, which the document lacks"))
}

/// A schema, as the parts that `$ref` and `allOf` bring together. Earlier parts take precedence.
pub struct Schema<'a> {
    document: &'a Value,
    parts: Vec<&'a Value>,
    /// From alternatives that are each one constant.
    constants: Vec<Value>,
}

impl<'a> Schema<'a> {
    pub fn read(document: &'a Value, schema: &'a Value) -> Result<Self, String> {
        let (mut parts, mut constants) = (vec![schema], Vec::new());
        for index in 0..MAX_PARTS {
            let Some(&part) = parts.get(index) else {
                return Ok(Self {
                    document,
                    parts,
                    constants,
                });
            };
            parts.extend(
                part["$ref"]
                    .as_str()
                    .map(|reference| follow(document, reference))
                    .transpose()?,
            );
            parts.extend(items(&part["allOf"]).iter().take(MAX_PARTS));
            let alternatives = items(&part["oneOf"]).iter().chain(items(&part["anyOf"]));
            let alternatives: Vec<&Value> =
                alternatives.filter(|one| one["type"] != "null").collect();
            match alternatives
                .iter()
                .map(|one| one.get("const").cloned())
                .collect::<Option<Vec<_>>>()
            {
                Some(values) => constants.extend(values),
                None if alternatives.len() == 1 => parts.extend(alternatives),
                None => return Err("it may take several shapes (`oneOf` or `anyOf`)".into()),
            }
        }
        Err("its references go round in a circle".into())
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &'a Value> {
        self.parts
            .iter()
            .filter_map(move |part| part.get(key))
            .filter(|value| !value.is_null())
    }

    pub fn get(&self, key: &str) -> &'a Value {
        self.all(key).next().unwrap_or_default()
    }

    pub fn is_object(&self) -> bool {
        self.kind() == Ok("object")
    }

    pub fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.all("properties").flat_map(members)
    }

    pub fn requires(&self, name: &str) -> bool {
        self.all("required")
            .flat_map(items)
            .any(|required| required == name)
    }

    fn choices(&self) -> Vec<Value> {
        let listed = self
            .all("const")
            .chain(items(self.get("enum")))
            .chain(&self.constants);
        listed.filter(|choice| !choice.is_null()).cloned().collect()
    }

    fn kind(&self) -> Result<&'a str, String> {
        let kinds: Vec<&str> = items(self.get("type"))
            .iter()
            .map(text)
            .filter(|kind| *kind != "null")
            .collect();
        match (&kinds[..], self.choices().first()) {
            ([kind], _) => Ok(kind),
            ([], Some(Value::String(_))) => Ok("string"),
            ([], Some(Value::Number(_))) => Ok("number"),
            ([], Some(Value::Bool(_))) => Ok("boolean"),
            ([], _) if self.properties().next().is_some() => Ok("object"),
            _ => Err("it has no single type".into()),
        }
    }

    /// The declaration of a parameter, without its description. `unchecked` gets the keywords that it does not keep.
    pub fn parameter(
        &self,
        unchecked: &mut Vec<&'static str>,
        may_be_list: bool,
    ) -> Result<Map<String, Value>, String> {
        let kind = self.kind()?;
        let mut parameter = Map::from_iter([("type".to_owned(), json!(kind))]);
        let mut keep = |key: &str, value: Option<Value>| {
            parameter.extend(value.map(|value| (key.to_owned(), value)))
        };
        let length = |key| {
            self.all(key)
                .filter_map(Value::as_u64)
                .min()
                .filter(|length| (1..=1 << 20).contains(length))
                .map(Value::from)
        };
        match kind {
            "boolean" => {}
            "integer" | "number" => {
                keep(
                    "minimum",
                    self.bound(["minimum", "exclusiveMinimum"], 1, unchecked),
                );
                keep(
                    "maximum",
                    self.bound(["maximum", "exclusiveMaximum"], -1, unchecked),
                );
            }
            "string" if self.get("format") == "binary" => return Err("it is a file".into()),
            "string" => {
                keep("max_length", length("maxLength"));
                keep("pattern", self.all("pattern").next().cloned());
                keep(
                    "secret",
                    (self.get("format") == "password").then_some(true.into()),
                );
            }
            "array" if may_be_list => {
                let item =
                    Self::read(self.document, self.get("items"))?.parameter(unchecked, false);
                keep(
                    "items",
                    Some(
                        item.map_err(|_| "it is a list of something other than plain values")?
                            .into(),
                    ),
                );
                keep("max_length", length("maxItems"));
            }
            _ => return Err(format!("it is of the type `{kind}`")),
        }
        keep(
            "enum",
            Some(self.choices())
                .filter(|choices| !choices.is_empty())
                .map(Value::from),
        );
        unchecked.extend(
            UNCHECKED
                .iter()
                .filter(|key| self.all(key).next().is_some()),
        );
        Ok(parameter)
    }

    /// The tightest bound on one side. `inward` is the step from it into the range.
    fn bound(
        &self,
        [inclusive, exclusive]: [&'static str; 2],
        inward: i64,
        unchecked: &mut Vec<&'static str>,
    ) -> Option<Value> {
        // OpenAPI 3.0 has a flag beside the bound, where later schemas have a bound of its own.
        let flagged = self.get(exclusive) == true;
        let bounds = self
            .all(inclusive)
            .map(|bound| (bound, flagged))
            .chain(self.all(exclusive).map(|bound| (bound, true)));
        let bounds = bounds
            .filter(|(bound, _)| bound.is_number())
            .map(|(bound, is_exclusive)| {
                match bound
                    .as_f64()
                    .filter(|bound| bound.fract() == 0.0 && bound.abs() < 1e15)
                {
                    Some(whole) if is_exclusive && self.kind() == Ok("integer") => {
                        (whole as i64 + inward).into()
                    }
                    Some(whole) if !is_exclusive => (whole as i64).into(),
                    _ => {
                        unchecked.extend(is_exclusive.then_some(exclusive));
                        // TOML has no integer past 63 bits.
                        if bound.is_i64() {
                            bound.clone()
                        } else {
                            bound.as_f64().into()
                        }
                    }
                }
            });
        let tightness = |bound: &Value| bound.as_f64().unwrap_or_default() * inward as f64;
        bounds.max_by(|a, b| tightness(a).total_cmp(&tightness(b)))
    }

    /// What a model should know beside the type: the meaning, the unit and the format.
    pub fn words(&self, description: &str) -> String {
        let meaning = [
            description,
            text(self.get("description")),
            text(self.get("title")),
        ]
        .into_iter()
        .find(|words| !words.is_empty());
        let labelled = |label, value: Option<&Value>| {
            value
                .and_then(Value::as_str)
                .map(|value| format!("{label}: {}", prose(value, 60)))
        };
        let unit = labelled("Unit", self.all("unit").chain(self.all("x-unit")).next());
        let format = labelled(
            "Format",
            self.all("format")
                .next()
                .filter(|_| self.kind() == Ok("string")),
        );
        super::tool::sentences(&[
            &prose(meaning.unwrap_or_default(), 300),
            &unit.unwrap_or_default(),
            &format.unwrap_or_default(),
        ])
    }
}
