//! Writes what `init` made, whole or not at all, and loses nothing that was there.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use crate::cli::{Failure, Outcome};
use crate::config::{Locations, Problems};
use crate::daemon::Configuration;
use crate::system::service_account;

const AS_PACKAGED: &str = include_str!("../../../etc/speakerd/speakerd.toml");

/// Whether a configuration is there that somebody made. The package's own, untouched, is not.
pub fn holds_work(config: &Path) -> bool {
    config.symlink_metadata().is_ok()
        && !fs::read(config).is_ok_and(|text| text == AS_PACKAGED.as_bytes())
}

pub fn refusal(path: &Path) -> Failure {
    Failure::Message(format!(
        "{} exists, so nothing was written; --force replaces it and keeps a copy",
        path.display()
    ))
}

/// Loads the text in a folder of its own, with the plugins that are beside `config`.
pub fn check(config: &Path, text: &str) -> Outcome {
    let folder = tempfile::tempdir()?;
    let draft = folder.path().join("speakerd.toml");
    fs::write(&draft, text)?;
    std::os::unix::fs::symlink(
        std::path::absolute(config.with_file_name("plugins"))?,
        folder.path().join("plugins"),
    )?;
    let problems = Problems::default();
    if Configuration::load(&Locations::of(&draft), true, &problems).is_some() {
        return Ok(());
    }
    let report = problems
        .to_string()
        .replace(&*draft.to_string_lossy(), &config.to_string_lossy());
    Err(Failure::Configuration(format!(
        "{report}\n\nNothing was written."
    )))
}

pub struct NewFile {
    pub path: PathBuf,
    text: String,
    is_secret: bool,
}

impl NewFile {
    pub fn plain(path: PathBuf, text: String) -> Self {
        Self {
            path,
            text,
            is_secret: false,
        }
    }

    pub fn secret(path: PathBuf, secret: &str) -> Self {
        Self {
            path,
            text: format!("{secret}\n"),
            is_secret: true,
        }
    }

    pub fn replaces_something(&self) -> bool {
        self.path.symlink_metadata().is_ok()
            && !fs::read(&self.path).is_ok_and(|text| text == self.text.as_bytes())
    }

    /// Returns what to tell the user.
    pub fn write(&self) -> Outcome<String> {
        let path = self.path.display();
        match self.replace() {
            Ok(None) => Ok(format!("Wrote {path}.")),
            Ok(Some(copy)) => Ok(format!(
                "Wrote {path}. The old one is now {}.",
                copy.display()
            )),
            Err(error) => {
                let advice = if error.kind() == io::ErrorKind::PermissionDenied {
                    "; use sudo, or --config"
                } else {
                    ""
                };
                Err(Failure::Message(format!(
                    "cannot write {path}: {error}{advice}"
                )))
            }
        }
    }

    fn replace(&self) -> io::Result<Option<PathBuf>> {
        let folder = std::path::absolute(&self.path)?.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        // Root's secret must be readable by the service, and by nobody else.
        let service =
            service_account().filter(|_| self.is_secret && rustix::process::geteuid().is_root());
        fchown(draft.as_file(), None, service.map(|service| service.gid))?;
        let mode = match (self.is_secret, service) {
            (false, _) => 0o644,
            (true, Some(_)) => 0o640,
            (true, None) => 0o600,
        };
        draft
            .as_file()
            .set_permissions(Permissions::from_mode(mode))?;
        draft.write_all(self.text.as_bytes())?;
        draft.as_file().sync_all()?;
        let copy = self
            .replaces_something()
            .then(|| self.keep_copy())
            .transpose()?;
        draft.persist(&self.path)?;
        fs::File::open(&folder)?.sync_all()?;
        Ok(copy)
    }

    /// A link keeps the old file's owner and mode, and never replaces an earlier copy.
    fn keep_copy(&self) -> io::Result<PathBuf> {
        let mut copies = (1..).map(|n| {
            self.path.with_added_extension(if n == 1 {
                "bak".into()
            } else {
                format!("bak{n}")
            })
        });
        let copy = copies
            .find(|copy| copy.symlink_metadata().is_err())
            .ok_or(io::ErrorKind::AlreadyExists)?;
        fs::hard_link(&self.path, &copy).or_else(|_| fs::copy(&self.path, &copy).map(drop))?;
        Ok(copy)
    }
}
