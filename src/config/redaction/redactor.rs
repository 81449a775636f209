//! Remembers the secrets in use, and blanks them out of messages.
//!
//! A peer may repeat a secret in an error, which we would otherwise pass on.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use super::escapes::Unescaped;
use super::recognition::{secrets_in_credentials, with_pieces};
use crate::system::Lock;
use crate::system::net::{Credentials, credentials_in_variables};

const BLANK: &str = "[secret]";

/// How many characters of a text an excerpt shows.
const EXCERPT_LENGTH: usize = 300;

/// A shorter secret is blanked only where it is a whole word, or it would riddle other words.
const SHORTEST_INSIDE_WORD: usize = 6;

/// A shorter secret is blanked only in text from outside, or it would take our own words too.
const SHORTEST_IN_OWN_TEXT: usize = 3;

/// The most bytes that one byte of a secret takes when it is escaped twice.
const MAX_ESCAPE_GROWTH: usize = 10;

/// How many of the values that one file has held are remembered.
const VALUES_PER_SOURCE: usize = 4;

/// How many secrets from peers are remembered, and how many bytes of them.
const MAX_RECEIVED: usize = 256;
const MAX_RECEIVED_BYTES: usize = 1 << 20;

static KNOWN: LazyLock<Mutex<Redactor>> = LazyLock::new(|| {
    let mut redactor = Redactor {
        // Unit tests share one process, where one test's token would be another's word.
        ignores_short_secrets: cfg!(test),
        ..Redactor::default()
    };
    for credentials in credentials_in_variables() {
        redactor.add_credentials(&credentials);
    }
    Mutex::new(redactor)
});

/// Makes [`redact`] hide a secret that a peer gave us. Call it again at each use.
pub fn conceal(secret: &str) {
    KNOWN.locked().add_received(secret);
}

/// Makes [`redact`] hide a secret that is written in the configuration, for good.
pub fn conceal_configured(secret: &str) {
    conceal_value_of(secret, secret);
}

/// Makes [`redact`] hide a proxy's password, for good.
pub fn conceal_credentials(credentials: &Credentials) {
    KNOWN.locked().add_credentials(credentials);
}

/// Makes [`redact`] hide what a file or a variable holds now. `source` is any name for that place.
pub fn conceal_value_of(source: &str, value: &str) {
    KNOWN.locked().add_configured(source, value);
}

/// Replaces each known secret in a message with `[secret]`.
pub fn redact(text: &str) -> Cow<'_, str> {
    KNOWN.locked().redact(text)
}

/// The start of a text from outside, without secrets, and short enough for a log line or an error.
pub fn excerpt(text: &str) -> String {
    KNOWN.locked().excerpt(text)
}

/// A secret's value, followed by its pieces.
type Pieces = Vec<String>;

#[derive(Default)]
struct Redactor {
    /// The latest values of each configured secret, by its source. No others push one out.
    ///
    /// A secret that is written out is its own source.
    configured: BTreeMap<String, VecDeque<Pieces>>,
    /// Secrets from peers, the most recently used last.
    received: VecDeque<String>,
    ignores_short_secrets: bool,
}

impl Redactor {
    fn add_configured(&mut self, source: &str, value: &str) {
        let values = self.configured.entry(source.to_owned()).or_default();
        if values.back().is_some_and(|pieces| pieces[0] == value) {
            return;
        }
        values.push_back(with_pieces(value));
        if values.len() > VALUES_PER_SOURCE {
            values.pop_front();
        }
    }

    fn add_credentials(&mut self, credentials: &Credentials) {
        for secret in secrets_in_credentials(credentials) {
            self.add_configured(&secret, &secret);
        }
    }

    fn add_received(&mut self, secret: &str) {
        self.received.retain(|known| known != secret);

        let mut bytes: usize = self.received.iter().map(String::len).sum();
        while self.received.len() >= MAX_RECEIVED || bytes > MAX_RECEIVED_BYTES {
            bytes -= self.received.pop_front().map_or(0, |oldest| oldest.len());
        }
        self.received.push_back(secret.to_owned());
    }

