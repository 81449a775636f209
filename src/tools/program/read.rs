//! Reads steps, and reports every mistake that shows before they run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Action, Program, SETUP, Step};
use crate::config::{Field, Names, Problem, Table, Template, format_duration, parse_duration};
use crate::devices::{Code, speaker};
use crate::tools::Device;
use crate::tools::parameters::check_identifier;

const MAX_STEPS: usize = 64;
const COMMON_KEYS: &[&str] = &["as", "if", "optional", "until", "interval"];
const DEFAULT_INTERVAL: Duration = Duration::from_millis(10);

/// Every declared device. One whose declaration has errors is `None`, so that its users are not blamed too.
pub type Devices = BTreeMap<String, Option<Arc<Device>>>;

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Setup(&'a Device),
    Tool(&'a Devices),
    /// `by_hand` is true for a rule that only a button can start.
    Rule {
        devices: &'a Devices,
        by_hand: bool,
    },
}

impl Program {
    /// Adds to `names` what the steps define, for the result and announcements that follow them.
    pub fn read<'a>(
        fields: impl Iterator<Item = Field<'a>>,
        names: &mut Names,
        purpose: Purpose<'_>,
    ) -> Self {
        let mut steps = Vec::new();
        for (index, field) in fields.enumerate() {
            if index == MAX_STEPS {
                field.error(format!("this step is past the limit of {MAX_STEPS} steps"));
                break;
            }
            steps.extend(
                field
                    .open_table()
                    .and_then(|table| read_step(table, names, purpose)),
            );
        }
        Self {
            steps,
            consulted: Vec::new(),
        }
    }

    /// The names by which expressions reach what `setup` read. The program's own names take precedence.
    pub fn setup_names(devices: &Devices) -> impl Iterator<Item = String> {
        let with_setup = devices
            .iter()
            .filter(|(_, device)| device.as_ref().is_none_or(|device| device.has_setup()));
        with_setup
            .map(|(name, _)| name.clone())
            .chain([SETUP.to_owned()])
    }

    /// Notes which devices' `setup` values are used, by the steps or by the templates that come `after` them.
    pub fn consult(
        &mut self,
        devices: &Devices,
        after: &[&Template],
        is_own_name: &dyn Fn(&str) -> bool,
    ) {
        let uses = |name: &str| {
            let mut templates = self
                .steps
                .iter()
                .flat_map(Step::templates)
                .chain(after.iter().copied());
            !is_own_name(name) && templates.any(|template| template.uses(&|used| used == name))
        };
        let stepped_on = |device| self.devices().any(|used| Arc::ptr_eq(used, device));
        let with_setup = devices
            .values()
            .flatten()
            .filter(|device| device.has_setup());
        let consulted =
            with_setup.filter(|device| uses(&device.name) || (stepped_on(device) && uses(SETUP)));
        self.consulted = consulted.cloned().collect();
    }

    /// Reports written-out waits that the timeout can never allow.
    pub fn check_waits(&self, timeout: Duration, field: Field<'_>) {
        let (mut certain, mut longest_conditional) = (Duration::ZERO, Duration::ZERO);
        for step in &self.steps {
            let wait = match &step.action {
                Action::Wait(duration) => Some(duration),
                Action::Device(_, verbs) => verbs
                    .iter()
                    .find(|(verb, _)| verb == "pause")
                    .map(|(_, pause)| pause),
                _ => None,
            };
            let Some(Template::Literal(text)) = wait else {
                continue;
            };
            let wait = text.as_str().and_then(parse_duration).unwrap_or_default();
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
            field.problems.add(
                Problem::error(field.place(), message)
                    .help("raise `timeout`, or use `for` on an output"),
            );
        }
    }
}

impl Step {
    fn templates(&self) -> impl Iterator<Item = &Template> {
        let own: Vec<&Template> = match &self.action {
            Action::Device(_, named) | Action::Let(named) => {
                named.iter().map(|(_, template)| template).collect()
            }
            Action::Wait(duration) => vec![duration],
            Action::Require {
                condition, error, ..
            } => vec![condition, error],
            Action::Becomes { condition, rearm } => {
                std::iter::once(condition).chain(rearm).collect()
            }
        };
        own.into_iter().chain(&self.condition).chain(&self.until)
    }
}

fn read_step(table: Table<'_>, names: &mut Names, purpose: Purpose<'_>) -> Option<Step> {
    let condition = table
        .at("if")
        .and_then(|field| Template::read_condition(field, names));
    if table.field.place().source.used_at.is_some()
        && matches!(condition, Some(Template::Literal(Value::Bool(false))))
    {
        // The plugin's settings rule this step out, and perhaps its device too. Its names stay undefined.
        names.variables.extend(
            table
                .get("as")
                .into_iter()
                .chain(table.fields_of("let").map(|name| name.key.into())),
        );
        return None;
    }
    let action = read_action(table, names, purpose);
    let binding = table.at("as").and_then(|field| {
        field
            .parse::<String>()
            .inspect(|name| define(name, field, names))
    });
    let until = table
        .at("until")
        .and_then(|field| Template::read_condition(field, names));
    if !table.has("until") {
        table.forbid(&["interval"], "goes with `until`");
    }
    let (optional, interval) = (
        table.flag("optional"),
        table.get("interval").unwrap_or(DEFAULT_INTERVAL),
    );
    Some(Step {
        action: action?,
        binding,
        condition,
        optional,
        until,
        interval,
    })
}

