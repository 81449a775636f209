//! Finds and reads a plugin's file.

use std::path::{Path, PathBuf};

use super::keys::PLUGIN;
use super::shipped::SHIPPED;
use crate::config::{Field, Node, Place, Problem, Problems, Source, read_file, toml_files};

/// A plugin that can be used by its name.
pub struct NamedPlugin {
    pub name: String,
    pub source: PluginSource,
}

pub enum PluginSource {
    File(PathBuf),
    /// The text of a shipped plugin.
    Shipped(&'static str),
}

impl NamedPlugin {
    pub fn read(
        &self,
        folder: &Path,
        used_at: Option<&Place>,
        problems: &Problems,
    ) -> Option<Node> {
        let text = match &self.source {
            PluginSource::File(path) => return read_file(path, used_at, problems),
            PluginSource::Shipped(text) => *text,
        };

        let source = Source {
            name: format!("plugins/{}.toml", self.name),
            folder: folder.to_owned(),
            text: text.to_owned(),
            used_at: used_at.cloned(),
        };
        Node::parse(source, problems)
    }
}

/// Every plugin that has a name, in name order. The integrator's own hides a shipped one.
pub fn named_plugins(folder: &Path) -> Vec<NamedPlugin> {
    let mut plugins = Vec::new();
    for path in toml_files(&folder.join("plugins")).unwrap_or_default() {
        if let Some(name) = path.file_stem().and_then(|name| name.to_str()) {
            plugins.push(NamedPlugin {
                name: name.to_owned(),
                source: PluginSource::File(path),
            });
        }
    }
    for &(name, text) in SHIPPED {
        plugins.push(NamedPlugin {
            name: name.to_owned(),
            source: PluginSource::Shipped(text),
        });
    }

    plugins.sort_by_key(|plugin| plugin.name.to_lowercase());
    plugins.dedup_by_key(|plugin| plugin.name.to_lowercase());
    plugins
}

/// Reads the plugin that a `use` names, by its path or by its name.
pub fn read_chosen(chosen: Field<'_>, folder: &Path) -> Option<Node> {
    let name: String = chosen.parse()?;
    let place = chosen.place();
    if name.contains('/') || name.to_lowercase().ends_with(".toml") {
        return read_file(&place.resolve(name), Some(place), chosen.problems);
    }

    let plugins = named_plugins(folder);
    let is_meant = |plugin: &&NamedPlugin| plugin.name.eq_ignore_ascii_case(&name);
    let Some(plugin) = plugins.iter().find(is_meant) else {
        let known = plugins.iter().map(|plugin| plugin.name.as_str());
        chosen
            .problems
            .add(Problem::unknown(place, "plugin", &name, known));
        return None;
    };
    plugin.read(folder, Some(place), chosen.problems)
}

/// A node as a field that messages call `plugin`.
pub fn plugin_field<'a>(node: &'a Node, problems: &'a Problems) -> Field<'a> {
    Field {
        key: PLUGIN.name,
        node,
        problems,
    }
}
