//! Turns a W3C Thing Description or an OpenAPI 3 document into devices and tools. It fetches nothing.
//!
//! Each format's reader lists [`Operation`]s. Everything after that is shared.

mod openapi;
mod operation;
mod output;
mod schema;
#[cfg(test)]
mod tests;
mod thing;
mod tool;

use std::path::Path;

use crate::system::read_at_most;
use operation::Operation;
pub use output::Imported;
use serde_json::Value;
use url::Url;

const MAX_DOCUMENT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Options {
    /// Names the device and starts each tool's name. By default it comes from the document's title.
    pub name: Option<String>,
    /// Where the service is, in place of what the document says.
    pub url: Option<Url>,
}

pub fn import_file(path: &Path, options: &Options) -> Result<Imported, String> {
    let bytes = read_at_most(path, MAX_DOCUMENT_BYTES)
        .map_err(|error| format!("cannot be read: {error}"))?;
    let bytes = bytes.ok_or("is larger than the limit of 16 MiB")?;
    import(
        str::from_utf8(&bytes).map_err(|_| "is not UTF-8; save it again as UTF-8")?,
        options,
    )
}

/// An error completes a sentence that starts with the file's name.
pub fn import(text: &str, options: &Options) -> Result<Imported, String> {
    let document = parse(text.trim_start_matches('\u{feff}'))?;
    let description = if !document["openapi"].is_null() {
        openapi::read(&document, options.url.as_ref())?
    } else if !document["swagger"].is_null() {
        return Err("is Swagger 2.0; convert it to OpenAPI 3 first".into());
    } else if thing::is_description(&document) {
        thing::read(&document, options.url.as_ref())?
    } else {
        return Err(
            "is neither an OpenAPI 3 document (it has no `openapi`) nor a Thing Description (no W3C `@context`)".into(),
        );
    };
    output::write(&document, description, options.name.as_deref())
}

fn parse(text: &str) -> Result<Value, String> {
    if text.trim_start().starts_with(['{', '[']) {
        return text
            .parse()
            .map_err(|error| format!("is not valid JSON: {error}"));
    }
    // OpenAPI is YAML 1.2, where `on` and `off` are words.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| format!("cannot be read as YAML: {error}"))
}

/// What a format's reader found.
struct Description<'a> {
    title: &'a str,
    /// Each under the name that the document knows it by, or the reason why it cannot be a tool.
    operations: Vec<(String, Result<Operation<'a>, String>)>,
}

/// A list's items. A single value counts as a list of one, as both formats allow in places.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The document's words on one line, with nothing in them that could open an expression.
fn prose(words: &str, most_characters: usize) -> String {
    let words = words
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty());
    let mut prose = String::new();
    for (count, c) in words
        .flat_map(|word| " ".chars().chain(word.chars()))
        .skip(1)
        .enumerate()
    {
        if count == most_characters {
            prose.push('…');
            break;
        }
        prose.extend((c == '{' && prose.ends_with('{')).then_some(' '));
        prose.push(c);
    }
    prose
}

/// Up to `length` ASCII letters, digits and `_`, starting with a letter.
fn identifier(words: &str, fallback: &str, length: usize) -> String {
    let words = words
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut name = words.take(length).collect::<Vec<_>>().join("_");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name = format!("{fallback}_{name}");
    }
    name.truncate(length);
    name.trim_end_matches('_').to_owned()
}

/// `name`, or the first of `name_2`, `name_3`… that is free.
fn unique(name: String, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2_u32..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.clone())
        .chain(numbered)
        .find(|name| !is_taken(name))
        .unwrap_or(name)
}
