//! JSON and YAML, as people write and save them.

use serde_json::{Value, json};

use super::support::{OPENAPI, THING, imported, refusal};
use crate::import::error::FileError;
use crate::import::syntax;

fn parse(text: &str) -> Value {
    syntax::parse(text.as_bytes()).unwrap()
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for text in [OPENAPI, THING] {
        let saved = format!("\u{feff}\r\n{}", text.replace('\n', "\r\n"));
        assert_eq!(imported(saved).toml, imported(text).toml);
    }
}

#[test]
fn utf_16_with_its_mark_reads_as_utf_8_does() {
    let text = format!("\u{feff}{OPENAPI}");
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(syntax::parse(&bytes).unwrap(), parse(OPENAPI));
}

#[test]
fn a_legacy_encoding_is_refused() {
    assert!(matches!(
        syntax::parse(b"unit: \xb0C"),
        Err(FileError::Encoding)
    ));
}

#[test]
fn yaml_imports_as_its_json_twin_does() {
    assert_eq!(imported(parse(OPENAPI)).toml, imported(OPENAPI).toml);
}

#[test]
fn an_integer_of_any_size_reads_as_it_does_in_json() {
    let list = "[-9223372036854776000, 18446744073709551616, 18446744073709551615]";
    assert_eq!(parse(&format!("list: {list}"))["list"], parse(list));
}

#[test]
fn scalars_that_json_lacks_are_text() {
    for scalar in [
        "on",
        "no",
        "2024-01-31",
        "12:30",
        "007",
        "1_000",
        ".inf",
        ".nan",
        "=",
    ] {
        assert_eq!(parse(&format!("it: {scalar}"))["it"], scalar);
    }
}

#[test]
fn every_key_is_text_as_it_was_written() {
    let expected = json!({ "200": 1, "1.10": 2, "true": 3, "null": 4, "on": 5 });
    assert_eq!(parse("200: 1\n1.10: 2\ntrue: 3\nnull: 4\non: 5"), expected);
}

#[test]
fn yaml_may_start_with_a_brace() {
    assert_eq!(parse("{a: [b, 1]} # remark"), json!({ "a": ["b", 1] }));
}

#[test]
fn a_merge_key_fills_in_what_is_not_written() {
    let merged = &parse("base: &base {a: 1, b: 2}\nit: {b: 3, <<: *base}")["it"];
    assert_eq!(*merged, json!({ "a": 1, "b": 3 }));
}

#[test]
fn one_anchor_may_be_used_very_often() {
    let text = format!(
        "base: &base {{a: 1}}\nlist:\n{}",
        "- <<: *base\n".repeat(11_000)
    );
    assert_eq!(parse(&text)["list"][10_999], json!({ "a": 1 }));
}

#[test]
fn yaml_may_hold_as_many_values_as_json() {
    let text = format!("list:\n{}", "- a\n".repeat(260_000));
    assert_eq!(parse(&text)["list"][259_999], "a");
}

#[test]
fn yaml_may_be_nested_as_deeply_as_json_and_no_deeper() {
    // The command runs on the main thread, whose stack is four times that of a test's.
    let nested = |depth| {
        let text = format!("{}a", "- ".repeat(depth));
        let thread = std::thread::Builder::new().stack_size(8 << 20);
        let parsing = thread.spawn(move || syntax::parse(text.as_bytes()));
        parsing.unwrap().join().unwrap()
    };

    assert!(nested(127).is_ok());
    assert!(matches!(nested(129), Err(FileError::TooDeep)));
}

#[test]
fn aliases_that_multiply_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1);
    let many_values = format!("a0: &a0 ha\n{}", (1..40).map(level).collect::<String>());
    let much_text = format!(
        "a: &a {}\nb: [{}]",
        "x".repeat(100_000),
        "*a, ".repeat(1000)
    );

    for text in [many_values, much_text] {
        let outcome = syntax::parse(text.as_bytes());
        assert!(
            matches!(outcome, Err(FileError::TooManyAliases)),
            "{:?}",
            outcome.err()
        );
    }
}

#[test]
fn a_file_that_is_no_description_is_refused_for_its_true_reason() {
    for (text, reason) in [
        ("", "neither"),
        ("{\"openapi\": ", "not valid JSON"),
        ("a: [", "YAML"),
        (&"[".repeat(100_000), "recursion limit"),
        ("swagger: '2.0'", "Swagger 2.0"),
        ("openapi: 4.0.0", "other than 3"),
        ("openapi: 3.0.0", "nothing that can be a tool"),
    ] {
        let message = refusal(text);
        assert!(message.contains(reason), "{message}");
    }
}
