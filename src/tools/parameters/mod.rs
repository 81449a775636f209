//! Typed parameters. The published schema and the check of arguments both come from this one declaration.

#[cfg(test)]
mod tests;

use regex_lite::Regex;
use serde_json::{Map, Number, Value, json};

use crate::config::{Field, KEYWORDS, Table, closest, excerpt, to_toml};
use crate::devices::{Code, Failure};

const KEYS: &[&str] = &[
    "type",
    "description",
    "minimum",
    "maximum",
    "enum",
    "pattern",
    "max_length",
    "items",
    "default",
    "optional",
    "secret",
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Type {
    Boolean,
    Integer,
    Number,
    String,
    Array,
    /// What a cloud's schema leaves open, or describes in ways that we do not check.
    #[default]
    Any,
}

const TYPES: &[(&str, Type)] = &[
    ("boolean", Type::Boolean),
    ("integer", Type::Integer),
    ("number", Type::Number),
    ("string", Type::String),
    ("array", Type::Array),
];

#[derive(Clone, Debug, Default)]
pub struct Parameter {
    pub name: String,
    kind: Type,
    pub description: Option<String>,
    minimum: Option<Number>,
    maximum: Option<Number>,
    choices: Option<Vec<Value>>,
    pattern: Option<Regex>,
    max_length: Option<usize>,
    items: Option<Box<Parameter>>,
    pub default: Option<Value>,
    pub optional: bool,
    /// Kept out of the audit record.
    pub secret: bool,
}

/// The values that one caller may give to a parameter, by its name.
pub type Limits = [(String, Vec<Value>)];

#[derive(Clone, Debug, Default)]
pub struct Parameters(pub Vec<Parameter>);

pub fn check_identifier(name: &str, field: Field<'_>) {
    let valid = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !valid || KEYWORDS.contains(&name) {
        field.error(format!("`{name}` cannot be a name in an expression: use letters, digits and `_`, and no keyword"));
    }
}

impl Parameter {
    /// One with a mistake counts as optional, so that those who leave it out are not blamed too.
    pub fn read(field: Field<'_>) -> Self {
        check_identifier(field.key, field);
        let name = field.key.to_owned();
        field
            .table(KEYS)
            .and_then(Self::read_table)
            .unwrap_or(Self {
                name,
                optional: true,
                ..Self::default()
            })
    }

    fn read_table(table: Table<'_>) -> Option<Self> {
        let kind = table.need_at("type")?.choice(TYPES)?;
        let applies = |keys: &[&str], types: &[Type], names: &str| {
            if !types.contains(&kind) {
                table.forbid(keys, &format!("applies to {names} only"));
            }
        };
        applies(
            &["minimum", "maximum"],
            &[Type::Integer, Type::Number],
            "integers and numbers",
        );
        applies(&["pattern"], &[Type::String], "strings");
        applies(
            &["max_length"],
            &[Type::String, Type::Array],
            "strings and arrays",
        );
        applies(&["items"], &[Type::Array], "arrays");
        let bound = |key| {
            table
                .get::<f64>(key)
                .and_then(|_| table.get::<Value>(key)?.as_number().cloned())
        };
        let items = (kind == Type::Array)
            .then(|| Self::read_table(table.need_at("items")?.table(KEYS)?))
            .flatten();
        let mut parameter = Self {
            name: table.field.key.to_owned(),
            kind,
            description: table.get("description"),
            minimum: bound("minimum"),
            maximum: bound("maximum"),
            pattern: table.at("pattern").and_then(read_pattern),
            max_length: table.within("max_length", 1..=1 << 20),
            items: items.map(Box::new),
            optional: table.flag("optional"),
            secret: table.flag("secret"),
            ..Self::default()
        };
        if let (Some(minimum), Some(maximum)) = (&parameter.minimum, &parameter.maximum)
            && minimum.as_f64() > maximum.as_f64()
        {
            table.field.error("`minimum` is above `maximum`");
        }
        if let Some(field) = table.at("enum") {
            let choices: Vec<Value> = field
                .items()
                .filter_map(|choice| parameter.read_value(choice))
                .collect();
            parameter.choices = if field.items().next().is_none() {
                field.expected("a list of values")
            } else {
                Some(choices)
            };
        }
        parameter.default = table
            .at("default")
            .and_then(|field| parameter.read_value(field));
        parameter.optional |= table.has("default") && parameter.default.is_none();
        Some(parameter)
    }

    /// A value from the configuration, held to the same rules as an argument.
    pub fn read_value(&self, field: Field<'_>) -> Option<Value> {
        self.accept(&field.node.to_json())
            .or_else(|| field.expected(self.expectation_in_toml()))
    }

    fn from_schema(name: &str, schema: &Value, optional: bool) -> Self {
        let kind = TYPES
            .iter()
            .find(|(word, _)| schema["type"] == *word)
            .map(|(_, kind)| *kind)
            .unwrap_or_default();
        Self {
            name: name.to_owned(),
            kind,
            minimum: schema["minimum"].as_number().cloned(),
            maximum: schema["maximum"].as_number().cloned(),
            choices: schema["enum"].as_array().cloned(),
            max_length: schema["maxLength"]
                .as_u64()
                .and_then(|length| length.try_into().ok()),
            items: (kind == Type::Array)
                .then(|| Box::new(Self::from_schema(name, &schema["items"], false))),
            optional,
            ..Self::default()
        }
    }

    /// Converts where nothing is lost.
    fn convert(&self, value: &Value) -> Option<Value> {
        /// Past this, a float no longer tells neighbouring integers apart.
        const EXACT: f64 = (1_u64 << 53) as f64;
        match (self.kind, value) {
            (Type::Any, _) | (Type::Boolean, Value::Bool(_)) | (Type::String, Value::String(_)) => {
                Some(value.clone())
            }
            (Type::Number, Value::Number(_)) => Some(value.clone()),
            (Type::Integer, Value::Number(number)) => {
                let exact = || {
                    number
                        .as_f64()
                        .filter(|n| n.fract() == 0.0 && n.abs() < EXACT)
                        .map(|n| n as i64)
                };
                number.as_i64().or_else(exact).map(Value::from)
            }
            (Type::String, Value::Number(number)) if !number.is_f64() => {
                Some(number.to_string().into())
            }
            (Type::Array, Value::Array(items)) => items
                .iter()
                .map(|item| self.items.as_ref()?.convert(item))
                .collect(),
            (Type::Boolean, Value::String(text)) => text
                .trim()
                .to_lowercase()
                .parse::<bool>()
                .ok()
                .map(Value::from),
            (_, Value::String(text)) => self.convert(
                &text
                    .parse::<Value>()
                    .ok()
                    .filter(|inner| !inner.is_string())?,
            ),
            _ => None,
        }
    }

    fn allows(&self, value: &Value) -> bool {
        let bounds = || {
            let order = |bound: &Number| match (value.as_i64(), bound.as_i64()) {
                (Some(value), Some(bound)) => Some(value.cmp(&bound)),
                _ => value.as_f64()?.partial_cmp(&bound.as_f64()?),
            };
            self.minimum
                .as_ref()
                .and_then(order)
                .is_none_or(|order| order.is_ge())
                && self
                    .maximum
                    .as_ref()
                    .and_then(order)
                    .is_none_or(|order| order.is_le())
        };
        let short = |length: usize| self.max_length.is_none_or(|most| length <= most);
        self.choices
            .as_ref()
            .is_none_or(|choices| choices.iter().any(|choice| same(choice, value)))
            && match value {
                Value::Number(_) => bounds(),
                Value::String(text) => {
                    short(text.chars().count())
                        && self.pattern.as_ref().is_none_or(|p| p.is_match(text))
                }
                Value::Array(items) => {
                    short(items.len())
                        && self
                            .items
                            .as_ref()
                            .is_none_or(|item| items.iter().all(|value| item.allows(value)))
                }
                _ => true,
            }
    }

    fn accept(&self, value: &Value) -> Option<Value> {
        self.convert(value).filter(|value| self.allows(value))
    }

    /// What a caller's limits leave of this parameter: itself with fewer choices, and never absent.
    fn narrowed(&self, limits: &Limits) -> Option<Self> {
        let (_, allowed) = limits.iter().find(|(name, _)| *name == self.name)?;
        let mut narrowed = self.clone();
        let element = match narrowed.items.as_deref_mut() {
            Some(element) => element,
            None => &mut narrowed,
        };
        element.choices = Some(
            allowed
                .iter()
                .filter_map(|value| element.accept(value))
                .collect(),
        );
        narrowed.default = narrowed
            .default
            .take()
            .filter(|default| narrowed.allows(default));
        narrowed.optional = false;
        Some(narrowed)
    }

    /// Completes "NAME must be …".
    fn expectation(&self) -> String {
        self.describe(&Value::to_string)
    }

    /// The same, with values as the configuration would have them.
    pub fn expectation_in_toml(&self) -> String {
        self.describe(&|value| to_toml(&self.name, value))
    }

    fn describe(&self, show: &dyn Fn(&Value) -> String) -> String {
        if let Some(choices) = &self.choices {
            return format!(
                "one of {}",
                choices.iter().map(show).collect::<Vec<_>>().join(", ")
            );
        }
        let mut words = match (self.kind, &self.items) {
            (Type::Boolean, _) => "true or false".to_owned(),
            (Type::Integer, _) => "an integer".to_owned(),
            (Type::Number, _) => "a number".to_owned(),
            (Type::String, _) => "a string".to_owned(),
            (Type::Array, Some(item)) => format!("a list, each item {}", item.describe(show)),
            _ => "a value".to_owned(),
        };
        let bound = |bound: &Option<Number>| bound.clone().map(|number| show(&number.into()));
        match (bound(&self.minimum), bound(&self.maximum)) {
            (Some(minimum), Some(maximum)) => words += &format!(" from {minimum} to {maximum}"),
            (Some(minimum), None) => words += &format!(" of at least {minimum}"),
            (None, Some(maximum)) => words += &format!(" of at most {maximum}"),
            (None, None) => {}
        }
        words.extend(
            self.max_length
                .map(|most| format!(", of length {most} at most")),
        );
        words.extend(
            self.pattern
                .as_ref()
                .map(|pattern| format!(", matching {pattern}")),
        );
        words
    }

    pub fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    pub fn schema(&self) -> Value {
        let length_key = if self.kind == Type::Array {
            "maxItems"
        } else {
            "maxLength"
        };
        let members = [
            (
                "type",
                TYPES
                    .iter()
                    .find(|(_, kind)| *kind == self.kind)
                    .map(|(word, _)| json!(word)),
            ),
            ("description", self.description.clone().map(Value::from)),
            ("minimum", self.minimum.clone().map(Value::from)),
            ("maximum", self.maximum.clone().map(Value::from)),
            ("enum", self.choices.clone().map(Value::from)),
            (
                "pattern",
                self.pattern.as_ref().map(|pattern| pattern.as_str().into()),
            ),
            (length_key, self.max_length.map(Value::from)),
            ("items", self.items.as_ref().map(|item| item.schema())),
            ("default", self.default.clone()),
        ];
        members
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect()
    }
}

fn read_pattern(field: Field<'_>) -> Option<Regex> {
    let pattern = field
        .node
        .as_str()
        .or_else(|| field.expected("a regular expression in quotes"))?;
    Regex::new(pattern)
        .inspect_err(|error| {
            field.error(format!("this is not a usable regular expression: {error}"))
        })
        .ok()
}

/// JSON has one kind of number: 1 and 1.0 are the same choice.
fn same(a: &Value, b: &Value) -> bool {
    a == b || (a.is_f64() != b.is_f64() && a.is_number() && a.as_f64() == b.as_f64())
}

impl Parameters {
    /// The parameters of a cloud's tool, from its JSON Schema.
    pub fn from_schema(schema: &Value) -> Self {
        let required = |name: &str| {
            schema["required"]
                .as_array()
                .is_some_and(|names| names.iter().any(|n| n == name))
        };
        let properties = schema["properties"].as_object().into_iter().flatten();
        Self(
            properties
                .map(|(name, schema)| Parameter::from_schema(name, schema, !required(name)))
                .collect(),
        )
    }

    pub fn get(&self, name: &str) -> Option<&Parameter> {
        self.0.iter().find(|parameter| parameter.name == name)
    }

    /// Whether the limits leave some value for every parameter that they name.
    pub fn are_usable(&self, limits: &Limits) -> bool {
        let has_choice = |p: Parameter| {
            p.items
                .map_or(p.choices, |item| item.choices)
                .is_some_and(|left| !left.is_empty())
        };
        self.0
            .iter()
            .filter_map(|parameter| parameter.narrowed(limits))
            .all(has_choice)
    }

    pub fn schema(&self, limits: &Limits) -> Value {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for declared in &self.0 {
            let narrowed = declared.narrowed(limits);
            let parameter = narrowed.as_ref().unwrap_or(declared);
            properties.insert(parameter.name.clone(), parameter.schema());
            required.extend(parameter.is_required().then(|| parameter.name.clone()));
        }
        let mut schema = json!({ "type": "object", "properties": properties });
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema
    }

    /// The converted arguments, with defaults, in the order of the declaration. No error repeats a value.
    pub fn check(&self, arguments: &Value, limits: &Limits) -> Result<Map<String, Value>, Failure> {
        let invalid = |sentence: String| Code::InvalidArguments.because(sentence);
        if !arguments.is_object() && !arguments.is_null() {
            return Err(invalid("The arguments must be a JSON object.".into()));
        }
        let names = || self.0.iter().map(|parameter| parameter.name.as_str());
        if let Some(stray) = arguments
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .find(|key| self.get(key).is_none())
        {
            let advice = match closest(stray, names()) {
                Some(likely) => format!("Did you mean {likely}?"),
                None if self.0.is_empty() => "This tool takes none.".to_owned(),
                None => format!(
                    "This tool takes: {}.",
                    names().collect::<Vec<_>>().join(", ")
                ),
            };
            return Err(invalid(format!(
                "There is no argument {}. {advice}",
                excerpt(stray)
            )));
        }
        let mut checked = Map::new();
        for parameter in &self.0 {
            let name = &parameter.name;
            let given = Some(&arguments[name])
                .filter(|value| !value.is_null())
                .or(parameter.default.as_ref());
            // The caller's own limits come first, so that an error never lists what belongs to others.
            if let Some(narrowed) = parameter.narrowed(limits)
                // To many services an empty list means everything.
                && given.and_then(|value| narrowed.accept(value)).is_none_or(|value| value == json!([]))
            {
                return Err(Code::Denied.because(format!(
                    "For this caller, {name} must be {}.",
                    narrowed.expectation()
                )));
            }
            match given.map(|value| parameter.accept(value)) {
                Some(Some(value)) => drop(checked.insert(name.clone(), value)),
                Some(None) => {
                    return Err(invalid(format!(
                        "{name} must be {}.",
                        parameter.expectation()
                    )));
                }
                None if parameter.optional => {}
                None => {
                    return Err(invalid(format!(
                        "{name} is missing. It must be {}.",
                        parameter.expectation()
                    )));
                }
            }
        }
        Ok(checked)
    }
}
