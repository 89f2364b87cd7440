//! A loop inside a CLI, whichever CLI it is. An adapter reports what happened here, and spells out the [`Response`].

mod commands;

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::project;
use crate::engine::prompt::Shape;
use crate::engine::{Decision, Fact, Turn, prompt};
use crate::store::model::{Ending, Host, Loop, Outcome, Phase, TranscriptWatch, Usage};
use crate::store::{Record, SaveError, Session};
use crate::sys::process::{Owner, signals};
use crate::sys::secrets;
use crate::{engine, store, ui};

/// What the CLI should do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Response {
    /// Carry on as if ralph were not there.
    Silent,
    /// Show this to the user, and call no model.
    Notice(String),
    /// Start a turn with the prompt, and show the notice.
    Turn { prompt: String, notice: String },
}

/// What an adapter knows when a command comes in.
pub struct Situation<'a> {
    /// The folder that the CLI works in.
    pub folder: &'a Path,
    /// For the first prompt. `task_is_shown` is cleared where the typed line does not hold the whole task.
    pub shape: Shape,
    /// What the start of a loop should say about this CLI, such as that the context is kept.
    pub warnings: Vec<String>,
}

/// A conversation, with the loop that it runs, if any. `M` is the adapter's own bookkeeping for that loop.
pub struct Conversation<M> {
    session: Session,
    record: Option<Record>,
    /// Saved with the loop by [`Self::command`] when it starts one, by [`Self::turn_ended`], and by [`Self::save`].
    /// The loop's latest ending leaves it readable until the next call releases the loop.
    pub memory: M,
}

impl<M: Default + Serialize + DeserializeOwned> Conversation<M> {
    /// Writes nothing when there is no loop. An empty id never has one.
    pub fn open(host: &'static Host, session_id: &str) -> Result<Self> {
        let session = Session {
            host,
            id: session_id.to_owned(),
        };
        let mut record = if session_id.is_empty() {
            None
        } else {
            session.record()?
        };
        if let Some(damaged) = &mut record
            && damaged.was_damaged()
        {
            session.release()?;
            if damaged.set_damage_aside()? {
                engine::save(damaged)?;
            }
            let reason = damaged.ending().map_or("", |ending| &ending.reason);
            anyhow::bail!("the loop has ended: {reason}");
        }
        let memory = record
            .as_ref()
            .and_then(|record| M::deserialize(&record.attachment.memory).ok())
            .unwrap_or_default();
        Ok(Self {
            session,
            record,
            memory,
        })
    }

    /// The loop, unless it has ended.
    pub fn live(&self) -> Option<&Record> {
        self.record
            .as_ref()
            .filter(|record| record.ending().is_none())
    }

    /// Whether a loop was ended from outside, and this is the first call to see that. `memory` is still that loop's,
    /// so an adapter can refuse a prompt of its own that was already on its way.
    pub fn has_just_ended(&self) -> bool {
        self.record.is_some() && self.live().is_none()
    }

    /// False while another call is at work between two turns.
    pub fn is_turn_due(&self) -> bool {
        self.live()
            .is_some_and(|record| record.phase == Phase::Turn)
    }

    /// False until the first iteration has had its chance to save what it needs from the conversation.
    pub fn may_clear(&self) -> bool {
        self.live().is_some_and(|record| record.turns.finished > 0)
    }

    /// Judges the turn that has just ended. It may take hours, and returns early if the loop is cancelled.
    pub fn turn_ended(&mut self, turn: Turn, shape: Shape) -> Result<Response> {
        // In any other state, a call for this same turn is at work already.
        let Some(record) = self
            .record
            .as_mut()
            .filter(|record| record.phase == Phase::Turn)
        else {
            return self.release_if_ended().map(|()| Response::Silent);
        };
        signals::watch();
        record.attachment_mut().memory = serde_json::to_value(&self.memory)?;
        if let Turn::Replied(reply, _) = &turn {
            // The output is for people to read later; the loop can go on without it.
            let _ = fs::write(
                record.output_path(record.turns.iteration),
                secrets::redact(reply).as_bytes(),
            );
        }
        let response = engine::after_turn(record, turn)
            .and_then(|decision| self.respond(decision, shape, ui::turn));
        self.ending_on_error(response)
    }

    /// Adds what a turn cost. [`Self::turn_ended`] saves it.
    pub fn spend(&mut self, usage: Usage) {
        if let Some(record) = &mut self.record {
            engine::spend(record, usage);
        }
    }

    /// The prompt and notice of the turn that is due, for a CLI that asks for them in a call of its own.
    pub fn due_turn(&mut self, shape: Shape) -> Result<Response> {
        match self.live().filter(|record| record.phase == Phase::Turn) {
            Some(record) => Ok(Response::Turn {
                prompt: prompt::render(record, shape)?,
                notice: ui::turn(record),
            }),
            None => self.release_if_ended().map(|()| Response::Silent),
        }
    }

    /// The user has sent a prompt of their own, so the loop must never come back to life.
    pub fn moved_on(&mut self) -> Result<()> {
        self.end_unless_abandoned(Outcome::Cancelled.because("you moved on to another prompt"))
    }

