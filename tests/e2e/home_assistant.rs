//! The speaker as Home Assistant's satellite: its commands, its port, and a network that misbehaves.
//!
//! `tests/home_assistant` holds the protocol itself against Home Assistant's own library.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::support::*;

const KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
const OTHER_KEY: &str = "Hx4dHBsaGRgXFhUUExIREA8ODQwLCgkIBwYFBAMCAQA=";
const CLOUD: &str = "[cloud]
    protocol = 'home-assistant'
    listen = '127.0.0.1:0'
    key.file = 'key'
";
const TOOLS: &str = "
    [audio]
    capture.wav = 'in.wav'
    playback.wav = 'out.wav'
    [sounds]
    enabled = false
    [conversation]
    silence = '1min'
    [[plugin]]
    use = 'core'
";
const REQUEST: &str = "Make it louder";

/// A speaker whose `[cloud]` ends in `keys`, which may go on with further sections.
fn speaker_with(keys: &str) -> Speaker {
    let mut speaker = Speaker::new(&format!("{CLOUD}{keys}{TOOLS}"));
    speaker.write("key", KEY);
    write_wav(&speaker.path("in.wav"), &speech(REQUEST));
    speaker.start(&[]);
    speaker
}

fn address_of(speaker: &Speaker) -> String {
    eventually(|| {
        let status = speaker.status();
        let address = status["cloud"]["listener"]["address"].as_str();
        address.map(str::to_owned).ok_or(status.to_string())
    })
}

fn dial(address: &str, key: &str) -> MockCloud {
    MockCloud::start_at(address, "home-assistant", &["--require", key])
}

/// Waits for the stand-in's next connection, and proves it with a command.
fn assert_works(speaker: &Speaker, cloud: &mut MockCloud, volume: u8) {
    cloud.expect("<- tools: ");
    speaker.wait_for("/cloud/state", "online");
    cloud.enter(&format!("call volume value={volume}"));
    speaker.wait_for("/devices/volume/volume", volume);
    // The stand-in takes no further command until this answer has passed the network.
    cloud.expect(&format!("<- volume: {volume}"));
}

fn fault(speaker: &Speaker, kind: &str) -> String {
    speaker.wait_for("/cloud/error/kind", kind)["cloud"]["error"]["message"].to_string()
}

fn behind_a_proxy(keys: &str) -> (Speaker, Proxy, MockCloud) {
    let speaker = speaker_with(keys);
    let proxy = Proxy::to_device(&address_of(&speaker));
    let mut cloud = dial(&proxy.address, KEY);
    assert_works(&speaker, &mut cloud, 90);
    (speaker, proxy, cloud)
}

fn assert_played(speaker: &Speaker, words: &str) {
    let played = read_wav(&speaker.path("out.wav"));
    assert!(loudness_correlation(&speech(words), &played) > 0.95);
}

