//! The questions of `init`. Each back end asks its own.

use super::answers::Answers;
use super::board::Board;
use super::terminal::{Terminal, choice, text};
use crate::backend::PROTOCOLS;
use crate::cli::CliResult;
use crate::devices::survey::{self, Card};

/// Asks everything that a first configuration needs.
pub fn fill(answers: &mut Answers) -> CliResult {
    answers.name = Some(text("What is the speaker called?", "Speaker")?);
    answers.language = Some(choice("Its language", &["en-US", "zh-CN"])?);
    ask_cloud(answers)?;
    ask_audio(answers)
}

fn ask_cloud(answers: &mut Answers) -> CliResult {
    let mut names = vec!["none"];
    names.extend(PROTOCOLS.iter().map(|protocol| protocol.name));
    let chosen = choice("Its cloud", &names)?;

    if let Some(protocol) = PROTOCOLS.iter().find(|protocol| protocol.name == chosen) {
        answers.cloud = (protocol.ask)(&mut Terminal)?;
    }
    answers.protocol = Some(chosen);
    Ok(())
}

fn ask_audio(answers: &mut Answers) -> CliResult {
    let mut cards = survey::cards();
    answers.board = Board::detect(&cards);

    // The likeliest card comes first. HDMI is often card 0, and seldom has the loudspeaker.
    cards.sort_by_key(|card| {
        let is_board = answers
            .board
            .is_some_and(|board| board.card_id() == card.id);
        let is_hdmi = card.id.to_lowercase().contains("hdmi");
        (!is_board, card.capture.is_none(), is_hdmi)
    });

    answers.capture = Some(ask_device("The microphone", &cards, |card| &card.capture)?);
    answers.playback = Some(ask_device("The loudspeaker", &cards, |card| {
        &card.playback
    })?);
    Ok(())
}

fn ask_device(
    subject: &str,
    cards: &[Card],
    side: fn(&Card) -> &Option<String>,
) -> CliResult<String> {
    let mut names: Vec<_> = cards
        .iter()
        .filter_map(|card| side(card).as_deref())
        .collect();
    names.extend(["default", "none"]);
    choice(subject, &names)
}
