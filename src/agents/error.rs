//! Why a turn failed. Only a CLI's own errors are read here, never the agent's work.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::reset;
use super::turn::Turn;

/// The kind of trouble that ended a turn, which decides whether and when it is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Not signed in, out of credit or wrongly set up: no retry can help.
    Refused,
    /// A usage limit or a rate limit is reached.
    Limited,
    /// The service is busy, down or out of reach.
    Overloaded,
    Unknown,
}

/// An error that a CLI reported.
pub struct AgentError {
    pub cause: Cause,
    pub message: String,
}

/// Phrases of error messages, in lower case. They go before a status: no credit is often a 429, and a bad key a 400.
const REFUSALS: &[&str] = &[
    "api key not valid",
    "api key expired",
    "invalid api key",
    "authentication required",
    "not logged in",
    "sign in again",
    "insufficient_quota",
    "credit balance is too low",
    "missing environment variable",
    "with your chatgpt plan, upgrade",
];
const LIMITS: &[&str] = &[
    "usage limit",
    "rate limit",
    "too many requests",
    "out of credits",
    "spend cap",
    "spending cap",
];
const OUTAGES: &[&str] = &[
    "high demand",
    "overloaded",
    "at capacity",
    "connection error",
    "connection failed",
    "connection refused",
    "cannot connect",
    "unable to connect",
    "fetch failed",
    "stream disconnected",
];

impl Cause {
    /// Reads the `error` field of Claude Code's events and hooks.
    pub fn from_claude(error: &str) -> Self {
        match error {
            "authentication_failed"
            | "billing_error"
            | "oauth_org_not_allowed"
            | "account_on_hold" => Self::Refused,
            "rate_limit" => Self::Limited,
            "server_error" | "overloaded" => Self::Overloaded,
            _ => Self::Unknown,
        }
    }

    /// Reads an error by its HTTP status, where there is one, and its message.
    pub(super) fn classify(status: Option<u64>, message: &str) -> Self {
        let message = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        match status {
            _ if says(REFUSALS) || has_no_quota(&message) => Self::Refused,
            Some(429) => Self::Limited,
            Some(408 | 500..600) => Self::Overloaded,
            _ if says(LIMITS) => Self::Limited,
            Some(401..=403) => Self::Refused,
            _ if says(OUTAGES) => Self::Overloaded,
            _ => Self::Unknown,
        }
    }
}

/// The status in words such as `401 no such key`, `(http 401)` or `last error: 429`. Any other number may be a count or a line.
pub(super) fn status_in(message: &str) -> Option<u64> {
    let message = message.to_lowercase();
    let words = message
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let before = std::iter::once("error").chain(words.clone());
    before
        .zip(words)
        .filter(|(before, _)| matches!(*before, "http" | "status" | "code" | "error"))
        .find_map(|(_, word)| {
            word.parse()
                .ok()
                .filter(|status| (400..600).contains(status))
        })
}

/// Whether Google's message names a quota of nothing, `limit: 0`. It suggests a wait all the same, which cannot help.
fn has_no_quota(message: &str) -> bool {
    message.split("limit:").skip(1).any(|rest| {
        let mut parts = rest
            .trim_start()
            .split(|c: char| !c.is_ascii_digit() && c != '.');
        parts
            .next()
            .is_some_and(|limit| limit.trim_end_matches('.') == "0")
    })
}

impl AgentError {
    /// The failed turn. `reset` is the end of a usage limit as an event gave it; failing that, the message may tell.
    pub fn into_turn(self, agent: &str, reset: Option<Timestamp>) -> Turn {
        let message = format!("{agent}: {}", self.message);
        match self.cause {
            Cause::Refused => Turn::Refused(message),
            Cause::Limited => {
                let until = reset.or_else(|| {
                    reset::named_in(&self.message, Timestamp::now(), &TimeZone::system())
                });
                Turn::Limited { message, until }
            }
            Cause::Overloaded => Turn::Overloaded(message),
            Cause::Unknown => Turn::Failed(message),
        }
    }
}
