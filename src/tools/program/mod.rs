//! Steps: reading them, and running them in order.

mod read;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use read::{Devices, Purpose};
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::Device;
use super::scheduler::Claim;
use crate::config::{DURATION, Scope, Template, excerpt, parse_duration};
use crate::devices::{self, Code, Effect, Failure, Origin};
use crate::system::Lock;

/// The name under which expressions find what every device's `setup` read, for a plugin that cannot spell its device.
const SETUP: &str = "setup";

#[derive(Default)]
pub struct Program {
    steps: Vec<Step>,
    /// Devices whose `setup` values the expressions use.
    consulted: Vec<Arc<Device>>,
}

struct Step {
    action: Action,
    binding: Option<String>,
    condition: Option<Template>,
    optional: bool,
    until: Option<Template>,
    /// The pause between the repeats of `until`.
    interval: Duration,
}

enum Action {
    /// With no device, in `setup`, it is on the device being set up.
    Device(Option<Arc<Device>>, Vec<(String, Template)>),
    Wait(Template),
    Require {
        condition: Template,
        error: Template,
        code: Code,
    },
    Let(Vec<(String, Template)>),
    /// Ends a rule quietly, unless the condition has just turned true.
    Becomes {
        condition: Template,
        rearm: Option<Template>,
    },
}

/// Which of a rule's `becomes` steps have fired and wait to be armed again.
pub type Latches = Arc<Mutex<HashSet<usize>>>;

/// One call's way through a program. It outlives the future that runs it, to tell what a timeout interrupted.
pub struct Run {
    pub scope: Scope,
    pub effect: Effect,
    pub origin: Origin,
    pub deadline: Instant,
    pub latches: Latches,
    /// The device that the call is waiting for.
    pub busy_with: Option<Arc<Device>>,
    /// Whether the present step has been carried out, and its `until` was not true.
    pub is_repeating: bool,
    /// Whether a `becomes` step ended it.
    pub ended_quietly: bool,
}

impl Run {
    pub fn new(scope: Scope, origin: Origin, deadline: Instant) -> Self {
        let (effect, latches) = Default::default();
        Self {
            scope,
            effect,
            origin,
            deadline,
            latches,
            busy_with: None,
            is_repeating: false,
            ended_quietly: false,
        }
    }

    /// Never returns past the deadline, so that no step starts late. The executor's timer then ends the call.
    async fn hold_if_late(&self) {
        if Instant::now() >= self.deadline {
            std::future::pending::<()>().await;
        }
    }

    fn is_true(&self, condition: &Template) -> Result<bool, Failure> {
        condition
            .is_true(&self.scope)
            .map_err(Failure::in_definition)
    }
}

impl Program {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    fn devices(&self) -> impl Iterator<Item = &Arc<Device>> {
        self.steps.iter().filter_map(|step| {
            if let Action::Device(device, _) = &step.action {
                device.as_ref()
            } else {
                None
            }
        })
    }

    pub fn claims(&self) -> Vec<Claim> {
        let mut claims: Vec<Claim> = self
            .devices()
            .chain(&self.consulted)
            .filter_map(|device| device.claim())
            .collect();
        claims.sort_by(|a, b| a.name.cmp(&b.name));
        claims.dedup_by(|a, b| a.name == b.name);
        claims
    }

    pub async fn run(&self, run: &mut Run) -> Result<(), Failure> {
        let mut setups = Map::new();
        for device in &self.consulted {
            run.busy_with = Some(device.clone());
            match device.prepare(run.deadline).await {
                Ok(values) => {
                    let values = Value::from(values);
                    run.scope.set(&device.name, &values);
                    setups.insert(device.name.clone(), values);
                    run.scope.set(SETUP, &setups.clone().into());
                }
                Err(_) if self.can_do_without(device) => {}
                Err(failure) => return Err(failure),
            }
        }
        self.run_steps(None, run, &mut |_, _| {}).await
    }

    /// Runs a device's `setup`, and returns its `as` and `let` values.
    pub async fn set_up(
        &self,
        device: &Device,
        run: &mut Run,
    ) -> Result<Map<String, Value>, Failure> {
        let mut values = Map::new();
        self.run_steps(Some(device), run, &mut |name, value| {
            drop(values.insert(name.to_owned(), value))
        })
        .await?;
        Ok(values)
    }

