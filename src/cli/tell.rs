//! `speakerd talk`, `send`, `stop`, `ask` and `say`, which print nothing unless they fail.

use clap::Args;

use super::{CliResult, Options, client};
use crate::daemon::control::Command;

#[derive(Args)]
pub struct Text {
    #[arg(required = true, value_name = "TEXT")]
    words: Vec<String>,
}

impl Text {
    pub fn joined(&self) -> String {
        self.words.join(" ")
    }
}

pub fn run(command: Command, options: &Options) -> CliResult {
    client::result(client::ask(command, options)?)?;
    Ok(())
}
