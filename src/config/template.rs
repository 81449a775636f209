//! A configuration value that may hold `{{ expressions }}`.
//!
//! The split into text and expressions happens once, on the integrator's text. What an expression yields is never
//! looked at again, so data cannot become code.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::expression::{Expression, unquoted};
use super::{Data, Field, Names, Problem, Scope, lookalikes};

#[derive(Clone, Debug)]
pub enum Template {
    Literal(Value),
    /// Exactly one expression, which keeps its type.
    Whole(Expression),
    Text(Vec<Piece>),
    List(Vec<Template>),
    Table(Vec<(String, Template)>),
}

#[derive(Clone, Debug)]
pub enum Piece {
    Written(String),
    Computed(Expression),
}

/// A part of a rendered text, for devices that treat supplied text with more care than the integrator's own.
pub enum Fragment<'a> {
    Written(Cow<'a, str>),
    Computed(Value),
}

impl Fragment<'_> {
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Written(text) => Cow::Borrowed(text),
            Self::Computed(value) => as_text(value),
        }
    }
}

impl Template {
    pub fn read(field: Field<'_>, names: &Names) -> Option<Self> {
        if field
            .node
            .as_str()
            .is_some_and(|text| text.contains("｛｛"))
        {
            field
                .problems
                .add(lookalikes::blame(field.place(), "this expression", "｛")?);
            return None;
        }
        if field.is_literal() {
            return Some(Self::Literal(field.node.to_json()));
        }
        match &field.node.data {
            Data::Scalar(_) => Self::read_text(field.node.as_str()?, field, names),
            Data::List(_) => {
                let items: Vec<_> = field.items().map(|item| Self::read(item, names)).collect();
                items.into_iter().collect::<Option<_>>().map(Self::List)
            }
            Data::Table(_) => {
                let read =
                    |member: Field<'_>| Some((member.key.to_owned(), Self::read(member, names)?));
                let members: Vec<_> = field.open_table()?.fields().map(read).collect();
                members.into_iter().collect::<Option<_>>().map(Self::Table)
            }
        }
    }

    /// A condition: a boolean or one expression. Any other text would always be true.
    pub fn read_condition(field: Field<'_>, names: &Names) -> Option<Self> {
        match Self::read(field, names)? {
            condition @ (Self::Whole(_) | Self::Literal(Value::Bool(_))) => Some(condition),
            _ => field.expected("one expression, such as \"{{ level > 3 }}\""),
        }
    }

    pub fn read_text(mut text: &str, field: Field<'_>, names: &Names) -> Option<Self> {
        let whole = text.trim();
        let mut pieces = Vec::new();
        while let Some((written, rest)) = text.split_once("{{") {
            let Some(end) = expression_end(rest) else {
                let unclosed = || Problem::error(field.place(), "this `{{` has no `}}`");
                field.problems.add(
                    lookalikes::blame(field.place(), "this expression", rest)
                        .unwrap_or_else(unclosed),
                );
                return None;
            };
            let expression = Expression::read(rest[..end].trim(), field, names);
            if pieces.is_empty() && whole.len() == end + "{{}}".len() {
                return expression.map(Self::Whole);
            }
            pieces.extend([
                Some(Piece::Written(written.to_owned())),
                expression.map(Piece::Computed),
            ]);
            text = &rest[end + 2..];
        }
        pieces.push(Some(Piece::Written(text.to_owned())));
        pieces.into_iter().collect::<Option<_>>().map(Self::Text)
    }

    /// `None` where the whole value is undefined.
    pub fn render(&self, scope: &Scope) -> Result<Option<Value>, String> {
        Ok(Some(match self {
            Self::Literal(value) => value.clone(),
            Self::Whole(expression) => return expression.value(scope),
            Self::Text(_) => self.text(scope)?.into(),
            Self::List(items) => items
                .iter()
                .map(|item| item.defined(scope))
                .collect::<Result<_, _>>()?,
            Self::Table(members) => {
                let mut object = Map::new();
                for (key, member) in members {
                    object.extend(member.render(scope)?.map(|value| (key.clone(), value)));
                }
                object.into()
            }
        }))
    }

    pub fn text(&self, scope: &Scope) -> Result<String, String> {
        Ok(self.fragments(scope)?.iter().map(Fragment::text).collect())
    }

    pub fn fragments(&self, scope: &Scope) -> Result<Vec<Fragment<'_>>, String> {
        match self {
            Self::Literal(value) => Ok(vec![Fragment::Written(as_text(value))]),
            Self::Text(pieces) => pieces
                .iter()
                .map(|piece| match piece {
                    Piece::Written(text) => Ok(Fragment::Written(text.into())),
                    Piece::Computed(expression) => {
                        defined(expression, scope).map(Fragment::Computed)
                    }
                })
                .collect(),
            _ => Ok(vec![Fragment::Computed(self.defined(scope)?)]),
        }
    }

    pub fn is_true(&self, scope: &Scope) -> Result<bool, String> {
        match self {
            Self::Whole(expression) => expression.is_true(scope),
            other => Ok(matches!(other, Self::Literal(Value::Bool(true)))),
        }
    }

    /// Whether any of its expressions uses a name whose value comes with the call and passes `test`.
    pub fn uses(&self, test: &dyn Fn(&str) -> bool) -> bool {
        let uses = |expression: &Expression| expression.variables.iter().any(|name| test(name));
        match self {
            Self::Literal(_) => false,
            Self::Whole(expression) => uses(expression),
            Self::Text(pieces) => pieces
                .iter()
                .any(|piece| matches!(piece, Piece::Computed(inner) if uses(inner))),
            Self::List(items) => items.iter().any(|item| item.uses(test)),
            Self::Table(members) => members.iter().any(|(_, member)| member.uses(test)),
        }
    }

    fn defined(&self, scope: &Scope) -> Result<Value, String> {
        match self {
            Self::Whole(expression) => defined(expression, scope),
            other => Ok(other.render(scope)?.unwrap_or_default()),
        }
    }
}

impl Field<'_> {
    /// Whether it holds no expression.
    pub fn is_literal(self) -> bool {
        match &self.node.data {
            Data::Scalar(value) => !value
                .as_str()
                .is_some_and(|text| text.contains("{{") || text.contains("｛｛")),
            Data::List(items) => items.iter().all(|node| Field { node, ..self }.is_literal()),
            Data::Table(entries) => entries.iter().all(|entry| {
                Field {
                    node: &entry.node,
                    ..self
                }
                .is_literal()
            }),
        }
    }

    /// Reports an expression where a caller must have no say.
    pub fn fixed(self) -> Option<Self> {
        if self.is_literal() {
            Some(self)
        } else {
            self.expected("written out: it is never an expression")
        }
    }
}

fn defined(expression: &Expression, scope: &Scope) -> Result<Value, String> {
    expression
        .value(scope)?
        .ok_or_else(|| format!("`{}` has no value", expression.source))
}

/// Where the `}}` is that closes an expression, past any strings and `{…}` inside it.
fn expression_end(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (offset, c) in unquoted(text) {
        match c {
            '}' if depth == 0 && text[offset..].starts_with("}}") => return Some(offset),
            '}' => depth = depth.saturating_sub(1),
            '{' => depth += 1,
            _ => {}
        }
    }
    None
}

/// A string as it is; anything else as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::Borrowed)
}
