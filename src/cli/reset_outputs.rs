//! `speakerd reset-outputs`: puts back the outputs of a daemon that was killed.

use futures_util::future::join_all;

use super::{CliResult, Options, block_on};
use crate::daemon::{close_all, outputs};
use crate::tools::{ActivityFeed, Dispatcher};

pub fn run(options: &Options) -> CliResult {
    let outputs_file = outputs::file(&options.locations());
    if !outputs_file.exists() {
        return Ok(());
    }

    let options = Options {
        config: Some(outputs_file),
        ..*options
    };
    let (configuration, _) = options.load()?;
    let outputs = configuration.registry.devices.clone();
    let speaker = configuration.device_context.speaker;
    let dispatcher = Dispatcher::new(configuration.registry, speaker, ActivityFeed::default());

    block_on(async || {
        // Opening an output sets its initial level. One that is absent drives nothing.
        join_all(outputs.iter().map(|output| dispatcher.open(output))).await;
        close_all(&outputs).await;
        Ok(())
    })
}
