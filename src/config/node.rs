//! A TOML document as a tree in which every key and value remembers its place.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue, Error};

use super::{Place, Problem, Problems, Source, lookalikes};

/// A value, and where it is written.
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

/// One key of a table, with the place of the key itself.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub place: Place,
    pub node: Node,
}

impl Node {
    /// Parses a whole file.
    ///
    /// One with a syntax error gives nothing, as what is left of it would only mislead.
    pub fn parse(source: Source, problems: &Problems) -> Option<Self> {
        let source = Arc::new(source);
        let (document, errors) = DeTable::parse_recoverable(&source.text);
        if !errors.is_empty() {
            report_syntax_errors(&source, errors, problems);
            return None;
        }

        let root = Spanned::new(0..0, DeValue::Table(document.into_inner()));
        Some(convert(&source, &root, problems))
    }

    /// The node for a computed value, at the place of the expression that gave it.
    pub fn from_json(value: Value, place: &Place) -> Self {
        let node = |value| Self::from_json(value, place);
        let data = match value {
            Value::Array(items) => Data::List(items.into_iter().map(node).collect()),
            Value::Object(members) => {
                let entries = members.into_iter().map(|(key, value)| Entry {
                    key,
                    place: place.clone(),
                    node: node(value),
                });
                Data::Table(entries.collect())
            }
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

    /// The value of a key, if this is a table that has it.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Data::Table(entries) = &self.data else {
            return None;
        };
        let entry = entries.iter().find(|entry| entry.key == key)?;
        Some(&entry.node)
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

    /// A hash of what the node means. Comments, layout and the order of keys do not change it.
    pub fn fingerprint(&self) -> u64 {
        let mut value = self.to_json();
        value.sort_all_objects();

        let mut hasher = DefaultHasher::new();
        value.to_string().hash(&mut hasher);
        self.place.source.folder.hash(&mut hasher);
        hasher.finish()
    }
}

/// Reports the first error of each line. One slip often makes several.
fn report_syntax_errors(source: &Arc<Source>, mut errors: Vec<Error>, problems: &Problems) {
    errors.sort_by_key(|error| error.span().unwrap_or_default().start);

    let mut reported_until = 0;
    for error in errors {
        let place = place(source, error.span().unwrap_or_default());
        if place.span.start < reported_until {
            continue;
        }
        let line = source.line_at(place.span.start);
        reported_until = line.end + 1;

        let lookalike = lookalikes::lookalike_error(&place, "this line", &source.text[line]);
        let problem = lookalike.unwrap_or_else(|| Problem::error(&place, error.message()));
        problems.add(problem.in_syntax());
    }
}

/// The place of `span`, widened to whole characters.
fn place(source: &Arc<Source>, span: Range<usize>) -> Place {
    let start = source.text.floor_char_boundary(span.start);
    let end = source.text.ceil_char_boundary(span.end).max(start);
    Place {
        source: source.clone(),
        span: start..end,
    }
}

fn convert(source: &Arc<Source>, value: &Spanned<DeValue<'_>>, problems: &Problems) -> Node {
    let here = place(source, value.span());
    let child = |value| convert(source, value, problems);

    let data = match value.get_ref() {
        DeValue::Array(items) => Data::List(items.iter().map(child).collect()),
        DeValue::Table(table) => {
            let entries = table.iter().map(|(key, value)| Entry {
                key: key.get_ref().to_string(),
                place: place(source, key.span()),
                node: child(value),
            });
            Data::Table(entries.collect())
        }
        scalar => Data::Scalar(convert_scalar(scalar).unwrap_or_else(|| {
            problems.add(Problem::error(&here, "this number is out of range"));
            0.into()
        })),
    };
    Node { place: here, data }
}

/// Returns `None` for a number that JSON cannot hold.
fn convert_scalar(value: &DeValue<'_>) -> Option<Value> {
    match value {
        DeValue::Boolean(flag) => Some((*flag).into()),
        DeValue::String(text) => Some(text.as_ref().into()),
        DeValue::Datetime(moment) => Some(moment.to_string().into()),
        DeValue::Integer(integer) => {
            let integer = i64::from_str_radix(integer.as_str(), integer.radix());
            integer.ok().map(Value::from)
        }
        DeValue::Float(float) => Number::from_f64(float.as_str().parse().ok()?).map(Value::from),
        DeValue::Array(_) | DeValue::Table(_) => None,
    }
}
