//! Punctuation that a word processor or a Chinese input method puts in place of ASCII's.

use super::{Place, Problem};

/// The error for `code` that did not parse, if a lookalike outside its strings explains that.
///
/// `code` is a line of TOML or an expression, and `what` names it in the message.
pub fn lookalike_error(place: &Place, what: &str, code: &str) -> Option<Problem> {
    let found = find_outside_strings(code)?;
    let (kind, plain) = lookalike(found)?;
    let help = match plain {
        ' ' => "write a plain space instead".to_owned(),
        _ => format!("write the plain `{plain}` instead"),
    };

    let problem = Problem::error(place, format!("{what} has the {kind} `{found}`"));
    Some(problem.help(help))
}

/// The first lookalike that is not inside a string, or the one that was meant to close a string.
fn find_outside_strings(code: &str) -> Option<char> {
    let mut open_quote = None;
    let mut is_escaped = false;
    // This one counts only if no plain quote closes the string after all.
    let mut false_closing_quote = None;

    for c in code.chars() {
        let plain = lookalike(c).map(|(_, plain)| plain);
        match open_quote {
            None if c == '#' => break,
            None if c == '"' || c == '\'' => open_quote = Some(c),
            None if plain.is_some() => return Some(c),
            Some(_) if is_escaped => is_escaped = false,
            Some('"') if c == '\\' => is_escaped = true,
            Some(quote) if c == quote => {
                open_quote = None;
                false_closing_quote = None;
            }
            Some(quote) if plain == Some(quote) => false_closing_quote = Some(c),
            _ => {}
        }
    }
    false_closing_quote
}

/// What kind of lookalike `c` is, and the ASCII character that it looks like.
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
