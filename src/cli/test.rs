//! `speakerd test`.

use std::path::{Path, PathBuf, absolute};

use clap::Args;

use super::{CliError, CliResult, Options, block_on, print};
use crate::backend::listing_limits;
use crate::config::{Locations, Node, Problems, read_all, read_file, toml_files};
use crate::daemon::Configuration;
use crate::daemon::logging::printable;
use crate::tools::{PluginFile, Suite, TestOutcome};

#[derive(Args)]
pub struct Arguments {
    /// A plugin's file or name, a configuration, or a folder of plugins [default: the
    /// configuration, or the shipped plugins if there is none]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments, options: &Options) -> CliResult {
    // The audit and the twins would log every step.
    log::set_max_level(log::LevelFilter::Off);

    let main = options.locations().config;
    let mut suites = Vec::new();
    for file in &arguments.files {
        suites.extend(require_tests(suites_of(file, options)?, file)?);
    }

    if arguments.files.is_empty() {
        suites = if options.config.is_some() || main.exists() {
            require_tests(configuration_suites(&main)?, &main)?
        } else {
            named_suites(|_| true, options)?
        };
    }
    block_on(async || run_suites(&suites).await)
}

/// Fails if there is nothing to run, which must not pass for success.
fn require_tests(suites: Vec<Suite>, file: &Path) -> CliResult<Vec<Suite>> {
    let count = checked(|problems| {
        let tests = suites.iter().flat_map(|suite| suite.tests(problems));
        Some(tests.count())
    })?;

    if count == 0 {
        let file = file.display();
        return Err(CliError::Message(format!("{file} has no [[test]] table")));
    }
    Ok(suites)
}

/// The tests that one argument stands for.
fn suites_of(path: &Path, options: &Options) -> CliResult<Vec<Suite>> {
    if path.is_dir() {
        let mut suites = Vec::new();
        for file in toml_files(path)? {
            suites.extend(file_suites(&file, options)?);
        }
        return Ok(suites);
    }
    if path.exists() {
        return file_suites(path, options);
    }

    let name = path.to_string_lossy();
    let suites = named_suites(|known| known.eq_ignore_ascii_case(name.trim()), options)?;
    if suites.is_empty() {
        let message = format!("there is no file and no plugin named `{name}`");
        return Err(CliError::Message(message));
    }
    Ok(suites)
}

fn named_suites(is_wanted: impl Fn(&str) -> bool, options: &Options) -> CliResult<Vec<Suite>> {
    let folder = absolute(options.locations().config)?.with_file_name("");
    let plugins = checked(|problems| Some(PluginFile::named(&folder, is_wanted, problems)))?;

    let suite = |plugin| Suite::of_plugin(plugin, &folder);
    Ok(plugins.into_iter().map(suite).collect())
}

/// The tests of a plugin's file, of a file in `tools.d`, or of a whole configuration.
fn file_suites(path: &Path, options: &Options) -> CliResult<Vec<Suite>> {
    let document = checked(|problems| read_file(path, None, problems))?;
    let folder = document.place.source.folder.as_path();
    let above = folder.parent().unwrap_or(folder);

    if let Some(plugin) = PluginFile::of_document(&document, &absolute(path)?) {
        let home = if folder.ends_with("plugins") {
            above
        } else {
            folder
        };
        return Ok(vec![Suite::of_plugin(plugin, home)]);
    }

    let main = options.config.clone();
    let main = main.unwrap_or_else(|| above.join("speakerd.toml"));
    if folder.ends_with("tools.d") && main.exists() {
        let files = read_configuration(&main)?;
        return Ok(vec![Suite::of_configuration(&document, &files)]);
    }
    configuration_suites(path)
}

/// The tests in each file of a configuration, and then those of each plugin that it uses.
fn configuration_suites(main: &Path) -> CliResult<Vec<Suite>> {
    let files = read_configuration(main)?;
    let folder = absolute(main)?.with_file_name("");
    let own = files
        .iter()
        .map(|file| Suite::of_configuration(file, &files));
    let mut suites: Vec<Suite> = own.collect();

    for file in &files {
        for plugin in checked(|problems| Some(PluginFile::used_by(file, &folder, problems)))? {
            let suite = Suite::of_plugin(plugin, &folder);
            if suites
                .iter()
                .all(|other| other.file_name() != suite.file_name())
            {
                suites.push(suite);
            }
        }
    }
    Ok(suites)
}

/// The files of a configuration that has no errors.
fn read_configuration(main: &Path) -> CliResult<Vec<Node>> {
    checked(|problems| {
        Configuration::load(&Locations::of(main), true, problems)?;
        read_all(main, problems).into_iter().collect()
    })
}

/// What `read` gives, or else the errors that it found.
fn checked<T>(read: impl FnOnce(&Problems) -> Option<T>) -> CliResult<T> {
    let problems = Problems::default();
    let value = read(&problems).filter(|_| problems.errors() == 0);
    value.ok_or_else(|| CliError::Configuration(problems.to_string()))
}

async fn run_suites(suites: &[Suite]) -> CliResult {
    let mut passed = 0;
    let mut failed = 0;

    for suite in suites {
        for test in suite.tests(&Problems::default()) {
            let outcome = suite.run(&test, listing_limits(None)).await?;
            if outcome.report.is_empty() {
                passed += 1;
            } else {
                failed += 1;
            }
            // A reader that has gone must not turn a failure into success.
            let _ = show(suite, &outcome);
        }
    }

    let shown = print(format_args!("\n{passed} passed, {failed} failed."));
    if failed > 0 {
        return Err(CliError::Reported);
    }
    shown
}

fn show(suite: &Suite, outcome: &TestOutcome) -> CliResult {
    let verdict = if outcome.report.is_empty() {
        "ok"
    } else {
        "FAILED"
    };
    let name = printable(&outcome.name);
    print(format_args!("{verdict:8}{}: {name}", suite.file_name()))?;

    for line in &outcome.report {
        print(format_args!("        {line}"))?;
    }
    Ok(())
}
