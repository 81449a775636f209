//! What is known of one graph's tensors while it is compiled.

use std::collections::HashMap;

use super::builder::{Builder, Storage, Values};
use crate::error::Cause::Damaged;
use crate::error::Result;
use crate::tflite::{Graph, Operator, Tensor};

pub struct Scope<'a> {
    pub graph: Graph<'a>,
    /// The tensors that operators have written so far.
    written: HashMap<i32, Values>,
    /// The name of the variable that each handle stands for.
    handles: HashMap<i32, &'a [u8]>,
}

impl<'a> Scope<'a> {
    pub fn new(graph: Graph<'a>) -> Self {
        Self {
            graph,
            written: HashMap::new(),
            handles: HashMap::new(),
        }
    }

    pub fn input(&self, operator: &Operator, position: usize) -> Result<Tensor<'a>> {
        self.graph.tensor(operator.input(position)?)
    }

    pub fn output(&self, operator: &Operator) -> Result<Tensor<'a>> {
        self.graph.tensor(operator.output()?)
    }

    /// Records where a tensor is. The values must have its size and its type.
    pub fn define(&mut self, index: i32, values: Values) -> Result<()> {
        let tensor = self.graph.tensor(index)?;
        if Storage::of(&tensor)? != values.storage || tensor.size() != values.addresses.len() {
            return Err(Damaged);
        }
        self.written.insert(index, values);
        Ok(())
    }

    /// Where a tensor is. A constant gets new cells.
    pub fn values(&self, index: i32, builder: &mut Builder) -> Result<Values> {
        let tensor = self.graph.tensor(index)?;
        builder.count_work(tensor.size())?;
        match self.written.get(&index) {
            Some(values) => Ok(values.clone()),
            None if tensor.data.is_empty() => Err(Damaged),
            None => builder.add_constant(&tensor),
        }
    }

    pub fn define_handle(&mut self, operator: &Operator<'a>) -> Result<()> {
        let name = operator.variable_name()?;
        self.handles.insert(operator.output()?, name);
        Ok(())
    }

    /// The name of the variable that an operator reads or assigns.
    pub fn variable_name(&self, operator: &Operator) -> Result<&'a [u8]> {
        let name = self.handles.get(&operator.input(0)?);
        name.copied().ok_or(Damaged)
    }
}
