//! What ralph's own commands do in a conversation: start, resume, cancel, status and help.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Conversation, Response, Situation};
use crate::config::{Consent, Reload, project, ralphci};
use crate::hosts::slash::{Command, ResumeArguments, Start};
use crate::store::Record;
use crate::store::model::{Loop, Outcome};
use crate::sys::process::{Owner, signals};
use crate::sys::text;
use crate::{config, engine, store, ui};

impl<M: Default + Serialize + DeserializeOwned> Conversation<M> {
    /// Answers one of ralph's commands. A new or resumed loop gets `memory`. Wrong usage is a notice, not an error.
    pub fn command(&mut self, command: Command, situation: Situation, memory: M) -> Response {
        let project = project::root(situation.folder);
        let response = match command {
            Command::Start(arguments) => self.start(arguments, situation, memory),
            Command::Resume(id) => self.resume(id, situation, memory),
            Command::Cancel => self.cancel(&project).map(Response::Notice),
            Command::Status => Ok(Response::Notice(self.status(&project))),
            Command::Help => Ok(Response::Notice(ui::help(self.session.host))),
        };
        response.unwrap_or_else(|error| Response::Notice(ui::error(&error)))
    }

    fn start(&mut self, arguments: &str, mut situation: Situation, memory: M) -> Result<Response> {
        anyhow::ensure!(
            !self.session.id.is_empty(),
            "the CLI gave no session id; use `ralph run` in a terminal"
        );
        let usage = || {
            format!(
                "no loop started ({} explains)",
                self.session.host.command("help")
            )
        };
        let Start {
            task,
            options,
            stray_option,
        } = Start::parse(arguments).with_context(usage)?;
        let task = options.task(task, situation.folder).with_context(usage)?;
        let project = project::root(situation.folder);
        let mut settings = config::resolve(&options, situation.folder, Consent::ByTrust)?;
        situation.shape.task_is_shown &= options.prompt_file.is_none() && !task.trim().is_empty();
        situation.warnings.extend(stray_option.map(|option| {
            format!(
                "`{}` is taken as part of the task, and has no effect. Options go before or after the task, and a value of \
                 several words needs quotes.",
                text::one_line(option, 40)
            )
        }));
        situation.shape.task_is_shown &= options.issue.is_none();
        let task = config::issue::task_from(&options, task, &mut settings, &project)?;
        let task = ralphci::task_or(task, &mut settings, &project)?;
        engine::require_task(&task, &settings).with_context(usage)?;
        // What can be refused without the work tree leaves the conversation's running loop alone.
        let state = engine::new_loop(
            self.session.driver(),
            Owner::calling_cli(),
            project,
            task,
            settings,
        )?;
        let ended =
            self.end(Outcome::Cancelled.because("you started another loop in its conversation"))?;
        let record = engine::create(state).map_err(|refusal| ended.after(refusal))?;
        self.begin(record, &situation, memory)
    }

    fn resume(&mut self, arguments: &str, mut situation: Situation, memory: M) -> Result<Response> {
        let ResumeArguments { id, reload, trust } = ResumeArguments::parse(arguments);
        let project = project::root(situation.folder);
        let mut record = if id.is_empty() {
            self.latest_loop(&project)?
        } else {
            store::find(&id)?
        };
        let is_here = record.was_damaged() || record.project == project;
        anyhow::ensure!(
            is_here,
            "loop {} belongs to {}; resume it there",
            record.id,
            record.project.display()
        );
        if self.record.as_ref().is_none_or(|own| own.id != record.id) {
            engine::require_resumable(&record)?;
        }
        let reload = match reload {
            true => Reload::read(&record, Consent::ByTrust, trust)?,
            false => Reload::declined(&record),
        };
        situation.warnings.extend_from_slice(&reload.notes);
        let ended = self.end(Outcome::Interrupted.because("its turn was cut short"))?;
        record.reload()?;
        let resumed = engine::resume_revised(
            &mut record,
            self.session.driver(),
            Owner::calling_cli(),
            reload.task.clone(),
            |settings| reload.apply(settings),
        );
        resumed.map_err(|refusal| ended.after(refusal))?;
        situation.shape.task_is_shown = false;
        self.begin(record, &situation, memory)
    }

    /// This conversation's loop, or else one that stopped in this CLI, as it does when the CLI is closed.
    fn latest_loop(&self, project: &Path) -> Result<Record> {
        let mut records = store::list(project).records;
        let own = records
            .iter()
            .position(|record| record.driver == self.session.driver());
        let stopped = || {
            records
                .iter()
                .position(|it| it.driver.host() == Some(self.session.host) && !it.is_live())
        };
        let Some(latest) = own.or_else(stopped) else {
            let others: String = records
                .iter()
                .take(5)
                .map(|record| format!("\n{}", ui::summary(record)))
                .collect();
            let hint = if others.is_empty() {
                ""
            } else {
                "; to bring one here, give its id:"
            };
            anyhow::bail!(
                "this project has no loop to resume in {}{hint}{others}",
                self.session.host
            );
        };
        Ok(records.swap_remove(latest))
    }

    fn begin(&mut self, mut record: Record, situation: &Situation, memory: M) -> Result<Response> {
        signals::watch();
        record.attachment_mut().memory = serde_json::to_value(&memory)?;
        self.memory = memory;
        self.session.bind(&record)?;
        let notice = |record: &Loop| ui::start(record, &situation.warnings);
        let response = engine::advance(self.record.insert(record))
            .and_then(|it| self.respond(it, situation.shape, notice));
        let response = self.ending_on_error(response)?;
        // Silence would let the command through to the model.
        Ok(if response == Response::Silent {
            Response::Notice("ralph: the loop was cancelled.".into())
        } else {
            response
        })
    }

    fn cancel(&mut self, project: &Path) -> Result<String> {
        if let Some(record) = self.record.as_mut()
            && engine::cancel(
                record,
                Outcome::Cancelled
                    .because(format!("you typed {}", self.session.host.command("cancel"))),
            )?
        {
            return Ok(ui::ending(record));
        }
        Ok(format!(
            "ralph: no loop is running in this conversation.{}",
            self.last_word(project)
        ))
    }

    fn status(&self, project: &Path) -> String {
        let records = store::list(project).records;
        let (own, others): (Vec<_>, Vec<_>) = records
            .iter()
            .partition(|record| record.driver == self.session.driver());
        let own = self.record.as_ref().or(own.first().copied());
        let mut lines = vec![
            own.map_or("ralph: no loop in this conversation.".into(), |it| {
                ui::status(it)
            }),
        ];
        lines.extend(own.and_then(|record| config::sources::notice(record)));
        let shown = others
            .iter()
            .enumerate()
            .filter(|(at, it)| it.is_live() || (*at == 0 && own.is_none()));
        lines.extend(
            shown.map(|(_, record)| format!("Elsewhere in this project: {}", ui::summary(record))),
        );
        lines.join("\n")
    }

    /// How this conversation's last loop ended, as a sentence to append.
    fn last_word(&self, project: &Path) -> String {
        let records = store::list(project).records;
        let last = records
            .iter()
            .find(|record| record.driver == self.session.driver())
            .and_then(|it| it.ending());
        last.map_or(String::new(), |it| {
            format!(
                " The last one has stopped already ({}: {}).",
                it.outcome.name(),
                it.reason
            )
        })
    }
}

impl Response {
    /// A command that was refused only once it had ended the running loop must tell of both.
    fn after(self, refusal: anyhow::Error) -> anyhow::Error {
        if let Self::Notice(ending) = self {
            anyhow!("{refusal:#}\n{ending}")
        } else {
            refusal
        }
    }
}
