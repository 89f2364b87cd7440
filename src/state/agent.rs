//! What `ralph run` starts for each turn. It is stored with the loop, for `ralph resume`.

use serde::{Deserialize, Serialize};

use crate::span::Span;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub command: String,
    pub timeout: Span,
}

impl Default for Agent {
    fn default() -> Self {
        Self { command: String::new(), timeout: Span::minutes(60) }
    }
}
