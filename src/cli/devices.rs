//! `speakerd devices`.

use clap::Args;
use serde_json::{Map, Value, json};

use super::{Outcome, block_on, print};
use crate::daemon::logging::printable;
use crate::devices::survey::{self, Section};

#[derive(Args)]
pub struct Arguments {
    /// Ask every address on this I2C bus whether a chip is there; a few chips take that amiss
    #[arg(long, value_name = "BUS")]
    probe_i2c: Option<u16>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let sections = match arguments.probe_i2c {
        Some(bus) => vec![Section {
            key: "i2c_chips",
            title: "Chips that answer",
            found: survey::probe_i2c(bus)?,
        }],
        None => block_on(async { Ok(survey::everything().await) })?,
    };
    let board = survey::board_model();
    if arguments.json {
        let sections = sections
            .iter()
            .map(|section| (section.key.to_owned(), json!(section.found)));
        return print(Value::from(
            [("board".to_owned(), json!(board))]
                .into_iter()
                .chain(sections)
                .collect::<Map<_, _>>(),
        ));
    }
    print(format_args!(
        "Board: {}",
        printable(board.as_deref().unwrap_or("unknown"))
    ))?;
    sections.iter().try_for_each(show)
}

/// A USB device chooses its own name, so none reaches the terminal as it is.
fn show(section: &Section) -> Outcome {
    print(format_args!(
        "\n{}:{}",
        section.title,
        if section.found.is_empty() {
            " none"
        } else {
            ""
        }
    ))?;
    for found in &section.found {
        print(format_args!("  {}", printable(&found.name)))?;
        found
            .details
            .iter()
            .try_for_each(|detail| print(format_args!("    {}", printable(detail))))?;
        found
            .toml
            .lines()
            .try_for_each(|line| print(format_args!("      {}", printable(line))))?;
    }
    Ok(())
}
