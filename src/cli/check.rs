//! `speakerd check`.

use super::{CliResult, Options, note, print};
use crate::config::Problems;

pub fn run(options: &Options) -> CliResult {
    let (configuration, warnings) = options.load_with(Problems::strict())?;
    if !warnings.is_empty() {
        note(format_args!("{warnings}\n"));
    }

    let registry = configuration.registry;
    let devices = registry
        .devices
        .iter()
        .filter(|device| !device.is_speaker())
        .count();
    print(format_args!(
        "{} is valid. Devices: {devices}. Tools: {}.",
        options.locations().config.display(),
        registry.tool_count()
    ))
}
