//! The document, the files that it refers to, and the references between them.
//!
//! Every file is read at the start. Each `$ref` is then rewritten to name its file from the
//! document's folder, so that following one needs no knowledge of where it stood.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::error::{FileError, Reason};
use super::syntax;
use crate::system::read_at_most;

const MAX_TOTAL_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 4000;
/// A longer chain of references is taken for a circle.
const MAX_HOPS: usize = 64;

pub struct Documents {
    root: Value,
    /// The other files, by their paths from the folder. A failure counts only where it is used.
    files: HashMap<String, Result<Value, Rc<FileError>>>,
}

impl Documents {
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let bytes = read_at_most(path, MAX_TOTAL_BYTES)?.ok_or(FileError::TooLarge)?;
        let mut root = syntax::parse(&bytes)?;

        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        let mut loader = Loader {
            root_path: folder.join(path.file_name().unwrap_or_default()),
            folder,
            wanted: VecDeque::new(),
            bytes_left: MAX_TOTAL_BYTES - bytes.len(),
        };
        loader.rewrite_references(&mut root, "");

        let files = loader.load_wanted();
        Ok(Self { root, files })
    }

    #[cfg(any(test, fuzzing))]
    pub fn parse(text: &str) -> Result<Self, FileError> {
        Ok(Self {
            root: syntax::parse(text.as_bytes())?,
            files: HashMap::new(),
        })
    }

    pub fn root(&self) -> &Value {
        &self.root
    }

    /// The value at the end of a chain of references, which is `value` itself if it is none.
    pub fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, Reason> {
        for _ in 0..MAX_HOPS {
            match value["$ref"].as_str() {
                Some(reference) => value = self.follow(reference)?,
                None => return Ok(value),
            }
        }
        Err(Reason::CircularReference)
    }

    /// The value that one reference names.
    pub fn follow(&self, reference: &str) -> Result<&Value, Reason> {
        let (file, pointer) = reference.rsplit_once('#').unwrap_or((reference, ""));
        let document = match self.files.get(file) {
            _ if file.is_empty() => &self.root,
            Some(Ok(document)) => document,
            Some(Err(error)) => {
                return Err(Reason::UnreadableReference(file.into(), error.clone()));
            }
            None => return Err(Reason::RemoteReference(without_credentials(reference))),
        };
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return Err(Reason::AnchorReference(reference.into()));
        }

        let target = document.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| Reason::MissingReference(reference.into()))
    }
}

/// A URL without the parts that may hold a secret.
fn without_credentials(reference: &str) -> String {
    let Ok(mut url) = Url::parse(reference) else {
        return reference.to_owned();
    };
    // Both fail only on a URL that cannot hold them.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.set_query(None);
    url.into()
}

struct Loader {
    folder: PathBuf,
    root_path: PathBuf,
    /// The files that references have named, and that may not have been read yet.
    wanted: VecDeque<String>,
    bytes_left: usize,
}

impl Loader {
    fn load_wanted(&mut self) -> HashMap<String, Result<Value, Rc<FileError>>> {
        let mut files = HashMap::new();
        while let Some(name) = self.wanted.pop_front() {
            if files.contains_key(&name) {
                continue;
            }
            let loaded = match files.len() {
                MAX_FILES.. => Err(FileError::PastTotalLimit),
                _ => self.load(&name),
            };
            if let Err(FileError::TooManyAliases) = loaded {
                self.bytes_left = 0;
            }
            files.insert(name, loaded.map_err(Rc::new));
        }
        files
    }

    /// Reads a file in or below the folder. A document from a stranger must not read any other.
    fn load(&mut self, name: &str) -> Result<Value, FileError> {
        let path = self.folder.join(name);
        if !path.starts_with(&self.folder) {
            return Err(FileError::OutsideFolder);
        }
        let path = path.canonicalize()?;
        if !path.starts_with(&self.folder) {
            return Err(FileError::OutsideFolder);
        }
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(FileError::NotAFile);
        }
        if metadata.len() > self.bytes_left as u64 {
            return Err(FileError::PastTotalLimit);
        }

        let bytes = read_at_most(&path, self.bytes_left)?.ok_or(FileError::PastTotalLimit)?;
        self.bytes_left -= bytes.len();
        let mut document = syntax::parse(&bytes)?;
        let repeated = expanded_size(&document).saturating_sub(bytes.len());
        self.bytes_left = self.bytes_left.saturating_sub(repeated);

        self.rewrite_references(&mut document, name);
        Ok(document)
    }

    /// Rewrites every reference in a part of the file `own_name`, and notes the files they name.
    fn rewrite_references(&mut self, value: &mut Value, own_name: &str) {
        if let Some(Value::String(reference)) = value.get_mut("$ref") {
            let (target, pointer) = reference.split_once('#').unwrap_or((reference, ""));
            if let Some(name) = self.file_named(target, own_name) {
                *reference = format!("{name}#{}", pointer.replace('#', "%23"));
                if !name.is_empty() && name != own_name {
                    self.wanted.push_back(name);
                }
            }
        }

        let children: Vec<&mut Value> = match value {
            Value::Object(members) => members.values_mut().collect(),
            Value::Array(items) => items.iter_mut().collect(),
            _ => return,
        };
        for child in children {
            self.rewrite_references(child, own_name);
        }
    }

    /// The name of the file that `target` means in the file `own_name`, unless it is remote.
    /// The document's own name is empty, and a file outside the folder has an absolute one.
    fn file_named(&self, target: &str, own_name: &str) -> Option<String> {
        if target.is_empty() {
            return Some(own_name.to_owned());
        }
        let own_path = match own_name {
            "" => self.root_path.clone(),
            _ => self.folder.join(own_name),
        };
        let url = Url::from_file_path(own_path).ok()?.join(target).ok()?;
        if url.scheme() != "file" {
            return None;
        }

        let path = url.to_file_path().ok()?;
        if path == self.root_path {
            return Some(String::new());
        }
        let name = path.strip_prefix(&self.folder).unwrap_or(&path);
        Some(name.to_string_lossy().into_owned())
    }
}

/// About how many bytes a value would take with no aliases.
fn expanded_size(value: &Value) -> usize {
    let member_size = |(key, value): (&String, &Value)| key.len() + expanded_size(value);
    1 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(expanded_size).sum(),
        Value::Object(members) => members.iter().map(member_size).sum(),
        _ => 0,
    }
}