    fn can_do_without(&self, device: &Arc<Device>) -> bool {
        let uses = |step: &&Step| matches!(&step.action, Action::Device(Some(used), _) if Arc::ptr_eq(used, device));
        self.steps.iter().any(|step| uses(&step))
            && self.steps.iter().filter(uses).all(|step| step.optional)
    }

    async fn run_steps(
        &self,
        own: Option<&Device>,
        run: &mut Run,
        keep: &mut Keep<'_>,
    ) -> Result<(), Failure> {
        for (index, step) in self.steps.iter().enumerate() {
            match step.run(index, own, run, keep).await {
                Err(_) if step.optional => {
                    step.binding.iter().for_each(|name| run.scope.unset(name))
                }
                other => other?,
            }
            (run.busy_with, run.is_repeating) = (None, false);
            if run.ended_quietly {
                break;
            }
        }
        Ok(())
    }
}

/// Is told of each name that gets a value.
type Keep<'a> = dyn FnMut(&str, Value) + Send + 'a;

impl Step {
    async fn run(
        &self,
        index: usize,
        own: Option<&Device>,
        run: &mut Run,
        keep: &mut Keep<'_>,
    ) -> Result<(), Failure> {
        if let Some(condition) = &self.condition
            && !run.is_true(condition)?
        {
            return Ok(());
        }
        loop {
            run.hold_if_late().await;
            let value = self.action.run(index, own, run, keep).await?;
            if let Some(name) = &self.binding {
                run.scope.set(name, &value);
                keep(name, value);
            }
            if self
                .until
                .as_ref()
                .map_or(Ok(true), |until| run.is_true(until))?
            {
                return Ok(());
            }
            run.is_repeating = true;
            tokio::time::sleep(self.interval).await;
        }
    }
}

impl Action {
    async fn run(
        &self,
        index: usize,
        own: Option<&Device>,
        run: &mut Run,
        keep: &mut Keep<'_>,
    ) -> Result<Value, Failure> {
        match self {
            Self::Device(named, verbs) => {
                let Some(device) = named.as_deref().or(own) else {
                    return Ok(Value::Null);
                };
                if named.is_some() {
                    run.busy_with.clone_from(named);
                    device.prepare(run.deadline).await?;
                    run.hold_if_late().await;
                }
                let step = devices::Step {
                    device: &device.name,
                    verbs,
                    scope: &run.scope,
                    effect: &run.effect,
                    origin: run.origin,
                };
                let value = device.driver.run(step).await;
                if !device.is_speaker() {
                    device.note(value.as_ref().err());
                }
                return value.inspect_err(|_| device.distrust());
            }
            Self::Wait(duration) => {
                let duration =
                    parse_duration(&duration.text(&run.scope).map_err(Failure::in_definition)?);
                tokio::time::sleep(
                    duration.ok_or_else(|| {
                        Failure::in_definition(format!("`wait` must be {DURATION}"))
                    })?,
                )
                .await;
            }
            Self::Require {
                condition,
                error,
                code,
            } => {
                if !run.is_true(condition)? {
                    return Err(code.because(excerpt(
                        &error.text(&run.scope).map_err(Failure::in_definition)?,
                    )));
                }
            }
            Self::Let(bindings) => {
                for (name, template) in bindings {
                    match template
                        .render(&run.scope)
                        .map_err(Failure::in_definition)?
                    {
                        Some(value) => {
                            run.scope.set(name, &value);
                            keep(name, value);
                        }
                        None => run.scope.unset(name),
                    }
                }
            }
            Self::Becomes { condition, rearm } => {
                let holds = run.is_true(condition)?;
                let rearms = !holds
                    && rearm
                        .as_ref()
                        .map_or(Ok(true), |rearm| run.is_true(rearm))?;
                let mut fired = run.latches.locked();
                run.ended_quietly = !(holds && fired.insert(index));
                if rearms {
                    fired.remove(&index);
                }
            }
        }
        Ok(Value::Null)
    }
}
