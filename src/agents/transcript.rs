//! What an agent's events have told about its turn, in the same terms for every CLI.

use jiff::Timestamp;
use serde_json::Value;

use super::{AgentError, Cause};
use crate::store::model::Usage;
use crate::sys::{secrets, text};

/// How much of the end of a final message is kept, in bytes.
const REPLY_LIMIT: usize = 1 << 20;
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

#[derive(Default)]
pub struct Transcript {
    /// The agent's own words since its last tool call.
    pub reply: String,
    /// The CLI has said that the turn is over.
    pub is_over: bool,
    pub has_used_tools: bool,
    pub fault: Option<AgentError>,
    /// When the usage limit that the turn ran into ends, if an event said so.
    pub reset: Option<Timestamp>,
    /// The last tool call that was not permitted.
    pub denial: Option<String>,
    pub usage: Usage,
    /// What is yet to be shown.
    pub steps: Vec<Step>,
}

pub enum Step {
    /// A piece of a message, which may end in the middle of a line.
    Words(String),
    Tool(String),
}

impl Transcript {
    /// Takes a whole message, which is the reply unless another follows.
    pub(super) fn message(&mut self, message: &str) {
        self.reply.clear();
        self.words(message);
        self.steps.push(Step::Words("\n".into()));
    }

    /// Takes the next piece of a message.
    pub(super) fn words(&mut self, words: &str) {
        if self.reply.len() > 2 * REPLY_LIMIT {
            self.reply = text::tail(&self.reply, REPLY_LIMIT).to_owned();
        }
        self.is_over = false;
        self.reply.push_str(words);
        self.steps.push(Step::Words(words.to_owned()));
    }

    pub(super) fn tool(&mut self, name: &str, arguments: &Value) {
        self.reply.clear();
        (self.is_over, self.has_used_tools) = (false, true);
        self.steps.push(Step::Tool(describe(name, arguments)));
    }

    pub(super) fn deny(&mut self, name: &str, arguments: &Value) {
        self.denial = Some(describe(name, arguments));
    }

    pub(super) fn fail(&mut self, cause: Cause, message: &str) {
        self.fault = Some(AgentError {
            cause,
            message: message.to_owned(),
        });
    }

    /// Adds up token counts. Input includes what was read from a cache or written to one.
    pub(super) fn count(&mut self, input: &[&Value], output: &[&Value]) {
        let add = |sum, counts: &[&Value]| {
            counts
                .iter()
                .filter_map(|it| it.as_u64())
                .fold(sum, u64::saturating_add)
        };
        self.usage.input_tokens = add(self.usage.input_tokens, input);
        self.usage.output_tokens = add(self.usage.output_tokens, output);
    }
}

fn describe(name: &str, arguments: &Value) -> String {
    let detail = arguments.as_str().or_else(|| {
        TELLING_ARGUMENTS
            .iter()
            .find_map(|key| arguments[key].as_str())
    });
    let call = detail.map_or_else(|| name.to_owned(), |detail| format!("{name}: {detail}"));

    secrets::line(&call, 200)
}
