//! A JSON Schema, as the parts that `$ref`, `allOf` and the like bring together.

use serde_json::Value;

use super::documents::Documents;
use super::error::Reason;
use super::syntax::items;
use crate::config::json::{members, text};

/// More parts than any real schema has. It ends references that multiply.
const MAX_PARTS: usize = 256;

/// Keywords that constrain nothing, or that [`Schema`] itself takes care of. The last rows are
/// what a Thing's property has beside its schema.
#[rustfmt::skip]
const HANDLED_KEYWORDS: &[&str] = &[
    "$ref", "allOf", "anyOf", "oneOf", "type", "nullable", "readOnly", "writeOnly",
    "$anchor", "$comment", "$defs", "$dynamicAnchor", "$id", "$schema", "definitions",
    "title", "description", "default", "deprecated", "example", "examples", "externalDocs", "xml",
    "@type", "titles", "descriptions", "unit", "forms", "observable", "uriVariables",
];

/// A value must satisfy every part. For a description or a default, the first part that has one
/// counts.
pub struct Schema<'a> {
    documents: &'a Documents,
    parts: Vec<&'a Value>,
    /// The values of each `oneOf` or `anyOf` whose alternatives are all constants.
    constant_unions: Vec<Vec<&'a Value>>,
    /// `oneOf` and `anyOf`, where their alternatives are no part of this.
    unmerged: Vec<&'static str>,
    has_null_alternative: bool,
}

