//! Reads steps, and reports every mistake that shows before they run.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use wildmatch::WildMatch;

use super::keys::{
    AS, BECOMES, CODE, DEVICE, ERROR, IF, INTERVAL, LET, MODIFIERS, OPTIONAL, REARM, REQUIRE,
    REQUIRE_CODES, STOP, UNTIL, WAIT,
};
use super::purpose::StepsOwner;
use super::step::{Action, DeviceAction, Program, Step};
use crate::config::{Field, Key, Names, Problem, Table, Template, closest};
use crate::devices::{ValueUse, speaker};
use crate::tools::device::Device;
use crate::tools::parameters::check_identifier;

const MAX_STEPS: usize = 64;

impl Program {
    /// Reads steps, and adds the names that they define to `names`.
    pub fn read<'a>(
        fields: impl Iterator<Item = Field<'a>>,
        names: &mut Names,
        purpose: StepsOwner<'_>,
    ) -> Self {
        let mut program = Self::default();

        for (index, field) in fields.enumerate() {
            if index == MAX_STEPS {
                field.error(format!("this step is past the limit of {MAX_STEPS} steps"));
                break;
            }
            if let Some(table) = field.table_with_any_keys() {
                let mut reader = StepReader {
                    table,
                    names,
                    purpose,
                };
                program.steps.extend(reader.step());
            }
        }
        program
    }
}

/// Reads one step.
struct StepReader<'a> {
    table: Table<'a>,
    names: &'a mut Names,
    purpose: StepsOwner<'a>,
}

