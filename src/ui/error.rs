//! How an error is shown.

use crate::sys::secrets;

/// An error with its causes, and without secrets.
pub fn error(error: &anyhow::Error) -> String {
    format!("ralph: {}", secrets::shown(&format!("{error:#}")))
}
