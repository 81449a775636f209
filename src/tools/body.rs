//! What a tool or a rule runs: its steps, its result and its announcements.

use std::time::Duration;

use serde_json::json;

use super::call::Answer;
use super::program::{Program, Run, STEPS_TYPE, StepsOwner};
use super::scheduler::Claim;
use crate::config::{Field, Key, Names, Table, Template, Type, keys};
use crate::devices::Failure;

keys! {
    /// The keys that a tool shares with a rule that has steps.
    pub const KEYS;
    /// What it does: up to 64 steps, which run in order.
    pub STEPS = Key::new("steps", STEPS_TYPE);
    /// The time that it may take. For a call, this counts from its arrival to its answer.
    TIMEOUT = Key::new("timeout", Type::Duration)
        .default_described("the executor's for a tool, and 10 s for a rule");
    /// A text that is spoken as the steps start.
    SAY_BEFORE = Key::new("say_before", Type::Any);
    /// A text that is spoken when the steps have succeeded. In a tool, it can use `result`.
    SAY_AFTER = Key::new("say_after", Type::Any);
}

/// The key of a tool's result, and the name under which `say_after` finds it.
pub const RESULT: &str = "result";

/// What runs, for a tool or a rule.
pub struct Body {
    pub program: Program,
    result: Option<Template>,
    pub claims: Vec<Claim>,
    pub timeout: Duration,
    pub say_before: Option<Template>,
    pub say_after: Option<Template>,
}

impl Body {
    /// Reads it from a tool or a rule. `given` holds the names that exist before the first step.
    pub fn read(
        table: Table<'_>,
        given: &Names,
        purpose: StepsOwner<'_>,
        default_timeout: Duration,
    ) -> Self {
        let template = |key, names: &Names| Template::read(table.at(key)?, names);
        let say_before = template(SAY_BEFORE, given);

        let is_given = |name: &str| {
            given.variables.iter().any(|own| own == name) || given.constants.contains_key(name)
        };
        let mut names = given.clone();
        let setup_names = purpose.setup_names().into_iter();
        names
            .variables
            .extend(setup_names.filter(|name| !is_given(name)));
        let mut program = Program::read(table.items_of(STEPS), &mut names, purpose);

        let result = table.at(RESULT).and_then(Field::table_with_any_keys);
        let result = result.and_then(|result| Template::read(result.field, &names));
        names.variables.push(RESULT.to_owned());
        let say_after = template(SAY_AFTER, &names);

        let after_steps: Vec<_> = result.iter().chain(&say_after).collect();
        program.find_needed_setups(purpose, &after_steps, &is_given);
        // Through the result, `say_after` can compute with any value that is passed on whole.
        let computes_with_result = |text: &Template| text.computes_with(RESULT, true);
        if !say_after.as_ref().is_some_and(computes_with_result) {
            program.find_shown_values(&after_steps);
        }

        let timeout = table.get(TIMEOUT).unwrap_or(default_timeout);
        if let Some(steps) = table.at(STEPS) {
            program.check_waits(timeout, steps);
        }

        Self {
            claims: program.claims(),
            program,
            result,
            timeout,
            say_before,
            say_after,
        }
    }

    /// Runs the steps, and gives the result.
    pub async fn run(&self, run: &mut Run) -> Answer {
        self.program.run(run).await?;

        let Some(result) = &self.result else {
            return Ok(json!({ "ok": true }));
        };
        let result = result.render(&run.scope).map_err(Failure::in_definition)?;
        Ok(result.unwrap_or_default())
    }
}
