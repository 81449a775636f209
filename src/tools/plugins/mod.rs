//! Plugins: TOML files of devices, tools and rules, with typed settings.

mod settings;
mod shipped;
mod summary;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use settings::Settings;
use shipped::SHIPPED;
pub use summary::Plugin;

use super::definitions::{Definition, Definitions};
use crate::config::{Field, Node, Place, Problem, Problems, Source, Table, read_file, toml_files};

const KEYS: &[&str] = &[
    "description",
    "example",
    "settings",
    "let",
    "plugin",
    "device",
    "tool",
    "rule",
];
/// Plugins inside plugins. It is what stops one that uses itself.
const MAX_DEPTH: usize = 4;

/// Adds what one `[[plugin]]` table brings. `folder` is that of the main configuration file.
pub fn add(usage: Table<'_>, folder: &Path, definitions: &mut Definitions) -> Option<()> {
    let problems = usage.field.problems;
    let chosen = usage.need_at("use")?;
    if usage.get("enabled") == Some(false) {
        return Some(());
    }
    let Some(expanded) = load(chosen, usage, folder) else {
        definitions.incomplete = true;
        return None;
    };
    let (document, settings) = expanded;
    let plugin = Field {
        key: "plugin",
        node: &document,
        problems,
    }
    .open_table()?;
    let first_device = definitions.devices.len();
    for inner in plugin.items_of("plugin").filter_map(Field::open_table) {
        add(inner, folder, definitions);
    }
    definitions.add(plugin, Some(settings.constants()));
    simulate(usage, &mut definitions.devices[first_device..]);
    Some(())
}

fn load(chosen: Field<'_>, usage: Table<'_>, folder: &Path) -> Option<(Node, Settings)> {
    if chosen.place().users().count() >= MAX_DEPTH {
        chosen.error(format!(
            "plugins use each other past the limit of {MAX_DEPTH} levels; does one use itself?"
        ));
        return None;
    }
    let document = find(chosen, folder)?;
    let plugin = Field {
        key: "plugin",
        node: &document,
        problems: chosen.problems,
    }
    .table(KEYS)?;
    let settings = Settings::read(plugin, usage)?;
    Some((settings.apply(plugin)?, settings))
}

/// Hands `simulate` and `twin.DEVICE` on to the plugin's devices.
fn simulate(usage: Table<'_>, devices: &mut [Definition]) {
    if let Some(field) = usage
        .at("simulate")
        .filter(|field| field.parse::<bool>().is_some())
    {
        devices
            .iter_mut()
            .for_each(|device| device.node.set("simulate", field.node.clone()));
    }
    for twin in usage.fields_of("twin") {
        match devices.iter_mut().find(|device| device.name == twin.key) {
            Some(device) => device.node.set("twin", twin.node.clone()),
            None => {
                let known = devices.iter().map(|device| device.name.as_str());
                twin.problems
                    .add(Problem::unknown(twin.place(), "device", twin.key, known));
            }
        }
    }
}

/// A path; or a file of that name in `plugins/` beside the configuration; or a shipped plugin.
fn find(chosen: Field<'_>, folder: &Path) -> Option<Node> {
    let (name, problems) = (chosen.parse::<String>()?, chosen.problems);
    if name.contains('/') || name.to_lowercase().ends_with(".toml") {
        return read_file(
            &chosen.place().resolve(name),
            Some(chosen.place()),
            problems,
        );
    }
    let all = available(folder);
    let Some((_, origin)) = all.iter().find(|(own, _)| own.eq_ignore_ascii_case(&name)) else {
        problems.add(Problem::unknown(
            chosen.place(),
            "plugin",
            &name,
            all.iter().map(|(name, _)| name.as_str()),
        ));
        return None;
    };
    origin.read(folder, Some(chosen.place()), problems)
}

enum Origin {
    File(PathBuf),
    Shipped {
        name: &'static str,
        text: &'static str,
    },
}

impl Origin {
    fn read(&self, folder: &Path, used_at: Option<&Place>, problems: &Problems) -> Option<Node> {
        match *self {
            Self::File(ref path) => read_file(path, used_at, problems),
            Self::Shipped { name, text } => {
                let (name, used_at) = (format!("plugins/{name}.toml"), used_at.cloned());
                Node::parse(
                    Source {
                        name,
                        folder: folder.to_owned(),
                        text: text.to_owned(),
                        used_at,
                    },
                    problems,
                )
            }
        }
    }
}

/// Every plugin that has a name, in name order. The integrator's own hides a shipped one.
fn available(folder: &Path) -> Vec<(String, Origin)> {
    let files = toml_files(&folder.join("plugins"))
        .unwrap_or_default()
        .into_iter();
    let own =
        files.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), Origin::File(path))));
    let shipped = SHIPPED
        .iter()
        .map(|&(name, text)| (name.to_owned(), Origin::Shipped { name, text }));
    let mut all: Vec<_> = own.chain(shipped).collect();
    all.sort_by_key(|(name, _)| name.to_lowercase());
    all.dedup_by_key(|(name, _)| name.to_lowercase());
    all
}
