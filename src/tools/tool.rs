//! A tool: typed parameters, steps and a result, with the terms on which it may be called.

use std::time::Duration;

use serde_json::{Value, json};

use super::definitions::Definition;
use super::parameters::{Limits, Parameter, Parameters};
use super::program::{Devices, Program, Purpose, Run};
use super::rate::Rate;
use super::scheduler::Claim;
use crate::config::{Field, Names, Problems, Table, Template};
use crate::devices::Failure;

/// The keys that a tool shares with a rule that has steps.
pub const BODY_KEYS: &[&str] = &["steps", "timeout", "say_before", "say_after"];
const TOOL_KEYS: &[&str] = &[
    "name",
    "description",
    "params",
    "result",
    "risk",
    "audience",
    "rate",
    "confirm",
    "idempotency_key",
    "background",
    "enabled",
];

/// The name under which `say_after` finds the result.
pub const RESULT: &str = "result";

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Risk {
    Read,
    Write,
    Dangerous,
}

pub const RISKS: &[(&str, Risk)] = &[
    ("read", Risk::Read),
    ("write", Risk::Write),
    ("dangerous", Risk::Dangerous),
];

/// Who chose the tool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    Model,
    /// A person at a console or the command line, or a rule that one wrote.
    User,
}

pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Parameters,
    pub risk: Risk,
    pub audience: Audience,
    pub rate: Option<Rate>,
    pub confirm: Option<Template>,
    pub idempotency_key: Option<Template>,
    pub background: bool,
    pub body: Body,
}

/// What runs, for a tool or a rule.
pub struct Body {
    program: Program,
    result: Option<Template>,
    pub claims: Vec<Claim>,
    pub timeout: Duration,
    pub say_before: Option<Template>,
    pub say_after: Option<Template>,
}

impl Tool {
    pub fn read(
        definition: &Definition,
        problems: &Problems,
        devices: &Devices,
        timeout: Duration,
    ) -> Option<Self> {
        let table = definition
            .field(problems)
            .table(&[TOOL_KEYS, BODY_KEYS].concat())?;
        let name = table.need_at("name").and_then(read_name);
        let parameters = Parameters(table.fields_of("params").map(Parameter::read).collect());
        for field in table
            .fields_of("params")
            .filter(|field| definition.constants.contains_key(field.key))
        {
            field.error(format!(
                "`{}` is both a parameter and a setting of this plugin",
                field.key
            ));
        }
        let variables = parameters
            .0
            .iter()
            .map(|parameter| parameter.name.clone())
            .collect();
        let names = Names {
            variables,
            constants: definition.constants.clone(),
        };
        let template = |key| Template::read(table.at(key)?, &names);
        let risk = table.choice("risk", RISKS).unwrap_or(Risk::Write);
        if risk != Risk::Dangerous {
            table.forbid(&["confirm"], "is asked only where risk = \"dangerous\"");
        }
        if !table.has("steps") && !table.has(RESULT) {
            table
                .field
                .error("this tool does nothing: it needs `steps` or a `result`");
        }
        let audiences = [("model", Audience::Model), ("user", Audience::User)];
        let audience = table
            .choice("audience", &audiences)
            .unwrap_or(Audience::Model);
        let (confirm, idempotency_key) = (template("confirm"), template("idempotency_key"));
        if let Some(field) = table
            .at("idempotency_key")
            .filter(|field| field.is_literal())
        {
            field.error("every call would share this key: take it from a parameter, as in \"{{ idempotencyKey }}\"");
        }
        let (rate, background, description) = (
            table.get("rate"),
            table.flag("background"),
            table.need("description"),
        );
        let body = Body::read(table, &names, devices, Purpose::Tool(devices), timeout);
        let (name, description) = (name?, description.unwrap_or_default());
        Some(Self {
            name,
            description,
            parameters,
            risk,
            audience,
            rate,
            confirm,
            idempotency_key,
            background,
            body,
        })
    }

    /// The tool as the voice clouds take it: only what their models' APIs are known to accept.
    pub fn listing(&self, limits: &Limits) -> Value {
        let mut listing = json!({ "name": self.name, "description": self.description, "inputSchema": self.parameters.schema(limits) });
        if self.audience == Audience::User {
            listing["annotations"] = json!({ "audience": ["user"] });
        }
        listing
    }

    /// The tool as standard MCP describes it.
    pub fn standard_listing(&self, limits: &Limits) -> Value {
        let mut listing = self.listing(limits);
        listing["annotations"]["readOnlyHint"] = (self.risk == Risk::Read).into();
        listing["annotations"]["destructiveHint"] = (self.risk == Risk::Dangerous).into();
        listing
    }
}

/// Model APIs take no more than this, once a server has turned the dots into underscores.
fn read_name(field: Field<'_>) -> Option<String> {
    let name: String = field.parse()?;
    let valid = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if valid {
        Some(name)
    } else {
        field.expected("up to 64 ASCII letters, digits, `.`, `_` and `-`, starting with a letter")
    }
}

impl Body {
    /// `given` holds the names that have values before the first step.
    pub fn read(
        table: Table<'_>,
        given: &Names,
        devices: &Devices,
        purpose: Purpose<'_>,
        timeout: Duration,
    ) -> Self {
        let is_own_name = |name: &str| {
            given.variables.iter().any(|own| own == name) || given.constants.contains_key(name)
        };
        let say_before = table
            .at("say_before")
            .and_then(|field| Template::read(field, given));
        let mut names = given.clone();
        names
            .variables
            .extend(Program::setup_names(devices).filter(|name| !is_own_name(name)));
        let mut program = Program::read(table.items_of("steps"), &mut names, purpose);
        let result = table
            .at(RESULT)
            .and_then(Field::open_table)
            .and_then(|result| Template::read(result.field, &names));
        names.variables.push(RESULT.to_owned());
        let say_after = table
            .at("say_after")
            .and_then(|field| Template::read(field, &names));
        program.consult(
            devices,
            &result.iter().chain(&say_after).collect::<Vec<_>>(),
            &is_own_name,
        );
        let timeout = table.get("timeout").unwrap_or(timeout);
        if let Some(steps) = table.at("steps") {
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

    pub async fn run(&self, run: &mut Run) -> Result<Value, Failure> {
        self.program.run(run).await?;
        match &self.result {
            Some(result) => Ok(result
                .render(&run.scope)
                .map_err(Failure::in_definition)?
                .unwrap_or_default()),
            None => Ok(json!({ "ok": true })),
        }
    }
}
