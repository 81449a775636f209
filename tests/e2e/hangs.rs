//! Devices, children, sound cards and logs that hang, flood or vanish.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

const CORE: &str = "[[plugin]]\nuse = \"core\"\n";
const WAV_OUT: &str = "[audio]\ncapture = \"none\"\nplayback = { wav = \"out.wav\" }\n";

/// A tool `name` that runs a shell script, in which `$0` is the test's folder.
fn script(name: &str, timeout: &str, text: &str) -> String {
    format!(
        r#"
        [device.{name}]
        kind = "command"
        program = "sh"
        concurrency = 2
        [[tool]]
        name = "{name}"
        description = "d"
        timeout = "{timeout}"
        steps = [{{ device = "{name}", args = ["-c", '{text}', "@DIR@"] }}]
        "#
    )
}

/// Waits until no process that was noted in the file `pids` is alive.
fn assert_no_survivors(speaker: &Speaker) {
    let pids = std::fs::read_to_string(speaker.path("pids")).unwrap();
    let is_alive = |pid: &&str| {
        std::fs::read_to_string(format!("/proc/{pid}/stat"))
            .is_ok_and(|stat| !stat.contains(") Z "))
    };
    assert!(pids.split_whitespace().count() >= 2);
    eventually(|| {
        pids.split_whitespace()
            .find(is_alive)
            .map_or(Ok(()), |pid| Err(format!("{pid} survives")))
    });
}

const HANG: &str = "trap \"\" TERM; sleep 600 & echo $$ $! >> $0/pids; wait";

#[test]
fn two_hundred_hung_or_refused_calls_during_a_reply() {
    let cloud = Cloud::listen();
    let speaker = Speaker::running(&format!(
        "{}{WAV_OUT}{CORE}{}",
        cloud.xiaozhi(),
        script("hang", "3s", HANG)
    ));
    let (mut peer, _) = cloud.accept_xiaozhi();
    peer.reply(&steady_reply(4.2));
    for id in 0..200 {
        peer.start_call(id, "hang", json!({}));
    }
    peer.start_call(200, "self.get_device_status", json!({}));

    let answers: Vec<_> = (0..=200).map(|_| peer.answer()).collect();
    let first_timeout = answers
        .iter()
        .position(|(_, answer)| answer["code"] == "timeout")
        .unwrap();
    assert!(
        answers[..first_timeout]
            .iter()
            .any(|(id, answer)| *id == 200 && answer["audio_speaker"].is_object())
    );
    let by_id: BTreeMap<_, _> = answers.into_iter().collect();
    assert_eq!(by_id.len(), 201);
    assert!(
        by_id
            .range(..200)
            .all(|(_, answer)| answer["code"] == "busy" || answer["code"] == "timeout")
    );
    assert_eq!(by_id[&0]["outcome"], "unknown");

    assert_no_survivors(&speaker);
    speaker.wait_for("/state", "idle");
    assert_unbroken(&read_wav(&speaker.path("out.wav")), 4.2);
    peer.start_call(201, "self.get_device_status", json!({}));
    assert_eq!(peer.answer().0, 201, "a call was answered twice");
}

#[test]
fn children_die_with_their_call_and_with_the_daemon() {
    let tools = [
        script("flood", "1min", "sleep 600 & echo $$ $! >> $0/pids; yes"),
        script("litter", "1min", "sleep 600 & echo $$ $! >> $0/pids"),
        script("hang", "1min", &format!("touch $0/started; {HANG}")),
    ];
    let mut speaker = Speaker::running(&tools.concat());
    assert_eq!(
        speaker.call(&["flood"])["error"],
        "flood returned more than the limit of 1 MiB."
    );
    assert_eq!(speaker.call(&["litter"])["ok"], true);
    assert_no_survivors(&speaker);
    let _caller = ChildGuard::start(speaker.command(&["call", "hang"]).stderr(Stdio::null()));
    eventually(|| {
        let pids = std::fs::read_to_string(speaker.path("pids")).unwrap();
        let has_started = pids.lines().count() > 2;
        has_started.then_some(()).ok_or(pids)
    });
    assert!(speaker.stop(Signal::TERM).success());
    assert_no_survivors(&speaker);
}

