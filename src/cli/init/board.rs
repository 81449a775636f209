//! The sound hardware that `--board` can name.

use clap::ValueEnum;

use crate::devices::survey::Card;

/// The id of a ReSpeaker's card under the overlay for its codec alone.
const GENERIC_WM8960: &str = "wm8960soundcard";
/// The id of a MAX98357A's card after Adafruit's installer.
const ADAFRUIT_AMPLIFIER: &str = "sndrpigooglevoi";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Board {
    #[value(name = "respeaker-2mic")]
    Respeaker,
    Max98357a,
}

impl Board {
    /// The board whose own card is there. The other ids that a board may have say too little, as
    /// other hardware has them too.
    pub fn detect(cards: &[Card]) -> Option<Self> {
        let mut boards = [Self::Respeaker, Self::Max98357a].into_iter();
        boards.find(|board| has_card(cards, board.card_id()))
    }

    pub fn plugin(self) -> &'static str {
        match self {
            Self::Respeaker => "respeaker-2mic",
            Self::Max98357a => "max98357a",
        }
    }

    /// The id that its own overlay gives the sound card.
    pub fn card_id(self) -> &'static str {
        match self {
            Self::Respeaker => "seeed2micvoicec",
            Self::Max98357a => "MAX98357A",
        }
    }

    /// The ALSA name of its microphone, if it has one.
    pub fn capture(self, cards: &[Card]) -> Option<String> {
        (self == Self::Respeaker).then(|| self.playback(cards))
    }

    /// The ALSA name of its loudspeaker.
    pub fn playback(self, cards: &[Card]) -> String {
        let id = match self {
            _ if has_card(cards, self.card_id()) => self.card_id(),
            Self::Respeaker if has_card(cards, GENERIC_WM8960) => GENERIC_WM8960,
            // The installer puts a software volume in `default`, which the card's name bypasses.
            Self::Max98357a if has_card(cards, ADAFRUIT_AMPLIFIER) => return "default".into(),
            _ => self.card_id(),
        };
        format!("plughw:CARD={id},DEV=0")
    }
}

fn has_card(cards: &[Card], id: &str) -> bool {
    cards.iter().any(|card| card.id == id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cards(ids: &[&str]) -> Vec<Card> {
        let card = |id: &&str| Card {
            id: (*id).to_owned(),
            description: String::new(),
            capture: None,
            playback: None,
        };
        ids.iter().map(card).collect()
    }

    #[test]
    fn a_board_takes_another_id_only_where_that_is_there_and_its_own_is_not() {
        let amplifier = "plughw:CARD=MAX98357A,DEV=0";
        let seeed = "plughw:CARD=seeed2micvoicec,DEV=0";
        let cases: [(Board, &[&str], &str); 6] = [
            (Board::Max98357a, &[], amplifier),
            (Board::Max98357a, &["sndrpigooglevoi"], "default"),
            (
                Board::Max98357a,
                &["sndrpigooglevoi", "MAX98357A"],
                amplifier,
            ),
            (Board::Respeaker, &[], seeed),
            (
                Board::Respeaker,
                &["wm8960soundcard"],
                "plughw:CARD=wm8960soundcard,DEV=0",
            ),
            (
                Board::Respeaker,
                &["wm8960soundcard", "seeed2micvoicec"],
                seeed,
            ),
        ];

        for (board, ids, expected) in cases {
            assert_eq!(
                board.playback(&cards(ids)),
                expected,
                "{board:?} among {ids:?}"
            );
        }
    }

    #[test]
    fn only_a_boards_own_id_gives_it_away() {
        assert_eq!(
            Board::detect(&cards(&["wm8960soundcard", "sndrpigooglevoi"])),
            None
        );
        assert_eq!(
            Board::detect(&cards(&["MAX98357A"])),
            Some(Board::Max98357a)
        );
    }
}
