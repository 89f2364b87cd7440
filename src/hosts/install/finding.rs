//! Something wrong with a setup, and how to put it right.

use std::fmt;

use serde::Serialize;

use super::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    /// A loop would not work.
    Error,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub fn warning(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            severity: Severity::Warning,
            message: message.into(),
            fix: fix.into(),
        }
    }

    pub fn error(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            ..Self::warning(message, fix)
        }
    }

    /// For a file that could not be read.
    pub fn of(site: &Site, error: &anyhow::Error) -> Self {
        Self::error(
            format!("{error:#}"),
            format!(
                "correct the file, then run `ralph doctor {}`",
                site.host.name
            ),
        )
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.severity == Severity::Error {
            "problem"
        } else {
            "warning"
        };
        let lines = format!("  {label}: {}\n      fix: {}", self.message, self.fix);
        f.write_str(&crate::sys::text::printable(&lines))
    }
}
