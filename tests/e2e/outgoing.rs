//! What only the whole program shows of outgoing traffic: proxy variables, secrets and commands.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};

use serde_json::json;

use crate::support::*;

/// Starts a server that answers each request with `status`, its own `name` and the request's head.
fn echo_server(name: &'static str, status: &'static str) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = write!(
                stream,
                "HTTP/1.0 {status}\r\n\r\n{name}: {}",
                head.join(" | ")
            );
        }
    });
    address
}

/// A speaker whose tool `get` gives the `text` at `url`. `keys` go into the device.
fn speaker_getting(url: &str, keys: &str) -> Speaker {
    Speaker::new(&format!(
        "[device.hub]\nkind = 'http'\nurl = '{url}'\nconnect_timeout = '50s'\n{keys}\n\
         [[tool]]\nname = 'get'\ndescription = 'Reads.'\ntimeout = '60s'\n\
         steps = [{{ device = 'hub', as = 'text' }}]\nresult.text = '{{{{ text }}}}'\n"
    ))
}

#[test]
fn the_proxy_key_goes_before_the_variables() {
    let url = format!("http://{}", echo_server("hub", "200 OK"));
    let variable = echo_server("variable", "200 OK").to_string();
    let key = format!("proxy = 'http://{}'", echo_server("key", "200 OK"));

    for (keys, no_proxy, answered_by) in [
        ("", "", "variable"),
        ("", "127.0.0.0/8", "hub"),
        ("proxy = 'none'", "", "hub"),
        (&key, "*", "key"),
    ] {
        let mut speaker = speaker_getting(&url, keys);
        speaker
            .environment
            .push(("HTTP_PROXY".into(), variable.clone()));
        speaker
            .environment
            .push(("no_proxy".into(), no_proxy.into()));

        let answer = speaker.call(&["get"]);
        let text = answer["text"].as_str().unwrap();
        assert!(text.starts_with(answered_by), "{keys}: {text}");
    }
}

#[test]
fn short_secrets_and_a_proxys_password_stay_out_of_the_error_and_the_log() {
    let proxy = echo_server("proxy", "500 Internal Server Error");
    let mut speaker = speaker_getting("http://hub.invalid/?apikey=q%2F7", "token = 'zq'");
    speaker
        .environment
        .push(("http_proxy".into(), format!("http://me:hush@{proxy}")));
    speaker.start(&[]);

    let answer = speaker.call(&["get"]);
    let error = answer["error"].as_str().unwrap();
    for blanked in ["?apikey=[secret] ", "Basic [secret] ", "Bearer [secret]"] {
        assert!(error.contains(blanked), "{error}");
    }

    let log = speaker.wait_for_log("tool=get");
    for secret in ["q%2F7", "Bearer zq", "hush", "bWU6aHVzaA"] {
        assert!(!log.contains(secret), "{log}");
    }
}

#[test]
fn a_plugins_secret_setting_stays_out_of_a_report_of_mistakes() {
    const PLUGIN: &str = "description = 'A lock.'\n\
                          settings.code = { type = 'string', secret = true, description = '.' }\n";

    for line in [
        "code = 4711",
        "code = '4711",
        "coed = '4711'",
        "code = ['4711']",
    ] {
        let speaker = Speaker::new(&format!("[[plugin]]\nuse = 'lock'\n{line}\n"));
        speaker.write("plugins/lock.toml", PLUGIN);

        let report = speaker.fails(78, &["check"]);
        assert!(report.contains("speakerd.toml:3:"), "{report}");
        assert!(!report.contains("4711"), "{report}");
    }
}

const PRINTF: &str = r#"
[device.printf]
kind = "command"
program = "printf"

[[tool]]
name = "keep"
description = "Gives the output."
timeout = "60s"
params.format = { type = "string" }
steps = [{ device = "printf", args = ["{{ format }}"], as = "output" }]
result.output = "{{ output }}"

[[tool]]
name = "ignore"
description = "Ignores the output."
timeout = "60s"
params.format = { type = "string" }
steps = [{ device = "printf", args = ["{{ format }}"] }]
"#;

#[test]
fn a_commands_arguments_and_output_arrive_intact() {
    let speaker = Speaker::new(PRINTF);
    for (format, output) in [
        ("灯 \"a\" $HOME", "灯 \"a\" $HOME"),
        ("1.10", "1.10"),
        (r"\357\273\277007\r\n", "007"),
    ] {
        let arguments = json!({ "format": format }).to_string();
        assert_eq!(
            speaker.call(&["keep", "--args", &arguments])["output"],
            output
        );
    }
}

#[test]
fn output_that_is_not_text_fails_only_a_step_that_keeps_it() {
    let speaker = Speaker::new(PRINTF);
    assert_eq!(
        speaker.call(&["keep", r"format=\260C"])["error"],
        "printf ran, but its output is not valid UTF-8 text."
    );
    assert_eq!(
        speaker.call(&["ignore", r"format=\260C"]),
        json!({ "ok": true })
    );
}
