//! Everything that ralph says to people about a loop, the same in a CLI and in a terminal.

mod event;
mod memory;
mod phase;
mod request;
mod table;
pub mod variants;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::host::Host;
use crate::settings::Push;
use crate::span::Span;
use crate::state::{Entry, Gate, Loop, Outcome, Role, Seat, State, Usage};
use crate::{secrets, text};
pub use event::event;
pub use memory::{history, recurrence};
pub use phase::phase;
pub use request::request_body;
pub use table::table;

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

/// An event as a line of JSON. Where the events of several loops are mixed, `id` says whose it is.
pub fn event_json(entry: &Entry, id: Option<&str>) -> String {
    let mut value = json!(entry);
    id.iter().for_each(|id| value["loop"] = json!(id));
    json(&value)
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
    let goal = match &state.tasks {
        Some(tasks) => format!(
            "the agent has printed {} for each of {}",
            state.settings.tag(),
            text::count(tasks.progress().1 - tasks.progress().0, "open task")
        ),
        None => format!("the agent prints {}", state.settings.tag()),
    };
    let cancel = match &state.seat {
        Seat::Conversation { host, .. } => format!("{}, or `ralph cancel` in a terminal", host.command("cancel")),
        Seat::Terminal(_) => "Ctrl-C, or `ralph cancel` in another terminal".into(),
    };
    let mut lines = vec![
        format!("ralph: {verb} loop {}: {}", state.id, text::one_line(&state.task, 70)),
        format!("It runs until {goal}, {}.", limits(state)),
    ];
    lines.extend(plan(state));
    lines.push(format!("To stop it: {cancel}."));
    lines.extend(state.warnings.iter().chain(warnings).cloned());
    text::printable(&secrets::redact(&lines.join("\n"))).into_owned()
}

fn limits(state: &Loop) -> String {
    let settings = &state.settings;
    let cap = settings.max_iterations.map(|cap| format!("for at most {}", text::count(cap, "iteration")));
    let mut limits = vec![cap.unwrap_or("with no cap on iterations".into())];
    limits.extend(settings.max_time.map(|time| format!("within {time}")));
    limits.extend(settings.max_cost.map(|cost| format!("for up to ${cost:.2}")));
    limits.extend(settings.max_stall.map(|most| format!("unless {most} in a row change nothing")));
    limits.join(", ")
}

/// The commands that the loop will run, and what it will do with git.
fn plan(state: &Loop) -> Vec<String> {
    let settings = &state.settings;
    let (fixers, judges) = crate::gate::in_order(&settings.checks);
    let setup = settings.setup.iter().filter(|_| state.variant.is_some());
    let mut lines: Vec<_> = setup.map(|line| format!("Setup: {line}")).collect();
    lines.extend(fixers.iter().map(|fixer| format!("Fixer: {}", fixer.run)));
    lines.extend(judges.iter().map(|check| format!("Check: {}", check.run)));
    lines.extend(
        settings.ci.commands.iter().filter(|_| state.delivery.is_some()).map(|line| format!("Local CI: {line}")),
    );
    if let Some(delivery) = &state.delivery {
        let push = match (&delivery.remote, settings.git.push) {
            (None, _) => String::new(),
            (Some(_), Push::Never) => ", waits for your own push,".into(),
            (Some(remote), _) => format!(", pushes it to {remote},"),
        };
        let (branch, provider) = (&delivery.branch, settings.ci.provider);
        lines.push(format!("It commits what passes on {branch}{push} and ends only when CI ({provider}) is green."));
        lines.extend(left_out(state));
    }
    lines
}

fn left_out(state: &Loop) -> Option<String> {
    let paths = state.work.ledger.left_out_paths();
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
    let red = state.delivery.as_ref().and_then(|delivery| delivery.red.as_ref());
    match (&state.work.gate, red) {
        (Gate::Failed(setback), _) => Some(setback.summary()),
        (_, Some(red)) => Some(format!("CI on {} is red in {}", text::short_sha(&red.commit.sha), red.jobs())),
        _ => None,
    }
}

