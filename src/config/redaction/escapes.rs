//! Undoes the escapes of URLs, JSON and HTML, so that a secret is found in a text that has them.

use std::ops::Range;

/// Reads the escape at the start of a text: the character that it stands for, and its length.
type ReadEscape = fn(&str) -> Option<(char, usize)>;

/// Each kind of escape, by its first character.
///
/// They are undone one at a time, as a secret may hold what looks like an escape of another kind.
const KINDS: [(char, ReadEscape); 3] = [
    ('%', percent_escape),
    ('\\', json_escape),
    ('&', html_escape),
];

/// A text, with the place in an original that each of its bytes came from.
pub struct Unescaped {
    pub text: String,
    /// One offset for each byte of `text`, and one for its end.
    origins: Vec<usize>,
}

impl Unescaped {
    /// What `original` reads as with each kind of escape undone that it has.
    pub fn decodings(original: &str) -> impl Iterator<Item = Self> {
        KINDS
            .into_iter()
            .filter_map(|(marker, read)| Self::new(original, marker, read))
    }

    /// The readings with one more layer undone, as for a URL inside JSON.
    pub fn further_decodings(&self) -> impl Iterator<Item = Self> {
        Self::decodings(&self.text).map(|mut next| {
            for origin in &mut next.origins {
                *origin = self.origins[*origin];
            }
            next
        })
    }

    /// The part of the original that became `range`.
    pub fn original_range(&self, range: Range<usize>) -> Range<usize> {
        self.origins[range.start]..self.origins[range.end]
    }

    fn new(original: &str, marker: char, read: ReadEscape) -> Option<Self> {
        if !original.contains(marker) {
            return None;
        }

        let mut text = String::new();
        let mut origins = Vec::new();
        let mut rest = original;
        while let Some(first) = rest.chars().next() {
            let escape = if first == marker { read(rest) } else { None };
            let (character, length) = escape.unwrap_or((first, first.len_utf8()));
            text.push(character);
            origins.resize(text.len(), original.len() - rest.len());
            rest = &rest[length..];
        }
        origins.push(original.len());

        (text != original).then_some(Self { text, origins })
    }
}

fn percent_escape(text: &str) -> Option<(char, usize)> {
    const LENGTH: usize = "%00".len();

    let mut bytes = [0; 4];
    for index in 0..bytes.len() {
        let digits = text.get(index * LENGTH..)?.strip_prefix('%')?.get(..2)?;
        hex::decode_to_slice(digits, &mut bytes[index..=index]).ok()?;
        if let Ok(character) = str::from_utf8(&bytes[..=index]) {
            return Some((character.chars().next()?, (index + 1) * LENGTH));
        }
    }
    None
}

fn json_escape(text: &str) -> Option<(char, usize)> {
    // Such as `\/`, `\u00e9`, and a pair of surrogates.
    [2, 6, 12].into_iter().find_map(|length| {
        let quoted = format!("\"{}\"", text.get(..length)?);
        Some((serde_json::from_str(&quoted).ok()?, length))
    })
}

fn html_escape(text: &str) -> Option<(char, usize)> {
    const LONGEST: usize = "&#x10FFFF;".len();

    let end = text.bytes().take(LONGEST).position(|byte| byte == b';')?;
    let character = match &text[1..end] {
        "amp" => '&',
        "lt" => '<',
        "gt" => '>',
        "quot" => '"',
        "apos" => '\'',
        other => {
            let number = other.strip_prefix('#')?;
            let code = match number.strip_prefix(['x', 'X']) {
                Some(digits) => u32::from_str_radix(digits, 16),
                None => number.parse(),
            };
            char::from_u32(code.ok()?)?
        }
    };
    Some((character, end + 1))
}