    fn secrets(&self) -> impl Iterator<Item = &String> {
        let configured = self.configured.values().flatten().flatten();
        configured
            .chain(&self.received)
            .filter(|secret| !self.ignores_short_secrets || secret.len() >= SHORTEST_INSIDE_WORD)
    }

    fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.find(text, SHORTEST_IN_OWN_TEXT) {
            ranges if ranges.is_empty() => text.into(),
            ranges => blank(text, &ranges).into(),
        }
    }

    fn excerpt(&self, text: &str) -> String {
        let text = text.trim();
        let cut = text.char_indices().nth(EXCERPT_LENGTH);
        let cut = cut.map_or(text.len(), |(offset, _)| offset);

        // Look only as far past the cut as a secret that begins before it can reach.
        let longest = self.secrets().map(String::len).max().unwrap_or(0);
        let searched = &text[..text.ceil_char_boundary(cut + longest * MAX_ESCAPE_GROWTH + 2)];
        let mut ranges = self.find(searched, 1);
        ranges.retain(|range| range.start < cut);

        let end = ranges.iter().map(|range| range.end).fold(cut, usize::max);
        let ellipsis = if end < text.len() { "…" } else { "" };
        blank(&text[..end], &ranges) + ellipsis
    }

    /// Where secrets of at least `shortest` bytes are in `text`, plain or escaped, in order.
    fn find(&self, text: &str, shortest: usize) -> Vec<Range<usize>> {
        let mut ranges = self.find_plain(text, shortest);
        let mut search = |reading: &Unescaped| {
            let found = self.find_plain(&reading.text, shortest).into_iter();
            ranges.extend(found.map(|range| reading.original_range(range)));
        };

        for once in Unescaped::decodings(text) {
            search(&once);
            for twice in once.further_decodings() {
                search(&twice);
            }
        }

        ranges.sort_by_key(|range| range.start);
        ranges
    }

    fn find_plain(&self, text: &str, shortest: usize) -> Vec<Range<usize>> {
        let text = plus_as_space(text);
        let mut ranges = Vec::new();
        for secret in self.secrets().filter(|secret| secret.len() >= shortest) {
            for (start, _) in text.match_indices(&*plus_as_space(secret)) {
                let range = start..start + secret.len();
                let counts = secret.len() >= SHORTEST_INSIDE_WORD || is_whole_word(&text, &range);
                if counts && !is_blank(&text, &range) {
                    ranges.push(range);
                }
            }
        }
        ranges
    }
}

/// Makes `+` and a space the same, as a URL's query turns either into the other.
fn plus_as_space(text: &str) -> Cow<'_, str> {
    if text.contains('+') {
        text.replace('+', " ").into()
    } else {
        text.into()
    }
}

/// Whether `range` is no mere part of a word, or of a number such as `127.0.0.1`.
fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    let bytes = text.as_bytes();
    let before = bytes[..range.start].iter().rev();
    !continues(bytes[range.start], before) && !continues(bytes[range.end - 1], &bytes[range.end..])
}

/// Whether the word that has `edge` at one end goes on with the bytes `beyond` it.
fn continues<'a>(edge: u8, beyond: impl IntoIterator<Item = &'a u8>) -> bool {
    let mut beyond = beyond.into_iter();
    match beyond.next() {
        Some(b'.') => edge.is_ascii_digit() && beyond.next().is_some_and(u8::is_ascii_digit),
        Some(next) => next.is_ascii_alphanumeric(),
        None => false,
    }
}

/// Whether `range` is the word inside a blank that an earlier pass has left.
fn is_blank(text: &str, range: &Range<usize>) -> bool {
    text.get(range.start.saturating_sub(1)..range.end + 1) == Some(BLANK)
}

