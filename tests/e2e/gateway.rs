//! The speaker as a gateway: `speakerd mcp`, tokens, the audit, metrics, the light plugin and `import`.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

const HOUSE: &str = r#"
[mcp]
listen = "127.0.0.1:0"

[caller]
agent = { token = { file = "token" } }
prometheus = { token = "scraper-token", allow = [], metrics = true }

[[tool]]
name = "greet"
description = "Answers after a moment."
params.password = { type = "string", secret = true, optional = true }
steps = [{ wait = "50ms" }]

[[tool]]
name = "unlock"
description = "Dangerous."
risk = "dangerous"
result = { unlocked = true }
"#;

fn house() -> Speaker {
    let mut speaker = Speaker::new(HOUSE);
    speaker.write("token", "\u{feff}first-token\r\n");
    speaker.start(&[]);
    speaker
}

fn exit_code(process: &mut Running) -> Option<i32> {
    eventually(|| {
        process
            .0
            .try_wait()
            .unwrap()
            .ok_or_else(|| "it still runs".into())
    })
    .code()
}

#[test]
fn a_client_on_stdio_cannot_send_a_control_request() {
    let speaker = house();
    assert_eq!(speaker.call(&["unlock"])["code"], "needs_confirmation");
    let (_process, mut client) = McpClient::on_stdio(&speaker);
    client.send(&json!({ "speakerd": "confirm" }));
    assert_eq!(client.next()["error"]["code"], -32600);
    assert_eq!(speaker.ok(&["confirm"]), "{\"unlocked\":true}\n");
}

#[test]
fn stdio_answers_before_it_ends_and_says_when_the_daemon_has_gone() {
    let mut speaker = house();
    for speaker in [&speaker, &Speaker::new(HOUSE)] {
        let (mut process, mut client) = McpClient::on_stdio(speaker);
        client.initialize();
        client.start_call("greet", &json!({}));
        client.end_input();
        assert_eq!(client.next()["result"]["isError"], false);
        assert_eq!(exit_code(&mut process), Some(0));
    }
    let (mut process, mut client) = McpClient::on_stdio(&speaker);
    client.initialize();
    speaker.stop(Signal::TERM);
    assert_eq!(exit_code(&mut process), Some(1));
}

#[test]
fn a_revoked_token_fails_on_the_next_request_and_no_secret_is_logged() {
    let speaker = house();
    let greet = |token| {
        call_over_http(
            &speaker,
            token,
            "greet",
            &json!({ "password": "open sesame" }),
        )
    };
    assert_eq!(greet("first-token"), Ok(json!({ "ok": true })));
    speaker.write("token", "second-token");
    speaker.ok(&["reload"]);
    assert_eq!(
        (greet("first-token"), greet("second-token")),
        (Err(401), Ok(json!({ "ok": true })))
    );
    speaker.configure(&HOUSE.replace("agent =", "#"));
    speaker.ok(&["reload"]);
    assert_eq!(greet("second-token"), Err(401));

    let log = eventually(|| {
        Some(speaker.log())
            .filter(|log| log.matches("status=401").count() == 2)
            .ok_or_else(|| speaker.log())
    });
    let record = r#"caller=agent tool=greet arguments="{\"password\":\"[hidden]\"}" decision=allowed code=ok outcome=ok duration_ms="#;
    assert_eq!(log.matches(record).count(), 2, "{log}");
    assert!(!log.contains("sesame") && !log.contains("-token"), "{log}");
}

#[test]
fn neither_a_flood_of_refusals_nor_a_quiet_log_hides_a_call_that_ran() {
    let speaker = Speaker::running(&format!("log.level = 'warn'\n{HOUSE}"));
    let (_process, mut client) = McpClient::on_stdio(&speaker);
    client.initialize();
    for _ in 0..1000 {
        assert_eq!(
            client.call("greet", &json!({ "stray": 1 }))["code"],
            "invalid_arguments"
        );
    }
    client.call("greet", &json!({}));
    let log = eventually(|| {
        let log = speaker.log();
        let summaries = log
            .lines()
            .filter(|line| line.contains("more calls from local were refused"));
        let counted: u32 = summaries
            .map(|line| line.rsplit('=').next().unwrap().parse::<u32>().unwrap())
            .sum();
        if counted == 700 && log.contains("decision=allowed") {
            Ok(log)
        } else {
            Err(log)
        }
    });
    assert_eq!(log.matches("decision=invalid_arguments").count(), 300);
    assert!(!log.contains("serving MCP"), "{log}");
}

