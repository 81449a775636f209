//! The parts of TensorFlow Lite's schema that microWakeWord models use.
//!
//! The numbers in this file are that schema's codes for fields, operators and types.

use crate::error::Cause::{self, Damaged};
use crate::error::{Result, Unsupported};
use crate::flatbuffer::Table;
use crate::quantisation::Quantisation;

/// The most values in a tensor: over fifty times the largest of any published model.
const MAX_TENSOR_SIZE: usize = 1 << 19;
const MAX_RANK: usize = 6;

/// The fields of each table.
mod field {
    pub const MODEL_OPERATOR_CODES: usize = 1;
    pub const MODEL_GRAPHS: usize = 2;
    pub const MODEL_BUFFERS: usize = 4;
    pub const BUFFER_DATA: usize = 0;
    pub const GRAPH_TENSORS: usize = 0;
    pub const GRAPH_INPUTS: usize = 1;
    pub const GRAPH_OUTPUTS: usize = 2;
    pub const GRAPH_OPERATORS: usize = 3;
    pub const CODE_NARROW: usize = 0;
    pub const CODE_WIDE: usize = 3;
    pub const OPERATOR_CODE: usize = 0;
    pub const OPERATOR_INPUTS: usize = 1;
    pub const OPERATOR_OUTPUTS: usize = 2;
    pub const OPERATOR_OPTIONS: usize = 4;
    pub const TENSOR_SHAPE: usize = 0;
    pub const TENSOR_TYPE: usize = 1;
    pub const TENSOR_BUFFER: usize = 2;
    pub const TENSOR_QUANTISATION: usize = 4;
    pub const TENSOR_SPARSITY: usize = 6;
    pub const QUANTISATION_SCALES: usize = 2;
    pub const QUANTISATION_ZEROS: usize = 3;
    pub const VARIABLE_NAME: usize = 1;
}

pub fn is_model(file: &[u8]) -> bool {
    file.get(4..8) == Some(b"TFL3")
}

/// The type of a tensor's values.
#[derive(Clone, Copy, PartialEq)]
pub enum ElementType {
    Float32,
    Int32,
    Uint8,
    Int8,
    Other(u8),
}

impl ElementType {
    fn from_code(code: u8) -> Self {
        match code {
            0 => Self::Float32,
            2 => Self::Int32,
            3 => Self::Uint8,
            9 => Self::Int8,
            other => Self::Other(other),
        }
    }

    /// The error for a place where this type cannot be used.
    pub fn unsupported(self) -> Cause {
        let name = match self {
            Self::Float32 => return Unsupported::FloatArithmetic.into(),
            Self::Int32 => "INT32",
            Self::Uint8 => "UINT8",
            Self::Int8 => "INT8",
            Self::Other(1) => "FLOAT16",
            Self::Other(4) => "INT64",
            Self::Other(7) => "INT16",
            Self::Other(code) => &code.to_string(),
        };
        Unsupported::ElementType(name.to_owned()).into()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum OperatorKind {
    Add,
    AssignVariable,
    AveragePool,
    CallOnce,
    Concatenation,
    Convolution,
    DepthwiseConvolution,
    Dequantize,
    FullyConnected,
    Logistic,
    MaxPool,
    Multiply,
    Quantize,
    ReadVariable,
    /// Also SQUEEZE and EXPAND_DIMS, which change only the shape too.
    Reshape,
    SplitEvenly,
    SplitBySizes,
    StridedSlice,
    VariableHandle,
}

impl OperatorKind {
    fn from_code(code: i32) -> Result<Self> {
        Ok(match code {
            0 => Self::Add,
            1 => Self::AveragePool,
            2 => Self::Concatenation,
            3 => Self::Convolution,
            4 => Self::DepthwiseConvolution,
            6 => Self::Dequantize,
            9 => Self::FullyConnected,
            14 => Self::Logistic,
            17 => Self::MaxPool,
            18 => Self::Multiply,
            22 | 43 | 70 => Self::Reshape,
            45 => Self::StridedSlice,
            49 => Self::SplitEvenly,
            102 => Self::SplitBySizes,
            114 => Self::Quantize,
            129 => Self::CallOnce,
            142 => Self::VariableHandle,
            143 => Self::ReadVariable,
            144 => Self::AssignVariable,
            other => return Err(Unsupported::Operator(operator_name(other)).into()),
        })
    }
}

/// The name of an operator that speech models often have, and else its number.
fn operator_name(code: i32) -> String {
    let name = match code {
        19 => "RELU",
        25 => "SOFTMAX",
        28 => "TANH",
        32 => "CUSTOM",
        34 => "PAD",
        39 => "TRANSPOSE",
        40 => "MEAN",
        41 => "SUB",
        44 => "UNIDIRECTIONAL_SEQUENCE_LSTM",
        77 => "SHAPE",
        82 => "REDUCE_MAX",
        _ => return code.to_string(),
    };
    name.to_owned()
}

/// A list of operators, and the tensors between them.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    model: Table<'a>,
    graph: Table<'a>,
}

pub struct Operator<'a> {
    pub kind: OperatorKind,
    /// Indices of tensors. An optional input that is absent is -1.
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    options: Option<Table<'a>>,
}

