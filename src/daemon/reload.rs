//! Live reload: the new configuration is checked whole, and swapped in at once or not at all.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::supervisor::Supervisor;
use super::{Daemon, ReloadOutcome, Settings, configuration, outputs, systemd};
use crate::config::{Problems, redact};
use crate::mcp::HttpSettings;
use crate::system::{BlockingError, Lock};
use crate::tools::Registry;

const READ_TIMEOUT: Duration = Duration::from_secs(30);
const OUTPUT_LIST_TIMEOUT: Duration = Duration::from_secs(2);

/// Why a reload was refused.
#[derive(Debug, thiserror::Error)]
enum ReloadError {
    /// With the errors as `check` prints them.
    #[error("{0}")]
    Invalid(String),
    #[error("cannot read the configuration: {0}")]
    Reader(#[from] BlockingError),
    #[error("cannot read the configuration: it took more than {} s", READ_TIMEOUT.as_secs())]
    TooSlow,
}

/// A configuration that has passed the check.
struct NewConfiguration {
    settings: Settings,
    registry: Registry,
    http: Option<HttpSettings>,
    warnings: String,
}

impl Daemon {
    /// Reads the files again. It returns once every removed output is in its safe state.
    pub async fn reload(self: &Arc<Self>) -> ReloadOutcome {
        let mut supervisor = self.supervisor.lock().await;
        systemd::reloading();

        let outcome = match self.read_configuration().await {
            Ok(new) => self.apply(new, &mut supervisor).await,
            Err(error) => self.refuse_reload(&error),
        };

        *self.last_reload.locked() = outcome.clone();
        systemd::ready(&self.status().summary());
        outcome
    }

    async fn read_configuration(self: &Arc<Self>) -> Result<NewConfiguration, ReloadError> {
        let daemon = self.clone();
        let reading = self.reader.run(move |()| daemon.read_files());

        match timeout(READ_TIMEOUT, reading).await {
            Ok(read) => read?,
            Err(_) => Err(ReloadError::TooSlow),
        }
    }

    /// Reads and checks the files, and lists the outputs of both configurations. This blocks.
    fn read_files(&self) -> Result<NewConfiguration, ReloadError> {
        let problems = Problems::default();
        let previous = self.dispatcher.registry();
        let context = |_: &Settings| self.device_context.clone();
        let read = configuration::read(&self.locations, context, Some(&previous), &problems);

        let report = redact(&problems.to_string()).into_owned();
        let Some(loaded) = read else {
            return Err(ReloadError::Invalid(report));
        };

        outputs::write_with_retiring(&loaded.registry, &previous.devices, &self.locations);
        Ok(NewConfiguration {
            settings: loaded.settings,
            registry: loaded.registry,
            http: loaded.http,
            warnings: report,
        })
    }

    async fn apply(
        self: &Arc<Self>,
        new: NewConfiguration,
        supervisor: &mut Supervisor,
    ) -> ReloadOutcome {
        let tools = new.registry.tool_count();
        let needs_restart = self.settings.needing_restart(&new.settings);
        let outcome = ReloadOutcome {
            error: None,
            warnings: Some(new.warnings.clone()).filter(|warnings| !warnings.is_empty()),
            needs_restart: needs_restart.into_iter().map(String::from).collect(),
        };

        self.dispatcher.replace(new.registry);
        self.listener.configure(new.http);
        let closing_outputs = supervisor.update(&self.dispatcher, &self.events);
        new.settings.log.apply();
        // `status` shows the new tools from here on, and must not show an old error beside them.
        *self.last_reload.locked() = outcome.clone();

        if !closing_outputs.is_empty() {
            join_all(closing_outputs).await;
            self.list_outputs().await;
        }

        for line in new.warnings.lines() {
            log::warn!("{line}");
        }
        log::info!("reloaded: {tools} tools");
        for section in &outcome.needs_restart {
            log::warn!("the change to [{section}] needs a restart");
        }
        outcome
    }

    /// Takes the retired outputs off the list. If that fails, the list only has too many.
    async fn list_outputs(self: &Arc<Self>) {
        let daemon = self.clone();
        let write =
            move |(): &mut ()| outputs::write(&daemon.dispatcher.registry(), &daemon.locations);
        let _ = timeout(OUTPUT_LIST_TIMEOUT, self.reader.run(write)).await;
    }

    fn refuse_reload(&self, error: &ReloadError) -> ReloadOutcome {
        let error = error.to_string();
        log::error!("the reload was refused, and the old configuration goes on");
        for line in error.lines() {
            log::error!("{line}");
        }

        ReloadOutcome {
            error: Some(error),
            warnings: None,
            needs_restart: self.last_reload.locked().needs_restart.clone(),
        }
    }
}
