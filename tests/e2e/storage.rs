//! Kills during writes, and disks that fail. The virtual board has a real power cut, and a real full and read-only disk.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

const TOML: &str = r#"
    [executor]
    timeout = "1min"
    [[plugin]]
    use = "core"
    [[plugin]]
    use = "clock"
    [device.kept]
    kind = "variable"
    initial = 0
    persist = true
    [[tool]]
    name = "set"
    description = "d"
    params.n = { type = "integer" }
    steps = [{ device = "kept", set = "{{ n }}" }]
    [[tool]]
    name = "get"
    description = "d"
    steps = [{ device = "kept", as = "n" }]
    result.n = "{{ n }}"
"#;

/// Straight over the control socket, so that the daemon spends its time writing. `None` once it is dead.
fn call(speaker: &Speaker, tool: &str, arguments: Value) -> Option<Value> {
    let mut socket = UnixStream::connect(speaker.path("run/control.sock")).ok()?;
    writeln!(
        socket,
        "{}",
        json!({ "speakerd": { "call": { "tool": tool, "arguments": arguments } } })
    )
    .ok()?;
    let reply: Value = serde_json::from_str(&BufReader::new(socket).lines().next()?.ok()?).ok()?;
    Some(
        reply
            .get("done")
            .unwrap_or_else(|| panic!("{reply}"))
            .clone(),
    )
}

#[test]
fn two_hundred_kills_during_writes_lose_nothing_that_was_acknowledged() {
    let mut speaker = Speaker::running(TOML);
    let identity = std::fs::read(speaker.path("state/identity.json")).unwrap();
    let (mut random, mut stored) = (fastrand::Rng::with_seed(8), 0);
    for _ in 0..200 {
        let mut timers = Vec::new();
        let mut write = |n: &u64| {
            if timers.len() < 30 {
                timers.push(call(&speaker, "self.clock.set_timer", json!({ "seconds": 3600 }))?["timer"]["id"].take());
            }
            call(&speaker, "set", json!({ "n": n }))
        };
        let acknowledged = std::thread::scope(|scope| {
            let writer = scope.spawn(|| (stored + 1..).find(|n| write(n).is_none()).unwrap() - 1);
            std::thread::sleep(Duration::from_micros(random.u64(0..30_000)));
            speaker.signal(Signal::KILL);
            writer.join().unwrap()
        });
        speaker.stop(Signal::KILL);
        speaker.start(&[]);
        stored = call(&speaker, "get", json!({})).unwrap()["n"]
            .as_u64()
            .unwrap();
        assert!(
            (acknowledged..=acknowledged + 1).contains(&stored),
            "{acknowledged} was acknowledged, {stored} is stored"
        );
        let pending =
            call(&speaker, "self.clock.list", json!({})).unwrap()["clock"]["pending"].take();
        let kept: Vec<_> = pending
            .as_array()
            .unwrap()
            .iter()
            .map(|timer| &timer["id"])
            .collect();
        assert!(
            timers.iter().all(|id| id.is_u64() && kept.contains(&id)),
            "{timers:?} were acknowledged, {kept:?} are stored"
        );
        if !kept.is_empty() {
            call(&speaker, "self.clock.cancel", json!({ "id": "all" })).unwrap();
        }
    }
    assert!(stored > 0);
    assert_eq!(
        std::fs::read(speaker.path("state/identity.json")).unwrap(),
        identity
    );
    assert_eq!(speaker.status()["storage_errors"], json!([]));
}

#[test]
fn a_damaged_file_is_kept_aside_and_reported() {
    let mut speaker = Speaker::running(TOML);
    speaker.call(&["set", "n=5"]);
    speaker.stop(Signal::TERM);
    let names = ["identity", "variable-kept", "clock-clock"];
    for name in names {
        speaker.write(&format!("state/{name}.json"), "{\"version\":1,\"da\0\0\0");
    }
    speaker.start(&[]);
    assert_eq!(speaker.call(&["get"])["n"], 0);
    assert_eq!(
        speaker.call(&["self.clock.set_timer", "seconds=60"])["timer"]["id"],
        1
    );
    for name in names {
        assert!(
            speaker
                .ok(&["status"])
                .contains(&format!("{name}.json.damaged-1"))
        );
        assert_eq!(
            std::fs::read(speaker.path(&format!("state/{name}.json.damaged-1")))
                .unwrap()
                .len(),
            19
        );
    }
}

#[test]
fn a_disk_that_takes_no_writes_keeps_the_old_state_and_the_speaker_working() {
    let mut speaker = Speaker::running(TOML);
    speaker.call(&["set", "n=5"]);
    speaker.stop(Signal::TERM);
    // Files can be made but not filled, as on a full disk, and this needs no privilege.
    speaker.launch(&mut speaker.run_after("trap '' XFSZ; ulimit -f 0"));
    assert_eq!(speaker.call(&["set", "n=6"])["code"], "failed");
    assert_eq!(speaker.call(&["get"])["n"], 5);
    assert_eq!(
        speaker.call(&["self.audio_speaker.set_volume", "volume=9"])["volume"],
        9
    );
    assert!(speaker.ok(&["status"]).contains("cannot write"));
    speaker.stop(Signal::TERM);
    speaker.start(&[]);
    assert_eq!(speaker.call(&["get"])["n"], 5);
}

#[test]
fn an_identity_that_could_not_be_stored_at_first_is_stored_later() {
    let mut speaker = Speaker::new(TOML);
    // Not even root can replace a folder with a file.
    speaker.write("state/identity.json.new/obstacle", "");
    speaker.start(&[]);
    assert!(speaker.ok(&["status"]).contains("identity.json"));
    assert_eq!(
        speaker.call(&["self.audio_speaker.set_volume", "volume=9"])["volume"],
        9
    );
    std::fs::remove_dir_all(speaker.path("state/identity.json.new")).unwrap();
    let id = speaker.wait_for("/storage_errors", json!([]))["id"].to_string();
    assert!(
        std::fs::read_to_string(speaker.path("state/identity.json"))
            .unwrap()
            .contains(&id)
    );
}
