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
    _processes: [ChildGuard; 2],
}

impl Lamp {
    fn start(socket: &Path) -> Self {
        let bus = format!("unix:path={}", socket.display());
        let mut daemon = Command::new("dbus-daemon");
        daemon.args(["--session", "--nofork", "--address", &bus]);
        let daemon = ChildGuard::start(daemon.stderr(Stdio::null()));
        eventually(|| socket.exists().then_some(()).ok_or("no bus".into()));

        let mut service = Command::new("/usr/bin/python3");
        service.args(["-m", "dbusmock", "--session", LAMP, "/", LAMP]);
        service.env("DBUS_SESSION_BUS_ADDRESS", &bus);
        let service = ChildGuard::start(service.stdout(Stdio::null()));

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

const CONFIGURATION: &str = r#"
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
    bus = "unix:path=@DIR@/bus"
    service = "org.example.Lamp"
    path = "/"
    interface = "org.example.Lamp"
    [[tool]]
    name = "self.lamp.dim"
    description = "Dim the lamp."
    params.level = { type = "integer" }
    steps = [{ device = "lamp", property = "Level", set = "{{ level }}" }]
"#;

/// A speaker with its sound card, its lamp and its cloud.
struct Room {
    speaker: Speaker,
    sound: SoundServer,
    lamp: Lamp,
    cloud: MockCloud,
}

impl Room {
    fn start(protocol: &str) -> Self {
        let mut sound = SoundServer::new("");
        sound.plug_in();
        let mut speaker = Speaker::new("");
        let lamp = Lamp::start(&speaker.path("bus"));
        let uplink = speaker.path("uplink.wav");
        let cloud = MockCloud::start(protocol, &["--record", uplink.to_str().unwrap()]);

        speaker.configure(&format!("{}{CONFIGURATION}", cloud.configuration));
        speaker.environment = sound.environment();
        speaker.start(&[]);
        speaker.wait_for("/cloud/state", "online");
        Self {
            speaker,
            sound,
            lamp,
            cloud,
        }
    }

    fn make_a_request(&mut self) {
        let uplink = self.speaker.path("uplink.wav");
        assert!(
            read_wav(&uplink).is_empty(),
            "the microphone was sent outside a conversation"
        );

        self.speaker.ok(&["talk"]);
        eventually(|| read_wav(&uplink).pop().ok_or_else(|| self.speaker.log()));
        let request = speech(REQUEST);
        self.sound.speak(&request);
        self.speaker.ok(&["send"]);

        self.cloud.enter("hear the secret request");
        self.cloud.expect("transcript");
        let correlation = loudness_correlation(&request, &read_wav(&uplink));
        assert!(correlation > 0.97, "{correlation}");
    }

    fn call_the_tools(&mut self) {
        let volume = self
            .cloud
            .call(r#"self.audio_speaker.set_volume {"volume":"80"}"#);
        assert_eq!(volume, json!({ "volume": 80 }));
        let mut amixer = self.sound.command("amixer");
        let mixer = amixer.args(["-D", "loudspeaker", "get", "Master"]).output();
        assert!(
            String::from_utf8(mixer.unwrap().stdout)
                .unwrap()
                .contains("[80%]")
        );

        assert_eq!(
            self.cloud.call("self.lamp.dim level=7"),
            json!({ "ok": true })
        );
        assert!(self.lamp.level().contains("uint32 7"));
    }

    fn play_the_reply(&mut self) {
        let played = self.sound.record();
        let reply = speech(REPLY);
        self.cloud.enter(&format!("say {REPLY}"));
        self.cloud.expect("-> reply");

        self.speaker.wait_for("/state", "idle");
        eventually(|| {
            let correlation = loudness_correlation(&reply, &played());
            (correlation > 0.97)
                .then_some(())
                .ok_or(correlation.to_string())
        });
    }
}

fn turn(protocol: &str) {
    let mut room = Room::start(protocol);
    room.make_a_request();
    room.call_the_tools();
    room.play_the_reply();

    let log = room.speaker.log();
    let record = "direction=out type=tools/call request_id=4 tool=self.lamp.dim ok=true";
    assert!(log.contains(&format!("{record} duration_ms=")), "{log}");
    for private in ["secret request", REPLY, "mock-access-token"] {
        assert!(!log.contains(private), "{log}");
    }
}

#[test]
fn a_xiaozhi_turn() {
    turn("xiaozhi");
}

#[test]
fn a_joyinside_turn() {
    turn("joyinside");
}
