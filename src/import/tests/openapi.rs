//! What becomes of an OpenAPI document's operations.

use serde_json::{Value, json};

use super::support::{
    OPENAPI, api, api_with_body, imported, refusal, requests, risks, summary, tools,
};

fn with_parameter(parameter: Value) -> Value {
    api(json!({ "parameters": [parameter] }))
}

fn with_security(alternatives: Value) -> Value {
    let mut document = api(json!({ "security": alternatives }));
    document["components"]["securitySchemes"] = json!({
        "query": { "type": "apiKey", "in": "query", "name": "key" },
        "header": { "type": "apiKey", "in": "header", "name": "X-Key" },
        "oauth": { "type": "oauth2" },
    });
    document
}

#[test]
fn the_server_and_its_token_become_a_device() {
    let device = "url = \"https://eu.heating.example/v2\"\ntoken = { file = \"heating.token\" }";
    assert!(imported(OPENAPI).toml.contains(device));
}

#[test]
fn the_method_sets_the_risk() {
    let expected = [
        "heating.getZone read",
        "heating.updateZone write",
        "heating.delete_zones_zone_id dangerous",
    ];
    assert_eq!(risks(&imported(OPENAPI)), expected);
}

#[test]
fn parameters_keep_their_types_ranges_and_choices() {
    let expected = json!({
        "zone_id": {
            "type": "integer", "description": "The zone's number.", "minimum": 1, "maximum": 8,
        },
        "target": { "type": "number", "description": "Unit: °C.", "minimum": 5, "maximum": 30.5 },
        "mode": { "type": "string", "enum": ["on", "off", "auto"], "optional": true },
        "boost_minutes": { "type": "integer", "maximum": 120, "optional": true },
    });
    assert_eq!(tools(&imported(OPENAPI))[1]["params"], expected);
}

#[test]
fn what_is_left_out_is_listed_with_its_reason() {
    let expected = [
        "GET /zones/{zone-id}: the optional `session`, as it is a cookie",
        "PATCH /zones/{zone-id}: `multipleOf` of `target`, which a parameter cannot express",
        "PATCH /zones/{zone-id}: the optional `schedule`, as it refers to \
         https://heating.example/schedule.json, and nothing is fetched",
        "POST /firmware: its body is application/octet-stream, not JSON",
    ];
    assert_eq!(imported(OPENAPI).left_out, expected);
}

#[tokio::test]
async fn the_tools_make_the_described_requests() {
    let calls = [
        ("it.getZone", json!({ "zone_id": 2 })),
        (
            "it.getZone",
            json!({ "zone_id": 2, "fields": ["mode", "target"], "range": "day" }),
        ),
        ("it.updateZone", json!({ "zone_id": 2, "target": 20.5 })),
        (
            "it.updateZone",
            json!({ "zone_id": 2, "target": 20, "mode": "on", "boost_minutes": 5 }),
        ),
    ];
    let expected = [
        "GET /zones/2",
        "GET /zones/2?fields=mode%2Ctarget&range=day",
        r#"PATCH /zones/2 {"target":20.5}"#,
        r#"PATCH /zones/2 {"target":20,"mode":"on","boost":{"minutes":5}}"#,
    ];
    let requests = requests(OPENAPI, &calls).await;
    assert_eq!(
        requests
            .iter()
            .map(|request| summary(request))
            .collect::<Vec<_>>(),
        expected
    );
}

#[tokio::test]
async fn a_list_is_sent_in_its_style() {
    let list = json!({ "type": "array", "items": { "type": "integer" } });
    let document = api(json!({ "parameters": [
        { "name": "a", "in": "query", "schema": list },
        { "name": "b", "in": "query", "schema": list, "style": "pipeDelimited" },
        { "name": "c", "in": "query", "schema": list, "style": "spaceDelimited", "explode": true },
    ] }));

    let arguments = json!({ "a": [1, 2], "b": [3, 4], "c": [5, 6] });
    let request = requests(document, &[("it.put", arguments)]).await.remove(0);
    assert!(
        request.starts_with("PUT /?a=1&a=2&b=3%7C4&c=5&c=6 "),
        "{request}"
    );
}

