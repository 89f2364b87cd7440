//! What an agent tells about its turn as it goes: its words, its tool calls, and what it has used.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::dialect::{Dialect, Notice};
use super::errors;
use crate::agents::transcript::{Transcript, TranscriptPiece, telling_argument, text};
use crate::sys::secrets;

/// How many unfinished tool calls are kept track of.
const MAX_OPEN_CALLS: usize = 1000;

/// A tool call. Its parts come in several updates, of which the first may hold only the tool's name.
#[derive(Clone, Default)]
pub struct ToolCall {
    pub kind: String,
    title: String,
    /// The argument that says most about it.
    pub input: Value,
    is_shown: bool,
    /// Whether the words that come while it runs are a subagent's.
    speaks: bool,
}

impl ToolCall {
    /// What stands before its argument. A title often repeats that.
    pub fn name(&self) -> &str {
        if self.input.is_null() || self.kind.is_empty() {
            &self.title
        } else {
            &self.kind
        }
    }

    fn update(&mut self, fields: &Value) {
        for (own, name) in [(&mut self.kind, "kind"), (&mut self.title, "title")] {
            if let Some(new) = fields[name].as_str() {
                *own = secrets::line(new, 200);
            }
        }
        if let Some(argument) = telling_argument(&fields["rawInput"]) {
            self.input = json!(secrets::line(argument, 200));
        }
    }

    fn show(&mut self, transcript: &mut Transcript) {
        if !std::mem::replace(&mut self.is_shown, true) {
            transcript.show_tool_call(self.name(), &self.input);
        }
    }
}

#[derive(Default)]
pub struct Updates {
    open_calls: BTreeMap<String, ToolCall>,
    message_id: Value,
}

impl Updates {
    pub fn read(&mut self, transcript: &mut Transcript, dialect: Dialect, update: &Value) {
        // Qwen Code tells the tokens of each call to the model here, and none at the end.
        add_tokens(transcript, &update["_meta"]["usage"]);
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" if !is_of_subagent(update) => {
                self.read_words(transcript, dialect, update)
            }
            "tool_call" => {
                if !is_of_subagent(update) {
                    transcript.begin_tool_call();
                    transcript.error = None;
                }
                if self.open_calls.len() >= MAX_OPEN_CALLS {
                    self.open_calls.clear();
                }
                self.open_calls.entry(call_id(update)).or_default();
                self.read_tool_call(transcript, dialect, update);
            }
            "tool_call_update" => self.read_tool_call(transcript, dialect, update),
            // It is the session's total. A model whose price the agent does not know costs 0.
            "usage_update" if update["cost"]["currency"] == "USD" => {
                let cost = update["cost"]["amount"].as_f64().filter(|cost| *cost > 0.0);
                transcript.usage.cost = cost.or(transcript.usage.cost);
            }
            _ => {}
        }
    }

    /// Shows a call that the agent asks permission for, and gives all that is known of it.
    pub fn show_request(&mut self, transcript: &mut Transcript, fields: &Value) -> ToolCall {
        let mut unannounced = ToolCall::default();
        let call = self
            .open_calls
            .get_mut(&call_id(fields))
            .unwrap_or(&mut unannounced);
        transcript.begin_tool_call();
        call.update(fields);
        call.show(transcript);
        call.clone()
    }

    /// Takes the session's tokens from the result of a prompt. Too few would let `--max-tokens` pass unseen.
    pub fn take_total(transcript: &mut Transcript, dialect: Dialect, usage: &Value) {
        if usage.is_object() && !(dialect.counts_last_call_only() && transcript.has_used_tools) {
            (
                transcript.usage.input_tokens,
                transcript.usage.output_tokens,
            ) = (0, 0);
            add_tokens(transcript, usage);
        }
    }

    fn read_words(&mut self, transcript: &mut Transcript, dialect: Dialect, update: &Value) {
        let words = text(&update["content"]["text"]);
        if let Some(notice) = dialect.notice(words) {
            if let Notice::Error(message) = notice {
                transcript.fail(errors::classify(None, message), message);
            }
            transcript
                .unshown
                .push(TranscriptPiece::Noise(format!("{words}\n")));
        } else if !words.is_empty() {
            let id = &update["messageId"];
            if !id.is_null() && *id != self.message_id {
                self.message_id = id.clone();
                if !transcript.reply.is_empty() {
                    transcript.add_message("");
                }
            }
            // An error that the agent gets past is no failure.
            transcript.error = None;
            transcript.add_words(words);
        }
    }

    fn read_tool_call(&mut self, transcript: &mut Transcript, dialect: Dialect, update: &Value) {
        let id = call_id(update);
        let Some(call) = self.open_calls.get_mut(&id) else {
            return;
        };
        call.update(update);
        if dialect.starts_unmarked_subagent(&update["rawInput"]) {
            call.speaks = true;
            // One in the background goes on speaking after its call has ended.
            transcript.has_other_voices |= update["rawInput"]["mode"] == "background";
        }
        let status = text(&update["status"]);
        if !call.input.is_null() || !matches!(status, "" | "pending") {
            call.show(transcript);
        }
        if matches!(status, "completed" | "failed") {
            if call.speaks && !transcript.reply.is_empty() {
                transcript.add_message("");
            }
            self.open_calls.remove(&id);
        }
    }
}

fn call_id(fields: &Value) -> String {
    text(&fields["toolCallId"]).to_owned()
}

/// Qwen Code sends a subagent's updates in its parent's session, with this mark.
fn is_of_subagent(update: &Value) -> bool {
    update["_meta"]["parentToolCallId"].is_string()
}

/// Agents differ in whether `inputTokens` includes the cache, so all of the total that is not output is input.
fn add_tokens(transcript: &mut Transcript, usage: &Value) {
    let count = |name: &str| usage[name].as_u64().unwrap_or_default();
    let input =
        count("inputTokens").max(count("totalTokens").saturating_sub(count("outputTokens")));
    transcript.add_tokens(&[&input.into()], &[&usage["outputTokens"]]);
}
