//! Asks questions on standard error, and reads the answers from standard input.

use std::io::{self, IsTerminal, Write};

use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::backend::{Echo, Prompt, PromptError};
use crate::cli::{CliResult, note};

/// The person at the command line, or the answers that were piped in.
pub struct Terminal;

impl Prompt for Terminal {
    fn ask(&mut self, question: &str, echo: Echo) -> Result<Option<String>, PromptError> {
        match echo {
            Echo::Shown => read_answer(question),
            Echo::Hidden => read_hidden_answer(question),
        }
    }

    fn tell(&mut self, message: &str) {
        note(message);
    }
}

/// Asks for yes or no. The default is no.
pub fn agree(question: &str) -> CliResult<bool> {
    let answer = Terminal.ask(&format!("{question} [y/N]"), Echo::Shown)?;
    let answer = answer.unwrap_or_default().to_lowercase();
    Ok(answer == "y" || answer == "yes")
}

/// Asks for a text. An empty answer takes the default.
pub fn text(question: &str, default: &str) -> CliResult<String> {
    let answer = Terminal.optional(&format!("{question} [{default}]"), Echo::Shown)?;
    Ok(answer.unwrap_or_else(|| default.to_owned()))
}

/// Asks for one of `choices`, by its number or its name. The first is the default.
pub fn choice(subject: &str, choices: &[&str]) -> CliResult<String> {
    let mut question = format!("{subject}:\n");
    for (number, choice) in (1..).zip(choices) {
        question += &format!("  {number}  {choice}\n");
    }
    question += "Which?";

    loop {
        let answer = text(&question, "1")?;
        for (number, choice) in (1_usize..).zip(choices) {
            if choice.eq_ignore_ascii_case(&answer) || number.to_string() == answer {
                return Ok((*choice).to_owned());
            }
        }
        note(format_args!("Give a number from 1 to {}.", choices.len()));
    }
}

fn read_hidden_answer(question: &str) -> Result<Option<String>, PromptError> {
    let Ok(usual) = tcgetattr(io::stdin()) else {
        return read_answer(question);
    };
    let mut silent = usual.clone();
    silent.local_modes = (usual.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    let apply = |modes| tcsetattr(io::stdin(), OptionalActions::Now, modes);

    apply(&silent).map_err(io::Error::from)?;
    let answer = read_answer(question);
    apply(&usual).map_err(io::Error::from)?;
    answer
}

/// Gives `None` once piped answers have run out. On a terminal, that is the user giving up.
fn read_answer(question: &str) -> Result<Option<String>, PromptError> {
    write!(io::stderr(), "{question} ")?;
    let mut line = String::new();
    let has_ended = io::stdin().read_line(&mut line)? == 0;

    if !io::stdin().is_terminal() {
        note("");
    } else if has_ended {
        return Err(PromptError::Unanswered);
    }

    let answer = line.trim_start_matches('\u{feff}').trim();
    Ok((!has_ended).then(|| answer.to_owned()))
}
