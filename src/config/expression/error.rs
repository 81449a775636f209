//! Why an expression or a template gave no value.

use super::convert::ValueError;
use super::size::LimitError;

/// A failure that shows only when an expression is evaluated.
#[derive(Debug, thiserror::Error)]
pub enum ExpressionError {
    /// An operator, a function or a filter failed.
    #[error("`{expression}` cannot be worked out: {}", describe(cause))]
    Evaluation {
        expression: String,
        cause: minijinja::Error,
    },
    /// The result cannot be used as JSON.
    #[error("`{expression}` cannot be worked out: {cause}")]
    Value {
        expression: String,
        cause: ValueError,
    },
    /// The result is undefined where a value is needed.
    #[error("`{expression}` has no value")]
    Undefined { expression: String },
    /// The result cannot be kept under a name.
    #[error("`{name}` cannot be kept: {cause}")]
    Binding { name: String, cause: LimitError },
}

/// MiniJinja's words for an error, without its place in the expression.
pub fn describe(error: &minijinja::Error) -> String {
    match error.detail() {
        Some(detail) => detail.to_owned(),
        None => error.kind().to_string(),
    }
}
