//! Reads single values out of a cloud's JSON.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

/// The longest id that is repeated in an answer, as JSON text.
const MAX_ID_BYTES: usize = 130;

/// A whole number, which clouds write as a number or as text.
pub fn number(value: &Value) -> Option<i64> {
    match value {
        Value::String(text) => text.trim().parse().ok(),
        _ => value.as_i64(),
    }
}

/// Whether an id is short enough to be repeated in a frame that has a limit of its own.
pub fn can_echo(id: &Value) -> bool {
    (id.is_number() || id.is_string()) && id.to_string().len() <= MAX_ID_BYTES
}

/// The text or whole number at a path of members, or `null`. It keeps nothing else of the document
/// in memory, so it serves for one that is too large to parse.
pub fn scalar_at(document: &str, path: &[&str]) -> Value {
    let mut reader = serde_json::Deserializer::from_str(document);
    ScalarAt(path).deserialize(&mut reader).unwrap_or_default()
}

struct ScalarAt<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for ScalarAt<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self.0 {
            [] => deserializer.deserialize_any(self),
            _ => deserializer.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for ScalarAt<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object, a text or a whole number")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut found = Value::Null;
        while let Some(name) = members.next_key::<String>()? {
            match self.0 {
                [first, rest @ ..] if name == *first => {
                    found = members.next_value_seed(ScalarAt(rest))?;
                }
                _ => {
                    members.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(found)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_scalar_at_exactly_the_path_is_found() {
        let cases = [
            (r#"{"id":1,"a":{"x":[{"id":2}],"id":3}}"#, json!(3)),
            (r#"{"a":{"id":"b\"c"},"z":[]}"#, json!("b\"c")),
            (r#"{"a":{"id":-4}}"#, json!(-4)),
            (r#"{"a":{"id":[1]}}"#, Value::Null),
            (r#"{"a":{"id":{"id":1}}}"#, Value::Null),
            (r#"{"a":7}"#, Value::Null),
            (r#"{"a":{"id":"#, Value::Null),
        ];

        for (document, expected) in cases {
            assert_eq!(scalar_at(document, &["a", "id"]), expected, "{document}");
        }
    }
}
