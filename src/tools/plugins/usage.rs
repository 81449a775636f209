//! Turns one `[[plugin]]` table into devices, tools and rules.

use std::path::Path;

use super::expand::{add_constants, expand_definitions};
use super::keys::{ENABLED, FILE_KEYS, PLUGIN, SIMULATE, TWIN, USE};
use super::settings::Settings;
use super::source::{plugin_field, read_chosen};
use crate::config::{Field, Node, Problem, Table};
use crate::tools::definitions::{Definition, Definitions};

/// How deep plugins may use other plugins. This limit stops one that uses itself.
const MAX_DEPTH: usize = 4;

/// Adds what one `[[plugin]]` table brings. `folder` is that of the main configuration file.
pub fn add(usage: Table<'_>, folder: &Path, definitions: &mut Definitions) -> Option<()> {
    let chosen = usage.require_field(USE)?;
    if usage.get(ENABLED) == Some(false) {
        return Some(());
    }

    let Some((document, settings)) = load(chosen, usage, folder) else {
        definitions.incomplete = true;
        return None;
    };
    let plugin = plugin_field(&document, chosen.problems).table_with_any_keys()?;

    let first_device = definitions.devices.len();
    for inner in plugin
        .items_of(PLUGIN)
        .filter_map(Field::table_with_any_keys)
    {
        add(inner, folder, definitions);
    }
    definitions.add(plugin, Some(&settings.names.constants));

    pass_on_simulation(usage, &mut definitions.devices[first_device..]);
    Some(())
}

/// Reads a plugin's file and its settings, and puts the settings in.
fn load(chosen: Field<'_>, usage: Table<'_>, folder: &Path) -> Option<(Node, Settings)> {
    if chosen.place().users().count() >= MAX_DEPTH {
        chosen.error(format!(
            "plugins use each other past the limit of {MAX_DEPTH} levels; does one use itself?"
        ));
        return None;
    }

    let document = read_chosen(chosen, folder)?;
    let plugin = plugin_field(&document, chosen.problems).table(FILE_KEYS)?;
    let mut settings = Settings::read(plugin, usage)?;
    add_constants(plugin, &mut settings)?;

    let expanded = expand_definitions(plugin, &settings)?;
    Some((expanded, settings))
}

/// Passes `simulate` and `twin.DEVICE` on to the plugin's devices.
fn pass_on_simulation(usage: Table<'_>, devices: &mut [Definition]) {
    if let Some(simulate) = usage.at(SIMULATE)
        && simulate.parse::<bool>().is_some()
    {
        for device in devices.iter_mut() {
            device.node.set(SIMULATE.name, simulate.node.clone());
        }
    }

    for twin in usage.fields_of(TWIN) {
        match devices.iter_mut().find(|device| device.name == twin.key) {
            Some(device) => device.node.set(TWIN.name, twin.node.clone()),
            None => {
                let known = devices.iter().map(|device| device.name.as_str());
                let problem = Problem::unknown(twin.place(), "device", twin.key, known);
                twin.problems.add(problem);
            }
        }
    }
}
