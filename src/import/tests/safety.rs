//! Whatever a document holds, the output loads and has no expression but the importer's own.

use proptest::prelude::*;
use proptest::sample::Index;
use regex_lite::Regex;
use serde_json::{Value, json};

use super::support::{OPENAPI, THING, api, imported};
use crate::import::{Options, import, syntax};
use crate::tools::tests::Rig;

const OWN_EXPRESSION: &str = r"\{\{ \w+( if \w+| \| join\('.'\) if \w+ is defined)? \}\}";

fn sample(text: &str) -> Value {
    syntax::parse(text.as_bytes()).unwrap()
}

/// The JSON pointer to every value in a document.
fn pointers(value: &Value, at: String) -> Vec<String> {
    let mut all = Vec::new();
    for (key, member) in value.as_object().into_iter().flatten() {
        all.extend(pointers(member, format!("{at}/{}", key.replace('/', "~1"))));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        all.extend(pointers(item, format!("{at}/{index}")));
    }
    all.push(at);
    all
}

/// Every string and every key.
fn strings(value: &toml::Value) -> Vec<&str> {
    match value {
        toml::Value::String(text) => vec![text],
        toml::Value::Array(items) => items.iter().flat_map(strings).collect(),
        toml::Value::Table(table) => {
            let keys = table.keys().map(String::as_str);
            keys.chain(table.values().flat_map(strings)).collect()
        }
        _ => Vec::new(),
    }
}

/// Checks the output for a document, and says whether there was any.
fn check_output(document: &Value) -> bool {
    let Ok(imported) = import(&document.to_string(), &Options::default()) else {
        return false;
    };
    let toml = &imported.toml;
    assert_eq!(
        Rig::new(toml).dispatcher.registry().tool_count(),
        imported.tools,
        "{toml}"
    );

    let own = Regex::new(OWN_EXPRESSION).unwrap();
    for text in strings(&toml::Value::Table(toml.parse().unwrap())) {
        assert!(
            !own.replace_all(text, "x").contains("{{"),
            "{text} in\n{toml}"
        );
    }
    true
}

#[test]
fn no_text_and_no_key_can_become_an_expression() {
    const TEXT: &str = "{{{ 7 * 7 }}}\"\n[[tool]]";
    for document in [OPENAPI, THING].map(sample) {
        let mut outputs = 0;
        for pointer in pointers(&document, String::new()) {
            let mut changed = document.clone();
            match changed.pointer_mut(&pointer).unwrap() {
                Value::String(text) => text.push_str(TEXT),
                Value::Object(members) => {
                    let first = members.values().next().cloned().unwrap_or_default();
                    members.insert(TEXT.into(), first);
                }
                _ => continue,
            }
            outputs += usize::from(check_output(&changed));
        }
        assert!(outputs > 50, "only {outputs} documents gave tools");
    }
}

#[test]
fn wide_braces_in_prose_cost_no_tool() {
    let imported = imported(THING.replace("celsius", "｛｛度｝｝"));
    assert_eq!(imported.tools, 5);
}

#[test]
fn a_name_that_means_something_in_a_configuration_costs_nothing() {
    for name in [
        "speaker",
        "in",
        "not",
        "true",
        "self",
        "text",
        "reply",
        "idempotencyKey",
    ] {
        let mut document = api(json!({ "parameters": [{ "name": name, "in": "query" }] }));
        document["info"]["title"] = name.into();

        assert_eq!(imported(&document).left_out, [""; 0], "{name}");
        assert!(check_output(&document));
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_document_gives_an_error_or_a_file_that_loads(
        is_thing: bool,
        damage in prop::collection::vec(any::<(Index, Index)>(), 1..6),
    ) {
        let odd = json!([null, true, u64::MAX, -1.5, "", "灯", [], [{}], {}, { "$ref": "#" }]);
        let mut document = sample(if is_thing { THING } else { OPENAPI });
        let places = pointers(&document, String::new());
        for (place, value) in damage {
            if let Some(place) = document.pointer_mut(place.get::<String>(&places)) {
                *place = value.get(odd.as_array().unwrap()).clone();
            }
        }
        check_output(&document);
    }
}
