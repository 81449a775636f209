//! `speakerd run`.

use super::{Options, Outcome};
use crate::daemon::Launcher;

pub fn run(options: &Options) -> Outcome {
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
