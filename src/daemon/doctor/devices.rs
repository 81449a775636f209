//! Checks that each device is there, and that no rule is failing.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Finding;
use crate::tools::{Device, Dispatcher};

const FIX_RULE: &str = "Correct the rule, or the device that it uses.";

pub async fn check(dispatcher: &Dispatcher) -> Vec<Finding> {
    let registry = dispatcher.registry();
    let declared = registry
        .devices
        .iter()
        .filter(|device| !device.is_speaker());
    join_all(declared.map(|device| probe(dispatcher, device))).await
}

async fn probe(dispatcher: &Dispatcher, device: &Arc<Device>) -> Finding {
    let check = format!("device.{}", device.name);

    match dispatcher.probe(device).await {
        Err(failure) => Finding::fail(&check, &failure.error, device.driver.advice_for(&failure)),
        Ok(()) if device.simulated => Finding::skip(&check, "it is simulated"),
        Ok(()) if device.kind.name == "spi" => {
            Finding::pass(&check, "its bus opens; SPI cannot tell if a chip is on it")
        }
        Ok(()) => Finding::pass(&check, format!("this {} device is there", device.kind.name)),
    }
}

/// A warning for each rule whose last run failed.
pub fn check_rules(dispatcher: &Dispatcher) -> Vec<Finding> {
    let failing = dispatcher.rules_status().failing.into_iter();
    let warnings =
        failing.map(|rule| Finding::warn(&format!("rule.{}", rule.name), rule.error, FIX_RULE));
    warnings.collect()
}
