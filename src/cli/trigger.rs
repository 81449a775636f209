//! `speakerd trigger`.

use clap::Args;
use serde_json::{Map, Value};

use super::{CliError, CliResult, Options, json_object, tell};
use crate::daemon::control::Command;

#[derive(Args)]
pub struct Arguments {
    #[arg(value_name = "DEVICE.EVENT")]
    event: String,
    /// What rules see as `event`, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    data: Option<Map<String, Value>>,
}

pub fn run(Arguments { event, data }: Arguments, options: &Options) -> CliResult {
    let (device, event) = event
        .rsplit_once('.')
        .ok_or_else(|| CliError::Message("write the event as DEVICE.EVENT".into()))?;

    let command = Command::Trigger {
        device: device.into(),
        event: event.into(),
        data: data.unwrap_or_default().into(),
    };
    tell::run(command, options)
}
