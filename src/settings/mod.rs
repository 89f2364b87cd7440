//! What a loop was asked to do. It is copied into the loop at the start, so that an agent cannot change it.

pub mod options;

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use options::Options;

/// The promise by which an agent asks for a person.
pub const NEEDS_HUMAN: &str = "needs-human";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub promise: String,
    /// `None` is unlimited.
    pub max_iterations: Option<u32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { promise: "DONE".into(), max_iterations: Some(100) }
    }
}

impl Settings {
    pub fn resolve(options: &Options, _project: &Path) -> Result<Self> {
        let mut settings = Self::default();
        if let Some(promise) = &options.completion_promise {
            settings.promise.clone_from(promise);
        }
        if options.unlimited || options.max_iterations.is_some() {
            settings.max_iterations = options.max_iterations;
        }
        Ok(settings)
    }

    /// The exact text that claims the task.
    pub fn tag(&self) -> String {
        format!("<promise>{}</promise>", self.promise)
    }
}
