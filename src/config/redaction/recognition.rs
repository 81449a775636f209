//! Tells which parts of a URL or a header are likely to be secret, by their names and their looks.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::{Position, Url, form_urlencoded};

use crate::system::net::Credentials;

/// A query's value that is longer than this is taken for a key, whatever its name.
const LONGEST_SETTING: usize = 15;

/// A shorter piece of a value is too likely to be an ordinary word or number.
const SHORTEST_PIECE: usize = 6;

/// Whether the name of a key, a header or a query parameter says that it holds a secret.
pub fn names_secret(name: &str) -> bool {
    const PARTS: &[&str] = &[
        "tok",
        "secret",
        "key",
        "pass",
        "pwd",
        "auth",
        "cookie",
        "endpoint",
        "signature",
        "credential",
    ];
    const WHOLE_NAMES: &[&str] = &["pw", "psk", "sig", "sign", "ak", "sk", "jwt", "appid"];
    const HARMLESS: &[&str] = &["keyword", "keywords", "keycode", "author", "bypass"];

    let name = name.to_lowercase();
    let has_part = PARTS.iter().any(|part| name.contains(part));
    (has_part && !HARMLESS.contains(&name.as_str())) || WHOLE_NAMES.contains(&name.as_str())
}

/// Whether a text is a UUID, or has a long run of letters and digits, as no word does.
pub fn looks_generated(text: &str) -> bool {
    if uuid::Uuid::try_parse(text).is_ok() {
        return true;
    }

    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        run.len() > LONGEST_SETTING
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    })
}

/// A secret, and the pieces of it that a peer may repeat on their own.
pub fn with_pieces(secret: &str) -> Vec<String> {
    let mut pieces = vec![secret.to_owned()];
    if let Some(url) = Url::parse(secret).ok().filter(Url::has_host) {
        pieces.extend(secrets_in_url(&url));
    } else if let [scheme, credential] = secret.split(' ').collect::<Vec<_>>()[..] {
        pieces.extend(secrets_in_authorization(scheme, credential));
    }

    // The values of a list such as `sid=123abc; theme=dark`.
    let pairs = secret.split([';', ',', ' ']);
    let values = pairs.filter_map(|pair| Some(pair.split_once('=')?.1.trim_matches('"')));
    let long_values = values.filter(|value| value.len() >= SHORTEST_PIECE);
    pieces.extend(long_values.map(str::to_owned));

    // Many servers read the bytes of a header as Latin-1.
    if !secret.is_ascii() {
        pieces.push(secret.bytes().map(char::from).collect());
    }
    pieces
}

/// The credential of a value such as `Bearer abc`, and the password inside a `Basic` one.
fn secrets_in_authorization(scheme: &str, credential: &str) -> Vec<String> {
    let mut secrets = vec![credential.to_owned()];
    if scheme.eq_ignore_ascii_case("basic")
        && let Ok(decoded) = BASE64_STANDARD.decode(credential)
        && let Some((_, password)) = String::from_utf8_lossy(&decoded).split_once(':')
    {
        secrets.push(password.to_owned());
    }
    secrets
}

/// The password, or the user name if it stands alone, and the form that a header gives them.
pub fn secrets_in_credentials(credentials: &Credentials) -> [String; 2] {
    let secret = if credentials.password.is_empty() {
        &credentials.user
    } else {
        &credentials.password
    };
    let secret = String::from_utf8_lossy(secret).into_owned();
    [secret, credentials.to_base64()]
}

/// What may be secret in a URL's user information, path and query.
pub fn secrets_in_url(url: &Url) -> Vec<String> {
    let mut secrets = secrets_in_path(&url[Position::BeforePath..Position::AfterQuery]);
    if let Some(credentials) = Credentials::of(url) {
        secrets.extend(secrets_in_credentials(&credentials));
    }
    secrets
}

/// What may be secret in a path and the query after it.
pub fn secrets_in_path(path_and_query: &str) -> Vec<String> {
    let (path, query) = path_and_query
        .split_once('?')
        .unwrap_or((path_and_query, ""));

    // Web hooks and bots have their key in the path.
    let generated = path.split('/').filter(|segment| looks_generated(segment));
    let mut secrets: Vec<String> = generated.map(decode).collect();

    for pair in query.split('&') {
        let (name, written) = pair.split_once('=').unwrap_or(("", pair));
        if names_secret(name) || written.len() > LONGEST_SETTING {
            secrets.extend(secrets_by_name(name, written));
            secrets.extend(secrets_by_name(name, &decode(written)));
        } else if written.len() >= SHORTEST_PIECE && written.contains(|c: char| c.is_ascii_digit())
        {
            // It may as well be a device's id, which other messages should still show.
            let decoded = form_urlencoded::parse(pair.as_bytes());
            secrets.extend(decoded.map(|(name, value)| format!("{name}={value}")));
        }
    }
    secrets
}

/// What may be secret in one header or query parameter.
pub fn secrets_in_parameter(name: &str, value: &str) -> Vec<String> {
    if names_secret(name) || looks_generated(value) {
        secrets_by_name(name, value)
    } else {
        Vec::new()
    }
}

/// The value of a parameter that counts as secret.
///
/// `key=power` may name a remote control's button, so a word under `key` is hidden only there.
fn secrets_by_name(name: &str, value: &str) -> Vec<String> {
    let is_word = value.len() <= LONGEST_SETTING && value.bytes().all(|b| b.is_ascii_lowercase());
    if name == "key" && is_word && !value.is_empty() {
        vec![format!("{name}={value}")]
    } else {
        vec![value.to_owned()]
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found_in(url: &str) -> Vec<String> {
        secrets_in_url(&url.parse().unwrap())
    }

    #[test]
    fn a_key_is_found_in_every_part_of_a_url() {
        for (url, secret) in [
            ("http://hub/?apiKey=k1", "k1"),
            ("http://hub/?a=1&pwd=x%2Fy", "x/y"),
            (
                "http://hub/?whatever=a-very-long-opaque-value",
                "a-very-long-opaque-value",
            ),
            ("http://hub/?k=abc123", "k=abc123"),
            (
                "http://hub/hook/0123456789abcdef01/send",
                "0123456789abcdef01",
            ),
            ("wss://me:p%40ss@hub/", "p@ss"),
            ("http://hub/?credential=hush", "hush"),
            (
                "http://hub/6f1d2c3a-9b7e-4c1d-8a2f-0e5b7c9d1a34",
                "6f1d2c3a-9b7e-4c1d-8a2f-0e5b7c9d1a34",
            ),
        ] {
            assert!(found_in(url).contains(&secret.to_owned()), "{url}");
        }
    }

    #[test]
    fn ordinary_settings_in_a_url_are_not_secret() {
        let url = "https://hub/api/living-room-ceiling-light?units=metric&v=2&keyword=jazz";
        assert_eq!(found_in(url), [""; 0]);
    }

    #[test]
    fn the_pieces_of_a_header_are_secret_too() {
        for (value, piece) in [
            ("Bearer abc", "abc"),
            ("Basic bWU6aHVzaA==", "hush"),
            ("theme=dark; sid=a1b2c3d4", "a1b2c3d4"),
        ] {
            assert!(with_pieces(value).contains(&piece.to_owned()), "{value}");
        }
    }
}
