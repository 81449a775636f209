//! Punctuation that a word processor or a Chinese input method puts in place of ASCII's.

use super::{Place, Problem};

/// The error for a line of TOML or an expression that did not parse, if a lookalike outside its strings explains that.
pub fn blame(place: &Place, what: &str, code: &str) -> Option<Problem> {
    let found = outside_strings(code)?;
    let (kind, plain) = lookalike(found)?;
    let needed = if plain == ' ' {
        "a plain space".to_owned()
    } else {
        format!("the plain `{plain}`")
    };
    Some(
        Problem::error(place, format!("{what} has the {kind} `{found}`"))
            .help(format!("write {needed} instead")),
    )
}

fn outside_strings(code: &str) -> Option<char> {
    let (mut quote, mut escaped) = (None, false);
    // It counts only if no plain quote closes the string after all.
    let mut closing = None;
    for c in code.chars() {
        match quote {
            None if c == '#' => break,
            None if c == '"' || c == '\'' => quote = Some(c),
            None if lookalike(c).is_some() => return Some(c),
            None => {}
            Some(_) if escaped => escaped = false,
            Some('"') if c == '\\' => escaped = true,
            Some(open) if c == open => (quote, closing) = (None, None),
            Some(open) if lookalike(c).is_some_and(|(_, plain)| plain == open) => closing = Some(c),
            Some(_) => {}
        }
    }
    closing
}

fn lookalike(c: char) -> Option<(&'static str, char)> {
    const FULL_WIDTH: &str = "full-width character";
    const FULL_WIDTH_OFFSET: u32 = 0xFEE0;
    Some(match c {
        '“' | '”' | '„' => ("curly quote", '"'),
        '‘' | '’' => ("curly quote", '\''),
        '\u{3000}' => ("full-width space", ' '),
        '\u{a0}' | '\u{202f}' => ("non-breaking space", ' '),
        '−' | '–' | '—' => ("typographic dash", '-'),
        '【' => (FULL_WIDTH, '['),
        '】' => (FULL_WIDTH, ']'),
        '。' => (FULL_WIDTH, '.'),
        '、' => (FULL_WIDTH, ','),
        '！'..='～' => (
            FULL_WIDTH,
            char::from_u32(u32::from(c) - FULL_WIDTH_OFFSET)?,
        ),
        _ => return None,
    })
}
