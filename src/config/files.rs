//! Finds the configuration's files and reads them as people save them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{Node, Place, Problem, Problems, Source};
use crate::system::read_at_most;

const MAX_FILE_BYTES: usize = 4 << 20;

/// Why a file cannot be read as text. The first field of each is the file's name.
#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("cannot read {0}: {1}")]
    Io(String, io::Error),
    #[error("{0}:1:1: the file is larger than the limit of 4 MiB")]
    TooLarge(String),
    #[error(
        "{name}:{line}:{column}: the file is not UTF-8; \
         save it again as UTF-8, not as GBK, ANSI or UTF-16"
    )]
    NotUtf8 {
        name: String,
        line: usize,
        column: usize,
    },
}

impl ReadError {
    /// The error for a file that is UTF-8 only as far as `valid`.
    fn not_utf8(name: &str, valid: &[u8]) -> Self {
        let mut lines = valid.split(|&byte| byte == b'\n');
        let last_line = lines.next_back().unwrap_or_default();
        Self::NotUtf8 {
            name: name.to_owned(),
            line: lines.count() + 1,
            column: last_line.len() + 1,
        }
    }
}

/// Reads the main file, and then each `tools.d/*.toml` beside it in name order.
///
/// A file that cannot be used is reported, and is `None` in the list.
pub fn read_all(main: &Path, problems: &Problems) -> Vec<Option<Node>> {
    let folder = main.with_file_name("tools.d");
    let mut paths = vec![main.to_owned()];
    match toml_files(&folder) {
        Ok(more) => paths.extend(more),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => {
            let message = format!("cannot list {}: {error}", folder.display());
            problems.add(Problem::nowhere(message));
        }
    }

    paths
        .iter()
        .map(|path| read_file(path, None, problems))
        .collect()
}

/// The TOML files of a folder, in name order.
///
/// Leftovers such as `a.toml~`, `a.toml.dpkg-old` and `.#a.toml` are skipped.
pub fn toml_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.ends_with(".toml") && !name.starts_with(['.', '#', '~']) {
            paths.push(entry.path());
        }
    }

    paths.sort();
    Ok(paths)
}

/// Reads and parses one file. For a plugin, `used_at` is the `use` that brings it in.
pub fn read_file(path: &Path, used_at: Option<&Place>, problems: &Problems) -> Option<Node> {
    let name = path.display().to_string();
    let text = match read_text(path, &name) {
        Ok(text) => text,
        Err(error) => {
            problems.add(match used_at {
                Some(place) => Problem::error(place, error.to_string()),
                None => Problem::nowhere(error.to_string()),
            });
            return None;
        }
    };

    let source = Source {
        name,
        folder: std::path::absolute(path).ok()?.parent()?.to_owned(),
        text,
        used_at: used_at.cloned(),
    };
    Node::parse(source, problems)
}

/// The text of a UTF-8 file, without a byte order mark and with Unix line breaks.
fn read_text(path: &Path, name: &str) -> Result<String, ReadError> {
    let bytes = read_at_most(path, MAX_FILE_BYTES)
        .map_err(|error| ReadError::Io(name.to_owned(), error))?
        .ok_or_else(|| ReadError::TooLarge(name.to_owned()))?;
    let text = str::from_utf8(&bytes)
        .map_err(|error| ReadError::not_utf8(name, &bytes[..error.valid_up_to()]))?;

    // UTF-16 without a byte order mark passes for UTF-8, with a NUL beside each letter.
    if let Some(nul) = text.find('\0') {
        return Err(ReadError::not_utf8(name, &bytes[..nul]));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
