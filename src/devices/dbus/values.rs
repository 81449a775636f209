//! Converts between JSON and D-Bus's types.

use roxmltree::Node;
use serde_json::Value;
use zbus::{Array, Dict, ObjectPath, Signature, Structure, Variant};

use crate::config::as_text;

/// The types of a method's arguments, from a signature such as `sa{sv}`.
pub fn argument_types(signature: &str) -> Option<Vec<Signature>> {
    if signature.is_empty() {
        return Some(Vec::new());
    }

    // The brackets tell one argument that is a structure from several arguments.
    match format!("({signature})").parse().ok()? {
        Signature::Structure(fields) => Some(fields.iter().cloned().collect()),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum MemberKind {
    Method,
    Property,
}

/// Finds, in introspection data, the signature of a method's arguments or of a property.
pub fn declared_signature(
    xml: &str,
    interface: &str,
    kind: MemberKind,
    member: &str,
) -> Option<String> {
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        nodes_limit: 100_000,
        ..Default::default()
    };
    let document = roxmltree::Document::parse_with_options(xml, options).ok()?;
    let interface = find_child(document.root_element(), "interface", interface)?;
    if kind == MemberKind::Property {
        let property = find_child(interface, "property", member)?;
        return Some(property.attribute("type").unwrap_or_default().to_owned());
    }

    let method = find_child(interface, "method", member)?;
    let inputs = method
        .children()
        .filter(|arg| arg.has_tag_name("arg") && arg.attribute("direction") != Some("out"));
    Some(inputs.filter_map(|arg| arg.attribute("type")).collect())
}

fn find_child<'a, 'xml>(parent: Node<'a, 'xml>, tag: &str, name: &str) -> Option<Node<'a, 'xml>> {
    parent
        .children()
        .find(|node| node.has_tag_name(tag) && node.attribute("name") == Some(name))
}

/// Gives a value the type `wanted`. `None` if it does not fit without loss.
pub fn from_json(value: &Value, wanted: &Signature) -> Option<Variant<'static>> {
    let converted = match wanted {
        Signature::Bool => value.as_bool()?.into(),
        Signature::U8 => to_integer::<u8>(value)?.into(),
        Signature::I16 => to_integer::<i16>(value)?.into(),
        Signature::U16 => to_integer::<u16>(value)?.into(),
        Signature::I32 => to_integer::<i32>(value)?.into(),
        Signature::U32 => to_integer::<u32>(value)?.into(),
        Signature::I64 => to_integer::<i64>(value)?.into(),
        Signature::U64 => to_integer::<u64>(value)?.into(),
        Signature::F64 => value.as_f64()?.into(),
        Signature::Str => to_text(value)?.into(),
        Signature::ObjectPath => ObjectPath::try_from(to_text(value)?).ok()?.into(),
        Signature::Signature => Variant::Signature(value.as_str()?.parse().ok()?),
        Signature::Variant => Variant::Variant(Box::new(from_json(value, &natural_type(value)?)?)),
        Signature::Array(element) => to_array(value, element)?,
        Signature::Dict { key, value: item } => to_dictionary(value, key, item)?,
        Signature::Structure(types) => to_structure(value, &Vec::from_iter(types.iter()))?,
        _ => return None,
    };
    Some(converted)
}

fn to_integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let number = value.as_number()?;
    let whole = match number.as_i128() {
        Some(whole) => whole,
        None => number.as_f64().filter(|float| float.fract() == 0.0)? as i128,
    };
    T::try_from(whole).ok()
}

fn to_text(value: &Value) -> Option<String> {
    // The bus disconnects whoever sends a NUL inside a string.
    let text = value.as_str().filter(|text| !text.contains('\0'))?;
    Some(text.to_owned())
}

fn to_array(value: &Value, item_type: &Signature) -> Option<Variant<'static>> {
    let mut array = Array::new(item_type);
    for item in value.as_array()? {
        array.append(from_json(item, item_type)?).ok()?;
    }
    Some(Variant::Array(array))
}

fn to_dictionary(
    value: &Value,
    key_type: &Signature,
    item_type: &Signature,
) -> Option<Variant<'static>> {
    let mut dictionary = Dict::new(key_type, item_type);
    for (key, item) in value.as_object()? {
        // JSON's keys are texts, also where they stand for numbers.
        let key = match from_json(&key.as_str().into(), key_type) {
            Some(text) => text,
            None => from_json(&key.parse().ok()?, key_type)?,
        };
        dictionary.append(key, from_json(item, item_type)?).ok()?;
    }
    Some(Variant::Dict(dictionary))
}

fn to_structure(value: &Value, types: &[&Signature]) -> Option<Variant<'static>> {
    let items = value
        .as_array()
        .filter(|items| items.len() == types.len())?;

    let mut structure = Structure::builder();
    for (item, wanted) in items.iter().zip(types) {
        structure.push_value(from_json(item, wanted)?);
    }
    Some(Variant::Structure(structure.build().ok()?))
}

/// The type that a value gets inside a variant, for which no signature names one.
fn natural_type(value: &Value) -> Option<Signature> {
    let signature = match value {
        Value::Null => return None,
        Value::Bool(_) => "b",
        Value::Number(number) => match number.as_i64() {
            Some(whole) if i32::try_from(whole).is_ok() => "i",
            Some(_) => "x",
            None => "d",
        },
        Value::String(_) => "s",
        Value::Array(items) if items.iter().all(Value::is_string) => "as",
        Value::Array(_) => "av",
        Value::Object(_) => "a{sv}",
    };
    signature.parse().ok()
}

pub fn to_json(value: &Variant<'_>) -> Value {
    match value {
        Variant::Bool(flag) => (*flag).into(),
        Variant::U8(number) => (*number).into(),
        Variant::I16(number) => (*number).into(),
        Variant::U16(number) => (*number).into(),
        Variant::I32(number) => (*number).into(),
        Variant::U32(number) => (*number).into(),
        Variant::I64(number) => (*number).into(),
        Variant::U64(number) => (*number).into(),
        Variant::F64(number) => (*number).into(),
        Variant::Str(text) => text.as_str().into(),
        Variant::ObjectPath(path) => path.as_str().into(),
        Variant::Signature(signature) => signature.to_string().into(),
        Variant::Variant(inner) => to_json(inner),
        Variant::Array(items) => items.inner().iter().map(to_json).collect(),
        Variant::Structure(structure) => structure.fields().iter().map(to_json).collect(),
        Variant::Dict(entries) => entries
            .iter()
            .map(|(key, item)| (as_text(&to_json(key)).into_owned(), to_json(item)))
            .collect(),
        Variant::Fd(_) => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn convert(value: &Value, signature: &str) -> Option<Value> {
        from_json(value, &argument_types(signature)?[0]).map(|typed| to_json(&typed))
    }

    #[test]
    fn containers_survive_the_round_trip() {
        for (signature, value) in [
            ("a{sv}", json!({ "a": [1, "x"], "b": { "c": 2.5 } })),
            ("a{us}", json!({ "7": "seven" })),
            ("(oat)", json!(["/a/b", [u64::MAX]])),
        ] {
            assert_eq!(convert(&value, signature), Some(value));
        }
    }

    #[test]
    fn a_value_that_does_not_fit_is_refused() {
        for (signature, value) in [
            ("y", json!(256)),
            ("u", json!(-1)),
            ("i", json!(1.5)),
            ("o", json!("a b")),
            ("s", json!("\0")),
        ] {
            assert_eq!(convert(&value, signature), None, "{signature}");
        }
    }
}
