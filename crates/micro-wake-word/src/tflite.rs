//! The parts of TensorFlow Lite's schema that a microWakeWord model uses. The numbers are its field and operator codes.

use super::flat::Table;
use super::network::Quantisation;

/// Over fifty times the largest tensor of any published model. It also keeps a sum of products within 32 bits.
const MAX_TENSOR: usize = 1 << 19;
const MAX_RANK: usize = 6;

pub const UINT8: u8 = 3;
pub const INT8: u8 = 9;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Concatenation,
    Convolution,
    DepthwiseConvolution,
    FullyConnected,
    Logistic,
    Reshape,
    StridedSlice,
    Split,
    Quantize,
    CallOnce,
    VariableHandle,
    ReadVariable,
    AssignVariable,
    Other(i32),
}

#[derive(Clone, Copy)]
pub struct Graph<'a> {
    model: Table<'a>,
    graph: Table<'a>,
}

pub struct Operator<'a> {
    pub kind: Kind,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    options: Option<Table<'a>>,
}

pub struct Tensor<'a> {
    pub shape: Vec<usize>,
    pub element: u8,
    /// Empty unless it is a constant.
    pub data: &'a [u8],
    quantisation: Option<Table<'a>>,
}

impl<'a> Graph<'a> {
    pub fn main(file: &'a [u8]) -> Option<Self> {
        let model = Table::root(file)?;
        Some(Self {
            model,
            graph: model.child(2, 0)?,
        })
    }

    pub fn sibling(self, index: i32) -> Option<Self> {
        Some(Self {
            model: self.model,
            graph: self.model.child(2, index)?,
        })
    }

    /// Its one input and its one output.
    pub fn ends(self) -> Option<(i32, i32)> {
        match (self.graph.items(1)?, self.graph.items(2)?) {
            (&[input], &[output]) => Some((i32::from_le_bytes(input), i32::from_le_bytes(output))),
            _ => None,
        }
    }

    pub fn operator_count(self) -> Option<usize> {
        Some(self.graph.items::<4>(3)?.len())
    }

    pub fn operator(self, index: usize) -> Option<Operator<'a>> {
        let operator = self.graph.child(3, index.try_into().ok()?)?;
        let code = self.model.child(1, operator.integer(0).unwrap_or(0))?;
        // Codes outgrew their first field, and old files have only that one.
        let kind = match code.integer(3).unwrap_or(0).max(code.byte(0).into()) {
            2 => Kind::Concatenation,
            3 => Kind::Convolution,
            4 => Kind::DepthwiseConvolution,
            9 => Kind::FullyConnected,
            14 => Kind::Logistic,
            22 => Kind::Reshape,
            45 => Kind::StridedSlice,
            102 => Kind::Split,
            114 => Kind::Quantize,
            129 => Kind::CallOnce,
            142 => Kind::VariableHandle,
            143 => Kind::ReadVariable,
            144 => Kind::AssignVariable,
            other => Kind::Other(other),
        };
        Some(Operator {
            kind,
            inputs: operator.integers(1)?,
            outputs: operator.integers(2)?,
            options: operator.table(4),
        })
    }

    pub fn tensor(self, index: i32) -> Option<Tensor<'a>> {
        let tensor = self.graph.child(0, index)?;
        let sizes = tensor.items(0).filter(|sizes| sizes.len() <= MAX_RANK)?;
        let shape: Vec<usize> = sizes
            .iter()
            .map(|&size| u32::from_le_bytes(size) as usize)
            .collect();
        shape.iter().try_fold(1_usize, |all, &size| {
            all.checked_mul(size)
                .filter(|all| (1..=MAX_TENSOR).contains(all))
        })?;
        let data = self
            .model
            .child(4, tensor.integer(2).unwrap_or(0))?
            .bytes(0)?;
        Some(Tensor {
            shape,
            element: tensor.byte(1),
            data,
            quantisation: tensor.table(4),
        })
    }
}

/// The options of a convolution or a fully connected layer.
pub struct FilterOptions {
    pub stride: usize,
    pub is_dilated: bool,
    pub activation: u8,
}

impl<'a> Operator<'a> {
    /// An integer option, by its field's number.
    pub fn option(&self, field: usize) -> i32 {
        self.options
            .and_then(|options| options.integer(field))
            .unwrap_or(0)
    }

    pub fn variable_name(&self) -> Option<&'a [u8]> {
        self.options?.bytes(1)
    }

    pub fn filter_options(&self) -> FilterOptions {
        let byte = |field| self.options.map_or(0, |options| options.byte(field));
        let stride = self.option(2).max(1) as usize;
        match self.kind {
            Kind::Convolution => FilterOptions {
                stride,
                is_dilated: self.option(5) > 1,
                activation: byte(3),
            },
            Kind::DepthwiseConvolution => FilterOptions {
                stride,
                is_dilated: self.option(6) > 1,
                activation: byte(4),
            },
            _ => FilterOptions {
                stride: 1,
                is_dilated: false,
                activation: byte(0),
            },
        }
    }
}

impl Tensor<'_> {
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// A constant's 32-bit values.
    pub fn integers(&self) -> Vec<i32> {
        self.data
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(i32::from_le_bytes)
            .collect()
    }

    /// Weights have a scale for each channel, or one for all.
    pub fn scale(&self, channel: usize) -> Option<f32> {
        let scales = self.quantisation?.items(2)?;
        Some(f32::from_le_bytes(*scales.get(channel).or(scales.first())?))
            .filter(|scale| scale.is_normal() && *scale > 0.0)
    }

    /// Unsigned values are held as signed ones, 128 lower.
    pub fn quantisation(&self) -> Option<Quantisation> {
        let zero = i64::from_le_bytes(*self.quantisation?.items(3)?.first()?);
        let zero = match self.element {
            INT8 => i8::try_from(zero).ok()?.into(),
            UINT8 => i32::from(u8::try_from(zero).ok()?) - 128,
            _ => return None,
        };
        Some(Quantisation {
            scale: self.scale(0)?,
            zero,
        })
    }
}
