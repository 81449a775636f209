//! Runs a compiled network. It allocates nothing, and every range in it was checked when it was compiled.

use std::ops::Range;
use std::sync::Arc;

/// A real number is `(stored - zero) * scale`.
#[derive(Clone, Copy)]
pub struct Quantisation {
    pub scale: f32,
    pub zero: i32,
}

impl Quantisation {
    pub fn store(self, real: f32) -> i8 {
        ((real / self.scale).round_ties_even() + self.zero as f32) as i8
    }

    pub fn real(self, stored: i8) -> f32 {
        (i32::from(stored) - self.zero) as f32 * self.scale
    }
}

/// A factor in fixed point. It rounds twice, as TensorFlow Lite does: anything more exact would give other scores.
pub struct Factor {
    /// From a half to one, in Q31.
    fraction: i64,
    halvings: u32,
}

impl Factor {
    /// A sum of products is always finer than the output that it is scaled to, so the factor is under one.
    pub fn new(real: f64) -> Option<Self> {
        let halvings = (0..32)
            .find(|&halvings| real * 2_f64.powi(halvings) >= 0.5)
            .unwrap_or(31);
        (real < 1.0).then(|| Self {
            fraction: (real * 2_f64.powi(31 + halvings)).round() as i64,
            halvings: halvings as u32,
        })
    }

    fn times(&self, value: i32, rounds_away_from_zero: bool) -> i64 {
        let product = (i64::from(value) * self.fraction + (1 << 30)) >> 31;
        let half_up = |product: i64| (product + (1 << self.halvings >> 1)) >> self.halvings;
        if rounds_away_from_zero && product < 0 {
            -half_up(-product)
        } else {
            half_up(product)
        }
    }
}

/// One output of a filter: a weighted sum, scaled to the next layer's range.
pub struct Neuron {
    pub weights: Vec<i8>,
    /// With the input's zero point folded in.
    pub bias: i32,
    pub scale: Factor,
}

pub enum Kernel {
    Filter {
        neurons: Vec<Neuron>,
        /// Each neuron sees only its own channel of the input, rather than all of it.
        depthwise: bool,
        zero: i32,
        limits: (i8, i8),
    },
    /// Any function of one value, as a table.
    Map(Box<[i8; 256]>),
    Copy,
}

/// Gathers its input from anywhere in the memory, and then writes its output in one piece.
#[derive(Clone)]
pub struct Layer {
    pub input: Vec<Range<usize>>,
    pub kernel: Arc<Kernel>,
    pub output: Range<usize>,
}

#[derive(Clone)]
pub struct Network {
    pub memory: Vec<i8>,
    pub layers: Vec<Layer>,
    pub input: (Range<usize>, Quantisation),
    pub output: (usize, Quantisation),
    pub gathered: Vec<i8>,
}

impl Network {
    pub fn run(&mut self, input: &[f32]) -> f32 {
        for (cell, &real) in self.memory[self.input.0.clone()].iter_mut().zip(input) {
            *cell = self.input.1.store(real);
        }
        for layer in &self.layers {
            self.gathered.clear();
            layer
                .input
                .iter()
                .for_each(|run| self.gathered.extend_from_slice(&self.memory[run.clone()]));
            layer
                .kernel
                .apply(&self.gathered, &mut self.memory[layer.output.clone()]);
        }
        self.output.1.real(self.memory[self.output.0])
    }
}

impl Kernel {
    fn apply(&self, input: &[i8], output: &mut [i8]) {
        match self {
            Self::Filter {
                neurons,
                depthwise,
                zero,
                limits,
            } => {
                for (channel, (cell, neuron)) in output.iter_mut().zip(neurons).enumerate() {
                    let sum = if *depthwise {
                        let own = input.chunks_exact(neurons.len()).map(|row| row[channel]);
                        own.zip(&neuron.weights)
                            .map(|(value, &weight)| product(value, weight))
                            .sum()
                    } else {
                        dot(input, &neuron.weights)
                    };
                    // TensorFlow Lite scales eight depthwise channels at a time, and rounds those left over otherwise.
                    let is_left_over = *depthwise && channel >= neurons.len() / 8 * 8;
                    let scaled = neuron
                        .scale
                        .times(neuron.bias.wrapping_add(sum), is_left_over)
                        + i64::from(*zero);
                    *cell = scaled.clamp(limits.0.into(), limits.1.into()) as i8;
                }
            }
            Self::Map(table) => output
                .iter_mut()
                .zip(input)
                .for_each(|(cell, &value)| *cell = table[usize::from(value as u8)]),
            Self::Copy => output.copy_from_slice(input),
        }
    }
}

fn product(a: i8, b: i8) -> i32 {
    i32::from(a) * i32::from(b)
}

/// Written out in fours, as a build for size unrolls nothing.
fn dot(a: &[i8], b: &[i8]) -> i32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let fours = a.iter().zip(b).map(|(a, b)| {
        product(a[0], b[0]) + product(a[1], b[1]) + product(a[2], b[2]) + product(a[3], b[3])
    });
    fours.sum::<i32>()
        + a_rest
            .iter()
            .zip(b_rest)
            .map(|(&a, &b)| product(a, b))
            .sum::<i32>()
}
