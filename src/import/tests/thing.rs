//! What becomes of a Thing Description's properties and actions.

use serde_json::{Value, json};

use super::support::{THING, imported, refusal, requests, risks, summary, tools};

/// A Thing whose one action, `go`, has these forms.
fn with_forms(forms: Value) -> Value {
    json!({
        "@context": "https://www.w3.org/2022/wot/td/v1.1",
        "base": "http://thing.example/",
        "securityDefinitions": {
            "digest": { "scheme": "digest" },
            "bearer": { "scheme": "bearer" },
            "either": { "scheme": "combo", "oneOf": ["digest", "bearer"] },
            "circle": { "scheme": "combo", "allOf": ["circle"] },
        },
        "uriVariables": { "房间": { "type": "string" } },
        "actions": { "go": { "forms": forms } },
    })
}

#[test]
fn both_versions_give_a_tool_for_each_interaction() {
    let expected = [
        "desk_lamp.get_brightness read",
        "desk_lamp.set_brightness write",
        "desk_lamp.get_temperature read",
        "desk_lamp.fade write",
        "desk_lamp.selfTest read",
    ];
    for context in ["2022/wot/td/v1.1", "2019/wot/td/v1"] {
        assert_eq!(
            risks(&imported(THING.replace("2022/wot/td/v1.1", context))),
            expected
        );
    }
}

#[test]
fn a_unit_goes_into_the_parameter_and_the_result() {
    let tools = tools(&imported(THING));
    let value =
        json!({ "type": "integer", "description": "Unit: percent.", "minimum": 0, "maximum": 100 });
    assert_eq!(tools[1]["params"]["value"], value);
    assert_eq!(
        tools[2]["result"],
        json!({ "value": "{{ reply }}", "unit": "celsius" })
    );
}

#[test]
fn what_is_left_out_is_listed_with_its_reason() {
    let expected = [
        "action blink: it uses mqtt, not HTTP",
        "event overheated: a tool answers a call, and cannot subscribe",
    ];
    assert_eq!(imported(THING).left_out, expected);
}

#[tokio::test]
async fn the_tools_make_the_described_requests() {
    let calls = [
        ("it.set_brightness", json!({ "value": 40 })),
        (
            "it.get_temperature",
            json!({ "sensor": "head", "samples": 3 }),
        ),
        ("it.fade", json!({ "to": 0 })),
        ("it.selfTest", json!({})),
    ];
    let expected = [
        "PUT /lamp/properties/brightness 40",
        "GET /lamp/sensors/head?samples=3",
        r#"POST /lamp/actions/fade {"to":0}"#,
        "POST /test",
    ];
    let requests = requests(THING, &calls).await;
    assert_eq!(
        requests
            .iter()
            .map(|request| summary(request))
            .collect::<Vec<_>>(),
        expected
    );
}

#[tokio::test]
async fn a_forms_fixed_headers_are_sent() {
    let headers = json!([{ "htv:fieldName": "Accept", "htv:fieldValue": "text/plain" }]);
    let thing = with_forms(json!([{ "href": "go", "htv:headers": headers }]));

    let request = requests(thing, &[("it.go", json!({}))])
        .await
        .remove(0)
        .to_lowercase();
    assert!(request.contains("\r\naccept: text/plain\r\n"), "{request}");
    assert_eq!(request.matches("accept:").count(), 1, "{request}");
}

#[test]
fn a_variable_may_have_any_name() {
    let imported = imported(with_forms(json!([{ "href": "rooms/{房间}?copy={房间}" }])));
    let path = "/rooms/{{ value }}?copy={{ value }}";
    assert_eq!(tools(&imported)[0]["steps"][0]["path"], path);
}

#[test]
fn the_first_usable_scheme_of_a_combination_is_taken() {
    let toml = imported(with_forms(json!([{ "href": "go", "security": "either" }]))).toml;
    assert!(
        toml.contains("token = { file = \"service.token\" }"),
        "{toml}"
    );
}

#[test]
fn what_a_tool_lacks_of_its_forms_is_listed() {
    for (forms, listed) in [
        (
            json!([{ "href": "go", "scopes": "move" }]),
            "the scopes that its token needs: move",
        ),
        (
            json!([{ "href": "go", "response": { "contentType": "image/png" } }]),
            "image/png",
        ),
        (
            json!([{ "href": "go" }, { "href": "go", "op": "cancelaction" }]),
            "cancelaction of go",
        ),
    ] {
        let left_out = imported(with_forms(forms)).left_out;
        assert!(
            left_out.len() == 1 && left_out[0].contains(listed),
            "{left_out:?}"
        );
    }
}

#[test]
fn the_reason_is_that_of_the_form_that_came_nearest() {
    let forms = json!([
        { "href": "coap://thing.example/go" },
        { "href": "go", "security": "digest" },
        { "href": "go", "contentType": "application/cbor" },
    ]);
    let message = refusal(with_forms(forms));
    assert!(
        message.ends_with("its security `digest` is not a fixed header"),
        "{message}"
    );
}

#[test]
fn a_form_that_cannot_be_used_is_refused_for_its_true_reason() {
    let header = |value| json!([{ "htv:fieldName": "X-Own", "htv:fieldValue": value }]);
    for (form, reason) in [
        (
            json!({ "href": "go", "htv:headers": header(json!(null)) }),
            "gives no value",
        ),
        (
            json!({ "href": "go", "htv:headers": header(json!("a\r\nb")) }),
            "a line break",
        ),
        (
            json!({ "href": "go", "htv:headers": header(json!("{{ 1 }}")) }),
            "opening braces",
        ),
        (
            json!({ "href": "go", "contentCoding": "gzip" }),
            "the coding gzip",
        ),
        (
            json!({ "href": "go", "security": "circle" }),
            "more than 64 schemes",
        ),
        (
            json!({ "href": "http://{房间}/go" }),
            "give the address with --url",
        ),
        (json!({ "href": "go{/absent}" }), "`/absent` in its `href`"),
    ] {
        let message = refusal(with_forms(json!([form])));
        assert!(message.contains(reason), "{message}");
    }
}
