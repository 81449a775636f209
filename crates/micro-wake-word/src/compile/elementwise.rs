//! The operators that make each output of one input, or of one pair.

use std::sync::Arc;

use super::activation::output_range;
use super::builder::{Builder, Values};
use super::layout::broadcast;
use super::scope::Scope;
use crate::error::Result;
use crate::kernel::{ADD_HEADROOM_BITS, Addition, Kernel, Multiplication};
use crate::network::Operation;
use crate::quantisation::{Multiplier, OutputRange, Rounding};
use crate::tflite::{ElementType, Operator};

pub fn logistic(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    let from = scope.input(operator, 0)?.quantisation()?;
    let to = scope.output(operator)?.quantisation()?;
    let operation = lookup(|stored| to.store(1.0 / (1.0 + (-from.real(stored)).exp())));
    add_unary(builder, scope, operator, operation)
}

/// From floats to 8 bits, or from one quantisation to another.
pub fn quantise(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    let source = scope.input(operator, 0)?;
    let to = scope.output(operator)?.quantisation()?;
    if source.element == ElementType::Float32 {
        return add_unary(builder, scope, operator, Operation::Quantise(to));
    }

    let from = source.quantisation()?;
    let scale = Multiplier::new(f64::from(from.scale) / f64::from(to.scale));
    let range = OutputRange {
        zero: to.zero,
        lowest: i8::MIN,
        highest: i8::MAX,
    };
    let operation =
        lookup(|stored| range.store(scale.apply(i32::from(stored) - from.zero, Rounding::HalfUp)));
    add_unary(builder, scope, operator, operation)
}

pub fn dequantise(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    let from = scope.input(operator, 0)?.quantisation()?;
    add_unary(builder, scope, operator, Operation::Dequantise(from))
}

pub fn add(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    let left = scope.input(operator, 0)?.quantisation()?;
    let right = scope.input(operator, 1)?.quantisation()?;
    let to = scope.output(operator)?.quantisation()?;

    let common_scale = 2.0 * f64::from(left.scale.max(right.scale));
    let headroom = f64::from(1 << ADD_HEADROOM_BITS);
    let to_common = |scale: f32| Multiplier::new(f64::from(scale) / common_scale);
    let addition = Addition {
        zeros: [left.zero, right.zero],
        operand_scales: [to_common(left.scale), to_common(right.scale)],
        sum_scale: Multiplier::new(common_scale / (headroom * f64::from(to.scale))),
        range: output_range(operator, to)?,
    };
    add_binary(builder, scope, operator, Kernel::Add(addition))
}

pub fn multiply(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    let left = scope.input(operator, 0)?.quantisation()?;
    let right = scope.input(operator, 1)?.quantisation()?;
    let to = scope.output(operator)?.quantisation()?;

    let multiplication = Multiplication {
        zeros: [left.zero, right.zero],
        scale: Multiplier::new((left.scale * right.scale / to.scale).into()),
        range: output_range(operator, to)?,
    };
    add_binary(builder, scope, operator, Kernel::Multiply(multiplication))
}

fn lookup(function: impl Fn(i8) -> i8) -> Operation {
    let table = std::array::from_fn(|bits| function(bits as i8));
    Operation::Compute(Arc::new(Kernel::Lookup(Box::new(table))))
}

fn add_unary(
    builder: &mut Builder,
    scope: &Scope,
    operator: &Operator,
    operation: Operation,
) -> Result<Values> {
    let input = scope.values(operator.input(0)?, builder)?.addresses;
    builder.add_layer(&input, operation, input.len())
}

fn add_binary(
    builder: &mut Builder,
    scope: &Scope,
    operator: &Operator,
    kernel: Kernel,
) -> Result<Values> {
    let target = scope.output(operator)?;
    let mut input = Vec::new();
    for position in 0..2 {
        let operand = scope.values(operator.input(position)?, builder)?;
        let shape = scope.input(operator, position)?.shape;
        input.extend(broadcast(operand.addresses, &shape, &target.shape)?);
    }
    builder.add_layer(&input, Operation::Compute(Arc::new(kernel)), target.size())
}
