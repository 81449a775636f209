//! Why a call gave no result, in the one shape that every caller gets.

use serde_json::{Value, json};

use crate::system::BlockingError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    InvalidArguments,
    Denied,
    NeedsConfirmation,
    RateLimited,
    Busy,
    /// The chip, line or service is not there.
    Offline,
    Timeout,
    Failed,
}

impl Code {
    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidArguments => "invalid_arguments",
            Self::Denied => "denied",
            Self::NeedsConfirmation => "needs_confirmation",
            Self::RateLimited => "rate_limited",
            Self::Busy => "busy",
            Self::Offline => "offline",
            Self::Timeout => "timeout",
            Self::Failed => "failed",
        }
    }

    /// A failure with this code. The executor corrects the outcome where a step may have changed something.
    pub fn because(self, error: impl Into<String>) -> Failure {
        Failure {
            code: self,
            outcome: Outcome::NotRun,
            error: error.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing can have changed.
    NotRun,
    Unknown,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::NotRun => "not_run",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{error}")]
pub struct Failure {
    pub code: Code,
    pub outcome: Outcome,
    /// A sentence that a model can act on or say aloud.
    pub error: String,
}

impl Failure {
    pub fn to_json(&self) -> Value {
        json!({ "ok": false, "code": self.code.name(), "outcome": self.outcome.name(), "error": self.error })
    }

    pub fn with_outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    /// A mistake in the tool's own definition that showed only with these values.
    pub fn in_definition(cause: String) -> Self {
        Code::Failed.because(format!("{cause}."))
    }

    pub fn too_large(device: &str) -> Self {
        Code::Failed.because(format!("{device} returned more than the limit of 1 MiB."))
    }

    pub fn blocked(device: &str, error: BlockingError) -> Self {
        match error {
            BlockingError::Stuck => Code::Busy.because(format!("{device} is stuck: {error}.")),
            BlockingError::Panicked => Code::Failed.because(format!("{device} failed: {error}.")),
        }
    }
}
