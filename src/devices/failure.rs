//! Why a call gave no result, in the one shape that every caller gets.

use std::fmt::Display;
use std::io;

use serde_json::{Value, json};

use crate::system::BlockingError;

/// Advice for a device that the daemon is not permitted to open.
pub const PERMISSION_ADVICE: &str =
    "The package's udev rules give the service access: install it and reboot. By hand, use sudo.";

/// Advice for a device whose stored state cannot be read or written.
pub const STORAGE_ADVICE: &str = "Make the state folder writable, and free some space on it.";

/// Advice for a failure with the code `busy` that has none of its own.
pub(super) const BUSY_ADVICE: &str = "Stop what holds it, or remove its overlay. \
    `speakerd devices` names the holder of a GPIO line.";

/// The class of a failure, which a caller can act on without reading the sentence.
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
    /// The name that callers see.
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

    /// Makes a failure with this code and the outcome [`Outcome::NotRun`].
    ///
    /// The executor corrects the outcome where a step may have changed something.
    pub fn because(self, error: impl Into<String>) -> Failure {
        Failure {
            code: self,
            outcome: Outcome::NotRun,
            error: error.into(),
            advice: None,
        }
    }
}

/// Whether a failed call may have changed something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing can have changed.
    NotRun,
    /// Something may have changed.
    Unknown,
}

impl Outcome {
    /// The name that callers see.
    pub fn name(self) -> &'static str {
        match self {
            Self::NotRun => "not_run",
            Self::Unknown => "unknown",
        }
    }
}

/// Why a call or a step gave no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{error}")]
pub struct Failure {
    pub code: Code,
    pub outcome: Outcome,
    /// A sentence that a model can act on or say aloud.
    pub error: String,
    /// What an integrator can do about this cause. `doctor` shows it; callers never see it.
    pub advice: Option<&'static str>,
}

impl Failure {
    /// The failure as callers get it.
    pub fn to_json(&self) -> Value {
        json!({
            "ok": false,
            "code": self.code.name(),
            "outcome": self.outcome.name(),
            "error": self.error,
        })
    }

    pub fn with_outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    pub fn with_advice(self, advice: &'static str) -> Self {
        let advice = Some(advice);
        Self { advice, ..self }
    }

    /// Adds [`PERMISSION_ADVICE`] if `cause` is a lack of permission.
    pub fn with_advice_for(self, cause: &io::Error) -> Self {
        if cause.kind() == io::ErrorKind::PermissionDenied {
            self.with_advice(PERMISSION_ADVICE)
        } else {
            self
        }
    }

    /// A mistake in the tool's own definition, which showed only with these values.
    pub fn in_definition(cause: impl Display) -> Self {
        Code::Failed.because(format!("{cause}."))
    }

    /// A device returned more than the limit for one step.
    pub fn too_large(device: &str) -> Self {
        Code::Failed.because(format!("{device} returned more than the limit of 1 MiB."))
    }

    /// A device's blocking call hangs, or has crashed.
    pub fn blocked(device: &str, error: BlockingError) -> Self {
        match error {
            BlockingError::Stuck => Code::Busy.because(format!("{device} is stuck: {error}.")),
            BlockingError::Panicked => Code::Failed.because(format!("{device} failed: {error}.")),
        }
    }
}
