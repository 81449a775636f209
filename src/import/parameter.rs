//! Declares a tool's parameter that says as much of a schema as it can.

use serde_json::{Map, Value};

use super::error::Reason;
use super::schema::Schema;
use super::text::{prose, sentences};
use super::validate::check_parameter;
use crate::config::as_text;
use crate::config::json::text;

/// The greatest `max_length` that a parameter takes.
const MAX_LENGTH: f64 = (1 << 20) as f64;
const MAX_CHOICES: usize = 2000;
/// Past this, a float no longer tells neighbouring integers apart.
const MAX_EXACT_FLOAT: f64 = 1e15;

/// What kind of value a parameter stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// It goes into the URL or a header, where a value of no stated type is text.
    Text,
    Json,
}

pub struct Declaration {
    /// The keys of the parameter's table.
    pub keys: Map<String, Value>,
    /// The schema's keywords that it does not check.
    pub lost: Vec<String>,
    /// Whether the schema allows null, which a parameter does not.
    pub loses_null: bool,
    /// The keywords that have been dealt with: they are in `keys`, or else in `lost`.
    handled: Vec<&'static str>,
}

/// One end of a range of numbers.
struct Side {
    inclusive: &'static str,
    exclusive: &'static str,
    /// The step from this end into the range.
    inward: i64,
}

const SIDES: [Side; 2] = [
    Side {
        inclusive: "minimum",
        exclusive: "exclusiveMinimum",
        inward: 1,
    },
    Side {
        inclusive: "maximum",
        exclusive: "exclusiveMaximum",
        inward: -1,
    },
];

impl Declaration {
    /// The declaration for a schema, which is sure to pass `check`.
    pub fn new(schema: &Schema<'_>, usage: Usage, with_default: bool) -> Result<Self, Reason> {
        let value_type = type_of(schema, usage)?;
        let mut declaration = Self::read(schema, value_type, usage)?;

        let default = schema.first("default");
        if with_default && !default.is_null() {
            let default = convert(default, value_type).unwrap_or_else(|| default.clone());
            declaration.keys.insert("default".into(), default);
        }
        declaration.drop_keys_that_fail()?;
        Ok(declaration)
    }

    fn read(schema: &Schema<'_>, value_type: &str, usage: Usage) -> Result<Self, Reason> {
        let mut declaration = Self {
            keys: Map::from_iter([("type".into(), value_type.into())]),
            lost: Vec::new(),
            loses_null: schema.allows_null(),
            handled: Vec::new(),
        };
        match value_type {
            "boolean" => {}
            "integer" | "number" => declaration.add_range(schema, value_type == "integer"),
            "string" => declaration.add_string_keys(schema)?,
            "array" => declaration.add_list_keys(schema, usage)?,
            other => return Err(Reason::UnsupportedType(other.into())),
        }
        declaration.add_choices(schema, value_type);

        let others = schema.keywords_other_than(&declaration.handled);
        declaration.lost.extend(others);
        Ok(declaration)
    }

    fn add_range(&mut self, schema: &Schema<'_>, is_integer: bool) {
        for side in &SIDES {
            self.handled.extend([side.inclusive, side.exclusive]);
            let mut bounds = Vec::new();
            for part in schema.parts() {
                bounds.extend(self.read_bounds(part, side, is_integer));
            }

            let tightness = |bound: &Value| bound.as_f64().unwrap_or(0.0) * side.inward as f64;
            bounds.sort_by(|a, b| tightness(a).total_cmp(&tightness(b)));
            if let Some(tightest) = bounds.pop() {
                self.keys.insert(side.inclusive.into(), tightest);
            }
        }

        let fits_32_bits = |side: &Side| {
            let bound = self.keys.get(side.inclusive).and_then(Value::as_i64);
            bound.is_some_and(|bound| i32::try_from(bound).is_ok())
        };
        let is_implied = |format: &Value| match text(format) {
            "int64" | "double" | "float" => true,
            "int32" => SIDES.iter().all(fits_32_bits),
            _ => false,
        };
        if schema.all("format").all(is_implied) {
            self.handled.push("format");
        }
    }

