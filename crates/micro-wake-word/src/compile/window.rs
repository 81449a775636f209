//! The window that a convolution or a pool slides over its input.

use super::builder::Builder;
use super::scope::Scope;
use crate::error::Cause::Damaged;
use crate::error::{Result, Unsupported};
use crate::tflite::{Operator, OperatorKind};

/// The fields that the options of convolutions and pools share.
const PADDING: usize = 0;
const STRIDE_ACROSS: usize = 1;
const STRIDE_DOWN: usize = 2;
/// The value of `PADDING` that means none.
const VALID: u8 = 1;

/// How a window covers one axis.
struct WindowAxis {
    taps: usize,
    stride: usize,
    dilation: usize,
}

impl WindowAxis {
    fn new(taps: usize, stride: i32, dilation: i32) -> Self {
        Self {
            taps,
            stride: stride.max(1) as usize,
            dilation: dilation.max(1) as usize,
        }
    }

    /// How many positions fit an axis of this length with no padding.
    fn positions(&self, length: usize) -> usize {
        let span = self.taps.saturating_sub(1).saturating_mul(self.dilation);
        length.saturating_sub(span).div_ceil(self.stride)
    }

    /// The indices along the axis that the window covers at one position.
    fn indices(&self, position: usize) -> impl Iterator<Item = usize> {
        (0..self.taps).map(move |tap| position * self.stride + tap * self.dilation)
    }
}

/// The addresses under a window of `height` and `width` at each of its positions.
pub fn patches(
    builder: &mut Builder,
    scope: &Scope,
    operator: &Operator,
    [height, width]: [usize; 2],
) -> Result<Vec<Vec<usize>>> {
    let [rows, columns, depth] = image_shape(&scope.input(operator, 0)?.shape)?;
    let [output_rows, output_columns, _] = image_shape(&scope.output(operator)?.shape)?;
    let [dilation_across, dilation_down] = dilations(operator);
    let down = WindowAxis::new(height, operator.integer_option(STRIDE_DOWN), dilation_down);
    let across = WindowAxis::new(
        width,
        operator.integer_option(STRIDE_ACROSS),
        dilation_across,
    );
    if down.positions(rows) != output_rows || across.positions(columns) != output_columns {
        let is_padded = operator.byte_option(PADDING) != VALID;
        return Err(if is_padded {
            Unsupported::Padding.into()
        } else {
            Damaged
        });
    }

    let input = scope.values(operator.input(0)?, builder)?.addresses;
    let mut patches = Vec::new();
    for position in 0..output_rows * output_columns {
        builder.count_work(height * width * depth)?;
        let mut patch = Vec::new();
        for row in down.indices(position / output_columns) {
            for column in across.indices(position % output_columns) {
                patch.extend(&input[(row * columns + column) * depth..][..depth]);
            }
        }
        patches.push(patch);
    }
    Ok(patches)
}

/// The rows, the columns and the channels of a tensor.
pub fn image_shape(shape: &[usize]) -> Result<[usize; 3]> {
    match *shape {
        [1, rows, columns, channels] => Ok([rows, columns, channels]),
        [_, _, _, _] => Err(Unsupported::Convolution.into()),
        _ => Err(Damaged),
    }
}

/// The dilation across, and the dilation down.
fn dilations(operator: &Operator) -> [i32; 2] {
    let fields = match operator.kind {
        OperatorKind::Convolution => [4, 5],
        OperatorKind::DepthwiseConvolution => [5, 6],
        _ => return [1, 1],
    };
    fields.map(|field| operator.integer_option(field))
}
