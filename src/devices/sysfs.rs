//! `kind = "sysfs"`: one attribute of something that a kernel driver owns.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;
use serde_json::{Map, Number, Value};

use super::step::Operand;
use super::{
    Code, Declaration, Driver, Effect, Failure, Kind, MAX_VALUE_BYTES, Pending, Step, log_simulated,
};
use crate::config::{Field, Table, as_text};
use crate::system::Blocking;
use crate::system::read_at_most;

pub const KIND: Kind = Kind {
    name: "sysfs",
    settings: &["path", "class", "name", "attribute"],
    verbs: &["set", "attribute", "default"],
    build,
};

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let settings = declaration.settings;
    let location = if settings.has("class") {
        settings.forbid(
            &["path"],
            "and `class` are two ways to name an attribute: keep one",
        );
        let class = settings
            .need_at("class")
            .and_then(Field::fixed)
            .and_then(Field::parse::<String>);
        let attributes = settings
            .need_at("attribute")
            .and_then(Field::fixed)
            .and_then(read_attributes);
        let name = settings
            .at("name")
            .and_then(Field::fixed)
            .and_then(Field::parse);
        Location::Class {
            folder: class_folder(&class?),
            name,
            attributes: attributes?,
        }
    } else {
        settings.forbid(&["name", "attribute"], "needs `class`");
        Location::Path(settings.need_at("path")?.fixed()?.parse()?)
    };
    let twin = match declaration
        .twin()
        .map_or(0.into(), |field| field.node.to_json())
    {
        Value::Object(attributes) => attributes,
        value => Map::from_iter([(location.candidates().swap_remove(0), value)]),
    };
    let device = declaration.name.to_owned();
    let attribute = Attribute {
        device: device.clone(),
        location,
        twin: declaration.simulated.then_some(twin),
    };
    Some(Arc::new(Sysfs {
        device,
        attribute: Blocking::new(attribute),
    }))
}

/// One name, or several of which the first that exists counts.
fn read_attributes(field: Field<'_>) -> Option<Vec<String>> {
    if field.node.as_str().is_some() {
        return field.parse().map(|name| vec![name]);
    }
    Some(field.parse::<Vec<String>>()?)
        .filter(|names| !names.is_empty())
        .or_else(|| field.expected("one name or more"))
}

fn class_folder(class: &str) -> PathBuf {
    match class.to_lowercase().as_str() {
        "iio" => "/sys/bus/iio/devices".into(),
        "battery" => "/sys/class/power_supply".into(),
        "led" => "/sys/class/leds".into(),
        other => Path::new("/sys/class").join(other),
    }
}

struct Sysfs {
    device: String,
    attribute: Blocking<Attribute>,
}

impl Driver for Sysfs {
    fn check(&self, step: Table<'_>) {
        String::check(step, "set");
        step.at("attribute")
            .and_then(Field::fixed)
            .and_then(Field::parse::<String>);
        if !step.has("attribute") || step.has("set") {
            step.forbid(
                &["default"],
                "is for reading an `attribute` that the driver may lack",
            );
        }
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let text = match step.get::<Value>("set")? {
                Some(Value::Bool(flag)) => Some(u8::from(flag).to_string()),
                // The kernel takes "128" but not "128.0", which is what `round` gives.
                Some(Value::Number(number)) if number.is_f64() => {
                    number.as_f64().map(|number| number.to_string())
                }
                _ => step.get::<String>("set")?,
            };
            let (neighbour, default) = (
                step.get::<String>("attribute")?,
                step.get::<Value>("default")?,
            );
            step.blocking(&self.attribute, move |attribute, effect| {
                let own = attribute.path()?;
                let path = neighbour
                    .map(|name| own.with_file_name(name.trim()))
                    .unwrap_or(own);
                match (text, default) {
                    (Some(text), _) => attribute.write(&path, &text, effect).map(|()| typed(&text)),
                    (None, Some(default)) if !attribute.exists(&path) => Ok(default),
                    (None, _) => attribute.read(&path).map(|text| typed(&text)),
                }
            })
            .await
        })
    }

    /// It only looks, as some attributes cannot be read.
    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async {
            let found = self.attribute.run(|attribute| match attribute.path()? {
                path if attribute.exists(&path) => Ok(()),
                path => Err(attribute.failure(&path, &Errno::NOENT.into())),
            });
            found
                .await
                .map_err(|error| Failure::blocked(&self.device, error))?
        })
    }
}

enum Location {
    Path(PathBuf),
    /// Looked up at each step, as `hwmon2` may be `hwmon3` after a reboot.
    Class {
        folder: PathBuf,
        name: Option<String>,
        attributes: Vec<String>,
    },
}

impl Location {
    /// The names that the attribute may have. There is at least one.
    fn candidates(&self) -> Vec<String> {
        match self {
            Self::Path(path) => vec![
                path.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned(),
            ],
            Self::Class { attributes, .. } => attributes.clone(),
        }
    }
}

struct Attribute {
    device: String,
    location: Location,
    /// A simulated folder's attributes, by name.
    twin: Option<Map<String, Value>>,
}

