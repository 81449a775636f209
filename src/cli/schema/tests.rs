//! The schema against the real loader. A failure here means that `keys.toml` lacks what the loader has, or the reverse.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{KEYS, members, schema};
use crate::config::{Locations, Problems};
use crate::daemon::Configuration;
use crate::devices::{KINDS, SPEAKER_KIND};
use crate::tools::Plugin;

const STRANGER: &str = "qqqqqqqq";

fn project(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn shipped() -> Value {
    schema(&Plugin::all("/nonexistent".as_ref(), &Problems::default())).unwrap()
}

/// The error is what `check` would print.
fn load(document: &Value) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("speakerd.toml");
    fs::write(&path, toml::to_string(document).unwrap()).unwrap();
    let problems = Problems::default();
    Configuration::load(&Locations::of(&path), true, &problems)
        .map(drop)
        .ok_or_else(|| problems.to_string())
}

/// What the loader offers in place of the stranger in `document`.
fn offered(document: &Value) -> Option<BTreeSet<String>> {
    let report = load(document).err()?;
    let problem = report.split("\n\n").find(|problem| {
        problem
            .lines()
            .next()
            .unwrap()
            .ends_with(&format!("`{STRANGER}`"))
    })?;
    Some(
        problem
            .split_once("expected one of: ")?
            .1
            .trim()
            .split(", ")
            .map(String::from)
            .collect(),
    )
}

fn names(table: &Value) -> BTreeSet<String> {
    members(table).map(|(name, _)| name.clone()).collect()
}

fn with(mut table: Value, key: &str, value: Value) -> Value {
    table[key] = value;
    table
}

/// Compares one table's keys and choices, then those of the tables inside it. `place` makes a document around it.
fn compare(keys: &Value, table: &Value, place: &dyn Fn(Value) -> Value, depth: usize) {
    let stranger = place(json!({ STRANGER: 1 }));
    assert_eq!(offered(&stranger), Some(names(table)), "{stranger}");
    // Some keys are read only once a choice beside them has been made.
    let choices = members(table).flat_map(|(key, entry)| {
        entry[0]
            .as_array()
            .into_iter()
            .flatten()
            .map(move |word| json!({ key: word }))
    });
    let contexts: Vec<Value> = std::iter::once(json!({})).chain(choices).collect();
    for (key, entry) in members(table) {
        if let Value::Array(words) = &entry[0] {
            let found = contexts
                .iter()
                .find_map(|context| offered(&place(with(context.clone(), key, STRANGER.into()))));
            assert_eq!(
                found,
                Some(
                    words
                        .iter()
                        .map(|word| word.as_str().unwrap().to_owned())
                        .collect()
                ),
                "{key}"
            );
        }
        let written = entry[0].as_str().unwrap_or_default();
        let name = written.trim_end_matches(['[', ']', '{', '}']);
        if let Some(inner) = keys["tables"]
            .get(name)
            .filter(|_| name != "step" && key != "items" && depth < 4)
        {
            let wrap = |value| match &written[name.len()..] {
                "[]" => json!([value]),
                "{}" => json!({ "some": value }),
                _ => value,
            };
            compare(
                keys,
                inner,
                &|value| place(json!({ key: wrap(value) })),
                depth + 1,
            );
        }
    }
}

#[test]
fn its_keys_and_choices_are_the_loaders() {
    let keys: Value = toml::from_str(KEYS).unwrap();
    // The other keys of [mcp] are read only beside `listen`.
    let listening = |mut root: Value| {
        root["mcp"]["listen"] = "127.0.0.1:1".into();
        root
    };
    compare(&keys, &keys["tables"]["root"], &listening, 0);
    compare(
        &keys,
        &keys["tables"]["wav"],
        &|table| json!({ "audio": { "capture": table } }),
        0,
    );
    compare(
        &keys,
        &keys["tables"]["secret_source"],
        &|table| json!({ "caller": { "some": { "token": table } } }),
        0,
    );

    assert_eq!(
        names(&keys["kinds"]),
        KINDS.iter().map(|kind| kind.name.to_owned()).collect()
    );
    for (kind, settings) in members(&keys["kinds"]) {
        let mut table = with(settings.clone(), "kind", json!(["text"]));
        members(&keys["device"]).for_each(|(key, entry)| table[key] = entry.clone());
        compare(
            &keys,
            &table,
            &|table| json!({ "device": { "some": with(table, "kind", kind.as_str().into()) } }),
            0,
        );
    }

    let verbs = KINDS
        .iter()
        .chain([&*SPEAKER_KIND])
        .flat_map(|kind| kind.verbs)
        .chain(&["device"]);
    let mut step: BTreeSet<String> = verbs.map(|verb| (*verb).to_owned()).collect();
    for action in ["wait", "require", "let", "becomes"] {
        step.extend(
            offered(
                &json!({ "rule": [{ "every": "1s", "steps": [{ action: true, STRANGER: 1 }] }] }),
            )
            .unwrap(),
        );
    }
    assert_eq!(names(&keys["tables"]["step"]), step);
}

#[test]
fn the_shipped_file_is_current() {
    let file: Value = fs::read_to_string(project("docs/speakerd.schema.json"))
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        file == shipped(),
        "run: cargo run -- schema > docs/speakerd.schema.json"
    );
}

