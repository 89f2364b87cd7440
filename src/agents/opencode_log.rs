//! OpenCode's log, for what its events leave out: that it sleeps on a usage limit, and which subagents it has started.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::transcript::{Sleep, Transcript};

/// Longer than any pause of OpenCode's own between two tries. A longer one is the service's `Retry-After`.
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// How long OpenCode gets to try again once the service has said that the plan's usage is spent.
const USAGE_GRACE: Duration = Duration::from_secs(5);

/// Reads one line of stderr. False unless it is a routine line of the log, which nobody need see.
pub fn read(transcript: &mut Transcript, line: &str) -> bool {
    if !line.starts_with("timestamp=") {
        return false;
    }
    let fields = fields(line);
    let field = |name: &str| fields.get(name).map_or("", String::as_str);
    let session = field("session.id");
    match field("message") {
        // A title or the like, which the turn does not wait for.
        _ if field("small") == "true" => {}
        "stream error" => {
            let error = field("error.error");
            let message = error.strip_prefix("AI_APICallError: ").unwrap_or(error);
            let patience = if message.to_lowercase().contains("usage") {
                USAGE_GRACE
            } else {
                LONGEST_BACKOFF
            };
            let sleep = Sleep {
                message: message.to_owned(),
                is_limit_at: Instant::now() + patience,
            };
            transcript.sleeps.insert(session.to_owned(), sleep);
        }
        // The session tries again, gives up or goes on.
        "stream" | "process" | "loop" => {
            transcript.sleeps.remove(session);
        }
        "created" if field("parentID").starts_with("ses_") => {
            transcript.subagents.insert(field("id").to_owned());
        }
        _ => {}
    }
    field("level") != "ERROR"
}

/// The `name=value` pairs of a line. A value with spaces is a JSON string.
fn fields(line: &str) -> BTreeMap<&str, String> {
    let mut fields = BTreeMap::new();
    let mut rest = line.trim_end();
    while let Some((name, after)) = rest.split_once('=') {
        let mut strings = serde_json::Deserializer::from_str(after).into_iter::<String>();
        let (value, length) = match strings.next() {
            Some(Ok(value)) => (value, strings.byte_offset()),
            _ => {
                let word = after.split(' ').next().unwrap_or_default();
                (word.to_owned(), word.len())
            }
        };
        fields.entry(name.trim_start()).or_insert(value);
        rest = &after[length..];
    }
    fields
}
