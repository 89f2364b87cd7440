//! A member: one task of the list, as a loop of its own in a worktree.

use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use anyhow::{Context, Result, anyhow};

use super::Shared;
use crate::engine::{self, Decision, Fact, Upcoming, prompt};
use crate::run::{self, Agents, variants, worktree};
use crate::store::model::{
    Assignment, Commit, CommitId, Ending, Loop, Outcome, Part, Settings, Stamps, TaskStatus, Until,
};
use crate::store::{self, Record};
use crate::sys::span::Span;
use crate::tasks::TaskList;
use crate::ui::{self, console::Console};
use crate::workspace::git::Git;
use crate::workspace::stamps;

/// Has a member work on a task. One that exists already goes on from its branch, with the lead's merged in.
#[derive(Clone)]
pub struct Order {
    pub number: u32,
    pub task: Assignment,
    pub is_new: bool,
}

/// A member's number, and what has become of it.
pub type Report = (u32, Finding);

pub enum Finding {
    /// Its task has passed the whole proof, on its own branch.
    Proved(Box<Loop>),
    /// Its task is to be set aside, for this reason.
    Stuck(String),
    /// A check fails on this commit of the lead's, whatever the task.
    RedAt(CommitId, Ending),
    /// What stopped it would stop any other member too.
    Halted(Ending),
}

/// The branch of the member with this id.
pub fn branch(id: &str) -> String {
    format!("ralph-task/{id}")
}

/// Carries out orders until the lead has ended.
pub fn serve(shared: &Shared, reports: &Sender<Report>) {
    while let Some(order) = shared.next_order() {
        let finding = super::catching_panics(|| see_through(shared, &order))
            .unwrap_or_else(|error| Finding::Halted(Outcome::Failed.because(format!("{error:#}"))));
        // Nobody listens once the lead has ended.
        let _ = reports.send((order.number, finding));
    }
}

fn see_through(shared: &Shared, order: &Order) -> Result<Finding> {
    if let Some(ending) = engine::interruption().or_else(|| shared.budget.limit()) {
        return Ok(Finding::Halted(ending));
    }
    let lead = shared.budget.lead();
    let tip = vetted_tip(&lead)?;
    let fresh = new_member(&lead, order)?;
    let (mut record, fresh) = match order.is_new {
        true => (engine::create(fresh)?, None),
        false => (store::find(&fresh.id)?, Some(fresh)),
    };
    let _lock = worktree::lock(&record)?;
    let console = shared.console.for_variant(&record.id);
    if let Some(fresh) = fresh {
        record.reload()?;
        let git = Git::around(&lead.project).context("the project is not in git")?;
        let own = format!("refs/heads/{}", branch(&record.id));
        let incoming = Some(tip.clone()).filter(|tip| !git.contains(&own, tip));
        let incoming = incoming.zip(lead.branch().cloned());
        let incoming = incoming.map(|(sha, branch)| Commit { sha, branch });
        engine::recall(&mut record, fresh, incoming)?;
    }
    // After the recall, so that what the member did before is not shown again.
    let show_news = run::follow(&mut record, &console)?;
    record.keep_criteria(&order.task);
    let list = in_worktree_of(&record, &lead)?;
    drop(lead);
    let could_start = match set_out(shared, &mut record) {
        Ok(mut agents) => {
            if let Err(error) = take_turns(shared, &mut record, &mut agents, &list, &console) {
                run::fail(&mut record, Outcome::Failed, error)?;
            }
            true
        }
        Err(error) => run::fail(&mut record, Outcome::Blocked, error).map(|()| false)?,
    };
    shared.budget.note(&record);
    record.catch_up()?;
    let closed = worktree::close(&mut record);
    show_news();
    if let Err(error) = closed {
        console.conclude(ui::error(&error));
    }
    Ok(finding(&record, could_start, tip))
}

fn set_out(shared: &Shared, record: &mut Record) -> Result<Agents> {
    // The lead may have ended before this member was there to be told.
    if let Some(ending) = shared.orders().ending.clone() {
        engine::end(record, ending.clone())?;
        return Err(anyhow!(ending.reason));
    }
    worktree::open(record, &|state, stop| shared.setup.provide(state, stop))?;
    Agents::gather(&shared.agents, &record.project, record.settings.max_cost)
}

fn take_turns(
    shared: &Shared,
    record: &mut Record,
    agents: &mut Agents,
    list: &Path,
    console: &Console,
) -> Result<()> {
    let gate = &mut |record: &mut Record, step: Upcoming| shared.budget.admit(record, step);
    let mut decision = engine::advance_through(record, gate)?;
    while decision == Decision::Continue {
        let prompt = prompt::render(record, prompt::Shape::default())?;
        let before = list_stamp(list);
        let turn = agents.take_turn(record, &prompt, console)?;
        let ticked = match list_stamp(list) == before {
            true => Vec::new(),
            false => take_back_ticks(list, &shared.budget.lead()),
        };
        // As in any loop with a list, the builder's tick of its own task is a claim.
        if record
            .part
            .as_ref()
            .is_some_and(|it| ticked.contains(&it.key))
            && record.turns.role.works_on_task()
        {
            engine::apply(record, Fact::ClaimedByUser);
        }
        decision = engine::after_turn_through(record, turn, gate)?;
    }
    Ok(())
}

