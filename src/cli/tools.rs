//! `speakerd tools`.

use clap::Args;
use serde_json::Value;

use super::{CliResult, Options, client, print};
use crate::config::as_text;
use crate::config::json::members;
use crate::daemon::control::{self, Command, ControlResponse};
use crate::daemon::logging::printable;

#[derive(Args)]
pub struct Arguments {
    /// Print an array of MCP tool objects
    #[arg(long)]
    json: bool,
    /// List the tools that the cloud offers
    #[arg(long)]
    cloud: bool,
}

pub fn run(arguments: &Arguments, options: &Options) -> CliResult {
    let response = if arguments.cloud {
        client::ask(Command::CloudTools, options)?
    } else {
        own_tools(options)?
    };
    let tools = client::result(response)?;

    if arguments.json {
        return print(format_args!("{tools:#}"));
    }

    for tool in tools.as_array().into_iter().flatten() {
        let description = as_text(&tool["description"]);
        let words: Vec<&str> = description.split_whitespace().collect();
        print(printable(&signature(tool)))?;
        print(format_args!("    {}", printable(&words.join(" "))))?;
    }
    Ok(())
}

/// The running daemon's tools, or else those of the configuration.
fn own_tools(options: &Options) -> CliResult<ControlResponse> {
    let request = client::for_own_daemon(Command::Tools, options);
    if let Some((response, _)) = client::exchange(&request, options)? {
        return Ok(response);
    }

    let (configuration, _) = options.load()?;
    Ok(control::list_tools(&configuration.registry))
}

/// A tool on one line, such as `self.lamp.set(on: boolean, seconds?: 1..60)`.
fn signature(tool: &Value) -> String {
    let schema = &tool["inputSchema"];
    let required = schema["required"].as_array();
    let mut parameters = Vec::new();

    for (name, parameter) in members(&schema["properties"]) {
        let is_required = required.is_some_and(|names| names.iter().any(|other| other == name));
        let mark = if is_required { "" } else { "?" };
        parameters.push(format!("{name}{mark}: {}", allowed_values(parameter)));
    }
    format!("{}({})", as_text(&tool["name"]), parameters.join(", "))
}

fn allowed_values(parameter: &Value) -> String {
    if let Some(choices) = parameter["enum"].as_array() {
        let choices: Vec<_> = choices.iter().map(as_text).collect();
        return choices.join("|");
    }

    match (parameter.get("minimum"), parameter.get("maximum")) {
        (Some(minimum), Some(maximum)) => format!("{minimum}..{maximum}"),
        _ => as_text(&parameter["type"]).into_owned(),
    }
}
