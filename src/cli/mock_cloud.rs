//! `speakerd mock-cloud`.

use std::path::{Path, PathBuf};

use clap::Args;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{Failure, Outcome, block_on, note, print};
use crate::daemon::logging::printable;
use crate::mock::{self, HELP, Line, ScriptRunner};

#[derive(Args)]
#[command(after_help = format!("Lines, typed or in a script:\n{HELP}"))]
pub struct Arguments {
    #[command(flatten)]
    options: mock::Options,
    /// Carry out the lines of this file and exit, in place of reading typed ones
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

pub fn run(Arguments { options, script }: Arguments) -> Outcome {
    let script = script.as_deref().map(read_script).transpose()?;
    block_on(async {
        let mut mock = ScriptRunner::start(options, |news| {
            news.lines().for_each(|line| drop(print(printable(line))))
        })
        .await?;
        print(
            "This stand-in does no speech recognition and has no model: it does what its lines say. Type `help` for them.",
        )?;
        print(format_args!(
            "Point speakerd at it with:\n\n{}\n",
            mock.configuration()
        ))?;
        match script {
            Some(lines) => {
                for (place, line) in lines
                    .into_iter()
                    .take_while(|(_, line)| *line != Line::Quit)
                {
                    mock.perform(line)
                        .await
                        .map_err(|cause| Failure::Message(format!("{place}: {cause}")))?;
                }
            }
            None => follow_typed_lines(&mut mock).await?,
        }
        match mock.violations {
            0 => Ok(()),
            count => Err(Failure::Message(format!(
                "the device broke the protocol {count} times"
            ))),
        }
    })
}

/// The whole script is checked before any of it runs.
fn read_script(path: &Path) -> Outcome<Vec<(String, Line)>> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| Failure::Message(format!("cannot read {}: {error}", path.display())))?;
    let lines = (1..).zip(text.lines()).filter_map(|(number, line)| {
        let place = format!("{}:{number}", path.display());
        let line = Line::parse(line)
            .map_err(|cause| Failure::Message(format!("{place}: {cause}")))
            .transpose()?;
        Some(line.map(|line| (place, line)))
    });
    lines.collect()
}

async fn follow_typed_lines(mock: &mut ScriptRunner) -> Outcome {
    let mut typed = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = mock.serve_during(typed.next_line()).await? {
        let performed = match Line::parse(&line) {
            Ok(Some(Line::Quit)) => return Ok(()),
            Ok(Some(line)) => mock.perform(line).await,
            other => other.map(drop),
        };
        performed.unwrap_or_else(|cause| note(format_args!("error: {cause}")));
    }
    // With no input at all it is a server, which runs until it is stopped.
    mock.serve_during(std::future::pending()).await
}