#[test]
fn the_reference_names_every_key_and_the_guide_every_plugin() {
    let keys: Value = toml::from_str(KEYS).unwrap();
    let reference = fs::read_to_string(project("docs/reference.md")).unwrap();
    let tables = members(&keys["tables"])
        .filter(|(name, _)| *name != "root")
        .chain(members(&keys["kinds"]));
    let all = tables
        .map(|(_, table)| table)
        .chain([&keys["device"], &keys["plugin"], &keys["kinds"]])
        .flat_map(names);
    let missing: Vec<_> = all
        .filter(|key| !reference.contains(&format!("`{key}`")))
        .collect();
    assert!(missing.is_empty(), "docs/reference.md lacks {missing:?}");
    let guide = fs::read_to_string(project("docs/plugins.md")).unwrap();
    for plugin in Plugin::all("/nonexistent".as_ref(), &Problems::default()) {
        assert!(
            guide.contains(&format!("`{}`", plugin.name)),
            "docs/plugins.md lacks {}",
            plugin.name
        );
    }
}

/// Every configuration in the docs that loads by itself, and each plugin with all of its defaults spelt out.
fn corpus() -> Vec<Value> {
    let files = ["docs", "docs/examples", "etc/speakerd"]
        .iter()
        .flat_map(|folder| fs::read_dir(project(folder)).unwrap());
    let mut texts = Vec::new();
    for path in files
        .map(|file| file.unwrap().path())
        .filter(|path| path.is_file())
    {
        let text = fs::read_to_string(&path).unwrap_or_default();
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => texts.push(text),
            Some("md") => texts.extend(
                text.split("```toml\n")
                    .skip(1)
                    .map(|rest| rest.split("```").next().unwrap().to_owned()),
            ),
            _ => {}
        }
    }
    for mut plugin in Plugin::all("/nonexistent".as_ref(), &Problems::default()) {
        let defaults = plugin
            .settings
            .iter()
            .filter_map(|(key, schema)| Some((key.clone(), schema.get("default")?.clone())));
        plugin.example.extend(defaults);
        texts.push(Plugin::usage(&plugin.name, &plugin.example));
    }
    texts.sort();
    texts
        .iter()
        .filter_map(|text| toml::from_str(text).ok())
        .filter(|document| load(document).is_ok())
        .collect()
}

/// The JSON pointer of each value, with a label that is the same wherever the schema treats it the same.
fn walk(value: &Value, pointer: String, label: String, found: &mut Vec<(String, String)>) {
    let variant = value
        .get("kind")
        .or(value.get("use"))
        .and_then(Value::as_str)
        .unwrap_or_default();
    let has_free_keys = ["device", "caller", "params", "result", "let"]
        .iter()
        .any(|key| label.ends_with(&format!("/{key}")));
    for (key, member) in members(value) {
        let label = format!("{label}{variant}/{}", if has_free_keys { "*" } else { key });
        walk(
            member,
            format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")),
            label,
            found,
        );
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        walk(
            item,
            format!("{pointer}/{index}"),
            format!("{label}/*"),
            found,
        );
    }
    found.push((pointer, label + variant));
}

/// The verdicts of Python's jsonschema, which also checks the schema itself.
fn validate(documents: &[&Value]) -> Vec<Option<String>> {
    const SCRIPT: &str = "import json, sys, jsonschema
schema, documents = json.load(open(sys.argv[1], encoding='utf-8'))
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema)
print(json.dumps([next((error.message for error in validator.iter_errors(one)), None) for one in documents]))";
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, json!([shipped(), documents]).to_string()).unwrap();
    let output = Command::new("/usr/bin/python3")
        .args(["-c", SCRIPT])
        .arg(input.path())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn it_takes_what_the_loader_takes_and_refuses_its_unknown_keys() {
    let (mut cases, mut seen) = (Vec::new(), HashSet::new());
    for document in corpus() {
        let mut places = Vec::new();
        walk(&document, String::new(), String::new(), &mut places);
        for (pointer, _) in places
            .into_iter()
            .filter(|(_, label)| seen.insert(label.clone()))
        {
            let replacements = match document.pointer(&pointer).unwrap() {
                table @ Value::Object(_) => vec![with(table.clone(), STRANGER, 1.into())],
                _ => vec![json!(false), json!(-1), json!(2.5), json!([])],
            };
            for replacement in replacements {
                let mut changed = document.clone();
                *changed.pointer_mut(&pointer).unwrap() = replacement;
                match load(&changed) {
                    Ok(()) => cases.push((changed, true)),
                    Err(report)
                        if ["key", "section", "setting"].iter().any(|what| {
                            report.contains(&format!("unknown {what} `{STRANGER}`"))
                        }) =>
                    {
                        cases.push((changed, false));
                    }
                    // The loader knows more than a schema can.
                    Err(_) => {}
                }
            }
        }
        cases.push((document, true));
    }
    let valid = cases.iter().filter(|(_, valid)| *valid).count();
    assert!(
        valid > 50 && cases.len() - valid > 30,
        "{valid} of {}",
        cases.len()
    );
    let verdicts = validate(
        &cases
            .iter()
            .map(|(document, _)| document)
            .collect::<Vec<_>>(),
    );
    let disputed = cases
        .iter()
        .zip(verdicts)
        .filter(|((_, valid), complaint)| *valid != complaint.is_none());
    let disputed: Vec<_> = disputed
        .map(|((document, _), complaint)| format!("{complaint:?} for {document}"))
        .collect();
    assert!(disputed.is_empty(), "{}", disputed.join("\n"));
}
