//! Reads and writes an attribute's file, or its twin. These calls block.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde_json::{Map, Number, Value};

use super::location::Location;
use crate::config::as_text;
use crate::devices::{Code, Effect, Failure, MAX_VALUE_BYTES, log_simulated};
use crate::system::read_at_most;

/// What one step asks for.
pub struct Access {
    /// Without it, the step reads.
    pub write: Option<String>,
    /// A file beside the device's own.
    pub other_attribute: Option<String>,
    /// The value of a file that does not exist.
    pub default: Option<Value>,
}

pub struct Attribute {
    pub device: String,
    pub location: Location,
    /// A simulated folder's attributes, by name.
    pub twin: Option<Map<String, Value>>,
}

impl Attribute {
    /// Carries out a step, and returns the value that was read or written.
    pub fn access(&mut self, access: Access, effect: &Effect) -> Result<Value, Failure> {
        let mut path = self.path()?;
        if let Some(name) = &access.other_attribute {
            path.set_file_name(name.trim());
        }

        if let Some(text) = &access.write {
            self.write(&path, text, effect)?;
            return Ok(parse_value(text));
        }
        match access.default {
            Some(default) if !self.exists(&path) => Ok(default),
            _ => Ok(parse_value(&self.read(&path)?)),
        }
    }

    /// Finds out whether the file is there. It does not read, as some attributes cannot be read.
    pub fn probe(&self) -> Result<(), Failure> {
        let path = self.path()?;
        if !self.exists(&path) {
            return Err(self.failure(&path, &Errno::NOENT.into()));
        }
        Ok(())
    }

    fn path(&self) -> Result<PathBuf, Failure> {
        if self.twin.is_some() {
            let mut names = self.location.file_names();
            let present = names.iter().position(|name| self.exists(Path::new(name)));
            return Ok(names.swap_remove(present.unwrap_or(0)).into());
        }

        match &self.location {
            Location::Path(path) => Ok(path.clone()),
            Location::Class(member) => member.find(&self.device),
        }
    }

    fn exists(&self, path: &Path) -> bool {
        match &self.twin {
            Some(twin) => twin.contains_key(&*path.to_string_lossy()),
            None => path.exists(),
        }
    }

    fn read(&self, path: &Path) -> Result<String, Failure> {
        if let Some(twin) = &self.twin {
            let value = twin.get(&*path.to_string_lossy());
            return Ok(value.map_or("0".into(), |value| as_text(value).into_owned()));
        }

        match read_at_most(path, MAX_VALUE_BYTES) {
            Ok(Some(bytes)) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Ok(None) => Err(Failure::too_large(&self.device)),
            Err(error) => Err(self.failure(path, &error)),
        }
    }

    fn write(&mut self, path: &Path, text: &str, effect: &Effect) -> Result<(), Failure> {
        if let Some(twin) = &mut self.twin {
            effect.begin()?;
            let name = path.to_string_lossy().into_owned();
            log_simulated(&self.device, format_args!("set to {text} (in {name})"));
            twin.insert(name, text.into());
            return Ok(());
        }

        let opened = OpenOptions::new().write(true).open(path);
        let mut file = opened.map_err(|error| self.failure(path, &error))?;
        effect.begin()?;

        // Only an ordinary file has a length to cut.
        let _ = file.set_len(0);
        file.write_all(text.as_bytes())
            .map_err(|error| self.failure(path, &error))
    }

    fn failure(&self, path: &Path, error: &io::Error) -> Failure {
        let device = &self.device;
        let path = path.display();

        match Errno::from_io_error(error) {
            Some(Errno::NOENT | Errno::NODEV | Errno::NXIO | Errno::REMOTEIO) => {
                Code::Offline.because(format!("{device} is offline: {path}: {error}."))
            }
            _ => Code::Failed
                .because(format!("{device} failed on {path}: {error}."))
                .with_advice_for(error),
        }
    }
}

/// A number if the text is one, and otherwise the trimmed text.
fn parse_value(text: &str) -> Value {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    match text.parse::<Number>() {
        Ok(number) => Value::Number(number),
        Err(_) => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_plain_numbers_become_numbers() {
        let read = ["0.125\n", "-2500\n", " Charging\n", "007", "nan", "1 2"].map(parse_value);
        let expected = json!([0.125, -2500, "Charging", "007", "nan", "1 2"]);
        assert_eq!(json!(read), expected);
    }

    #[test]
    fn a_shorter_value_replaces_the_whole_of_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "255\n").unwrap();
        let mut attribute = Attribute {
            device: "led".into(),
            location: Location::Path(file.path().into()),
            twin: None,
        };

        attribute
            .write(file.path(), "7", &Effect::default())
            .unwrap();
        assert_eq!(attribute.read(file.path()).unwrap(), "7");
    }
}
