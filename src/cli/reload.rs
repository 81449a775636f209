//! `speakerd reload`.

use super::{Failure, Options, Outcome, client, note, print};
use crate::daemon::ReloadOutcome;
use crate::daemon::control::Command;

pub fn run(options: &Options) -> Outcome {
    let outcome: ReloadOutcome =
        serde_json::from_value(client::result(client::ask(Command::Reload, options)?)?)?;
    if let Some(problems) = outcome.error {
        return Err(Failure::Configuration(format!(
            "{problems}\n\nNothing was changed: the old configuration goes on."
        )));
    }
    outcome
        .warnings
        .iter()
        .for_each(|warnings| note(format_args!("{warnings}\n")));
    print("Reloaded.")?;
    outcome
        .needs_restart
        .iter()
        .try_for_each(|section| print(format_args!("The change to [{section}] needs a restart.")))
}
