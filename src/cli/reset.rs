//! `speakerd reset`.

use std::io;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Args;

use super::init::agree;
use super::{CliError, CliResult, Options, block_on, client, print};
use crate::daemon::control::Command;
use crate::daemon::owner::Owner;
use crate::daemon::reset::{self, PENDING};
use crate::setup;

const QUESTION: &str = "This erases the owner's networks, settings, alarms, variables, listening \
    progress, keys and registrations. Reset the speaker?";

const NOT_ERASED: &str = "\
Kept: the device id, and the maker's configuration with any token or key that it names.
Not erased:
- what a cloud holds: unbind the speaker in the cloud's console, or remove it from Home Assistant
- networks that set-up did not make, and Bluetooth pairings
- the system's journal";

const RESTART_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Args)]
pub struct Arguments {
    /// Do not ask
    #[arg(long)]
    yes: bool,
}

pub fn run(arguments: &Arguments, options: &Options) -> CliResult {
    if !arguments.yes && !agree(QUESTION)? {
        let message = "nothing was erased; use --yes to reset without a question";
        return Err(CliError::Message(message.into()));
    }

    // Once either note is on the disk, the next start finishes the reset.
    let locations = options.locations();
    let was_set_up = setup::has_traces(&locations.setup());
    if was_set_up {
        note_reset(&locations.setup())?;
    }
    note_reset(&locations.state)?;

    finish(options).map_err(unfinished)?;
    print(format_args!("The speaker is reset.\n{NOT_ERASED}"))
}

fn note_reset(folder: &Path) -> CliResult {
    match PENDING.set(folder) {
        // Without the folder, nothing has ever been stored.
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            let message = format!("nothing was erased: cannot write to {}", folder.display());
            Err(CliError::Message(format!("{message}: {error}")))
        }
        _ => Ok(()),
    }
}

/// Does what is left of a reset that has been noted.
///
/// The networks go last, as whoever runs this may be logged in over one of them.
pub fn finish(options: &Options) -> CliResult {
    let locations = options.locations();
    let folder = locations.setup();
    let was_set_up = PENDING.is_set(&folder);

    // The choices are erased only after the state's own note, so they show that it may be missing.
    // Later tries thus spare what a new owner has stored while NetworkManager was away.
    if was_set_up && Owner::is_stored(&folder) {
        note_reset(&locations.state)?;
        Owner::erase(&folder)?;
    }
    if PENDING.is_set(&locations.state) {
        erase_state(options)?;
    }

    if was_set_up {
        block_on(async || Ok(setup::forget_networks(&folder).await?))?;
        PENDING.clear(&folder)?;
    }
    Ok(())
}

/// A running daemon has the owner's data in memory too, so it starts anew and erases the folder.
fn erase_state(options: &Options) -> CliResult {
    let locations = options.locations();
    if !client::restart_daemon(options)? {
        reset::finish(&locations)?;
        return Ok(());
    }

    let deadline = Instant::now() + RESTART_TIMEOUT;
    while PENDING.is_set(&locations.state) {
        if Instant::now() > deadline {
            let message = "the daemon has not erased its state; its log says why";
            return Err(CliError::Message(message.into()));
        }
        sleep(POLL_INTERVAL);
    }

    // So that the next command finds it. It stays down if its configuration has errors by now.
    let has_started = || client::ask(Command::Status, options).is_ok();
    while options.load().is_ok() && !has_started() && Instant::now() < deadline {
        sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn unfinished(error: CliError) -> CliError {
    match error {
        CliError::Message(cause) => CliError::Message(format!(
            "the reset is not finished, and goes on at the next start: {cause}"
        )),
        other => other,
    }
}
