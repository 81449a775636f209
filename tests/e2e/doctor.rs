//! `speakerd doctor`, alone and beside a running daemon.

use serde_json::{Value, json};

use crate::support::*;

struct Report(Value);

impl Report {
    /// Also makes sure that the exit code and `ok` agree with the checks, and that each failure has a fix.
    fn of(speaker: &Speaker, flags: &[&str]) -> Self {
        let output = speaker.run(&[&["doctor", "--json"], flags].concat());
        let report: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let failed: Vec<_> = report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|check| check["result"] == "fail")
            .collect();
        let code = failed.first().map_or(0, |first| {
            if first["check"] == "configuration" {
                78
            } else {
                1
            }
        });
        assert_eq!(
            (output.status.code(), &report["ok"]),
            (Some(code), &json!(code == 0)),
            "{report:#}"
        );
        assert!(
            failed.iter().all(|check| check["fix"].is_string()),
            "{report:#}"
        );
        Self(report)
    }

    #[track_caller]
    fn has(&self, name: &str, result: &str, words: &str) -> &Self {
        let fits = |check: &Value| {
            check["check"] == name && check["result"] == result && check.to_string().contains(words)
        };
        assert!(
            self.0["checks"].as_array().unwrap().iter().any(fits),
            "{name} {result} {words}: {:#}",
            self.0
        );
        self
    }
}

#[test]
fn each_absent_device_and_secret_fails_by_itself() {
    let mut speaker = Speaker::new(
        r#"
        caller.panel.token.file = "panel.token"
        device.present = { kind = "sysfs", path = "speakerd.toml" }
        device.shell = { kind = "command", program = "sh" }
        device.twin = { kind = "gpio", line = "NO_SUCH_LINE", simulate = true }
        device.line = { kind = "gpio", line = "NO_SUCH_LINE" }
        device.chip = { kind = "i2c", bus = 60000, address = 0x44 }
        device.strip = { kind = "spi", bus = 60000 }
        device.motor = { kind = "pwm", chip = "none.pwm" }
        device.file = { kind = "sysfs", path = "@DIR@/later" }
        device.program = { kind = "command", program = "./missing" }
        device.platform = { kind = "http", url = "http://127.0.0.1:0" }
        device.service = { kind = "dbus", bus = "unix:path=@DIR@/bus", service = "a.b" }
        "#,
    );
    for daemon in ["skip", "pass"] {
        if daemon == "pass" {
            speaker.start(&[]);
        }
        let report = Report::of(&speaker, &[]);
        report
            .has("daemon", daemon, "")
            .has("permissions", "fail", "panel.token")
            .has("device.twin", "skip", "simulated");
        report
            .has("device.present", "pass", "")
            .has("device.shell", "pass", "")
            .has("device.chip", "fail", "--probe-i2c");
        for device in [
            "line", "strip", "motor", "file", "program", "platform", "service",
        ] {
            report.has(&format!("device.{device}"), "fail", "");
        }
    }
    speaker.write("later", "1");
    speaker.write("panel.token", "a-long-enough-token-for-anyone");
    Report::of(&speaker, &[])
        .has("device.file", "pass", "")
        .has("permissions", "pass", "");
    assert_eq!(Report::of(&speaker, &["--skip", "devices"]).0["ok"], true);
    let text = String::from_utf8(speaker.run(&["doctor"]).stdout).unwrap();
    assert!(
        text.contains("FAIL  device.chip ")
            && text.contains("fix: Enable the bus")
            && text.ends_with("7 failed.\n"),
        "{text}"
    );
}

#[test]
fn a_broken_configuration_is_a_finding_too() {
    Report::of(&Speaker::new("[spekaer]"), &[]).has(
        "configuration",
        "fail",
        "did you mean `speaker`?",
    );
}

fn on_cards(sound: &SoundServer, capture: &str, playback: &str) -> Speaker {
    let mut speaker = Speaker::new(&format!(
        "[audio]\ncapture = '{capture}'\nplayback = '{playback}'"
    ));
    speaker.environment = sound.environment();
    speaker
}

