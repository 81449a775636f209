//! Tokens and keys: where they come from, and keeping them out of every message.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError, RwLock};
use std::{env, fmt, fs};

use url::Url;

use super::{Field, FromField, Problem};
use crate::system::{Blocking, Lock, read_at_most};

const MAX_SECRET_BYTES: usize = 64 << 10;

/// Where a secret is kept. It is read at each use, so `check` needs none and a replaced file takes effect.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    Text(String),
    File(PathBuf),
    Environment(String),
    /// A name given to systemd's `LoadCredential=`.
    Credential(String),
}

impl Secret {
    /// Reads a small file at most. The error is safe to show.
    pub fn read(&self) -> Result<String, String> {
        let text = match self {
            Self::Text(text) => text.clone(),
            Self::File(path) => read_file(path)?,
            Self::Environment(name) => {
                env::var(name).map_err(|_| format!("the variable {name} is not set"))?
            }
            Self::Credential(name) => {
                let folder = env::var_os("CREDENTIALS_DIRECTORY").ok_or_else(|| {
                    format!("the credential {name} needs LoadCredential= in the systemd unit")
                })?;
                read_file(&Path::new(&folder).join(name))?
            }
        };
        let secret = text.trim_start_matches('\u{feff}').trim();
        if secret.chars().any(char::is_control) {
            return Err(format!(
                "{self:?} has a line break or a control character inside"
            ));
        }
        conceal(secret);
        Ok(secret.to_owned())
    }

    /// [`Secret::read`], away from the event loop. A file that never answers costs one thread, across reloads too.
    pub async fn fetch(&self) -> Result<String, String> {
        static READERS: Mutex<BTreeMap<Secret, Blocking<Secret>>> = Mutex::new(BTreeMap::new());
        if matches!(self, Self::Text(_) | Self::Environment(_)) {
            return self.read();
        }
        let reader = READERS
            .locked()
            .entry(self.clone())
            .or_insert_with(|| Blocking::new(self.clone()))
            .clone();
        reader
            .run(|secret| secret.read())
            .await
            .map_err(|error| format!("cannot read {self:?}: {error}"))?
    }
}

fn read_file(path: &Path) -> Result<String, String> {
    match read_at_most(path, MAX_SECRET_BYTES) {
        Ok(Some(bytes)) => String::from_utf8(bytes)
            .map_err(|_| format!("the secret in {} is not UTF-8", path.display())),
        Ok(None) => Err(format!("{} is over the limit of 64 KiB", path.display())),
        Err(error) => Err(format!(
            "cannot read the secret in {}: {error}",
            path.display()
        )),
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(_) => f.write_str("the secret in the configuration"),
            Self::File(path) => write!(f, "the secret in {}", path.display()),
            Self::Environment(name) => write!(f, "the secret in ${name}"),
            Self::Credential(name) => write!(f, "the credential {name}"),
        }
    }
}

impl FromField for Secret {
    fn from_field(field: Field<'_>) -> Option<Self> {
        let secret = if let Some(text) = field.node.as_str() {
            Self::Text(text.to_owned())
        } else {
            let table = field.table(&["file", "env", "credential"])?;
            let sources = (table.get("file"), table.get("env"), table.get("credential"));
            match sources {
                (Some(path), None, None) => Self::File(path),
                (None, Some(name), None) => Self::Environment(name),
                (None, None, Some(name)) => Self::Credential(name),
                _ => {
                    return field
                        .expected("a text, or a table with one of `file`, `env` and `credential`");
                }
            }
        };
        let holder = match &secret {
            Self::File(path) => Some(path.as_path()),
            Self::Text(_) if names_secret(field.key) => Some(Path::new(&field.place().source.name)),
            _ => None,
        };
        if let Some(path) = holder.filter(|path| {
            fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o4 != 0)
        }) {
            let message = format!(
                "`{}` is in {}, which is world-readable",
                field.key,
                path.display()
            );
            field.problems.add(
                Problem::warning(field.place(), message)
                    .help("keep it in a file with mode 0640 or 0600"),
            );
        }
        Some(secret)
    }
}

