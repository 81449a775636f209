//! Converts between JSON and MiniJinja's values.

use minijinja::value::ValueKind;
use serde_json::{Map, Number, Value};

use super::size::{Budget, LimitError, WorkCounter};

/// Why an expression's value has no form in JSON.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum ValueError {
    #[error("a part of its value is undefined")]
    UndefinedPart,
    #[error("its value is not data")]
    NotData,
    #[error("the number is too large")]
    NumberTooLarge,
    #[error("the number is not finite")]
    NotFinite,
    #[error(transparent)]
    Limit(#[from] LimitError),
}

pub fn from_json(value: &Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => whole.into(),
            (_, Some(whole)) => whole.into(),
            _ => number.as_f64().into(),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(from_json)).into(),
        Value::Object(members) => {
            let pairs = members.iter();
            minijinja::Value::from_pairs(pairs.map(|(key, item)| (key.as_str(), from_json(item))))
        }
    }
}

/// Copies a value into JSON, if `budget` has room for it.
pub fn to_json(
    value: &minijinja::Value,
    budget: &mut Budget,
    work: &WorkCounter,
) -> Result<Value, ValueError> {
    let before = budget.bytes();
    let spent = budget.spend(value);
    work.add_copy(budget.bytes() - before);
    spent?;

    copy(value)
}

fn copy(value: &minijinja::Value) -> Result<Value, ValueError> {
    match value.kind() {
        ValueKind::Undefined => Err(ValueError::UndefinedPart),
        ValueKind::None => Ok(Value::Null),
        ValueKind::Bool => Ok(value.is_true().into()),
        ValueKind::String => Ok(value.as_str().into()),
        ValueKind::Number => copy_number(value).map(Value::Number),
        ValueKind::Seq | ValueKind::Iterable => copy_list(value).map(Value::Array),
        ValueKind::Map => copy_map(value).map(Value::Object),
        _ => Err(ValueError::NotData),
    }
}

fn copy_number(value: &minijinja::Value) -> Result<Number, ValueError> {
    if value.is_integer() {
        let whole = i128::try_from(value.clone()).map_err(|_| ValueError::NumberTooLarge)?;
        return Number::from_i128(whole).ok_or(ValueError::NumberTooLarge);
    }

    let float = f64::try_from(value.clone()).map_err(|_| ValueError::NotFinite)?;
    // Adding zero turns the -0.0 that rounding can give into 0.0.
    Number::from_f64(float + 0.0).ok_or(ValueError::NotFinite)
}

fn copy_list(value: &minijinja::Value) -> Result<Vec<Value>, ValueError> {
    let mut list = Vec::with_capacity(value.len().unwrap_or(0));
    for item in value.try_iter().map_err(|_| ValueError::NotData)? {
        list.push(copy(&item)?);
    }
    Ok(list)
}

/// Leaves out the members that are undefined.
fn copy_map(value: &minijinja::Value) -> Result<Map<String, Value>, ValueError> {
    let mut members = Map::with_capacity(value.len().unwrap_or(0));
    for key in value.try_iter().map_err(|_| ValueError::NotData)? {
        let item = value.get_item(&key).unwrap_or_default();
        if !item.is_undefined() {
            members.insert(key.to_string(), copy(&item)?);
        }
    }
    Ok(members)
}
