//! The operators that only move values. They work on addresses, and add no layer.

use std::ops::Range;

use super::builder::{Builder, Storage, Values};
use super::scope::Scope;
use crate::error::Cause::Damaged;
use crate::error::{Result, Unsupported};
use crate::tflite::{Operator, OperatorKind};

/// The field of CONCATENATION's options.
const AXIS: usize = 0;
/// The fields of STRIDED_SLICE's options. A mask has one bit for each axis.
const BEGIN_MASK: usize = 0;
const END_MASK: usize = 1;
const ELLIPSIS_MASK: usize = 2;
const NEW_AXIS_MASK: usize = 3;
const SHRINK_MASK: usize = 4;
const END_IS_OFFSET: usize = 5;

pub fn concatenate(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    let target = scope.output(operator)?;
    let storage = Storage::of(&target)?;
    let axis = resolve_axis(operator.integer_option(AXIS), &target.shape)?;
    let rows: usize = target.shape[..axis].iter().product();

    let mut parts = Vec::new();
    for &input in &operator.inputs {
        let part = scope.values(input, builder)?;
        if part.storage != storage || !part.addresses.len().is_multiple_of(rows) {
            return Err(Damaged);
        }
        parts.push(part.addresses);
    }

    let mut addresses = Vec::new();
    for row in 0..rows {
        for part in &parts {
            let width = part.len() / rows;
            addresses.extend(&part[row * width..][..width]);
        }
    }
    Ok(Values { storage, addresses })
}

pub fn slice(builder: &mut Builder, scope: &Scope, operator: &Operator) -> Result<Values> {
    let begins = scope.input(operator, 1)?.integers()?;
    let ends = scope.input(operator, 2)?.integers()?;
    let strides = scope.input(operator, 3)?.integers()?;
    if strides.iter().any(|&stride| stride != 1)
        || operator.integer_option(ELLIPSIS_MASK) != 0
        || operator.integer_option(NEW_AXIS_MASK) != 0
        || operator.byte_option(END_IS_OFFSET) != 0
    {
        return Err(Unsupported::Slice.into());
    }

    let mut values = scope.values(operator.input(0)?, builder)?;
    let mut shape = scope.input(operator, 0)?.shape;
    for (axis, (begin, end)) in begins.into_iter().zip(ends).enumerate() {
        let length = *shape.get(axis).ok_or(Damaged)?;
        let part = sliced_part(operator, axis, begin..end, length);
        values = cut(&values, &shape, axis, part.clone())?;
        shape[axis] = part.len();
    }
    Ok(values)
}

/// The part of one axis that a slice keeps. A negative index counts from the end.
fn sliced_part(operator: &Operator, axis: usize, given: Range<i32>, length: usize) -> Range<usize> {
    let has = |mask| operator.integer_option(mask) >> axis & 1 == 1;
    let position = |index: i32| {
        let distance = index.unsigned_abs() as usize;
        if index < 0 {
            length.saturating_sub(distance)
        } else {
            distance.min(length)
        }
    };

    let begin = if has(BEGIN_MASK) {
        0
    } else {
        position(given.start)
    };
    if has(SHRINK_MASK) {
        begin..begin + 1
    } else if has(END_MASK) {
        begin..length
    } else {
        begin..position(given.end)
    }
}

/// Defines every output of a split. Their shapes say how long each part is.
pub fn split(builder: &mut Builder, scope: &mut Scope, operator: &Operator) -> Result<()> {
    let (whole_position, axis_position) = match operator.kind {
        OperatorKind::SplitEvenly => (1, 0),
        _ => (0, 2),
    };
    let whole = scope.values(operator.input(whole_position)?, builder)?;
    let shape = scope.input(operator, whole_position)?.shape;
    let axis = scope.input(operator, axis_position)?.integers()?[0];
    let axis = resolve_axis(axis, &shape)?;

    let mut begin = 0;
    for &output in &operator.outputs {
        let part_shape = scope.graph.tensor(output)?.shape;
        let end = begin + part_shape.get(axis).ok_or(Damaged)?;
        scope.define(output, cut(&whole, &shape, axis, begin..end)?)?;
        begin = end;
    }
    Ok(())
}

/// The addresses of a tensor, repeated along each axis where it has one value and `to` has more.
pub fn broadcast(mut addresses: Vec<usize>, from: &[usize], to: &[usize]) -> Result<Vec<usize>> {
    if from.len() > to.len() {
        return Err(Damaged);
    }

    let mut lengths = from.iter().rev();
    let mut inner_size = 1;
    for &wanted in to.iter().rev() {
        match lengths.next().copied().unwrap_or(1) {
            length if length == wanted => {}
            1 => {
                let blocks = addresses.chunks(inner_size);
                addresses = blocks.flat_map(|block| block.repeat(wanted)).collect();
            }
            _ => return Err(Damaged),
        }
        inner_size *= wanted;
    }
    Ok(addresses)
}

/// The position of an axis. A negative index counts from the end.
fn resolve_axis(index: i32, shape: &[usize]) -> Result<usize> {
    let rank = shape.len() as i32;
    if !(-rank..rank).contains(&index) {
        return Err(Damaged);
    }
    Ok(index.rem_euclid(rank) as usize)
}

/// Keeps a part of one axis.
fn cut(values: &Values, shape: &[usize], axis: usize, part: Range<usize>) -> Result<Values> {
    if part.is_empty() {
        return Err(Unsupported::TensorLayout.into());
    }
    if part.end > shape[axis] {
        return Err(Damaged);
    }

    let inner_size: usize = shape[axis + 1..].iter().product();
    let rows = values.addresses.chunks_exact(shape[axis] * inner_size);
    let kept = rows.flat_map(|row| &row[part.start * inner_size..part.end * inner_size]);
    Ok(Values::new(values.storage, kept.copied()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broadcasting_repeats_a_row_down_and_a_column_across() {
        let down = broadcast(vec![0, 1, 2], &[3], &[2, 3]).unwrap();
        assert_eq!(down, [0, 1, 2, 0, 1, 2]);

        let across = broadcast(vec![0, 1], &[2, 1], &[2, 3]).unwrap();
        assert_eq!(across, [0, 0, 0, 1, 1, 1]);
    }
}
