//! Something wrong with a setup, and how to put it right.

use std::fmt;

use serde::Serialize;

use crate::store::model::Host;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SetupSeverity {
    Warning,
    /// A loop would not work.
    Error,
}

/// One thing that is wrong with a setup, with its fix.
#[derive(Debug, Serialize)]
pub struct SetupFinding {
    pub severity: SetupSeverity,
    pub message: String,
    pub fix: String,
}

impl SetupFinding {
    pub fn warning(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            severity: SetupSeverity::Warning,
            message: message.into(),
            fix: fix.into(),
        }
    }

    pub fn error(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            severity: SetupSeverity::Error,
            ..Self::warning(message, fix)
        }
    }

    /// The finding for a file that could not be read.
    pub fn unreadable(host: &Host, error: &anyhow::Error) -> Self {
        Self::error(
            format!("{error:#}"),
            format!("correct the file, then run `ralph doctor {}`", host.name),
        )
    }
}

impl fmt::Display for SetupFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.severity == SetupSeverity::Error {
            "problem"
        } else {
            "warning"
        };
        let lines = format!("  {label}: {}\n      fix: {}", self.message, self.fix);
        f.write_str(&crate::sys::text::printable(&lines))
    }
}
