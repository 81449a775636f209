//! `speakerd schema`: a JSON Schema of the configuration, with the settings of every plugin at hand.

#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};

use super::{Options, Outcome, plugins, print};
use crate::config::json::members;
use crate::tools::Plugin;

const KEYS: &str = include_str!("keys.toml");

pub fn run(options: &Options) -> Outcome {
    print(format_args!("{:#}", schema(&plugins::available(options))?))
}

fn schema(plugins: &[Plugin]) -> Result<Value, toml::de::Error> {
    let keys: Value = toml::from_str(KEYS)?;
    let mut definitions: Map<String, Value> = members(&keys["types"])
        .map(|(name, schema)| (name.clone(), schema.clone()))
        .collect();
    definitions.extend(
        members(&keys["tables"]).map(|(name, table)| (name.clone(), closed(properties(table)))),
    );

    let kinds =
        members(&keys["kinds"]).map(|(kind, settings)| (kind.as_str(), properties(settings)));
    let mut device = variants("kind", properties(&keys["device"]), kinds.collect());
    device["properties"]["kind"] =
        json!({ "enum": members(&keys["kinds"]).map(|(kind, _)| kind).collect::<Vec<_>>() });
    definitions.insert("device".into(), device);

    let settings = plugins
        .iter()
        .map(|plugin| (plugin.name.as_str(), members_of_plugin(plugin)));
    let mut plugin = variants("use", properties(&keys["plugin"]), settings.collect());
    // Any path will do too, so the names are only offered.
    let offers = plugins
        .iter()
        .map(|plugin| json!({ "const": plugin.name, "description": plugin.description }));
    plugin["properties"]["use"] =
        json!({ "anyOf": offers.chain([json!({ "type": "string" })]).collect::<Vec<_>>() });
    plugin["required"] = json!(["use"]);
    definitions.insert("plugin".into(), plugin);

    let root = definitions.shift_remove("root").unwrap_or_default();
    Ok(json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "speakerd.toml and tools.d/*.toml",
        "type": "object",
        "properties": root["properties"],
        "additionalProperties": false,
        "definitions": definitions,
    }))
}

fn properties(table: &Value) -> Map<String, Value> {
    let property = |key: &Value| {
        // Draft 7 ignores whatever stands beside a `$ref`.
        let mut schema = match of_type(&key[0]) {
            reference if reference.get("$ref").is_some() => json!({ "allOf": [reference] }),
            schema => schema,
        };
        schema["description"] = key[1].clone();
        schema
    };
    members(table)
        .map(|(name, key)| (name.clone(), property(key)))
        .collect()
}

fn of_type(written: &Value) -> Value {
    let reference = |name: &str| json!({ "$ref": format!("#/definitions/{name}") });
    match written {
        Value::String(name) => match (name.strip_suffix("[]"), name.strip_suffix("{}")) {
            (Some(item), _) => json!({ "type": "array", "items": reference(item) }),
            (_, Some(member)) => {
                json!({ "type": "object", "additionalProperties": reference(member) })
            }
            _ => reference(name),
        },
        Value::Array(_) => json!({ "enum": written }),
        schema => schema.clone(),
    }
}

fn members_of_plugin(plugin: &Plugin) -> Map<String, Value> {
    let setting = |mut schema: Value| {
        if schema["writeOnly"] == true {
            return json!({ "allOf": [of_type(&"secret".into())], "description": schema["description"] });
        }
        // The loader takes a whole number for a text, as in `chip = 0`.
        if schema["type"] == "string" {
            schema["type"] = json!(["string", "integer"]);
        }
        schema
    };
    plugin
        .settings
        .iter()
        .map(|(name, schema)| (name.clone(), setting(schema.clone())))
        .collect()
}

fn closed(properties: Map<String, Value>) -> Value {
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

/// A table whose further keys depend on the value of `tag`.
fn variants(
    tag: &str,
    common: Map<String, Value>,
    variants: Vec<(&str, Map<String, Value>)>,
) -> Value {
    let case = |(name, mut own): (&str, Map<String, Value>)| {
        own.extend(
            common
                .keys()
                .map(String::as_str)
                .chain([tag])
                .map(|key| (key.to_owned(), true.into())),
        );
        json!({ "if": { "properties": { tag: { "const": name } }, "required": [tag] }, "then": closed(own) })
    };
    json!({ "type": "object", "allOf": variants.into_iter().map(case).collect::<Vec<_>>(), "properties": common })
}