pub struct Tensor<'a> {
    pub shape: Vec<usize>,
    pub element: ElementType,
    /// Its values if it is a constant, and else empty.
    pub data: &'a [u8],
    quantisation: Option<Table<'a>>,
}

impl<'a> Graph<'a> {
    pub fn main(file: &'a [u8]) -> Result<Self> {
        let model = Table::root(file)?;
        let graph = model.child(field::MODEL_GRAPHS, 0)?;
        Ok(Self { model, graph })
    }

    /// Another graph of the same model.
    pub fn sibling(self, index: i32) -> Result<Self> {
        let graph = self.model.child(field::MODEL_GRAPHS, index)?;
        Ok(Self { graph, ..self })
    }

    /// The indices of its one input and its one output.
    pub fn input_and_output(self) -> Result<(i32, i32)> {
        let inputs = self.graph.integers(field::GRAPH_INPUTS)?;
        let outputs = self.graph.integers(field::GRAPH_OUTPUTS)?;
        match (&inputs[..], &outputs[..]) {
            (&[input], &[output]) => Ok((input, output)),
            _ => Err(Cause::WrongInterface),
        }
    }

    pub fn operators(self) -> Result<impl Iterator<Item = Result<Operator<'a>>>> {
        let count = self.graph.items::<4>(field::GRAPH_OPERATORS)?.len();
        Ok((0..).take(count).map(move |index| self.operator(index)))
    }

    fn operator(self, index: i32) -> Result<Operator<'a>> {
        let operator = self.graph.child(field::GRAPH_OPERATORS, index)?;
        let code_index = operator.integer(field::OPERATOR_CODE);
        let codes = self.model.child(field::MODEL_OPERATOR_CODES, code_index)?;
        // The codes outgrew their first field, and old files have only that one.
        let narrow_code = i32::from(codes.byte(field::CODE_NARROW));
        let code = codes.integer(field::CODE_WIDE).max(narrow_code);

        Ok(Operator {
            kind: OperatorKind::from_code(code)?,
            inputs: operator.integers(field::OPERATOR_INPUTS)?,
            outputs: operator.integers(field::OPERATOR_OUTPUTS)?,
            options: operator.table(field::OPERATOR_OPTIONS)?,
        })
    }

    pub fn tensor(self, index: i32) -> Result<Tensor<'a>> {
        let tensor = self.graph.child(field::GRAPH_TENSORS, index)?;
        if tensor.table(field::TENSOR_SPARSITY)?.is_some() {
            return Err(Unsupported::TensorLayout.into());
        }
        let buffer_index = tensor.integer(field::TENSOR_BUFFER);
        let buffer = self.model.child(field::MODEL_BUFFERS, buffer_index)?;

        Ok(Tensor {
            shape: read_shape(tensor.items(field::TENSOR_SHAPE)?)?,
            element: ElementType::from_code(tensor.byte(field::TENSOR_TYPE)),
            data: buffer.bytes(field::BUFFER_DATA)?,
            quantisation: tensor.table(field::TENSOR_QUANTISATION)?,
        })
    }
}