/// What `doctor` says of the link.
fn finding(speaker: &Speaker) -> Value {
    let output = speaker.run(&["doctor", "--json", "--skip", "audio"]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut checks = report["checks"].as_array().unwrap().iter();
    let link = checks.find(|check| check["check"] == "cloud.login");
    link.unwrap_or_else(|| panic!("{report}")).clone()
}

/// Waits for the speaker to close a connection.
fn assert_closed(mut stream: TcpStream) {
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    if let Err(error) = stream.read_to_end(&mut Vec::new()) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
}

#[test]
fn the_key_that_init_prints_opens_the_port_and_survives_another_init() {
    let mut speaker = Speaker::new("");
    let init = "init --force --protocol home-assistant --capture none --playback none";
    let printed_key = || {
        let printed = speaker.ok(&init.split(' ').collect::<Vec<_>>());
        let (_, rest) = printed.split_once("encryption key: ").unwrap();
        rest.lines().next().unwrap().to_owned()
    };
    let key = printed_key();
    assert_eq!(printed_key(), key);

    let toml = fs::read_to_string(speaker.path("speakerd.toml")).unwrap();
    assert!(!toml.contains(&key) && toml.contains("[cloud]\n"));
    speaker.configure(&toml.replace("[cloud]\n", "[cloud]\nlisten = '127.0.0.1:0'\n"));
    speaker.start(&[]);

    assert_works(&speaker, &mut dial(&address_of(&speaker), &key), 30);
    assert!(!speaker.log().contains(&key));
}

#[test]
fn a_turn_with_the_stand_in_carries_speech_both_ways() {
    let speaker = speaker_with("");
    let uplink = speaker.path("up.wav");
    let flags = ["--require", KEY, "--record", uplink.to_str().unwrap()];
    let mut cloud = MockCloud::start_at(&address_of(&speaker), "home-assistant", &flags);
    assert_works(&speaker, &mut cloud, 90);

    speaker.ok(&["talk"]);
    eventually(|| {
        let is_whole = loudness_correlation(&speech(REQUEST), &read_wav(&uplink)) > 0.95;
        is_whole.then_some(()).ok_or(cloud.output())
    });
    cloud.enter("hear louder\nsay It is louder now");
    cloud.expect("<- played");
    speaker.wait_for("/state", "idle");
    assert_played(&speaker, "It is louder now");
}

#[test]
fn ask_says_that_this_back_end_takes_no_typed_question() {
    let speaker = speaker_with("");
    let mut cloud = dial(&address_of(&speaker), KEY);
    assert_works(&speaker, &mut cloud, 90);

    let message = speaker.fails(1, &["ask", "Hello?"]);
    assert!(message.contains("only spoken requests"), "{message}");
}

#[test]
fn talk_fails_while_home_assistant_is_away() {
    let speaker = speaker_with("");
    assert!(fault(&speaker, "waiting").contains("has not connected"));

    let message = speaker.fails(1, &["talk"]);
    assert!(message.contains("Home Assistant"), "{message}");
}

#[test]
fn doctor_tells_an_absent_home_assistant_from_one_with_another_key() {
    let speaker = speaker_with("");
    let address = address_of(&speaker);
    assert_eq!(finding(&speaker)["result"], "warn");

    let wrong = dial(&address, OTHER_KEY);
    fault(&speaker, "rejected");
    let refused = finding(&speaker);
    assert_eq!(refused["result"], "fail");
    assert!(refused["fix"].to_string().contains("`key`"), "{refused}");
    drop(wrong);

    let mut right = dial(&address, KEY);
    assert_works(&speaker, &mut right, 90);
    assert_eq!(finding(&speaker)["result"], "pass");
}

#[test]
fn the_metrics_count_clients_and_refusals() {
    let speaker = speaker_with(
        "[mcp]\nlisten = '127.0.0.1:0'\n[caller.scraper]\ntoken = 'scraper-token'\nmetrics = true",
    );
    let address = address_of(&speaker);
    let mut cloud = dial(&address, KEY);
    assert_works(&speaker, &mut cloud, 90);
    drop(TcpStream::connect(&address).unwrap());
    speaker.wait_for("/cloud/listener/refused", 1);

    let page = request_over_http(&speaker, "scraper-token", "GET /metrics", "", "").unwrap();
    for sample in [
        "satellite_clients 1",
        "satellite_refused_total 1",
        "link_up{link=\"cloud\"} 1",
    ] {
        assert!(page.contains(&format!("\nspeakerd_{sample}\n")), "{page}");
    }
}

#[test]
fn a_port_that_is_taken_is_named_and_opened_once_it_is_free() {
    // No other test uses this address, so none can take the port in between.
    let holder = TcpListener::bind("127.0.60.53:0").unwrap();
    let address = holder.local_addr().unwrap().to_string();
    let mut speaker = Speaker::new(&CLOUD.replace("127.0.0.1:0", &address));
    speaker.write("key", KEY);
    speaker.start(&[]);
    assert!(fault(&speaker, "configuration").contains(&address));

    drop(holder);
    assert_eq!(address_of(&speaker), address);
}

#[test]
fn a_key_is_replaced_with_no_restart() {
    let speaker = speaker_with("");
    let mut cloud = dial(&address_of(&speaker), OTHER_KEY);
    assert!(fault(&speaker, "rejected").contains("another key"));

    speaker.write("key", format!("\u{feff}{OTHER_KEY}\r\n"));
    assert_works(&speaker, &mut cloud, 90);
}

#[test]
fn connections_that_prove_no_key_are_closed_and_keep_nobody_out() {
    let speaker = speaker_with("");
    let address = address_of(&speaker);
    let starts: [&[u8]; 4] = [b"", b"\x01\x00", b"\x01\xff\xff", b"GET / HTTP/1.1\r\n\r\n"];

    let mut streams = Vec::new();
    for start in starts.repeat(10) {
        let mut stream = TcpStream::connect(&address).unwrap();
        stream.write_all(start).unwrap();
        streams.push(stream);
    }
    let mut cloud = dial(&address, KEY);
    assert_works(&speaker, &mut cloud, 90);

    streams.into_iter().for_each(assert_closed);
    speaker.wait_for("/cloud/listener/refused", 40);
}

#[test]
fn a_reset_in_a_turn_ends_the_turn_and_passes() {
    let (speaker, proxy, mut cloud) = behind_a_proxy("");
    speaker.ok(&["talk"]);
    cloud.enter("hear Hello");
    speaker.wait_for("/state", "thinking");

    proxy.set(Condition::Reset);
    assert!(fault(&speaker, "unreachable").contains("lost Home Assistant"));
    speaker.wait_for("/state", "idle");

    proxy.set(Condition::Fine);
    assert_works(&speaker, &mut cloud, 50);
    assert_eq!(speaker.status()["cloud"]["reconnects"], 1);
}

#[test]
fn a_half_open_socket_times_out() {
    let (speaker, proxy, _cloud) = behind_a_proxy("heartbeat = '2s'");

    proxy.set(Condition::Silence);
    assert!(fault(&speaker, "timeout").contains("stopped answering"));
    assert_eq!(speaker.status()["cloud"]["listener"]["clients"], 0);
}

#[test]
fn a_new_connection_takes_over_from_one_that_has_died_unnoticed() {
    let (speaker, proxy, _old) = behind_a_proxy("heartbeat = '1min'");
    proxy.set(Condition::Silence);

    let mut new = dial(&address_of(&speaker), KEY);
    assert_works(&speaker, &mut new, 50);
    speaker.ok(&["talk"]);
    new.expect("<- listening");
}

#[test]
fn a_peer_that_keeps_asking_and_never_reads_is_left() {
    let big = format!(
        "heartbeat = '5s'
        [[tool]]
        name = 'big'
        description = 'd'
        params.any.type = 'string'
        result.text = '{}'",
        "x".repeat(50_000)
    );
    let (speaker, proxy, mut cloud) = behind_a_proxy(&big);
    let before = speaker.resident_kib();

    proxy.set(Condition::Deaf);
    // Enough to fill the kernel's buffers several times over.
    cloud.enter(&"start big any=a\nwait 2ms\n".repeat(1000));
    assert!(fault(&speaker, "timeout").contains("stopped reading"));
    assert!(speaker.resident_kib() < before + 12_000);
}

#[test]
fn jitter_costs_no_command_and_no_connection() {
    let (speaker, proxy, mut cloud) = behind_a_proxy("");
    proxy.set(Condition::Jitter);

    speaker.ok(&["talk"]);
    cloud.enter("hear louder\ncall volume value=100\nsay It is louder now");
    cloud.expect("<- played");
    assert_played(&speaker, "It is louder now");

    let status = speaker.status();
    assert_eq!(status["devices"]["volume"]["volume"], 100);
    assert_eq!(status["cloud"]["reconnects"], 0);
}

#[test]
fn with_another_back_end_there_is_no_port_and_no_thread_for_mdns() {
    let cloud = MockCloud::start("openai-realtime", &[]);
    let speaker = Speaker::running(&cloud.configuration);
    speaker.wait_for("/cloud/state", "standby");
    let entries = |folder| fs::read_dir(format!("/proc/{}/{folder}", speaker.pid())).unwrap();

    for thread in entries("task") {
        let name = fs::read_to_string(thread.unwrap().path().join("comm")).unwrap_or_default();
        assert!(!name.to_lowercase().contains("mdns"), "{name}");
    }

    let tables = ["tcp", "tcp6", "udp", "udp6"];
    let tables = tables.map(|name| fs::read_to_string(format!("/proc/net/{name}")));
    let sockets: String = tables.into_iter().flatten().collect();
    let inodes = sockets
        .lines()
        .filter_map(|line| line.split_whitespace().nth(9));
    let sockets: Vec<_> = inodes.map(|inode| format!("socket:[{inode}]")).collect();
    for descriptor in entries("fd") {
        let target = fs::read_link(descriptor.unwrap().path()).unwrap_or_default();
        assert!(!sockets.contains(&target.display().to_string()));
    }
}
