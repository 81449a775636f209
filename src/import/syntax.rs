//! Reads JSON and YAML into the same values.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::options::NonFiniteFloatPolicy;

use super::error::FileError;

/// The same as serde_json's limit.
const MAX_DEPTH: usize = 128;
/// How many parser events YAML's aliases may repeat for each byte of the file, and the least and
/// the most that this comes to. A few lines of aliases could otherwise fill the memory.
const REPEATS_PER_BYTE: usize = 32;
const MIN_REPEATS: usize = 500_000;
const MAX_REPEATS: usize = 8_000_000;

pub fn parse(bytes: &[u8]) -> Result<Value, FileError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        return Err(FileError::Encoding);
    }
    if !text.trim_start().starts_with(['{', '[']) {
        return parse_yaml(&text);
    }

    // YAML may start with a bracket too, but a mistake in such a file is most likely one in JSON.
    match text.parse() {
        Ok(value) => Ok(value),
        Err(json_error) => parse_yaml(&text).map_err(|_| FileError::Json(json_error)),
    }
}

/// A list's items. A single value counts as a list of one, as both formats allow in places.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn parse_yaml(text: &str) -> Result<Value, FileError> {
    match serde_saphyr::from_str_with_options(text, yaml_options(text.len())) {
        Ok(YamlValue(value)) => Ok(value),
        Err(error) => Err(classify(error)),
    }
}

/// YAML 1.2, which OpenAPI asks for, with limits that only depth and aliases can reach.
fn yaml_options(length: usize) -> serde_saphyr::Options {
    let repeats = length
        .saturating_mul(REPEATS_PER_BYTE)
        .clamp(MIN_REPEATS, MAX_REPEATS);
    serde_saphyr::options! {
        strict_booleans: true,
        allow_numeric_underscores: false,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        null_as_string: true,
        ignore_binary_tag_for_string: true,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: repeats },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_recorded_anchor_events: repeats,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// Tells a limit that was reached from a mistake in the YAML.
fn classify(error: serde_saphyr::Error) -> FileError {
    use serde_saphyr::Error;

    let mut cause = &error;
    while let Error::AliasError { error: inner, .. } = cause {
        cause = inner;
    }
    match cause {
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => FileError::TooDeep,
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => FileError::TooManyAliases,
        _ => FileError::Yaml(Box::new(error)),
    }
}

/// A value from YAML. An integer of over 64 bits becomes a float, as it does in JSON.
struct YamlValue(Value);

impl<'de> Deserialize<'de> for YamlValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor).map(Self)
    }
}

struct YamlVisitor;

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON has too")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok((number as f64).into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(YamlValue(item)) = sequence.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((key, YamlValue(value))) = mapping.next_entry()? {
            members.insert(key, value);
        }
        Ok(members.into())
    }
}
