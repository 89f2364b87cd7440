//! `ralph run`: the engine's loop, with a new agent process for each turn, and what people see of it.

mod awake;
mod call;
mod console;
mod crew;
mod launch;
mod output;
mod panel;
mod plan;
mod watch;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use serde_json::{Value, json};

use crate::engine::{self, Decision, prompt};
use crate::process::signals;
use crate::state::{Ending, Outcome};
use crate::store::{Record, Superseded};
use crate::view;
use awake::Awake;
use console::Console;
pub use console::Detail;
pub use crew::Crew;
use output::Activity;
pub use plan::Planner;
pub use watch::watch;

/// Drives a new or resumed loop to its end.
pub fn drive(mut record: Record, mut crew: Crew, detail: Detail) -> Result<Ending> {
    signals::watch();
    let _awake = Awake::keep();
    // Events are read back from the log, which also has those of other processes: a note, a cancel.
    let feed = Rc::new(RefCell::new(record.feed()?));
    let console = Console::open(detail, Some(record.id.clone()));
    let show_news = {
        let console = console.clone();
        move || feed.borrow_mut().by_ref().for_each(|entry| console.event(&entry))
    };
    console.say(view::start(&record, &crew.introductions()));
    record.listen({
        let show_news = show_news.clone();
        move |_| show_news()
    });
    let ended = match take_turns(&mut record, &mut crew, &console) {
        Err(error) if !error.is::<Superseded>() => {
            record.end(Outcome::Failed.because(format!("{error:#}"))).map(drop).map_err(|later| later.context(error))
        }
        _ => Ok(()),
    };
    let ended = ended.and_then(|()| record.settle());
    if ended.is_ok() {
        show_news();
        if matches!(detail, Detail::Normal | Detail::Verbose) && record.finished > 0 {
            console.say(format!("\n{}\n", view::table(record.events())));
        }
        console.conclude(view::ending(&record));
    }
    console.close();
    ended.map(|()| record.ending().cloned().unwrap_or(Outcome::Cancelled.because("it was resumed elsewhere")))
}

fn take_turns(record: &mut Record, crew: &mut Crew, console: &Console) -> Result<()> {
    let mut decision = engine::advance(record)?;
    while decision == Decision::Continue {
        let prompt = prompt::render(record, prompt::Shape::default())?;
        let turn = crew.take_turn(record, &prompt, console)?;
        decision = engine::after_turn(record, turn)?;
    }
    Ok(())
}

/// A loop in full, with the last that its agent printed.
pub fn status(record: &Record) -> String {
    let activity = last_activity(record).map(|(line, at)| format!("\n  Activity   {}: {line}", view::ago(at)));
    view::status(record) + &activity.unwrap_or_default()
}

pub fn status_json(record: &Record) -> Value {
    let mut status = view::status_json(record);
    status["activity"] = json!(last_activity(record).map(|(line, at)| json!({"text": line, "at": at})));
    status
}

fn last_activity(record: &Record) -> Option<(String, jiff::Timestamp)> {
    let read = |iteration| Activity::read(&record.output_path(iteration));
    let mut activity = read(record.iteration).or_else(|| read(record.finished))?;
    Some((activity.lines.pop()?, activity.at))
}
