//! The events that the hooks and plugins of release 0.1.0 send. They stay installed while the binary is upgraded.

use serde_json::{Value, json};

use super::stage::Stage;
use crate::sandbox::Ran;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    /// Claude Code with the Stop hook alone.
    Claude,
    ClaudeWithMod,
    Codex,
    Gemini,
    OpenCode,
}

/// What ralph answered to the end of a turn.
#[derive(Debug)]
pub struct TurnEnd {
    pub answer: Value,
    pub next_prompt: Option<String>,
}

impl Cli {
    pub fn host(self) -> &'static str {
        match self {
            Self::Claude | Self::ClaudeWithMod => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
        }
    }

    /// The event for a message of the user's, which opens the turn with this number.
    pub fn prompt_event(self, stage: &Stage, line: &str, turn: usize) -> Value {
        match self {
            Self::OpenCode => self.event(stage, "command", turn, json!({"line": line})),
            Self::Gemini => self.event(stage, "BeforeAgent", turn, json!({"prompt": line})),
            _ => self.event(stage, "UserPromptSubmit", turn, json!({"prompt": line})),
        }
    }

    /// The user types a line. Gives ralph's answer.
    pub fn submit(self, stage: &Stage, line: &str) -> Value {
        self.send(stage, &self.prompt_event(stage, line, 1))
    }

    /// Ends a turn of the loop that `line` started. `replies` holds every reply so far, and ends with this turn's.
    pub fn end_turn(self, stage: &Stage, line: &str, replies: &[&str]) -> TurnEnd {
        let turn = replies.len();
        let reply = replies[turn - 1];
        let send = |name, turn, fields| self.send(stage, &self.event(stage, name, turn, fields));
        let stop = json!({"last_assistant_message": reply, "stop_hook_active": turn > 1, "background_tasks": []});
        let answer = match self {
            Self::Claude | Self::Codex => send("Stop", 1, stop),
            Self::ClaudeWithMod => send("Stop", turn, stop),
            Self::Gemini => send(
                "AfterAgent",
                1,
                json!({"prompt": line, "prompt_response": replies.join("\n")}),
            ),
            Self::OpenCode => send(
                "idle",
                1,
                json!({"id": format!("m{turn}"), "finish": "stop", "reply": reply}),
            ),
        };
        let next_prompt = match self {
            Self::Claude => answer["hookSpecificOutput"]["additionalContext"].clone(),
            Self::Codex | Self::Gemini => answer["reason"].clone(),
            Self::OpenCode => answer["prompt"].clone(),
            Self::ClaudeWithMod => {
                let fields = json!({"current_session_id": "A", "reason": "answer"});
                match send("ModTurnEnded", turn, fields.clone())["step"] {
                    Value::Null => Value::Null,
                    _ => send("ModReset", turn, fields)["prompt"].clone(),
                }
            }
        };
        let next_prompt = next_prompt.as_str().map(String::from);
        if let (Self::ClaudeWithMod | Self::Gemini, Some(prompt)) = (self, &next_prompt) {
            // These two show ralph its own prompt as if the user had typed it.
            assert_eq!(
                self.send(stage, &self.prompt_event(stage, prompt, turn + 1)),
                Value::Null
            );
        }
        TurnEnd {
            answer,
            next_prompt,
        }
    }

    fn event(self, stage: &Stage, name: &str, turn: usize, mut fields: Value) -> Value {
        fields["cwd"] = json!(stage.sandbox.project);
        if self == Self::OpenCode {
            fields["event"] = json!(name);
            fields["session"] = json!("A");
            return fields;
        }
        fields["hook_event_name"] = json!(name);
        fields["session_id"] = json!("A");
        fields["transcript_path"] = json!(stage.sandbox.root.join("transcript.jsonl"));
        fields["permission_mode"] = json!("bypassPermissions");
        fields[if self == Self::Codex {
            "turn_id"
        } else {
            "prompt_id"
        }] = json!(format!("turn-{turn}"));
        fields
    }

    fn send(self, stage: &Stage, event: &Value) -> Value {
        let mut hook = stage.sandbox.command(stage.binary());
        if self == Self::ClaudeWithMod {
            hook.env("RALPH_MOD", "1");
        }
        let ran = Ran::of(hook.args(["hook", self.host()]), event.to_string()).ok();
        if ran.stdout.is_empty() {
            Value::Null
        } else {
            ran.json()
        }
    }
}
