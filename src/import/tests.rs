use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Imported, Options, import};
use crate::tools::LOCAL;
use crate::tools::tests::Rig;
use crate::tools::tests::http::Canned;

const OPENAPI: &str = include_str!("../../tests/data/thermostat.openapi.yaml");
const THING: &str = include_str!("../../tests/data/lamp.td.json");

fn imported(text: &str) -> Imported {
    import(text, &Options::default()).unwrap()
}

fn listings(toml: &str) -> Value {
    let registry = Rig::new(toml).dispatcher.registry();
    registry
        .standard_listings(LOCAL, None)
        .unwrap()
        .map(|tool| (tool["name"].as_str().unwrap().to_owned(), tool))
        .collect()
}

fn risks(toml: &str) -> Vec<String> {
    let tools = toml.parse::<toml::Table>().unwrap()["tool"]
        .as_array()
        .unwrap()
        .clone();
    tools
        .iter()
        .map(|tool| {
            ["name", "risk"]
                .map(|key| tool[key].as_str().unwrap())
                .join(" ")
        })
        .collect()
}

/// Calls imported tools for real, and gives each request's first line and body.
async fn requests(text: &str, calls: &[(&str, Value)]) -> Vec<String> {
    let mut server = Canned::start(|_| Some(("200 OK", "21".into()))).await;
    let options = Options {
        name: Some("it".into()),
        url: format!("http://{}", server.address).parse().ok(),
    };
    let rig = Rig::load(
        &format!(
            "executor.timeout = '60s'\n{}",
            import(text, &options).unwrap().toml
        ),
        false,
    )
    .unwrap();
    for secret in ["it.token", "it.authorization"] {
        std::fs::write(rig.folder.path().join(secret), "imported-secret").unwrap();
    }
    let mut requests = Vec::new();
    for (tool, arguments) in calls {
        let answer = rig.call(tool, arguments.clone()).await;
        assert_eq!(answer["value"], 21, "{answer}");
        let request = server.requests.recv().await.unwrap();
        assert!(request.contains("imported-secret\r\n"), "{request}");
        let (line, body) = (
            request.split(" HTTP/").next().unwrap(),
            request.split("\r\n\r\n").nth(1).unwrap(),
        );
        requests.push(format!("{line} {body}").trim().to_owned());
    }
    requests
}

#[test]
fn openapi_keeps_types_ranges_enums_and_risks() {
    let Imported { toml, left_out, .. } = imported(OPENAPI);
    assert!(
        toml.contains(
            "url = \"https://eu.heating.example/v2\"\ntoken = { file = \"heating.token\" }"
        ),
        "{toml}"
    );
    assert_eq!(
        risks(&toml),
        [
            "heating.getZone read",
            "heating.updateZone write",
            "heating.delete_zones_zone_id dangerous"
        ]
    );
    let expected = json!({
        "type": "object",
        "properties": {
            "zone_id": { "type": "integer", "description": "The zone's number.", "minimum": 1, "maximum": 8 },
            "target": { "type": "number", "description": "Unit: °C.", "minimum": 5, "maximum": 30.5 },
            "mode": { "type": "string", "enum": ["on", "off", "auto"] },
            "boost_minutes": { "type": "integer", "maximum": 120 },
        },
        "required": ["zone_id", "target"],
    });
    assert_eq!(
        listings(&toml)["heating.updateZone"]["inputSchema"],
        expected
    );
    let expected = [
        "GET /zones/{zone-id}: the optional `session`, as it is a cookie",
        "PATCH /zones/{zone-id}: `multipleOf` of `target`, which a parameter cannot express",
        "PATCH /zones/{zone-id}: the optional `schedule`, as it refers to https://heating.example/schedule.json, and nothing is fetched",
        "POST /firmware: its body is application/octet-stream, not JSON",
    ];
    assert_eq!(left_out, expected);
}

#[tokio::test]
async fn openapi_tools_make_the_described_requests() {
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
    assert_eq!(requests(OPENAPI, &calls).await, expected);
}

