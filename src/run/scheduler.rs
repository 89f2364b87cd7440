//! Drives the loops of a run, a few at a time. Each is an ordinary loop, in a git worktree of its own.
//!
//! The engine decides who wins and when the shared budget is spent. The scheduler only gives each loop a place and a
//! thread to run in, and clears up after it.

use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, bail, ensure};

use super::{Agents, worktree};
use crate::config::Reload;
use crate::config::options::Limits;
use crate::engine::{self, Fact};
use crate::store::model::{AgentChoice, AgentSettings, Driver, Ending, Loop, Outcome, Place};
use crate::store::{self, Record, RunRecord};
use crate::sys::process::{self, Owner, signals};
use crate::ui;
use crate::ui::console::{Console, Detail};

/// How many files one loop may have open at once: its locks, its logs and the pipes of its programs.
const FILES_PER_LOOP: u32 = 24;

/// A loop that waits for its turn, and its agents, of which the stored copy leaves out any secret.
pub struct QueuedLoop {
    pub id: String,
    pub agents: AgentChoice,
}

/// Drives new or resumed loops of one run to their ends. Gives the ending that stands for them all.
pub fn drive(queue: Vec<QueuedLoop>, detail: Detail) -> Result<Ending> {
    signals::watch();
    let records = read(&queue)?;
    let first = records.first().context("there is no loop to run")?;
    let run = first.open_run()?;
    let is_alone = records.len() == 1;
    let console = Console::open(detail, is_alone.then(|| first.id.clone()));
    if !is_alone {
        console.say(ui::variants::start(&run, &states(&records)));
    }

    let jobs = jobs_that_fit(run.jobs, &console);
    let waiting = Mutex::new(queue.iter());
    let take_next = || waiting.lock().ok()?.next();
    thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| {
                while let Some(queued) = take_next() {
                    let console = if is_alone {
                        console.clone()
                    } else {
                        console.for_variant(&queued.id)
                    };
                    if let Err(error) = see_through(queued, &console, is_alone) {
                        console.conclude(ui::error(&error));
                    }
                }
            });
        }
    });

    let ending = read(&queue).map(|records| sum_up(&run, &records, &console));
    console.close();
    ending
}

/// As many of the `wanted` loops at a time as the limit on open files has room for.
pub(super) fn jobs_that_fit(wanted: u32, console: &Console) -> u32 {
    let most = process::max_open_files().map_or(u32::MAX, |most| (most / FILES_PER_LOOP).max(1));
    if most < wanted {
        console.say(format!(
            "The limit on open files lets only {most} run at a time, so the rest are queued; `ulimit -n` raises it."
        ));
    }
    wanted.min(most)
}

fn read(queue: &[QueuedLoop]) -> Result<Vec<Record>> {
    queue.iter().map(|queued| store::find(&queued.id)).collect()
}

/// Takes one loop from the end of its wait in the queue to the removal of its worktree.
fn see_through(queued: &QueuedLoop, console: &Console, is_alone: bool) -> Result<()> {
    let mut record = store::find(&queued.id)?;
    let show_news = super::follow(&mut record, console)?;
    // It may have been cancelled while it waited, and even resumed elsewhere.
    let is_elsewhere = record
        .attachment
        .owner
        .is_some_and(|owner| !owner.is_this_process());
    if record.ending().is_some() || is_elsewhere {
        show_news();
        return Ok(());
    }
    let _lock = worktree::lock(&record)?;
    let worked = match set_out(&mut record, &queued.agents) {
        Ok(Some(mut agents)) => {
            if is_alone {
                console.say(ui::start(&record, &agents.introductions()));
            }
            super::work(&mut record, &mut agents, console)
        }
        Ok(None) => Ok(()),
        Err(error) => super::fail(&mut record, Outcome::Blocked, error),
    };
    let closed = worktree::close(&mut record);
    report_loss(&mut record);
    show_news();
    worked.and(closed)
}