/// Replaces the sorted `ranges`. Those that overlap make one blank.
fn blank(text: &str, ranges: &[Range<usize>]) -> String {
    let mut blanked = String::new();
    let mut copied = 0;
    for range in ranges {
        if range.start >= copied {
            blanked += &text[copied..range.start];
            blanked += BLANK;
        }
        copied = copied.max(range.end);
    }
    blanked + &text[copied..]
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;

    fn knowing(secrets: &[&str]) -> Redactor {
        let mut redactor = Redactor::default();
        for secret in secrets {
            redactor.add_configured(secret, secret);
        }
        redactor
    }

    #[test]
    fn a_secret_is_found_however_it_was_escaped() {
        let redactor = knowing(&["a/b+c&é"]);
        for form in [
            "a/b+c&é",
            "a/b c&é",
            "a%2Fb%2Bc%26%C3%A9",
            "a%2fb%2bc%26%c3%a9",
            "a%252Fb%252Bc%2526%25C3%25A9",
            r"a\/b+c\u0026\u00e9",
            "a&#x2F;b+c&amp;&#233;",
            "a/b+c&Ã©",
        ] {
            assert_eq!(
                redactor.redact(&format!("<{form}>")),
                "<[secret]>",
                "{form}"
            );
        }
    }

    #[test]
    fn a_short_secret_is_blanked_only_as_a_whole_word() {
        let text = knowing(&["not"]).redact("cannot use key=not: nothing");
        assert_eq!(text, "cannot use key=[secret]: nothing");
    }

    #[test]
    fn a_one_letter_secret_is_blanked_only_in_text_from_outside() {
        let redactor = knowing(&["1"]);
        assert_eq!(redactor.redact("1 tool"), "1 tool");
        assert_eq!(
            redactor.excerpt("127.0.0.1 sent Bearer 1."),
            "127.0.0.1 sent Bearer [secret]."
        );
    }

    #[test]
    fn overlapping_secrets_leave_nothing_of_either() {
        let redactor = knowing(&["abcdef", "abcdefghij", "ghijkl"]);
        assert_eq!(redactor.redact("<abcdefghijkl>"), "<[secret]>");
    }

    #[test]
    fn a_blank_is_not_blanked_again() {
        assert_eq!(knowing(&["secret"]).redact("a [secret]"), "a [secret]");
    }

    #[test]
    fn no_number_of_other_secrets_pushes_a_configured_one_out() {
        let mut redactor = knowing(&["the-first"]);
        for number in 0..1000 {
            let other = format!("other-{number}");
            redactor.add_configured(&other, &other);
            redactor.add_received(&other);
        }
        assert_eq!(redactor.redact("the-first"), BLANK);
    }

    #[test]
    fn secrets_that_keep_changing_take_bounded_memory() {
        let mut redactor = Redactor::default();
        for number in 0..1000 {
            redactor.add_configured("token", &format!("file-{number}"));
            redactor.add_received(&format!("peer-{number}"));
        }
        assert_eq!(redactor.secrets().count(), VALUES_PER_SOURCE + MAX_RECEIVED);
    }

    #[test]
    fn an_excerpt_does_not_end_with_half_a_secret() {
        let padding = "x".repeat(EXCERPT_LENGTH - 3);
        let excerpt = knowing(&["top/secret"]).excerpt(&format!("{padding}top%2Fsecret and more"));
        assert_eq!(excerpt, format!("{padding}[secret]…"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_secret_is_blanked_in_a_url_and_in_json(secret in "[!-~灯😀]{1,20}") {
            let in_url = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
            let in_json = serde_json::to_string(&secret).unwrap();
            for form in [&in_url, &in_json[1..in_json.len() - 1]] {
                let excerpt = knowing(&[&secret]).excerpt(&format!("«{form}»"));
                prop_assert_eq!(excerpt.replace(BLANK, ""), "«»");
            }
        }

        #[test]
        fn a_text_without_secrets_is_left_alone(text in r"(%|\\|&|#|;|u|[0-9a-fA-F]|灯| ){0,40}") {
            prop_assert_eq!(knowing(&["zz-top"]).redact(&text), text.as_str());
        }
    }
}
