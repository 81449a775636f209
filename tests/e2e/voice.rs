//! Whole voice turns on the real libasound, with a real mixer and a real D-Bus service.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::*;

const REQUEST: &str = "Please set the volume to forty and tell the bus";
const REPLY: &str = "Both of those things have been done";

fn turn(protocol: &str, more: &str) {
    let mut sound = SoundServer::new("");
    sound.plug_in();
    let mut speaker = Speaker::new("");
    let bus = format!("unix:path={}", speaker.path("bus").display());
    let _bus = Running::start(
        Command::new("dbus-daemon")
            .args(["--session", "--nofork", "--address", &bus])
            .stderr(Stdio::null()),
    );
    let mut player = Command::new("/usr/bin/python3");
    player
        .args([
            "-m",
            "dbusmock",
            "--session",
            "org.example.Lamp",
            "/",
            "org.example.Lamp",
        ])
        .env("DBUS_SESSION_BUS_ADDRESS", &bus);
    let dbus = |arguments: &[&str]| {
        let mut send = Command::new("dbus-send");
        let output = send
            .arg(format!("--bus={bus}"))
            .args(["--print-reply", "--dest=org.example.Lamp", "/"])
            .args(arguments)
            .output()
            .unwrap();
        if output.status.success() {
            Ok(String::from_utf8(output.stdout).unwrap())
        } else {
            Err(format!("{output:?}"))
        }
    };
    eventually(|| {
        speaker
            .path("bus")
            .exists()
            .then_some(())
            .ok_or("no bus".into())
    });
    let _lamp = Running::start(player.stdout(Stdio::null()));
    eventually(|| {
        dbus(&[
            "org.freedesktop.DBus.Mock.AddProperty",
            "string:org.example.Lamp",
            "string:Level",
            "variant:uint32:1",
        ])
    });

    let uplink = speaker.path("uplink.wav");
    let mut cloud = MockCloud::start(protocol, &["--record", uplink.to_str().unwrap()]);
    speaker.configure(&format!(
        r#"{}{more}
        [conversation]
        listen = "hold"
        [audio]
        capture = "microphone"
        playback = "loudspeaker"
        [sounds]
        enabled = false
        [[plugin]]
        use = "core"
        card = "loudspeaker"
        [device.lamp]
        kind = "dbus"
        bus = "{bus}"
        service = "org.example.Lamp"
        path = "/"
        interface = "org.example.Lamp"
        [[tool]]
        name = "self.lamp.dim"
        description = "Dim the lamp."
        params.level = {{ type = "integer" }}
        steps = [{{ device = "lamp", property = "Level", set = "{{{{ level }}}}" }}]
        "#,
        cloud.configuration
    ));
    speaker.environment = sound.environment();
    speaker.start(&[]);
    speaker.wait_for("/cloud/state", "online");
    assert!(
        read_wav(&uplink).is_empty(),
        "the microphone was sent outside a conversation"
    );

    speaker.ok(&["talk"]);
    eventually(|| read_wav(&uplink).pop().ok_or_else(|| speaker.log()));
    let request = speech(REQUEST);
    sound.speak(&request);
    speaker.ok(&["send"]);
    cloud.enter("hear the secret request");
    cloud.expect("transcript");
    let uplink_likeness = likeness(&request, &read_wav(&uplink));
    assert!(uplink_likeness > 0.97, "{uplink_likeness}");

    assert_eq!(
        cloud.call(r#"self.audio_speaker.set_volume {"volume":"80"}"#),
        json!({ "volume": 80 })
    );
    assert_eq!(cloud.call("self.lamp.dim level=7"), json!({ "ok": true }));
    let mixer = sound
        .command("amixer")
        .args(["-D", "loudspeaker", "get", "Master"])
        .output()
        .unwrap();
    assert!(String::from_utf8(mixer.stdout).unwrap().contains("[80%]"));
    assert!(
        dbus(&[
            "org.freedesktop.DBus.Properties.Get",
            "string:org.example.Lamp",
            "string:Level"
        ])
        .unwrap()
        .contains("uint32 7")
    );

    let (played, reply) = (sound.record(), speech(REPLY));
    cloud.enter(&format!("say {REPLY}"));
    cloud.expect("-> reply");
    speaker.wait_for("/state", "idle");
    eventually(|| {
        Some(likeness(&reply, &played()))
            .filter(|likeness| *likeness > 0.97)
            .ok_or_else(|| likeness(&reply, &played()).to_string())
    });

    let log = speaker.log();
    assert!(
        log.contains(
            "direction=out type=tools/call request_id=4 tool=self.lamp.dim ok=true duration_ms="
        ),
        "{log}"
    );
    assert!(
        !log.contains("secret request")
            && !log.contains(REPLY)
            && !log.contains("mock-access-token"),
        "{log}"
    );
}

#[test]
fn a_xiaozhi_turn() {
    turn("xiaozhi", "");
}

#[test]
fn a_joyinside_turn() {
    turn("joyinside", "");
}
