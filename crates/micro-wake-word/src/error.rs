//! Why a model cannot be used.

use std::io;
use std::path::PathBuf;

pub(crate) type Result<T> = std::result::Result<T, Cause>;

/// A manifest or a model file that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {cause}", path.display())]
pub struct LoadError {
    /// The file at fault.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: Cause,
}

/// What is wrong with a file. Each message calls the file "it".
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of 4 MiB")]
    FileTooLarge,
    #[error("this is the model itself; name its manifest, the .json file that comes with it")]
    ModelInPlaceOfManifest,
    #[error("it is not a microWakeWord manifest: {0}")]
    InvalidManifest(#[from] serde_json::Error),
    #[error("it describes an openWakeWord model, which needs a Wyoming server")]
    OpenWakeWord,
    #[error(
        "its `model` is a URL, and nothing is fetched; save that file and write its name there"
    )]
    ModelIsUrl,
    #[error("its feature_step_size is {0}, and only 10 and 20 are supported")]
    FeatureStep(u32),
    #[error("it needs a sliding_window_size from 1 to 100")]
    WindowSize,
    #[error("its probability_cutoff must be at least 0, and under 1")]
    Cutoff,
    #[error("it is not a TensorFlow Lite model")]
    NotTensorFlowLite,
    /// It breaks the rules of the file format, so no engine could run it.
    #[error("it is damaged")]
    Damaged,
    #[error(
        "it is not a microWakeWord model, which takes frames of 40 features and gives one score"
    )]
    WrongInterface,
    #[error("its input and output are not quantised to 8 bits")]
    NotQuantised,
    #[error("it is too large to run beside the microphone")]
    TooMuchWork,
    #[error("it uses {0}, which is not supported")]
    Unsupported(#[from] Unsupported),
}

/// Something that TensorFlow Lite allows, and this engine lacks.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// By its name, or by its number where the name is not known.
    #[error("TensorFlow Lite's operator {0}")]
    Operator(String),
    #[error("a tensor of type {0}")]
    ElementType(String),
    #[error("a layer that computes in floating point")]
    FloatArithmetic,
    #[error("a tensor that is empty, sparse or of over six dimensions")]
    TensorLayout,
    #[error("weights or indices that are computed while it runs")]
    ComputedConstant,
    #[error("weights that are unsigned, shuffled or have a zero point")]
    WeightFormat,
    #[error("an activation other than ReLU and ReLU6")]
    Activation,
    #[error("a slice with a stride, an ellipsis or a new axis")]
    Slice,
    #[error("a convolution with groups, a depth multiplier or a batch")]
    Convolution,
    #[error("a padded window, as a model does that is not made for streaming")]
    Padding,
    #[error("a variable whose size or type changes")]
    ChangingVariable,
}