impl StepReader<'_> {
    fn step(&mut self) -> Option<Step> {
        let table = self.table;
        let condition = self.condition(IF);
        let is_in_plugin = table.field.place().source.used_at.is_some();
        if is_in_plugin && matches!(condition, Some(Template::Literal(Value::Bool(false)))) {
            self.skip();
            return None;
        }

        let action = self.action();
        let binding = table.at(AS).and_then(|field| self.binding(field));
        let until = self.condition(UNTIL);
        if !table.has(UNTIL) {
            table.forbid(&[INTERVAL], "goes with `until`");
        }

        Some(Step {
            binding,
            condition,
            until,
            is_optional: table.flag(OPTIONAL),
            interval: table.get(INTERVAL).unwrap_or_default(),
            action: action?,
        })
    }

    /// Passes over a step that a plugin's settings rule out, perhaps along with its device.
    ///
    /// Later steps may use its names, which stay undefined.
    fn skip(&mut self) {
        self.names.variables.extend(self.table.get(AS));
        for field in self.table.fields_of(LET) {
            self.names.variables.push(field.key.to_owned());
        }
    }

    fn condition(&self, key: Key) -> Option<Template> {
        Template::read_condition(self.table.at(key)?, self.names)
    }

    fn binding(&mut self, field: Field<'_>) -> Option<String> {
        let name: String = field.parse()?;
        self.define(&name, field);
        Some(name)
    }

    fn define(&mut self, name: &str, field: Field<'_>) {
        check_identifier(name, field);
        if self.names.constants.contains_key(name) {
            field.error(format!(
                "`{name}` is a setting of this plugin; give this value another name"
            ));
        }
        self.names.variables.push(name.to_owned());
    }

    fn allow_only(&self, keys: &[Key]) {
        self.table.allow_only("key", &[keys, MODIFIERS].concat());
    }

    fn action(&mut self) -> Option<Action> {
        let table = self.table;
        if table.has(DEVICE) {
            self.device_action()
        } else if let Some(field) = table.at(WAIT) {
            self.wait_action(field)
        } else if table.has(REQUIRE) {
            self.require_action()
        } else if table.has(LET) {
            Some(self.let_action())
        } else if let Some(field) = table.at(BECOMES) {
            self.becomes_action(field)
        } else if let StepsOwner::Setup(_) = self.purpose {
            self.device_action()
        } else if let Some(field) = table.at(STOP) {
            self.stop_action(field)
        } else {
            table.field.problems.add(no_action(table));
            None
        }
    }

    fn wait_action(&self, field: Field<'_>) -> Option<Action> {
        self.allow_only(&[WAIT]);
        if field.is_literal() {
            field.parse::<Duration>()?;
        }
        Template::read(field, self.names).map(Action::Wait)
    }

    fn require_action(&self) -> Option<Action> {
        self.allow_only(&[REQUIRE, ERROR, CODE]);
        let codes = REQUIRE_CODES.map(|code| (code.name(), code));
        let code = self.table.choice(CODE, &codes);
        let condition = self.condition(REQUIRE);
        let error = Template::read(self.table.require_field(ERROR)?, self.names)?;

        Some(Action::Require {
            condition: condition?,
            error,
            code: code?,
        })
    }

    fn let_action(&mut self) -> Action {
        self.allow_only(&[LET]);

        let mut bindings = Vec::new();
        for field in self.table.fields_of(LET) {
            if let Some(template) = Template::read(field, self.names) {
                bindings.push((field.key.to_owned(), template));
            }
            self.define(field.key, field);
        }
        Action::Let(bindings)
    }

    fn becomes_action(&self, field: Field<'_>) -> Option<Action> {
        self.allow_only(&[BECOMES, REARM]);
        if !matches!(self.purpose, StepsOwner::Rule { .. }) {
            field.error("`becomes` is for rules; a tool uses `require`");
        }

        Some(Action::Becomes {
            rearm: self.condition(REARM),
            condition: self.condition(BECOMES)?,
        })
    }

    fn stop_action(&self, field: Field<'_>) -> Option<Action> {
        self.allow_only(&[STOP]);

        if field.is_literal() {
            let written: String = field.parse()?;
            let pattern = WildMatch::new(&written);
            let known = &self.purpose.declared()?.background_tools;
            if written != "*" && !known.iter().any(|tool| pattern.matches(tool)) {
                let known = known.iter().map(String::as_str);
                let problem = Problem::unknown(field.place(), "background tool", &written, known);
                field.problems.add(problem);
            }
        }
        Template::read(field, self.names).map(Action::Stop)
    }

    fn device_action(&self) -> Option<Action> {
        // The verbs come first, so that their mistakes show even where the device is unknown.
        let mut verbs = Vec::new();
        for field in self.verb_fields() {
            if let Some(template) = Template::read(field, self.names) {
                verbs.push((field.key.to_owned(), template));
            }
        }

        let (device, confirms) = match self.purpose {
            StepsOwner::Setup(own) => {
                self.check_is_own_device(own)?;
                (None, self.check_verbs(own))
            }
            _ => {
                let device = self.named_device()?;
                let confirms = self.check_verbs(&device);
                (Some(device), confirms)
            }
        };
        let value_use = if self.table.has(AS) {
            ValueUse::Computed
        } else {
            ValueUse::Unused
        };
        Some(Action::Device(DeviceAction {
            device,
            verbs,
            confirms,
            value_use,
        }))
    }

    fn verb_fields(&self) -> impl Iterator<Item = Field<'_>> {
        let is_modifier = |name: &str| MODIFIERS.iter().any(|key| key.name == name);
        let fields = self.table.fields();
        fields.filter(move |field| field.key != DEVICE.name && !is_modifier(field.key))
    }

    fn named_device(&self) -> Option<Arc<Device>> {
        let field = self.table.at(DEVICE)?;
        let name: String = field.fixed()?.parse()?;
        self.purpose.declared()?.device(&name, field).cloned()
    }

    fn check_is_own_device(&self, own: &Device) -> Option<()> {
        match self.table.at(DEVICE) {
            Some(field) if field.fixed()?.parse::<String>()? != own.name => field.expected(
                format!("\"{}\": `setup` works on its own device only", own.name),
            ),
            _ => Some(()),
        }
    }

    /// Checks the verbs against `device`. Returns whether the step confirms a dangerous call.
    fn check_verbs(&self, device: &Device) -> bool {
        let known = device.kind.verbs;
        let is_known = |field: Field<'_>| known.iter().any(|verb| verb.name == field.key);
        if self.verb_fields().all(is_known) {
            device.driver.check(self.table);
        } else {
            let what = format!("{} step", device.kind.name);
            self.table
                .allow_only(&what, &[known, MODIFIERS, &[DEVICE]].concat());
        }

        let confirms = device.is_speaker() && speaker::confirms(self.table);
        if confirms
            && !matches!(
                self.purpose,
                StepsOwner::Rule {
                    may_confirm: true,
                    ..
                }
            )
        {
            let message =
                "only a rule on a button's `press`, `release` or `long_press` can confirm";
            self.table.field.error(message);
        }
        confirms
    }
}

/// The error for a step that does not say what it does.
fn no_action(table: Table<'_>) -> Problem {
    let message = "a step needs `device`, `wait`, `require` or `let`";
    let problem = Problem::error(table.field.place(), message);

    let actions = [DEVICE, WAIT, REQUIRE, LET, BECOMES, STOP].map(|key| key.name);
    for field in table.fields() {
        if let Some(likely) = closest(field.key, actions) {
            return problem.help(format!("for `{}`, did you mean `{likely}`?", field.key));
        }
    }
    problem
}
