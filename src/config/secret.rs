//! Where a secret is kept, and reading it from there.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fmt, fs, io};

use super::redaction::{
    conceal_configured, conceal_value_of, names_secret, secrets_in_parameter, secrets_in_path,
};
use super::{Data, Field, FromField, Key, Node, Problem, Problems, Type, keys};
use crate::system::{Blocking, BlockingError, Lock, read_at_most};

const MAX_SECRET_BYTES: usize = 64 << 10;

keys! {
    const KEYS;
    /// A file that holds the secret.
    FILE = Key::new("file", Type::Text);
    /// An environment variable that holds the secret.
    ENV = Key::new("env", Type::Text);
    /// A name given to systemd's `LoadCredential=`.
    CREDENTIAL = Key::new("credential", Type::Text);
}

/// Where a secret is kept.
///
/// It is read at each use, so that `check` works without it and a replaced file takes effect.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secret {
    Text(String),
    File(PathBuf),
    Environment(String),
    /// A name given to systemd's `LoadCredential=`.
    Credential(String),
}

/// Why a secret cannot be read. Its message is safe to show.
#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("the variable {0} is not set")]
    VariableNotSet(String),
    #[error("the credential {0} needs LoadCredential= in the systemd unit")]
    CredentialNotLoaded(String),
    #[error("cannot read the secret in {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{} is over the limit of 64 KiB", .0.display())]
    TooLarge(PathBuf),
    #[error("the secret in {} is not UTF-8", .0.display())]
    NotUtf8(PathBuf),
    #[error("{0:?} has a line break or a control character inside")]
    ControlCharacter(Secret),
    #[error("cannot read {0:?}: {1}")]
    Blocked(Secret, BlockingError),
}

impl Secret {
    /// The keys of the table that says where a secret is kept.
    pub const KEYS: &[Key] = KEYS;

    /// Reads the secret, and keeps it out of messages from then on. This may block on a file.
    pub fn read(&self) -> Result<String, SecretError> {
        let text = match self {
            Self::Text(text) => text.clone(),
            Self::File(path) => read_file(path)?,
            Self::Environment(name) => {
                env::var(name).map_err(|_| SecretError::VariableNotSet(name.clone()))?
            }
            Self::Credential(name) => {
                let folder = env::var_os("CREDENTIALS_DIRECTORY")
                    .ok_or_else(|| SecretError::CredentialNotLoaded(name.clone()))?;
                read_file(&Path::new(&folder).join(name))?
            }
        };

        let secret = text.trim_start_matches('\u{feff}').trim();
        if secret.chars().any(char::is_control) {
            return Err(SecretError::ControlCharacter(self.clone()));
        }
        match self {
            Self::Text(_) => conceal_configured(secret),
            source => conceal_value_of(&format!("{source:?}"), secret),
        }
        Ok(secret.to_owned())
    }

    /// Does [`Secret::read`] away from the event loop.
    ///
    /// A file that never answers costs one thread, across reloads too.
    pub async fn fetch(&self) -> Result<String, SecretError> {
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
            .map_err(|error| SecretError::Blocked(self.clone(), error))?
    }

    /// Keeps a written-out header or query parameter out of messages, if it looks like a secret.
    pub fn conceal_parameter(name: &str, value: &str) {
        for secret in secrets_in_parameter(name, value) {
            conceal_configured(&secret);
        }
    }

    /// Keeps what looks like a secret in a written-out path and query out of messages.
    pub fn conceal_path(path_and_query: &str) {
        for secret in secrets_in_path(path_and_query) {
            conceal_configured(&secret);
        }
    }
}

fn read_file(path: &Path) -> Result<String, SecretError> {
    let bytes = read_at_most(path, MAX_SECRET_BYTES)
        .map_err(|error| SecretError::Unreadable(path.into(), error))?
        .ok_or_else(|| SecretError::TooLarge(path.into()))?;
    String::from_utf8(bytes).map_err(|_| SecretError::NotUtf8(path.into()))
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
        hide_values(field.node, field.problems);
        let secret = match field.node.as_str() {
            Some(text) => {
                conceal_configured(text.trim());
                Self::Text(text.to_owned())
            }
            None => read_source(field)?,
        };

        match &secret {
            Self::File(path) => warn_if_world_readable(field, path),
            Self::Text(_) if names_secret(field.key) => {
                warn_if_world_readable(field, Path::new(&field.place().source.name));
            }
            _ => {}
        }
        Some(secret)
    }
}

fn read_source(field: Field<'_>) -> Option<Secret> {
    const EXPECTED: &str = "a text, or a table with one of `file`, `env` and `credential`";

    if !matches!(field.node.data, Data::Table(_)) {
        return field.expected(EXPECTED);
    }
    let table = field.table(KEYS)?;
    match (table.get(FILE), table.get(ENV), table.get(CREDENTIAL)) {
        (Some(path), None, None) => Some(Secret::File(path)),
        (None, Some(name), None) => Some(Secret::Environment(name)),
        (None, None, Some(name)) => Some(Secret::Credential(name)),
        _ => field.expected(EXPECTED),
    }
}

/// Keeps the lines of whatever stands in a secret's place out of the report of mistakes.
///
/// A value of the wrong type or shape is still likely to be the secret.
fn hide_values(node: &Node, problems: &Problems) {
    let Data::Table(entries) = &node.data else {
        return problems.hide(&node.place);
    };
    for entry in entries {
        if !KEYS.iter().any(|key| key.name == entry.key) {
            hide_values(&entry.node, problems);
        }
    }
}

fn warn_if_world_readable(field: Field<'_>, path: &Path) {
    if fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o4 != 0) {
        let path = path.display();
        let message = format!("`{}` is in {path}, which is world-readable", field.key);
        let problem = Problem::warning(field.place(), message);
        field
            .problems
            .add(problem.help("keep it in a file with mode 0640 or 0600"));
    }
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
        fs::write(&fifo, "written-late").unwrap();

        assert!(matches!(
            second,
            Err(SecretError::Blocked(_, BlockingError::Stuck))
        ));
    }
}
