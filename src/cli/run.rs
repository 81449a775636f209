//! `speakerd run`.

use super::{Options, Outcome};
use crate::daemon;

pub fn run(options: &Options) -> Outcome {
    let (configuration, warnings) = options.load()?;
    configuration.settings.log.apply();
    warnings
        .to_string()
        .lines()
        .for_each(|line| log::warn!("{line}"));
    drop(warnings);
    Ok(daemon::run(configuration, options.locations())?)
}
