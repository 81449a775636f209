//! Where an attribute is, and how to find it when the kernel's numbers change.

use std::fs;
use std::path::{Path, PathBuf};

use crate::devices::{Code, Failure};

pub enum Location {
    Path(PathBuf),
    Class(ClassMember),
}

impl Location {
    /// The names that the attribute's file may have. There is at least one.
    pub fn file_names(&self) -> Vec<String> {
        match self {
            Self::Path(path) => {
                let name = path.file_name().unwrap_or_default();
                vec![name.to_string_lossy().into_owned()]
            }
            Self::Class(member) => member.attributes.clone(),
        }
    }
}

/// An attribute that is looked up at each step, as `hwmon2` may be `hwmon3` after a reboot.
pub struct ClassMember {
    pub folder: PathBuf,
    pub name: Option<String>,
    pub attributes: Vec<String>,
}

impl ClassMember {
    /// The attribute's file. This call blocks.
    pub fn find(&self, device: &str) -> Result<PathBuf, Failure> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let files = entries.filter_map(|entry| self.attribute_of(&entry.path()));

        files.min().ok_or_else(|| self.not_found(device))
    }

    fn attribute_of(&self, member: &Path) -> Option<PathBuf> {
        if let Some(name) = &self.name
            && !is_named(member, name)
        {
            return None;
        }

        let mut paths = self.attributes.iter().map(|name| member.join(name));
        paths.find(|path| path.exists())
    }

    fn not_found(&self, device: &str) -> Failure {
        let folder = self.folder.display();
        let attribute = self.attributes.join(" or ");
        let named = match &self.name {
            Some(name) => format!(" is named {name} and"),
            None => String::new(),
        };

        Code::Offline.because(format!(
            "{device} is offline: nothing in {folder}{named} has {attribute}."
        ))
    }
}

/// Whether a member of a class has this name.
///
/// LEDs go by their folder, hwmon and IIO by `name` or `label`, and thermal zones and power
/// supplies by `type`.
fn is_named(member: &Path, name: &str) -> bool {
    let has_name_in = |file| {
        let text = fs::read_to_string(member.join(file));
        text.is_ok_and(|text| text.trim().eq_ignore_ascii_case(name))
    };
    member.ends_with(name) || ["name", "label", "type"].into_iter().any(has_name_in)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A class with two sensors, and the second one's attribute.
    fn lm75() -> (tempfile::TempDir, ClassMember) {
        let class = tempfile::tempdir().unwrap();
        for (folder, name) in [("hwmon0", "cpu_thermal\n"), ("hwmon1", "lm75\n")] {
            let folder = class.path().join(folder);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("name"), name).unwrap();
            fs::write(folder.join("temp1_input"), "25000\n").unwrap();
        }

        let member = ClassMember {
            folder: class.path().into(),
            name: Some("lm75".into()),
            attributes: vec!["temp1_raw".into(), "temp1_input".into()],
        };
        (class, member)
    }

    #[test]
    fn a_sensor_is_found_by_name_after_renumbering() {
        let (class, member) = lm75();
        let path = |name| class.path().join(name);
        assert_eq!(member.find("room"), Ok(path("hwmon1/temp1_input")));

        fs::rename(path("hwmon1"), path("hwmon7")).unwrap();
        assert_eq!(member.find("room"), Ok(path("hwmon7/temp1_input")));
    }

    #[test]
    fn a_sensor_that_is_gone_is_offline() {
        let (class, member) = lm75();
        fs::remove_dir_all(class.path().join("hwmon1")).unwrap();

        assert_eq!(member.find("room").unwrap_err().code, Code::Offline);
    }
}
