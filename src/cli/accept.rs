//! `speakerd accept`.

use clap::Args;

use super::{CliError, CliResult, Options, block_on, client, note, print, reload};
use crate::daemon::control::{Command, list_server_tools};
use crate::daemon::logging::printable;
use crate::devices::mcp::{self, Description, Descriptions, Selection};
use crate::tools::Registry;

#[derive(Args)]
pub struct Arguments {
    /// A device of the kind `mcp`
    device: String,
    /// The server's names for the tools to accept [default: all of the device's `tools`]
    tools: Vec<String>,
    /// Only show all of the server's tools, and how they differ from the accepted ones
    #[arg(long, conflicts_with = "tools")]
    list: bool,
}

pub fn run(arguments: &Arguments, options: &Options) -> CliResult {
    let (configuration, _) = options.load()?;
    let name = &arguments.device;
    let Some(server) = configuration.registry.mcp_server(name) else {
        let message = format!("no real `mcp` device is declared as {name}");
        return Err(CliError::Message(message));
    };
    let present = present_tools(name, &configuration.registry, options)?;

    let selection = &server.selection;
    if arguments.list {
        return present
            .iter()
            .try_for_each(|(name, tool)| show(name, tool, selection));
    }
    let chosen = choose(&arguments.tools, selection, &present)?;
    save(&chosen, selection, options)?;

    let request = client::for_own_daemon(Command::Reload, options);
    if let Some((response, _)) = client::exchange(&request, options)? {
        reload::show(response)?;
    }
    chosen
        .iter()
        .try_for_each(|(name, tool)| show(name, tool, selection))?;
    print(format_args!("Accepted, in {}.", selection.file.display()))
}

/// Every tool that the server has now.
///
/// A daemon that runs is asked for them. It has the credentials, and runs the server as its own user.
fn present_tools(device: &str, registry: &Registry, options: &Options) -> CliResult<Descriptions> {
    let request = client::for_own_daemon(Command::ServerTools(device.to_owned()), options);
    let response = match client::exchange(&request, options)? {
        Some((response, _)) => response,
        None => block_on(async || Ok(list_server_tools(registry, device).await))?,
    };

    let tools = client::result(response).map_err(|error| match error {
        CliError::Message(message) => CliError::Message(printable(&message)),
        other => other,
    })?;
    Ok(serde_json::from_value(tools)?)
}

/// The server's tools with these names, or with no names all the picked ones.
fn choose(
    names: &[String],
    selection: &Selection,
    present: &Descriptions,
) -> CliResult<Descriptions> {
    let mut names = Vec::from_iter(names.iter().map(String::as_str));
    if names.is_empty() {
        names.extend(selection.names());
    }
    let refuse = |reason: String| {
        let all = printable(&Vec::from_iter(present.keys().cloned()).join(", "));
        CliError::Message(format!("{reason}; the server has: {all}"))
    };
    if names.is_empty() {
        return Err(refuse("the device's `tools` picks none".into()));
    }

    let mut chosen = Descriptions::new();
    for name in names {
        let tool = present.get(name);
        let tool = tool.ok_or_else(|| refuse(format!("there is no tool {name}")))?;
        if !selection.names().any(|picked| picked == name) {
            return Err(CliError::Message(format!(
                "add {name} to the device's `tools` first"
            )));
        }
        chosen.insert(name.to_owned(), tool.clone());
    }
    Ok(chosen)
}

/// Writes the file, and puts the old content back if the speaker could not start with the new.
fn save(chosen: &Descriptions, selection: &Selection, options: &Options) -> CliResult {
    let write = |tools: &Descriptions| {
        mcp::write_accepted(&selection.file, tools).map_err(|error| {
            CliError::Message(format!(
                "cannot write {}: {error}",
                selection.file.display()
            ))
        })
    };

    let mut accepted = selection.on_file.clone();
    accepted.extend(chosen.clone());
    write(&accepted)?;

    if let Err(problems) = options.load() {
        write(&selection.on_file)?;
        note("Nothing was accepted, as the configuration would have these errors:\n");
        return Err(problems);
    }
    Ok(())
}

/// Prints all that a model would be told of a tool, and what has changed in that.
fn show(name: &str, tool: &Description, selection: &Selection) -> CliResult {
    let accepted = selection.on_file.get(name);
    let state = match accepted {
        _ if !selection.names().any(|picked| picked == name) => "not picked",
        None => "new",
        Some(accepted) if accepted == tool => "unchanged",
        Some(_) => "changed",
    };

    let mut lines = vec![tool.description.clone(), tool.input_schema.to_string()];
    if let Some(accepted) = accepted {
        let differences = mcp::differences(accepted, tool);
        lines.extend(differences.iter().map(|line| format!("! {line}")));
    }

    print(format_args!("{} ({state})", mcp::reveal(name)))?;
    for line in lines {
        print(format_args!("    {}", mcp::reveal(&line)))?;
    }
    Ok(())
}