impl<'a> Schema<'a> {
    /// Reads schemas that must all hold.
    pub fn read(documents: &'a Documents, schemas: &[&'a Value]) -> Result<Self, Reason> {
        let mut merged = Self {
            documents,
            parts: Vec::new(),
            constant_unions: Vec::new(),
            unmerged: Vec::new(),
            has_null_alternative: false,
        };
        for schema in schemas {
            merged.add(schema, &[])?;
        }
        Ok(merged)
    }

    /// Adds a part and all that it brings in. `ancestors` are the parts that led to it.
    fn add(&mut self, part: &'a Value, ancestors: &[&'a Value]) -> Result<(), Reason> {
        let is_same = |other: &&Value| std::ptr::eq(*other, part);
        if ancestors.iter().any(is_same) {
            return Err(Reason::CircularReference);
        } else if self.parts.iter().any(is_same) {
            return Ok(());
        } else if self.parts.len() == MAX_PARTS {
            return Err(Reason::TooManyParts(MAX_PARTS));
        } else if *part == false {
            return Err(Reason::NoValue);
        }
        self.parts.push(part);

        let mut included = Vec::new();
        if let Some(reference) = part["$ref"].as_str() {
            included.push(self.documents.follow(reference)?);
        }
        included.extend(items(&part["allOf"]));
        for keyword in ["oneOf", "anyOf"] {
            included.extend(self.add_alternatives(keyword, items(&part[keyword]))?);
        }

        let ancestors = [ancestors, &[part]].concat();
        included
            .into_iter()
            .try_for_each(|child| self.add(child, &ancestors))
    }

    /// Takes what it can of a `oneOf` or an `anyOf`. Gives the alternative if only one is not null.
    fn add_alternatives(
        &mut self,
        keyword: &'static str,
        alternatives: &'a [Value],
    ) -> Result<Option<&'a Value>, Reason> {
        let mut shapes = Vec::new();
        let mut constants = Vec::new();
        for alternative in alternatives {
            let resolved = self.documents.resolve(alternative)?;
            if resolved["type"] == "null" {
                self.has_null_alternative = true;
            } else {
                shapes.push(alternative);
                constants.push(listed_values(resolved));
            }
        }

        match shapes[..] {
            [] => {}
            [only] => return Ok(Some(only)),
            _ if constants.iter().any(|values| values.is_empty()) => self.unmerged.push(keyword),
            _ => self
                .constant_unions
                .push(constants.into_iter().flatten().collect()),
        }
        Ok(None)
    }

    pub fn parts(&self) -> &[&'a Value] {
        &self.parts
    }

    /// Each part's value for a keyword.
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        let values = self.parts.iter().map(move |part| &part[keyword]);
        values.filter(|value| !value.is_null())
    }

    /// The first part's value for a keyword, or null.
    pub fn first(&self, keyword: &str) -> &'a Value {
        self.all(keyword).next().unwrap_or_default()
    }

    pub fn has_flag(&self, keyword: &str) -> bool {
        self.all(keyword).any(|value| *value == true)
    }

    /// The lists that a value must be in, from `enum`, `const` and alternatives that are constants.
    pub fn value_lists(&self) -> Vec<Vec<&'a Value>> {
        let own = self.parts.iter().map(|part| listed_values(part));
        let own = own.filter(|values| !values.is_empty());
        let own = own.map(|values| values.iter().collect());
        own.chain(self.constant_unions.clone()).collect()
    }

    pub fn allows_null(&self) -> bool {
        self.has_null_alternative
            || self.has_flag("nullable")
            || self.all("type").flat_map(items).any(|name| name == "null")
            || self
                .value_lists()
                .concat()
                .iter()
                .any(|value| value.is_null())
    }

    /// The one type that every part allows, null aside. It gives `None` if nothing tells the type.
    pub fn value_type(&self) -> Result<Option<&'a str>, Reason> {
        let declared: Vec<&[Value]> = self.all("type").map(items).collect();
        if declared.is_empty() {
            return match self.implied_type() {
                None if !self.unmerged.is_empty() => Err(Reason::SeveralShapes),
                implied => Ok(implied),
            };
        }

        let allows = |names: &&[Value], wanted: &str| {
            names
                .iter()
                .any(|name| name == wanted || (name == "number" && wanted == "integer"))
        };
        let mut common: Vec<&str> = declared.iter().copied().flatten().map(text).collect();
        common.retain(|name| *name != "null" && declared.iter().all(|names| allows(names, name)));
        common.sort_unstable();
        common.dedup();
        match common[..] {
            [name] | ["integer", name @ "number"] => Ok(Some(name)),
            _ => Err(Reason::NoSingleType),
        }
    }

    /// The type that the other keywords imply.
    fn implied_type(&self) -> Option<&'static str> {
        let mut values = self.value_lists().concat();
        values.retain(|value| !value.is_null());
        let all_are =
            |test: fn(&Value) -> bool| !values.is_empty() && values.iter().all(|value| test(value));

        if all_are(Value::is_string) {
            Some("string")
        } else if all_are(Value::is_number) {
            Some("number")
        } else if all_are(Value::is_boolean) {
            Some("boolean")
        } else if self.first("properties").is_object() {
            Some("object")
        } else if self.first("items").is_object() {
            Some("array")
        } else {
            None
        }
    }

    pub fn is_object(&self) -> bool {
        matches!(self.value_type(), Ok(Some("object")))
    }

    /// Whether it has alternatives that could not be merged.
    pub fn has_several_shapes(&self) -> bool {
        !self.unmerged.is_empty()
    }

    /// The names of an object's members, each once and in order. It stops past `limit`.
    pub fn member_names(&self, limit: usize) -> Vec<&'a str> {
        let mut names = Vec::new();
        for (name, _) in self.all("properties").flat_map(members) {
            if names.len() > limit {
                break;
            }
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        names
    }

    /// The schema of an object's member, from every part that declares it.
    pub fn member(&self, name: &str) -> Result<Self, Reason> {
        let declared = self
            .all("properties")
            .filter_map(|members| members.get(name));
        Self::read(self.documents, &declared.collect::<Vec<_>>())
    }

    pub fn required_names(&self) -> Vec<&'a str> {
        let names = self.all("required").flat_map(items);
        names.filter_map(Value::as_str).collect()
    }

    /// The schema of a list's items.
    pub fn item(&self) -> Result<Self, Reason> {
        Self::read(self.documents, &self.all("items").collect::<Vec<_>>())
    }

    /// Every keyword that may constrain a value, and is not among `kept`.
    ///
    /// It names what is not known to be harmless, so a keyword of a later standard is listed too.
    pub fn keywords_other_than(&self, kept: &[&str]) -> Vec<String> {
        let mut keywords: Vec<&str> = self.unmerged.clone();
        for (keyword, value) in self.parts.iter().flat_map(|part| members(part)) {
            let is_extension = keyword.starts_with("x-") || keyword.contains(':');
            let is_handled = [HANDLED_KEYWORDS, kept]
                .concat()
                .contains(&keyword.as_str());
            if !is_extension && !is_handled && !has_no_effect(keyword, value) {
                keywords.push(keyword);
            }
        }
        keywords.into_iter().map(str::to_owned).collect()
    }
}

/// The values of a part's `const`, or else of its `enum`.
fn listed_values(part: &Value) -> &[Value] {
    match part.get("const") {
        Some(constant) => std::slice::from_ref(constant),
        None => items(&part["enum"]),
    }
}

/// Whether a keyword has the value that it would have if it were absent.
fn has_no_effect(keyword: &str, value: &Value) -> bool {
    match keyword {
        "minLength" | "minItems" | "minProperties" => *value == 0,
        "uniqueItems" => *value == false,
        _ => value.is_null(),
    }
}