#[test]
fn a_port_that_is_taken_is_reported_and_opened_once_it_is_free() {
    let squatter = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = squatter.local_addr().unwrap().to_string();
    let speaker = Speaker::running(&HOUSE.replace("127.0.0.1:0", &address));
    speaker.wait_for_log(&format!("cannot listen on {address}"));
    assert!(speaker.ok(&["status"]).contains("cannot listen on"));
    drop(squatter);
    assert_eq!(
        speaker.wait_for("/mcp/listening", address)["mcp"]["error"],
        Value::Null
    );
    speaker.configure("");
    speaker.ok(&["reload"]);
    speaker.wait_for("/mcp", Value::Null);
}

#[test]
fn metrics_and_status_give_the_same_numbers() {
    let cloud = MockCloud::start("xiaozhi", &[]);
    let speaker = Speaker::running(&format!("{}{HOUSE}", cloud.configuration));
    speaker.wait_for("/cloud/state", "online");
    for call in [&["greet"][..], &["greet"], &["greet", "stray=1"]] {
        speaker.call(call);
    }
    speaker.fails(1, &["call", "made\"up"]);
    let scrape = |token| request_over_http(&speaker, token, "GET /metrics", "", "");
    assert_eq!(scrape("wrong-token"), Err(401));
    let (page, calls) = (
        scrape("scraper-token").unwrap(),
        speaker.status()["calls"].take(),
    );
    assert_eq!(
        calls["greet"]["codes"],
        json!({ "invalid_arguments": 1, "ok": 2 })
    );
    assert!(calls["greet"]["seconds"].as_f64().unwrap() >= 0.1);
    for sample in [
        r#"link_up{link="cloud"} 1"#,
        r#"link_reconnects_total{link="cloud"} 0"#,
        "playback_underruns_total 0",
        "calls_waiting 0",
        "storage_errors 0",
        "http_refused_total 1",
        r#"calls_total{tool="greet",code="ok"} 2"#,
        r#"calls_total{tool="(unknown)",code="unknown_tool"} 1"#,
        r#"call_duration_seconds_bucket{tool="greet",le="+Inf"} 3"#,
        &format!(
            r#"call_duration_seconds_sum{{tool="greet"}} {}"#,
            calls["greet"]["seconds"]
        ),
    ] {
        assert!(
            page.contains(&format!("\nspeakerd_{sample}\n")),
            "no {sample} in:\n{page}"
        );
    }
    // A metric whose place in the status has moved would lose its sample.
    let manual = include_str!("../../docs/metrics.md");
    for name in page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE speakerd_")?.split(' ').next())
    {
        assert!(
            page.contains(&format!("\nspeakerd_{name}"))
                || ["device_up", "wake_word_up"].contains(&name),
            "{name} has no sample"
        );
        assert!(
            manual.contains(&format!("`{name}`")),
            "{name} is not documented"
        );
    }
}

#[test]
fn the_manuals_light_example_runs_as_printed() {
    let mut command = Command::new(BINARY);
    let mut platform = Running::start(
        command
            .args([
                "mock-iot",
                "--listen",
                "127.0.0.1:0",
                "--token",
                "iot-token",
            ])
            .stdout(Stdio::piped()),
    );
    let mut changes = BufReader::new(platform.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let url = changes
        .next()
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap()
        .to_owned();
    let speaker = Speaker::running(&format!(
        "[[plugin]]\nuse = 'iot-light'\nurl = '{url}'\ntoken = 'iot-token'\n"
    ));

    let mut manual = include_str!("../../docs/http.md").lines();
    while let Some(command) =
        manual.find_map(|line| line.strip_prefix("$ speakerd call --config light.toml "))
    {
        assert_eq!(
            speaker
                .call(&command.split(' ').collect::<Vec<_>>())
                .to_string(),
            manual.next().unwrap()
        );
    }
    let keyed = [
        "iot_set_light",
        "deviceId=light-living-01",
        "brightness=5",
        "color=冷白",
        "idempotencyKey=k",
    ];
    assert_eq!(speaker.call(&keyed), speaker.call(&keyed));
    drop(platform);
    assert_eq!(
        changes.collect::<Vec<_>>(),
        [
            "light-bedroom-01: 60% 暖黄",
            "light-attic-01: 60% 暖黄",
            "light-living-01: 5% 冷白"
        ]
    );
    assert_eq!(speaker.call(&keyed[..4])["code"], "offline");
}

#[test]
fn what_import_prints_passes_check() {
    let speaker = Speaker::new("");
    for file in ["lamp.td.json", "thermostat.openapi.yaml"] {
        speaker.write(
            &format!("tools.d/{file}.toml"),
            speaker.ok(&[
                "import",
                &format!("{}/tests/data/{file}", env!("CARGO_MANIFEST_DIR")),
            ]),
        );
    }
    speaker.ok(&["check"]);
    assert_eq!(
        speaker.call(&["--simulate", "desk_lamp.set_brightness", "value=101"])["error"],
        "value must be an integer from 0 to 100."
    );
    assert!(
        speaker
            .fails(1, &["import", "no-such.json"])
            .contains("no-such.json cannot be read")
    );
}
