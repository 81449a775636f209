//! Makes a document's text safe to print: as prose, as a name, or as an exact value.
//!
//! The only expressions in the output are those that the importer writes, around names that it
//! chose. In prose `{{` is split, and an exact value that holds it is left out.

use super::error::Reason;

/// An expression starts with two of these. A configuration takes the wide one for a typing mistake.
const OPENING_BRACES: [char; 2] = ['{', '｛'];
const SENTENCE_ENDS: [char; 7] = ['.', '!', '?', '。', '！', '？', '…'];

/// The words on one line, cut to a length, with nothing in them that could open an expression.
pub fn prose(text: &str, most_characters: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let words = words.filter(|word| !word.is_empty());
    let characters = words
        .flat_map(|word| " ".chars().chain(word.chars()))
        .skip(1);

    let mut prose = String::new();
    for (count, character) in characters.enumerate() {
        if count == most_characters {
            prose.push('…');
            break;
        }
        if OPENING_BRACES.contains(&character) && prose.ends_with(character) {
            prose.push(' ');
        }
        prose.push(character);
    }
    prose
}

/// Fails on text that must be kept exactly, and would open an expression.
pub fn require_literal(text: &str) -> Result<(), Reason> {
    if text.contains("{{") || text.contains("｛｛") {
        return Err(Reason::Braces);
    }
    Ok(())
}

/// Joins the parts that are not empty, and ends each as a sentence.
pub fn sentences(parts: &[&str]) -> String {
    let mut sentences = Vec::new();
    for part in parts.iter().map(|part| part.trim()) {
        if part.ends_with(SENTENCE_ENDS) {
            sentences.push(part.to_owned());
        } else if !part.is_empty() {
            sentences.push(format!("{part}."));
        }
    }
    sentences.join(" ")
}

/// Up to `length` ASCII letters, digits and `_`. If no letter would start it, `fallback` does.
pub fn identifier(text: &str, fallback: &str, length: usize) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(length).collect();

    let mut name = words.join("_");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name = format!("{fallback}_{name}");
    }
    name.truncate(length);
    name.trim_end_matches('_').to_owned()
}

/// `name` if it is free, and else the first of `name_2`, `name_3`… that is.
pub fn unique(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while is_taken(&candidate) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}
