//! Between JSON and D-Bus's types.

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

/// What introspection data says that a `method` takes or a `property` is.
pub fn declared_signature(
    xml: &str,
    interface: &str,
    element: &str,
    member: &str,
) -> Option<String> {
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        nodes_limit: 100_000,
        ..Default::default()
    };
    let document = roxmltree::Document::parse_with_options(xml, options).ok()?;
    let is = |node: &roxmltree::Node<'_, '_>, tag: &str, name| {
        node.has_tag_name(tag) && node.attribute("name") == Some(name)
    };
    let interface = document
        .root_element()
        .children()
        .find(|node| is(node, "interface", interface))?;
    let member = interface
        .children()
        .find(|node| is(node, element, member))?;
    let inputs = member
        .children()
        .filter(|arg| arg.has_tag_name("arg") && arg.attribute("direction") != Some("out"));
    Some(
        std::iter::once(member)
            .chain(inputs)
            .filter_map(|node| node.attribute("type"))
            .collect(),
    )
}

/// `None` where the value does not fit the type without loss.
pub fn from_json(value: &Value, wanted: &Signature) -> Option<Variant<'static>> {
    fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
        let whole = value.as_number()?.as_i128().or_else(|| {
            value
                .as_f64()
                .filter(|n| n.fract() == 0.0)
                .map(|n| n as i128)
        });
        T::try_from(whole?).ok()
    }
    Some(match wanted {
        Signature::Bool => value.as_bool()?.into(),
        Signature::U8 => integer::<u8>(value)?.into(),
        Signature::I16 => integer::<i16>(value)?.into(),
        Signature::U16 => integer::<u16>(value)?.into(),
        Signature::I32 => integer::<i32>(value)?.into(),
        Signature::U32 => integer::<u32>(value)?.into(),
        Signature::I64 => integer::<i64>(value)?.into(),
        Signature::U64 => integer::<u64>(value)?.into(),
        Signature::F64 => value.as_f64()?.into(),
        // The bus disconnects whoever sends a NUL inside a string.
        Signature::Str => value
            .as_str()
            .filter(|text| !text.contains('\0'))?
            .to_owned()
            .into(),
        Signature::ObjectPath => ObjectPath::try_from(value.as_str()?.to_owned())
            .ok()?
            .into(),
        Signature::Signature => Variant::Signature(value.as_str()?.parse().ok()?),
        Signature::Variant => Variant::Variant(Box::new(from_json(value, &natural_type(value)?)?)),
        Signature::Array(element) => {
            let mut array = Array::new(element);
            for item in value.as_array()? {
                array.append(from_json(item, element)?).ok()?;
            }
            Variant::Array(array)
        }
        Signature::Dict {
            key: key_type,
            value: value_type,
        } => {
            let mut dictionary = Dict::new(key_type, value_type);
            for (key, item) in value.as_object()? {
                let key = from_json(&key.as_str().into(), key_type)
                    .or_else(|| from_json(&key.parse().ok()?, key_type))?;
                dictionary.append(key, from_json(item, value_type)?).ok()?;
            }
            Variant::Dict(dictionary)
        }
        Signature::Structure(types) => {
            let items = value
                .as_array()
                .filter(|items| items.len() == types.iter().count())?;
            let mut structure = Structure::builder();
            for (item, wanted) in items.iter().zip(types.iter()) {
                structure.push_value(from_json(item, wanted)?);
            }
            Variant::Structure(structure.build().ok()?)
        }
        _ => return None,
    })
}

/// The type that a value gets inside a variant, where nothing names one.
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
