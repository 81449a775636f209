//! Each constraint of a schema is kept in a parameter, or else listed as left out.

use serde_json::{Value, json};

use super::support::{api, api_with_body, imported, tools};

/// The parameter that a required member `it` of this schema becomes, and what is left out.
fn import_member(schema: &Value) -> (Value, Vec<String>) {
    let body = json!({ "properties": { "it": schema }, "required": ["it"] });
    let imported = imported(api_with_body(body));
    (
        tools(&imported)[0]["params"]["it"].take(),
        imported.left_out,
    )
}

#[track_caller]
fn assert_kept(schema: Value, parameter: Value) {
    assert_eq!(import_member(&schema), (parameter, Vec::new()), "{schema}");
}

#[track_caller]
fn assert_listed(schema: &Value, keyword: &str) {
    let (_, left_out) = import_member(schema);
    let is_listed = left_out.len() == 1 && left_out[0].contains(&format!("`{keyword}`"));
    assert!(is_listed, "{schema} gave {left_out:?}");
}

/// Adds each of `keywords` to `base` in turn.
#[track_caller]
fn assert_each_listed(base: Value, keywords: Value) {
    for (keyword, value) in keywords.as_object().unwrap() {
        let mut schema = base.clone();
        schema[keyword] = value.clone();
        assert_listed(&schema, keyword);
    }
}

