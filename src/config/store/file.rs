//! One stored file: its format, and how it is replaced so that a power cut loses nothing.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

/// A file in the state folder, and the format version that this release writes there.
///
/// Each file has its own version. Raise it only together with code that reads the older ones.
#[derive(Clone, Debug, PartialEq)]
pub struct StateFile {
    pub name: String,
    pub version: u64,
}

impl StateFile {
    pub fn new(name: impl Into<String>, version: u64) -> Self {
        Self {
            name: name.into(),
            version,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    data: T,
}

/// What a file turned out to hold.
pub enum Content<T> {
    Data(T),
    /// A later release wrote it, with this format version.
    Newer(u64),
    Damaged,
}

impl StateFile {
    pub(super) fn encode(&self, data: &impl Serialize) -> io::Result<Vec<u8>> {
        let version = self.version;
        Ok(serde_json::to_vec(&Versioned { version, data })?)
    }

    pub(super) fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Content<T> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }

        match serde_json::from_slice(bytes) {
            Ok(Header { version }) if version > self.version => Content::Newer(version),
            Ok(Header { version }) if version == self.version => {
                match serde_json::from_slice::<Versioned<T>>(bytes) {
                    Ok(stored) => Content::Data(stored.data),
                    Err(_) => Content::Damaged,
                }
            }
            _ => Content::Damaged,
        }
    }

    /// The format version of `bytes`, if a later release wrote them.
    pub(super) fn newer_version(&self, bytes: &[u8]) -> Option<u64> {
        match self.decode::<IgnoredAny>(bytes) {
            Content::Newer(version) => Some(version),
            _ => None,
        }
    }
}

/// Replaces the file at `path`, and returns once the new content is on the disk.
pub fn replace(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let folder = File::open(folder)?;

    // The draft has a fixed name, so that kills leave no litter.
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

/// The first free name under which a damaged file can be kept.
pub fn damaged_name(path: &Path) -> PathBuf {
    let mut number = 1;
    loop {
        let name = path.with_extension(format!("json.damaged-{number}"));
        if !name.exists() {
            return name;
        }
        number += 1;
    }
}
