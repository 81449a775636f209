//! Guesses whether lines of a configuration file hold a secret, before a report quotes them.
//!
//! The lines are those with a mistake, so their keys may be misspelt and their quotes broken.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::recognition::{looks_generated, names_secret};
use super::redactor::redact;

/// A key or a query parameter, and the start of its value.
static ASSIGNMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"([\w-]+)["'”]?\s*(?:=|＝|:|：)\s*"#).ok());

/// A header's credential, a URL's user information, or a URL's query.
static CREDENTIAL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i)(bearer|basic)\s|://.*@|\w:\S+@|(://|url)[^{]*\?\S").ok());

/// Whether well-formed lines hold a secret that is known, or what looks like one.
pub fn may_hold_secret(lines: &str) -> bool {
    let is_written_out = |(key, value): (&str, &str)| {
        let names_button = value
            .get(1..5)
            .is_some_and(|start| ["KEY_", "BTN_"].contains(&start));
        resembles_secret_name(key) && !value.starts_with('{') && !names_button
    };

    assignments(lines).any(is_written_out)
        || CREDENTIAL
            .as_ref()
            .is_none_or(|regex| regex.is_match(lines))
        || looks_generated(lines)
        || redact(lines) != lines
}

/// Whether a line with a syntax error may hold a secret. `before` is the file up to that line.
pub fn is_broken_line_sensitive(before: &str, line: &str) -> bool {
    let line = line.trim();
    let first_word = line
        .split([' ', '\t', '=', '＝'])
        .next()
        .unwrap_or_default();
    if resembles_secret_name(first_word) && !line.starts_with('[') {
        return true;
    }
    if assignments(line).any(|(key, _)| resembles_secret_name(key)) {
        return true;
    }
    if line.starts_with('[') {
        return false;
    }

    // A secret that was pasted on a line of its own, or that a line break has cut in two.
    let previous = before.trim_end().rsplit('\n').next().unwrap_or_default();
    let last_with_key = before
        .lines()
        .rfind(|line| line.contains('='))
        .unwrap_or_default();
    let has_key = line
        .trim_end_matches(['=', '"', '\''])
        .contains(['=', '＝']);
    if !has_key
        && (!line.contains(' ') || may_hold_secret(previous) || may_hold_secret(last_with_key))
    {
        return true;
    }
    has_free_keys(before) && first_word != "use"
}

/// Whether the value of an unknown key may be a secret.
///
/// `before` is the file up to the key, `after` the rest of its line, and `likely` the key that
/// was probably meant.
pub fn is_unknown_key_sensitive(before: &str, after: &str, likely: Option<&str>) -> bool {
    let Some((_, value)) = after.split_once('=') else {
        return false;
    };
    let has_long_number = value
        .split(|c: char| !c.is_ascii_digit())
        .any(|run| run.len() >= 4);
    let could_be_secret = value.contains(['"', '\'']) || has_long_number;

    could_be_secret && (likely.is_none_or(names_secret) || has_free_keys(before))
}

/// Whether the text ends inside a table where a key of any name can be a secret's.
fn has_free_keys(before: &str) -> bool {
    let mut lines = before.lines().rev().map(str::trim_start);
    let header = lines.find(|line| line.starts_with('[')).unwrap_or_default();
    header.contains("plugin") || header.contains("headers") || names_secret(header)
}

/// Each key in the text, with all that follows its `=`.
fn assignments(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let captures = ASSIGNMENT
        .iter()
        .flat_map(|regex| regex.captures_iter(text));
    captures.filter_map(|found| Some((found.get(1)?.as_str(), &text[found.get(0)?.end()..])))
}

/// Whether a key names a secret, or would with one slip of the finger undone.
fn resembles_secret_name(key: &str) -> bool {
    const NAMES: &[&str] = &[
        "token", "secret", "password", "apikey", "cookie", "endpoint",
    ];

    let key = key.to_lowercase();
    if key.ends_with("_file") || key == "keys" {
        return false;
    }
    let is_slip = |word: &str| {
        let is_near = |name: &&str| strsim::osa_distance(word, name) <= 1;
        word.len() < 10 && NAMES.iter().any(is_near)
    };
    names_secret(&key) || key.split(['_', '-', '.']).any(is_slip)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_recognised_by_its_key_or_its_looks() {
        for line in [
            "accessKey=\"a\"",
            "headers.apikey = a",
            "headers.X-Auth = a",
            "headers = { Cookie = \"a\" }",
            "otken = 'a'",
            "client_scret = 'a'",
            "key = 'a'",
            "url = 'htp://hub/?k=a'",
            "proxy = 'me:a/b@proxy'",
            "anything = 'f3a9c1d2e4b5a6978801'",
        ] {
            assert!(may_hold_secret(line), "{line}");
        }
    }

    #[test]
    fn a_broken_line_inside_a_secrets_value_is_hidden() {
        assert!(is_broken_line_sensitive("token = [\n'a',\n", "'b' 'c']"));
        assert!(!is_broken_line_sensitive("allow = [\n'a',\n", "'b' 'c']"));
    }

    #[test]
    fn an_ordinary_line_may_be_shown() {
        for line in [
            "key = \"KEY_MUTE\"",
            "key_file = 'speaker.pem'",
            "token = { file = 'a' }",
            "url = 'https://hub.example/api'",
        ] {
            assert!(!may_hold_secret(line), "{line}");
        }
    }
}
