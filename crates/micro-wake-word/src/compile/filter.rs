//! The operators that make each output of many inputs: convolutions, dense layers and pools.

use std::sync::Arc;

use super::activation::output_range;
use super::builder::{Builder, Storage, Values};
use super::scope::Scope;
use super::window::{image_shape, patches};
use crate::error::Cause::{self, Damaged};
use crate::error::{Result, Unsupported};
use crate::kernel::{Kernel, Neuron};
use crate::network::Operation;
use crate::quantisation::Multiplier;
use crate::tflite::{ElementType, Operator, OperatorKind, Tensor};

/// With more, a sum of products could overflow.
const MAX_WEIGHTS_PER_NEURON: usize = 1 << 16;
/// The field of FULLY_CONNECTED's options that is not zero for shuffled weights.
const WEIGHTS_FORMAT: usize = 1;
/// The fields of a pool's options.
const POOL_WIDTH: usize = 3;
const POOL_HEIGHT: usize = 4;

pub fn convolve(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    let [_, _, depth] = image_shape(&scope.input(operator, 0)?.shape)?;
    let [_, height, width, weights_depth] = scope.input(operator, 1)?.shape[..] else {
        return Err(Damaged);
    };
    if weights_depth != depth {
        return Err(Unsupported::Convolution.into());
    }

    let patches = patches(builder, scope, operator, [height, width])?;
    apply_weights(builder, scope, operator, &patches)
}

pub fn connect_fully(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    if operator.byte_option(WEIGHTS_FORMAT) != 0 {
        return Err(Unsupported::WeightFormat.into());
    }
    let [_, inputs_per_row] = scope.input(operator, 1)?.shape[..] else {
        return Err(Damaged);
    };

    let input = scope.values(operator.input(0)?, builder)?.addresses;
    let rows: Vec<_> = input
        .chunks(inputs_per_row)
        .map(<[usize]>::to_vec)
        .collect();
    apply_weights(builder, scope, operator, &rows)
}

pub fn pool(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    let source = scope.input(operator, 0)?;
    if source.element != ElementType::Int8 {
        return Err(source.element.unsupported());
    }
    let [_, _, channels] = image_shape(&source.shape)?;
    let range = output_range(operator, scope.output(operator)?.quantisation()?)?;
    let kernel = match operator.kind {
        OperatorKind::AveragePool => Kernel::Average(range),
        _ => Kernel::Maximum(range),
    };

    let size =
        [POOL_HEIGHT, POOL_WIDTH].map(|field| operator.integer_option(field).max(1) as usize);
    let patches = patches(builder, scope, operator, size)?;
    add_layers(builder, &patches, kernel, channels)
}

/// Adds a layer for each patch, all with the operator's weights.
fn apply_weights(
    builder: &mut Builder,
    scope: &Scope,
    operator: &Operator,
    patches: &[Vec<usize>],
) -> Result<Values> {
    let weights = scope.input(operator, 1)?;
    builder.count_work(weights.size().saturating_mul(patches.len()))?;
    let neurons = neurons(scope, operator, &weights)?;
    let channels = neurons.len();
    let range = output_range(operator, scope.output(operator)?.quantisation()?)?;

    let (kernel, patch_size) = match operator.kind {
        OperatorKind::DepthwiseConvolution => (Kernel::Depthwise(neurons, range), weights.size()),
        _ => (Kernel::Dense(neurons, range), weights.size() / channels),
    };
    if patches.iter().any(|patch| patch.len() != patch_size) {
        return Err(Damaged);
    }
    add_layers(builder, patches, kernel, channels)
}

fn add_layers(
    builder: &mut Builder,
    patches: &[Vec<usize>],
    kernel: Kernel,
    channels: usize,
) -> Result<Values> {
    let operation = Operation::Compute(Arc::new(kernel));
    let mut output = Vec::new();
    for patch in patches {
        let values = builder.add_layer(patch, operation.clone(), channels)?;
        output.extend(values.addresses);
    }
    Ok(Values::new(Storage::Integers, output))
}

/// One neuron for each channel of the operator's output.
fn neurons(scope: &Scope, operator: &Operator, weights: &Tensor) -> Result<Vec<Neuron>> {
    let from = scope.input(operator, 0)?.quantisation()?;
    let to = scope.output(operator)?.quantisation()?;
    let weights_by_channel = weights_by_channel(operator, weights)?;
    let biases = match operator.inputs.get(2) {
        None | Some(-1) => Vec::new(),
        Some(_) => scope.input(operator, 2)?.integers()?,
    };

    let mut neurons = Vec::new();
    for (channel, own_weights) in weights_by_channel.into_iter().enumerate() {
        let bias = biases.get(channel).copied().unwrap_or(0);
        let weight_sum: i32 = own_weights.iter().copied().map(i32::from).sum();
        let product_scale = f64::from(from.scale) * f64::from(weights.scale(channel)?);
        neurons.push(Neuron {
            weights: own_weights,
            bias: bias.wrapping_sub(from.zero * weight_sum),
            scale: Multiplier::new(product_scale / f64::from(to.scale)),
        });
    }
    Ok(neurons)
}

fn weights_by_channel(operator: &Operator, weights: &Tensor) -> Result<Vec<Vec<i8>>> {
    if weights.quantisation()?.zero != 0 || weights.element != ElementType::Int8 {
        return Err(Unsupported::WeightFormat.into());
    }
    let is_depthwise = operator.kind == OperatorKind::DepthwiseConvolution;
    let channel_axis = if is_depthwise { 3 } else { 0 };
    let channels = weights.shape[channel_axis];
    let taps = weights.size() / channels;
    if taps > MAX_WEIGHTS_PER_NEURON {
        return Err(Cause::TooMuchWork);
    }

    let mut by_channel = vec![Vec::with_capacity(taps); channels];
    for (index, &weight) in weights.constant()?.iter().enumerate() {
        let channel = if is_depthwise {
            index % channels
        } else {
            index / taps
        };
        by_channel[channel].push(i8::from_le_bytes(weight));
    }
    Ok(by_channel)
}