/// Gives a loop its worktree and agents. `None` if it is too late for those, and the loop has ended.
fn set_out(record: &mut Record, agents: &AgentChoice) -> Result<Option<Agents>> {
    engine::apply(record, Fact::LeftQueue);
    let limit = engine::limit_reached(record)?.map(|reason| Outcome::Limit.because(reason));
    if let Some(ending) = engine::interruption().or(limit) {
        engine::end(record, ending)?;
        return Ok(None);
    }
    worktree::open(record, &super::setup::run)?;
    Agents::gather(agents, &record.project, record.settings.max_cost).map(Some)
}

/// A loop says nothing after a cancel, so the pull request of one that lost would say that it still runs.
fn report_loss(record: &mut Record) {
    let has_winner = |run: RunRecord| {
        run.loops()
            .iter()
            .any(|other| other.place() == Some(Place::Won))
    };
    if let Some(ending) = record.ending().cloned()
        && ending.outcome == Outcome::Cancelled
        && record.open_run().is_ok_and(has_winner)
    {
        engine::report_ending(record, &ending);
    }
}

fn sum_up(run: &RunRecord, driven: &[Record], console: &Console) -> Ending {
    if let [only] = driven {
        super::sum_up(only, console);
    } else {
        let all = run.loops();
        console.conclude(format!("\n{}", ui::variants::comparison(&states(&all))));
        if let Err(error) = ui::job_summary::append(&Vec::from_iter(&all)) {
            console.conclude(ui::error(&error));
        }
    }
    best_ending(driven)
}

fn best_ending(records: &[Record]) -> Ending {
    use Outcome::{Blocked, Cancelled, Done, Failed, Interrupted, Limit};
    let endings = || records.iter().filter_map(|record| record.ending());
    let best = [Done, Interrupted, Blocked, Limit, Failed, Cancelled]
        .into_iter()
        .find_map(|outcome| endings().find(|ending| ending.outcome == outcome));
    best.cloned().unwrap_or_else(super::resumed_elsewhere)
}

fn states(records: &[Record]) -> Vec<&Loop> {
    records.iter().map(|record| &**record).collect()
}

/// Puts the stopped loops of a run back in the queue. `choose` gives each its agents, from those that it had.
pub fn requeue(
    mut loops: Vec<Record>,
    limits: &Limits,
    reload: impl Fn(&Loop) -> Result<Reload>,
    choose: impl Fn(&AgentChoice, &AgentSettings) -> Result<AgentChoice>,
) -> Result<Vec<QueuedLoop>> {
    if loops.len() > 1 {
        if let Some(live) = loops.iter().find(|record| record.is_live()) {
            bail!(
                "run {} is still going; cancel it first, or resume one of its loops by its id",
                live.run_id()
            );
        }
        if let Some(winner) = loops
            .iter()
            .find(|record| record.place() == Some(Place::Won))
        {
            let id = winner.id.clone();
            let others_go_on = !winner.open_run()?.stops_at_first_win();
            loops.retain(|record| !record.is_done() && (others_go_on || record.id == id));
            ensure!(
                !loops.is_empty(),
                "loop {id} has won; to go on with another variant all the same, give its id"
            );
        }
    }
    let requeue_one = |mut record: Record| {
        engine::require_resumable(&record)?;
        // The ralph that ran it may still be saving its work.
        let _lock = worktree::lock(&record)?;
        record.reload()?;
        let Driver::Terminal(before) = &record.driver else {
            bail!("loop {} has no agent of its own", record.id)
        };
        let reload = reload(&record)?;
        let mut settings = record.settings.clone();
        reload.apply(&mut settings);
        let agents = choose(before, &settings.agent)?;
        Agents::gather(
            &agents,
            record.home(),
            limits.max_cost.or(settings.max_cost),
        )?;
        let driver = Driver::Terminal(agents.without_secrets());
        engine::resume_revised(
            &mut record,
            driver,
            Owner::this_process(),
            reload.task.clone(),
            |settings| {
                reload.apply(settings);
                limits.apply(settings)
            },
        )?;
        Ok(QueuedLoop {
            id: record.id.clone(),
            agents,
        })
    };
    loops.into_iter().map(requeue_one).collect()
}
