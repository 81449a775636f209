//! Whole voice turns on the real libasound, with a real mixer and a real D-Bus service.

use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::json;

use crate::support::*;

const LAMP: &str = "org.example.Lamp";
const REQUEST: &str = "Please set the volume to forty and tell the bus";
const REPLY: &str = "Both of those things have been done";

/// A lamp on a D-Bus of its own.
struct Lamp {
    bus: String,
    _processes: [Running; 2],
}

impl Lamp {
    fn start(socket: &Path) -> Self {
        let bus = format!("unix:path={}", socket.display());
        let mut daemon = Command::new("dbus-daemon");
        daemon.args(["--session", "--nofork", "--address", &bus]);
        let daemon = Running::start(daemon.stderr(Stdio::null()));
        eventually(|| socket.exists().then_some(()).ok_or("no bus".into()));

        let mut service = Command::new("/usr/bin/python3");
        service.args(["-m", "dbusmock", "--session", LAMP, "/", LAMP]);
        service.env("DBUS_SESSION_BUS_ADDRESS", &bus);
        let service = Running::start(service.stdout(Stdio::null()));

        let lamp = Self {
            bus,
            _processes: [daemon, service],
        };
        let add = "org.freedesktop.DBus.Mock.AddProperty";
        eventually(|| {
            let output = lamp.call_on_level(add, &["variant:uint32:1"]);
            output
                .status
                .success()
                .then_some(())
                .ok_or(format!("{output:?}"))
        });
        lamp
    }

    fn level(&self) -> String {
        let output = self.call_on_level("org.freedesktop.DBus.Properties.Get", &[]);
        String::from_utf8(output.stdout).unwrap()
    }

    /// Calls a method whose first arguments name the property `Level`.
    fn call_on_level(&self, method: &str, more: &[&str]) -> Output {
        let mut send = Command::new("dbus-send");
        send.arg(format!("--bus={}", self.bus));
        send.args(["--print-reply", &format!("--dest={LAMP}"), "/", method]);
        send.args([&format!("string:{LAMP}"), "string:Level"]);
        send.args(more).output().unwrap()
    }
}

fn turn(protocol: &str) {
    let mut sound = SoundServer::new("");
    sound.plug_in();
    let mut speaker = Speaker::new("");
    let lamp = Lamp::start(&speaker.path("bus"));
    let bus = &lamp.bus;

    let uplink = speaker.path("uplink.wav");
    let mut cloud = MockCloud::start(protocol, &["--record", uplink.to_str().unwrap()]);
    speaker.configure(&format!(
        r#"{}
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
    assert!(lamp.level().contains("uint32 7"));

    let played = sound.record();
    let reply = speech(REPLY);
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
    turn("xiaozhi");
}

#[test]
fn a_joyinside_turn() {
    turn("joyinside");
}
