//! The 8-bit arithmetic of a layer. The compiler has checked every length.

use crate::quantisation::{Multiplier, OutputRange, Rounding};

/// How many bits an addition shifts its operands up, so that their scaling loses nothing.
pub const ADD_HEADROOM_BITS: u32 = 20;

/// One output of a filter: a weighted sum, scaled to the next layer's range.
pub struct Neuron {
    pub weights: Vec<i8>,
    /// The bias, with the input's zero point folded in.
    pub bias: i32,
    pub scale: Multiplier,
}

pub enum Kernel {
    /// Each neuron sees the whole input.
    Dense(Vec<Neuron>, OutputRange),
    /// The input is rows of channels, and each neuron sees its own channel.
    Depthwise(Vec<Neuron>, OutputRange),
    /// The input is rows of channels, and the output is each channel's mean.
    Average(OutputRange),
    /// The input is rows of channels, and the output is each channel's greatest value.
    Maximum(OutputRange),
    /// The input is one operand and then the other.
    Add(Addition),
    /// The input is one operand and then the other.
    Multiply(Multiplication),
    /// Any function of one value, as a table by that value's bits.
    Lookup(Box<[i8; 256]>),
    Copy,
}

pub struct Addition {
    pub zeros: [i32; 2],
    /// These bring both operands to one scale.
    pub operand_scales: [Multiplier; 2],
    pub sum_scale: Multiplier,
    pub range: OutputRange,
}

pub struct Multiplication {
    pub zeros: [i32; 2],
    pub scale: Multiplier,
    pub range: OutputRange,
}

impl Kernel {
    pub fn apply(&self, input: &[i8], output: &mut [i8]) {
        match self {
            Self::Dense(neurons, range) => dense(neurons, *range, input, output),
            Self::Depthwise(neurons, range) => depthwise(neurons, *range, input, output),
            Self::Average(range) => average(*range, input, output),
            Self::Maximum(range) => maximum(*range, input, output),
            Self::Add(addition) => pairwise(input, output, |pair| addition.apply(pair)),
            Self::Multiply(product) => pairwise(input, output, |pair| product.apply(pair)),
            Self::Lookup(table) => {
                for (cell, &value) in output.iter_mut().zip(input) {
                    *cell = table[usize::from(value as u8)];
                }
            }
            Self::Copy => output.copy_from_slice(input),
        }
    }
}

impl Neuron {
    fn scaled(&self, sum: i32, rounding: Rounding) -> i64 {
        self.scale.apply(self.bias.wrapping_add(sum), rounding)
    }
}

impl Addition {
    fn apply(&self, pair: [i8; 2]) -> i8 {
        let operand = |index: usize| {
            let widened = (i32::from(pair[index]) - self.zeros[index]) << ADD_HEADROOM_BITS;
            self.operand_scales[index].apply(widened, Rounding::HalfAwayFromZero)
        };
        let sum = (operand(0) + operand(1)) as i32;
        let scaled = self.sum_scale.apply(sum, Rounding::HalfAwayFromZero);
        self.range.store(scaled)
    }
}

impl Multiplication {
    fn apply(&self, [left, right]: [i8; 2]) -> i8 {
        let product = (i32::from(left) - self.zeros[0]) * (i32::from(right) - self.zeros[1]);
        let scaled = self.scale.apply(product, Rounding::HalfAwayFromZero);
        self.range.store(scaled)
    }
}

fn pairwise(input: &[i8], output: &mut [i8], combine: impl Fn([i8; 2]) -> i8) {
    let (left, right) = input.split_at(output.len());
    for (index, cell) in output.iter_mut().enumerate() {
        *cell = combine([left[index], right[index]]);
    }
}

fn dense(neurons: &[Neuron], range: OutputRange, input: &[i8], output: &mut [i8]) {
    for (cell, neuron) in output.iter_mut().zip(neurons) {
        let sum = dot(input, &neuron.weights);
        *cell = range.store(neuron.scaled(sum, Rounding::HalfUp));
    }
}

fn depthwise(neurons: &[Neuron], range: OutputRange, input: &[i8], output: &mut [i8]) {
    let channels = neurons.len();
    for (channel, (cell, neuron)) in output.iter_mut().zip(neurons).enumerate() {
        let mut sum = 0;
        for (row, &weight) in input.chunks_exact(channels).zip(&neuron.weights) {
            sum += product(row[channel], weight);
        }

        // TensorFlow Lite scales eight channels at a time, and rounds those left over otherwise.
        let rounding = if channel < channels / 8 * 8 {
            Rounding::HalfUp
        } else {
            Rounding::HalfAwayFromZero
        };
        *cell = range.store(neuron.scaled(sum, rounding));
    }
}

fn average(range: OutputRange, input: &[i8], output: &mut [i8]) {
    let rows = input.chunks_exact(output.len());
    let count = rows.len() as i64;
    for (channel, cell) in output.iter_mut().enumerate() {
        let sum: i64 = rows.clone().map(|row| i64::from(row[channel])).sum();
        *cell = range.limit((sum + sum.signum() * (count / 2)) / count);
    }
}

fn maximum(range: OutputRange, input: &[i8], output: &mut [i8]) {
    let rows = input.chunks_exact(output.len());
    for (channel, cell) in output.iter_mut().enumerate() {
        let greatest = rows.clone().map(|row| row[channel]).max();
        *cell = range.limit(greatest.unwrap_or_default().into());
    }
}

fn product(a: i8, b: i8) -> i32 {
    i32::from(a) * i32::from(b)
}

/// The dot product. It is written out in fours, as a build for size unrolls nothing.
fn dot(a: &[i8], b: &[i8]) -> i32 {
    let (a_fours, a_rest) = a.as_chunks::<4>();
    let (b_fours, b_rest) = b.as_chunks::<4>();

    let mut sum = 0;
    for (a, b) in a_fours.iter().zip(b_fours) {
        sum +=
            product(a[0], b[0]) + product(a[1], b[1]) + product(a[2], b[2]) + product(a[3], b[3]);
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        sum += product(a, b);
    }
    sum
}
