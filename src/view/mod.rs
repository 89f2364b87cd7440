//! Everything that ralph says to people about a loop, the same in a CLI and in a terminal.

mod event;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::host::Host;
use crate::span::Span;
use crate::state::{Loop, Outcome, Seat, State};
use crate::{secrets, text};
pub use event::event;

pub fn error(error: &anyhow::Error) -> String {
    format!("ralph: {}", text::printable(&secrets::redact(&format!("{error:#}"))))
}

/// JSON in printable ASCII, which no terminal or code page can misread. Gemini corrupts long replies in raw UTF-8.
pub fn json(value: &Value) -> String {
    let mut ascii = String::new();
    for c in value.to_string().chars() {
        if c <= '~' {
            ascii.push(c);
        } else {
            ascii.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    ascii
}

pub fn help(host: Host) -> String {
    let mut help = include_str!("help.txt").trim_end().to_owned();
    for verb in ["cancel", "status", "resume", "help"] {
        help = help.replace(&format!("/ralph:{verb}"), &host.command(verb));
    }
    help.replace("/ralph", host.start_command())
}

/// What will happen, and how to stop it.
pub fn start(state: &Loop, warnings: &[String]) -> String {
    let verb = if state.finished == 0 { "started" } else { "resumed" };
    let cap = match state.settings.max_iterations {
        Some(cap) => format!("for at most {}", text::count(cap, "iteration")),
        None => "with no cap on iterations".into(),
    };
    let cancel = match &state.seat {
        Seat::Conversation { host, .. } => format!("{}, or `ralph cancel` in a terminal", host.command("cancel")),
        Seat::Terminal(_) => "Ctrl-C, or `ralph cancel` in another terminal".into(),
    };
    let mut lines = vec![
        format!("ralph: {verb} loop {}: {}", state.id, text::one_line(&state.task, 70)),
        format!("It runs until the agent prints {}, {cap}.", state.settings.tag()),
        format!("To stop it: {cancel}."),
    ];
    lines.extend_from_slice(warnings);
    lines.join("\n")
}

/// The one line that an iteration shows.
pub fn turn(state: &Loop) -> String {
    let why = if state.failures_in_a_row > 0 {
        " (again: the last try failed)"
    } else if state.doubt.is_some() {
        " (the tag in the last reply did not count)"
    } else {
        ""
    };
    format!("ralph: iteration {}{why}", state.progress())
}

/// Why a loop ended, and what can be done about it.
pub fn ending(state: &Loop) -> String {
    let Some(ending) = state.ending() else { return summary(state) };
    let verdict = match ending.outcome {
        Outcome::Limit => "stopped at its limit",
        outcome => outcome.name(),
    };
    let (iterations, reason) = (text::count(state.finished, "iteration"), ending.reason.trim_end_matches('.'));
    let mut lines = vec![format!("ralph: {verdict} after {iterations}: {reason}.")];
    if ending.outcome != Outcome::Done {
        lines.push(format!("To go on: {} {}", state.seat.command("resume"), state.id));
    }
    lines.join("\n")
}

/// A loop in one line.
pub fn summary(state: &Loop) -> String {
    let (name, task) = (state.as_seen().state.name(), text::one_line(&state.task, 50));
    format!("{}  {name:<11}  {:<8}  iteration {}  {task}", state.id, state.seat.name(), state.progress())
}

/// A loop in full.
pub fn status(state: &Loop) -> String {
    let state = state.as_seen();
    let place = state.seat.host().map_or("ralph run".into(), |host| host.to_string());
    let mut lines = vec![
        format!("Loop {} is {}, in {place}", state.id, state.state.name().replace("limit", "at its limit")),
        format!("  Task       {}", text::one_line(&state.task, 100)),
        format!("  Iteration  {}", state.progress()),
        match state.ending() {
            Some(ending) => format!("  Reason     {}", ending.reason),
            None => format!("  Now        {}", phase(&state.state).unwrap_or_default()),
        },
        format!("  Started    {}", ago(state.started)),
        format!("  Last step  {}", ago(state.updated)),
    ];
    if state.state == State::Turn && state.seat.host() == Some(Host::Gemini) {
        lines.push("  If Gemini is idle, Esc or its loop detection ended the turn; /ralph:resume goes on.".into());
    }
    lines.join("\n")
}

pub fn status_json(state: &Loop) -> Value {
    let state = state.as_seen();
    let mut json = json!({
        "id": state.id,
        "host": state.seat.name(),
        "task": state.task,
        "iteration": state.iteration,
        "max_iterations": state.settings.max_iterations,
        "state": state.state.name(),
        "started": state.started,
        "updated": state.updated,
    });
    match state.ending() {
        Some(ending) => json["reason"] = json!(ending.reason),
        None => json["phase"] = json!(phase(&state.state)),
    }
    json
}

fn phase(state: &State) -> Option<String> {
    match state {
        State::Turn => Some("the agent's turn".into()),
        State::Working(activity) => Some(activity.clone()),
        State::Waiting(until) => Some(format!("waiting for {until}")),
        State::Ended(_) => None,
    }
}

fn ago(time: Timestamp) -> String {
    format!("{} ago", Span::seconds(Timestamp::now().duration_since(time).as_secs().try_into().unwrap_or(0)))
}
