//! Which agent takes a turn: the builder, the Doctor's own, or the fallback while one of those is at its usage limit.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::agents::call::Call;
use crate::agents::launch::{Access, Launch};
use crate::agents::output::Voice;
use crate::engine;
use crate::engine::Turn;
use crate::store::Record;
use crate::store::model::{AgentChoice, Event, Program, Role, Usage};
use crate::sys::secrets;
use crate::sys::span::Span;
use crate::ui::console::Console;

/// How long the fallback stands in for an agent whose limit names no end.
const STAND_IN: Duration = Duration::from_secs(15 * 60);

/// The agents of a loop in a terminal, ready to be started.
pub struct Agents {
    builder: Member,
    doctor: Option<Member>,
    fallback: Option<Member>,
    timeout: Span,
    /// What they were gathered from.
    pub(super) choice: AgentChoice,
}

/// One agent, and the end of the usage limit that it has reached.
struct Member {
    launch: Launch,
    limited_until: Option<Timestamp>,
}

impl Member {
    fn is_limited(&self) -> bool {
        self.limited_until
            .is_some_and(|until| until > Timestamp::now())
    }
}

impl Agents {
    /// Refuses an agent that is missing, or that cannot do what is asked of it.
    pub fn gather(agent: &AgentChoice, project: &Path, max_cost: Option<f64>) -> Result<Self> {
        let member = |program: &Program| -> Result<_> {
            let launch = Launch::new(
                program,
                if agent.sandbox {
                    Access::Sandboxed
                } else {
                    Access::Working
                },
                project,
            )?;
            let (agent, reports_cost, instead) = match launch.format {
                Some(spec) => (spec.title, spec.reports_cost, "use --max-time"),
                None => (
                    "a plain --agent-cmd",
                    false,
                    "use --max-time, or name the events that it prints with --agent-format",
                ),
            };
            engine::require_cost(max_cost, agent, reports_cost, instead)?;
            Ok(Member {
                launch,
                limited_until: None,
            })
        };
        Ok(Self {
            builder: member(&agent.builder)?,
            doctor: agent.doctor.as_ref().map(member).transpose()?,
            fallback: agent.fallback.as_ref().map(member).transpose()?,
            timeout: agent.timeout,
            choice: agent.clone(),
        })
    }

    /// Who will work, and what each may do.
    pub fn introductions(&self) -> Vec<String> {
        let all = [
            ("Agent", Some(&self.builder)),
            ("CI Doctor", self.doctor.as_ref()),
            ("Fallback", self.fallback.as_ref()),
        ];
        all.into_iter()
            .filter_map(|(job, member)| Some(format!("{job}: {}.", member?.launch.description)))
            .collect()
    }

    pub fn take_turn(
        &mut self,
        record: &mut Record,
        prompt: &str,
        console: &Console,
    ) -> Result<Turn> {
        let timeout = self.timeout;
        let call = |record: &mut Record, launch: &Launch| -> Result<Turn> {
            let (turn, usage) = call(record, launch, prompt, timeout, console)?;
            engine::spend(record, usage);
            Ok(turn)
        };
        let own = match (record.turns.role, &mut self.doctor) {
            (Role::Doctor, Some(doctor)) => doctor,
            (Role::Doctor, None) | (Role::Builder | Role::Caretaker, _) => &mut self.builder,
        };
        let Some(fallback) = self
            .fallback
            .as_mut()
            .filter(|fallback| !fallback.is_limited())
        else {
            let other_reset = self
                .fallback
                .as_ref()
                .and_then(|fallback| fallback.limited_until);
            return Ok(wait_no_longer(call(record, &own.launch)?, other_reset));
        };
        if !own.is_limited() {
            let (message, until) = match call(record, &own.launch)? {
                Turn::Limited { message, until } => (message, until),
                turn => return Ok(turn),
            };
            own.limited_until = until.or(Timestamp::now().checked_add(STAND_IN).ok());
            let message = secrets::line(&message, 600);
            record.log(Event::TurnFailed {
                iteration: record.turns.iteration,
                message,
            });
            let message = format!(
                "{} takes over until that limit resets",
                fallback.launch.name
            );
            record.log(Event::Warning { message });
            engine::save(record)?;
        }
        Ok(match call(record, &fallback.launch)? {
            Turn::Limited { message, until } => {
                fallback.limited_until = until;
                wait_no_longer(Turn::Limited { message, until }, own.limited_until)
            }
            // A fallback that is not signed in is no reason to give up on an agent that only has to wait.
            Turn::Refused(message) => {
                self.fallback = None;
                Turn::Limited {
                    message,
                    until: own.limited_until,
                }
            }
            turn => turn,
        })
    }
}

/// When two agents are at their limits, the first reset ends the wait.
fn wait_no_longer(turn: Turn, other_reset: Option<Timestamp>) -> Turn {
    match turn {
        Turn::Limited {
            message,
            until: Some(until),
        } => Turn::Limited {
            message,
            until: Some(other_reset.map_or(until, |other| other.min(until))),
        },
        turn => turn,
    }
}

fn call(
    record: &Record,
    launch: &Launch,
    prompt: &str,
    timeout: Span,
    console: &Console,
) -> Result<(Turn, Usage)> {
    let budget = record
        .settings
        .max_cost
        .map(|most| most - record.spent.of_budget());
    let mut command = launch.command(&record.project, &record.settings, budget);
    command
        .env("RALPH_LOOP", &record.id)
        .env("RALPH_ITERATION", record.turns.iteration.to_string());
    record.mark(&mut command);

    // Appended to, so that what a failed try printed is still there after the next.
    let path = record.output_path(record.turns.iteration);
    let file = File::options().create(true).append(true).open(&path);
    let file = file.with_context(|| format!("cannot write {}", path.display()))?;
    let show = |voice: Voice, lines: &str| {
        // The output is for people to read later; the loop can go on without it.
        let _ = (&file).write_all(lines.as_bytes());
        console.agent_output(voice, lines);
    };
    let is_answer = |text: &str| engine::is_final_word(record, text);
    let timeout = timeout.min(Span::rounded(
        record.time_left().saturating_add(Duration::from_secs(1)),
    ));
    let stop = || record.is_superseded();
    let is_as_last_seen = || engine::are_files_as_last_seen(record);
    Call {
        launch,
        command,
        project: &record.project,
        prompt,
        timeout,
        stop: &stop,
        show: &show,
        is_answer: &is_answer,
        are_files_as_before: record.work.tree().is_some().then_some(&is_as_last_seen),
    }
    .make()
}
