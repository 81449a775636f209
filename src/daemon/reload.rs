//! Live reload: the new configuration is checked whole, and then swapped in at once or not at all.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Daemon, configuration, outputs, systemd};
use crate::config::{Problems, redact};
use crate::system::Lock;

const TIMEOUT: Duration = Duration::from_secs(30);

/// How the last reload went.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Why it changed nothing.
    pub error: Option<String>,
    pub warnings: Option<String>,
    /// The sections in which the files differ from what is running.
    pub needs_restart: Vec<String>,
}

impl Daemon {
    pub async fn reload(self: &Arc<Self>) -> Outcome {
        let mut supervisor = self.supervisor.lock().await;
        systemd::reloading();
        let daemon = self.clone();
        let read = self.reader.run(move |()| {
            let (problems, previous) = (Problems::default(), daemon.dispatcher.registry());
            let read = configuration::read(
                &daemon.locations,
                |_| daemon.device_context.clone(),
                Some(&previous),
                &problems,
            );
            read.iter()
                .for_each(|(_, registry, ..)| outputs::note(registry, &daemon.locations));
            (read, redact(&problems.to_string()).into_owned())
        });
        let (read, problems) = match tokio::time::timeout(TIMEOUT, read).await {
            Ok(Ok(read)) => read,
            Ok(Err(error)) => (None, format!("cannot read the configuration: {error}")),
            Err(_) => (
                None,
                "cannot read the configuration: it took more than 30 s".into(),
            ),
        };
        let outcome = if let Some((settings, registry, http, _)) = read {
            let (tools, needs_restart) = (
                registry.tool_count(),
                self.settings.needing_restart(&settings),
            );
            self.dispatcher.replace(registry);
            self.listener.configure(http);
            supervisor.update(&self.dispatcher, &self.events);
            settings.log.apply();
            problems.lines().for_each(|line| log::warn!("{line}"));
            log::info!("reloaded: {tools} tools");
            needs_restart
                .iter()
                .for_each(|section| log::warn!("the change to [{section}] needs a restart"));
            let needs_restart = needs_restart.into_iter().map(String::from).collect();
            Outcome {
                error: None,
                warnings: Some(problems).filter(|warnings| !warnings.is_empty()),
                needs_restart,
            }
        } else {
            log::error!("the reload was refused, and the old configuration goes on");
            problems.lines().for_each(|line| log::error!("{line}"));
            Outcome {
                error: Some(problems),
                warnings: None,
                needs_restart: self.last_reload.locked().needs_restart.clone(),
            }
        };
        *self.last_reload.locked() = outcome.clone();
        systemd::ready(&self.summary());
        outcome
    }
}
