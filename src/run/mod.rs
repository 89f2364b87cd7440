//! `ralph run`: the engine's loop, with a new agent process for each turn, and what people see of it.

mod agents;
mod awake;
mod plan;
pub mod variants;

use std::cell::RefCell;
use std::rc::Rc;

pub use agents::Agents;
use anyhow::Result;
pub use awake::Awake;
pub use plan::Planner;

use crate::engine::{Decision, prompt};
use crate::store::model::{Ending, Outcome};
use crate::store::{Record, Superseded};
use crate::sys::process::signals;
use crate::ui::console::{Console, Detail};
use crate::ui::job_summary;
use crate::{engine, ui};

/// Drives a new or resumed loop to its end.
pub fn drive(mut record: Record, mut crew: Agents, detail: Detail) -> Result<Ending> {
    signals::watch();
    let console = Console::open(detail, Some(record.id.clone()));
    console.say(ui::start(&record, &crew.introductions()));
    let ended = follow(&mut record, &console).and_then(|show_news| {
        work(&mut record, &mut crew, &console)?;
        show_news();
        sum_up(&record, &console);
        Ok(())
    });
    console.close();
    ended.map(|()| {
        record
            .ending()
            .cloned()
            .unwrap_or(Outcome::Cancelled.because("it was resumed elsewhere"))
    })
}

/// Shows the loop's events whenever it is saved, and when the function that this gives is called.
pub fn follow(record: &mut Record, console: &Console) -> Result<impl Fn() + use<>> {
    // Events are read back from the log, which also has those of other processes: a note, a cancel.
    let (feed, console) = (Rc::new(RefCell::new(record.feed()?)), console.clone());
    let show_news = move || {
        feed.borrow_mut()
            .by_ref()
            .for_each(|entry| console.event(&entry))
    };
    record.listen({
        let show_news = show_news.clone();
        move |_| show_news()
    });
    Ok(show_news)
}

/// Takes turns until the loop has ended, or is another process's.
pub fn work(record: &mut Record, crew: &mut Agents, console: &Console) -> Result<()> {
    if let Err(error) = take_turns(record, crew, console)
        && !error.is::<Superseded>()
    {
        record
            .end(Outcome::Failed.because(format!("{error:#}")))
            .map_err(|later| later.context(error))?;
    }
    record.settle()
}

pub fn sum_up(record: &Record, console: &Console) {
    if console.is_for_people() && record.finished > 0 {
        console.say(format!("\n{}\n", ui::table(record.events_as_seen())));
    }
    console.conclude(ui::ending(record));
    if let Err(error) = job_summary::append(&[record]) {
        console.conclude(ui::error(&error));
    }
}

fn take_turns(record: &mut Record, crew: &mut Agents, console: &Console) -> Result<()> {
    let mut decision = engine::advance(record)?;
    while decision == Decision::Continue {
        let prompt = prompt::render(record, prompt::Shape::default())?;
        let turn = crew.take_turn(record, &prompt, console)?;
        decision = engine::after_turn(record, turn)?;
    }
    Ok(())
}
