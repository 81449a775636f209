//! Turns against a server that idles out and refuses, and answers that claim only what happened.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const PLAY: &str = r#"
    [[tool]]
    name = "play"
    description = "d"
    timeout = "1min"
    steps = [{ device = "speaker", play = "long.wav" }]
"#;

/// The section for a server that lets a connection idle for only a second.
fn impatient(cloud: &Cloud) -> String {
    cloud
        .xiaozhi()
        .replace("idle_limit = \"24h\"", "idle_limit = \"1s\"")
}

/// Reads an HTTP request, and returns its first line.
fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();

    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("Content-Length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    head[0].clone()
}

fn answer_ota_request(ota: &Cloud, status: &str, body: &Value) {
    let mut stream = ota.accept_tcp();
    read_request(&stream);

    let body = body.to_string();
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .unwrap();
}

fn with_ota(voice: &Cloud, ota: &Cloud) -> Speaker {
    Speaker::running(&format!(
        "{}ota_url = 'http://{}/'",
        voice.xiaozhi(),
        ota.address()
    ))
}

#[test]
fn an_idle_connection_is_renewed_with_no_event_log_line_or_change_of_status() {
    let cloud = Cloud::listen();
    let always = "[conversation]\nlisten = 'always'";
    let speaker = Speaker::running(&format!("{}{always}", impatient(&cloud)));
    let entries = speaker.watch();
    let mut peers = vec![cloud.accept_xiaozhi().0];
    let log = speaker.wait_for_log("cloud is online");

    for _ in 0..3 {
        assert_eq!(speaker.status()["cloud"]["state"], "online");
        let (mut peer, _) = cloud.accept_xiaozhi();
        assert_eq!(peer.next_of("listen")["state"], "start");
        peers.push(peer);
    }

    assert_eq!(speaker.status()["cloud"]["reconnects"], 0);
    assert_eq!(speaker.log(), log);
    let events = || -> Value {
        let names = entries().into_iter().map(|entry| entry["event"].clone());
        names
            .filter(|name| name.is_string() && name != "start")
            .collect()
    };
    eventually(|| events().get(1).cloned().ok_or_else(|| speaker.log()));
    assert_eq!(events(), json!(["online", "listening"]));
}

#[test]
fn a_renewal_waits_for_the_call_in_flight() {
    let cloud = Cloud::listen();
    let mut speaker = Speaker::new(&format!("{}{GATED_TOOL}", impatient(&cloud)));
    speaker.write("gate", "0");
    speaker.start(&[]);

    // The call comes before the hello, so that no renewal can come before the call.
    let mut peer = cloud.accept();
    peer.start_call(7, "gated", json!({}));
    peer.greet();
    speaker.wait_for("/cloud/state", "online");
    thread::sleep(Duration::from_secs(1));

    speaker.write("gate", "1");
    assert_eq!(peer.answer(), (7, json!({ "ok": true })));
    cloud.accept_xiaozhi();
}

#[test]
fn an_alert_shows_in_status_until_a_later_request_is_answered() {
    let cloud = Cloud::listen();
    let speaker = Speaker::running(&cloud.xiaozhi());
    let (mut peer, _) = cloud.accept_xiaozhi();

    speaker.ok(&["ask", "A long question"]);
    peer.send(&json!({ "type": "alert", "message": "too long" }));
    speaker.wait_for("/cloud/notice", "the cloud reports: too long");
    speaker.wait_for("/state", "idle");

    speaker.ok(&["ask", "Short"]);
    while peer.next_of("listen")["text"] != "Short" {}
    peer.reply(&opus_packets(&tone(0.12)));
    speaker.wait_for("/cloud/notice", Value::Null);
}

#[test]
fn the_configured_url_serves_when_the_granted_one_does_not() {
    let [voice, ota, granted] = [(); 3].map(|()| Cloud::listen());
    let speaker = with_ota(&voice, &ota);
    let grant = json!({ "websocket": { "url": format!("ws://{}/", granted.address()) } });

    answer_ota_request(&ota, "200 OK", &grant);
    drop(granted.accept_tcp());
    answer_ota_request(&ota, "200 OK", &grant);

    let _peer = voice.accept_xiaozhi();
    speaker.wait_for("/cloud/state", "online");
}

#[test]
fn an_ota_refusal_shows_in_status_even_where_the_configured_url_works() {
    let [voice, ota] = [(); 2].map(|()| Cloud::listen());
    let speaker = with_ota(&voice, &ota);
    answer_ota_request(&ota, "400 Bad Request", &json!({ "error": "bad id" }));

    let _peer = voice.accept_xiaozhi();
    let status = speaker.wait_for("/cloud/state", "online");
    let expected = "the OTA server answered HTTP 400 Bad Request: bad id";
    assert_eq!(status["cloud"]["notice"], expected);
}

