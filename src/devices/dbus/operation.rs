//! What one step asks of a service.

use serde_json::Value;

use super::keys::{ARGS, CALL, PROPERTY, SET, STEP_INTERFACE, STEP_PATH, check_names};
use crate::config::{Key, Table};
use crate::devices::step::Operand;
use crate::devices::{Failure, Step};

/// A method or a property of one object.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Member {
    pub path: String,
    pub interface: String,
    pub name: String,
}

pub enum Action {
    Call(Vec<Value>),
    Get,
    Set(Value),
}

pub struct Operation {
    pub member: Member,
    pub action: Action,
}

/// The device's `path` and `interface`, for the steps that give none.
pub struct Defaults {
    pub path: Option<String>,
    pub interface: Option<String>,
}

impl Operation {
    /// Reports what is wrong with a step.
    pub fn check(step: Table<'_>, defaults: &Defaults) {
        match (step.has(CALL), step.has(PROPERTY)) {
            (true, false) => step.forbid(&[SET], "goes with `property`"),
            (false, true) => step.forbid(&[ARGS], "goes with `call`"),
            _ => step
                .field
                .error("this step needs either `call` or `property`"),
        }

        for (key, default) in [
            (STEP_PATH, &defaults.path),
            (STEP_INTERFACE, &defaults.interface),
        ] {
            if default.is_none() && !step.has(key) {
                let message = format!("`{}` is missing, both here and on the device", key.name);
                step.field.error(message);
            }
        }

        check_names(step);
        <Vec<Value>>::check(step, ARGS);
    }

    pub fn read(step: &Step<'_>, defaults: &Defaults) -> Result<Self, Failure> {
        let is_call = step.template(CALL).is_some();
        let name = read_name(step, if is_call { CALL } else { PROPERTY }, None)?;
        let action = if is_call {
            Action::Call(step.get(ARGS)?.unwrap_or_default())
        } else {
            step.get(SET)?.map_or(Action::Get, Action::Set)
        };

        let member = Member {
            path: read_name(step, STEP_PATH, defaults.path.as_deref())?,
            interface: read_name(step, STEP_INTERFACE, defaults.interface.as_deref())?,
            name,
        };
        Ok(Self { member, action })
    }

    pub fn may_change_something(&self) -> bool {
        !matches!(self.action, Action::Get)
    }
}

fn read_name(step: &Step<'_>, verb: Key, default: Option<&str>) -> Result<String, Failure> {
    let name = match step.template(verb) {
        Some(_) => step.get::<String>(verb)?,
        None => default.map(str::to_owned),
    };

    match name {
        Some(name) => Ok(name.trim().to_owned()),
        None => Err(Failure::in_definition(format!(
            "`{}` has no value",
            verb.name
        ))),
    }
}
