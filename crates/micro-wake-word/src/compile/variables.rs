//! The variables in which a streaming model remembers earlier frames.

use std::collections::BTreeMap;
use std::ops::Range;

use super::builder::{Builder, Values};
use super::scope::Scope;
use crate::error::{Cause, Result, Unsupported};
use crate::tflite::Operator;

struct Variable {
    /// The cells that keep it from one run to the next.
    saved: Range<usize>,
    /// Where its value is at this point of a run.
    current: Values,
}

#[derive(Default)]
pub struct Variables<'a>(BTreeMap<&'a [u8], Variable>);

impl<'a> Variables<'a> {
    pub fn read(
        &self,
        builder: &mut Builder,
        scope: &Scope<'a>,
        operator: &Operator,
    ) -> Result<Values> {
        let name = scope.variable_name(operator)?;
        let variable = self.0.get(name).ok_or(Cause::Damaged)?;
        builder.count_work(variable.saved.len())?;
        Ok(variable.current.clone())
    }

    pub fn assign(
        &mut self,
        builder: &mut Builder,
        scope: &Scope<'a>,
        operator: &Operator,
    ) -> Result<()> {
        let name = scope.variable_name(operator)?;
        let current = scope.values(operator.input(1)?, builder)?;
        let size = current.addresses.len();

        let saved = match self.0.get(name) {
            None => builder.allocate(current.storage, size)?,
            Some(old) if old.saved.len() == size && old.current.storage == current.storage => {
                old.saved.clone()
            }
            Some(_) => return Err(Unsupported::ChangingVariable.into()),
        };
        self.0.insert(name, Variable { saved, current });
        Ok(())
    }

    /// Adds the layers that end a run by saving each variable.
    ///
    /// All are copied before any is overwritten, as one may be made of another's old value.
    pub fn save(&mut self, builder: &mut Builder) -> Result<()> {
        for Variable { saved, current } in self.0.values_mut() {
            *current =
                builder.add_layer(&current.addresses, current.storage.copy(), saved.len())?;
        }
        for Variable { saved, current } in self.0.values_mut() {
            builder.add_layer_into(&current.addresses, current.storage.copy(), saved.clone());
            *current = Values::new(current.storage, saved.clone());
        }
        Ok(())
    }
}
