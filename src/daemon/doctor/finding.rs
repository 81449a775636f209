//! The result of one check. Its JSON is a public interface.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Warn,
    Fail,
    Skip,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The name of the check.
    pub check: String,
    pub result: Verdict,
    pub detail: String,
    /// What to do about a warning or a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// The level that was measured, for a factory's own limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dbfs: Option<f64>,
}

impl Finding {
    pub fn pass(check: &str, detail: impl Into<String>) -> Self {
        Self::new(check, Verdict::Pass, detail.into(), None)
    }

    pub fn skip(check: &str, detail: impl Into<String>) -> Self {
        Self::new(check, Verdict::Skip, detail.into(), None)
    }

    pub fn warn(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(check, Verdict::Warn, detail.into(), Some(fix.into()))
    }

    pub fn fail(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(check, Verdict::Fail, detail.into(), Some(fix.into()))
    }

    fn new(check: &str, result: Verdict, detail: String, fix: Option<String>) -> Self {
        Self {
            check: check.to_owned(),
            result,
            detail,
            fix,
            dbfs: None,
        }
    }
}
