//! Reads JSON from outside, with a limit on the memory that it may take.
//!
//! A parsed value takes up to 300 bytes, however short its text is. A limit on bytes alone would
//! therefore let a 2 MiB frame take hundreds of megabytes.

use serde_json::Value;

/// The most values in one document. Lists, objects and the keys of objects each count as one.
pub const MAX_VALUES: usize = 100_000;

/// A document holds more than [`MAX_VALUES`] values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the JSON has more than {MAX_VALUES} values")]
pub struct TooManyValues;

/// Why [`parse_bounded`] refused a document.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error(transparent)]
    TooManyValues(#[from] TooManyValues),
    #[error(transparent)]
    Syntax(#[from] serde_json::Error),
}

/// Parses a document that has at most [`MAX_VALUES`] values.
pub fn parse_bounded(bytes: &[u8]) -> Result<Value, JsonError> {
    check_bounded(bytes)?;
    Ok(serde_json::from_slice(bytes)?)
}

/// Refuses a document with more than [`MAX_VALUES`] values, in one pass and without allocating.
///
/// It does not check the syntax. Call it before handing bytes to a library that parses them.
pub fn check_bounded(bytes: &[u8]) -> Result<(), TooManyValues> {
    // Each value takes at least one byte.
    if bytes.len() <= MAX_VALUES {
        return Ok(());
    }

    let mut rest = bytes;
    for _ in 0..=MAX_VALUES {
        match after_next_value_start(rest) {
            Some(after) => rest = after,
            None => return Ok(()),
        }
    }
    Err(TooManyValues)
}

/// Skips the next scalar or opening bracket. Returns `None` if there is none.
fn after_next_value_start(bytes: &[u8]) -> Option<&[u8]> {
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b",:]}".contains(byte);
    let start = bytes.iter().position(|byte| !is_separator(byte))?;
    let rest = &bytes[start + 1..];

    let length = match bytes[start] {
        b'[' | b'{' => 0,
        b'"' => length_to_closing_quote(rest),
        _ => rest.iter().position(is_separator).unwrap_or(rest.len()),
    };
    Some(&rest[length..])
}

/// The number of bytes up to and including the quote that ends a string.
fn length_to_closing_quote(bytes: &[u8]) -> usize {
    let mut index = 0;
    while let Some(byte) = bytes.get(index) {
        match byte {
            b'"' => return index + 1,
            b'\\' => index += 2,
            _ => index += 1,
        }
    }
    bytes.len()
}

/// The text of a string. A value of any other type counts as empty text.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The members of an object. A value of any other type has none.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_of(item: &str, count: usize) -> Vec<u8> {
        format!("[{}]", vec![item; count].join(", ")).into_bytes()
    }

    #[test]
    fn the_limit_is_exact_for_every_type() {
        let items = [
            ("-1.5e3", 1),
            ("null", 1),
            ("[]", 1),
            (r#""a\\""#, 1),
            ("[0]", 2),
            (r#"{"a":true}"#, 3),
        ];
        for (item, values) in items {
            let most = (MAX_VALUES - 1) / values;
            assert_eq!(check_bounded(&list_of(item, most)), Ok(()), "{item}");
            let refused = check_bounded(&list_of(item, most + 1));
            assert_eq!(refused, Err(TooManyValues), "{item}");
        }
    }

    #[test]
    fn punctuation_inside_a_string_is_not_counted() {
        let text = r#"[0,"{"#.repeat(MAX_VALUES);
        let document = serde_json::to_vec(&text).unwrap();
        assert_eq!(parse_bounded(&document).unwrap(), text);
    }

    #[test]
    fn bad_syntax_is_told_from_too_many_values() {
        assert!(matches!(parse_bounded(b"[1,"), Err(JsonError::Syntax(_))));
        let large = parse_bounded(&list_of("0", MAX_VALUES));
        assert!(matches!(large, Err(JsonError::TooManyValues(_))));
    }
}
