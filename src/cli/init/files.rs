//! Writes what `init` made, whole or not at all, and loses nothing that was there.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use crate::cli::{CliError, CliResult};
use crate::config::{Locations, Problems};
use crate::daemon::Configuration;
use crate::system::service_account;

const AS_PACKAGED: &str = include_str!("../../../etc/speakerd/speakerd.toml");

/// Whether a configuration is there that somebody made. The package's own, untouched, is not.
pub fn is_customised(config: &Path) -> bool {
    config.symlink_metadata().is_ok()
        && !fs::read(config).is_ok_and(|text| text == AS_PACKAGED.as_bytes())
}

pub fn refusal(path: &Path) -> CliError {
    CliError::Message(format!(
        "{} exists, so nothing was written; --force replaces it and keeps a copy",
        path.display()
    ))
}

/// Loads the text in a folder of its own, with the plugins that are beside `config`.
pub fn check(config: &Path, text: &str) -> CliResult {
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
    Err(CliError::Configuration(format!(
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

    /// Writes the file, and gives a sentence that tells the user so.
    pub fn write(&self) -> CliResult<String> {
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
                Err(CliError::Message(format!(
                    "cannot write {path}: {error}{advice}"
                )))
            }
        }
    }

    fn replace(&self) -> io::Result<Option<PathBuf>> {
        let folder = std::path::absolute(&self.path)?.with_file_name("");
        fs::create_dir_all(&folder)?;

        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        self.set_access(draft.as_file())?;
        draft.write_all(self.text.as_bytes())?;
        draft.as_file().sync_all()?;

        let mut copy = None;
        if self.replaces_something() {
            copy = Some(self.keep_copy()?);
        }
        draft.persist(&self.path)?;
        fs::File::open(&folder)?.sync_all()?;
        Ok(copy)
    }

    /// Makes a secret readable by the service, and by nobody else.
    fn set_access(&self, file: &fs::File) -> io::Result<()> {
        if !self.is_secret {
            return file.set_permissions(Permissions::from_mode(0o644));
        }

        match service_account() {
            Some(service) if rustix::process::geteuid().is_root() => {
                fchown(file, None, Some(service.gid))?;
                file.set_permissions(Permissions::from_mode(0o640))
            }
            _ => file.set_permissions(Permissions::from_mode(0o600)),
        }
    }

    /// Keeps the old file as `NAME.bak`, or `NAME.bak2` and so on where that is taken.
    fn keep_copy(&self) -> io::Result<PathBuf> {
        let mut copy = self.path.with_added_extension("bak");
        let mut number = 1;
        while copy.symlink_metadata().is_ok() {
            number += 1;
            copy = self.path.with_added_extension(format!("bak{number}"));
        }

        // A link keeps the old file's owner and mode, where the file system has links.
        if fs::hard_link(&self.path, &copy).is_err() {
            fs::copy(&self.path, &copy)?;
        }
        Ok(copy)
    }
}
