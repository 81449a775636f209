//! `speakerd resume`, which runs at each boot of a speaker that was set up from a phone.

use super::{CliResult, Options, block_on, reset};
use crate::daemon::owner::Owner;
use crate::daemon::reset::PENDING;
use crate::setup;

pub fn run(options: &Options) -> CliResult {
    let folder = options.locations().setup();
    if PENDING.is_set(&folder) {
        return reset::finish(options);
    }

    // The kernel forgets the country, and on a read-only root no file of the system can keep it.
    if let Some(country) = Owner::load(&folder)?.and_then(|owner| owner.country) {
        block_on(async || Ok(setup::set_country(&country).await?))?;
    }
    Ok(())
}
