//! `ralph run --parallel`: a lead gives the ready tasks of its list to members, and lands what they have proved.
//!
//! The lead is an ordinary loop in the user's folder, which alone ticks, pushes and reads CI. Each member is an
//! ordinary loop too, on a thread of its own and in a worktree. All that must outlast a crash is in their records and
//! in git, so the queues here are built anew on a resume.

mod budget;
mod lead;
mod member;
mod stage;

use std::collections::VecDeque;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};

use self::budget::Budget;
use self::lead::Lead;
use self::member::Order;
use super::setup::SharedSetup;
use super::{Agents, scheduler, worktree};
use crate::engine::{self, Upcoming};
use crate::store::model::{AgentChoice, Ending, Loop};
use crate::store::{self, Record};
use crate::sys::process::{self, signals};
use crate::tasks::TaskList;
use crate::ui::console::Console;
use crate::workspace::git::Git;

/// What the threads of a crew have in common.
struct Shared {
    budget: Budget,
    setup: SharedSetup,
    agents: AgentChoice,
    console: Console,
    orders: Mutex<Orders>,
    has_news: Condvar,
}

/// The tasks that wait for a free thread.
#[derive(Default)]
struct Orders {
    waiting: VecDeque<Order>,
    /// How the members are to end, once the lead has.
    ending: Option<Ending>,
}

impl Shared {
    fn orders(&self) -> MutexGuard<'_, Orders> {
        self.orders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change_orders(&self, change: impl FnOnce(&mut Orders)) {
        change(&mut self.orders());
        self.has_news.notify_all();
    }

    /// Waits for the next order. `None` once the lead has ended.
    fn next_order(&self) -> Option<Order> {
        let is_idle = |orders: &mut Orders| orders.waiting.is_empty() && orders.ending.is_none();
        let mut orders = self.has_news.wait_while(self.orders(), is_idle).ok()?;
        match orders.ending {
            Some(_) => None,
            None => orders.waiting.pop_front(),
        }
    }
}

/// Refuses a list that members could not have a copy of.
pub fn require_shareable_list(state: &Loop) -> Result<()> {
    let Some(list) = state.settings.tasks.as_ref().filter(|_| state.leads()) else {
        return Ok(());
    };
    let git = Git::around(&state.project)
        .context("--parallel needs a git repository; run `git init`, and commit")?;
    require_list_in(git, list)
}

pub(super) fn require_list_in(git: Git, list: &Path) -> Result<()> {
    ensure!(
        TaskList::read(list)?.is_only_files(),
        "the ticks of {} go to a database, so they cannot be thrown away with a worktree; run one loop, in the project's own folder",
        list.display()
    );
    ensure!(
        list.starts_with(git.top) && !git.ignores(list),
        "each worktree needs its own copy of {}; put it in the repository, where git does not ignore it",
        list.display()
    );
    Ok(())
}

/// Takes the lead to its end, and its members with it.
pub(super) fn take_turns(
    record: &mut Record,
    agents: &mut Agents,
    console: &Console,
) -> Result<()> {
    // The ralph that led before may still be saving its members' work.
    let _lock = worktree::lock(record)?;
    clear_away(record)?;
    let earlier = record.members();
    let shared = Shared {
        budget: Budget::new(record, &earlier),
        setup: SharedSetup::new(store::worktree_folder(&record.id)?.join("setup")),
        agents: agents.choice.clone(),
        console: console.clone(),
        orders: Mutex::default(),
        has_news: Condvar::new(),
    };
    let threads = scheduler::jobs_that_fit(record.settings.parallel, console) as usize;
    let (reports, inbox) = mpsc::channel();
    let mut lead = Lead::new(record, &shared, earlier, inbox, threads)?;
    let worked = thread::scope(|scope| {
        for _ in 0..threads.min(record.tasks.total()) {
            let (shared, reports) = (&shared, reports.clone());
            scope.spawn(move || member::serve(shared, &reports));
        }
        let gate = &mut |record: &mut Record, step: Upcoming| lead.before(record, step);
        let worked = catching_panics(|| super::take_turns(record, agents, console, gate));
        lead.dismiss(record);
        worked
    });
    let _shield = signals::shield();
    let tidied = lead.tidy_up(record).and(clear_away(record));
    worked.and(tidied)
}

/// The other threads would wait for ever for one that has panicked.
fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("a thread of ralph's has crashed")))
}

/// Removes the lead's stage and its copy of what `setup` made. The caller holds the lead's worktree lock.
fn clear_away(lead: &Record) -> Result<()> {
    let folder = store::worktree_folder(&lead.id)?;
    if !folder.exists() {
        return Ok(());
    }
    if let Some(git) = Git::around(&lead.project) {
        git.remove_worktree(&store::worktree_path(&lead.id)?)?;
    }
    fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))
}

/// Clears up after a lead whose ralph was killed. Its members are closed like any loop with a worktree.
pub(super) fn close_abandoned(mut lead: Record) -> Result<()> {
    let Some(_lock) = lead.try_lock_worktree()? else {
        return Ok(());
    };
    lead.reload()?;
    if lead.is_live() {
        return Ok(());
    }
    process::end_marked(&lead.id);
    // What the members spent since the lead's last save would otherwise be missing from its status.
    let members = Budget::new(&lead, &lead.members()).tally();
    if let Some(ending) = lead.abandonment() {
        engine::end(&mut lead, ending)?;
    }
    engine::amend(&mut lead, || {
        engine::Fact::Crew(engine::CrewFact::Counted(members))
    })?;
    clear_away(&lead)
}
