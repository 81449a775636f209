//! Getting onto each cloud, staying on it, and saying why not.

use rustix::process::Signal;
use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

const CORE: &str = "[[plugin]]\nuse = \"core\"\n";
const SET_VOLUME: &str = "self.audio_speaker.set_volume";

#[test]
fn activation_shows_and_speaks_its_code_and_the_identity_survives_a_restart() {
    let mut cloud = MockCloud::start(
        "xiaozhi",
        &["--activation", "042917", "--require", "granted-token"],
    );
    let mut speaker = Speaker::running(&format!("{}{CORE}", cloud.configuration));
    let id = speaker.wait_for("/cloud/activation/code", "042917")["id"].clone();
    assert!(speaker.ok(&["status"]).contains("activation code: 042917"));

    let entries = speaker.watch();
    assert!(speaker.fails(1, &["talk"]).contains("042917"));
    eventually(|| {
        entries()
            .into_iter()
            .find(|entry| entry["text"] == "The activation code is 0, 4, 2, 9, 1, 7")
            .ok_or("not spoken".into())
    });

    cloud.enter("activate");
    assert!(speaker.wait_for("/cloud/state", "online")["cloud"]["activation"].is_null());

    let stored = std::fs::read(speaker.path("state/identity.json")).unwrap();
    speaker.stop(Signal::KILL);
    speaker.start(&[]);
    assert_eq!(speaker.wait_for("/cloud/state", "online")["id"], id);
    assert_eq!(
        std::fs::read(speaker.path("state/identity.json")).unwrap(),
        stored
    );
    assert!(!speaker.log().contains("granted-token"));
}

#[test]
fn joyinside_registers_once_and_says_when_its_keys_are_wrong() {
    let cloud = MockCloud::start("joyinside", &["--require", "the-right-key"]);
    let section = cloud
        .configuration
        .replace("bot_id = \"mock\"", "vendor_id = 100\nproduct_id = \"p\"");
    let mut speaker =
        Speaker::new(&section.replace("secret_key = \"mock\"", "secret_key = { file = \"key\" }"));
    speaker.write("key", "the-wrong-key\n");
    speaker.start(&[]);
    speaker.wait_for("/cloud/error/kind", "rejected");

    speaker.write("key", "\u{feff}the-right-key\r\n");
    for _ in 0..2 {
        speaker.wait_for("/cloud/state", "online");
        speaker.stop(Signal::KILL);
        speaker.start(&[]);
    }
    assert_eq!(cloud.output().matches("/device/register").count(), 1);
}

#[test]
fn every_encoding_carries_a_turn_both_ways() {
    let variants = [
        ("xiaozhi", "framing = 2", "listen = \"button\""),
        ("xiaozhi", "framing = 3", "duplex = \"full\""),
        ("xiaozhi-envelope", "", "listen = \"always\""),
        ("joyinside", "codec = \"pcm\"", ""),
        ("joyinside", "codec = \"pcm\"\nbinary = false", ""),
        ("joyinside", "binary = false", ""),
    ];

    for (protocol, cloud_keys, conversation) in variants {
        carry_a_turn(protocol, cloud_keys, conversation);
    }
}

fn carry_a_turn(protocol: &str, cloud_keys: &str, conversation: &str) {
    let mut speaker = Speaker::new("");
    let uplink = speaker.path("up.wav");
    let mut cloud = MockCloud::start(protocol, &["--record", uplink.to_str().unwrap()]);
    speaker.configure(&format!(
        "{}{cloud_keys}
        [conversation]
        silence = '1min'
        {conversation}
        [audio]
        capture.wav = 'in.wav'
        playback.wav = 'out.wav'
        [sounds]
        enabled = false
        {CORE}",
        cloud.configuration
    ));
    let request = speech("Make it louder");
    write_wav(&speaker.path("in.wav"), &request);
    speaker.start(&[]);

    speaker.ok(&["talk"]);
    cloud.enter("hear louder");
    assert_eq!(
        cloud.call(&format!("{SET_VOLUME} volume=90")),
        json!({ "volume": 90 })
    );
    assert!(
        loudness_correlation(&request, &read_wav(&uplink)) > 0.95,
        "{protocol} {cloud_keys}"
    );

    cloud.enter("say It is louder now");
    cloud.expect("-> reply");
    let reply = speech("It is louder now");
    eventually(|| {
        let is_played = loudness_correlation(&reply, &read_wav(&speaker.path("out.wav"))) > 0.95;
        is_played.then_some(()).ok_or(speaker.log())
    });
    speaker.wait_for("/state", "listening");
}

