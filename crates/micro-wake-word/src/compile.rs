//! Turns a `.tflite` file into a [`Network`].
//!
//! Most operators of a streaming model only move values about: they join the new frame to the remembered ones, slice
//! and split. Here a tensor is the list of its values' addresses, so those operators run once, on addresses, and
//! only arithmetic is left for run time.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::network::{Factor, Kernel, Layer, Network, Neuron};
use super::tflite::{Graph, INT8, Kind, Operator, Tensor};

/// Both are about forty times what the largest published model takes. They bound the time to load, and to run.
const MAX_OPERATORS: usize = 2500;
const MAX_EFFORT: usize = 4_000_000;
/// With more, a sum of products could overflow.
const MAX_WEIGHTS_PER_NEURON: usize = 1 << 16;

pub fn compile(file: &[u8]) -> Result<Network, String> {
    if file.get(4..8) != Some(b"TFL3") {
        return Err("it is not a TensorFlow Lite model".into());
    }
    let mut compiler = Compiler::default();
    let network = Graph::main(file).and_then(|graph| compiler.network(graph));
    network.ok_or_else(|| {
        compiler
            .refusal
            .unwrap_or_else(|| "it is damaged, or not a quantised streaming model".into())
    })
}

type Addresses = Vec<usize>;

struct Variable {
    /// Where it is kept from one run to the next.
    home: Addresses,
    latest: Addresses,
}

#[derive(Default)]
struct Compiler<'a> {
    memory: Vec<i8>,
    layers: Vec<Layer>,
    variables: Vec<(&'a [u8], Variable)>,
    effort: usize,
    /// Why compiling stopped, where more can be said than that the file is damaged.
    refusal: Option<String>,
}

/// What is known of one graph's tensors.
struct Scope<'a> {
    graph: Graph<'a>,
    values: HashMap<i32, Addresses>,
    handles: HashMap<i32, &'a [u8]>,
}

impl<'a> Scope<'a> {
    fn new(graph: Graph<'a>) -> Self {
        Self {
            graph,
            values: HashMap::new(),
            handles: HashMap::new(),
        }
    }

    fn input(&self, operator: &Operator, position: usize) -> Option<Tensor<'a>> {
        self.graph.tensor(*operator.inputs.get(position)?)
    }

    fn define(&mut self, tensor: i32, addresses: Addresses) -> Option<()> {
        (self.graph.tensor(tensor)?.size() == addresses.len())
            .then(|| drop(self.values.insert(tensor, addresses)))
    }
}

impl<'a> Compiler<'a> {
    fn refuse<T>(&mut self, why: impl Into<String>) -> Option<T> {
        self.refusal = Some(why.into());
        None
    }

    fn spend(&mut self, effort: usize) -> Option<()> {
        self.effort = self.effort.saturating_add(effort);
        if self.effort > MAX_EFFORT {
            self.refuse("it is too large to run beside the microphone")
        } else {
            Some(())
        }
    }

    fn allocate(&mut self, size: usize) -> Option<Range<usize>> {
        self.spend(size)?;
        self.memory.resize(self.memory.len() + size, 0);
        Some(self.memory.len() - size..self.memory.len())
    }

    fn network(&mut self, graph: Graph<'a>) -> Option<Network> {
        let (input, output) = graph.ends()?;
        let (mut scope, tensor) = (Scope::new(graph), graph.tensor(input)?);
        let cells = self.allocate(tensor.size())?;
        scope.define(input, cells.clone().collect())?;
        self.graph(&mut scope, true)?;
        let &[score] = &scope.values.get(&output)?[..] else {
            return self.refuse("it gives more than one score");
        };
        self.remember()?;
        Some(Network {
            input: (cells, tensor.quantisation()?),
            output: (score, graph.tensor(output)?.quantisation()?),
            gathered: Vec::with_capacity(
                self.layers
                    .iter()
                    .map(|layer| layer.input.iter().map(Range::len).sum())
                    .max()?,
            ),
            memory: std::mem::take(&mut self.memory),
            layers: std::mem::take(&mut self.layers),
        })
    }

