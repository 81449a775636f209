//! Notes which outputs the daemon drives, for whoever must put them back after it was killed.
//!
//! The configuration would not do: by then it may have been edited, or broken.

use std::path::PathBuf;
use std::{fs, io};

use serde_json::{Map, json};

use crate::config::Locations;
use crate::tools::Registry;

/// A configuration that declares those outputs and nothing else. It has a folder of its own, so no `tools.d` joins it.
pub fn file(locations: &Locations) -> PathBuf {
    locations.runtime.join("outputs/speakerd.toml")
}

/// Blocks, though under systemd the folder is in memory.
pub(super) fn note(registry: &Registry, locations: &Locations) {
    let driven = registry
        .devices
        .iter()
        .filter_map(|device| Some((device.name.clone(), device.output.clone()?)));
    let (driven, path) = (driven.collect::<Map<_, _>>(), file(locations));
    if driven.is_empty() && !path.exists() {
        return;
    }
    let write = || {
        let draft = path.with_extension("new");
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(
            &draft,
            toml::to_string(&json!({ "device": driven })).map_err(io::Error::other)?,
        )?;
        fs::rename(draft, &path)
    };
    if let Err(error) = write() {
        log::warn!(
            "cannot write {}, so a kill would leave the outputs as they are: {error}",
            path.display()
        );
    }
}
