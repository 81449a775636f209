//! Reads `/dev` and `/sys`, where a file that is missing is no error.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Entry {
    pub name: String,
    pub path: PathBuf,
}

/// A folder's entries in the order of their names, with 2 before 10.
pub fn entries(folder: impl AsRef<Path>) -> Vec<Entry> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        entries.push(Entry {
            name: entry.file_name().to_string_lossy().into_owned(),
            path: entry.path(),
        });
    }

    entries.sort_by(|a, b| a.name.len().cmp(&b.name.len()).then(a.name.cmp(&b.name)));
    entries
}

/// A file's trimmed text. `None` if it is empty or cannot be read.
pub fn read_text(path: impl AsRef<Path>) -> Option<String> {
    let content = fs::read_to_string(path).ok()?;
    let text = content.trim_end_matches('\0').trim();
    (!text.is_empty()).then(|| text.to_owned())
}
