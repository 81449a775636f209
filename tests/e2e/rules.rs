//! Rules and background work: their cost, their failures, and their end.

use rustix::process::Signal;

use crate::support::*;

const RELAY: &str = r#"
    [device.relay]
    kind = "gpio"
    line = "GPIO1"
    direction = "output"
    simulate = true
    [[tool]]
    name = "run"
    description = "d"
    timeout = "1h"
    steps = [{ device = "relay", set = true }, { wait = "30min" }]
"#;

#[test]
fn a_timer_rule_that_always_fails_shows_in_status_and_is_logged_once() {
    let speaker = Speaker::running(
        r#"
        [[rule]]
        name = "poll"
        every = "10ms"
        steps = [{ require = false, error = "The checksum is wrong." }]
        [[tool]]
        name = "quiet"
        description = "d"
        result = {}
        [[rule]]
        every = "10ms"
        tool = "quiet"
        "#,
    );
    eventually(|| {
        let calls = speaker.status()["calls"].take();
        let has_repeated = |name: &str| calls[name]["count"].as_u64() >= Some(3);
        let both_have = has_repeated("rule poll") && has_repeated("quiet");
        both_have.then_some(()).ok_or(calls.to_string())
    });

    let status = speaker.ok(&["status"]);
    assert!(
        status.contains("poll") && status.contains("The checksum is wrong."),
        "{status}"
    );

    // The log keeps its order, so every earlier record is there once this one is.
    speaker.call(&["quiet"]);
    let log = speaker.wait_for_log("local called quiet");
    assert_eq!(log.matches("rule called").count(), 1, "{log}");
}

#[test]
fn stop_ends_background_work_and_switches_its_output_off() {
    let speaker = Speaker::running(&format!("{RELAY}background = true"));
    speaker.call(&["run"]);
    speaker.wait_for_log("the twin of relay was given set = true");
    speaker.wait_for_log("simulated relay: on");

    speaker.ok(&["stop"]);
    speaker.wait_for_log("simulated relay: off");
    speaker.wait_for_log("local called run: cancelled");
}

#[test]
fn an_output_that_a_reload_has_not_yet_closed_is_switched_off_at_a_shutdown() {
    let mut speaker = Speaker::running(RELAY);
    let _caller = ChildGuard::start(&mut speaker.command(&["call", "run"]));
    speaker.wait_for_log("simulated relay: on");

    speaker.configure("");
    speaker.signal(Signal::HUP);
    speaker.wait_for("/tools", 0);
    assert!(speaker.stop(Signal::TERM).success());
    assert!(
        speaker.log().contains("simulated relay: off"),
        "{}",
        speaker.log()
    );
}

#[test]
fn trigger_moves_the_level_of_a_simulated_input() {
    let speaker = Speaker::running(
        r#"
        device.door = { kind = "gpio", line = "GPIO1", simulate = true }
        [[tool]]
        name = "door"
        description = "d"
        steps = [{ device = "door", as = "shut" }]
        result.shut = "{{ shut }}"
        "#,
    );
    for (event, level) in [("door.press", true), ("door.release", false)] {
        speaker.ok(&["trigger", event]);
        assert_eq!(speaker.call(&["door"])["shut"], level);
    }
}

#[test]
fn check_warns_of_two_devices_on_one_line() {
    let speaker = Speaker::new(&format!(
        "{RELAY}[[plugin]]\nuse = 'relay'\nline = 'GPIO1'\nname = 'fan'"
    ));
    let warnings = speaker.fails(0, &["check"]);
    assert!(
        warnings.contains("both use the GPIO line GPIO1"),
        "{warnings}"
    );
}
