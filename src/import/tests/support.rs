//! Small documents, and ways to look at what is made of them.

use serde_json::{Value, json};

use crate::import::{Imported, Options, import};
use crate::tools::tests::Rig;
use crate::tools::tests::http::CannedServer;

pub const OPENAPI: &str = include_str!("../../../tests/data/thermostat.openapi.yaml");
pub const THING: &str = include_str!("../../../tests/data/lamp.td.json");

pub fn imported(document: impl ToString) -> Imported {
    import(&document.to_string(), &Options::default()).unwrap()
}

/// Why a document gives no tool.
pub fn refusal(document: impl ToString) -> String {
    let outcome = import(&document.to_string(), &Options::default());
    outcome.err().unwrap().to_string()
}

/// An OpenAPI document whose one operation is `PUT /`.
pub fn api(operation: Value) -> Value {
    json!({ "openapi": "3.1.0", "paths": { "/": { "put": operation } } })
}

pub fn api_with_body(schema: Value) -> Value {
    api(json!({ "requestBody": { "content": { "application/json": { "schema": schema } } } }))
}

/// The definitions of the tools, as JSON.
pub fn tools(imported: &Imported) -> Value {
    toml::from_str::<Value>(&imported.toml).unwrap()["tool"].take()
}

/// Each tool's name and risk.
pub fn risks(imported: &Imported) -> Vec<String> {
    let describe = |tool: &Value| format!("{} {}", tool["name"], tool["risk"]).replace('"', "");
    tools(imported)
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

/// Imports a document as `it`, calls its tools for real, and gives each request whole.
pub async fn requests(document: impl ToString, calls: &[(&str, Value)]) -> Vec<String> {
    let mut server = CannedServer::start(|_| Some(("200 OK", "21".into()))).await;
    let options = Options {
        name: Some("it".into()),
        url: format!("http://{}", server.address).parse().ok(),
    };
    let toml = import(&document.to_string(), &options).unwrap().toml;
    let rig = Rig::load(&format!("executor.timeout = '60s'\n{toml}"), false).unwrap();
    for secret in ["it.token", "it.authorization"] {
        std::fs::write(rig.folder.path().join(secret), "imported-secret").unwrap();
    }

    let mut requests = Vec::new();
    for (tool, arguments) in calls {
        let answer = rig.call(tool, arguments.clone()).await;
        assert_eq!(answer["value"], 21, "{answer}");
        requests.push(server.requests.recv().await.unwrap());
    }
    requests
}

/// The method, the target and the body of a request that must carry the secret.
pub fn summary(request: &str) -> String {
    assert!(request.contains("imported-secret\r\n"), "{request}");
    let (start, _) = request.split_once(" HTTP/").unwrap();
    let (_, body) = request.split_once("\r\n\r\n").unwrap();
    format!("{start} {body}").trim().to_owned()
}
