//! Keeps tokens and passwords out of prompts, logs and state.
//!
//! Three boundaries redact whatever crosses them: the terminal (`sys::terminal`), the event log ([`redact_json`]),
//! and the digest of a check's or a job's log. The stored state and the prompts are not redacted as a whole, since
//! the user's task and commands must stay as written. Outside text is redacted on its way into them, and before it
//! is cut, since half a secret is not recognised: [`line`] does both.

mod shapes;
mod stream;

use std::borrow::Cow;
use std::ops::Range;
use std::process::Command;
use std::sync::{LazyLock, PoisonError, RwLock};

use memchr::memmem;
use serde_json::Value;
use shapes::looks_random;
pub use shapes::opens_private_key;
pub use stream::Redacting;

use crate::sys::text;

/// Every variable that a CI token is read from, or that holds one.
pub const TOKEN_VARIABLES: &[&str] = &[
    "CIRCLE_TOKEN",
    "CIRCLE_CLI_TOKEN",
    "CIRCLECI_CLI_TOKEN",
    "CIRCLECI_TOKEN",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "OAUTH_TOKEN",
    "CI_JOB_TOKEN",
];

const REDACTED: &str = "[redacted]";

/// The length of the shortest secret. Anything shorter is a placeholder, and hiding it would riddle ordinary text.
const MIN_SECRET_LENGTH: usize = 6;

/// The last word of the name of a variable that holds a secret.
const SECRET_NAMES: &[&str] = &[
    "TOKEN",
    "SECRET",
    "PASSWD",
    "PASS",
    "PASSPHRASE",
    "KEY",
    "APIKEY",
    "PAT",
    "CREDENTIALS",
    "AUTH",
];

/// The secrets that are known by their value: those in the environment, and those given to [`remember`].
static KNOWN_VALUES: LazyLock<RwLock<Vec<String>>> = LazyLock::new(|| {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let secrets = variables.filter(|(name, value)| holds_secret(name, value));
    RwLock::new(secrets.flat_map(|(_, value)| spellings(&value)).collect())
});

/// Puts a token's name in the place of its value, so that the text can be stored and shown.
pub fn seal(text: &str) -> String {
    named_tokens().fold(text.to_owned(), |text, (name, value)| {
        text.replace(&value, &name)
    })
}

/// Undoes [`seal`], for a command that is about to run.
pub fn unseal(text: &str) -> String {
    named_tokens().fold(text.to_owned(), |text, (name, value)| {
        text.replace(&name, &value)
    })
}

/// Each CI token in the environment: its placeholder, and its value.
fn named_tokens() -> impl Iterator<Item = (String, String)> {
    let named = |name| {
        Some((
            format!("[redacted {name}]"),
            std::env::var(name).ok()?.trim().to_owned(),
        ))
    };
    TOKEN_VARIABLES
        .iter()
        .filter_map(named)
        .filter(|(_, value)| value.len() >= 12)
}

/// Keeps CI tokens, other than those `passed`, from a program that may run the agent's code.
pub fn withhold(command: &mut Command, passed: &[String]) {
    for name in TOKEN_VARIABLES
        .iter()
        .filter(|name| !passed.iter().any(|it| it == *name))
    {
        // Naming any variable makes the spawn copy the whole environment, so absent ones are left alone.
        if std::env::var_os(name).is_some() {
            command.env_remove(name);
        }
    }
}

/// Hides this token from now on. For tokens that do not come from the environment.
pub fn remember(token: &str) {
    let mut known = KNOWN_VALUES.write().unwrap_or_else(PoisonError::into_inner);
    known.extend(spellings(token));
    known.sort();
    known.dedup();
}

/// The text with each secret replaced by `[redacted]`.
pub fn redact(text: &str) -> Cow<'_, str> {
    let secrets = find(text.as_bytes());
    if secrets.is_empty() {
        return text.into();
    }
    String::from_utf8_lossy(&hide(text.as_bytes(), 0..text.len(), &secrets))
        .into_owned()
        .into()
}

/// Redacts every string in a JSON value.
pub(crate) fn redact_json(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(redacted) = redact(text) {
                *text = redacted;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(redact_json),
        Value::Object(fields) => fields.values_mut().for_each(redact_json),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// The text, fit to show: no secret and no control character.
/// A colour code may split a secret or mark its start, so both readings are tried, and the one that hides more is kept.
pub fn shown(text: &str) -> String {
    let Cow::Owned(joined) = text::printable(text) else {
        return redact(text).into_owned();
    };
    let once = redact(&joined).into_owned();
    let twice = redact(&text::printable(&redact(text))).into_owned();
    if once.len() < twice.len() {
        once
    } else {
        twice
    }
}

/// Like [`shown`], as one line of at max_length `max_length` characters. It is cut last, since half a secret is not recognised.
pub fn line(text: &str, max_length: usize) -> String {
    text::one_line(&shown(text), max_length)
}

/// Whether an environment variable holds a secret.
fn holds_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    if TOKEN_VARIABLES.contains(&name.as_str()) {
        return true;
    }
    let is_secret_name = name
        .rsplit('_')
        .next()
        .is_some_and(|word| SECRET_NAMES.contains(&word))
        || name.ends_with("PASSWORD")
        || name.split('_').any(|word| word == "SECRET") && !name.ends_with("_NAME");
    // `POSTGRES_PASSWORD=postgres` and `SSH_KEY=~/.ssh/id` are words that ordinary output has too.
    let is_word = value.len() < 16
        && value
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
    let is_path = value.starts_with("~/")
        || value.starts_with("./")
        || std::path::Path::new(value).is_absolute();
    is_secret_name && value.len() >= 8 && !is_word && (!is_path || looks_random(value.as_bytes()))
}

/// The forms in which a value shows up in output that is read line by line: as it is, and inside a JSON string.
fn spellings(value: &str) -> Vec<String> {
    let shortest = if value.trim().contains('\n') {
        20
    } else {
        MIN_SECRET_LENGTH
    };
    let lines = value
        .lines()
        .map(str::trim)
        .filter(|line| line.len() >= shortest && !line.starts_with("-----"));
    let mut forms: Vec<_> = lines
        .flat_map(|line| {
            [
                line.to_owned(),
                line.replace('\\', "\\\\").replace('"', "\\\""),
            ]
        })
        .collect();
    forms.dedup();
    forms
}

/// Where the secrets are: in order, and not touching each other.
pub(crate) fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for value in KNOWN_VALUES
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .iter()
    {
        found.extend(memmem::find_iter(text, value).map(|start| start..start + value.len()));
    }
    found.extend(shapes::find(text));

    found.sort_by_key(|secret| secret.start);
    found.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        if touches {
            earlier.end = earlier.end.max(later.end);
        }
        touches
    });
    found
}

/// A part of the text, with each of these secrets replaced.
fn hide(text: &[u8], part: Range<usize>, secrets: &[Range<usize>]) -> Vec<u8> {
    let mut safe = Vec::with_capacity(part.len());
    let mut from = part.start;
    for secret in secrets
        .iter()
        .filter(|secret| secret.end > part.start && secret.start < part.end)
    {
        safe.extend(&text[from..secret.start.max(from)]);
        safe.extend(REDACTED.as_bytes());
        from = secret.end.min(part.end);
    }
    safe.extend(&text[from..part.end]);
    safe
}
