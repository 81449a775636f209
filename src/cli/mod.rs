//! The command line: one file for each subcommand. Results go to stdout, everything else to stderr.

mod accept;
mod call;
mod check;
mod client;
mod demo;
mod demo_music;
mod devices;
mod doctor;
mod health;
mod import;
mod init;
mod manuals;
mod mcp;
mod mock_cloud;
mod mock_iot;
mod plugins;
mod reload;
mod report;
mod reset;
mod reset_outputs;
mod resume;
mod run;
mod schema;
mod setup;
mod standalone;
mod status;
mod stop;
mod tell;
mod test;
mod tools;
mod trigger;
mod wait_idle;
mod watch;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use serde_json::{Map, Value};

use crate::config::{DEFAULT_CONFIG, Locations, Problems, parse_duration};
use crate::daemon::{self, Configuration, control, logging};
use crate::system::time_zone;

/// `EX_CONFIG`, on which the unit does not restart.
const BAD_CONFIGURATION: u8 = 78;

/// Turns a Linux board into a voice speaker that an AI can operate.
#[derive(Parser)]
#[command(name = "speakerd", version)]
struct Cli {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
struct Options {
    /// The main configuration file [default: /etc/speakerd/speakerd.toml]
    #[arg(long, global = true, value_name = "PATH")]
    config: Option<PathBuf>,
    /// Replace every device by its simulated twin
    #[arg(long, global = true)]
    simulate: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run the daemon in the foreground; SIGHUP reloads and SIGTERM stops it
    Run,
    /// Check the configuration, with no need of hardware or secrets
    Check,
    /// Run the [[test]] tables of plugins and configurations, on simulated devices
    Test(test::Arguments),
    /// Write a first configuration, from a few questions or from flags
    Init(Box<init::Arguments>),
    /// Let the owner set the speaker up from a phone; with --simulate, try the page here
    Setup(setup::Arguments),
    /// List this board's hardware, with TOML to paste
    Devices(devices::Arguments),
    /// List the plugins, or show one
    Plugins(plugins::Arguments),
    /// Test the configuration, the devices, the audio and the way to the cloud
    Doctor(doctor::Arguments),
    /// Say whether the speaker can hear, speak and run its tools, whatever the cloud's state
    Health(health::Arguments),
    /// Wait until nobody is using the speaker, so that it can be restarted
    WaitIdle(wait_idle::Arguments),
    /// Write one file for support, with no secret in it
    Report(report::Arguments),
    /// Forget the owner: a factory reset
    Reset(reset::Arguments),
    /// Print the JSON Schema of the configuration, for editors
    Schema,
    /// List the tools
    Tools(tools::Arguments),
    /// Call one tool and print its result
    Call(call::Arguments),
    /// Serve the tools by standard MCP on stdin and stdout
    Mcp(mcp::Arguments),
    /// Accept the tools of another MCP server as it describes them now
    Accept(accept::Arguments),
    /// Show what the running daemon is doing, and what is wrong
    Status(status::Arguments),
    /// Start listening
    Talk,
    /// End the utterance, where listen = "hold"
    Send,
    /// Stop all sound and background work, and close the microphone
    Stop(stop::Arguments),
    /// Send a typed question to the cloud; the reply is spoken
    Ask(tell::Text),
    /// Speak a text
    Say(tell::Text),
    /// Run the dangerous call that is waiting for confirmation
    Confirm,
    /// Load the configuration again; one with errors changes nothing
    Reload,
    /// Follow states, events, transcripts and calls
    Watch(watch::Arguments),
    /// Make a simulated device emit an event, such as button.press
    Trigger(trigger::Arguments),
    /// Print devices and tools for a W3C Thing Description or an OpenAPI document
    Import(import::Arguments),
    /// Stand in for a cloud on this machine, to try tools with no account
    MockCloud(mock_cloud::Arguments),
    /// Stand in for an IoT platform with a few lights, for the plugin iot-light
    MockIot(mock_iot::Arguments),
    /// Run the daemon against the stand-in, on simulated hardware
    Demo,
    /// Put outputs back to their initial level; the unit runs this after any stop
    #[command(hide = true)]
    ResetOutputs,
    /// Finish a reset that was cut off, and set the Wi-Fi country; a unit runs this at boot
    #[command(hide = true)]
    Resume,
    /// Write man pages and shell completions
    #[command(hide = true)]
    Manuals(manuals::Arguments),
}

/// Why a command did not succeed.
enum CliError {
    Message(String),
    /// The problems, as a compiler would print them.
    Configuration(String),
    /// The command has said so itself.
    Reported,
    /// Whoever read our output has had enough, as `head` does.
    OutputClosed,
}

impl<E: std::error::Error> From<E> for CliError {
    fn from(error: E) -> Self {
        Self::Message(error.to_string())
    }
}

type CliResult<T = ()> = Result<T, CliError>;

/// Runs the subcommand that the process was started with.
pub fn run_command_line() -> ExitCode {
    let Cli { options, command } = Cli::parse();
    logging::start();
    let outcome = dispatch(command, &options);
    log::logger().flush();

    let (code, message) = match outcome {
        Ok(()) | Err(CliError::OutputClosed) => return ExitCode::SUCCESS,
        Err(CliError::Reported) => return ExitCode::FAILURE,
        Err(CliError::Message(message)) => (1, format!("error: {message}")),
        Err(CliError::Configuration(problems)) => (BAD_CONFIGURATION, problems),
    };
    note(message);
    code.into()
}

fn dispatch(command: Command, options: &Options) -> CliResult {
    match command {
        Command::Run => run::run(options),
        Command::Check => check::run(options),
        Command::Test(arguments) => test::run(&arguments, options),
        Command::Init(arguments) => init::run(*arguments, options),
        Command::Setup(arguments) => setup::run(&arguments, options),
        Command::Devices(arguments) => devices::run(&arguments),
        Command::Plugins(arguments) => plugins::run(&arguments, options),
        Command::Doctor(arguments) => doctor::run(arguments, options),
        Command::Health(arguments) => health::run(&arguments, options),
        Command::WaitIdle(arguments) => wait_idle::run(&arguments, options),
        Command::Report(arguments) => report::run(arguments, options),
        Command::Reset(arguments) => reset::run(&arguments, options),
        Command::Schema => schema::run(options),
        Command::Tools(arguments) => tools::run(&arguments, options),
        Command::Call(arguments) => call::run(arguments, options),
        Command::Mcp(arguments) => mcp::run(&arguments, options),
        Command::Accept(arguments) => accept::run(&arguments, options),
        Command::Status(arguments) => status::run(&arguments, options),
        Command::Talk => tell::run(control::Command::Talk, options),
        Command::Send => tell::run(control::Command::Send, options),
        Command::Stop(arguments) => stop::run(arguments, options),
        Command::Ask(text) => tell::run(control::Command::Ask(text.joined()), options),
        Command::Say(text) => tell::run(control::Command::Say(text.joined()), options),
        Command::Confirm => call::show(client::ask(control::Command::Confirm, options)?),
        Command::Reload => reload::run(options),
        Command::Watch(arguments) => watch::run(&arguments, options),
        Command::Trigger(arguments) => trigger::run(arguments, options),
        Command::Import(arguments) => import::run(arguments),
        Command::MockIot(arguments) => mock_iot::run(arguments),
        Command::MockCloud(arguments) => mock_cloud::run(arguments),
        Command::Demo => demo::run(),
        Command::ResetOutputs => reset_outputs::run(options),
        Command::Resume => resume::run(options),
        Command::Manuals(arguments) => manuals::run(&arguments),
    }
}

impl Options {
    fn locations(&self) -> Locations {
        Locations::of(self.config.as_deref().unwrap_or(DEFAULT_CONFIG.as_ref()))
    }

