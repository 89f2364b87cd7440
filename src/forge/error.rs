//! The error that every CI provider and forge gives the engine.

use std::time::Duration;

use crate::sys::secrets;

/// A failure to get an answer, sorted by what can be done about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CiError {
    /// A failure that may be gone on a later try.
    #[error("{message}")]
    Transient {
        message: String,
        retry_after: Option<Duration>,
    },
    /// A failure that needs a person. The message says what to do.
    #[error("{0}")]
    Human(String),
}

/// Makes a service's words fit for one line of a terminal, a log or a prompt.
pub fn clean_line(words: &str) -> String {
    secrets::line(words, 600)
}
