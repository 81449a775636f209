//! Keeps the schema file and the manual's tables of keys equal to the declared keys.
//!
//! `make docs` writes them anew. A table stands between `<!-- keys: TABLE -->` or
//! `<!-- kind: KIND -->`, and `<!-- end -->`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::definitions::tables;
use super::schema;
use crate::backend;
use crate::config::{DefaultValue, Key, Problems, Type};
use crate::daemon::root_keys;
use crate::devices::{KINDS, speaker};
use crate::tools::{Plugin, STEP_KEYS};

const END: &str = "<!-- end -->";

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn shipped_plugins() -> Vec<Plugin> {
    Plugin::all("/nonexistent".as_ref(), &Problems::default())
}

fn pages() -> Vec<PathBuf> {
    let entries = fs::read_dir(project("docs/reference")).unwrap();
    let mut pages: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    pages.push(project("docs/reference.md"));
    pages
}

#[track_caller]
fn assert_current(path: &Path, expected: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, expected).unwrap();
    }

    let is_current = fs::read_to_string(path).unwrap() == expected;
    assert!(
        is_current,
        "{} is out of date: run `make docs`",
        path.display()
    );
}

/// The page with each of its tables made anew.
fn regenerate(page: &str) -> String {
    let mut text = String::new();

    for part in page.split_inclusive(END) {
        let Some((before, rest)) = part.split_once("<!-- k") else {
            text += part;
            continue;
        };
        let (marker, _) = rest.split_once(" -->").unwrap();
        let marker = format!("k{marker}");
        text += &format!("{before}<!-- {marker} -->\n\n{}\n{END}", content(&marker));
    }
    text
}

fn content(marker: &str) -> String {
    match marker.split_once(": ").unwrap() {
        ("kind", name) => kind_tables(name),
        // The verbs are listed with their kinds.
        ("keys", "step") => table("Key", STEP_KEYS),
        ("keys", "cloud") => cloud_tables(),
        (_, name) => table("Key", &tables(&root_keys())[name]),
    }
}

fn kind_tables(name: &str) -> String {
    let mut kinds = KINDS.iter().chain(&[&speaker::KIND]);
    let kind = kinds.find(|kind| kind.name == name).unwrap();

    let mut parts = Vec::new();
    if !kind.settings.is_empty() {
        parts.push(table("Setting", kind.settings));
    }
    if !kind.verbs.is_empty() {
        parts.push(table("In a step", kind.verbs));
    }
    parts.join("\n")
}

fn cloud_tables() -> String {
    let mut text = table("Key", backend::COMMON_KEYS);
    for (protocol, keys) in backend::keys_by_protocol() {
        text += &format!(
            "\nWith `protocol = \"{protocol}\"`:\n\n{}",
            table("Key", keys)
        );
    }
    text
}

/// A Markdown table. It leaves out the columns that would say nothing.
fn table(title: &str, keys: &[Key]) -> String {
    let mut rows = vec![[title, "Type", "Default", "Meaning"].map(String::from)];
    for key in keys {
        let name = format!("`{}`", key.name);
        rows.push([
            name,
            type_name(key.value_type),
            default_text(key.default),
            key.description.into(),
        ]);
    }

    let says_something = |column: &usize| {
        rows[1..]
            .iter()
            .any(|row| !["", "any"].contains(&&*row[*column]))
    };
    let columns: Vec<usize> = (0..4).filter(says_something).collect();

    let mut lines = Vec::new();
    for row in &rows {
        let cells: Vec<String> = columns
            .iter()
            .map(|&column| row[column].replace('|', r"\|"))
            .collect();
        lines.push(format!("| {} |\n", cells.join(" | ")));
    }
    lines.insert(1, "|---".repeat(columns.len()) + "|\n");
    lines.concat()
}

fn type_name(value_type: Type) -> String {
    match value_type {
        Type::Any => "any".into(),
        Type::Text => "text".into(),
        Type::Boolean => "boolean".into(),
        Type::Number => "number".into(),
        Type::NumberWithin(lowest, highest) if highest.is_infinite() => {
            format!("number from {lowest}")
        }
        Type::NumberWithin(lowest, highest) => format!("number, {lowest} to {highest}"),
        Type::Integer(lowest, highest) if highest >= i32::MAX.into() => {
            format!("integer from {lowest}")
        }
        Type::Integer(lowest, highest) => format!("integer, {lowest} to {highest}"),
        Type::Id => "text or integer".into(),
        Type::Duration => "duration".into(),
        Type::Rate => "rate".into(),
        Type::Condition => "condition".into(),
        Type::Secret => "secret".into(),
        Type::Choice(words) => format!("`\"{}\"`", words().join("\"`, `\"")),
        Type::Table(..) | Type::Map(_) => "table".into(),
        Type::List(_) => "list".into(),
        Type::AnyOf(types) => {
            let names: Vec<String> = types.iter().copied().map(type_name).collect();
            names.join(" or ")
        }
    }
}

fn default_text(default: DefaultValue) -> String {
    match default {
        DefaultValue::None => String::new(),
        DefaultValue::Required => "required".into(),
        DefaultValue::Text(text) => format!("`\"{text}\"`"),
        DefaultValue::Integer(number) => format!("`{number}`"),
        DefaultValue::Boolean(flag) => format!("`{flag}`"),
        DefaultValue::Described(words) => words.into(),
    }
}

#[test]
fn the_schema_file_is_current() {
    let expected = format!("{:#}\n", schema(&shipped_plugins()));
    assert_current(&project("docs/speakerd.schema.json"), &expected);
}

#[test]
fn the_tables_of_keys_are_current() {
    for page in pages() {
        assert_current(&page, &regenerate(&fs::read_to_string(&page).unwrap()));
    }
}

#[test]
fn the_reference_has_every_table_and_every_kind() {
    let manual: String = pages()
        .iter()
        .map(|page| fs::read_to_string(page).unwrap())
        .collect();

    let mut markers = BTreeSet::new();
    markers.extend(
        tables(&root_keys())
            .keys()
            .map(|name| format!("<!-- keys: {name} -->")),
    );
    markers.extend(
        KINDS
            .iter()
            .map(|kind| format!("<!-- kind: {} -->", kind.name)),
    );

    markers.retain(|marker| !manual.contains(marker));
    assert!(markers.is_empty(), "docs/reference lacks {markers:?}");
}

#[test]
fn the_manual_names_every_plugin() {
    let page = fs::read_to_string(project("docs/plugins.md")).unwrap();

    for plugin in shipped_plugins() {
        let quoted = format!("`{}`", plugin.name);
        assert!(page.contains(&quoted), "docs/plugins.md lacks {quoted}");
    }
}
