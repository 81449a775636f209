//! `speakerd call`.

use std::sync::Arc;

use clap::Args;
use serde_json::{Map, Value};

use super::standalone::without_daemon;
use super::{CliError, CliResult, Options, client, json_object, print};
use crate::daemon::control::{self, Command, ControlResponse};
use crate::devices::{Code, Origin, Outcome};
use crate::tools::Dispatcher;

#[derive(Args)]
pub struct Arguments {
    name: String,
    /// Each value is converted to its parameter's type; a list is written [1,2]
    #[arg(value_name = "KEY=VALUE", value_parser = pair)]
    pairs: Vec<(String, Value)>,
    /// The arguments as a JSON object
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    args: Option<Map<String, Value>>,
}

fn pair(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.into()))
}

pub fn run(Arguments { name, pairs, args }: Arguments, options: &Options) -> CliResult {
    let mut arguments = args.unwrap_or_default();
    for (key, value) in pairs {
        if arguments.insert(key.clone(), value).is_some() {
            return Err(CliError::Message(format!("{key} is given twice")));
        }
    }

    let arguments = Value::Object(arguments);
    let command = Command::Call {
        tool: name.clone(),
        arguments: arguments.clone(),
    };
    let request = client::for_own_daemon(command, options);
    if let Some((response, _)) = client::exchange(&request, options)? {
        return show(response);
    }

    let (configuration, _) = options.load()?;
    let call = async |dispatcher: Arc<Dispatcher>| {
        let response = control::call(&dispatcher, &name, arguments, Origin::Local).await;
        // No speaker can announce how background work ends, so the command tells that itself.
        dispatcher.wait_until_idle().await;
        show(background_failure(&dispatcher).unwrap_or(response))
    };
    let cancelled = CliError::Message("the call was cancelled, so its outcome is unknown".into());
    without_daemon(configuration, call, Err(cancelled))
}

fn background_failure(dispatcher: &Dispatcher) -> Option<ControlResponse> {
    let work = dispatcher.background_status().failed.pop()?;
    let failure = Code::Failed
        .because(work.error)
        .with_outcome(Outcome::Unknown);
    Some(ControlResponse::Failed(failure.to_json()))
}

/// Prints the JSON of a call's result or failure.
pub fn show(response: ControlResponse) -> CliResult {
    if let ControlResponse::Failed(failure) = response {
        // The exit code is the verdict, even if nobody reads the output.
        let _ = print(failure);
        return Err(CliError::Reported);
    }
    print(client::result(response)?)
}