#[test]
fn the_ota_request_and_the_socket_both_go_through_the_proxy() {
    let [voice, ota, proxy] = [(); 3].map(|()| Cloud::listen());
    let _speaker = Speaker::running(&format!(
        "{}ota_url = 'http://{}/'\nproxy = 'http://{}'",
        voice.xiaozhi(),
        ota.address(),
        proxy.address()
    ));

    let requests = [(); 2].map(|()| read_request(&proxy.accept_tcp()));
    assert!(requests[0].starts_with("POST "), "{requests:?}");
    assert_eq!(requests[1], format!("CONNECT {} HTTP/1.1", voice.address()));
}

#[test]
fn talk_and_ask_fail_with_the_cause_while_the_cloud_cannot_be_reached() {
    let cloud = Cloud::listen();
    let proxy = Proxy::to(&cloud.address());
    proxy.set(Condition::Reset);
    let speaker = Speaker::running(&cloud.xiaozhi().replace(&cloud.address(), &proxy.address));
    speaker.wait_for("/cloud/state", "offline");

    for command in [&["talk"][..], &["ask", "Hello"]] {
        let error = speaker.fails(1, command);
        assert!(error.contains("the cloud is not connected ("), "{error}");
    }
}

#[test]
fn say_play_and_ask_fail_where_there_is_no_loudspeaker() {
    let cloud = Cloud::listen();
    let audio = "[audio]\ncapture = 'none'\nplayback.wav = 'absent/out.wav'";
    let speaker = Speaker::running(&format!("{}{audio}{PLAY}", cloud.xiaozhi()));
    write_wav(&speaker.path("long.wav"), &tone(0.1));

    for command in ["say", "ask"] {
        let error = speaker.fails(1, &[command, "Hello"]);
        assert!(error.contains("There is no loudspeaker"), "{error}");
    }
    assert_eq!(speaker.call(&["play"])["code"], "offline");
}

/// A speaker whose every text and file lasts 400 s, so that two of them fill the queue.
fn long_winded() -> Speaker {
    let speech = "[speech]\nprogram = 'cat'\nargs = ['@DIR@/long.wav']";
    let speaker = Speaker::running(&format!("{speech}{PLAY}"));
    write_wav(&speaker.path("long.wav"), &vec![0; 400 * 16_000]);
    speaker
}

#[test]
fn play_is_busy_when_no_more_fits_until_stop_makes_room() {
    let speaker = long_winded();
    let codes = [(); 3].map(|()| speaker.call(&["play"])["code"].take());
    assert_eq!(json!(codes), json!([null, null, "busy"]));

    speaker.ok(&["stop"]);
    assert_eq!(speaker.call(&["play"])["ok"], true);
    assert_eq!(speaker.status()["audio"]["playback"]["dropped_packets"], 0);
}

#[test]
fn say_is_busy_when_no_more_fits_until_stop_makes_room() {
    let speaker = long_winded();

    // One text plays, one waits as speech, and sixteen wait as text.
    let is_accepted = |_: &u8| speaker.run(&["say", "Hello"]).status.success();
    let accepted = (0..30).filter(is_accepted).count();
    assert!((17..=18).contains(&accepted), "{accepted}");

    speaker.ok(&["stop"]);
    speaker.ok(&["say", "Hello"]);
    assert_eq!(speaker.status()["audio"]["playback"]["dropped_packets"], 0);
}

#[test]
fn stop_cuts_a_tone_off() {
    let audio = "[audio]\ncapture = 'none'\nplayback.wav = 'out.wav'";
    let mut speaker = Speaker::new(&format!("[sounds]\noffline = 'tone.wav'\n{audio}{PLAY}"));
    write_wav(&speaker.path("tone.wav"), &tone(1.0).repeat(70));
    write_wav(&speaker.path("long.wav"), &[0; 8000]);
    speaker.start(&[]);

    speaker.fails(1, &["talk"]);
    speaker.ok(&["stop"]);

    // A file of silence comes out as silence only if the tone is no longer mixed over it.
    speaker.call(&["play"]);
    eventually(|| {
        let played = read_wav(&speaker.path("out.wav"));
        let silent = played.iter().rev().take_while(|sample| sample.abs() < 100);
        (silent.count() >= 4000)
            .then_some(())
            .ok_or_else(|| speaker.log())
    });
}

#[test]
fn a_question_that_waits_for_the_link_is_told_of_a_stop() {
    let cloud = Cloud::listen();
    let speaker = Speaker::running(&cloud.xiaozhi());
    let mut ask = speaker.command(&["ask", "Hello"]);
    let asking = ask.stderr(Stdio::piped()).spawn().unwrap();

    speaker.wait_for("/state", "thinking");
    speaker.ok(&["stop"]);
    let error = String::from_utf8(asking.wait_with_output().unwrap().stderr).unwrap();
    assert!(error.contains("told to stop"), "{error}");
}
