//! Finds the configuration's files and reads them as people save them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{Node, Place, Problem, Problems, Source};
use crate::system::read_at_most;

const MAX_FILE_BYTES: usize = 4 << 20;

/// The main file, then each `tools.d/*.toml` beside it in name order. A file that cannot be used is `None`.
pub fn read_all(main: &Path, problems: &Problems) -> Vec<Option<Node>> {
    let folder = main.with_file_name("tools.d");
    let extra = toml_files(&folder).unwrap_or_else(|error| {
        if error.kind() != io::ErrorKind::NotFound {
            problems.add(Problem::nowhere(format!(
                "cannot list {}: {error}",
                folder.display()
            )));
        }
        Vec::new()
    });
    std::iter::once(main)
        .chain(extra.iter().map(PathBuf::as_path))
        .map(|path| read_file(path, None, problems))
        .collect()
}

/// In name order. Leftovers such as `a.toml~`, `a.toml.dpkg-old` and `.#a.toml` are skipped.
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

pub fn read_file(path: &Path, used_at: Option<&Place>, problems: &Problems) -> Option<Node> {
    let name = path.display().to_string();
    match read_text(path, &name) {
        Ok(text) => {
            let folder = std::path::absolute(path).ok()?.parent()?.to_owned();
            Node::parse(
                Source {
                    name,
                    folder,
                    text,
                    used_at: used_at.cloned(),
                },
                problems,
            )
        }
        Err(message) => {
            problems.add(match used_at {
                Some(place) => Problem::error(place, message),
                None => Problem::nowhere(message),
            });
            None
        }
    }
}

fn read_text(path: &Path, name: &str) -> Result<String, String> {
    let bytes = read_at_most(path, MAX_FILE_BYTES)
        .map_err(|error| format!("cannot read {name}: {error}"))?;
    let bytes =
        bytes.ok_or_else(|| format!("{name}:1:1: the file is larger than the limit of 4 MiB"))?;
    let not_utf8 = |valid: &[u8]| {
        let mut lines = valid.split(|&byte| byte == b'\n');
        let (line, column) = (
            lines.clone().count(),
            lines.next_back().map_or(0, <[u8]>::len) + 1,
        );
        format!(
            "{name}:{line}:{column}: the file is not UTF-8; save it again as UTF-8, not as GBK, ANSI or UTF-16"
        )
    };
    let text = str::from_utf8(&bytes).map_err(|error| not_utf8(&bytes[..error.valid_up_to()]))?;
    // UTF-16 without a BOM passes for UTF-8, with a NUL beside each letter.
    if let Some(nul) = text.find('\0') {
        return Err(not_utf8(&bytes[..nul]));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