#[test]
fn a_token_that_xiaozhi_refuses_after_the_upgrade_reads_as_rejected_and_is_never_shown() {
    let cloud = Cloud::listen();
    let speaker = Speaker::running(&format!(
        "{}token = \" sesame-123 \"\n[speaker]\nid = \"02-00-00-00-00-AB\"",
        cloud.xiaozhi()
    ));
    let mut peer = cloud.accept();
    let headers = [
        "authorization",
        "protocol-version",
        "device-id",
        "connection",
    ]
    .map(|name| peer.request.headers()[name].clone());
    assert_eq!(
        headers,
        ["Bearer sesame-123", "1", "02:00:00:00:00:ab", "Upgrade"]
    );

    peer.next();
    peer.socket
        .send(Message::text("认证失败 sesame-123"))
        .unwrap();
    peer.socket.close(None).unwrap();
    let status = speaker
        .wait_for("/cloud/error/kind", "rejected")
        .to_string();
    assert!(
        status.contains("认证失败")
            && !(status + &speaker.wait_for_log("认证失败")).contains("sesame")
    );
}

#[test]
fn after_an_idle_close_the_tools_are_listed_before_the_turn_and_an_old_answer_is_dropped() {
    let cloud = Cloud::listen();
    let mut speaker = Speaker::new(&format!("{}{CORE}{GATED_TOOL}", cloud.xiaozhi()));
    speaker.write("gate", "0");
    speaker.start(&[]);
    let (mut first, _) = cloud.accept_xiaozhi();
    first.start_call(7, "gated", json!({}));
    speaker.wait_for("/executor/running", 1);

    first.socket.close(None).unwrap();
    assert!(speaker.wait_for("/cloud/state", "connecting")["cloud"]["error"].is_null());

    speaker.ok(&["talk"]);
    let (mut second, tools) = cloud.accept_xiaozhi();
    assert_eq!(tools.len(), 3);
    assert_eq!(second.next()["state"], "start");

    speaker.write("gate", "1");
    speaker.wait_for_log("cloud called gated: ok");
    second.start_call(7, SET_VOLUME, json!({ "volume": 5 }));
    assert_eq!(second.answer(), (7, json!({ "volume": 5 })));
}

#[test]
fn the_endpoint_serves_tools_beside_a_voice_link_and_its_token_reaches_no_log() {
    let mut voice = MockCloud::start("joyinside", &[]);
    let endpoint = Cloud::listen();
    let mut speaker = Speaker::new(&format!(
        "{}[log]\nlevel = \"debug\"\n[mcp]\nendpoint = {{ file = \"url\" }}\n{CORE}",
        voice.configuration
    ));
    speaker.write(
        "url",
        format!("ws://{}/mcp/?token=sesame%2B123\r\n", endpoint.address()),
    );
    speaker.start(&[]);
    let mut peer = endpoint.accept();
    assert_eq!(peer.request.uri(), "/mcp/?token=sesame%2B123");

    let params = json!({ "name": SET_VOLUME, "arguments": { "volume": 9 } });
    peer.send(&json!({ "jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params }));
    let content = json!([{ "type": "text", "text": "{\"volume\":9}" }]);
    assert_eq!(
        peer.next(),
        json!({ "jsonrpc": "2.0", "id": 0, "result": { "content": content, "isError": false } })
    );
    assert_eq!(
        voice.call("self.get_device_status")["audio_speaker"]["volume"],
        9
    );

    let refusal = tokio_tungstenite::tungstenite::protocol::CloseFrame {
        code: 1008.into(),
        reason: "bad token sesame+123".into(),
    };
    peer.socket.close(Some(refusal)).unwrap();
    let status = speaker
        .wait_for("/endpoint/error/kind", "rejected")
        .to_string();
    assert!(!(status + &speaker.wait_for_log("bad token")).contains("sesame"));
}