/// The one line that an iteration shows.
pub fn turn(state: &Loop) -> String {
    let job = match (state.role, state.tasks.as_ref().and_then(|tasks| tasks.current.as_ref())) {
        (Role::Doctor, _) => ", the CI Doctor's turn".into(),
        (Role::Builder, Some(task)) => format!(": {}", text::one_line(&task.title, 60)),
        (Role::Builder, None) => String::new(),
    };
    let why = if state.failures_in_a_row > 0 {
        Some("again: the last try failed".into())
    } else {
        failure(state).or(state.doubt.map(|_| "the tag in the last reply did not count".into()))
    };
    format!("ralph: iteration {}{job}{}", state.progress(), why.map_or(String::new(), |why| format!(" ({why})")))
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
    lines.extend(failure(state).filter(|it| !reason.contains(it)).map(|failure| format!("Last failure: {failure}")));
    lines.extend(state.work.flags.iter().map(|flag| format!("Review: {flag}")));
    lines.extend(state.faults.flakes.iter().map(|flake| format!("Flaky: {flake}")));
    lines.extend(left_out(state));
    lines.extend(state.variant.as_ref().and_then(variants::whereabouts));
    lines.extend(request_url(state).map(|url| format!("Pull request: {url}")));
    lines.extend(state.request_warnings().cloned());
    if ending.outcome != Outcome::Done {
        let is_spent = state.settings.max_cost.is_some_and(|most| state.spent.of_budget() >= most);
        lines.push(if is_spent {
            format!("To go on: ralph resume {} --max-cost USD, with a higher limit", state.id)
        } else {
            format!("To go on: {} {}", state.seat.command("resume"), state.id)
        });
    }
    lines.join("\n")
}

fn branch(state: &Loop) -> Option<&String> {
    state.delivery.as_ref().map(|delivery| &delivery.branch).or(state.variant.as_ref().map(|variant| &variant.branch))
}

fn request_url(state: &Loop) -> Option<String> {
    Some(text::one_line(&state.delivery.as_ref()?.request.as_ref()?.url, 200))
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
            None => format!("  Now        {}", phase(&state).unwrap_or_default()),
        },
        format!("  Started    {}", ago(state.started)),
        format!("  Last step  {}", ago(state.updated)),
    ];
    lines.extend(
        state.tasks.as_ref().map(|tasks| format!("  Tasks      {}/{}", tasks.progress().0, tasks.progress().1)),
    );
    if state.seat.host().is_none() {
        lines.push(format!("  Spent      {}", usage(&state.spent.usage)));
    }
    lines.extend(failure(&state).or(failed_turn(&state)).map(|failure| format!("  Failure    {failure}")));
    lines.extend(branch(&state).map(|branch| format!("  Branch     {branch}")));
    lines.extend(request_url(&state).map(|url| format!("  Request    {url}")));
    lines.extend(state.work.flags.iter().map(|flag| format!("  Review     {flag}")));
    lines.extend(state.faults.flakes.iter().map(|flake| format!("  Flaky      {flake}")));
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
        "role": state.role,
        "cost": state.spent.usage.cost,
        "tasks": state.tasks.as_ref().map(|tasks| json!({"done": tasks.progress().0, "total": tasks.progress().1})),
        "failure": failure(&state).or(failed_turn(&state)),
        "flags": state.work.flags,
        "flakes": state.faults.flakes,
        "branch": branch(&state),
        "variant": state.variant.as_ref().map(variants::json),
        "pull_request": request_url(&state),
    });
    match state.ending() {
        Some(ending) => json["reason"] = json!(ending.reason),
        None => json["phase"] = json!(phase(&state)),
    }
    json
}

fn failed_turn(state: &Loop) -> Option<String> {
    state.failed_turn.as_ref().map(|failed| format!("in iteration {}, {}", failed.iteration, failed.message))
}

pub fn ago(time: Timestamp) -> String {
    format!("{} ago", Span::seconds(Timestamp::now().duration_since(time).as_secs().try_into().unwrap_or(0)))
}
