//! Values with expressions, as the reference describes them.

mod limits;
mod manual;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Field, Names, Node, Problems, Scope, Source, Template};

/// Reads a template, and makes its scope. A `null` in `values` is a name that has no value.
fn read(template: Value, values: Value) -> Result<(Template, Scope), String> {
    let problems = Problems::default();
    let source = Source {
        name: "test.toml".into(),
        folder: "/".into(),
        text: String::new(),
        used_at: None,
    };
    let node = Node::from_json(template, &Node::parse(source, &problems).unwrap().place);
    let field = Field {
        key: "value",
        node: &node,
        problems: &problems,
    };

    let mut values = values.as_object().cloned().unwrap_or_default();
    let names = Names {
        variables: values.keys().cloned().collect(),
        ..Names::default()
    };
    values.retain(|_, value| !value.is_null());

    let template = Template::read(field, &names).ok_or_else(|| problems.to_string())?;
    Ok((template, Scope::of(values).unwrap()))
}

fn render(template: Value, values: Value) -> Result<Option<Value>, String> {
    let (template, scope) = read(template, values)?;
    template.render(&scope).map_err(|error| error.to_string())
}

fn in_braces(expression: &str) -> Value {
    format!("{{{{ {expression} }}}}").into()
}

/// A condition's value, or `None` if it fails. `absent` has no value.
fn condition(expression: &str) -> Option<bool> {
    let values = json!({ "absent": null, "short": [9], "data": {} });
    let (template, scope) = read(in_braces(expression), values).unwrap();
    template.is_true(&scope).ok()
}

fn evaluate(expression: &str, values: Value) -> Value {
    render(in_braces(expression), values).unwrap().unwrap()
}

#[test]
fn one_expression_keeps_its_type_and_text_stays_text() {
    let values = json!({ "on": true, "n": 5, "list": [1, 2] });
    for (template, expected) in [
        ("{{ on }}", json!(true)),
        (" {{n}} ", json!(5)),
        ("{{ list }}", json!([1, 2])),
        ("{{ {'a': {'b': n}} }}", json!({ "a": { "b": 5 } })),
        ("{{ n }}{{ n }}", json!("55")),
        ("on={{ on }}, {{ not on }}", json!("on=true, false")),
        (
            "{{ '}}' }} {% raw %} {# x #} }}",
            json!("}} {% raw %} {# x #} }}"),
        ),
    ] {
        assert_eq!(
            render(template.into(), values.clone()),
            Ok(Some(expected)),
            "{template}"
        );
    }
}

#[test]
fn an_undefined_value_leaves_its_key_out_and_fails_a_text() {
    let absent = || json!({ "x": null });
    assert_eq!(
        render(json!({ "a": "{{ x }}", "b": 1 }), absent()),
        Ok(Some(json!({ "b": 1 })))
    );
    assert_eq!(
        render(json!("it is {{ x }}"), absent()),
        Err("`x` has no value".into())
    );
    assert!(render(json!(["{{ x }}"]), absent()).is_err());
    assert_eq!(
        evaluate("[x | default(3), 1 if x else 2, x is defined]", absent()),
        json!([3, 2, false])
    );
}

#[test]
fn every_name_is_found_wherever_it_stands() {
    let values = json!({ "raw": [0x68, 0x69, 0], "a": { "b": [1, 2] }, "round": 1, "text": 2 });
    for (expression, expected) in [
        ("raw[0:2]", json!([0x68, 0x69])),
        ("a.b[1:]", json!([2])),
        ("(raw | reverse | list)[:1]", json!([0])),
        ("1.26 | round(round)", json!(1.3)),
        (
            "crc8(raw[:0], init=7) if a is not none and raw is not string else 1e-3",
            json!(7),
        ),
        ("text==2", json!(true)),
    ] {
        assert_eq!(
            evaluate(expression, values.clone()),
            expected,
            "{expression}"
        );
    }
    assert!(
        render(json!("{{ rwa[0:2] }}"), values)
            .unwrap_err()
            .contains("did you mean `raw`?")
    );
}

#[test]
fn a_parameter_may_share_its_name_with_a_function() {
    assert_eq!(
        evaluate("text([104, 105]) ~ bits", json!({ "bits": 8 })),
        "hi8"
    );
    assert_eq!(
        render(json!({ "a": "{{ text }}" }), json!({ "text": null })),
        Ok(Some(json!({})))
    );
}