#[test]
fn an_exclusive_bound_on_an_integer_becomes_the_next_integer() {
    let range = json!({ "type": "integer", "minimum": 1, "maximum": 9 });
    for bounds in [
        json!({ "exclusiveMinimum": 0, "exclusiveMaximum": 10 }),
        json!({ "exclusiveMinimum": 0.5, "exclusiveMaximum": 9.5 }),
        json!({ "minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false }),
    ] {
        assert_kept(
            json!({ "type": "integer", "allOf": [bounds] }),
            range.clone(),
        );
    }
}

#[test]
fn an_exclusive_flag_counts_only_beside_its_own_bound() {
    let other = json!({ "minimum": 0, "exclusiveMinimum": true });
    assert_kept(
        json!({ "type": "integer", "minimum": 5, "allOf": [other] }),
        json!({ "type": "integer", "minimum": 5 }),
    );
}

#[test]
fn all_of_keeps_what_every_part_allows() {
    assert_kept(
        json!({ "allOf": [
            { "type": "number", "enum": [1, 2, 3], "maximum": 9 },
            { "type": "integer", "enum": [2.0, 3, 4], "maximum": 5 },
        ] }),
        json!({ "type": "integer", "enum": [2, 3], "maximum": 5 }),
    );
}

#[test]
fn a_member_that_two_parts_declare_has_the_constraints_of_both() {
    let body = json!({ "required": ["it"], "allOf": [
        { "properties": { "it": { "type": "string" } } },
        { "properties": { "it": { "maxLength": 4 } } },
    ] });
    let parameter = &tools(&imported(api_with_body(body)))[0]["params"]["it"];
    assert_eq!(*parameter, json!({ "type": "string", "max_length": 4 }));
}

#[test]
fn constants_become_choices() {
    let choices = |values| json!({ "type": "string", "enum": values });
    assert_kept(
        json!({ "const": "a", "enum": ["a", "b"] }),
        choices(json!(["a"])),
    );
    assert_kept(
        json!({ "oneOf": [{ "const": "a" }, { "enum": ["b", "c"] }] }),
        choices(json!(["a", "b", "c"])),
    );
}

#[test]
fn choices_and_defaults_take_the_declared_type() {
    assert_kept(
        json!({ "type": "string", "enum": [true, false, 2, 2.5], "default": true }),
        json!({ "type": "string", "enum": ["true", "false", "2", "2.5"], "default": "true" }),
    );
    assert_kept(
        json!({ "type": "integer", "enum": ["1", "2"], "maximum": "5" }),
        json!({ "type": "integer", "enum": [1, 2], "maximum": 5 }),
    );
}

#[test]
fn annotations_and_keywords_of_no_effect_are_not_listed() {
    assert_kept(
        json!({
            "type": "string", "minLength": 0, "nullable": false, "example": "a", "x-own": 1,
            "format": "password",
        }),
        json!({ "type": "string", "secret": true, "description": "Format: password." }),
    );
}

#[test]
fn what_a_number_cannot_keep_is_listed() {
    let keywords = json!({
        "exclusiveMinimum": 0, "exclusiveMaximum": 1.5, "multipleOf": 2, "format": "int32",
        "minimum": "low", "enum": ["a"], "default": "a",
    });
    assert_each_listed(json!({ "type": "number" }), keywords);
}

#[test]
fn what_a_string_cannot_keep_is_listed() {
    let keywords = json!({
        "minLength": 1, "maxLength": 0, "pattern": "^(?!a)", "format": "email",
        "contentEncoding": "base64", "contentMediaType": "image/png", "contentSchema": {},
        "enum": ["{{ a }}"], "nullable": true,
    });
    assert_each_listed(json!({ "type": "string" }), keywords);
}

#[test]
fn what_a_list_cannot_keep_is_listed() {
    let keywords = json!({
        "minItems": 1, "maxItems": 0, "uniqueItems": true, "contains": {}, "minContains": 2,
        "maxContains": 2, "unevaluatedItems": false, "additionalItems": false, "enum": ["a"],
    });
    assert_each_listed(
        json!({ "type": "array", "items": { "type": "string" } }),
        keywords,
    );
}

#[test]
fn what_an_item_cannot_keep_is_listed_and_the_list_stays() {
    let schema = json!({ "type": "array", "items": { "type": "string", "pattern": "^(?!a)" } });
    assert_listed(&schema, "pattern");
}

#[test]
fn what_an_object_cannot_keep_is_listed() {
    let keywords = json!({
        "minProperties": 1, "maxProperties": 1, "additionalProperties": true,
        "unevaluatedProperties": {}, "patternProperties": {}, "propertyNames": {},
        "dependentRequired": {}, "dependentSchemas": {}, "dependencies": {}, "discriminator": {},
        "enum": [{}], "const": {}, "nullable": true,
        "oneOf": [{ "required": ["a"] }, { "required": ["b"] }],
    });
    assert_each_listed(
        json!({ "properties": { "a": { "type": "boolean" } } }),
        keywords,
    );
}

#[test]
fn conditions_and_unknown_keywords_are_listed() {
    let keywords = json!({
        "not": {}, "if": {}, "then": {}, "else": {}, "$dynamicRef": "#a", "inventedLater": 1,
        "anyOf": [{ "minLength": 9 }, { "maxLength": 2 }],
    });
    assert_each_listed(json!({ "type": "string" }), keywords);
}

#[test]
fn a_second_pattern_is_listed() {
    let schema = json!({ "type": "string", "pattern": "a", "allOf": [{ "pattern": "b" }] });
    assert_listed(&schema, "pattern");
}

#[test]
fn null_is_listed_however_it_is_allowed() {
    for schema in [
        json!({ "type": ["string", "null"] }),
        json!({ "enum": ["a", null] }),
        json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }),
    ] {
        assert_listed(&schema, "nullable");
    }
}

#[test]
fn a_member_that_is_required_only_within_an_optional_object_is_listed() {
    let flag = json!({ "type": "boolean" });
    let inner = json!({ "properties": { "a": flag, "b": flag }, "required": ["a"] });
    assert_listed(&json!({ "properties": { "inner": inner } }), "required");
}

#[test]
fn a_required_member_that_is_not_declared_is_listed() {
    let schema = json!({ "properties": { "a": { "type": "boolean" } }, "required": ["b"] });
    assert_listed(&schema, "it.b");
}

#[test]
fn a_query_parameter_of_no_type_is_text() {
    let document = api(json!({ "parameters": [{ "name": "it", "in": "query", "schema": {} }] }));
    assert_eq!(
        tools(&imported(document))[0]["params"]["it"]["type"],
        "string"
    );
}
