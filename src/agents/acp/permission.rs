//! How ralph answers when an agent asks whether it may use a tool.

use serde_json::Value;

/// The tools that an agent gets when it asks. What its own settings allow, it never asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grant {
    Reading,
    Everything,
}

impl Grant {
    /// Whether it covers a tool of this kind.
    pub(super) fn allows(self, kind: &str) -> bool {
        self == Self::Everything || matches!(kind, "read" | "search" | "think")
    }

    /// The id of the option that says yes or no for this once. A lasting answer would be stored in the user's settings.
    pub(super) fn choose(is_allowed: bool, options: &[Value]) -> Option<&Value> {
        let kind = if is_allowed {
            "allow_once"
        } else {
            "reject_once"
        };
        let option = options.iter().find(|option| option["kind"] == kind)?;
        Some(&option["optionId"])
    }
}