    /// The CLI turns out to have left the loop's turn without saying so.
    pub fn cut_short(&mut self, how: &str) -> Result<()> {
        self.end_unless_abandoned(Outcome::Interrupted.because(how))
    }

    /// A loop that had died before keeps the reason for that.
    fn end_unless_abandoned(&mut self, ending: Ending) -> Result<()> {
        let Some(record) = &self.record else {
            return Ok(());
        };
        self.end(record.abandonment().unwrap_or(ending)).map(drop)
    }

    /// The CLI has exited, or has put another conversation in this one's place.
    pub fn closed(&mut self, is_replaced: bool) -> Result<()> {
        if is_replaced {
            self.cut_short("you left or cleared its conversation")
        } else {
            self.end_unless_abandoned(Ending::of_exit(&self.session.host.title))
        }
    }

    /// Ends the loop for a reason that only the adapter sees: Esc, an error with no way to retry, a closed session.
    pub fn end(&mut self, ending: Ending) -> Result<Response> {
        let Some(mut record) = self.record.take() else {
            return Ok(Response::Silent);
        };
        let was_live = engine::cancel(&mut record, ending)?;
        self.session.release()?;
        Ok(if was_live {
            Response::Notice(ui::ending(&record))
        } else {
            Response::Silent
        })
    }

    /// The notice for a loop of this conversation that another call has ended in the last few seconds.
    pub fn recent_ending(&self, folder: &Path) -> Option<String> {
        let records = store::list(&project::root(folder)).records;
        let last = records
            .iter()
            .find(|record| record.driver == self.session.driver())?;
        (jiff::Timestamp::now()
            .duration_since(last.updated)
            .as_secs()
            < 10)
            .then(|| ui::ending(last))
    }

    /// Keeps a message that the user sent during a turn, since the next reset of the context would erase it.
    pub fn steer(&self, note: &str) -> Result<()> {
        if let Some(record) = self.live() {
            record.keep_message(note)?;
        }
        Ok(())
    }

    /// Saves `memory`. False if the loop has been ended or changed meanwhile. It does nothing while another call
    /// is at work between two turns, since saving would take the loop from that call.
    pub fn save(&mut self) -> Result<bool> {
        let Some(record) = self
            .record
            .as_mut()
            .filter(|record| record.phase == Phase::Turn)
        else {
            return Ok(false);
        };
        record.attachment_mut().memory = serde_json::to_value(&self.memory)?;
        match engine::save(record) {
            Ok(()) => Ok(true),
            Err(SaveError::Superseded) => Ok(false),
            Err(SaveError::Failed(error)) => Err(error),
        }
    }

    /// Like [`Self::save`], and notes the transcript that will tell if the CLI drops this turn.
    pub fn watch(&mut self, transcript: Option<TranscriptWatch>) -> Result<bool> {
        if let Some(record) = &mut self.record {
            record.attachment_mut().transcript = transcript;
        }
        self.save()
    }

    /// Like [`Self::save`], and notes the process that is to start the due turn. The loop is dead if that one dies.
    pub fn leave_to(&mut self, worker: Option<Owner>) -> Result<bool> {
        if let Some(record) = &mut self.record {
            record.attachment_mut().worker = worker;
        }
        self.save()
    }

    /// Moves the loop to the id that the CLI gave this conversation when it cleared the context. Saves `memory`.
    pub fn hand_over(&mut self, session_id: &str) -> Result<bool> {
        let successor = Session {
            host: self.session.host,
            id: session_id.to_owned(),
        };
        if let Some(record) = &mut self.record {
            engine::apply(record, Fact::Moved(successor.driver()));
        }
        let is_saved = self.save()?;
        if let Some(record) = self.record.as_ref().filter(|_| is_saved) {
            self.session.release()?;
            successor.bind(record)?;
            self.session = successor;
        }
        Ok(is_saved)
    }

    fn respond(
        &mut self,
        decision: Decision,
        shape: Shape,
        notice: impl Fn(&Loop) -> String,
    ) -> Result<Response> {
        let Some(record) = self
            .record
            .as_ref()
            .filter(|_| decision != Decision::Superseded)
        else {
            // The conversation may have a new loop by now, so it is not released here.
            self.record = None;
            return Ok(Response::Silent);
        };
        if decision == Decision::Continue {
            return Ok(Response::Turn {
                prompt: prompt::render(record, shape)?,
                notice: notice(record),
            });
        }
        let notice = ui::ending(record);
        self.release_if_ended().map(|()| Response::Notice(notice))
    }

    /// An error lets the CLI's turn end, so the loop is over. That is recorded if anything can still be saved.
    fn ending_on_error(&mut self, response: Result<Response>) -> Result<Response> {
        response.map_err(|error| {
            let _ = self.end(Outcome::Failed.because(format!("{error:#}")));
            error.context("the loop has stopped")
        })
    }

    fn release_if_ended(&mut self) -> Result<()> {
        if self
            .record
            .take_if(|record| record.ending().is_some())
            .is_some()
        {
            self.session.release()
        } else {
            Ok(())
        }
    }
}
