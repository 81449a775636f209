//! `speakerd call`.

use clap::Args;
use serde_json::{Map, Value};

use super::standalone::with_own_door;
use super::{Failure, Options, Outcome, client, json_object, print};
use crate::daemon::control::{self, Command, Reply};
use crate::devices::Origin;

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

pub fn run(Arguments { name, pairs, args }: Arguments, options: &Options) -> Outcome {
    let mut arguments = args.unwrap_or_default();
    for (key, value) in pairs {
        if arguments.insert(key.clone(), value).is_some() {
            return Err(Failure::Message(format!("{key} is given twice")));
        }
    }
    let command = Command::Call {
        tool: name.clone(),
        arguments: arguments.clone().into(),
    };
    match client::exchange(&client::to_owner(command, options), options)? {
        Some((reply, _)) => show(reply),
        None => {
            let call = async |dispatcher| {
                show(control::call(&dispatcher, &name, arguments.into(), Origin::Local).await)
            };
            let cancelled =
                Failure::Message("the call was cancelled, so its outcome is unknown".into());
            with_own_door(options.load()?.0, call, Err(cancelled))
        }
    }
}

pub fn show(reply: Reply) -> Outcome {
    match reply {
        Reply::Failed(failure) => print(failure).and(Err(Failure::Reported)),
        reply => print(client::result(reply)?),
    }
}