/// Changes whenever the files of a list do. It is much quicker than to read the tasks.
pub fn list_stamp(list: &Path) -> (Option<String>, Stamps) {
    match list.is_dir() {
        true => (
            None,
            stamps::of(list, stamps::walk(list).unwrap_or_default()),
        ),
        false => (stamps::stamp(list), Stamps::new()),
    }
}

/// Undoes the ticks of tasks that have not landed, which would conflict with those around them. Gives their keys.
/// The landing takes back whatever stays.
fn take_back_ticks(path: &Path, lead: &Loop) -> Vec<String> {
    let list = TaskList::read(path).unwrap_or_default();
    let due = lead
        .tasks
        .entries
        .iter()
        .filter(|entry| entry.status != TaskStatus::Done);
    let ticked = due.filter(|entry| list.get(&entry.key).is_some_and(|task| task.done));
    let keys: Vec<_> = ticked.map(|entry| entry.key.clone()).collect();
    for key in &keys {
        let _ = TaskList::set_done(path, key, false);
    }
    keys
}

/// Where the lead's task list is in a worktree.
pub fn in_worktree_of(state: &Loop, lead: &Loop) -> Result<PathBuf> {
    let git = Git::around(&lead.project).context("the project is not in git")?;
    let list = lead
        .settings
        .tasks
        .as_ref()
        .context("there is no task list")?;
    let worktree = state
        .worktree
        .as_ref()
        .context("the loop has no worktree")?;
    Ok(worktree.path.join(list.strip_prefix(git.top)?))
}

fn finding(state: &Loop, could_start: bool, tip: CommitId) -> Finding {
    let ending = state
        .ending()
        .cloned()
        .unwrap_or_else(run::resumed_elsewhere);
    let settings = &state.settings;
    let is_out_of_tries = settings
        .max_iterations
        .is_some_and(|cap| state.turns.finished >= cap)
        || settings
            .max_stall
            .is_some_and(|most| state.turns.stalled >= most);
    let fails_every_task = state.red_already().is_some() || state.failures.lacks_program;
    let reason = || ui::crew::why_set_aside(state, &ending);
    match ending.outcome {
        Outcome::Done => Finding::Proved(Box::new(state.clone())),
        Outcome::Cancelled => Finding::Stuck(reason()),
        Outcome::Blocked if !could_start => Finding::Halted(ending),
        Outcome::Limit if !is_out_of_tries => Finding::Halted(ending),
        Outcome::Blocked | Outcome::Limit if fails_every_task => Finding::RedAt(
            tip,
            Outcome::Blocked.because(ui::crew::check_fails_every_task(state)),
        ),
        Outcome::Blocked | Outcome::Limit => Finding::Stuck(reason()),
        Outcome::Failed | Outcome::Interrupted => Finding::Halted(ending),
    }
}

fn new_member(lead: &Loop, order: &Order) -> Result<Loop> {
    let id = Part::loop_id(&lead.id, order.number);
    let mut member = offshoot(lead, id, prompt::member_task(lead, &order.task)?)?;
    member.part = Some(Part {
        lead: lead.id.clone(),
        number: order.number,
        key: order.task.key.clone(),
        title: order.task.title.clone(),
        incoming: None,
        taken_in: None,
    });
    Ok(member)
}

/// A loop with the lead's proof and agents, for a worktree at the tip of the lead's branch. It only commits.
pub fn offshoot(lead: &Loop, id: String, task: String) -> Result<Loop> {
    let mut settings = Settings {
        tasks: None,
        parallel: 1,
        issue: None,
        sources: None,
        approval: false,
        on_event: None,
        ralphci_logs: false,
        max_iterations: Some(lead.settings.max_attempts),
        max_time: lead
            .settings
            .max_time
            .map(|_| Span::seconds(lead.time_left().as_secs() + 1)),
        ..lead.settings.clone()
    };
    settings.ci.enabled = false;
    settings.git.commit = true;
    settings.git.allow_dirty = true;
    settings.git.until = Until::Green;
    let mut model = Loop::new(lead.driver.clone(), lead.project.clone(), task, settings);
    model.attachment.owner = lead.attachment.owner;
    let git = Git::around(&lead.project).context("the project is not in git")?;
    let branch = branch(&id);
    variants::in_worktree(&model, id, git, branch, vetted_tip(lead)?)
}

/// The tip of the lead's branch, without any commit of its own agent's that the guard has refused.
fn vetted_tip(lead: &Loop) -> Result<CommitId> {
    let tip = lead.work.baseline.vetted.head.as_ref().or(lead.work.head());
    tip.cloned().context("the branch has no commit")
}
