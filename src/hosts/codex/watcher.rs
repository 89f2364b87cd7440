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

use super::server::{Facts, Thread};
use super::transcript::{Reader, TurnEnd};
use super::{Conversation, HOST, Payload, fingerprint, interruption};
use crate::agents;
use crate::agents::AgentError;
use crate::engine::Turn;
use crate::engine::prompt::Shape;
use crate::hosts::conversation::Response;
use crate::store::model::Outcome;
use crate::sys::process;
use crate::sys::process::Owner;
use crate::sys::text;

pub const EVENT: &str = "ralph.watch";

const TICK: Duration = Duration::from_millis(100);
/// Every so many ticks, the watcher looks beyond the transcript.
const TICKS_PER_CHECK: u32 = 50;
/// The terminal UI sends a queued message as soon as a turn ends. That message goes first.
const RIGHT_OF_WAY: Duration = Duration::from_millis(300);

#[derive(Serialize, Deserialize)]
struct Watch {
    hook_event_name: String,
    session_id: String,
    turn: String,
    transcript: Reader,
    codex: Owner,
    is_served: bool,
}

/// Whether a server runs this session. Only right during a turn: a server may also hold a stale copy of a session.
pub fn can_hand_over(session: &str) -> bool {
    read(session).is_ok_and(|thread| thread.is_active && thread.can_revert)
}

fn read(session: &str) -> Result<Facts> {
    Thread::connect(session)?.read()
}

/// Sets a watcher on the turn that is starting, where one can run, and saves the memory. False if the loop has ended.
pub fn attach(conversation: &mut Conversation, payload: &Payload) -> Result<bool> {
    let watch = Watch::of(conversation, payload);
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

/// The watcher's whole life.
pub fn watch(json: &str) -> Result<()> {
    let mut watch: Watch = serde_json::from_str(json)?;
    let Some(end) = watch.wait() else {
        return Ok(());
    };

    let mut conversation = Conversation::open(&HOST, &watch.session_id)?;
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

impl Watch {
    fn of(conversation: &Conversation, payload: &Payload) -> Option<Self> {
        Some(Self {
            hook_event_name: EVENT.into(),
            session_id: payload.session_id.clone(),
            turn: conversation.memory.turn.clone()?,
            transcript: Reader::from_now_on(payload.transcript_path.as_ref()?),
            codex: conversation.live()?.owner?,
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
            if self.is_served && read(&self.session_id).is_ok_and(|thread| !thread.is_active) {
                return Some(
                    self.transcript
                        .end_of(&self.turn)
                        .unwrap_or(TurnEnd::Completed { error: None }),
                );
            }
        }
        None
    }

    fn follow_up(&self, conversation: &mut Conversation, end: TurnEnd) -> Result<()> {
        let TurnEnd::Completed { error } = end else {
            return conversation.end(interruption()).map(drop);
        };
        match error {
            _ if conversation.memory.is_handed_over => self.start_next(conversation),
            Some(error) if self.is_served => {
                match conversation.turn_ended(failed_turn(error), Shape::default())? {
                    Response::Turn { .. } => self.start_next(conversation),
                    // Only a hook can show the user why the loop has ended.
                    Response::Notice(_) => {
                        Thread::connect(&self.session_id)?.start_turn(&HOST.command("status"))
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

    fn start_next(&self, conversation: &mut Conversation) -> Result<()> {
        let mut thread = Thread::connect(&self.session_id)?;
        let turns = loop {
            thread::sleep(RIGHT_OF_WAY);
            // A prompt of the user's ends the loop, and so does the exit of the server during a long wait.
            if conversation
                .live()
                .is_none_or(|record| record.is_superseded() || !record.is_live())
            {
                return Ok(());
            }
            if !thread.read()?.is_active {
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