#[test]
fn a_thing_description_keeps_units_and_the_safe_flag() {
    for context in ["2022/wot/td/v1.1", "2019/wot/td/v1"] {
        let Imported { toml, left_out, .. } = imported(&THING.replace("2022/wot/td/v1.1", context));
        let expected = [
            "desk_lamp.get_brightness read",
            "desk_lamp.set_brightness write",
            "desk_lamp.get_temperature read",
            "desk_lamp.fade write",
            "desk_lamp.selfTest read",
        ];
        assert_eq!(risks(&toml), expected);
        let value = json!({ "type": "integer", "description": "Unit: percent.", "minimum": 0, "maximum": 100 });
        assert_eq!(
            listings(&toml)["desk_lamp.set_brightness"]["inputSchema"]["properties"]["value"],
            value
        );
        assert!(
            toml.contains(r#"result = { value = "{{ reply }}", unit = "celsius" }"#),
            "{toml}"
        );
        let expected = [
            "action blink: it uses mqtt, not HTTP",
            "event overheated: a tool answers a call, and cannot subscribe",
        ];
        assert_eq!(left_out, expected);
    }
}

#[tokio::test]
async fn a_things_tools_make_the_described_requests() {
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
    assert_eq!(requests(THING, &calls).await, expected);
}

#[test]
fn a_file_as_people_save_it_gives_the_same() {
    for text in [OPENAPI, THING] {
        assert_eq!(
            imported(&format!("\u{feff}\r\n{}", text.replace('\n', "\r\n"))).toml,
            imported(text).toml
        );
    }
    assert_eq!(
        imported(&super::parse(OPENAPI).unwrap().to_string()).toml,
        imported(OPENAPI).toml
    );
}

#[test]
fn what_cannot_be_imported_says_why() {
    let laughs: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    let body = |schema: Value| {
        let content = json!({ "application/json": { "schema": { "$ref": "#/it" } } });
        json!({ "openapi": "3.1.0", "it": schema, "paths": { "/": { "put": { "requestBody": { "content": content } } } } }).to_string()
    };
    let itself = json!({ "$ref": "#/it" });
    for (text, reason) in [
        ("", "neither"),
        ("{\"openapi\": ", "not valid JSON"),
        ("a: [", "YAML"),
        (&"[".repeat(100_000), "recursion limit"),
        (&format!("a0: &a0 ha\n{laughs}"), "YAML"),
        ("swagger: '2.0'", "Swagger 2.0"),
        ("openapi: 3.0.0", "nothing that can be a tool"),
        (&body(json!({ "allOf": [itself, itself] })), "in a circle"),
        (
            &body(json!({ "properties": { "next": itself }, "required": ["next"] })),
            "nested too deeply",
        ),
    ] {
        let error = import(text, &Options::default()).err().unwrap();
        assert!(error.contains(reason), "{error}");
    }
}

/// Every place in a document that holds a value.
fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| (key.replace('/', "~1"), member))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
            .collect(),
        _ => Vec::new(),
    };
    children
        .into_iter()
        .for_each(|(key, child)| pointers(child, format!("{at}/{key}"), all));
    all.push(at);
}

fn strings(value: &toml::Value) -> Vec<&str> {
    match value {
        toml::Value::String(text) => vec![text],
        toml::Value::Array(items) => items.iter().flat_map(strings).collect(),
        toml::Value::Table(table) => table
            .iter()
            .flat_map(|(key, value)| strings(value).into_iter().chain([key.as_str()]))
            .collect(),
        _ => Vec::new(),
    }
}

/// The output loads, and each expression in it is one of ours.
fn assert_harmless(document: &Value) {
    let ours = regex_lite::Regex::new(r"\{\{ \w+( if \w+| \| join\('.'\) if \w+ is defined)? \}\}")
        .unwrap();
    let Ok(Imported { toml, tools, .. }) = import(&document.to_string(), &Options::default())
    else {
        return;
    };
    assert_eq!(
        Rig::new(&toml).dispatcher.registry().tool_count(),
        tools,
        "{toml}"
    );
    for text in strings(&toml::Value::Table(toml.parse().unwrap())) {
        assert!(
            !ours.replace_all(text, "x").contains("{{"),
            "{text} in\n{toml}"
        );
    }
}

#[test]
fn no_text_and_no_key_can_become_an_expression() {
    const TEXT: &str = "{{{ 7 * 7 }}}\"\n[[tool]]";
    for text in [OPENAPI, THING] {
        let (document, mut all) = (super::parse(text).unwrap(), Vec::new());
        pointers(&document, String::new(), &mut all);
        for pointer in all {
            let mut changed = document.clone();
            match changed.pointer_mut(&pointer).unwrap() {
                Value::String(text) => text.push_str(TEXT),
                Value::Object(members) => members.extend(
                    members
                        .values()
                        .next()
                        .cloned()
                        .map(|first| (TEXT.into(), first)),
                ),
                _ => continue,
            }
            assert_harmless(&changed);
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_document_gives_an_error_or_a_file_that_loads(is_thing: bool, damage in prop::collection::vec((any::<prop::sample::Index>(), 0..10_usize), 1..6)) {
        let odd = [json!(null), json!(true), json!(u64::MAX), json!(-1.5), json!(""), json!("灯"), json!([]), json!([{}]), json!({}), json!({ "$ref": "#" })];
        let (mut document, mut all) = (super::parse(if is_thing { THING } else { OPENAPI }).unwrap(), Vec::new());
        pointers(&document, String::new(), &mut all);
        for (place, value) in damage {
            document.pointer_mut(place.get::<String>(&all)).into_iter().for_each(|place| *place = odd[value].clone());
        }
        assert_harmless(&document);
    }
}