#[test]
fn a_system_call_that_never_returns_costs_one_device_and_one_thread() {
    let tool = r#"
        [device.pipe]
        kind = "sysfs"
        path = "pipe"
        [[tool]]
        name = "read"
        description = "d"
        timeout = "2s"
        steps = [{ device = "pipe" }]
    "#;
    let mut speaker = Speaker::running(&format!("{CORE}{tool}"));
    assert_eq!(speaker.call(&["read"])["code"], "offline");
    // Opening a pipe that nobody writes to blocks in the kernel.
    assert!(
        Command::new("mkfifo")
            .arg(speaker.path("pipe"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(speaker.call(&["read"])["code"], "timeout");
    let threads = || {
        std::fs::read_dir(format!("/proc/{}/task", speaker.pid()))
            .unwrap()
            .count()
    };
    let before = threads();
    for _ in 0..20 {
        let answer = speaker.call(&["read"]);
        assert!(
            answer["error"].as_str().unwrap().contains("is stuck"),
            "{answer}"
        );
    }
    assert!(threads() <= before);
    assert_eq!(
        speaker.call(&["self.audio_speaker.set_volume", "volume=3"])["volume"],
        3
    );

    std::fs::rename(speaker.path("pipe"), speaker.path("old")).unwrap();
    speaker.write("pipe", "1");
    speaker.write("old", "1");
    eventually(|| {
        (speaker.call(&["read"])["ok"] == true)
            .then_some(())
            .ok_or(speaker.log())
    });

    std::fs::rename(speaker.path("old"), speaker.path("pipe")).unwrap();
    assert_eq!(speaker.call(&["read"])["code"], "timeout");
    assert!(speaker.stop(Signal::TERM).success());
}

#[test]
fn a_bus_that_is_late_and_restarts_is_picked_up_each_time() {
    let speaker = Speaker::running(
        r#"
        [device.bus]
        kind = "dbus"
        bus = "unix:path=@DIR@/bus"
        service = "org.freedesktop.DBus"
        path = "/org/freedesktop/DBus"
        interface = "org.freedesktop.DBus"
        [[tool]]
        name = "id"
        description = "d"
        timeout = "30s"
        steps = [{ device = "bus", call = "GetId", as = "id" }]
        result.id = "{{ id }}"
        "#,
    );
    let ids = [(); 2].map(|()| {
        assert_eq!(speaker.call(&["id"])["code"], "offline");
        let mut command = Command::new("dbus-daemon");
        command
            .args(["--session", "--nofork", "--print-address", "--address"])
            .arg(format!("unix:path={}", speaker.path("bus").display()));
        let mut bus = ChildGuard::start(command.stdout(Stdio::piped()).stderr(Stdio::null()));
        BufReader::new(bus.0.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        speaker.call(&["id"])["id"].as_str().unwrap().to_owned()
    });
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn a_blocked_log_delays_nothing_and_admits_its_losses() {
    let cloud = Cloud::listen();
    let mut speaker = Speaker::new(&format!(
        "{}{WAV_OUT}[[tool]]\nname = \"a\"\ndescription = \"d\"\nresult = {{}}\n",
        cloud.xiaozhi()
    ));
    let (log, blocked) = std::io::pipe().unwrap();
    speaker.launch(speaker.command(&["run"]).stderr(blocked));
    let (mut peer, _) = cloud.accept_xiaozhi();
    peer.reply(&steady_reply(1.8));
    for id in 0..3000 {
        peer.start_call(id, "a", json!({}));
        assert_eq!(peer.answer(), (id, json!({})));
    }
    speaker.wait_for("/state", "idle");
    assert_unbroken(&read_wav(&speaker.path("out.wav")), 1.8);
    assert!(BufReader::new(log).lines().any(|line| {
        line.unwrap()
            .contains("records were lost while the log was blocked")
    }));
}

#[test]
fn a_card_that_is_absent_at_the_start_and_later_unplugged_is_picked_up() {
    let mut sound = SoundServer::new("");
    let cloud = Cloud::listen();
    let mut speaker = Speaker::new(&format!(
        "{}[audio]\ncapture = \"microphone\"\nplayback = \"loudspeaker\"\n\
         [sounds]\nenabled = false",
        cloud.xiaozhi()
    ));
    speaker.environment = sound.environment();
    speaker.start(&[]);
    let (mut peer, _) = cloud.accept_xiaozhi();
    let wait_for_cards = |present: bool| {
        eventually(|| {
            let audio = speaker.status()["audio"].take();
            ["capture", "playback"]
                .iter()
                .all(|side| audio[side]["error"].is_null() == present)
                .then_some(())
                .ok_or(audio.to_string())
        });
    };
    for _ in 0..2 {
        wait_for_cards(false);
        assert!(
            speaker
                .fails(1, &["talk"])
                .contains("There is no microphone")
        );
        sound.plug_in();
        wait_for_cards(true);
        let played = sound.record();
        speaker.ok(&["talk"]);
        while !peer.socket.read().unwrap().is_binary() {}
        peer.reply(&opus_packets(&tone(0.6)));
        peer.next_of("listen");
        eventually(|| {
            (played().iter().filter(|sample| sample.abs() > 4000).count() > 5000)
                .then_some(())
                .ok_or(speaker.log())
        });
        sound.unplug();
        peer.reply(&opus_packets(&tone(0.6)));
        peer.next_of("listen");
        speaker.ok(&["stop"]);
        peer.next_of("abort");
    }
}

#[test]
fn stop_drops_a_long_reply_and_closes_the_microphone() {
    let cloud = Cloud::listen();
    let mut speaker = Speaker::new(&format!(
        "{}[audio]\ncapture = {{ wav = \"in.wav\" }}\nplayback = {{ wav = \"out.wav\" }}\n",
        cloud.xiaozhi()
    ));
    write_wav(&speaker.path("in.wav"), &tone(5.0));
    speaker.start(&[]);
    let (mut peer, _) = cloud.accept_xiaozhi();
    speaker.ok(&["ask", "Tell", "me", "a story"]);
    assert_eq!(peer.next()["text"], "Tell me a story");
    peer.reply(&vec![opus_packets(&tone(0.6))[5].clone(); 5000]);
    speaker.wait_for("/state", "speaking");
    speaker.ok(&["stop"]);
    assert_eq!(peer.next()["type"], "abort");
    let at_stop = read_wav(&speaker.path("out.wav")).len();

    // The next reply ends only when all before it has been played.
    speaker.ok(&["ask", "Thanks"]);
    peer.next();
    peer.reply(&opus_packets(&[0; 1920]));
    speaker.wait_for("/state", "idle");
    assert!(read_wav(&speaker.path("out.wav")).len() < at_stop + 16_000);
    peer.request(1, "ping", json!({}));
    assert_eq!(peer.next()["type"], "mcp");

    // One silent packet follows each question. Nothing of the microphone's tone was sent.
    assert_eq!(peer.audio.len(), 2);
    let mut decoder = opus::Decoder::new(16_000, opus::Channels::Mono).unwrap();
    for packet in &peer.audio {
        let mut samples = [0; 1920];
        decoder.decode(packet, &mut samples, false).unwrap();
        assert!(samples.iter().all(|sample| sample.abs() < 10));
    }
}

#[test]
fn a_card_that_opens_but_moves_no_audio_stays_reported_until_it_does() {
    let mut sound = SoundServer::new("");
    sound.plug_in();
    let suspend = |state: &str| {
        for sink in ["in", "out"] {
            assert!(
                sound
                    .command("pactl")
                    .args(["suspend-sink", sink, state])
                    .status()
                    .unwrap()
                    .success()
            );
        }
    };
    suspend("1");
    let cloud = MockCloud::start("xiaozhi", &[]);
    let audio = "[audio]\ncapture = 'microphone'\nplayback = 'loudspeaker'";
    let mut speaker = Speaker::new(&format!("{}{audio}", cloud.configuration));
    speaker.environment = sound.environment();
    speaker.start(&[]);
    speaker.wait_for("/cloud/state", "online");
    speaker.ok(&["talk"]);
    speaker.wait_for("/audio/capture/error", "microphone has stalled");
    speaker.wait_for("/audio/playback/error", "loudspeaker has stalled");
    // By the time that the silence ends the turn, each card has been opened again.
    speaker.wait_for("/state", "idle");
    assert!(!speaker.log().contains("works again"), "{}", speaker.log());
    suspend("0");
    speaker.wait_for("/audio/capture/error", serde_json::Value::Null);
    speaker.wait_for("/audio/playback/error", serde_json::Value::Null);
    speaker.ok(&["talk"]);
}