#[test]
fn functions_give_known_values() {
    for (expression, expected) in [
        (
            "[band(0xF0, 0x3C), bor(0xF0, 0x3C), bxor(0xF0, 0x3C)]",
            json!([0x30, 0xFC, 0xCC]),
        ),
        (
            "[shl(1, 40), shr(-16, 2), bits(0xABCD, 4, 8)]",
            json!([1_u64 << 40, -4, 0xBC]),
        ),
        (
            "[clamp(-1, 0, 9), clamp(2.5, 0, 9), clamp(10, 0, 9)]",
            json!([0, 2.5, 9]),
        ),
        (
            "[u8([255], 0), i8([255], 0), i24be([255, 255, 254], 0), u24le([9, 1, 2, 3], 1)]",
            json!([255, -1, -2, 0x030201]),
        ),
        (
            "[bytes_be(-2, 2), bytes_le(0x1234, 3)]",
            json!([[0xFF, 0xFE], [0x34, 0x12, 0]]),
        ),
        ("text([0xE5, 0xA5, 0xBD, 0, 0])", json!("好")),
        // Sensirion's example, and the check value of CRC-8/SMBUS.
        (
            "[crc8([0xBE, 0xEF]), crc8(range(0x31, 0x3A) | list, poly=7, init=0)]",
            json!([0x92, 0xF4]),
        ),
    ] {
        assert_eq!(evaluate(expression, json!({})), expected, "{expression}");
    }
    assert_eq!(evaluate("-0.04 | round(1)", json!({})).to_string(), "0.0");
}

#[test]
fn what_cannot_be_worked_out_fails_instead_of_giving_a_wrong_number() {
    for expression in [
        "u16be([1], 0)",
        "u8([256], 0)",
        "u8([1], -1)",
        "bytes_be(256, 1)",
        "bytes_be(-129, 1)",
        "bytes_le(1, 9)",
        "shl(1, 64)",
        "band(1.5, 1)",
        "clamp(1, 2, 0)",
        "clamp('a', 0, 1)",
        "1 / 0",
        "1 // 0",
        "2 ** 100",
        "[0] * 9999999",
        "'a' * 9999999999",
    ] {
        let outcome = render(in_braces(expression), json!({}));
        assert!(
            outcome.is_err_and(|error| error.contains("cannot be worked out")),
            "{expression}"
        );
    }
}

#[test]
fn a_condition_that_needs_an_absent_name_is_false() {
    for expression in [
        "absent > 3",
        "not (absent + 1 > 3)",
        "absent.member == 1",
        "absent | length > 0",
        "u16be(absent[0:2], 0) > 3",
        "crc8([1, absent]) == 0",
        "crc8(short, init=absent.x) == 0",
        "short and (absent or absent) < 3",
        "(u16be(short, 0) if absent else absent) > 1",
    ] {
        assert_eq!(condition(expression), Some(false), "{expression}");
    }
}

#[test]
fn an_absent_name_hides_no_other_failure_of_a_condition() {
    for expression in [
        "u16be(short, 0) > 3 or absent",
        "absent or u16be(short, 0) > 3",
        "absent is undefined and 1 // 0",
        "u16be(short, absent | default(0)) > 3",
        "absent or data.missing > 3",
        "(absent if false else 1 // 0) > 1",
    ] {
        assert_eq!(condition(expression), None, "{expression}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn integers_are_read_as_rust_reads_them(bytes: [u8; 5]) {
        let [_, a, b, c, d] = bytes;
        let expected = json!([
            i16::from_be_bytes([a, b]),
            u16::from_le_bytes([a, b]),
            i32::from_le_bytes([a, b, c, 0]) << 8 >> 8,
            u32::from_be_bytes([a, b, c, d]),
            i32::from_le_bytes([a, b, c, d]),
        ]);
        let read = "[i16be(x, 1), u16le(x, 1), i24le(x, 1), u32be(x, 1), i32le(x, 1)]";
        prop_assert_eq!(evaluate(read, json!({ "x": bytes })), expected);
    }

    #[test]
    fn bytes_come_back_as_the_number(n: i32) {
        let round_trips = "[i32be(bytes_be(n, 4), 0), i32le(bytes_le(n, 4), 0)]";
        prop_assert_eq!(evaluate(round_trips, json!({ "n": n })), json!([n, n]));
    }

    #[test]
    fn a_message_with_its_checksum_sums_to_zero(bytes: Vec<u8>) {
        prop_assert_eq!(evaluate("crc8(x + [crc8(x)])", json!({ "x": bytes })), json!(0));
    }

    #[test]
    fn supplied_text_is_never_evaluated(text in r#"(\{\{|\}\}|\{%|7\*7|x|['" \\]|\PC){0,12}"#) {
        let rendered = render(json!(["{{ x }}", "<{{ x }}>"]), json!({ "x": text }));
        prop_assert_eq!(rendered, Ok(Some(json!([text, format!("<{text}>")]))));
    }

    #[test]
    fn any_text_gives_a_value_or_an_error_that_says_something(
        text in r#"\{\{(x| |\||is|not|[-+*/.,:()\[\]{}'"=0-9]|shl|round|“|）|\}\}){0,14}\}\}"#
    ) {
        let error = render(text.into(), json!({ "x": [1, 2] })).err();
        prop_assert_ne!(error, Some(String::new()));
    }
}
