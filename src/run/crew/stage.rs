//! The stage: a worktree in which proved tasks are merged, a commit each, and checked before the branch moves.
//!
//! It is on no branch and holds nobody's work, so a crash here loses nothing.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::member;
use crate::engine::{self, Fact};
use crate::proof::checks::{self, CheckObserver, Checked, Selection};
use crate::proof::failure;
use crate::proof::memory::Memory;
use crate::run::setup::{self, SharedSetup};
use crate::store::Record;
use crate::store::model::{Activity, Check, Landing, Loop, MergedTask, Origin, Phase};
use crate::sys::paths;
use crate::tasks::{Task, TaskList};
use crate::workspace::git::Git;
use crate::workspace::names;
use crate::workspace::sandbox::Sandbox;

pub struct Stage {
    /// What a check needs to know of where it runs. This loop is never stored.
    place: Loop,
    top: PathBuf,
    list: PathBuf,
    /// The commit that the files are exactly, if that is known.
    clean_at: Option<String>,
    /// The commit that `setup` was last provided for, and the untracked files that it left.
    set_up: Option<(String, Vec<String>)>,
}

/// What has come of a batch. A task that is in neither part waits for the next.
pub struct Trial {
    pub landing: Landing,
    /// The members to send back, each with the files that conflict. With none, it is the checks that fail.
    pub refused: Vec<(u32, Vec<String>)>,
}

impl Stage {
    pub fn open(lead: &Record) -> Result<Self> {
        let mut place = member::offshoot(lead, lead.id.clone(), String::new())?;
        place.settings.max_time = None;
        let worktree = place
            .worktree
            .clone()
            .context("the stage has no worktree")?;
        paths::create_private(worktree.parent_dir())?;
        let stop = || lead.must_stop();
        let git = Git::around(&lead.project).context("the project is not in git")?;
        git.for_loop(&lead.id, &stop)
            .add_detached_worktree(&worktree.path, &worktree.start)?;
        if let Some(redirect) = place.import_redirect() {
            redirect.install()?;
        }
        Ok(Self {
            list: member::in_worktree_of(&place, lead)?,
            place,
            top: worktree.path,
            clean_at: Some(worktree.start.to_string()),
            set_up: None,
        })
    }

    /// Merges the members' work onto the lead's branch, and finds how many of them pass together.
    pub fn try_batch(
        &mut self,
        lead: &mut Record,
        members: &[&Loop],
        setup: &SharedSetup,
    ) -> Result<Trial> {
        engine::enter(lead, Phase::Working(Activity::MergingTasks))?;
        let onto = lead
            .work
            .head()
            .context("the branch has no commit")?
            .clone();
        self.move_to(lead, &onto)?;
        let mut tasks = Vec::new();
        let mut refused = Vec::new();
        for member in members {
            let number = member.part.as_ref().context("the loop has no part")?.number;
            match self.merge(lead, member, &onto)? {
                Ok(task) => tasks.push(task),
                Err(conflicts) if tasks.is_empty() => refused.push((number, conflicts)),
                // What it conflicts with may not land.
                Err(_) => {}
            }
        }

        // The whole batch is tried first, and then halves of it, until the first task that breaks it is known.
        let mut passing = 0;
        let mut failing = tasks.len() + 1;
        let mut count = tasks.len();
        while count > passing {
            if self.passes(lead, &tasks[count - 1].commit, setup)? {
                passing = count;
            } else {
                failing = count;
                // What was built from work that does not land must not make other work pass.
                self.set_up = None;
            }
            count = passing.midpoint(failing);
        }
        refused.extend(tasks.get(passing).map(|task| (task.member, Vec::new())));
        tasks.truncate(passing);
        let landing = Landing { onto, tasks };
        Ok(Trial { landing, refused })
    }

    fn has_checks(&self) -> bool {
        let settings = &self.place.settings;
        !settings.checks.is_empty() || !settings.hidden_checks.is_empty()
    }

    /// Makes the files those of `commit`, without what the last checks left.
    fn move_to(&mut self, lead: &Record, commit: &str) -> Result<()> {
        if self.clean_at.as_deref() == Some(commit) {
            return Ok(());
        }
        let stop = || lead.must_stop();
        let git = Git::at(&self.top).for_loop(&lead.id, &stop);
        git.start_over_at(commit)?;
        let kept = self.set_up.as_ref().map_or(&[][..], |(_, kept)| kept);
        for path in git.untracked()?.iter().filter(|path| !kept.contains(path)) {
            let file = names::file(&self.top, path);
            fs::remove_file(&file).or_else(|_| fs::remove_dir_all(&file))?;
        }
        self.clean_at = Some(commit.into());
        Ok(())
    }

    /// Commits a member's work with its task's tick, or else gives the files that conflict.
    fn merge(
        &mut self,
        lead: &mut Record,
        member: &Loop,
        onto: &str,
    ) -> Result<Result<MergedTask, Vec<String>>> {
        let part = member.part.as_ref().context("the loop has no part")?;
        let tip = member.work.head().context("the member has no commit")?;
        let stop = || lead.must_stop();
        let git = Git::at(&self.top).for_loop(&lead.id, &stop);
        let list_before = member::list_stamp(&self.list);
        let conflicts = git.squash(tip)?;
        if !conflicts.is_empty() {
            return Ok(Err(conflicts));
        }
        self.clean_at = None;
        let mut is_list_spoilt = false;
        // Few tasks touch the list, and it is slow to read a long one.
        if member::list_stamp(&self.list) != list_before {
            let after = TaskList::read(&self.list).unwrap_or_default();
            git.start_over_at("HEAD")?;
            is_list_spoilt = !keeps_tasks(&TaskList::read(&self.list)?, &after);
            git.squash(tip)?;
        }
        if is_list_spoilt {
            git.restore(&self.list)?;
        }
        TaskList::set_done(&self.list, &part.key, true)?;
        let message = engine::landing_message(member, &git.last_own_message(onto, tip)?)?;
        let (commit, tree) = git.commit_staged(&self.list, &message)?;
        // A merge leaves submodules as they were.
        self.clean_at = (!self.top.join(".gitmodules").exists()).then(|| commit.clone());
        if is_list_spoilt {
            engine::apply(
                lead,
                Fact::Warned(crate::ui::crew::list_restored(&part.title)),
            );
        }
        Ok(Ok(MergedTask {
            key: part.key.clone(),
            member: part.number,
            commit: commit.into(),
            tree: tree.into(),
            subject: message.lines().next().unwrap_or_default().into(),
            turns: member.turns.finished,
            is_without_change: member.work.tree() == member.work.baseline.tree.as_ref(),
            test_changes: member.proof.test_changes.clone(),
        }))
    }

