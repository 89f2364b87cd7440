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

    /// The id of the option that says yes or no. An answer for this once goes first, since the agent stores the other.
    pub(super) fn choose(is_allowed: bool, options: &[Value]) -> Option<&Value> {
        let kinds: &[&str] = if is_allowed {
            &["allow_once", "allow_always"]
        } else {
            &["reject_once"]
        };
        let offered = |kind: &&str| options.iter().find(|option| option["kind"] == *kind);
        kinds
            .iter()
            .find_map(offered)
            .map(|option| &option["optionId"])
    }
}