    /// Ends a run by bringing each variable home. They go by way of a copy, as one may be made of another's old value.
    fn remember(&mut self) -> Option<()> {
        let mut copies = Vec::new();
        for (_, variable) in std::mem::take(&mut self.variables) {
            copies.push((
                self.layer(
                    &variable.latest,
                    &Arc::new(Kernel::Copy),
                    variable.latest.len(),
                )?,
                variable.home,
            ));
        }
        for (copy, home) in copies {
            let output = *home.first()?..home.last()? + 1;
            self.layers.push(Layer {
                input: vec![copy],
                kernel: Arc::new(Kernel::Copy),
                output,
            });
        }
        Some(())
    }

    fn graph(&mut self, scope: &mut Scope<'a>, is_main: bool) -> Option<()> {
        for index in 0..scope
            .graph
            .operator_count()
            .filter(|&count| count <= MAX_OPERATORS)?
        {
            let operator = scope.graph.operator(index)?;
            self.spend(100 + operator.inputs.len() + operator.outputs.len())?;
            match operator.kind {
                // It gives the variables their first values.
                Kind::CallOnce if is_main => self.graph(
                    &mut Scope::new(scope.graph.sibling(operator.option(0))?),
                    false,
                )?,
                Kind::VariableHandle => {
                    _ = scope
                        .handles
                        .insert(*operator.outputs.first()?, operator.variable_name()?)
                }
                Kind::AssignVariable => self.assign(scope, &operator)?,
                Kind::Split => self.split(scope, &operator)?,
                _ => {
                    let addresses = self.evaluate(scope, &operator)?;
                    scope.define(*operator.outputs.first()?, addresses)?;
                }
            }
        }
        Some(())
    }

    fn evaluate(&mut self, scope: &Scope<'a>, operator: &Operator) -> Option<Addresses> {
        match operator.kind {
            Kind::ReadVariable => {
                let latest = self
                    .variable(scope.handles.get(operator.inputs.first()?)?)?
                    .latest
                    .clone();
                self.spend(latest.len()).map(|()| latest)
            }
            Kind::Reshape => self.operand(scope, operator, 0),
            Kind::Concatenation => self.concatenate(scope, operator),
            Kind::StridedSlice => self.slice(scope, operator),
            Kind::Convolution | Kind::DepthwiseConvolution | Kind::FullyConnected => {
                self.filter(scope, operator)
            }
            Kind::Logistic => self.map(scope, operator, |real| 1.0 / (1.0 + (-real).exp())),
            Kind::Quantize => self.map(scope, operator, |real| real),
            Kind::Other(code) => self.refuse(format!(
                "it uses TensorFlow Lite's operator {code}, which is not supported"
            )),
            _ => None,
        }
    }

    fn operand(
        &mut self,
        scope: &Scope,
        operator: &Operator,
        position: usize,
    ) -> Option<Addresses> {
        let tensor = scope.input(operator, position)?;
        self.spend(tensor.size())?;
        if let Some(addresses) = scope.values.get(&operator.inputs[position]) {
            return Some(addresses.clone());
        }
        let cells = (tensor.element == INT8 && tensor.data.len() == tensor.size())
            .then(|| self.allocate(tensor.size()))??;
        self.memory[cells.clone()]
            .iter_mut()
            .zip(tensor.data)
            .for_each(|(cell, &byte)| *cell = byte as i8);
        Some(cells.collect())
    }

    fn variable(&mut self, name: &[u8]) -> Option<&mut Variable> {
        self.variables
            .iter_mut()
            .find(|(known, _)| *known == name)
            .map(|(_, variable)| variable)
    }

