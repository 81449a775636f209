//! Collects a network's memory and layers, and bounds what they cost.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{Cause, Result};
use crate::kernel::Kernel;
use crate::network::{Layer, Memory, Operation};
use crate::tflite::{ElementType, Tensor};

/// The most values that a model may move or multiply in one run. It is many times what any
/// published model takes, and bounds both the time to load and the time to run.
const MAX_WORK: usize = 4_000_000;

/// Which half of the [`Memory`] an address is in.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Integers,
    Floats,
}

impl Storage {
    pub fn of(tensor: &Tensor) -> Result<Self> {
        match tensor.element {
            ElementType::Int8 | ElementType::Uint8 => Ok(Self::Integers),
            ElementType::Float32 => Ok(Self::Floats),
            other => Err(other.unsupported()),
        }
    }

    /// The operation that copies cells of this storage.
    pub fn copy(self) -> Operation {
        match self {
            Self::Integers => Operation::Compute(Arc::new(Kernel::Copy)),
            Self::Floats => Operation::CopyFloats,
        }
    }
}

/// Where the values of a tensor are, in the tensor's order.
#[derive(Clone)]
pub struct Values {
    pub storage: Storage,
    pub addresses: Vec<usize>,
}

impl Values {
    pub fn new(storage: Storage, addresses: impl IntoIterator<Item = usize>) -> Self {
        let addresses = addresses.into_iter().collect();
        Self { storage, addresses }
    }
}

#[derive(Default)]
pub struct Builder {
    pub memory: Memory,
    pub layers: Vec<Layer>,
    work: usize,
}

impl Builder {
    /// Counts work before it is done, and fails past the limit.
    pub fn count_work(&mut self, work: usize) -> Result<()> {
        self.work = self.work.saturating_add(work);
        if self.work > MAX_WORK {
            return Err(Cause::TooMuchWork);
        }
        Ok(())
    }

    pub fn allocate(&mut self, storage: Storage, size: usize) -> Result<Range<usize>> {
        self.count_work(size)?;
        Ok(match storage {
            Storage::Integers => self.memory.integers.grow(size),
            Storage::Floats => self.memory.floats.grow(size),
        })
    }

    /// Copies a constant from the file into new cells.
    pub fn add_constant(&mut self, tensor: &Tensor) -> Result<Values> {
        let storage = Storage::of(tensor)?;
        let cells = self.allocate(storage, tensor.size())?;

        if storage == Storage::Floats {
            for (address, &bytes) in cells.clone().zip(tensor.constant()?) {
                self.memory.floats.values[address] = f32::from_le_bytes(bytes);
            }
        } else {
            let offset = if tensor.element == ElementType::Uint8 {
                128
            } else {
                0
            };
            for (address, &[byte]) in cells.clone().zip(tensor.constant()?) {
                self.memory.integers.values[address] = byte.wrapping_sub(offset) as i8;
            }
        }
        Ok(Values::new(storage, cells))
    }

    /// Adds a layer that writes `size` new cells.
    pub fn add_layer(
        &mut self,
        input: &[usize],
        operation: Operation,
        size: usize,
    ) -> Result<Values> {
        let storage = match operation {
            Operation::Compute(_) | Operation::Quantise(_) => Storage::Integers,
            Operation::Dequantise(_) | Operation::CopyFloats => Storage::Floats,
        };
        let output = self.allocate(storage, size)?;
        self.add_layer_into(input, operation, output.clone());
        Ok(Values::new(storage, output))
    }

    /// Adds a layer that writes cells that exist.
    pub fn add_layer_into(&mut self, input: &[usize], operation: Operation, output: Range<usize>) {
        match operation {
            Operation::Compute(_) | Operation::Dequantise(_) => {
                self.memory.integers.reserve_scratch(input.len());
            }
            Operation::Quantise(_) | Operation::CopyFloats => {
                self.memory.floats.reserve_scratch(input.len());
            }
        }

        let runs = input.chunk_by(|address, next| address + 1 == *next);
        self.layers.push(Layer {
            input: runs.map(|run| run[0]..run[0] + run.len()).collect(),
            operation,
            output,
        });
    }

    /// Runs the layers so far once, and keeps only what they wrote.
    pub fn run_and_drop_layers(&mut self) {
        for layer in self.layers.drain(..) {
            layer.run(&mut self.memory);
        }
    }
}
