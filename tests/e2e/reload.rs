//! Live reload, and what the service manager is told.

use std::os::unix::net::UnixDatagram;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

fn tool(name: &str) -> String {
    format!("[[tool]]\nname = \"{name}\"\ndescription = \"d\"\nresult.name = \"{name}\"\n")
}

#[test]
fn a_bad_configuration_changes_nothing_and_a_good_one_names_what_needs_a_restart() {
    let speaker = Speaker::running(&tool("old"));
    speaker.configure(&(tool("new") + "colour = 1\n"));
    assert!(speaker.fails(78, &["reload"]).contains("speakerd.toml:5:1"));
    assert!(speaker.ok(&["status"]).contains("unknown key `colour`"));
    assert_eq!(speaker.call(&["old"])["name"], "old");

    speaker.configure(&(tool("new") + "[conversation]\nlisten = \"hold\"\n"));
    assert_eq!(
        speaker.ok(&["reload"]),
        "Reloaded.\nThe change to [conversation] needs a restart.\n"
    );
    assert_eq!(speaker.call(&["new"])["name"], "new");

    speaker.configure(&(tool("a") + &tool("b")));
    speaker.signal(Signal::HUP);
    assert_eq!(
        speaker.wait_for("/tools", 2)["reload"],
        json!({ "error": null, "warnings": null, "needs_restart": [] })
    );
}

#[test]
fn an_unchanged_output_is_left_alone_and_a_removed_one_is_put_back() {
    let relay = r#"
        [device.relay]
        kind = "gpio"
        line = "GPIO1"
        direction = "output"
        simulate = true
    "#;
    let on = r#"
        [[tool]]
        name = "on"
        description = "d"
        steps = [{ device = "relay", as = "was" }, { device = "relay", set = true }]
        result.was = "{{ was }}"
    "#;
    let speaker = Speaker::running(&format!("{relay}{on}"));
    assert_eq!(speaker.call(&["on"])["was"], false);
    speaker.configure(&format!(
        "# moved and commented\n{}{on}{relay}",
        tool("more")
    ));
    speaker.ok(&["reload"]);
    assert_eq!(speaker.call(&["on"])["was"], true);
    speaker.configure(&format!("{relay}active_low = true\n{on}"));
    speaker.ok(&["reload"]);
    assert_eq!(speaker.call(&["on"])["was"], false);
}

#[test]
fn a_reply_plays_through_a_reload_and_only_then_is_the_new_list_published() {
    let cloud = Cloud::listen();
    let configuration = |name| {
        format!(
            "{}[audio]\ncapture = \"none\"\nplayback = {{ wav = \"out.wav\" }}\n{}",
            cloud.xiaozhi(),
            tool(name)
        )
    };
    let speaker = Speaker::running(&configuration("old"));
    let (mut peer, _) = cloud.accept_xiaozhi();
    speaker.ok(&["reload"]);
    peer.send(&json!({ "type": "tts", "state": "start" }));
    for packet in steady_reply(3.0) {
        peer.send_binary(&packet);
    }
    speaker.wait_for("/state", "speaking");
    speaker.configure(&configuration("new"));
    speaker.ok(&["reload"]);
    peer.start_call(1, "new", json!({}));
    assert_eq!(peer.answer().1["name"], "new");
    peer.send(&json!({ "type": "tts", "state": "stop" }));

    let (_peer, tools) = cloud.accept_xiaozhi();
    assert_eq!(tools[0]["name"], "new");
    speaker.wait_for("/cloud/reconnects", 1);
    assert_unbroken(&read_wav(&speaker.path("out.wav")), 3.0);
}

#[test]
fn systemd_hears_of_readiness_status_reloads_and_life_with_no_cloud_in_reach() {
    let cloud = Cloud::listen();
    let mut speaker = Speaker::new(&cloud.xiaozhi());
    let manager = UnixDatagram::bind(speaker.path("notify")).unwrap();
    manager.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    let mut command = speaker.run_after("export WATCHDOG_PID=$$");
    speaker.launch(
        command
            .env("NOTIFY_SOCKET", speaker.path("notify"))
            .env("WATCHDOG_USEC", "2000000"),
    );
    let expect = |wanted: &str| {
        let mut buffer = [0; 1024];
        eventually(|| {
            let length = manager.recv(&mut buffer).unwrap();
            String::from_utf8_lossy(&buffer[..length])
                .contains(wanted)
                .then_some(())
                .ok_or(format!("no {wanted}"))
        });
    };
    expect("READY=1\nSTATUS=cloud connecting; 0 tools");
    expect("WATCHDOG=1");
    drop(cloud.accept_tcp());
    expect("STATUS=cloud offline: ");
    speaker.signal(Signal::HUP);
    expect("RELOADING=1\nMONOTONIC_USEC=");
    expect("READY=1");
    speaker.signal(Signal::TERM);
    expect("STOPPING=1");
}

#[test]
fn after_a_kill_the_outputs_that_were_driven_are_reset_whatever_the_files_say_by_then() {
    let relay =
        |name| format!("[[plugin]]\nuse = \"relay\"\nname = \"{name}\"\nline = \"NO_SUCH_LINE\"\n");
    let mut speaker = Speaker::running(&relay("fan"));
    speaker.configure(&relay("heater"));
    speaker.ok(&["reload"]);
    speaker.configure("broken");
    speaker.stop(Signal::KILL);
    // With no such line here, trying it shows as a warning. The virtual board checks the level.
    let warnings = speaker.fails(0, &["reset-outputs"]);
    assert!(
        warnings.contains("heater is offline") && !warnings.contains("fan"),
        "{warnings}"
    );
}