    fn assign(&mut self, scope: &Scope<'a>, operator: &Operator) -> Option<()> {
        let (name, latest) = (
            *scope.handles.get(operator.inputs.first()?)?,
            self.operand(scope, operator, 1)?,
        );
        match self.variable(name) {
            Some(variable) if variable.home.len() == latest.len() => variable.latest = latest,
            // Its first value is a constant, whose fresh cells become its home.
            None if !scope.values.contains_key(&operator.inputs[1]) => {
                self.variables.push((
                    name,
                    Variable {
                        home: latest.clone(),
                        latest,
                    },
                ));
            }
            _ => return None,
        }
        Some(())
    }

    fn concatenate(&mut self, scope: &Scope, operator: &Operator) -> Option<Addresses> {
        let shape = scope.graph.tensor(*operator.outputs.first()?)?.shape;
        let rows: usize = shape[..axis(operator.option(0), &shape)?].iter().product();
        let parts: Vec<Addresses> = (0..operator.inputs.len())
            .map(|at| self.operand(scope, operator, at))
            .collect::<Option<_>>()?;
        parts
            .iter()
            .all(|part| part.len().is_multiple_of(rows))
            .then_some(())?;
        let row = |row: usize| {
            parts
                .iter()
                .flat_map(move |part| &part[row * (part.len() / rows)..][..part.len() / rows])
        };
        Some((0..rows).flat_map(row).copied().collect())
    }

    fn slice(&mut self, scope: &Scope, operator: &Operator) -> Option<Addresses> {
        let (mut addresses, mut shape) = (
            self.operand(scope, operator, 0)?,
            scope.input(operator, 0)?.shape,
        );
        let [begins, ends, strides] = [1, 2, 3].map(|position| {
            scope
                .input(operator, position)
                .map(|tensor| tensor.integers())
        });
        let (begins, ends) = (begins?, ends?);
        if strides?.iter().any(|&stride| stride != 1)
            || operator.option(2) != 0
            || operator.option(3) != 0
        {
            return self.refuse(
                "it slices with a stride, an ellipsis or a new axis, which is not supported",
            );
        }
        for (axis, (begin, end)) in begins.into_iter().zip(ends).enumerate() {
            let size = *shape.get(axis)? as i32;
            let [from_start, to_end, is_single] =
                [0, 1, 4].map(|mask| operator.option(mask) >> axis & 1 == 1);
            let place =
                |index: i32| (if index < 0 { index + size } else { index }).clamp(0, size) as usize;
            let begin = if from_start { 0 } else { place(begin) };
            let end = if is_single {
                begin + 1
            } else {
                place(if to_end { size } else { end })
            };
            addresses = cut(&addresses, &shape, axis, begin..end)?;
            shape[axis] = end - begin;
        }
        Some(addresses)
    }

    fn split(&mut self, scope: &mut Scope, operator: &Operator) -> Option<()> {
        let (whole, shape) = (
            self.operand(scope, operator, 0)?,
            scope.input(operator, 0)?.shape,
        );
        let axis = axis(*scope.input(operator, 2)?.integers().first()?, &shape)?;
        let mut begin = 0;
        for &output in &operator.outputs {
            let end = begin + scope.graph.tensor(output)?.shape.get(axis)?;
            scope.define(output, cut(&whole, &shape, axis, begin..end)?)?;
            begin = end;
        }
        Some(())
    }

    fn map(
        &mut self,
        scope: &Scope,
        operator: &Operator,
        function: fn(f32) -> f32,
    ) -> Option<Addresses> {
        let from = scope.input(operator, 0)?.quantisation()?;
        let to = scope
            .graph
            .tensor(*operator.outputs.first()?)?
            .quantisation()?;
        let table = std::array::from_fn(|byte| to.store(function(from.real(byte as i8))));
        let input = self.operand(scope, operator, 0)?;
        Some(
            self.layer(&input, &Arc::new(Kernel::Map(Box::new(table))), input.len())?
                .collect(),
        )
    }

