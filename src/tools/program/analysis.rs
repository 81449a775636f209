//! What can be told of a program before it runs: the devices that it needs, and its waits.

use std::sync::Arc;
use std::time::Duration;

use super::purpose::StepsOwner;
use super::step::{Action, Program, SETUP, Step};
use crate::config::{Field, Problem, Template, format_duration, parse_duration};
use crate::devices::ValueUse;
use crate::tools::device::Device;
use crate::tools::scheduler::Claim;

impl Program {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The device of each step that names one.
    pub fn devices(&self) -> impl Iterator<Item = &Arc<Device>> {
        self.steps.iter().filter_map(Step::device)
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.steps.iter().flat_map(Step::templates)
    }

    /// What a job must hold to run it, each claim once.
    pub fn claims(&self) -> Vec<Claim> {
        let devices = self.devices().chain(&self.needed_setups);
        let mut claims: Vec<Claim> = devices.filter_map(|device| device.claim()).collect();

        claims.sort_by(|a, b| a.name.cmp(&b.name));
        claims.dedup_by(|a, b| a.name == b.name);
        claims
    }

    /// Notes the devices whose `setup` values are used, by the steps or by `after_steps`.
    ///
    /// A name for which `is_given` is true, such as a parameter, hides a device of that name.
    pub fn find_needed_setups(
        &mut self,
        purpose: StepsOwner<'_>,
        after_steps: &[&Template],
        is_given: &dyn Fn(&str) -> bool,
    ) {
        let Some(declared) = purpose.declared() else {
            return;
        };
        let uses = |name: &str| {
            let mut templates = self.templates().chain(after_steps.iter().copied());
            !is_given(name) && templates.any(|template| template.uses(&|used| used == name))
        };
        let has_step_on = |device| self.devices().any(|used| Arc::ptr_eq(used, device));

        let mut needed = Vec::new();
        for device in declared.devices.values().flatten() {
            if device.setup.is_some() && (uses(&device.name) || has_step_on(device) && uses(SETUP))
            {
                needed.push(device.clone());
            }
        }
        self.needed_setups = needed;
    }

    /// Marks the steps whose values are only shown, by the steps and by `after_steps`.
    pub fn find_shown_values(&mut self, after_steps: &[&Template]) {
        for index in 0..self.steps.len() {
            let Some(name) = &self.steps[index].binding else {
                continue;
            };
            let is_computed = self.templates().any(|one| one.computes_with(name, false))
                || after_steps.iter().any(|one| one.computes_with(name, true));

            if !is_computed && let Action::Device(action) = &mut self.steps[index].action {
                action.value_use = ValueUse::Shown;
            }
        }
    }

    /// Whether it has steps on `device`, and all of them are optional.
    pub(super) fn can_do_without(&self, device: &Arc<Device>) -> bool {
        let is_on_it = |step: &&Step| step.device().is_some_and(|used| Arc::ptr_eq(used, device));
        let mut steps = self.steps.iter().filter(is_on_it).peekable();
        steps.peek().is_some() && steps.all(|step| step.is_optional)
    }

    /// Reports written-out waits that the timeout can never allow.
    pub fn check_waits(&self, timeout: Duration, field: Field<'_>) {
        let mut certain = Duration::ZERO;
        let mut longest_conditional = Duration::ZERO;
        for step in &self.steps {
            let wait = written_wait(step).unwrap_or_default();
            match step.condition {
                None => certain += wait,
                Some(_) => longest_conditional = longest_conditional.max(wait),
            }
        }

        let total = certain + longest_conditional;
        if total >= timeout {
            let message = format!(
                "these steps wait for {}, and the timeout is {}",
                format_duration(total),
                format_duration(timeout)
            );
            let problem = Problem::error(field.place(), message);
            field
                .problems
                .add(problem.help("raise `timeout`, or use `for` on an output"));
        }
    }
}

/// A step's `wait` or `pause`, if that is written out.
fn written_wait(step: &Step) -> Option<Duration> {
    let wait = match &step.action {
        Action::Wait(duration) => duration,
        Action::Device(action) => action.verb("pause")?,
        _ => return None,
    };
    match wait {
        Template::Literal(text) => parse_duration(text.as_str()?),
        _ => None,
    }
}
