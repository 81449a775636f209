//! The limits on the size of values.

use serde_json::json;

use super::{evaluate, in_braces, read, render};
use crate::config::Scope;

#[test]
fn an_expression_that_would_take_much_memory_or_time_fails_early() {
    let values = json!({ "text": "x\n".repeat(250_000), "n": 5000, "huge": 90_000_000 });
    for expression in [
        "[text] * n",
        "([text] * n) | join",
        "([text] * n) | string",
        "([text] * n) ~ ''",
        "([text] * n) in 'a'",
        "([text] * n) | pprint",
        "(text,) * n",
        "[[[0] * n] * n] * n",
        "[[0] * huge] == [[0] * huge]",
        "[{'a': text}] * n",
        "text * n",
        "range(huge)",
        "range(n) | join(text)",
        "range(n) | map('string') | map('replace', text, '')",
        "([none] * n) | map('default', text, true) | join",
        "[1] | batch(n, text) | first | join",
        "[1] | batch(huge, 0)",
        "[1] | slice(n, text) | string",
        "[1] | slice(huge)",
        "text | indent(n)",
        "text | replace('x', text)",
        "text | trim(text)",
        "('%' ~ huge ~ 'd') | format(1)",
        "('%.' ~ huge ~ 'f') | format(1.5)",
        "('%(a)s' * 1000) | format(a=text)",
        "debug(text, text)",
        "([[0]] * n) | sum(start=[])",
        "([{}] * n) | join(attribute=text)",
        "([{}] * n) | selectattr(text, 'defined')",
        "n ** huge",
    ] {
        let (template, scope) = read(in_braces(expression), values.clone()).unwrap();
        let memory = allocation_counter::measure(|| {
            assert!(template.render(&scope).is_err(), "{expression}");
        });
        assert!(memory.bytes_max < 4 << 20, "{expression}: {memory:?}");
    }
}

#[test]
fn the_expressions_of_one_value_share_one_limit() {
    let values = json!({ "text": "x".repeat(1 << 20) });
    for template in [json!("{{ text }}".repeat(9)), json!(vec!["{{ text }}"; 9])] {
        let error = render(template, values.clone()).unwrap_err();
        assert!(error.contains("limit of 8 MiB"), "{error}");
    }
    assert!(render(json!("{{ text }}".repeat(7)), values).is_ok());
}

#[test]
fn a_value_cannot_be_nested_without_end() {
    let deep = (0..128).fold(json!(0), |inner, _| json!([inner]));
    assert_eq!(evaluate("x", json!({ "x": deep })), deep);
    let error = render(in_braces("[x]"), json!({ "x": deep })).unwrap_err();
    assert!(error.contains("limit of 128 levels"), "{error}");
}

#[test]
fn a_scope_refuses_more_than_its_limit_and_counts_a_replaced_value_once() {
    let large = json!("x".repeat(6 << 20));
    let mut scope = Scope::default();
    for name in ["a", "b", "a"] {
        scope.set(name, &large).unwrap();
    }
    let error = scope.set("c", &large).unwrap_err().to_string();
    assert!(error.contains("limit of 16 MiB"), "{error}");
}

#[test]
fn the_checks_of_size_change_no_result() {
    let values = json!({ "x": [3, 1, 2], "absent": null });
    for (expression, expected) in [
        (
            "(x + [4] if x[1:] else x * 2) + [5]",
            json!([3, 1, 2, 4, 5]),
        ),
        (
            "[x[:0] | list or x * 2, x and [x[0] + 1]]",
            json!([[3, 1, 2, 3, 1, 2], [4]]),
        ),
        ("0 < x[0] * 2 < x[1] + 9 < x | sum", json!(false)),
        ("x[::-1][1:] * 2", json!([1, 3, 1, 3])),
        ("x[1:] == [1, 2] and x[1:] | length == 2", json!(true)),
        (
            "dict(a=x | reverse, b=absent | d(1))",
            json!({ "a": [2, 1, 3], "b": 1 }),
        ),
        ("dict(a=1)", json!({ "a": 1 })),
        ("[x, [4]] | sum(start=[])", json!([3, 1, 2, 4])),
        ("x | join(*['-']) ~ x | sum(start=1)", json!("3-1-27")),
        ("x | sort(reverse=true) | select('gt', 1)", json!([3, 2])),
        ("band(*x[:2])", json!(1)),
        ("[] | first is undefined", json!(true)),
    ] {
        assert_eq!(
            evaluate(expression, values.clone()),
            expected,
            "{expression}"
        );
    }
}
