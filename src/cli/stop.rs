//! `speakerd stop`.

use clap::Args;

use super::{CliResult, Options, tell};
use crate::daemon::control::Command;

#[derive(Args)]
pub struct Arguments {
    /// Stop only the background calls of this tool; * stands for anything
    tool: Option<String>,
}

pub fn run(Arguments { tool }: Arguments, options: &Options) -> CliResult {
    match tool {
        Some(tool) => tell::run(Command::StopBackground(tool), options),
        None => tell::run(Command::Stop, options),
    }
}
