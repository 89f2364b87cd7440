//! `ralph run`: the engine's loop, with a new agent process for each turn.

mod agent;
mod console;

use anyhow::{Context, Result};

use crate::engine::{self, Decision, prompt};
use crate::process::signals;
use crate::state::{Agent, Ending, Outcome};
use crate::store::Record;
use crate::view;
use console::Console;

/// Drives a new or resumed loop to its end.
pub fn drive(mut record: Record, agent: &Agent) -> Result<Ending> {
    signals::watch();
    let console = Console::open();
    console.say(view::start(&record, &[]));
    record.listen({
        let console = console.clone();
        move |entry| console.event(&entry.event)
    });
    if let Err(error) = take_turns(&mut record, agent, &console) {
        record.end(Outcome::Failed.because(format!("{error:#}"))).context(error)?;
    }
    record.reload()?;
    console.say(view::ending(&record));
    console.close();
    Ok(record.ending().cloned().unwrap_or(Outcome::Cancelled.because("it was resumed elsewhere")))
}

fn take_turns(record: &mut Record, agent: &Agent, console: &Console) -> Result<()> {
    let mut decision = engine::advance(record)?;
    while decision == Decision::Continue {
        let prompt = prompt::render(record, prompt::Shape::default())?;
        let turn = agent::take_turn(record, agent, &prompt, console)?;
        decision = engine::after_turn(record, turn)?;
    }
    Ok(())
}
