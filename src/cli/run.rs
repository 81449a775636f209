//! `speakerd run`.

use super::{CliResult, Options};
use crate::daemon::Launcher;

pub fn run(options: &Options) -> CliResult {
    let launcher = Launcher::new()?;
    let (configuration, warnings) = options.load()?;

    configuration.settings.log.apply();
    for line in warnings.to_string().lines() {
        log::warn!("{line}");
    }
    // They hold the text of the files, which the daemon has no more use for.
    drop(warnings);

    Ok(launcher.run(configuration, options.locations())?)
}
