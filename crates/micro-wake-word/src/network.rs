//! Runs a compiled network. It allocates nothing, and the compiler has checked every range.

use std::ops::Range;
use std::sync::Arc;

use crate::kernel::Kernel;
use crate::quantisation::Quantisation;

#[derive(Clone)]
pub enum Operation {
    /// From integers to integers.
    Compute(Arc<Kernel>),
    /// From integers to floats.
    Dequantise(Quantisation),
    /// From floats to integers.
    Quantise(Quantisation),
    /// From floats to floats.
    CopyFloats,
}

/// Gathers its input from anywhere in the memory, and then writes its output in one piece.
#[derive(Clone)]
pub struct Layer {
    pub input: Vec<Range<usize>>,
    pub operation: Operation,
    pub output: Range<usize>,
}

/// The cells of one type that a network works on.
#[derive(Clone, Default)]
pub struct Cells<T> {
    pub values: Vec<T>,
    /// Room for the longest input of any layer.
    pub scratch: Vec<T>,
}

/// Every tensor and variable of a network. Some models keep their state in floats.
#[derive(Clone, Default)]
pub struct Memory {
    pub integers: Cells<i8>,
    pub floats: Cells<f32>,
}

#[derive(Clone)]
pub struct Network {
    pub memory: Memory,
    pub layers: Vec<Layer>,
    pub input: Range<usize>,
    pub input_quantisation: Quantisation,
    pub output: usize,
    pub output_quantisation: Quantisation,
}

impl Network {
    /// Sets a part of the input, from `offset` on.
    pub fn set_input(&mut self, offset: usize, values: &[f32]) {
        let cells = &mut self.memory.integers.values[self.input.clone()];
        for (cell, &real) in cells[offset..].iter_mut().zip(values) {
            *cell = self.input_quantisation.store_input(real);
        }
    }

    /// Runs every layer once, and gives the output.
    pub fn run(&mut self) -> f32 {
        for layer in &self.layers {
            layer.run(&mut self.memory);
        }
        let stored = self.memory.integers.values[self.output];
        self.output_quantisation.real(stored)
    }
}

impl Layer {
    pub fn run(&self, Memory { integers, floats }: &mut Memory) {
        let output = self.output.clone();
        match &self.operation {
            Operation::Compute(kernel) => {
                let length = integers.gather(&self.input);
                kernel.apply(&integers.scratch[..length], &mut integers.values[output]);
            }
            Operation::Dequantise(quantisation) => {
                integers.gather(&self.input);
                for (cell, &stored) in floats.values[output].iter_mut().zip(&integers.scratch) {
                    *cell = quantisation.real(stored);
                }
            }
            Operation::Quantise(quantisation) => {
                floats.gather(&self.input);
                for (cell, &real) in integers.values[output].iter_mut().zip(&floats.scratch) {
                    *cell = quantisation.store(real);
                }
            }
            Operation::CopyFloats => {
                let length = floats.gather(&self.input);
                floats.values[output].copy_from_slice(&floats.scratch[..length]);
            }
        }
    }
}

impl<T: Copy + Default> Cells<T> {
    /// Adds cells that hold zero.
    pub fn grow(&mut self, count: usize) -> Range<usize> {
        let start = self.values.len();
        self.values.resize(start + count, T::default());
        start..self.values.len()
    }

    /// Makes room to gather an input of this length.
    pub fn reserve_scratch(&mut self, length: usize) {
        let length = length.max(self.scratch.len());
        self.scratch.resize(length, T::default());
    }

    /// Copies the runs to the start of the scratch space, and gives their whole length.
    fn gather(&mut self, runs: &[Range<usize>]) -> usize {
        let mut length = 0;
        for run in runs {
            self.scratch[length..][..run.len()].copy_from_slice(&self.values[run.clone()]);
            length += run.len();
        }
        length
    }
}
