//! `speakerd tools`.

use clap::Args;
use serde_json::Value;

use super::{Options, Outcome, client, print};
use crate::config::as_text;
use crate::daemon::control::{self, Command};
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

pub fn run(arguments: &Arguments, options: &Options) -> Outcome {
    let tools = client::result(if arguments.cloud {
        client::ask(Command::CloudTools, options)?
    } else if let Some((reply, _)) =
        client::exchange(&client::to_owner(Command::Tools, options), options)?
    {
        reply
    } else {
        control::list_tools(&options.load()?.0.registry)
    })?;
    if arguments.json {
        return print(format_args!("{tools:#}"));
    }
    for tool in tools.as_array().into_iter().flatten() {
        let description = as_text(&tool["description"])
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        print(printable(&signature(tool)))?;
        print(format_args!("    {}", printable(&description)))?;
    }
    Ok(())
}

/// Such as `self.lamp.set(on: boolean, seconds?: 1..60)`.
fn signature(tool: &Value) -> String {
    let schema = &tool["inputSchema"];
    let parameters =
        schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, parameter)| {
                let is_required = schema["required"]
                    .as_array()
                    .is_some_and(|required| required.iter().any(|other| other == name));
                let values = match (
                    parameter["enum"].as_array(),
                    parameter.get("minimum"),
                    parameter.get("maximum"),
                ) {
                    (Some(choices), ..) => {
                        choices.iter().map(as_text).collect::<Vec<_>>().join("|")
                    }
                    (_, Some(minimum), Some(maximum)) => format!("{minimum}..{maximum}"),
                    _ => as_text(&parameter["type"]).into_owned(),
                };
                format!("{name}{}: {values}", if is_required { "" } else { "?" })
            });
    format!(
        "{}({})",
        as_text(&tool["name"]),
        parameters.collect::<Vec<_>>().join(", ")
    )
}
