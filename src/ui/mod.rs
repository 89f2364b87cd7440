//! Everything that ralph says to people about a loop, the same in a CLI and in a terminal.

pub mod activity;
pub mod console;
mod event;
pub mod feedback;
pub mod history;
pub mod job_summary;
mod memory;
pub mod notices;
pub mod outlets;
mod panel;
mod phase;
mod pull_request;
pub mod ralphci;
pub mod reasons;
pub mod report;
mod start;
mod status;
mod table;
pub mod variants;
pub mod watch;

pub use event::event;
use jiff::Timestamp;
pub use memory::{history, recurrence};
pub use phase::phase;
pub use pull_request::request_body;
use serde_json::{Value, json};
pub use start::start;
pub use status::{status, status_json, summary};
pub use table::table;

use crate::store::model::{Entry, Host, Loop, Outcome, Role, Usage};
use crate::sys::span::Span;
use crate::sys::{secrets, text};

pub fn error(error: &anyhow::Error) -> String {
    format!("ralph: {}", secrets::shown(&format!("{error:#}")))
}

/// JSON in printable ASCII, which no terminal or code page can misread. Gemini corrupts long replies in raw UTF-8.
pub fn json(value: &Value) -> String {
    let mut ascii = String::new();
    for c in value.to_string().chars() {
        if c <= '~' {
            ascii.push(c);
        } else {
            ascii.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    ascii
}

/// An event as a line of JSON. Where the events of several loops are mixed, `id` says whose it is.
pub fn event_json(entry: &Entry, id: Option<&str>) -> String {
    let mut value = json!(entry);
    id.iter().for_each(|id| value["loop"] = json!(id));
    json(&value)
}

pub fn help(host: &Host) -> String {
    let mut help = include_str!("help.txt").trim_end().to_owned();
    for verb in ["cancel", "status", "resume", "help"] {
        help = help.replace(&format!("/ralph:{verb}"), &host.command(verb));
    }
    help.replace("/ralph", host.start_command())
}

fn left_out(state: &Loop) -> Option<String> {
    let paths = state.work.baseline.left_out_paths();
    (state.delivery.is_some() && !paths.is_empty())
        .then(|| format!("Untracked and left out: {}", text::listing(&paths)))
}

pub fn role(role: Role) -> &'static str {
    match role {
        Role::Builder => "Build Agent",
        Role::Doctor => "CI Doctor",
    }
}

pub fn cost(cost: Option<f64>) -> String {
    cost.map_or("cost unknown".into(), |cost| format!("${cost:.2}"))
}

pub fn usage(usage: &Usage) -> String {
    let cost = cost(usage.cost);
    match (usage.input_tokens, usage.output_tokens) {
        (0, 0) => cost,
        (input, output) => format!("{input} tokens in, {output} out, {cost}"),
    }
}

/// What keeps the work from being accepted just now.
fn failure(state: &Loop) -> Option<String> {
    state.feedback().map(feedback::summary)
}

/// The one line that an iteration shows.
pub fn turn(state: &Loop) -> String {
    let job = match (state.turns.role, state.current_task()) {
        (Role::Doctor, _) => ", the CI Doctor's turn".into(),
        (Role::Builder, Some(task)) => format!(": {}", text::one_line(&task.title, 60)),
        (Role::Builder, None) => String::new(),
    };
    let why = if state.turns.failures_in_a_row > 0 {
        Some("again: the last try failed".into())
    } else {
        failure(state).or(state
            .turns
            .doubt()
            .map(|_| "the tag in the last reply did not count".into()))
    };
    format!(
        "ralph: iteration {}{job}{}",
        state.progress(),
        why.map_or(String::new(), |why| format!(" ({why})"))
    )
}

/// Why a loop ended, and what can be done about it.
pub fn ending(state: &Loop) -> String {
    let Some(ending) = state.ending() else {
        return summary(state);
    };
    let verdict = match ending.outcome {
        Outcome::Limit => "stopped",
        outcome => outcome.name(),
    };
    let (iterations, reason) = (
        text::count(state.turns.finished, "iteration"),
        ending.reason.trim_end_matches('.'),
    );
    let mut lines = vec![format!("ralph: {verdict} after {iterations}: {reason}.")];
    lines.extend(
        failure(state)
            .filter(|it| !reason.contains(it))
            .map(|failure| format!("Last failure: {failure}")),
    );
    lines.extend(
        feedback::flags(state)
            .iter()
            .map(|flag| format!("Review: {flag}")),
    );
    lines.extend(
        state
            .failures
            .flakes
            .iter()
            .map(|flake| format!("Flaky: {flake}")),
    );
    lines.extend(left_out(state));
    lines.extend(state.worktree.as_ref().and_then(variants::whereabouts));
    lines.extend(request_url(state).map(|url| format!("Pull request: {url}")));
    lines.extend(
        state
            .delivery
            .as_ref()
            .and_then(|delivery| delivery.pull_request_trouble.clone()),
    );
    if ending.outcome != Outcome::Done {
        let is_spent = state
            .settings
            .max_cost
            .is_some_and(|most| state.spent.of_budget() >= most);
        lines.push(if is_spent {
            format!(
                "To go on: ralph resume {} --max-cost USD, with a higher limit",
                state.id
            )
        } else {
            format!("To go on: {} {}", state.driver.command("resume"), state.id)
        });
    }
    lines.join("\n")
}

fn request_url(state: &Loop) -> Option<String> {
    Some(text::one_line(&state.pull_request()?.url, 200))
}

pub fn ago(time: Timestamp) -> String {
    format!(
        "{} ago",
        Span::seconds(
            Timestamp::now()
                .duration_since(time)
                .as_secs()
                .try_into()
                .unwrap_or(0)
        )
    )
}
