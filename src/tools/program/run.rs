//! The state of one run through a program.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::time::Instant;

use crate::config::{Scope, Template};
use crate::devices::{Effect, Failure, Origin};
use crate::tools::background::BackgroundWork;
use crate::tools::device::{Device, SetupValues};

/// The indexes of a rule's `becomes` steps that have passed, and wait to be armed again.
pub type ThresholdStates = Arc<Mutex<HashSet<usize>>>;

/// One run through a program.
///
/// It outlives the future that runs it, so that it can tell what a timeout interrupted.
pub struct Run {
    pub scope: Scope,
    pub effect: Effect,
    pub origin: Origin,
    pub deadline: Instant,
    /// Whether a person has just pressed a physical button for it.
    pub may_confirm: bool,
    /// Whether a timer started it. A twin then logs its steps only at the level `debug`.
    pub is_periodic: bool,
    /// Whether an argument is a secret. A twin then logs its steps without their values.
    pub has_secret: bool,
    pub thresholds: ThresholdStates,
    /// The background calls that a step can stop.
    pub background: BackgroundWork,
    /// Its own id among those, if it is one.
    pub background_id: Option<u64>,
    pub progress: Progress,
    /// For a `setup`: every value that it has named.
    pub(super) named_values: Option<SetupValues>,
}

/// How far a run has got.
#[derive(Default)]
pub struct Progress {
    /// The device that the present step is waiting for.
    pub waiting_for: Option<Arc<Device>>,
    /// Whether the present step has run, and its `until` was not true.
    pub is_repeating: bool,
    /// Whether a `becomes` step ended the run.
    pub ended_quietly: bool,
    /// The outputs that its steps may have switched.
    pub switched_outputs: Vec<Arc<Device>>,
}

impl Run {
    pub fn new(scope: Scope, origin: Origin, deadline: Instant) -> Self {
        Self {
            scope,
            effect: Effect::default(),
            origin,
            deadline,
            may_confirm: false,
            is_periodic: false,
            has_secret: false,
            thresholds: ThresholdStates::default(),
            background: BackgroundWork::default(),
            background_id: None,
            progress: Progress::default(),
            named_values: None,
        }
    }

    /// Lets other tasks run after heavy work, and never returns once the deadline has passed.
    ///
    /// That way no step starts late. The executor's timer ends the call.
    pub(super) async fn checkpoint(&self) {
        self.scope.yield_if_busy().await;
        if Instant::now() >= self.deadline {
            std::future::pending::<()>().await;
        }
    }

    pub(super) fn is_true(&self, condition: &Template) -> Result<bool, Failure> {
        condition
            .is_true(&self.scope)
            .map_err(Failure::in_definition)
    }

    /// Whether a condition is true. One that is not there counts as true.
    pub(super) fn is_met(&self, condition: Option<&Template>) -> Result<bool, Failure> {
        condition.map_or(Ok(true), |condition| self.is_true(condition))
    }

    pub(super) fn text(&self, template: &Template) -> Result<String, Failure> {
        template.text(&self.scope).map_err(Failure::in_definition)
    }

    pub(super) fn bind(&mut self, name: &str, value: Value) -> Result<(), Failure> {
        self.scope
            .set(name, &value)
            .map_err(Failure::in_definition)?;
        if let Some(values) = &mut self.named_values {
            values.insert(name.to_owned(), value);
        }
        Ok(())
    }

    /// Notes that a step may switch `device`, if that is an output.
    pub(super) fn note_switching(&mut self, device: &Arc<Device>) {
        let switched = &mut self.progress.switched_outputs;
        if device.driver.is_output() && !switched.iter().any(|known| Arc::ptr_eq(known, device)) {
            switched.push(device.clone());
        }
    }
}
