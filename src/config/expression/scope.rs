//! The values of names during one call.

use std::collections::BTreeMap;

use minijinja::value::ValueKind;
use serde_json::Value;

use super::convert::from_json;
use super::error::ExpressionError;
use super::size::{Budget, LimitError, MAX_SCOPE_BYTES, WorkCounter};

/// The work, in instructions, after which a call should let other tasks run.
const FUEL_BETWEEN_YIELDS: u64 = 10_000;

/// The named values of one call: its arguments, and what its steps have read and computed.
#[derive(Default)]
pub struct Scope {
    bindings: BTreeMap<String, Binding>,
    bytes: usize,
    work: WorkCounter,
}

struct Binding {
    value: minijinja::Value,
    bytes: usize,
}

impl Scope {
    /// A scope that holds these values.
    pub fn of(values: impl IntoIterator<Item = (String, Value)>) -> Result<Self, ExpressionError> {
        let mut scope = Self::default();
        for (name, value) in values {
            scope.set(&name, &value)?;
        }
        Ok(scope)
    }

    /// Gives `name` a value. If there is no room for that, the name is left undefined.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<(), ExpressionError> {
        self.unset(name);
        let refused = |cause| ExpressionError::Binding {
            name: name.to_owned(),
            cause,
        };

        let value = from_json(value);
        let bytes = Budget::measure(&value).map_err(refused)?.bytes();
        self.work.add_copy(bytes);
        if self.bytes + bytes > MAX_SCOPE_BYTES {
            return Err(refused(LimitError::ScopeFull));
        }

        self.bytes += bytes;
        let binding = Binding { value, bytes };
        self.bindings.insert(name.to_owned(), binding);
        Ok(())
    }

    pub fn unset(&mut self, name: &str) {
        if let Some(binding) = self.bindings.remove(name) {
            self.bytes -= binding.bytes;
        }
    }

    /// Whether `name` has a value that is neither a boolean nor a number.
    pub fn may_hold_text(&self, name: &str) -> bool {
        !matches!(
            self.get(name).kind(),
            ValueKind::Undefined | ValueKind::Bool | ValueKind::Number
        )
    }

    /// Lets other tasks run, if expressions have done much work since they last could.
    pub async fn yield_if_busy(&self) {
        if self.work.reset_at(FUEL_BETWEEN_YIELDS) {
            tokio::task::yield_now().await;
        }
    }

    /// The value of `name`, which may be undefined.
    pub(super) fn get(&self, name: &str) -> minijinja::Value {
        match self.bindings.get(name) {
            Some(binding) => binding.value.clone(),
            None => minijinja::Value::UNDEFINED,
        }
    }

    pub(super) fn work(&self) -> &WorkCounter {
        &self.work
    }
}
