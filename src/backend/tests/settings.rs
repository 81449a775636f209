//! Reading `[cloud]`.

use crate::backend::Settings;
use crate::config::{Field, Node, Problems, Source};

const XIAOZHI: &str = "[cloud]\nprotocol = 'xiaozhi'\nurl = 'ws://voice.example'\n";
const ENDPOINT: &str = "[mcp]\nendpoint = 'ws://tools.example'\n";

/// The voice link's settings, the endpoint's, and the first mistake.
struct Read {
    cloud: Option<Settings>,
    endpoint: Option<Settings>,
    error: Option<String>,
}

fn read(toml: &str) -> Read {
    let problems = &Problems::default();
    let source = Source {
        name: "test.toml".into(),
        folder: "/etc".into(),
        text: toml.into(),
        used_at: None,
    };
    let node = &Node::parse(source, problems).unwrap();
    let key = "";
    let main = Field {
        key,
        node,
        problems,
    }
    .table_with_any_keys()
    .unwrap();

    Read {
        cloud: Settings::read(main),
        endpoint: Settings::read_endpoint(main.section("mcp", &["endpoint"]), main),
        error: problems.first_error(),
    }
}

#[test]
fn settings_differ_when_any_key_does() {
    let plain = read(XIAOZHI).cloud.unwrap();
    assert_eq!(read(XIAOZHI).cloud.unwrap(), plain);

    let others = [
        format!("{XIAOZHI}token = 'sesame-1'"),
        format!("{XIAOZHI}heartbeat = '1s'"),
        XIAOZHI.replace("xiaozhi", "xiaozhi-envelope"),
    ];
    for other in others {
        assert_ne!(read(&other).cloud.unwrap(), plain, "{other}");
    }
}

#[test]
fn a_key_of_another_protocol_is_refused_as_that() {
    let error = read(&format!("{XIAOZHI}bot_id = 1")).error.unwrap();
    assert!(
        error.contains("`bot_id` belongs to another protocol"),
        "{error}"
    );
}

#[tokio::test]
async fn the_proxy_serves_the_voice_link_and_the_endpoint() {
    let read = read(&format!(
        "{XIAOZHI}proxy = 'http://proxy.example:3128'\n{ENDPOINT}"
    ));

    for settings in [read.cloud.unwrap(), read.endpoint.unwrap()] {
        let url = settings.urls().await.remove(0);
        let proxy = settings.dialer().proxy_for(&url).unwrap().unwrap();
        assert_eq!(proxy.to_string(), "the proxy proxy.example:3128");
    }
}

#[test]
fn a_wrong_proxy_is_refused_even_where_only_the_endpoint_would_use_it() {
    let toml = format!("[cloud]\nprotocol = 'none'\nproxy = 'ftp://proxy.example'\n{ENDPOINT}");
    assert!(read(&toml).error.unwrap().contains("proxy"));
}