    /// One part's bounds on one side, each as an inclusive one.
    fn read_bounds(&mut self, part: &Value, side: &Side, is_integer: bool) -> Vec<Value> {
        // OpenAPI 3.0 has a flag beside the bound, where later schemas have a bound of its own.
        let is_flagged = part[side.exclusive] == true;

        let mut bounds = Vec::new();
        for (keyword, is_exclusive) in [(side.inclusive, is_flagged), (side.exclusive, true)] {
            if matches!(part[keyword], Value::Null | Value::Bool(_)) {
                continue;
            }
            let Some(bound) = number(&part[keyword]) else {
                self.lost.push(keyword.into());
                continue;
            };

            let inside = next_integer(&bound, side.inward).filter(|_| is_exclusive && is_integer);
            if is_exclusive && inside.is_none() {
                self.lost.push(side.exclusive.into());
            }
            bounds.push(inside.map_or(bound, Value::from));
        }
        bounds
    }

    fn add_string_keys(&mut self, schema: &Schema<'_>) -> Result<(), Reason> {
        if schema.all("format").any(|format| format == "binary") {
            return Err(Reason::File);
        }
        self.add_max_length(schema, "maxLength");

        self.handled.push("pattern");
        let pattern = schema.first("pattern");
        if !pattern.is_null() {
            self.keys.insert("pattern".into(), pattern.clone());
        }
        if schema.all("pattern").any(|other| other != pattern) {
            self.lost.push("pattern".into());
        }

        if schema.all("format").any(|format| format == "password") {
            self.keys.insert("secret".into(), true.into());
        }
        if schema.all("format").all(|format| format == "password") {
            self.handled.push("format");
        }
        Ok(())
    }

    fn add_list_keys(&mut self, schema: &Schema<'_>, usage: Usage) -> Result<(), Reason> {
        // A list of schemas describes a tuple, whose items have different types.
        if schema
            .all("items")
            .chain(schema.all("prefixItems"))
            .any(Value::is_array)
        {
            return Err(Reason::ListOfStructures);
        }
        let in_items = |reason| Reason::InItems(Box::new(reason));
        let item_schema = schema.item().map_err(in_items)?;
        let item_type = type_of(&item_schema, usage).map_err(in_items)?;
        if matches!(item_type, "array" | "object") {
            return Err(Reason::ListOfStructures);
        }
        let mut item = Self::read(&item_schema, item_type, usage).map_err(in_items)?;
        item.drop_keys_that_fail().map_err(in_items)?;

        self.handled.push("items");
        self.keys.insert("items".into(), item.keys.into());
        self.lost.extend(item.lost);
        self.loses_null |= item.loses_null;
        self.add_max_length(schema, "maxItems");
        Ok(())
    }

    fn add_max_length(&mut self, schema: &Schema<'_>, keyword: &'static str) {
        let lengths = schema
            .all(keyword)
            .filter_map(|length| number(length)?.as_f64());
        let least = lengths.fold(f64::INFINITY, f64::min);
        if (1.0..=MAX_LENGTH).contains(&least) {
            self.handled.push(keyword);
            self.keys.insert("max_length".into(), (least as u64).into());
        }
    }

    /// Keeps the values that every `enum` and `const` allows.
    fn add_choices(&mut self, schema: &Schema<'_>, value_type: &str) {
        let lists = schema.value_lists();
        if lists.is_empty() {
            return;
        }

        let choices = common_values(&lists, value_type);
        if choices.is_empty() {
            // The constants of alternatives have no keyword of their own to be listed under.
            self.lost.push("enum".into());
        } else {
            self.handled.extend(["enum", "const"]);
            self.keys.insert("enum".into(), choices.into());
        }
    }

