//! `speakerd setup`.

use std::fs;

use clap::Args;

use super::{CliError, CliResult, Options, block_on, print};
use crate::config::{Locations, Problems};
use crate::daemon::Configuration;
use crate::daemon::reset::PENDING;
use crate::setup::{self, Ending, Setup, SimulatedWifi};

/// What `--simulate` offers where no configuration is named.
const SAMPLE: &str = include_str!("setup.toml");

#[derive(Args)]
#[command(
    after_help = "speakerd-setup.service runs this. With --simulate, the page is served on \
    loopback with made-up networks, and what you choose is stored only if you give --config."
)]
pub struct Arguments {
    /// Open nothing, and exit with 0 if the speaker has no network configured, else with 1
    #[arg(long, conflicts_with = "simulate")]
    check: bool,
    /// The port of the simulated page; 0 takes any free one
    #[arg(long, requires = "simulate", default_value = "8080")]
    port: u16,
}

pub fn run(arguments: &Arguments, options: &Options) -> CliResult {
    if arguments.check {
        return block_on(check);
    }
    if options.simulate && options.config.is_none() {
        return run_sample(arguments);
    }

    if PENDING.is_set(&options.locations().setup()) {
        let message = "a reset is not finished, and would erase what is chosen now; \
            run `sudo speakerd reset`, or start the speaker again";
        return Err(CliError::Message(message.into()));
    }
    open(arguments, options.locations(), options.simulate)
}

fn open(arguments: &Arguments, locations: Locations, simulate: bool) -> CliResult {
    let problems = Problems::default();
    let Some(configuration) = Configuration::load(&locations, true, &problems) else {
        return Err(CliError::Configuration(problems.to_string()));
    };
    let settings = configuration.setup;
    let speaker = configuration.settings.speaker;

    let ending = block_on(async || {
        let setup = Setup::new(settings, &speaker.name, &speaker.language, locations)?;
        if !simulate {
            return Ok(setup.run_on_radios().await?);
        }

        let wifi = SimulatedWifi::bind(arguments.port)?;
        print(wifi.instructions()?)?;
        Ok(setup.run_simulated(wifi).await?)
    })?;

    print(match ending {
        Ending::Connected => "The speaker is set up.",
        Ending::Closed => "Set-up has closed.",
    })
}

fn run_sample(arguments: &Arguments) -> CliResult {
    let folder = tempfile::tempdir()?;
    let config = folder.path().join("speakerd.toml");
    fs::write(&config, SAMPLE)?;

    let locations = Locations {
        config,
        state: folder.path().join("state"),
        runtime: folder.path().join("run"),
    };
    open(arguments, locations, true)
}

async fn check() -> CliResult {
    if setup::has_network().await? {
        print("A network is configured.")?;
        return Err(CliError::Reported);
    }
    print("No network is configured.")
}
