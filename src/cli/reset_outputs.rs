//! `speakerd reset-outputs`: a daemon that was killed could not put its outputs back.

use futures_util::future::join_all;

use super::{Options, Outcome, block_on};
use crate::daemon::{Configuration, close_all, outputs};
use crate::tools::{Dispatcher, Feed};

pub fn run(options: &Options) -> Outcome {
    let driven = outputs::file(&options.locations());
    if !driven.exists() {
        return Ok(());
    }
    let Configuration {
        registry,
        device_context,
        ..
    } = Options {
        config: Some(driven),
        ..*options
    }
    .load()?
    .0;
    let outputs = registry.devices.clone();
    let dispatcher = Dispatcher::new(registry, device_context.speaker, Feed::default());
    block_on(async {
        // Opening an output sets its initial level. One that is absent drives nothing, and the dispatcher logs it.
        join_all(outputs.iter().map(|output| dispatcher.open(output))).await;
        close_all(&outputs).await;
        Ok(())
    })
}
