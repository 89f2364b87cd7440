//! Ralph's side of one turn: it greets the agent, opens a session, sends the prompt, and answers requests until the end.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};

use serde_json::{Value, json};

use super::dialect::Dialect;
use super::errors;
use super::permission::Grant;
use super::updates::Updates;
use crate::agents::error::Cause;
use crate::agents::transcript::{Transcript, items, text};

const PROTOCOL_VERSION: u64 = 1;
const METHOD_NOT_FOUND: i64 = -32601;
const PERMISSION_REQUEST: &str = "session/request_permission";
/// How often in one turn an agent that has stopped at a denied tool is told to go on.
const MAX_REMINDERS: u32 = 5;
const REMINDER: &str = include_str!("../../../prompts/denied.md");

/// What ralph is waiting for. It has one request open at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Greeting,
    Session,
    Reply,
    Cancellation,
    Over,
}

/// The state of the conversation. It does no input or output itself.
pub struct Client<'a> {
    project: &'a Path,
    prompt: &'a str,
    grant: Grant,
    /// The agent's stdin, which closes when this is dropped.
    outbox: Option<Sender<Vec<u8>>>,
    stage: Stage,
    request_id: u64,
    session_id: Value,
    dialect: Dialect,
    /// What the agent says about signing in.
    sign_in: String,
    updates: Updates,
    /// Whether a tool has been denied since the latest prompt.
    has_denied: bool,
    reminders: u32,
}

