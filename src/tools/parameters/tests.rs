//! Arguments are converted where nothing is lost, then checked against what the schema publishes.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::Parameters;
use crate::tools::tests::Rig;

fn declare(parameter: &str) -> Parameters {
    let rig = Rig::new(&format!(
        "[[tool]]\nname = 't'\ndescription = 'T.'\nresult = {{}}\nparams.x = {{ {parameter} }}"
    ));
    rig.dispatcher
        .registry()
        .tool("t")
        .unwrap()
        .parameters
        .clone()
}

fn check(parameters: &Parameters, value: Value) -> Result<Value, String> {
    parameters
        .check(&json!({ "x": value }), &[])
        .map(|checked| Value::from(checked)["x"].take())
        .map_err(|failure| failure.error)
}

#[test]
fn a_value_is_converted_only_where_nothing_is_lost() {
    for (declaration, converted, refused) in [
        (
            "type = 'integer'",
            json!([["50", 50], [50.0, 50], [" -7 ", -7], ["5e1", 50]]),
            json!([50.5, "50%", "", true, 1e19, [5], "NaN"]),
        ),
        (
            "type = 'number'",
            json!([["0.5", 0.5], [3, 3]]),
            json!(["1,5", "inf", "1e999", false]),
        ),
        (
            "type = 'boolean'",
            json!([["true", true], ["False", false]]),
            json!([1, "yes", ""]),
        ),
        (
            "type = 'string'",
            json!([[101, "101"], [" a ", " a "]]),
            json!([1.10, true, {}]),
        ),
        (
            "type = 'array', items.type = 'integer'",
            json!([[["1", 2], [1, 2]], ["[3]", [3]]]),
            json!([3, [1.5], [null]]),
        ),
    ] {
        let parameters = declare(declaration);
        for pair in converted.as_array().unwrap() {
            assert_eq!(
                check(&parameters, pair[0].clone()).as_ref(),
                Ok(&pair[1]),
                "{declaration}"
            );
        }
        for value in refused.as_array().unwrap() {
            assert!(
                check(&parameters, value.clone()).is_err(),
                "{declaration}: {value}"
            );
        }
    }
}

#[test]
fn a_refusal_names_the_field_and_what_is_allowed() {
    for (declaration, value, error) in [
        (
            "type = 'integer', minimum = 0, maximum = 100",
            json!(101),
            "x must be an integer from 0 to 100.",
        ),
        (
            "type = 'string', enum = ['暖黄', '冷白']",
            json!("红"),
            r#"x must be one of "暖黄", "冷白"."#,
        ),
        (
            "type = 'string', max_length = 2",
            json!("一二三"),
            "x must be a string, of length 2 at most.",
        ),
        (
            "type = 'string', pattern = '^a+$'",
            json!("a\n"),
            "x must be a string, matching ^a+$.",
        ),
        (
            "type = 'boolean'",
            json!(null),
            "x is missing. It must be true or false.",
        ),
    ] {
        assert_eq!(check(&declare(declaration), value), Err(error.into()));
    }
    let stray = declare("type = 'boolean', optional = true").check(&json!({ "X": true }), &[]);
    assert_eq!(
        stray.unwrap_err().error,
        "There is no argument X. Did you mean x?"
    );
}

#[test]
fn null_means_absent() {
    assert_eq!(
        check(&declare("type = 'integer', default = 4"), Value::Null),
        Ok(json!(4))
    );
    assert!(
        declare("type = 'integer', optional = true")
            .check(&json!({ "x": null }), &[])
            .unwrap()
            .is_empty()
    );
}

#[test]
fn the_schema_is_the_declaration() {
    let list = declare(
        "type = 'array', description = 'Rooms.', max_length = 3, \
         items = { type = 'string', max_length = 9 }",
    );
    let x = json!({
        "type": "array",
        "description": "Rooms.",
        "maxItems": 3,
        "items": { "type": "string", "maxLength": 9 },
    });
    assert_eq!(
        list.schema(&[]),
        json!({ "type": "object", "properties": { "x": x }, "required": ["x"] })
    );
    assert_eq!(
        declare("type = 'boolean', default = true")
            .schema(&[])
            .get("required"),
        None
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_integer_passes_exactly_inside_its_bounds(
        low in -50..50_i64, span in 0..50_i64, offset in -3..53_i64, far in prop::bool::ANY
    ) {
        // Far from zero, a comparison through floats would go wrong.
        let low = low + if far { 1 << 60 } else { 0 };
        let high = low + span;
        let parameters = declare(&format!("type = 'integer', minimum = {low}, maximum = {high}"));
        let expected = (0..=span).contains(&offset).then(|| json!(low + offset));
        prop_assert_eq!(&check(&parameters, json!(low + offset)).ok(), &expected);
        prop_assert_eq!(&check(&parameters, json!((low + offset).to_string())).ok(), &expected);
    }
}

#[test]
fn an_empty_text_means_absent_where_it_is_no_valid_value() {
    for (declaration, expected) in [
        ("type = 'integer', default = 4", json!(4)),
        ("type = 'boolean', optional = true", Value::Null),
        ("type = 'string', enum = ['a'], default = 'a'", json!("a")),
        (
            "type = 'string', pattern = '^a', optional = true",
            Value::Null,
        ),
        (
            "type = 'array', items.type = 'string', optional = true",
            Value::Null,
        ),
        ("type = 'string', default = 'a'", json!("")),
    ] {
        assert_eq!(
            check(&declare(declaration), json!("")),
            Ok(expected),
            "{declaration}"
        );
    }
}

#[test]
fn an_empty_text_is_no_way_around_a_callers_limits() {
    let parameters = declare("type = 'integer', default = 4");
    let limits = [("x".to_owned(), vec![json!(5)])];
    let refusal = parameters.check(&json!({ "x": "" }), &limits).unwrap_err();
    assert_eq!(refusal.code.name(), "denied");
}
