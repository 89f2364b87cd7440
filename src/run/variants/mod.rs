//! Runs one task several times side by side. Each variant is an ordinary loop, in a git worktree of its own.
//!
//! The engine decides who wins and when the shared budget is spent. This module only gives each loop a place and a
//! thread to run in, and clears up after it.

mod plan;
mod worktree;

use std::ops::ControlFlow;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
pub use plan::Breadth;
pub use worktree::sweep;

use crate::config::options::Limits;
use crate::run::Agents;
use crate::store::model::{AgentChoice, AgentSettings, Driver, Ending, Loop, Outcome, Place};
use crate::store::{Record, Superseded};
use crate::sys::process::{Owner, signals};
use crate::ui::console::{Console, Detail};
use crate::{engine, run, store, ui};

/// A queued loop and its agent, of which the stored copy leaves out any secret.
pub struct Entrant {
    id: String,
    agent: AgentChoice,
}

/// Drives new or resumed variants of one run to their ends. Gives the ending that stands for them all.
pub fn drive(entrants: Vec<Entrant>, detail: Detail) -> Result<Ending> {
    signals::watch();
    let read = || {
        entrants
            .iter()
            .map(|entrant| store::find(&entrant.id))
            .collect::<Result<Vec<_>>>()
    };
    let records = read()?;
    let first = records.first().context("there is no variant to run")?;
    let is_alone = records.len() == 1;
    let console = Console::open(detail, is_alone.then(|| first.id.clone()));
    if !is_alone {
        console.say(ui::variants::start(&states(&records)));
    }

    let queue = Mutex::new(entrants.iter());
    let next = || queue.lock().ok()?.next();
    thread::scope(|scope| {
        for _ in 0..first.variant.as_ref().map_or(1, |variant| variant.jobs) {
            scope.spawn(|| {
                while let Some(entrant) = next() {
                    let console = if is_alone {
                        console.clone()
                    } else {
                        console.for_variant(&entrant.id)
                    };
                    if let Err(error) = see_through(entrant, &console, is_alone) {
                        console.conclude(ui::error(&error));
                    }
                }
            });
        }
    });

    let ending = read().map(|records| sum_up(records, &console));
    console.close();
    ending
}

/// One variant, from the end of its wait in the queue to the removal of its worktree.
fn see_through(entrant: &Entrant, console: &Console, is_alone: bool) -> Result<()> {
    let mut record = store::find(&entrant.id)?;
    let show_news = run::follow(&mut record, console)?;
    // It may have been cancelled while it waited, and even resumed elsewhere.
    if record.ending().is_some() || record.owner.is_some_and(|owner| !owner.is_this_process()) {
        show_news();
        return Ok(());
    }
    let _lock = worktree::hold(&record)?;
    let worked = match set_out(&mut record, &entrant.agent) {
        Ok(Continue(mut crew)) => {
            if is_alone {
                console.say(ui::start(&record, &crew.introductions()));
            }
            run::work(&mut record, &mut crew, console)
        }
        Ok(Break(ending)) => record.end(ending).map(drop),
        Err(error) if error.is::<Superseded>() => Ok(()),
        Err(error) => record
            .end(engine::interruption().unwrap_or(Outcome::Blocked.because(format!("{error:#}"))))
            .map(drop),
    };
    let closed = worktree::close(&mut record);
    // A loop says nothing after a cancel, so the pull request of one that lost would say that it still runs.
    if let Some(ending) = record
        .ending()
        .filter(|ending| ending.outcome == Outcome::Cancelled)
        .cloned()
        && record
            .rivals()
            .iter()
            .any(|rival| rival.place() == Some(Place::Won))
    {
        engine::report_ending(&mut record, &ending);
    }
    show_news();
    worked.and(closed)
}

/// Gives the variant its worktree and agent, or else the reason why it is too late for those.
fn set_out(record: &mut Record, agent: &AgentChoice) -> Result<ControlFlow<Ending, Agents>> {
    let waited = record.elapsed(Timestamp::now()) - record.spent.earlier;
    record
        .variant
        .iter_mut()
        .for_each(|variant| variant.queued += waited);
    let limit = engine::limit_reached(record)?.map(|reason| Outcome::Limit.because(reason));
    if let Some(ending) = engine::interruption().or(limit) {
        return Ok(Break(ending));
    }
    worktree::open(record)?;
    Agents::gather(agent, &record.project, record.settings.max_cost).map(Continue)
}

fn sum_up(mut records: Vec<Record>, console: &Console) -> Ending {
    let ending = best_ending(&records);
    if let [only] = records.as_slice() {
        run::sum_up(only, console);
        return ending;
    }
    let group = records.remove(0).into_group();
    console.conclude(format!("\n{}", ui::variants::comparison(&states(&group))));
    if let Err(error) = ui::job_summary::append(&states(&group)) {
        console.conclude(ui::error(&error));
    }
    ending
}

fn best_ending(records: &[Record]) -> Ending {
    use Outcome::{Blocked, Cancelled, Done, Failed, Interrupted, Limit};
    let endings = || records.iter().filter_map(|record| record.ending());
    let best = [Done, Interrupted, Blocked, Limit, Failed, Cancelled]
        .into_iter()
        .find_map(|outcome| endings().find(|ending| ending.outcome == outcome));
    best.cloned()
        .unwrap_or(Cancelled.because("it was resumed elsewhere"))
}

fn states(records: &[Record]) -> Vec<&Loop> {
    records.iter().map(|record| &**record).collect()
}

/// Puts the stopped variants of a run back in the queue. `agent` gives each its agent, from the one it had.
pub fn resume(
    mut run: Vec<Record>,
    limits: &Limits,
    agent: impl Fn(&AgentChoice, &AgentSettings) -> Result<AgentChoice>,
) -> Result<Vec<Entrant>> {
    if run.len() > 1 {
        if let Some(live) = run.iter().find(|record| record.is_live()) {
            bail!(
                "run {} is still going; cancel it first, or resume one of its loops by its id",
                live.run()
            );
        }

        if let Some(winner) = run.iter().find(|record| record.place() == Some(Place::Won)) {
            let (id, all) = (
                winner.id.clone(),
                winner.variant.as_ref().is_some_and(|variant| variant.all),
            );
            run.retain(|record| !record.is_done() && (all || record.id == id));
            ensure!(
                !run.is_empty(),
                "loop {id} has won; to go on with another variant all the same, give its id"
            );
        }
    }
    let requeue = |mut record: Record| {
        engine::require_resumable(&record)?;
        // The ralph that ran it may still be saving its work.
        let _lock = worktree::hold(&record)?;
        record.reload()?;
        record.spent.by_rivals = record.rivals_cost();
        let Driver::Terminal(before) = &record.seat else {
            bail!("loop {} has no agent of its own", record.id)
        };
        let agent = agent(before, &record.settings.agent)?;
        Agents::gather(
            &agent,
            record.home(),
            limits.max_cost.or(record.settings.max_cost),
        )?;
        engine::resume(
            &mut record,
            Driver::Terminal(agent.without_secrets()),
            Owner::this_process(),
            |it| limits.apply(it),
        )?;
        record.state = plan::queued();
        record.save()?;
        Ok(Entrant {
            id: record.id.clone(),
            agent,
        })
    };
    run.into_iter().map(requeue).collect()
}
