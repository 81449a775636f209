//! A TOML document as a tree in which every key and value remembers its place.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Place, Problem, Problems, Source, lookalikes};

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// A boolean, a number or a string.
    Scalar(Value),
    List(Vec<Node>),
    Table(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub place: Place,
    pub node: Node,
}

impl Node {
    /// Parses a whole file. One with a syntax error gives nothing, as what is left of it would only mislead.
    pub fn parse(source: Source, problems: &Problems) -> Option<Self> {
        let source = Arc::new(source);
        let (document, errors) = DeTable::parse_recoverable(&source.text);
        let mut reported_until = 0;
        let mut errors: Vec<_> = errors
            .iter()
            .map(|error| (place(&source, error.span()), error.message()))
            .collect();
        errors.sort_by_key(|(place, _)| place.span.start);
        for (place, message) in &errors {
            // One slip often makes several errors on its line.
            if place.span.start >= reported_until {
                let line = line_around(&source.text, place.span.start);
                reported_until = line.end + 1;
                let lookalike = lookalikes::blame(place, "this line", &source.text[line]);
                problems.add(lookalike.unwrap_or_else(|| Problem::error(place, *message)));
            }
        }
        let root = Spanned::new(0..0, DeValue::Table(document.into_inner()));
        errors.is_empty().then(|| convert(&source, &root, problems))
    }

    /// A computed value, standing where its expression stood.
    pub fn from_json(value: Value, place: &Place) -> Self {
        let node = |value| Self::from_json(value, place);
        let data = match value {
            Value::Array(items) => Data::List(items.into_iter().map(node).collect()),
            Value::Object(members) => Data::Table(
                members
                    .into_iter()
                    .map(|(key, value)| Entry {
                        key,
                        place: place.clone(),
                        node: node(value),
                    })
                    .collect(),
            ),
            scalar => Data::Scalar(scalar),
        };
        Self {
            place: place.clone(),
            data,
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.data {
            Data::Scalar(value) => value.clone(),
            Data::List(items) => items.iter().map(Self::to_json).collect(),
            Data::Table(entries) => entries
                .iter()
                .map(|entry| (entry.key.clone(), entry.node.to_json()))
                .collect(),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.data {
            Data::Scalar(value) => value.as_str(),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match &self.data {
            Data::Table(entries) => entries
                .iter()
                .find(|entry| entry.key == key)
                .map(|entry| &entry.node),
            _ => None,
        }
    }

    /// Adds or replaces a key of a table.
    pub fn set(&mut self, key: &str, node: Node) {
        if let Data::Table(entries) = &mut self.data {
            entries.retain(|entry| entry.key != key);
            entries.push(Entry {
                key: key.to_owned(),
                place: node.place.clone(),
                node,
            });
        }
    }

    /// Equal for two nodes that mean the same, whatever their comments, layout and order of keys.
    pub fn fingerprint(&self) -> u64 {
        let mut value = self.to_json();
        value.sort_all_objects();
        let mut hasher = DefaultHasher::new();
        (value.to_string(), &self.place.source.folder).hash(&mut hasher);
        hasher.finish()
    }
}

fn place(source: &Arc<Source>, span: Option<Range<usize>>) -> Place {
    let span = span.unwrap_or_default();
    let start = source.text.floor_char_boundary(span.start);
    Place {
        source: source.clone(),
        span: start..source.text.ceil_char_boundary(span.end).max(start),
    }
}

fn convert(source: &Arc<Source>, value: &Spanned<DeValue<'_>>, problems: &Problems) -> Node {
    let here = place(source, Some(value.span()));
    let number = |number: Option<Number>| {
        Data::Scalar(Value::Number(number.unwrap_or_else(|| {
            problems.add(Problem::error(&here, "this number is out of range"));
            0.into()
        })))
    };
    let data = match value.get_ref() {
        DeValue::Boolean(flag) => Data::Scalar((*flag).into()),
        DeValue::String(text) => Data::Scalar(text.as_ref().into()),
        DeValue::Datetime(moment) => Data::Scalar(moment.to_string().into()),
        DeValue::Integer(integer) => number(
            i64::from_str_radix(integer.as_str(), integer.radix())
                .ok()
                .map(Into::into),
        ),
        DeValue::Float(float) => number(float.as_str().parse().ok().and_then(Number::from_f64)),
        DeValue::Array(items) => Data::List(
            items
                .iter()
                .map(|item| convert(source, item, problems))
                .collect(),
        ),
        DeValue::Table(table) => Data::Table(
            table
                .iter()
                .map(|(key, value)| Entry {
                    key: key.get_ref().to_string(),
                    place: place(source, Some(key.span())),
                    node: convert(source, value, problems),
                })
                .collect(),
        ),
    };
    Node { place: here, data }
}

fn line_around(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    start
        ..text[offset..]
            .find('\n')
            .map_or(text.len(), |newline| offset + newline)
}