fn read_shape(lengths: &[[u8; 4]]) -> Result<Vec<usize>> {
    if lengths.len() > MAX_RANK || lengths.contains(&[0; 4]) {
        return Err(Unsupported::TensorLayout.into());
    }

    let mut shape = Vec::new();
    let mut size = 1_usize;
    for &length in lengths {
        let length = usize::try_from(i32::from_le_bytes(length)).map_err(|_| Damaged)?;
        size = size.saturating_mul(length);
        shape.push(length);
    }
    if size > MAX_TENSOR_SIZE {
        return Err(Cause::TooMuchWork);
    }
    Ok(shape)
}

impl<'a> Operator<'a> {
    /// The index of an input's tensor.
    pub fn input(&self, position: usize) -> Result<i32> {
        self.inputs.get(position).copied().ok_or(Damaged)
    }

    /// The index of the first output's tensor.
    pub fn output(&self) -> Result<i32> {
        self.outputs.first().copied().ok_or(Damaged)
    }

    /// An option of 32 bits, by its field's number.
    pub fn integer_option(&self, field: usize) -> i32 {
        self.options.map_or(0, |options| options.integer(field))
    }

    /// An option of one byte, by its field's number.
    pub fn byte_option(&self, field: usize) -> u8 {
        self.options.map_or(0, |options| options.byte(field))
    }

    pub fn variable_name(&self) -> Result<&'a [u8]> {
        self.options.ok_or(Damaged)?.bytes(field::VARIABLE_NAME)
    }
}

impl<'a> Tensor<'a> {
    /// How many values it has.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The values of a constant, each `N` bytes wide.
    pub fn constant<const N: usize>(&self) -> Result<&'a [[u8; N]]> {
        if self.data.is_empty() {
            return Err(Unsupported::ComputedConstant.into());
        }
        self.data.as_chunks().0.get(..self.size()).ok_or(Damaged)
    }

    /// The values of a constant of 32-bit integers.
    pub fn integers(&self) -> Result<Vec<i32>> {
        if self.element != ElementType::Int32 {
            return Err(self.element.unsupported());
        }
        let values = self.constant()?;
        Ok(values.iter().copied().map(i32::from_le_bytes).collect())
    }

    /// The scale of one channel. Weights have one for each channel, or one for all.
    pub fn scale(&self, channel: usize) -> Result<f32> {
        let table = self.quantisation.ok_or(Damaged)?;
        let scales = table.items(field::QUANTISATION_SCALES)?;
        let bytes = scales.get(channel).or(scales.first()).ok_or(Damaged)?;
        match f32::from_le_bytes(*bytes) {
            scale if scale.is_finite() && scale > 0.0 => Ok(scale),
            _ => Err(Damaged),
        }
    }

    /// How it holds real numbers. Unsigned values are kept as signed ones, 128 lower.
    pub fn quantisation(&self) -> Result<Quantisation> {
        let offset = match self.element {
            ElementType::Int8 => 0,
            ElementType::Uint8 => 128,
            other => return Err(other.unsupported()),
        };
        let table = self.quantisation.ok_or(Damaged)?;
        let zeros = table.items(field::QUANTISATION_ZEROS)?;
        let zero = i64::from_le_bytes(*zeros.first().ok_or(Damaged)?);
        let zero = i8::try_from(zero.saturating_sub(offset)).map_err(|_| Damaged)?;

        Ok(Quantisation {
            scale: self.scale(0)?,
            zero: zero.into(),
        })
    }
}
