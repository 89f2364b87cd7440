//! Reads settings from the environment.

use std::env;

/// The trimmed value of an environment variable. An empty one counts as unset.
pub fn env_value(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    match value.trim() {
        "" => None,
        value => Some(value.to_owned()),
    }
}
