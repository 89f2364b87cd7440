//! What an agent's events have told about its turn, in the same terms for every CLI.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use jiff::Timestamp;
use serde_json::Value;

use super::error::{AgentError, Cause};
use crate::store::model::Usage;
use crate::sys::{secrets, text};

/// How much of the end of a final message is kept, in bytes.
const MAX_REPLY_BYTES: usize = 1 << 20;
/// The arguments that say most about a tool call, best first.
const TELLING_ARGUMENTS: &[&str] = &[
    "command",
    "pattern",
    "query",
    "url",
    "file_path",
    "filePath",
    "path",
    "dir_path",
    "description",
];

/// One turn so far, as its events have told it.
#[derive(Default)]
pub struct Transcript {
    /// The agent's own words since its last tool call.
    pub reply: String,
    /// The reply may hold a subagent's words before the agent's own.
    pub has_other_voices: bool,
    /// The CLI has said that the turn is over.
    pub is_over: bool,
    /// The ids of the commands and subagents that run in the background. Each one's end starts the agent again.
    pub background: BTreeSet<String>,
    /// The sessions that sleep before they call the model again, by their ids.
    pub sleeps: BTreeMap<String, Sleep>,
    /// The ids of the subagents whose usage the events leave out.
    pub subagents: BTreeSet<String>,
    pub has_used_tools: bool,
    pub error: Option<AgentError>,
    /// When the usage limit that the turn ran into ends, if an event said so.
    pub reset: Option<Timestamp>,
    /// The last tool call that was not permitted.
    pub denial: Option<String>,
    pub usage: Usage,
    /// What is yet to be shown.
    pub unshown: Vec<TranscriptPiece>,
}

/// A pause that a CLI makes, in silence, after the model's service has turned it away.
pub struct Sleep {
    /// What the service said.
    pub message: String,
    /// When the pause has lasted so long that it must be for a usage limit.
    pub is_limit_at: Instant,
}

/// Something that the agent said or did, to show to the user.
pub enum TranscriptPiece {
    /// A piece of a message, which may end in the middle of a line.
    Words(String),
    Tool(String),
    /// Whole lines of the CLI's own.
    Noise(String),
}

impl Transcript {
    /// Whether the CLI has nothing left to do but exit.
    pub fn is_idle(&self) -> bool {
        self.is_over && self.background.is_empty()
    }

    /// The sleep that is the first to count as a usage limit.
    pub fn first_sleep(&self) -> Option<&Sleep> {
        self.sleeps.values().min_by_key(|sleep| sleep.is_limit_at)
    }

    /// Takes a whole message, which is the reply unless another follows.
    pub(super) fn add_message(&mut self, message: &str) {
        self.reply.clear();
        self.add_words(message);
        self.unshown.push(TranscriptPiece::Words("\n".into()));
    }

    /// Takes the next piece of a message.
    pub(super) fn add_words(&mut self, words: &str) {
        if self.reply.len() > 2 * MAX_REPLY_BYTES {
            self.reply = text::tail(&self.reply, MAX_REPLY_BYTES).to_owned();
        }
        self.is_over = false;
        self.reply.push_str(words);
        self.unshown.push(TranscriptPiece::Words(words.to_owned()));
    }

    pub(super) fn add_tool_call(&mut self, name: &str, arguments: &Value) {
        self.begin_tool_call();
        self.show_tool_call(name, arguments);
    }

    /// Notes that the words so far were not the final message.
    pub(super) fn begin_tool_call(&mut self) {
        self.reply.clear();
        self.is_over = false;
        self.has_used_tools = true;
    }

    pub(super) fn show_tool_call(&mut self, name: &str, arguments: &Value) {
        self.unshown
            .push(TranscriptPiece::Tool(describe(name, arguments)));
    }

    /// Notes a tool call that was not permitted.
    pub(super) fn deny(&mut self, name: &str, arguments: &Value) {
        self.denial = Some(describe(name, arguments));
    }

    pub(super) fn fail(&mut self, cause: Cause, message: &str) {
        self.error = Some(AgentError {
            cause,
            message: message.to_owned(),
        });
    }

    /// The sum of some reports of usage, each of which `add` reads.
    pub(super) fn total_usage(reports: &[Value], add: fn(&mut Self, &Value)) -> Usage {
        let mut transcript = Self::default();
        for report in reports {
            add(&mut transcript, report);
        }
        transcript.usage
    }

    /// Adds up token counts. Input includes what was read from a cache or written to one.
    pub(super) fn add_tokens(&mut self, input: &[&Value], output: &[&Value]) {
        let add = |sum, counts: &[&Value]| {
            counts
                .iter()
                .filter_map(|count| count.as_u64())
                .fold(sum, u64::saturating_add)
        };
        self.usage.input_tokens = add(self.usage.input_tokens, input);
        self.usage.output_tokens = add(self.usage.output_tokens, output);
    }
}

/// The argument that says most about a tool call.
pub(super) fn telling_argument(arguments: &Value) -> Option<&str> {
    arguments.as_str().or_else(|| {
        TELLING_ARGUMENTS
            .iter()
            .find_map(|key| arguments[key].as_str())
    })
}

/// A tool call in one line, with no secret.
fn describe(name: &str, arguments: &Value) -> String {
    let call = telling_argument(arguments)
        .map_or_else(|| name.to_owned(), |detail| format!("{name}: {detail}"));

    secrets::line(&call, 200)
}

/// A text field of an event. One that is missing reads as empty.
pub(super) fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// A list field of an event. One that is missing reads as empty.
pub(super) fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}
