//! What the CLIs share in which a script of ralph's own relays the events, and acts on the answers.
//!
//! Such a script sends `{session, event, …}`, and gets `{message, prompt, fresh}`. The events differ only in how a
//! turn ends.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::conversation::{Conversation, Response, Situation};
use super::slash::Command;
use crate::agents::Turn;
use crate::engine::prompt::Shape;
use crate::store::model::{Ending, Outcome, Usage};
use crate::sys::secrets;

/// One event of one conversation.
#[derive(Deserialize)]
pub struct RelayPayload<Event> {
    #[serde(default)]
    pub session: String,
    #[serde(flatten)]
    pub event: Event,
}

/// One of ralph's commands, as the user typed it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TypedCommand {
    line: String,
    cwd: PathBuf,
    /// The CLI will exit after one turn.
    headless: bool,
}

/// A message that the user wrote.
#[derive(Deserialize)]
pub struct TypedMessage {
    text: String,
    mid_turn: bool,
}

/// The script's word that its last call to the hook gave no answer.
#[derive(Deserialize)]
pub struct LostCall {
    error: String,
}

/// A reply that only shows a message.
pub fn notice(message: &str) -> Value {
    json!({"message": message})
}

impl<M: Default + Serialize + DeserializeOwned> Conversation<M> {
    /// `headless_form` is the command line with which this CLI takes only one turn.
    pub fn relayed_command(
        &mut self,
        typed: &TypedCommand,
        headless_form: &str,
        warnings: Vec<String>,
    ) -> Result<Response> {
        let command = Command::parse(&typed.line)
            .context("the plugin sent an unknown command; run `ralph install`")?;
        if typed.headless && matches!(command, Command::Start(_) | Command::Resume(_)) {
            return Ok(Response::Notice(format!(
                "ralph: `{headless_form}` exits after one turn, so it cannot loop; use `ralph run` instead."
            )));
        }
        let situation = Situation {
            folder: &typed.cwd,
            shape: Shape::default(),
            warnings,
        };
        Ok(self.command(command, situation, M::default()))
    }

    /// A message steers the loop during a turn, and ends it between two turns.
    pub fn relayed_message(&mut self, typed: &TypedMessage) -> Result<Response> {
        if typed.mid_turn {
            self.steer(&typed.text)?;
        } else {
            self.moved_on()?;
        }
        Ok(Response::Silent)
    }

    /// Counts what a turn has used, and judges it. For a turn that the user cut short, `turn` is the loop's ending.
    pub fn relayed_turn(&mut self, turn: Result<Turn, Ending>, usage: Usage) -> Result<Response> {
        self.spend(usage);
        match turn {
            Ok(turn) => self.turn_ended(turn, Shape::default()),
            // Ending takes the stored state, so the turn's cost is saved first.
            Err(interruption) => {
                self.save()?;
                self.end(interruption)
            }
        }
    }

    /// Ends the loop, since nothing else would start its next turn.
    pub fn relayed_loss(&mut self, lost: &LostCall) -> Result<Response> {
        let error = secrets::line(&lost.error, 300);
        self.end(Outcome::Interrupted.because(format!("ralph's hook gave no answer: {error}")))
    }

    /// Spells a response out for the script.
    pub fn relayed_answer(&self, response: Response) -> Option<Value> {
        match response {
            Response::Silent => None,
            Response::Notice(message) => Some(notice(&message)),
            Response::Turn { prompt, notice } => {
                Some(json!({"message": notice, "prompt": prompt, "fresh": self.may_clear()}))
            }
        }
    }
}
