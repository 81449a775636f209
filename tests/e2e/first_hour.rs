//! `speakerd init`, `plugins` and `devices`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Output;

use serde_json::{Value, json};

use crate::support::*;

fn blank() -> Speaker {
    let speaker = Speaker::new("");
    fs::remove_file(speaker.path("speakerd.toml")).unwrap();
    speaker
}

fn read(speaker: &Speaker, name: &str) -> String {
    fs::read_to_string(speaker.path(name)).unwrap()
}

fn answering(speaker: &Speaker, arguments: &[&str], answers: &str) -> Output {
    speaker.write("answers", answers);
    speaker
        .command(arguments)
        .stdin(fs::File::open(speaker.path("answers")).unwrap())
        .output()
        .unwrap()
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn flags_make_a_speaker_that_logs_in_and_reads_its_sensor() {
    let (mut speaker, cloud) = (blank(), Cloud::listen());
    let flags = format!(
        "init --protocol xiaozhi --url ws://{}/ --token-file /dev/stdin --capture none --playback none --board respeaker-2mic \
         --listen hold --plugin bme280,name=study,address=0x77 --name",
        cloud.address()
    );
    let name = "厨房 \"A\"\n[cloud]";
    let output = answering(
        &speaker,
        &[&words(&flags)[..], &[name]].concat(),
        "\u{feff} hunter22\r\n",
    );
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    let config = read(&speaker, "speakerd.toml");
    assert!(
        config.contains("address = 0x77")
            && config.contains("button = \"hold\"")
            && !config.contains("hunter22"),
        "{config}"
    );
    assert_eq!(read(&speaker, "token"), "hunter22\n");
    assert_eq!(
        speaker
            .path("token")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o737,
        0o600
    );

    speaker.start(&["--simulate"]);
    let _peer = cloud.accept_xiaozhi();
    assert_eq!(speaker.wait_for("/cloud/state", "online")["name"], name);
    assert_eq!(speaker.call(&["self.study.get_climate"])["celsius"], 25.1);
}

#[test]
fn questions_are_asked_again_until_the_answer_fits() {
    let speaker = blank();
    let output = answering(
        &speaker,
        &["init"],
        "Kitchen\r\nZH-cn\n9\n3\n\nak-123456\nsk-123456\n\n100\n200\nnone\nnone\n",
    );
    assert!(
        output.status.success() && !format!("{output:?}").contains("123456"),
        "{output:?}"
    );
    let config = read(&speaker, "speakerd.toml");
    for line in [
        "name = \"Kitchen\"",
        "language = \"zh-CN\"",
        "protocol = \"joyinside\"",
        "app_id = \"200\"",
        "capture = \"none\"",
    ] {
        assert!(config.contains(line), "{config}");
    }
    assert_eq!(
        [read(&speaker, "access_key"), read(&speaker, "secret_key")],
        ["ak-123456\n", "sk-123456\n"]
    );
}

#[test]
fn nothing_is_written_from_bad_answers() {
    let speaker = blank();
    speaker.write("secret", "hunter22");
    let with_token = format!(
        "init --protocol xiaozhi --url voice.example --token-file {}",
        speaker.path("secret").display()
    );
    for (flags, code, said) in [
        (with_token.as_str(), 78, "starts with wss://"),
        ("init --protocol xiaozi", 78, "did you mean `xiaozhi`?"),
        ("init --url wss://voice.example/", 1, "need --protocol"),
        ("init --plugin bme208", 1, "did you mean `bme280`?"),
        ("init --plugin bme280,address=5", 78, "`address` must be"),
        (
            "init --protocol xiaozhi --token-file /dev/null",
            1,
            "is empty",
        ),
    ] {
        let report = speaker.fails(code, &words(flags));
        assert!(report.contains(said), "{report}");
    }
    assert_eq!(
        answering(&speaker, &["init"], "Kitchen\n\nxiaozhi\n")
            .status
            .code(),
        Some(1)
    );
    assert!(!speaker.path("speakerd.toml").exists() && !speaker.path("token").exists());
}

#[test]
fn init_replaces_nothing_unasked_and_keeps_every_old_file() {
    let speaker = blank();
    speaker.write("speakerd.toml", "# mine");
    assert!(speaker.fails(1, &["init", "--yes"]).contains("--force"));
    assert_eq!(answering(&speaker, &["init"], "n\n").status.code(), Some(1));
    assert_eq!(read(&speaker, "speakerd.toml"), "# mine");
    assert!(
        answering(&speaker, &["init"], "y\nFirst\n")
            .status
            .success()
    );
    assert!(
        speaker
            .ok(&words("init --force --name Second"))
            .contains("speakerd.toml.bak2")
    );
    assert_eq!(read(&speaker, "speakerd.toml.bak"), "# mine");
    assert!(
        read(&speaker, "speakerd.toml.bak2").contains("First")
            && read(&speaker, "speakerd.toml").contains("Second")
    );

    let speaker = blank();
    speaker.write("token", "earlier");
    let output = answering(
        &speaker,
        &words("init --protocol xiaozhi --url wss://voice.example/ --token-file /dev/stdin"),
        "later",
    );
    assert_eq!(
        (output.status.code(), read(&speaker, "token").as_str()),
        (Some(1), "earlier")
    );

    speaker.write(
        "speakerd.toml",
        include_str!("../../etc/speakerd/speakerd.toml"),
    );
    assert!(speaker.ok(&["init", "--yes"]).contains("speakerd.toml.bak"));
}

#[test]
fn a_plugin_is_listed_shown_and_copied() {
    let speaker = blank();
    assert!(
        speaker
            .ok(&["plugins"])
            .lines()
            .any(|line| line.starts_with("bh1750 ") && line.ends_with("ambient light."))
    );
    let shown = speaker.ok(&["plugins", "BME280"]);
    for part in [
        "use = \"bme280\"",
        "address: 0x76 or 0x77; default 0x76",
        "Tools: self.room.get_climate",
    ] {
        assert!(shown.contains(part), "{shown}");
    }
    assert!(
        speaker
            .fails(1, &["plugins", "respeaker"])
            .contains("did you mean `respeaker-2mic`?")
    );

    speaker.write(
        "plugins/lm75.toml",
        speaker
            .ok(&["plugins", "lm75", "--source"])
            .replace("get_temperature", "how_warm"),
    );
    speaker.configure("[[plugin]]\nuse = 'lm75'");
    assert_eq!(
        speaker.call(&["self.room.how_warm", "--simulate"]),
        json!({ "celsius": 21.5 })
    );
    let all: Vec<Value> = serde_json::from_str(&speaker.ok(&["plugins", "--json"])).unwrap();
    let own: Vec<_> = all
        .iter()
        .filter(|plugin| plugin["name"] == "lm75")
        .map(|plugin| &plugin["tools"])
        .collect();
    assert_eq!(own, [&json!(["self.room.how_warm"])]);
}

#[test]
fn the_plugin_in_the_guide_works() {
    let guide = include_str!("../../docs/plugins.md");
    let speaker = Speaker::new("[[plugin]]\nuse = 'mcp9808'\naddress = 0x18");
    speaker.write(
        "plugins/mcp9808.toml",
        guide
            .split("```toml plugin\n")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap(),
    );
    assert_eq!(
        speaker.call(&["self.room.get_temperature", "--simulate"]),
        json!({ "celsius": -2.5 })
    );
    assert!(speaker.ok(&["schema"]).contains("Microchip MCP9808"));
}

#[test]
fn devices_finds_a_player_and_gives_toml_that_loads() {
    let mut speaker = blank();
    let bus = format!("unix:path={}", speaker.path("bus").display());
    let mut daemon = std::process::Command::new("dbus-daemon");
    let _bus = ChildGuard::start(
        daemon
            .args(["--session", "--nofork", "--address", &bus])
            .stderr(std::process::Stdio::null()),
    );
    eventually(|| {
        speaker
            .path("bus")
            .exists()
            .then_some(())
            .ok_or("no bus".into())
    });
    let nowhere = format!("unix:path={}", speaker.path("none").display());
    speaker.environment = vec![
        ("DBUS_SYSTEM_BUS_ADDRESS".into(), bus.clone()),
        ("DBUS_SESSION_BUS_ADDRESS".into(), nowhere),
    ];
    let mut player = std::process::Command::new("/usr/bin/python3");
    player.args([
        "-m",
        "dbusmock",
        "--session",
        "org.mpris.MediaPlayer2.vlc.instance7",
        "/",
        "a.b",
    ]);
    let _player = ChildGuard::start(player.env("DBUS_SESSION_BUS_ADDRESS", &bus));
    let toml = eventually(|| {
        let found: Value = serde_json::from_str(&speaker.ok(&["devices", "--json"])).unwrap();
        found["mpris"][0]["toml"]
            .as_str()
            .map(String::from)
            .ok_or(found.to_string())
    });
    assert_eq!(
        toml,
        "[[plugin]]\nuse = \"mpris\"\nbus = \"system\"\nplayer = \"vlc.*\"\n"
    );
    assert!(
        speaker
            .ok(&["devices"])
            .contains("MPRIS players:\n  vlc.instance7\n    on the system bus\n      [[plugin]]")
    );
    speaker.configure(&toml);
    speaker.ok(&["check"]);
    assert!(
        speaker
            .fails(1, &["devices", "--probe-i2c", "60000"])
            .contains("cannot open /dev/i2c-60000")
    );
}