impl<'a> Client<'a> {
    /// Starts the conversation. Also gives the lines that are to be written to the agent.
    pub fn start(project: &'a Path, prompt: &'a str, grant: Grant) -> (Self, Receiver<Vec<u8>>) {
        let (outbox, lines) = mpsc::channel();
        let mut client = Self {
            project,
            prompt,
            grant,
            outbox: Some(outbox),
            stage: Stage::Greeting,
            request_id: 0,
            session_id: Value::Null,
            dialect: Dialect::Standard,
            sign_in: String::new(),
            updates: Updates::default(),
            has_denied: false,
            reminders: 0,
        };
        let greeting = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {"fs": {"readTextFile": false, "writeTextFile": false}, "terminal": false},
            "clientInfo": {"name": "ralph", "version": env!("CARGO_PKG_VERSION")},
        });
        client.request("initialize", greeting);
        (client, lines)
    }

    /// While the agent has yet to open its session: what to tell the user if it never does.
    pub fn unfinished_start(&self) -> Option<&'static str> {
        match self.stage {
            Stage::Greeting => Some(
                "It never answered by the Agent Client Protocol, for which most agents need a flag such as --acp.",
            ),
            Stage::Session => Some(
                "It never opened a session; start it by hand, to see whether it waits for a sign-in or an MCP server.",
            ),
            Stage::Reply | Stage::Cancellation | Stage::Over => None,
        }
    }

    /// Takes one message from the agent.
    pub fn receive(&mut self, transcript: &mut Transcript, message: &Value) {
        let (id, params) = (&message["id"], &message["params"]);
        match message["method"].as_str() {
            _ if self.stage == Stage::Over => {}
            Some("session/update") if params["sessionId"] == self.session_id => {
                self.updates.read(transcript, self.dialect, &params["update"]);
            }
            Some(_) if id.is_null() => {}
            Some(PERMISSION_REQUEST) => {
                let outcome = self.decide(transcript, params);
                self.send(json!({"id": id, "result": {"outcome": outcome}}));
            }
            Some(_) => self.send(json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}})),
            None if message["error"].is_object() && (id.is_null() || *id == self.request_id) => {
                let (cause, message) = errors::read(&message["error"]);
                transcript.fail(cause, &message);
                self.end(transcript);
            }
            None if *id == self.request_id => self.take_result(transcript, &message["result"]),
            None => {}
        }
    }

    /// Takes a line that is too long or no JSON. If it is a request, the agent would wait for ever.
    pub fn receive_unreadable(&mut self, transcript: &mut Transcript, line: &str) {
        if self.stage != Stage::Over && line.contains(PERMISSION_REQUEST) {
            transcript.fail(
                Cause::Unknown,
                "its request for a permission was too long, or no JSON",
            );
            self.end(transcript);
        }
    }

    /// Asks the agent to stop its work. False if it has none under way.
    pub fn cancel(&mut self) -> bool {
        if self.stage != Stage::Reply {
            return false;
        }
        self.stage = Stage::Cancellation;
        self.send(json!({"method": "session/cancel", "params": {"sessionId": self.session_id}}));
        true
    }

    fn take_result(&mut self, transcript: &mut Transcript, result: &Value) {
        match self.stage {
            Stage::Greeting if result["protocolVersion"] == PROTOCOL_VERSION => {
                self.open_session(result)
            }
            Stage::Greeting => {
                let version = &result["protocolVersion"];
                let message = format!(
                    "it speaks version {version} of the Agent Client Protocol, and ralph speaks {PROTOCOL_VERSION}"
                );
                transcript.fail(Cause::Refused, &message);
                self.end(transcript);
            }
            Stage::Session => {
                self.session_id = result["sessionId"].clone();
                // An agent takes a prompt that starts with a slash for one of its own commands.
                let lead = if self.prompt.trim_start().starts_with('/') {
                    "Task: "
                } else {
                    ""
                };
                self.send_prompt(&format!("{lead}{}", self.prompt));
            }
            Stage::Reply | Stage::Cancellation => self.end_prompt(transcript, result),
            Stage::Over => {}
        }
    }

    fn open_session(&mut self, greeting: &Value) {
        self.dialect = Dialect::of(text(&greeting["agentInfo"]["name"]));
        let method = items(&greeting["authMethods"]).first();
        let own_words = method.map_or("", |method| text(&method["description"]));
        self.sign_in = self.dialect.sign_in().unwrap_or(own_words).to_owned();
        self.stage = Stage::Session;
        self.request(
            "session/new",
            json!({"cwd": self.project.to_string_lossy(), "mcpServers": []}),
        );
    }

    fn send_prompt(&mut self, prompt: &str) {
        self.stage = Stage::Reply;
        self.has_denied = false;
        let content = json!([{"type": "text", "text": prompt}]);
        self.request(
            "session/prompt",
            json!({"sessionId": self.session_id, "prompt": content}),
        );
    }

    fn end_prompt(&mut self, transcript: &mut Transcript, result: &Value) {
        Updates::take_total(transcript, self.dialect, &result["usage"]);
        // Many agents give up at a denied tool, as they expect a person to say what to do instead.
        let has_given_up =
            self.has_denied && transcript.reply.trim().is_empty() && transcript.error.is_none();
        match text(&result["stopReason"]) {
            _ if self.stage == Stage::Cancellation => {}
            "refusal" => transcript.fail(Cause::Refused, "the model refused to go on"),
            _ if has_given_up && self.reminders < MAX_REMINDERS => {
                self.reminders += 1;
                return self.send_prompt(REMINDER);
            }
            "end_turn" => {}
            // Its work stands, but the words so far were not its last.
            limit @ ("max_tokens" | "max_turn_requests") => {
                transcript.add_message(&format!("\n(the turn was cut off: {limit})"));
            }
            _ => transcript.fail(
                Cause::Unknown,
                &format!("its turn stopped as {}", result["stopReason"]),
            ),
        }
        self.end(transcript);
    }

    /// The outcome of a request for a tool's permission.
    fn decide(&mut self, transcript: &mut Transcript, request: &Value) -> Value {
        let call = self.updates.show_request(transcript, &request["toolCall"]);
        let is_allowed = self.grant.allows(&call.kind);
        let option = Grant::choose(is_allowed, items(&request["options"]));
        if !is_allowed || option.is_none() {
            self.has_denied = true;
            transcript.deny(call.name(), &call.input);
        }
        match option.filter(|_| self.stage != Stage::Cancellation) {
            Some(id) => json!({"outcome": "selected", "optionId": id}),
            None => json!({"outcome": "cancelled"}),
        }
    }

    /// Closes the agent's stdin, at which it exits. What it said in a cancelled turn is no reply.
    fn end(&mut self, transcript: &mut Transcript) {
        transcript.is_over = self.stage != Stage::Cancellation;
        if let Some(error) = &mut transcript.error
            && errors::asks_for_sign_in(&error.message)
            && !self.sign_in.is_empty()
        {
            error.message = format!("{}. {}", error.message.trim_end_matches('.'), self.sign_in);
        }
        self.stage = Stage::Over;
        self.outbox = None;
    }

    fn request(&mut self, method: &str, params: Value) {
        self.request_id += 1;
        self.send(json!({"id": self.request_id, "method": method, "params": params}));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        if let Some(outbox) = &self.outbox {
            // If the agent has stopped reading, its exit or its time limit ends the turn.
            let _ = outbox.send(format!("{message}\n").into_bytes());
        }
    }
}
