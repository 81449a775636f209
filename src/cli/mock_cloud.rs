//! `speakerd mock-cloud`.

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::Args;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{CliError, CliResult, block_on, note, print};
use crate::daemon::logging::printable;
use crate::mock::{self, HELP, ScriptCommand, StandIn};

const INTRODUCTION: &str = "This stand-in does no speech recognition and has no model: \
                            it does what its lines say. Type `help` for them.";

#[derive(Args)]
#[command(after_help = format!("Lines, typed or in a script:\n{HELP}"))]
pub struct Arguments {
    #[command(flatten)]
    options: mock::Options,
    /// Carry out the lines of this file and exit, in place of reading typed ones
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

/// A command of a script, and its file and line.
struct ScriptLine {
    place: String,
    command: ScriptCommand,
}

pub fn run(Arguments { options, script }: Arguments) -> CliResult {
    let script = script.as_deref().map(read_script).transpose()?;

    block_on(async || {
        let mut runner = StandIn::start(options, print_report).await?;
        let configuration = runner.configuration();
        print(INTRODUCTION)?;
        print(format_args!(
            "Point speakerd at it with:\n\n{configuration}\n"
        ))?;

        match script {
            Some(script) => follow_script(&mut runner, script).await?,
            None => follow_typed_lines(&mut runner).await?,
        }
        match runner.violations() {
            0 => Ok(()),
            count => Err(CliError::Message(format!(
                "the device broke the protocol {count} times"
            ))),
        }
    })
}

fn print_report(report: String) {
    for line in report.lines() {
        // It serves on when nobody reads its output.
        let _ = print(printable(line));
    }
}

/// Reads a whole script, so that a mistake is found before any of it runs.
fn read_script(path: &Path) -> CliResult<Vec<ScriptLine>> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| CliError::Message(format!("cannot read {}: {error}", path.display())))?;

    let mut script = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let place = format!("{}:{number}", path.display());
        let parsed = ScriptCommand::parse(line).map_err(|error| failure_at(&place, error))?;
        if let Some(command) = parsed {
            script.push(ScriptLine { place, command });
        }
    }
    Ok(script)
}

async fn follow_script(runner: &mut StandIn, script: Vec<ScriptLine>) -> CliResult {
    for ScriptLine { place, command } in script {
        if command == ScriptCommand::Quit {
            break;
        }
        let performed = runner.perform(command).await;
        performed.map_err(|error| failure_at(&place, error))?;
    }
    Ok(())
}

fn failure_at(place: &str, error: impl Error) -> CliError {
    CliError::Message(format!("{place}: {error}"))
}

async fn follow_typed_lines(runner: &mut StandIn) -> CliResult {
    let mut typed = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = runner.serve_during(typed.next_line()).await? {
        match ScriptCommand::parse(&line) {
            Ok(Some(ScriptCommand::Quit)) => return Ok(()),
            Ok(Some(command)) => {
                if let Err(error) = runner.perform(command).await {
                    note(format_args!("error: {error}"));
                }
            }
            Ok(None) => {}
            Err(error) => note(format_args!("error: {error}")),
        }
    }

    // With no input at all it is a server, which runs until it is stopped.
    runner.serve_during(std::future::pending()).await
}
