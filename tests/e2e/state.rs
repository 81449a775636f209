//! Who owns the state folder, and a mute that outlasts everything.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

const TOML: &str = r#"
    [executor]
    timeout = "1min"
    [[plugin]]
    use = "clock"
    [[tool]]
    name = "mute"
    description = "d"
    steps = [{ device = "speaker", mute_microphone = true }]
"#;

fn labels(speaker: &Speaker) -> Vec<String> {
    let list = speaker.call(&["self.clock.list"]);
    let pending = list["clock"]["pending"].as_array().unwrap();
    let mut labels: Vec<String> = pending
        .iter()
        .map(|it| it["label"].as_str().unwrap().into())
        .collect();
    labels.sort();
    labels
}

fn set_timer(speaker: &Speaker, label: &str) -> Value {
    speaker.call(&[
        "self.clock.set_timer",
        "seconds=3600",
        &format!("label={label}"),
    ])
}

fn is_muted_after_restart(speaker: &mut Speaker) -> bool {
    speaker.stop(Signal::KILL);
    speaker.start(&[]);
    speaker.status()["microphone"]["muted"] == true
}

#[test]
fn calls_side_by_side_with_no_daemon_keep_every_timer() {
    let speaker = Speaker::new(TOML);
    let all = ["a", "b", "c", "d"];

    std::thread::scope(|scope| {
        for label in all {
            let speaker = &speaker;
            scope.spawn(move || set_timer(speaker, label));
        }
    });
    assert_eq!(labels(&speaker), all);
}

#[test]
fn an_mcp_server_with_no_daemon_shares_the_folder_between_its_calls() {
    let speaker = Speaker::new(TOML);
    let (_server, mut client) = McpClient::on_stdio(&speaker);
    client.initialize();

    client.call(
        "self.clock.set_timer",
        &json!({ "seconds": 3600, "label": "a" }),
    );
    set_timer(&speaker, "b");
    client.call(
        "self.clock.set_timer",
        &json!({ "seconds": 3600, "label": "c" }),
    );
    assert_eq!(labels(&speaker), ["a", "b", "c"]);
}

#[test]
fn an_mcp_server_that_was_there_first_cannot_undo_what_the_daemon_stores() {
    let mut speaker = Speaker::new(TOML);
    let (_server, mut client) = McpClient::on_stdio(&speaker);
    client.initialize();
    client.call("self.clock.list", &json!({}));
    speaker.start(&[]);
    set_timer(&speaker, "daemon");

    let refusal = client.call(
        "self.clock.set_timer",
        &json!({ "seconds": 3600, "label": "mcp" }),
    );
    assert!(
        refusal["error"]
            .as_str()
            .unwrap()
            .contains("daemon owns the state folder"),
        "{refusal}"
    );

    speaker.stop(Signal::KILL);
    assert_eq!(labels(&speaker), ["daemon"]);
}

#[test]
fn a_second_daemon_on_the_same_state_folder_does_not_start() {
    let speaker = Speaker::running(TOML);

    let mut second = speaker.command(&["run"]);
    let output = second
        .env("RUNTIME_DIRECTORY", speaker.path("other"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("owns the state folder"),
        "{output:?}"
    );
}

#[test]
fn a_mute_is_stored_once_the_disk_is_back() {
    let mut speaker = Speaker::running(TOML);
    fs::rename(speaker.path("state"), speaker.path("away")).unwrap();
    speaker.write("state", "not a folder");
    assert_eq!(speaker.call(&["mute"])["ok"], true);
    assert!(speaker.ok(&["status"]).contains("microphone.json"));

    fs::remove_file(speaker.path("state")).unwrap();
    fs::rename(speaker.path("away"), speaker.path("state")).unwrap();
    speaker.wait_for("/storage_errors", json!([]));
    assert!(is_muted_after_restart(&mut speaker));
}

#[test]
fn a_mute_outlasts_a_kill_on_a_full_disk() {
    let mut speaker = Speaker::new(TOML);
    speaker.launch(&mut speaker.run_after("trap '' XFSZ; ulimit -f 0"));

    assert_eq!(speaker.call(&["mute"])["ok"], true);
    assert!(is_muted_after_restart(&mut speaker));
}

#[test]
fn doctor_does_not_lift_the_mute_of_a_damaged_file() {
    let mut speaker = Speaker::new(TOML);
    speaker.write("state/microphone.json", r#"{"version":1,"da"#);

    speaker.run(&["doctor", "--skip", "network,audio"]);
    speaker.start(&[]);
    assert_eq!(speaker.status()["microphone"]["muted"], true);
}

#[test]
fn a_reload_that_is_asked_for_during_the_start_does_not_kill_the_daemon() {
    let speaker = Speaker::new(TOML);
    let config = speaker.path("speakerd.toml");
    let text = fs::read(&config).unwrap();
    fs::remove_file(&config).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, &config, 0o600.into()).unwrap();
    let log = fs::File::create(speaker.path("log")).unwrap();
    let daemon = ChildGuard::start(speaker.command(&["run"]).stdout(Stdio::null()).stderr(log));

    // Opening a pipe waits for its reader, so the daemon is now reading its configuration.
    let mut pipe = fs::File::options().write(true).open(&config).unwrap();
    kill_process(Pid::from_child(&daemon.0), Signal::HUP).unwrap();
    fs::remove_file(&config).unwrap();
    fs::write(&config, &text).unwrap();
    pipe.write_all(&text).unwrap();
    drop(pipe);

    speaker.wait_for_log("reloaded");
}

#[test]
fn with_no_daemon_a_call_tells_that_its_background_work_failed() {
    let speaker = Speaker::new(
        r#"
        [[tool]]
        name = "work"
        description = "d"
        background = true
        steps = [{ wait = "10ms" }, { require = "{{ 1 > 2 }}", error = "It jammed." }]
        "#,
    );

    let answer = speaker.call(&["work"]);
    assert_eq!(answer["ok"], false);
    assert!(answer["error"].as_str().unwrap().contains("It jammed."));
}