impl Attribute {
    fn exists(&self, path: &Path) -> bool {
        self.twin.as_ref().map_or_else(
            || path.exists(),
            |twin| twin.contains_key(&*path.to_string_lossy()),
        )
    }

    fn read(&self, path: &Path) -> Result<String, Failure> {
        if let Some(twin) = &self.twin {
            return Ok(twin
                .get(&*path.to_string_lossy())
                .map_or("0".into(), |value| as_text(value).into_owned()));
        }
        let bytes =
            read_at_most(path, MAX_VALUE_BYTES).map_err(|error| self.failure(path, &error))?;
        let bytes = bytes.ok_or_else(|| Failure::too_large(&self.device))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn write(&mut self, path: &Path, text: &str, effect: &Effect) -> Result<(), Failure> {
        if let Some(twin) = &mut self.twin {
            effect.begin()?;
            log_simulated(&self.device, format_args!("set to {text}"));
            twin.insert(path.to_string_lossy().into_owned(), text.into());
            return Ok(());
        }
        let mut file = OpenOptions::new()
            .write(true)
            .open(path)
            .map_err(|error| self.failure(path, &error))?;
        effect.begin()?;
        // Only an ordinary file has a length to cut.
        let _ = file.set_len(0);
        file.write_all(text.as_bytes())
            .map_err(|error| self.failure(path, &error))
    }

    fn path(&self) -> Result<PathBuf, Failure> {
        if self.twin.is_some() {
            let mut candidates = self.location.candidates();
            let present = candidates
                .iter()
                .position(|name| self.exists(Path::new(name)));
            return Ok(candidates.swap_remove(present.unwrap_or(0)).into());
        }
        let (folder, name, attributes) = match &self.location {
            Location::Path(path) => return Ok(path.clone()),
            Location::Class {
                folder,
                name,
                attributes,
            } => (folder, name, attributes),
        };
        let members = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let named =
            members.filter(|member| name.as_ref().is_none_or(|name| is_named(member, name)));
        let attribute_of = |member: PathBuf| {
            attributes
                .iter()
                .map(|name| member.join(name))
                .find(|path| path.exists())
        };
        named.filter_map(attribute_of).min().ok_or_else(|| {
            let attribute = attributes.join(" or ");
            let named = name
                .as_ref()
                .map(|name| format!(" is named {name} and"))
                .unwrap_or_default();
            Code::Offline.because(format!(
                "{} is offline: nothing in {}{named} has {attribute}.",
                self.device,
                folder.display()
            ))
        })
    }

    fn failure(&self, path: &Path, error: &io::Error) -> Failure {
        let (device, path) = (&self.device, path.display());
        match Errno::from_io_error(error) {
            Some(Errno::NOENT | Errno::NODEV | Errno::NXIO | Errno::REMOTEIO) => {
                Code::Offline.because(format!("{device} is offline: {path}: {error}."))
            }
            _ => Code::Failed.because(format!("{device} failed on {path}: {error}.")),
        }
    }
}

/// LEDs go by their folder, hwmon and IIO by `name` or `label`, thermal zones and power supplies by `type`.
fn is_named(member: &Path, name: &str) -> bool {
    let says = |file| {
        fs::read_to_string(member.join(file))
            .is_ok_and(|text| text.trim().eq_ignore_ascii_case(name))
    };
    member.ends_with(name) || ["name", "label", "type"].into_iter().any(says)
}

fn typed(text: &str) -> Value {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    text.parse::<Number>()
        .map_or_else(|_| text.into(), Value::Number)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_sensor_is_found_by_name_after_renumbering() {
        let class = tempfile::tempdir().unwrap();
        for (folder, name, reading) in [
            ("hwmon0", "cpu_thermal\n", "51000\n"),
            ("hwmon1", "lm75\n", "-2500\n"),
        ] {
            fs::create_dir(class.path().join(folder)).unwrap();
            fs::write(class.path().join(folder).join("name"), name).unwrap();
            fs::write(class.path().join(folder).join("temp1_input"), reading).unwrap();
        }
        let location = Location::Class {
            folder: class.path().into(),
            name: Some("lm75".into()),
            attributes: ["temp1_raw", "temp1_input"].map(String::from).into(),
        };
        let attribute = Attribute {
            device: "room".into(),
            location,
            twin: None,
        };
        let read = || attribute.read(&attribute.path()?);
        assert_eq!(typed(&read().unwrap()), json!(-2500));
        fs::rename(class.path().join("hwmon1"), class.path().join("hwmon7")).unwrap();
        assert_eq!(typed(&read().unwrap()), json!(-2500));
        fs::remove_dir_all(class.path().join("hwmon7")).unwrap();
        assert_eq!(read().unwrap_err().code, Code::Offline);
    }

    #[test]
    fn only_plain_numbers_become_numbers() {
        let read = ["0.125\n", " Charging\n", "007", "nan", "1 2"].map(typed);
        assert_eq!(json!(read), json!([0.125, "Charging", "007", "nan", "1 2"]));
    }
}
