//! The questions of `init`. They go to stderr, and an empty answer takes the default.

use std::io::{self, IsTerminal, Write};

use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use super::{Answers, Board};
use crate::cli::{Failure, Outcome, note};
use crate::devices::survey;

pub fn fill(answers: &mut Answers) -> Outcome {
    answers.name = Some(text("What is the speaker called?", "Speaker")?);
    answers.language = Some(choice("Its language", &["en-US", "zh-CN"])?);
    let protocol = choice(
        "Its cloud",
        &["none", "xiaozhi", "joyinside", "xiaozhi-envelope"],
    )?;
    match protocol.as_str() {
        "none" => {}
        "joyinside" => joyinside(answers)?,
        other => xiaozhi(answers, other == "xiaozhi")?,
    }
    answers.protocol = Some(protocol);
    audio(answers)
}

fn xiaozhi(answers: &mut Answers, can_bootstrap: bool) -> Outcome {
    let question = if can_bootstrap {
        "Its OTA address (https://…) or its WebSocket (wss://…):"
    } else {
        "Its WebSocket (wss://…):"
    };
    let url = loop {
        let url = required(question, line)?;
        match url::Url::parse(&url).as_ref().map(url::Url::scheme) {
            Ok("http" | "https") if can_bootstrap => {
                answers.ota_url = Some(url);
                return Ok(());
            }
            Ok("ws" | "wss") => break url,
            _ => note("That is no such address."),
        }
    };
    answers.url = Some(url);
    answers.secrets.extend(
        hidden("The token, if it needs one:")?
            .filter(|token| !token.is_empty())
            .map(|token| ("token", token)),
    );
    Ok(())
}

fn joyinside(answers: &mut Answers) -> Outcome {
    answers
        .secrets
        .insert("access_key", required("The access key:", hidden)?);
    answers
        .secrets
        .insert("secret_key", required("The secret key:", hidden)?);
    answers.bot_id =
        line("The bot id, or nothing to register this device:")?.filter(|id| !id.is_empty());
    if answers.bot_id.is_none() {
        answers.vendor_id = Some(required("The vendor id:", line)?);
        answers.app_id = Some(required("The app id:", line)?);
    }
    Ok(())
}

fn audio(answers: &mut Answers) -> Outcome {
    let cards = survey::cards();
    let present = [Board::Respeaker, Board::Max98357a]
        .into_iter()
        .find(|board| cards.iter().any(|card| card.id == board.names().1));
    answers.board = present;
    // HDMI is often the first card, and seldom has the loudspeaker.
    let mut likeliest: Vec<_> = cards.iter().collect();
    likeliest.sort_by_key(|card| {
        (
            present.is_none_or(|board| board.names().1 != card.id),
            card.capture.is_none(),
            card.id.to_lowercase().contains("hdmi"),
        )
    });
    let names = |side: fn(&survey::Card) -> &Option<String>| {
        likeliest
            .iter()
            .filter_map(|card| side(card).as_deref())
            .chain(["default", "none"])
            .collect::<Vec<_>>()
    };
    answers.capture = Some(choice("The microphone", &names(|card| &card.capture))?);
    answers.playback = Some(choice("The loudspeaker", &names(|card| &card.playback))?);
    Ok(())
}

pub fn agree(question: &str) -> Outcome<bool> {
    Ok(line(&format!("{question} [y/N]"))?
        .is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str())))
}

fn text(question: &str, default: &str) -> Outcome<String> {
    Ok(line(&format!("{question} [{default}]"))?
        .filter(|answer| !answer.is_empty())
        .unwrap_or_else(|| default.to_owned()))
}

/// By number or by name. The first is the default.
fn choice(subject: &str, choices: &[&str]) -> Outcome<String> {
    let listed: String = choices
        .iter()
        .zip(1..)
        .map(|(choice, number)| format!("  {number}  {choice}\n"))
        .collect();
    loop {
        let answer = text(&format!("{subject}:\n{listed}Which?"), "1")?;
        let is_meant = |(choice, number): &(&&str, usize)| {
            choice.eq_ignore_ascii_case(&answer) || number.to_string() == answer
        };
        match choices.iter().zip(1..).find(is_meant) {
            Some((choice, _)) => return Ok((*choice).to_owned()),
            None => note(format_args!("Give a number from 1 to {}.", choices.len())),
        }
    }
}

fn required(question: &str, ask: fn(&str) -> Outcome<Option<String>>) -> Outcome<String> {
    loop {
        match ask(question)? {
            None => return Err(unanswered()),
            Some(answer) if answer.is_empty() => {}
            Some(answer) => return Ok(answer),
        }
    }
}

/// Not echoed on a terminal.
fn hidden(question: &str) -> Outcome<Option<String>> {
    let Ok(usual) = tcgetattr(io::stdin()) else {
        return line(question);
    };
    let mut silent = usual.clone();
    silent.local_modes = (usual.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
    tcsetattr(io::stdin(), OptionalActions::Now, &silent)?;
    let answer = line(question);
    tcsetattr(io::stdin(), OptionalActions::Now, &usual)?;
    answer
}

/// `None` once piped answers have run out. On a terminal, that is the user giving up.
fn line(question: &str) -> Outcome<Option<String>> {
    write!(io::stderr(), "{question} ")?;
    let mut answer = String::new();
    let ended = io::stdin().read_line(&mut answer)? == 0;
    match io::stdin().is_terminal() {
        true if ended => return Err(unanswered()),
        true => {}
        false => note(""),
    }
    Ok((!ended).then(|| answer.trim_start_matches('\u{feff}').trim().to_owned()))
}

fn unanswered() -> Failure {
    Failure::Message("a question was not answered, so nothing was written".into())
}