/// Whether a key or a header is, by its name, one that holds a secret.
pub fn names_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    ["tok", "secret", "key", "pass", "auth", "cookie", "endpoint"]
        .iter()
        .any(|word| key.contains(word))
}

/// Whether a line of TOML looks like it holds a secret, even under a misspelt key or with broken quotes.
pub(super) fn may_hold_secret(line: &str) -> bool {
    static SECRET: LazyLock<Option<regex_lite::Regex>> = LazyLock::new(|| {
        let assigned = r#"(to[a-z]?k[a-z]*|secr\w*|[\w-]key|pass\w*|auth\w*|cookie|endpoint)["']?\s*(=|＝|:)\s*[^\s{]"#;
        regex_lite::Regex::new(&format!(r"(?i){assigned}|bearer\s|://[^/\s]*@")).ok()
    });
    SECRET.as_ref().is_none_or(|pattern| pattern.is_match(line))
}

/// Secrets in use, most recent last. A peer may echo one in an error, which we would otherwise repeat.
static CONCEALED: RwLock<VecDeque<String>> = RwLock::new(VecDeque::new());

/// Makes [`redact`] hide `secret` from now on.
pub fn conceal(secret: &str) {
    // A shorter one would blank out ordinary words.
    const SHORTEST: usize = 6;
    const REMEMBERED: usize = 256;
    if secret.len() >= SHORTEST {
        let mut concealed = CONCEALED.write().unwrap_or_else(PoisonError::into_inner);
        // It may come back as PHP writes it in JSON, or as part of a URL.
        let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        for form in [secret.to_owned(), secret.replace('/', "\\/"), in_url] {
            concealed.retain(|known| *known != form);
            concealed.push_back(form);
        }
        let excess = concealed.len().saturating_sub(REMEMBERED);
        concealed.drain(..excess);
    }
}

/// Conceals what may be a key in a URL's query: a token, or any value that is longer than a setting would be.
pub fn conceal_query(url: &Url) {
    const LONGEST_SETTING: usize = 15;
    for pair in url.query().unwrap_or_default().split('&') {
        let as_written = pair.split_once('=').map_or("", |(_, value)| value);
        for (name, value) in url::form_urlencoded::parse(pair.as_bytes()) {
            if name.to_lowercase().contains("token") || value.len() > LONGEST_SETTING {
                conceal(as_written);
                conceal(&value);
            }
        }
    }
}

pub fn redact(text: &str) -> Cow<'_, str> {
    let concealed = CONCEALED.read().unwrap_or_else(PoisonError::into_inner);
    concealed.iter().fold(Cow::Borrowed(text), |text, secret| {
        if text.contains(secret.as_str()) {
            text.replace(secret.as_str(), "[secret]").into()
        } else {
            text
        }
    })
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_file_that_never_answers_is_not_read_twice_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("token");
        rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, rustix::fs::Mode::RWXU).unwrap();
        assert!(Secret::File(fifo.clone()).fetch().now_or_never().is_none());
        let second = Secret::File(fifo.clone()).fetch().await;
        fs::write(&fifo, "late").unwrap();
        assert!(
            second
                .unwrap_err()
                .ends_with("token: an earlier operation has not returned")
        );
    }

    #[test]
    fn a_secret_is_recognised_under_a_misspelt_key_and_when_it_comes_back_escaped() {
        for line in [
            "accessKey=\"a\"",
            "headers.apikey = a",
            "headers.X-Auth = a",
            "headers = { Cookie = \"a\" }",
        ] {
            assert!(may_hold_secret(line), "{line}");
        }
        assert!(!may_hold_secret("key = \"KEY_MUTE\""));
        conceal("abc/def+1");
        assert_eq!(
            redact(r"abc/def+1 abc\/def+1 abc%2Fdef%2B1"),
            "[secret] [secret] [secret]"
        );
    }
}
