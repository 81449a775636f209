//! Lists the outputs that the daemon drives, for whoever must put them back after it was killed.
//!
//! The configuration would not do: by then it may have been edited, or broken.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde_json::{Map, Value, json};

use crate::config::Locations;
use crate::tools::{Device, Registry};

/// The list's path. The list is a configuration that declares those outputs and nothing else.
///
/// It has a folder of its own, so that no `tools.d` joins it.
pub fn file(locations: &Locations) -> PathBuf {
    locations.runtime.join("outputs/speakerd.toml")
}

/// Lists the outputs of `registry`. This blocks, though under systemd the folder is in memory.
pub(super) fn write(registry: &Registry, locations: &Locations) {
    write_with_retiring(registry, &[], locations);
}

/// Lists the outputs of `registry`, and those of `previous` that a reload has yet to put back.
pub(super) fn write_with_retiring(
    registry: &Registry,
    previous: &[Arc<Device>],
    locations: &Locations,
) {
    let mut outputs = Map::new();
    for device in &registry.devices {
        if let Some(declaration) = &device.output {
            outputs.insert(device.name.clone(), declaration.clone());
        }
    }

    // The successor of a changed device has its name, so these get other names.
    for (index, device) in previous.iter().enumerate() {
        let is_kept = registry.devices.iter().any(|new| Arc::ptr_eq(new, device));
        if let (Some(declaration), false) = (&device.output, is_kept) {
            outputs.insert(format!("retiring-{index}"), declaration.clone());
        }
    }

    let path = file(locations);
    if outputs.is_empty() && !path.exists() {
        return;
    }
    if let Err(error) = replace(&path, outputs) {
        let path = path.display();
        log::warn!("cannot write {path}, so a kill would leave the outputs as they are: {error}");
    }
}

fn replace(path: &Path, outputs: Map<String, Value>) -> io::Result<()> {
    let text = toml::to_string(&json!({ "device": outputs })).map_err(io::Error::other)?;
    let draft = path.with_extension("new");

    fs::create_dir_all(path.with_file_name(""))?;
    fs::write(&draft, text)?;
    fs::rename(draft, path)
}
