//! A detached `ralph hook codex` that outlasts one turn of a loop, since no hook runs once a turn is over.
//!
//! It reports a turn that ended without a Stop, as one does on an API error. Under the background server it also
//! takes the turn out of the history, and starts the next.

use std::io::Write;
use std::process::Command;
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::thread::{CodexThread, ThreadStatus};
use super::transcript::{TranscriptReader, TurnEnd};
use super::{CodexPayload, CodexState, HOST, fingerprint, interruption};
use crate::agents;
use crate::agents::AgentError;
use crate::agents::Turn;
use crate::engine::prompt::Shape;
use crate::hosts::conversation::{Conversation, Response};
use crate::store::model::Outcome;
use crate::sys::process;
use crate::sys::process::Owner;
use crate::sys::text;

/// The name of the event that makes `ralph hook codex` a watcher.
pub const EVENT: &str = "ralph.watch";

const TICK: Duration = Duration::from_millis(100);
/// How many ticks pass between two looks beyond the transcript.
const TICKS_PER_CHECK: u32 = 50;
/// How long the next turn waits, so that a message that the user has queued goes first.
const RIGHT_OF_WAY: Duration = Duration::from_millis(300);

/// What a watcher is told on its stdin.
#[derive(Serialize, Deserialize)]
struct TurnWatcher {
    hook_event_name: String,
    session_id: String,
    turn: String,
    transcript: TranscriptReader,
    codex: Owner,
    /// Whether Codex's background server runs the turn.
    is_served: bool,
}

/// Whether a server runs this session. Only right during a turn: a server may also hold a stale copy of a session.
pub fn can_hand_over(session: &str) -> bool {
    thread_status(session).is_ok_and(|thread| thread.is_active && thread.can_revert)
}

fn thread_status(session: &str) -> Result<ThreadStatus> {
    CodexThread::connect(session)?.status()
}

/// Sets a watcher on the turn that is starting, where one can run, and saves the memory. False if the loop has ended.
pub fn attach(conversation: &mut Conversation<CodexState>, payload: &CodexPayload) -> Result<bool> {
    let watch = TurnWatcher::new(conversation, payload);
    let started = watch.and_then(|watch| Some((watch, process::detach(command().ok()?).ok()?)));
    conversation.memory.watcher = started
        .as_ref()
        .and_then(|(_, watcher)| Owner::from_pid(watcher.pid));
    let is_saved = conversation.save()?;
    // It waits for its input, and so cannot look at the loop before that save.
    if is_saved
        && let Some((watch, watcher)) = started
        && let Some(mut input) = watcher.input
    {
        input
            .write_all(&serde_json::to_vec(&watch)?)
            .context("cannot start ralph's watcher")?;
    }
    Ok(is_saved)
}

fn command() -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["hook", "codex"]);
    Ok(command)
}

/// Waits for the turn to end, and follows it up. This is all that a watcher does.
pub fn watch(json: &str) -> Result<()> {
    let mut watch: TurnWatcher = serde_json::from_str(json)?;
    let Some(end) = watch.wait() else {
        return Ok(());
    };

    let mut conversation = Conversation::<CodexState>::open(&HOST, &watch.session_id)?;
    if conversation.live().is_none()
        || !conversation
            .memory
            .watcher
            .is_some_and(Owner::is_this_process)
    {
        return Ok(());
    }
    if let Err(error) = watch.follow_up(&mut conversation, end) {
        conversation.end(Outcome::Interrupted.because(format!("{error:#}")))?;
    }
    Ok(())
}

fn failed_turn(message: String) -> Turn {
    AgentError {
        cause: agents::codex::cause(&message),
        message,
    }
    .into_turn(&HOST.title, None)
}

impl TurnWatcher {
    fn new(conversation: &Conversation<CodexState>, payload: &CodexPayload) -> Option<Self> {
        Some(Self {
            hook_event_name: EVENT.into(),
            session_id: payload.session_id.clone(),
            turn: conversation.memory.turn.clone()?,
            transcript: TranscriptReader::from_now_on(payload.transcript_path.as_ref()?),
            codex: conversation.live()?.attachment.owner?,
            is_served: can_hand_over(&payload.session_id),
        })
    }

    /// How the turn ended. `None` if Codex exited first.
    fn wait(&mut self) -> Option<TurnEnd> {
        while self.codex.is_alive() {
            for _ in 0..TICKS_PER_CHECK {
                thread::sleep(TICK);
                if let Some(end) = self.transcript.end_of(&self.turn) {
                    return Some(end);
                }
            }
            // The transcript's format is no promise of Codex's, so a loop does not hang on it.
            if self.is_served
                && thread_status(&self.session_id).is_ok_and(|thread| !thread.is_active)
            {
                return Some(
                    self.transcript
                        .end_of(&self.turn)
                        .unwrap_or(TurnEnd::Completed { error: None }),
                );
            }
        }
        None
    }

    /// Starts the next turn or ends the loop, as the end of this turn calls for.
    fn follow_up(&self, conversation: &mut Conversation<CodexState>, end: TurnEnd) -> Result<()> {
        let TurnEnd::Completed { error } = end else {
            conversation.end(interruption())?;
            return Ok(());
        };
        match error {
            _ if conversation.memory.is_handed_over => self.start_next(conversation),
            Some(error) if self.is_served => {
                match conversation.turn_ended(failed_turn(error), Shape::default())? {
                    Response::Turn { .. } => self.start_next(conversation),
                    // Only a hook can show the user why the loop has ended.
                    Response::Notice(_) => {
                        CodexThread::connect(&self.session_id)?.start_turn(&HOST.command("status"))
                    }
                    Response::Silent => Ok(()),
                }
            }
            Some(error) => anyhow::bail!("its turn failed: {error}"),
            None => anyhow::bail!(
                "Codex ended its turn without a Stop event, as it does on an API error"
            ),
        }
    }

    /// Takes the ended turn out of the history where it may, and starts the next.
    fn start_next(&self, conversation: &mut Conversation<CodexState>) -> Result<()> {
        let mut thread = CodexThread::connect(&self.session_id)?;
        let turns = loop {
            thread::sleep(RIGHT_OF_WAY);
            // A prompt of the user's ends the loop, and so does the exit of the server during a long wait.
            if conversation
                .live()
                .is_none_or(|record| record.is_superseded() || !record.is_live())
            {
                return Ok(());
            }
            if !thread.status()?.is_active {
                let turns = thread.recent_turns()?;
                if !turns.first().is_some_and(|turn| turn.is_running()) {
                    break turns;
                }
            }
        };
        let newest = turns
            .iter()
            .find(|turn| turn.id == self.turn || !turn.is_empty());
        conversation.memory.why_kept = if newest.is_none_or(|turn| turn.id != self.turn) {
            Some("another turn came after it".into())
        } else if conversation.memory.must_stay {
            Some("it holds an image or a long message of yours".into())
        } else {
            thread
                .revert(&self.turn)
                .err()
                .map(|error| text::one_line(&format!("{error:#}"), 200))
        };
        let Response::Turn { prompt, .. } = conversation.due_turn(Shape::default())? else {
            return Ok(());
        };
        conversation.memory.sent = Some(fingerprint(&prompt));
        if conversation.leave_to(None)? {
            thread.start_turn(&prompt)
        } else {
            Ok(())
        }
    }
}
