//! Finds the cause of an agent's error. The protocol has a code only for signing in, so the rest is read from the message.

use serde_json::Value;

use crate::agents::error::{Cause, status_in};
use crate::agents::transcript::text;

const AUTHENTICATION_REQUIRED: i64 = -32000;

/// What the services say with a status that an agent leaves out, in lower case.
const PHRASES: &[(&str, Cause)] = &[
    ("incorrect api key", Cause::Refused),
    ("invalid x-api-key", Cause::Refused),
    ("unauthorized", Cause::Refused),
    ("authentication failed", Cause::Refused),
    ("authorization error", Cause::Refused),
    ("run out of your included ai credits", Cause::Limited),
    ("used all your copilot free", Cause::Limited),
    ("internal server error", Cause::Overloaded),
    ("service unavailable", Cause::Overloaded),
];

/// The cause and the message of a JSON-RPC error.
pub fn read(error: &Value) -> (Cause, String) {
    let data = &error["data"];
    let detail = [data, &data["details"], &data["message"]]
        .into_iter()
        .find_map(Value::as_str);
    let message = text(&error["message"]);
    let message = match detail.filter(|detail| !message.contains(detail)) {
        Some(detail) => format!("{message}: {detail}"),
        None => message.to_owned(),
    };
    // Qwen Code gives the HTTP status as the code.
    let status = error["code"]
        .as_u64()
        .filter(|code| (400..600).contains(code));
    let cause = match classify(status, &message) {
        Cause::Unknown if error["code"] == AUTHENTICATION_REQUIRED => Cause::Refused,
        cause => cause,
    };
    (cause, message)
}

/// The cause that an HTTP status or else the message gives.
pub fn classify(status: Option<u64>, message: &str) -> Cause {
    let message = message.to_lowercase();
    let by_phrase = PHRASES.iter().find(|(phrase, _)| message.contains(phrase));
    match (
        Cause::classify(status.or_else(|| status_in(&message)), &message),
        by_phrase,
    ) {
        (Cause::Unknown, Some(&(_, cause))) => cause,
        (cause, _) => cause,
    }
}

/// Whether the message is about the agent's own account, and not about a key for a model's service.
pub fn asks_for_sign_in(message: &str) -> bool {
    message.starts_with("Authentication required") || message.starts_with("Authorization error")
}