    /// Loads the configuration, and gives its warnings too.
    fn load(&self) -> CliResult<(Configuration, Problems)> {
        self.load_with(Problems::default())
    }

    fn load_with(&self, problems: Problems) -> CliResult<(Configuration, Problems)> {
        let Some(configuration) = Configuration::load(&self.locations(), self.simulate, &problems)
        else {
            return Err(CliError::Configuration(problems.to_string()));
        };

        if let Some(zone) = &configuration.settings.speaker.time_zone {
            time_zone::choose(zone.clone());
        }
        Ok((configuration, problems))
    }
}

/// Runs `work` on an event loop. It does not wait afterwards for a system call that hangs.
///
/// The future is made in here, and this is never inlined. Otherwise the largest future of all the
/// commands would take its room in the frame of `dispatch`, for as long as the daemon runs.
#[inline(never)]
fn block_on<T>(work: impl AsyncFnOnce() -> CliResult<T>) -> CliResult<T> {
    let runtime = daemon::runtime()?;
    let outcome = runtime.block_on(work());
    runtime.shutdown_background();
    outcome
}

/// Writes a line of the result to stdout.
fn print(line: impl Display) -> CliResult {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(CliError::OutputClosed),
        written => Ok(written?),
    }
}

/// Writes a line to stderr.
fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

#[derive(Debug, thiserror::Error)]
#[error("it must be a JSON object: {0}")]
struct NotAnObject(#[from] serde_json::Error);

/// Parses the value of a flag.
fn json_object(text: &str) -> Result<Map<String, Value>, NotAnObject> {
    Ok(serde_json::from_str(text)?)
}

#[derive(Debug, thiserror::Error)]
#[error("it must be a duration such as 30s or 2min")]
struct NotADuration;

/// Parses the value of a flag.
fn duration(text: &str) -> Result<Duration, NotADuration> {
    parse_duration(text).ok_or(NotADuration)
}
