//! The activation that an operator applies to its own output.

use crate::error::{Result, Unsupported};
use crate::quantisation::{OutputRange, Quantisation};
use crate::tflite::{Operator, OperatorKind};

const NONE: u8 = 0;
const RELU: u8 = 1;
const RELU6: u8 = 3;

/// The values that the operator's activation leaves of its output's range.
pub fn output_range(operator: &Operator, output: Quantisation) -> Result<OutputRange> {
    let field = match operator.kind {
        OperatorKind::Convolution => 3,
        OperatorKind::DepthwiseConvolution => 4,
        OperatorKind::AveragePool | OperatorKind::MaxPool => 5,
        _ => 0,
    };
    let (lowest, highest) = match operator.byte_option(field) {
        NONE => (i8::MIN, i8::MAX),
        RELU => (output.store(0.0), i8::MAX),
        RELU6 => (output.store(0.0), output.store(6.0)),
        _ => return Err(Unsupported::Activation.into()),
    };

    Ok(OutputRange {
        zero: output.zero,
        lowest,
        highest,
    })
}
