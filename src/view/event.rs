//! Each event of the log, as one line.

use crate::state::{Doubt, Event};
use crate::text;

pub fn event(event: &Event) -> String {
    match event {
        Event::Started { seat, task } => format!("started in {}: {}", seat.name(), text::one_line(task, 100)),
        Event::Resumed { seat } => format!("resumed in {}", seat.name()),
        Event::TurnStarted { iteration, cap } => {
            format!("iteration {iteration}{}", cap.map_or(String::new(), |cap| format!(" of {cap}")))
        }
        Event::TurnEnded { claimed: true, .. } => "the agent says that it has finished".into(),
        Event::TurnEnded { doubt: Some(doubt), .. } => format!("the tag did not count: {}", why(*doubt)),
        Event::TurnEnded { .. } => "the turn ended with no promise".into(),
        Event::TurnFailed { message, .. } => format!("the turn failed: {message}"),
        Event::Waiting { until } => format!("waiting for {until}"),
        Event::Steered { note } => format!("you added: {}", text::one_line(note, 200)),
        Event::Ended(ending) => format!("{}: {}", ending.outcome.name(), ending.reason),
    }
}

fn why(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::InSentence => "it was part of a sentence",
        Doubt::Quoted => "it was quoted",
        Doubt::NotLast => "more text came after it",
        Doubt::Misspelt => "it was not the one asked for",
    }
}