    /// Moves each key that `check` refuses to `lost`.
    fn drop_keys_that_fail(&mut self) -> Result<(), Reason> {
        if check_parameter(&self.keys).is_ok() {
            return Ok(());
        }

        // Each is tried beside those before it, so the one that says most comes first.
        let optional = [
            "enum",
            "minimum",
            "maximum",
            "max_length",
            "pattern",
            "default",
        ];
        let removed = optional.map(|key| (key, self.keys.shift_remove(key)));
        check_parameter(&self.keys)?;
        for (key, value) in removed {
            let Some(value) = value else { continue };
            self.keys.insert(key.into(), value);
            if check_parameter(&self.keys).is_err() {
                self.keys.shift_remove(key);
                self.lost.push(self.keyword_for(key).into());
            }
        }
        Ok(())
    }

    /// What JSON Schema calls a key of this parameter.
    fn keyword_for(&self, key: &'static str) -> &'static str {
        match key {
            "max_length" if self.keys["type"] == "array" => "maxItems",
            "max_length" => "maxLength",
            same => same,
        }
    }
}

/// What a model should know beside the type: the meaning, the unit and the format.
pub fn describe(schema: &Schema<'_>, description: &str) -> String {
    let meanings = [
        description,
        text(schema.first("description")),
        text(schema.first("title")),
    ];
    let meaning = meanings.into_iter().find(|words| !words.is_empty());
    let labelled = |label: &str, value: Option<&Value>| match value {
        Some(Value::String(value)) => format!("{label}: {}", prose(value, 60)),
        _ => String::new(),
    };
    let is_string = matches!(schema.value_type(), Ok(Some("string")));

    sentences(&[
        &prose(meaning.unwrap_or_default(), 300),
        &labelled(
            "Unit",
            schema.all("unit").chain(schema.all("x-unit")).next(),
        ),
        &labelled("Format", schema.all("format").find(|_| is_string)),
    ])
}

fn type_of<'a>(schema: &Schema<'a>, usage: Usage) -> Result<&'a str, Reason> {
    match (schema.value_type()?, usage) {
        (Some(name), _) => Ok(name),
        (None, Usage::Text) => Ok("string"),
        (None, Usage::Json) => Err(Reason::NoSingleType),
    }
}

/// The values of this type that are in every list. There are none if a list is too long to keep.
fn common_values(lists: &[Vec<&Value>], value_type: &str) -> Vec<Value> {
    if lists.iter().any(|list| list.len() > MAX_CHOICES) {
        return Vec::new();
    }
    let mut converted = lists.iter().map(|list| {
        let values = list.iter().filter_map(|value| convert(value, value_type));
        values.collect::<Vec<_>>()
    });

    let mut common = converted.next().unwrap_or_default();
    for list in converted {
        common.retain(|value| list.contains(value));
    }
    common
}

/// A value as the given type. Documents often leave text unquoted, and quote numbers.
fn convert(value: &Value, value_type: &str) -> Option<Value> {
    match (value_type, value) {
        ("string", Value::String(_) | Value::Number(_) | Value::Bool(_)) => {
            Some(as_text(value).into())
        }
        ("boolean", _) => as_text(value).parse::<bool>().ok().map(Value::from),
        ("integer", _) => number(value).filter(Value::is_i64),
        ("number", _) => number(value),
        ("array", Value::Array(_)) => Some(value.clone()),
        _ => None,
    }
}

/// A finite number in a form that TOML has: an integer where it is exactly one, else a float.
fn number(value: &Value) -> Option<Value> {
    let written = as_text(value);
    if let Ok(integer) = written.trim().parse::<i64>() {
        return Some(integer.into());
    }
    match written.trim().parse::<f64>().ok()? {
        real if real.fract() == 0.0 && real.abs() < MAX_EXACT_FLOAT => Some((real as i64).into()),
        real if real.is_finite() => Some(real.into()),
        _ => None,
    }
}

/// The nearest integer past a bound, in the direction of `step`.
fn next_integer(bound: &Value, step: i64) -> Option<i64> {
    if let Some(integer) = bound.as_i64() {
        return integer.checked_add(step);
    }
    let real = bound.as_f64().filter(|real| real.abs() < MAX_EXACT_FLOAT)?;
    let rounded = if step > 0 { real.ceil() } else { real.floor() };
    Some(rounded as i64)
}