#[test]
fn what_a_tool_lacks_of_a_parameter_is_listed() {
    for (parameter, listed) in [
        (
            json!({ "name": "a", "in": "query", "style": "deepObject" }),
            "the style `deepObject`",
        ),
        (
            json!({ "name": "a", "in": "query", "allowReserved": true }),
            "`allowReserved` of `a`",
        ),
        (
            json!({ "name": "a", "in": "query", "allowEmptyValue": true }),
            "`allowEmptyValue`",
        ),
        (
            json!({ "name": "a", "in": "query", "content": {} }),
            "a content type of its own",
        ),
        (
            json!({ "name": "a", "in": "formData" }),
            "it goes in `formData`",
        ),
        (
            json!({ "name": "a", "in": "path" }),
            "`a`, which has no place in the path",
        ),
        (
            json!({ "name": "Host", "in": "header" }),
            "the optional `Host`",
        ),
        (
            json!({ "name": "Authorization", "in": "header" }),
            "the header `Authorization`",
        ),
    ] {
        let left_out = imported(with_parameter(parameter)).left_out;
        assert!(
            left_out.len() == 1 && left_out[0].contains(listed),
            "{left_out:?}"
        );
    }
}

#[test]
fn the_first_security_that_goes_in_a_header_is_used() {
    let toml = imported(with_security(json!([{ "query": [] }, { "header": [] }]))).toml;
    assert!(
        toml.contains("headers = { X-Key = { file = \"service.x_key\" } }"),
        "{toml}"
    );
}

#[test]
fn what_a_tool_lacks_of_its_security_is_listed() {
    for (alternatives, listed) in [
        (json!([{}, { "header": [] }]), "its optional `security`"),
        (
            json!([{ "oauth": ["read", "write"] }]),
            "the scopes that its token needs: read, write",
        ),
    ] {
        let left_out = imported(with_security(alternatives)).left_out;
        assert!(
            left_out.len() == 1 && left_out[0].contains(listed),
            "{left_out:?}"
        );
    }
}

#[test]
fn a_server_that_speaks_http_is_preferred() {
    let servers = json!([{ "url": "wss://a.example" }, { "url": "https://b.example" }]);
    let toml = imported(api(json!({ "servers": servers }))).toml;
    assert!(toml.contains("url = \"https://b.example\""), "{toml}");
}

#[test]
fn a_body_of_any_type_is_sent_as_json() {
    let content = json!({ "*/*": { "schema": { "type": "integer" } } });
    let step = &tools(&imported(api(
        json!({ "requestBody": { "content": content } }),
    )))[0]["steps"];
    assert_eq!(step[0]["json"], "{{ value }}");
    assert_eq!(step[0]["headers"], Value::Null);
}

#[test]
fn an_operation_beside_a_paths_reference_is_kept() {
    let mut document = api(json!({}));
    document["paths"]["/"]["$ref"] = "#/shared".into();
    document["shared"] = json!({ "get": {} });
    assert_eq!(
        risks(&imported(document)),
        ["service.put write", "service.get read"]
    );
}

#[test]
fn required_members_go_first_when_not_all_fit() {
    let member = |number| (format!("m{number}"), json!({ "type": "boolean" }));
    let members: Value = (0..70).map(member).collect();
    let imported = imported(api_with_body(
        json!({ "properties": members, "required": ["m69"] }),
    ));

    assert_eq!(
        tools(&imported)[0]["params"]["m69"],
        json!({ "type": "boolean" })
    );
    assert_eq!(imported.left_out.len(), 6);
}

#[test]
fn an_operation_that_cannot_be_a_tool_is_refused_for_its_true_reason() {
    let itself = json!({ "$ref": "#/paths/~1/put/requestBody/content/application~1json/schema" });
    for (document, reason) in [
        (api(json!({ "deprecated": true })), "it is deprecated"),
        (
            api(json!({ "servers": [{ "url": "https://{host}" }] })),
            "variable with no default",
        ),
        (
            with_security(json!([{ "query": [] }])),
            "`query` is not a fixed header",
        ),
        (
            with_security(json!([{ "absent": [] }])),
            "`absent` is not defined",
        ),
        (
            with_parameter(json!({ "$ref": "#/absent" })),
            "which the document lacks",
        ),
        (with_parameter(json!({ "$ref": "#anchor" })), "by an anchor"),
        (
            api_with_body(json!({ "allOf": [itself, itself] })),
            "in a circle",
        ),
        (
            api_with_body(json!({ "allOf": vec![json!({}); 300] })),
            "more than 256 parts",
        ),
        (
            api_with_body(json!({ "oneOf": [{ "type": "string" }, {}] })),
            "several shapes",
        ),
        (
            api_with_body(json!({ "type": ["string", "integer"] })),
            "no single type",
        ),
        (
            api_with_body(json!({ "type": "array", "items": { "$ref": "#/a" } })),
            "document lacks",
        ),
        (
            api_with_body(json!({ "type": "array", "prefixItems": [{}] })),
            "other than plain",
        ),
        (
            api_with_body(json!({ "properties": { "a": itself }, "required": ["a"] })),
            "too deeply",
        ),
    ] {
        let message = refusal(document);
        assert!(message.contains(reason), "{message}");
    }
}
