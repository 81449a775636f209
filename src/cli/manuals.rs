//! `speakerd manuals`, for the packages.

use std::fs;
use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, CliResult};

#[derive(Args)]
pub struct Arguments {
    folder: PathBuf,
}

pub fn run(arguments: &Arguments) -> CliResult {
    let man = arguments.folder.join("man");
    let completions = arguments.folder.join("completions");
    fs::create_dir_all(&man)?;
    fs::create_dir_all(&completions)?;

    clap_mangen::generate_to(Cli::command(), man)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Cli::command(), "speakerd", &completions)?;
    }
    Ok(())
}
