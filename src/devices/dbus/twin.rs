//! The simulated service.

use std::sync::Mutex;

use serde_json::{Map, Value};

use super::operation::{Action, Operation};
use crate::config::Field;
use crate::devices::{Declaration, Failure, Step, log_simulated};
use crate::system::Lock;

/// The service's properties and the replies of its methods, by name.
pub struct SimulatedService(Mutex<Map<String, Value>>);

impl SimulatedService {
    /// Reads the device's `twin`. `None` if the device is not simulated.
    pub fn read(declaration: &Declaration<'_>) -> Option<Self> {
        let table = declaration.twin().and_then(Field::table_with_any_keys);
        let members = match table.map(|table| table.field.node.to_json()) {
            Some(Value::Object(members)) => members,
            _ => Map::new(),
        };

        declaration.simulated.then(|| Self(Mutex::new(members)))
    }

    pub fn perform(&self, step: &Step<'_>, operation: Operation) -> Result<Value, Failure> {
        if operation.may_change_something() {
            step.effect.begin()?;
        }

        let name = operation.member.name;
        let mut members = self.0.locked();
        match operation.action {
            Action::Get => {}
            Action::Call(arguments) if arguments.is_empty() => {
                log_simulated(step.device, format_args!("called {name}"));
            }
            Action::Call(arguments) => {
                let arguments = Value::Array(arguments);
                log_simulated(step.device, format_args!("called {name} with {arguments}"));
            }
            Action::Set(value) => {
                log_simulated(step.device, format_args!("set {name} to {value}"));
                members.insert(name.clone(), value);
            }
        }
        Ok(members.get(&name).cloned().unwrap_or_default())
    }
}