    /// Whether the checks, and then the hidden ones, pass on a commit and leave its files as they are.
    fn passes(&mut self, lead: &mut Record, commit: &str, setup: &SharedSetup) -> Result<bool> {
        if !self.has_checks() {
            return Ok(true);
        }
        self.move_to(lead, commit)?;
        self.clean_at = None;
        if let Err(error) = self.provide(lead, commit, setup) {
            anyhow::ensure!(!lead.must_stop() && engine::interruption().is_none(), error);
            engine::apply(lead, Fact::Warned(format!("On merged tasks, {error:#}")));
            return Ok(false);
        }
        let settings = &self.place.settings;
        let git = Git::at(&self.top);
        let changed_by_setup = match settings.setup {
            Some(_) => git.uncommitted()?,
            None => Vec::new(),
        };
        let (fixers, judges) = checks::in_order(&settings.checks);
        for (all, is_hidden) in [
            (&fixers, false),
            (&judges, false),
            (&settings.hidden_checks, true),
        ] {
            if all.is_empty() {
                continue;
            }
            let project = &self.place.project;
            let selection = Selection::full(all, project, Some(git))?;
            let mut observer = OnStage {
                lead,
                place: &self.place,
                is_hidden,
            };
            if checks::run_all(all, &selection, &mut observer)?.is_some() {
                return Ok(false);
            }
        }
        // They would have passed on other files than the commit has. The member merges, and commits the change.
        Ok(git.uncommitted()? == changed_by_setup)
    }

    fn provide(&mut self, lead: &mut Record, commit: &str, setup: &SharedSetup) -> Result<()> {
        let git = Git::at(&self.top);
        let has_setup = self.place.settings.setup.is_some();
        let still_holds =
            |(on, _): &(String, _)| !has_setup || setup.still_holds(&self.place, git, on);
        if self.set_up.as_ref().is_some_and(still_holds) {
            return Ok(());
        }
        self.set_up = None;
        git.delete_untracked()?;
        fs::create_dir_all(&self.place.project)?;
        if has_setup {
            engine::enter(lead, Phase::Working(Activity::RunningSetup))?;
            setup.provide(&self.place, &|| lead.must_stop())?;
        } else if let Some(home) = Git::around(&lead.project) {
            setup::borrow_packages(home, &self.top)?;
        }
        self.set_up = Some((commit.into(), git.untracked()?));
        Ok(())
    }
}

/// Whether a list still has every task of `before`, with its mark and all that it asks for.
fn keeps_tasks(before: &TaskList, after: &TaskList) -> bool {
    let tasks: HashMap<_, _> = after.tasks().iter().map(|task| (&task.key, task)).collect();
    let is_kept = |old: &Task, new: &Task| {
        let is_same_text = old.title == new.title && old.details == new.details;
        let asks_as_much = || {
            let criteria = new.criteria();
            old.criteria().iter().all(|line| criteria.contains(line))
        };
        old.done == new.done && old.optional == new.optional && (is_same_text || asks_as_much())
    };
    let mut all = before.tasks().iter();
    all.all(|old| tasks.get(&old.key).is_some_and(|new| is_kept(old, new)))
}

/// Runs checks on the stage, and tells of them in the lead's log unless they are hidden.
struct OnStage<'a> {
    lead: &'a mut Record,
    place: &'a Loop,
    is_hidden: bool,
}

impl CheckObserver for OnStage<'_> {
    fn sandbox(&self) -> Sandbox<'_> {
        Sandbox::new(&self.place.settings.sandbox, &self.place.project)
    }

    fn prepare(&self, command: &mut Command) {
        self.place.settings.confine(command, &self.place.project);
        self.place.mark(command);
    }

    fn line(&self, check: &Check) -> String {
        self.place.settings.as_typed(&check.run)
    }

    fn is_stopped(&self) -> bool {
        self.lead.must_stop()
    }

    fn skipped(&mut self, _: &Check) -> Result<()> {
        Ok(())
    }

    fn running(&mut self, checks: &[&Check]) -> Result<()> {
        if !self.is_hidden {
            let names = checks.iter().map(|check| check.name.clone()).collect();
            engine::enter(self.lead, Phase::Working(Activity::Checking(names)))?;
        }
        Ok(())
    }

    fn ended(&mut self, check: &Check, checked: &Checked, reruns_so_far: u32) -> Result<bool> {
        if !self.is_hidden {
            self.lead.log(checks::event(check, checked));
        }
        if checked.exit.is_success() {
            return Ok(false);
        }
        let failure = failure::from_log(Origin::Check, &check.name, &checked.log);
        let is_flaky = !self.is_hidden && Memory::of(self.lead).is_flaky(&failure);
        Ok(reruns_so_far < engine::reruns(check.reruns, is_flaky))
    }
}
