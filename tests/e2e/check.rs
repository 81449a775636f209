//! `speakerd check`: every mistake is shown where it is, with its cure, and files load as people save them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const GOOD: &str = r#"[device.lamp]
kind = "gpio"
line = "GPIO17"
direction = "output"

[[tool]]
name = "self.lamp.set"
description = "Switch the lamp. 开灯，“关灯”。"
timeout = "1s"
params.level = { type = "integer", minimum = 0, maximum = 100, default = 50 }
steps = [
  { device = "lamp", set = "{{ level > 0 }}" },
  { wait = "500ms" },
]
result.level = "{{ clamp(level, 0, 9) | round }}"

[[plugin]]
use = "sht3x"
address = 0x45

[[rule]]
on = "speaker.start"
tool = "self.lamp.set"
"#;

/// What to replace in [`GOOD`] and by what; then the place, and what the report must say.
#[rustfmt::skip]
const MISTAKES: &[(&str, &str, &str, &[&str])] = &[
    ("line", "lien", "3:1", &["unknown key `lien`", "did you mean `line`?"]),
    ("kind", "Kind", "2:1", &["unknown key `Kind`", "did you mean `kind`?"]),
    ("description", "descripton", "8:1", &["did you mean `description`?"]),
    ("minimum", "min", "10:36", &["did you mean `minimum`?"]),
    ("[[rule]]", "[[rules]]", "21:3", &["unknown section `rules`", "did you mean `rule`?"]),
    ("[[rule]]", "[rule]", "21:1", &["is written [[rule]]"]),
    ("\"gpio\"", "\"gpoi\"", "2:8", &["unknown kind `gpoi`", "did you mean `gpio`?"]),
    ("\"integer\"", "\"int\"", "10:25", &["did you mean `integer`?"]),
    ("device = \"lamp\"", "device = \"lmap\"", "12:14", &["unknown device `lmap`", "did you mean `lamp`?"]),
    ("{ wait", "{ wiat", "13:3", &["did you mean `wait`?"]),
    ("level > 0", "levle > 0", "12:28", &["unknown name `levle`", "did you mean `level`?"]),
    ("clamp(", "clmap(", "15:16", &["unknown function `clmap`", "did you mean `clamp`?"]),
    ("| round", "| rnud", "15:16", &["unknown filter `rnud`", "round"]),
    ("level > 0 }}", "level > }}", "12:28", &["in `level >`"]),
    ("level > 0 }}", "level > 0 }", "12:28", &["has no `}}`"]),
    ("set = \"{{ level > 0 }}\"", "write = [1]", "12:22", &["unknown gpio step `write`", "set, for"]),
    ("set = \"{{ level > 0 }}\"", "set = \"on\"", "12:28", &["`set` must be true or false"]),
    ("\"output\"", "\"input\"", "12:28", &["needs an output"]),
    ("default = 50", "default = 500", "10:74", &["`default` must be an integer from 0 to 100"]),
    ("\"500ms\"", "\"1500ms\"", "11:9", &["wait for 1.5 s, and the timeout is 1 s", "raise `timeout`"]),
    ("\"500ms\"", "500", "13:12", &["a duration with its unit"]),
    ("\"sht3x\"", "\"sht31\"", "18:7", &["unknown plugin `sht31`", "did you mean `sht3x`?"]),
    ("address =", "adress =", "19:1", &["unknown setting `adress`", "did you mean `address`?"]),
    ("0x45", "0x46", "19:11", &["`address` must be one of 0x44, 0x45"]),
    ("\"sht3x\"\naddress = 0x45", "\"systemd-unit\"", "17:1", &["needs the setting `unit`", "mopidy.service"]),
    ("\"sht3x\"\naddress = 0x45", "\"relay\"", "18:7", &["`line` is missing", "plugins/relay.toml", "in the plugin used here"]),
    ("speaker.start", "speaker.strat", "22:6", &["unknown event `strat`", "did you mean `start`?"]),
    ("tool = \"self.lamp.set\"", "tool = \"self.lamp.sit\"", "23:8", &["did you mean `self.lamp.set`?"]),
    ("[[rule]]", "[[tool]]\nname = \"self_lamp.set\"\ndescription = \"A.\"\nresult = {}\n[[rule]]", "21:1", &["one name to a cloud"]),
    ("\"GPIO17\"", "“GPIO17”", "3:8", &["curly quote `“`", "write the plain `\"`"]),
    ("\"GPIO17\"", "\"GPIO17”", "3:", &["curly quote `”`"]),
    ("line =", "line ＝", "3:", &["full-width character `＝`", "plain `=`"]),
    ("line =", "line\u{3000}=", "3:", &["full-width space"]),
    ("minimum = 0,", "minimum = 0，", "10:", &["full-width character `，`"]),
    ("clamp(level, 0, 9)", "clamp（level, 0, 9）", "15:16", &["this expression has the full-width character `（`"]),
    ("{{ level > 0 }}", "｛｛ level > 0 ｝｝", "12:28", &["full-width character `｛`"]),
    ("{{ level > 0 }}", "{{ level > 0 ｝｝", "12:28", &["full-width character `｝`"]),
    ("\"GPIO17\"", "GPIO17 # 灯，开", "3:8", &["must be quoted"]),
];

