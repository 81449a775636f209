//! Configuration files, and places in them.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The text of one file.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    /// Where the file's relative paths start.
    pub folder: PathBuf,
    pub text: String,
    /// For a plugin, the `[[plugin]]` table that brought it in.
    pub used_at: Option<Place>,
}

impl Source {
    /// The line that `offset` is in, without its line break.
    pub fn line_at(&self, offset: usize) -> Range<usize> {
        let (before, after) = self.text.split_at(offset);
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        start..offset + after.find('\n').unwrap_or(after.len())
    }
}

/// A stretch of a file.
#[derive(Clone, Debug)]
pub struct Place {
    pub source: Arc<Source>,
    pub span: Range<usize>,
}

impl Place {
    /// Makes a path that is written here independent of the working folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.source.folder.join(path)
    }

    /// The `use` lines that brought this file in, the nearest first.
    pub fn users(&self) -> impl Iterator<Item = &Place> {
        std::iter::successors(self.source.used_at.as_ref(), |place| {
            place.source.used_at.as_ref()
        })
    }

    /// The whole lines that a report quotes for this place.
    pub(super) fn lines(&self) -> Range<usize> {
        // The end of the file is shown on its last line.
        let last = self.source.text.trim_end_matches('\n').len();
        let first_line = self.source.line_at(self.span.start.min(last));
        first_line.start..self.source.line_at(self.span.end).end
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = &self.source.text[..self.span.start];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        write!(f, "{}:{line}:{column}", self.source.name)
    }
}
