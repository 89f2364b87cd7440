//! Where an agent departs from the protocol. It is known by the name that it gives, however it was started.

use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Standard,
    Copilot,
    OpenCode,
}

/// Words of the agent's program that come as if they were the model's.
pub enum Notice<'a> {
    Remark,
    Error(&'a str),
}

impl Dialect {
    pub fn of(name: &str) -> Self {
        match name {
            "Copilot" => Self::Copilot,
            "OpenCode" => Self::OpenCode,
            _ => Self::Standard,
        }
    }

    /// Copilot sends each notice as one whole chunk, and ends a failed turn as it does a good one.
    pub fn notice(self, chunk: &str) -> Option<Notice<'_>> {
        // Only the model ends an answer with these. A notice may quote a page of HTML.
        let is_answer = ["</promise>", "</verdict>", "</tasks>"]
            .iter()
            .any(|tag| chunk.contains(tag));
        if self != Self::Copilot || is_answer {
            return None;
        }
        match chunk.split_once(": ")? {
            (_, "") => None,
            ("Error", message) => Some(Notice::Error(message)),
            ("Info" | "Warning", _) => Some(Notice::Remark),
            _ => None,
        }
    }

    /// Whether a tool call with this input starts a subagent, whose words will come as if they were the agent's own.
    pub fn starts_unmarked_subagent(self, input: &Value) -> bool {
        self == Self::Copilot && input["agent_type"].is_string()
    }

    /// Whether the tokens that it gives for a turn are only those of its last call to the model.
    pub fn counts_last_call_only(self) -> bool {
        self == Self::OpenCode
    }

    /// How to sign in, where the agent's own advice leaves something out.
    pub fn sign_in(self) -> Option<&'static str> {
        (self == Self::Copilot).then_some(
            "Run `copilot login`, or set COPILOT_GITHUB_TOKEN; \
             ralph withholds GH_TOKEN and GITHUB_TOKEN unless --pass-env names them",
        )
    }
}
