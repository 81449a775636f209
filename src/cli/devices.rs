//! `speakerd devices`.

use clap::Args;
use serde_json::json;

use super::{CliResult, block_on, print};
use crate::daemon::logging::printable;
use crate::devices::survey::{self, Section};

#[derive(Args)]
pub struct Arguments {
    /// Ask every address on this I2C bus whether a chip is there; this can upset a few chips
    #[arg(long, value_name = "BUS")]
    probe_i2c: Option<u16>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> CliResult {
    let sections = match arguments.probe_i2c {
        Some(bus) => vec![Section {
            key: "i2c_chips",
            title: "Chips that answer",
            found: survey::probe_i2c(bus)?,
        }],
        None => block_on(async || Ok(survey::everything().await))?,
    };
    let board = survey::board_model();

    if arguments.json {
        let mut object = json!({ "board": board });
        for section in &sections {
            object[section.key] = json!(section.found);
        }
        return print(object);
    }

    let board = board.as_deref().unwrap_or("unknown");
    print(format_args!("Board: {}", printable(board)))?;
    sections.iter().try_for_each(show)
}

/// Prints one section. A USB device chooses its own name, so none reaches the terminal as it is.
fn show(section: &Section) -> CliResult {
    let none = if section.found.is_empty() {
        " none"
    } else {
        ""
    };
    print(format_args!("\n{}:{none}", section.title))?;

    for found in &section.found {
        print(format_args!("  {}", printable(&found.name)))?;
        for detail in &found.details {
            print(format_args!("    {}", printable(detail)))?;
        }
        for line in found.toml.lines() {
            print(format_args!("      {}", printable(line)))?;
        }
    }
    Ok(())
}
