//! Reads the declaration of a parameter.

use regex_lite::Regex;
use serde_json::{Number, Value};

use super::parameter::{Parameter, VALUE_TYPES, ValueType};
use crate::config::{Field, KEYWORDS, Key, Table, Type, keys, words};

keys! {
    /// The keys of a parameter.
    pub const KEYS;
    /// The type of its values.
    TYPE = Key::new("type", Type::Choice(|| words(VALUE_TYPES))).required();
    /// What the model is told about it.
    DESCRIPTION = Key::new("description", Type::Text);
    /// The lowest number that is allowed.
    MINIMUM = Key::new("minimum", Type::Number);
    /// The highest number that is allowed.
    MAXIMUM = Key::new("maximum", Type::Number);
    /// The only values that are allowed.
    ENUM = Key::new("enum", Type::List(&Type::Any));
    /// A regular expression that a string must match. Use `^` and `$` to match the whole string.
    PATTERN = Key::new("pattern", Type::Text);
    /// The most characters of a string, or the most items of an array.
    MAX_LENGTH = Key::new("max_length", Type::Integer(1, 1 << 20));
    /// What an array holds, declared like a parameter. An array needs it.
    ITEMS = Key::new("items", PARAMETER_TYPE);
    /// The value when none is given. `null` counts as none, and so does an empty text that is not
    /// a valid value.
    DEFAULT = Key::new("default", Type::Any);
    /// Whether it may be left out. It is then undefined in expressions.
    OPTIONAL = Key::new("optional", Type::Boolean).default_boolean(false);
    /// Whether to keep its value out of the audit record.
    SECRET = Key::new("secret", Type::Boolean).default_boolean(false);
}

/// The type of a parameter's declaration.
pub const PARAMETER_TYPE: Type = Type::Table("parameter", all_keys);

fn all_keys() -> Vec<Key> {
    KEYS.to_vec()
}

/// Reports a name that an expression could not use.
pub fn check_identifier(name: &str, field: Field<'_>) {
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');

    if !is_identifier || KEYWORDS.contains(&name) {
        field.error(format!(
            "`{name}` cannot be a name in an expression: \
             use letters, digits and `_`, and no keyword"
        ));
    }
}

impl Parameter {
    /// Reads a parameter.
    ///
    /// One with a mistake counts as optional, so that those who leave it out are not blamed too.
    pub fn read(field: Field<'_>) -> Self {
        check_identifier(field.key, field);

        Self::read_declaration(field).unwrap_or_else(|| Self {
            name: field.key.to_owned(),
            optional: true,
            ..Self::default()
        })
    }

    /// Reads a value from the configuration, under the same rules as an argument.
    pub fn read_value(&self, field: Field<'_>) -> Option<Value> {
        let value = self.accept(&field.node.to_json());
        value.or_else(|| field.expected(self.expectation_in_toml()))
    }

    fn read_declaration(field: Field<'_>) -> Option<Self> {
        let table = field.table(KEYS)?;
        let value_type = table.require_field(TYPE)?.choice(VALUE_TYPES)?;
        forbid_keys_of_other_types(table, value_type);

        let items = match value_type {
            ValueType::Array => table.require_field(ITEMS).and_then(Self::read_declaration),
            _ => None,
        };
        let mut parameter = Self {
            name: field.key.to_owned(),
            value_type,
            description: table.get(DESCRIPTION),
            minimum: table.read(MINIMUM, read_number),
            maximum: table.read(MAXIMUM, read_number),
            pattern: table.read(PATTERN, read_pattern),
            max_length: table.integer(MAX_LENGTH),
            items: items.map(Box::new),
            optional: table.flag(OPTIONAL),
            secret: table.flag(SECRET),
            ..Self::default()
        };
        if let (Some(minimum), Some(maximum)) = (&parameter.minimum, &parameter.maximum)
            && minimum.as_f64() > maximum.as_f64()
        {
            field.error("`minimum` is above `maximum`");
        }

        parameter.choices = table.read(ENUM, |field| parameter.read_choices(field));
        parameter.default = table.read(DEFAULT, |field| parameter.read_value(field));
        parameter.optional |= table.has(DEFAULT) && parameter.default.is_none();
        Some(parameter)
    }

    fn read_choices(&self, field: Field<'_>) -> Option<Vec<Value>> {
        if field.items().next().is_none() {
            return field.expected("a list of values");
        }
        Some(
            field
                .items()
                .filter_map(|item| self.read_value(item))
                .collect(),
        )
    }
}

fn forbid_keys_of_other_types(table: Table<'_>, value_type: ValueType) {
    if !matches!(value_type, ValueType::Integer | ValueType::Number) {
        table.forbid(&[MINIMUM, MAXIMUM], "applies to integers and numbers only");
    }
    if value_type != ValueType::String {
        table.forbid(&[PATTERN], "applies to strings only");
    }
    if !matches!(value_type, ValueType::String | ValueType::Array) {
        table.forbid(&[MAX_LENGTH], "applies to strings and arrays only");
    }
    if value_type != ValueType::Array {
        table.forbid(&[ITEMS], "applies to arrays only");
    }
}

/// Reads a number as it is written, so that a large integer is not rounded.
fn read_number(field: Field<'_>) -> Option<Number> {
    match field.node.to_json() {
        Value::Number(number) => Some(number),
        _ => field.expected("a number"),
    }
}

fn read_pattern(field: Field<'_>) -> Option<Regex> {
    let Some(pattern) = field.node.as_str() else {
        return field.expected("a regular expression in quotes");
    };

    match Regex::new(pattern) {
        Ok(pattern) => Some(pattern),
        Err(error) => {
            field.error(format!("this is not a usable regular expression: {error}"));
            None
        }
    }
}