fn define(name: &str, field: Field<'_>, names: &mut Names) {
    check_identifier(name, field);
    if names.constants.contains_key(name) {
        field.error(format!(
            "`{name}` is a setting of this plugin; give this value another name"
        ));
    }
    names.variables.push(name.to_owned());
}

fn read_action(table: Table<'_>, names: &mut Names, purpose: Purpose<'_>) -> Option<Action> {
    let allow = |keys: &[&str]| table.allow_only("key", &[keys, COMMON_KEYS].concat());
    if table.has("device") {
        read_device_action(table, names, purpose)
    } else if let Some(field) = table.at("wait") {
        allow(&["wait"]);
        if field.is_literal() {
            field.parse::<Duration>()?;
        }
        Template::read(field, names).map(Action::Wait)
    } else if let Some(field) = table.at("require") {
        allow(&["require", "error", "code"]);
        let codes = [
            Code::Failed,
            Code::Offline,
            Code::InvalidArguments,
            Code::Denied,
            Code::Busy,
        ];
        let code = table
            .choice("code", &codes.map(|code| (code.name(), code)))
            .unwrap_or(Code::Failed);
        let condition = Template::read_condition(field, names);
        let error = Template::read(table.need_at("error")?, names)?;
        Some(Action::Require {
            condition: condition?,
            error,
            code,
        })
    } else if table.has("let") {
        allow(&["let"]);
        let mut bindings = Vec::new();
        for field in table.fields_of("let") {
            bindings.extend(
                Template::read(field, names).map(|template| (field.key.to_owned(), template)),
            );
            define(field.key, field, names);
        }
        Some(Action::Let(bindings))
    } else if let Some(field) = table.at("becomes") {
        allow(&["becomes", "rearm"]);
        if !matches!(purpose, Purpose::Rule { .. }) {
            field.error("`becomes` is for rules; a tool uses `require`");
        }
        let rearm = table
            .at("rearm")
            .and_then(|field| Template::read_condition(field, names));
        Some(Action::Becomes {
            condition: Template::read_condition(field, names)?,
            rearm,
        })
    } else if let Purpose::Setup(_) = purpose {
        read_device_action(table, names, purpose)
    } else {
        let kinds_of_step = ["device", "wait", "require", "let", "becomes"];
        let problem = Problem::error(
            table.field.place(),
            "a step needs `device`, `wait`, `require` or `let`",
        );
        let slip = table
            .fields()
            .find_map(|field| Some((field.key, crate::config::closest(field.key, kinds_of_step)?)));
        table.field.problems.add(match slip {
            Some((written, likely)) => {
                problem.help(format!("for `{written}`, did you mean `{likely}`?"))
            }
            None => problem,
        });
        None
    }
}

fn read_device_action(table: Table<'_>, names: &Names, purpose: Purpose<'_>) -> Option<Action> {
    let is_verb = |field: &Field<'_>| field.key != "device" && !COMMON_KEYS.contains(&field.key);
    // Read first, so that mistakes in expressions show even where the device is unknown.
    let verbs = table
        .fields()
        .filter(is_verb)
        .filter_map(|field| Some((field.key.to_owned(), Template::read(field, names)?)));
    let verbs = verbs.collect();
    let field = table.at("device");
    let name = match field {
        Some(field) => Some(field.fixed()?.parse::<String>()?),
        None => None,
    };
    let (device, named) = match purpose {
        Purpose::Setup(own) if name.as_ref().is_none_or(|name| *name == own.name) => (own, None),
        Purpose::Setup(own) => {
            return field?.expected(format!(
                "\"{}\": `setup` works on its own device only",
                own.name
            ));
        }
        Purpose::Tool(devices) | Purpose::Rule { devices, .. } => {
            let (field, name) = (field?, name?);
            let Some(declared) = devices.get(&name) else {
                field.problems.add(Problem::unknown(
                    field.place(),
                    "device",
                    &name,
                    devices.keys().map(String::as_str),
                ));
                return None;
            };
            (declared.as_deref()?, declared.clone())
        }
    };
    let known = device.kind.verbs;
    if table
        .fields()
        .filter(is_verb)
        .all(|field| known.contains(&field.key))
    {
        device.driver.check(table);
    } else {
        table.allow_only(
            &format!("{} step", device.kind.name),
            &[known, COMMON_KEYS, &["device"]].concat(),
        );
    }
    if device.is_speaker()
        && speaker::confirms(table)
        && !matches!(purpose, Purpose::Rule { by_hand: true, .. })
    {
        table
            .field
            .error("only a rule on a button's `press`, `release` or `long_press` can confirm");
    }
    Some(Action::Device(named, verbs))
}
