//! `speakerd status`.

use clap::Args;

use super::{CliResult, Options, client, print};
use crate::daemon::Status;
use crate::daemon::control::Command;

#[derive(Args)]
pub struct Arguments {
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, options: &Options) -> CliResult {
    let json = client::result(client::ask(Command::Status, options)?)?;
    if arguments.json {
        return print(format_args!("{json:#}"));
    }

    let status: Status = serde_json::from_value(json)?;
    print(status.lines().join("\n"))
}