#[test]
fn the_microphone_hears_the_tone_with_and_without_the_daemon() {
    let mut sound = SoundServer::new("pcm.nearby { type pulse device out.monitor }");
    sound.plug_in();
    let mut speaker = on_cards(&sound, "nearby", "loudspeaker");
    for daemon in ["skip", "pass"] {
        if daemon == "pass" {
            speaker.start(&[]);
        }
        let report = Report::of(&speaker, &[]);
        report
            .has("daemon", daemon, "")
            .has("loudspeaker", "pass", "")
            .has("microphone", "pass", "");
        report.has("pickup", "pass", "at -12");
    }
}

#[test]
fn a_dead_microphone_and_a_missing_card_are_told_apart() {
    let mut sound = SoundServer::new("");
    sound.plug_in();
    let deaf = Report::of(&on_cards(&sound, "microphone", "loudspeaker"), &[]);
    deaf.has("loudspeaker", "pass", "")
        .has("microphone", "fail", "only silence")
        .has("pickup", "fail", "does not hear");
    let absent = Report::of(&on_cards(&sound, "no_microphone", "no_loudspeaker"), &[]);
    absent
        .has("loudspeaker", "fail", "cannot open no_loudspeaker")
        .has("microphone", "fail", "cannot open no_microphone");
    absent.has("pickup", "skip", "");
}

#[test]
fn a_muted_microphone_stays_closed() {
    let speaker = Speaker::running(
        "[[tool]]\nname = 'mute'\ndescription = 'Mute.'\nsteps = [{ device = 'speaker', mute_microphone = true }]\n\
         [audio]\ncapture = { wav = 'missing.wav' }\nplayback = 'none'",
    );
    speaker.call(&["mute"]);
    Report::of(&speaker, &[]).has("microphone", "skip", "muted");
}

#[test]
fn it_logs_in_to_each_cloud_and_leaves_a_running_daemons_session_alone() {
    for protocol in ["xiaozhi", "joyinside", "xiaozhi-envelope"] {
        let cloud = MockCloud::start(protocol, &[]);
        let mut speaker = Speaker::new(&cloud.configuration.replace("127.0.0.1", "localhost"));
        let report = Report::of(&speaker, &[]);
        report
            .has("clock", "pass", "")
            .has("cloud.dns", "pass", "localhost is")
            .has("cloud.tls", "skip", "not encrypted");
        report.has("cloud.login", "pass", protocol);
        speaker.start(&[]);
        speaker.wait_for("/cloud/state", "online");
        Report::of(&speaker, &["--simulate"])
            .has("daemon", "pass", "")
            .has("cloud.login", "pass", "");
        assert_eq!(speaker.status()["cloud"]["reconnects"], 0);
    }
}

/// Answers each request with HTTP 401, over TLS for the name `localhost`. Returns its port and its certificate.
fn refusing_server() -> (u16, String) {
    use std::io::{Read, Write};

    let rcgen::CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    #[expect(deprecated, reason = "ring is the one provider that is built in")]
    let builder = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let builder = builder.with_safe_default_protocol_versions();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(signing_key.serialize_der());
    let config = builder
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![cert.der().clone()], key.into());
    let config = std::sync::Arc::new(config.unwrap());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                socket,
            );
            std::thread::spawn(move || {
                let _ = stream
                    .read(&mut [0; 4096])
                    .and_then(|_| stream.write_all(b"HTTP/1.1 401 Unauthorized\r\n\r\n"));
            });
        }
    });
    (port, cert.pem())
}

#[test]
fn a_foreign_certificate_is_told_from_a_refused_token() {
    let (port, certificate) = refusing_server();
    let cloud =
        format!("[cloud]\nprotocol = 'xiaozhi'\nurl = 'wss://localhost:{port}/?token=hunter22'\n");
    let speaker = Speaker::new(&cloud);
    Report::of(&speaker, &[])
        .has("cloud.tls", "fail", "ca_file")
        .has("cloud.login", "fail", "certificate");
    speaker.write("ca.pem", certificate);
    speaker.configure(&(cloud + "ca_file = 'ca.pem'"));
    let report = Report::of(&speaker, &[]);
    report
        .has("cloud.tls", "pass", "is good")
        .has("cloud.login", "fail", "Check the token");
    assert!(!report.0.to_string().contains("hunter22"));
    assert_eq!(
        Report::of(&speaker, &["--skip", "network,audio"]).0["ok"],
        true
    );
}