fn errors(report: &str) -> usize {
    report
        .lines()
        .filter(|line| line.starts_with("error"))
        .count()
}

#[test]
fn each_mistake_is_reported_once_with_its_line_and_its_cure() {
    let speaker = Speaker::new(GOOD);
    assert!(
        speaker
            .ok(&["check"])
            .ends_with("is valid. Devices: 2. Tools: 2.\n")
    );
    let mut wrong = Vec::new();
    for (good, bad, place, words) in MISTAKES {
        assert!(GOOD.contains(good), "{good}");
        speaker.configure(&GOOD.replacen(good, bad, 1));
        let report = speaker.fails(78, &["check"]);
        let is_placed =
            report.contains(&format!("speakerd.toml:{place}")) && report.contains(" | ");
        if !is_placed || errors(&report) != 1 || !words.iter().all(|word| report.contains(word)) {
            wrong.push(format!(
                "{bad} should give {place} and {words:?}:\n{report}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn all_mistakes_come_at_once_in_file_order() {
    let slips = [
        ("direction =", "debounse = 1\ndirection ="),
        ("\"lamp\"", "\"lmap\""),
        ("level > 0", "levle > 0"),
        ("sht3x", "sht31"),
    ];
    let speaker = Speaker::new(&slips.iter().fold(GOOD.to_owned(), |text, (good, bad)| {
        text.replacen(good, bad, 1)
    }));
    speaker.write("tools.d/more.toml", "[executor]\nworkers = 2\n");
    let report = speaker.fails(78, &["check"]);
    let positions = [
        "`debounse`",
        "`lmap`",
        "`levle`",
        "`sht31`",
        "`executor` belongs in",
    ]
    .map(|word| report.find(word));
    assert!(
        positions[0].is_some() && positions.is_sorted() && errors(&report) == 5,
        "{report}"
    );
}

#[test]
fn a_syntax_error_in_one_file_does_not_hide_mistakes_in_another() {
    let speaker = Speaker::new(&GOOD.replace("direction", "directoin"));
    speaker.write("tools.d/a.toml", "[device.fan]\nkind = gpio\n");
    speaker.write(
        "tools.d/b.toml",
        "[[rule]]\nevery = '1s'\nsteps = [{ device = 'fan' }]\n",
    );
    let report = speaker.fails(78, &["check"]);
    assert!(
        report.contains("a.toml:2:8")
            && report.contains("`directoin`")
            && !report.contains("b.toml"),
        "{report}"
    );
}

#[test]
fn two_uses_of_a_plugin_under_one_name_point_at_both() {
    let report =
        Speaker::new("[[plugin]]\nuse = 'sht3x'\n[[plugin]]\nuse = 'aht20'").fails(78, &["check"]);
    for part in [
        "speakerd.toml:4:7",
        "speakerd.toml:2:7",
        "give each plugin a `name` of its own",
    ] {
        assert!(report.contains(part), "{report}");
    }
}

fn tools(count: usize, description: &str) -> String {
    (0..count)
        .map(|n| format!("[[tool]]\nname = 't{n}'\ndescription = '{description}'\nresult = {{}}\n"))
        .collect()
}

#[test]
fn what_is_past_a_limit_is_refused_by_name() {
    let steps = format!(
        "[[rule]]\nevery = '1s'\nsteps = [{}]",
        "{ wait = '1ms' },".repeat(65)
    );
    for (toml, words) in [
        (tools(1, &"灯".repeat(2600)), "one page of a cloud's list"),
        (tools(5001, "T."), "limit of 5000 tools"),
        (steps, "limit of 64 steps"),
        ("#".repeat(4 << 20), "limit of 4 MiB"),
        (format!("a = {}", "[".repeat(100_000)), "speakerd.toml:1:"),
        (
            format!("[[rule]]\nif = '{{{{ {} }}}}'", "(".repeat(100_000)),
            "speakerd.toml:2:6",
        ),
        (
            format!("[[rule]]\nif = '{{{{ 1{} }}}}'", "+1".repeat(100_000)),
            "speakerd.toml:2:6",
        ),
    ] {
        let report = Speaker::new(&toml).fails(78, &["check"]);
        assert!(
            report.contains(words) && report.len() < 3000,
            "{words}: {report:.3000}"
        );
    }
}

fn warnings(speaker: &Speaker) -> String {
    let output = speaker.run(&["check"]);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn warnings_leave_a_configuration_valid() {
    assert_eq!(warnings(&Speaker::new(&tools(32, "T."))), "");
    assert!(warnings(&Speaker::new(&tools(33, "T."))).contains("more than 32 tools"));
    let removal = Speaker::new(
        "[[plugin]]\nuse = 'power'\n[[tool]]\nname = 'self.system.poweroff'\nenabled = false",
    );
    assert!(warnings(&removal).contains("did you mean `self.system.power_off`?"));
}

#[test]
fn a_world_readable_secret_is_warned_of_and_never_shown() {
    let cloud = |token: &str| {
        format!("[cloud]\nprotocol = 'xiaozhi'\nurl = 'wss://voice.example/'\n{token}\n")
    };
    for (line, file) in [
        ("token = { file = 'token' }", "token"),
        ("token = 'hunter22'", "speakerd.toml"),
    ] {
        let speaker = Speaker::new(&cloud(line));
        speaker.write("token", "hunter22");
        for (mode, warns) in [(0o644, true), (0o640, false)] {
            fs::set_permissions(speaker.path(file), fs::Permissions::from_mode(mode)).unwrap();
            let report = warnings(&speaker);
            assert!(
                report.contains("world-readable") == warns && !report.contains("hunter22"),
                "{report}"
            );
        }
    }
    for line in [
        "tokne = 'hunter22'",
        "token = “hunter22”",
        "token = hunter22",
        "ota_url = 'ftp://a/?token=hunter22'",
    ] {
        let report = Speaker::new(&cloud(line)).fails(78, &["check"]);
        assert!(
            report.contains("speakerd.toml:4:") && !report.contains("hunter22"),
            "{report}"
        );
    }
}

#[test]
fn files_load_as_people_save_them() {
    let speaker = Speaker::new(GOOD);
    let expected = speaker.ok(&["tools", "--json"]);
    speaker.configure("");
    let saved = GOOD
        .replace("\"gpio\"", "\" GPIO\"")
        .replace("\"1s\"", "\"1 S\"")
        .replace('\n', " \t\r\n");
    speaker.write("tools.d/LAMP.TOML", format!("\u{feff}{saved}"));
    for leftover in [
        "a.toml~",
        "a.toml.dpkg-old",
        "a.toml.dpkg-dist",
        ".#a.toml",
        "#a.toml#",
        ".a.toml.swp",
        "._a.toml",
        "a.toml.bak",
        "README",
    ] {
        speaker.write(&format!("tools.d/{leftover}"), b"\0\xff not TOML");
    }
    assert_eq!(speaker.ok(&["tools", "--json"]), expected);
}

#[test]
fn a_file_in_another_encoding_is_called_that() {
    let speaker = Speaker::new("");
    let utf16: Vec<u8> = "[speaker]\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let gbk = b"[speaker]\nname = \"\xb3\xf8\xb7\xbf\"\n".to_vec();
    for (bytes, place) in [
        (gbk, "2:9"),
        ([&[0xFF, 0xFE], &utf16[..]].concat(), "1:1"),
        (utf16, "1:2"),
    ] {
        speaker.write("speakerd.toml", bytes);
        let report = speaker.fails(78, &["check"]);
        assert!(
            report.contains(&format!("speakerd.toml:{place}: the file is not UTF-8")),
            "{report}"
        );
    }
}

#[test]
fn every_message_in_the_troubleshooting_page_exists() {
    fn read_all(folder: &std::path::Path) -> String {
        let paths = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        paths
            .map(|path| {
                if path.is_dir() {
                    read_all(&path)
                } else {
                    fs::read_to_string(path).unwrap_or_default()
                }
            })
            .collect()
    }
    let source = ["src", "plugins"]
        .map(|folder| read_all(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)))
        .concat();
    let rows = include_str!("../../docs/troubleshooting.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `"));
    let messages = rows.flat_map(|row| row.split("` |").next().unwrap().split("`, `"));
    let unknown: Vec<_> = messages
        .filter(|message| !source.contains(message))
        .collect();
    assert_eq!(
        unknown,
        ["Device or resource busy"],
        "only that one comes from the C library"
    );
}
