//! `ralph run`: the engine's loop with a new agent process for each turn, alone or as one of a run of loops.

mod agents;
mod awake;
pub mod crew;
mod plan;
pub mod scheduler;
mod setup;
pub mod variants;
mod worktree;

use std::cell::RefCell;
use std::rc::Rc;

pub use agents::Agents;
use anyhow::Result;
pub use awake::Awake;
pub use plan::Planner;
pub use worktree::sweep;

use crate::engine::{self, Decision, Gate, prompt};
use crate::store::Record;
use crate::store::model::{Ending, Outcome};
use crate::sys::process::signals;
use crate::ui::console::{Console, Detail};
use crate::ui::{self, job_summary};

/// Drives a new or resumed loop to its end, in the user's own folder.
pub fn drive(mut record: Record, mut agents: Agents, detail: Detail) -> Result<Ending> {
    signals::watch();
    let console = Console::open(detail, Some(record.id.clone()));
    console.say(ui::start(&record, &agents.introductions()));
    let ended = follow(&mut record, &console).and_then(|show_news| {
        work(&mut record, &mut agents, &console)?;
        show_news();
        sum_up(&record, &console);
        Ok(())
    });
    console.close();
    ended?;
    Ok(record.ending().cloned().unwrap_or_else(resumed_elsewhere))
}

/// The ending, for this process, of a loop that another has taken over.
fn resumed_elsewhere() -> Ending {
    Outcome::Cancelled.because("it was resumed elsewhere")
}

/// Shows the loop's events whenever it is saved, and when the function that this gives is called.
fn follow(record: &mut Record, console: &Console) -> Result<impl Fn() + use<>> {
    // Events are read back from the log, which also has those of other processes: a note, a cancel.
    let feed = Rc::new(RefCell::new(record.feed()?));
    let console = console.clone();
    let show_news = move || {
        feed.borrow_mut()
            .by_ref()
            .for_each(|entry| console.event(&entry))
    };
    record.listen(show_news.clone());
    Ok(show_news)
}

/// Takes turns until the loop has ended, or is another process's.
fn work(record: &mut Record, agents: &mut Agents, console: &Console) -> Result<()> {
    let worked = if record.leads() {
        crew::take_turns(record, agents, console)
    } else {
        take_turns(record, agents, console, &mut engine::no_gate)
    };
    if let Err(error) = worked {
        fail(record, Outcome::Failed, error)?;
    }
    record.catch_up()
}

/// Ends a loop on an error, unless another process has taken it over.
fn fail(record: &mut Record, outcome: Outcome, error: anyhow::Error) -> Result<()> {
    if record.is_superseded() && record.folder().is_dir() {
        return Ok(());
    }
    let ending = engine::interruption().unwrap_or(outcome.because(format!("{error:#}")));
    engine::end(record, ending).map_err(|later| later.context(error))?;
    Ok(())
}

fn take_turns(
    record: &mut Record,
    agents: &mut Agents,
    console: &Console,
    gate: Gate,
) -> Result<()> {
    let mut decision = engine::advance_through(record, gate)?;
    while decision == Decision::Continue {
        let prompt = prompt::render(record, prompt::Shape::default())?;
        let turn = agents.take_turn(record, &prompt, console)?;
        decision = engine::after_turn_through(record, turn, gate)?;
    }
    Ok(())
}

fn sum_up(record: &Record, console: &Console) {
    if console.is_for_people() && record.turns.finished > record.crew.counted.turns {
        console.say(format!("\n{}\n", ui::table(record.events_as_seen())));
    }
    console.conclude(if console.is_for_people() {
        ui::ending(record)
    } else {
        ui::quiet_ending(record)
    });
    if let Err(error) = job_summary::append(&[record]) {
        console.conclude(ui::error(&error));
    }
}