    /// A convolution along time, or a fully connected layer, which is one with a single position.
    fn filter(&mut self, scope: &Scope, operator: &Operator) -> Option<Addresses> {
        let (source, weights) = (scope.input(operator, 0)?, scope.input(operator, 1)?);
        let target = scope.graph.tensor(*operator.outputs.first()?)?;
        let (from, to, options) = (
            source.quantisation()?,
            target.quantisation()?,
            operator.filter_options(),
        );
        let (channels, depthwise) = (
            *target.shape.last()?,
            operator.kind == Kind::DepthwiseConvolution,
        );
        let taps = weights.size() / channels;
        let is_sound = weights.element == INT8 && weights.data.len() == taps * channels;
        (is_sound && (1..=MAX_WEIGHTS_PER_NEURON).contains(&taps)).then_some(())?;

        let biases = scope
            .input(operator, 2)
            .map(|biases| biases.integers())
            .unwrap_or_default();
        let neuron = |channel: usize| {
            let at = |tap| {
                if depthwise {
                    tap * channels + channel
                } else {
                    channel * taps + tap
                }
            };
            let own: Vec<i8> = (0..taps).map(|tap| weights.data[at(tap)] as i8).collect();
            let offset = from.zero * own.iter().map(|&weight| i32::from(weight)).sum::<i32>();
            let bias = biases.get(channel).unwrap_or(&0).wrapping_sub(offset);
            let scale =
                f64::from(from.scale) * f64::from(weights.scale(channel)?) / f64::from(to.scale);
            Some(Neuron {
                weights: own,
                bias,
                scale: Factor::new(scale)?,
            })
        };
        let limits = match options.activation {
            0 => (i8::MIN, i8::MAX),
            1 => (to.store(0.0), i8::MAX),
            3 => (to.store(0.0), to.store(6.0)),
            _ => {
                return self.refuse(
                    "it uses an activation other than ReLU and ReLU6, which is not supported",
                );
            }
        };
        self.spend(weights.size().saturating_mul(target.size() / channels))?;
        let neurons = (0..channels).map(neuron).collect::<Option<_>>()?;
        let kernel = Arc::new(Kernel::Filter {
            neurons,
            depthwise,
            zero: to.zero,
            limits,
        });

        let field = if depthwise { taps * channels } else { taps };
        let hop = match (operator.kind, &source.shape[..], &weights.shape[..]) {
            (Kind::FullyConnected, ..) => field,
            (_, &[1, _, 1, depth], &[_, height, 1, _])
                if field == height.saturating_mul(depth) && !options.is_dilated =>
            {
                depth.checked_mul(options.stride)?
            }
            _ => return self.refuse(
                "it has a convolution that is not a plain one along time, which is not supported",
            ),
        };
        let input = self.operand(scope, operator, 0)?;
        if input.windows(field).step_by(hop).len() != target.size() / channels {
            return self.refuse("it has a padded convolution, so it is not a streaming model");
        }
        let mut output = Vec::new();
        for patch in input.windows(field).step_by(hop) {
            output.extend(self.layer(patch, &kernel, channels)?);
        }
        Some(output)
    }

    fn layer(
        &mut self,
        input: &[usize],
        kernel: &Arc<Kernel>,
        size: usize,
    ) -> Option<Range<usize>> {
        let input = input
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| run[0]..run[0] + run.len())
            .collect();
        let output = self.allocate(size)?;
        self.layers.push(Layer {
            input,
            kernel: kernel.clone(),
            output: output.clone(),
        });
        Some(output)
    }
}

/// A negative axis counts from the end.
fn axis(index: i32, shape: &[usize]) -> Option<usize> {
    usize::try_from(if index < 0 {
        index + shape.len() as i32
    } else {
        index
    })
    .ok()
    .filter(|&axis| axis < shape.len())
}

/// Keeps a part of one axis.
fn cut(addresses: &[usize], shape: &[usize], axis: usize, part: Range<usize>) -> Option<Addresses> {
    let inner: usize = shape[axis + 1..].iter().product();
    let rows = addresses.chunks_exact(shape[axis] * inner);
    (!part.is_empty() && part.end <= shape[axis]).then(|| {
        rows.flat_map(|row| &row[part.start * inner..part.end * inner])
            .copied()
            .collect()
    })
}
