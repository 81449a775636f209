//! State that outlives the process. A power cut leaves the old version of a file or the new one.
//!
//! Each file is `{"version": 1, "data": …}`. These calls block: keep them off the event loop.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::system::Lock;

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u64,
    data: T,
}

#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    troubles: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Store {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            troubles: Arc::default(),
        }
    }

    /// What `status` should say about the stored files.
    pub fn troubles(&self) -> Vec<String> {
        self.troubles.locked().values().cloned().collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// `None` if nothing is stored. A damaged file is kept aside and reported, and then counts as nothing.
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        let path = self.path(name);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other.inspect_err(|error| {
                self.report(name, format!("cannot read {}: {error}", path.display()))
            })?,
        };
        let cause = match serde_json::from_slice::<Stored<Value>>(&bytes) {
            Ok(stored) if stored.version != FORMAT_VERSION => {
                format!("has the unknown format version {}", stored.version)
            }
            Ok(stored) => match serde_json::from_value(stored.data) {
                Ok(data) => return Ok(Some(data)),
                Err(_) => "is damaged".to_owned(),
            },
            Err(_) => "is damaged".to_owned(),
        };
        let aside = (1..)
            .map(|n| path.with_extension(format!("json.damaged-{n}")))
            .find(|aside| !aside.exists());
        let aside = aside.ok_or(io::ErrorKind::AlreadyExists)?;
        let moved = fs::rename(&path, &aside);
        let fate = match &moved {
            Ok(()) => format!("was kept as {}", aside.display()),
            Err(error) => format!("cannot be moved aside: {error}"),
        };
        self.report(
            &format!("{name} damaged"),
            format!("{} {cause}, and {fate}", path.display()),
        );
        moved.map(|()| None)
    }

    /// Returns once the data is on the disk.
    pub fn save(&self, name: &str, data: &impl Serialize) -> io::Result<()> {
        let path = self.path(name);
        let saved = self.replace(
            &path,
            &serde_json::to_vec(&Stored {
                version: FORMAT_VERSION,
                data,
            })?,
        );
        match &saved {
            Ok(()) => drop(self.troubles.locked().remove(name)),
            Err(error) => self.report(name, format!("cannot write {}: {error}", path.display())),
        }
        saved
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        let folder = File::open(&self.folder)?;
        // The draft has a fixed name, so that kills leave no litter. The lock keeps two writers apart.
        folder.lock()?;
        // Unchanged data costs the SD card nothing.
        if fs::read(path).is_ok_and(|present| present == bytes) {
            return Ok(());
        }
        let draft = path.with_extension("json.new");
        let _ = fs::remove_file(&draft);
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        // After `sudo speakerd call` the service must still be able to read its own state.
        if rustix::process::geteuid().is_root() {
            let owner = folder.metadata()?;
            std::os::unix::fs::fchown(&file, Some(owner.uid()), Some(owner.gid()))?;
        }
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        folder.sync_all()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    fn report(&self, key: &str, trouble: String) {
        if self
            .troubles
            .locked()
            .insert(key.to_owned(), trouble.clone())
            .as_ref()
            != Some(&trouble)
        {
            log::error!("{trouble}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_value_is_read_back_and_carries_the_format_version() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(&folder.path().join("state"));
        assert_eq!(store.load::<u8>("level").unwrap(), None);
        store.save("level", &7).unwrap();
        assert_eq!(store.load::<u8>("level").unwrap(), Some(7));
        assert_eq!(
            fs::read_to_string(store.path("level")).unwrap(),
            r#"{"version":1,"data":7}"#
        );
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_kept_aside_and_reported() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path());
        let contents = [
            r#"{"version":1,"da"#,
            r#"{"version":2,"data":7}"#,
            r#"{"version":1,"data":"x"}"#,
        ];
        for (index, content) in contents.iter().enumerate() {
            fs::write(store.path("level"), content).unwrap();
            assert_eq!(store.load::<u8>("level").unwrap(), None);
            store.save("level", &1).unwrap();
            let aside = format!("level.json.damaged-{}", index + 1);
            assert_eq!(
                &fs::read_to_string(folder.path().join(&aside)).unwrap(),
                content
            );
            assert!(store.troubles()[0].contains(&aside));
        }
    }
}
