//! The timeline and the plots, as sizes in percent.

use std::time::Duration;

use serde_json::{Value, json};

use super::dollars;
use crate::store::Record;
use crate::store::model::{Role, time_between};
use crate::sys::span::Span;
use crate::sys::text;
use crate::ui;
use crate::ui::history::{History, Iteration, TimeUse};

pub fn length(history: &History) -> Duration {
    history.iterations.iter().map(Iteration::took).sum()
}

/// The end of an axis that holds `time`, such that it and its half are round.
pub fn scale(time: Duration) -> Duration {
    let step = match time.as_secs() {
        0 => 100,
        1..600 => 2000,
        _ => 120_000,
    };
    Duration::from_millis(
        u64::try_from(time.as_millis())
            .unwrap_or_default()
            .max(1)
            .next_multiple_of(step),
    )
}

/// One block for each stretch of time. All timelines of a page share the scale of the `longest`.
pub fn timeline(history: &History, longest: Duration) -> Value {
    let blocks = |iteration: &Iteration| parts(iteration, longest.as_secs_f64());
    history.iterations.iter().flat_map(blocks).collect()
}

/// A timeline for each loop of a run of parallel tasks, by the clock, so that it shows what ran side by side.
/// The lead comes first. It is null for a loop that has no members.
pub fn lanes(loops: &[(&Record, &History)]) -> Value {
    let [(lead, _), _, ..] = loops else {
        return Value::Null;
    };
    let start = |iteration: &Iteration| time_between(lead.started, iteration.began);
    let all = loops.iter().flat_map(|(_, history)| &history.iterations);
    let longest = scale(
        all.map(|it| start(it) + it.took())
            .max()
            .unwrap_or_default(),
    );
    let lane = |(record, history): &(&Record, &History)| {
        let mut blocks = Vec::new();
        let mut reached = Duration::ZERO;
        for iteration in &history.iterations {
            let idle = start(iteration).saturating_sub(reached);
            let size = percent(idle.as_secs_f64(), longest.as_secs_f64());
            blocks
                .push(json!({"number": iteration.number, "kind": "idle", "size": size, "tip": ""}));
            blocks.extend(parts(iteration, longest.as_secs_f64()));
            reached += idle + iteration.took();
        }
        let title = record.part.as_ref().map_or("Repairs", |part| &part.title);
        json!({"id": record.id, "title": text::one_line(title, 100), "timeline": blocks})
    };
    let with_turns = loops
        .iter()
        .filter(|(_, history)| !history.iterations.is_empty());
    json!({"rows": with_turns.map(lane).collect::<Vec<_>>(), "axis": axis(longest)})
}

pub fn axis(longest: Duration) -> Value {
    json!(["0", Span::rounded(longest / 2), Span::rounded(longest)])
}

/// Time and, if the agent told it, cost: a bar for each iteration.
pub fn plots(history: &History) -> Value {
    let iterations = &history.iterations;
    let slowest = scale(
        iterations
            .iter()
            .map(Iteration::took)
            .max()
            .unwrap_or_default(),
    );
    let dearest = iterations
        .iter()
        .filter_map(|iteration| iteration.usage.cost)
        .reduce(f64::max);
    let cost = |iteration: &Iteration, dearest: f64| {
        let tip = format!(
            "Iteration {}: {}",
            iteration.number,
            iteration.usage.cost.map_or("unknown".into(), dollars)
        );
        let size = percent(iteration.usage.cost.unwrap_or_default(), dearest);
        vec![json!({"kind": role(iteration), "size": size, "tip": tip})]
    };
    let bars = |parts: &dyn Fn(&Iteration) -> Vec<Value>| -> Value {
        let every = iterations.len().div_ceil(12);
        let bar = |(place, it): (usize, &Iteration)| json!({"number": it.number, "is_labelled": place % every == 0, "parts": parts(it)});
        iterations.iter().enumerate().map(bar).collect()
    };
    json!([
        {
            "title": "Time per iteration",
            "ticks": [Span::rounded(slowest), Span::rounded(slowest / 2), "0"],
            "bars": bars(&|iteration| parts(iteration, slowest.as_secs_f64())),
        },
        {
            "title": "Cost per iteration",
            "ticks": dearest.map(|dearest| [dollars(dearest), dollars(dearest / 2.0), "0".into()]),
            "bars": dearest.map(|dearest| bars(&|iteration| cost(iteration, dearest))),
        },
    ])
}

fn parts(iteration: &Iteration, whole: f64) -> Vec<Value> {
    let part = |&(activity, time): &(TimeUse, Duration)| {
        let (kind, name) = match activity {
            TimeUse::Agent => (role(iteration), ui::terms::role(iteration.role)),
            TimeUse::Ralph => ("proving", "checks, review and git"),
            TimeUse::Waiting => ("waiting", "waiting"),
        };
        let tip = format!(
            "Iteration {}: {name}, {}",
            iteration.number,
            Span::rounded(time)
        );
        json!({"number": iteration.number, "kind": kind, "size": percent(time.as_secs_f64(), whole), "tip": tip})
    };
    iteration.stretches.iter().map(part).collect()
}

pub fn role(iteration: &Iteration) -> &'static str {
    if iteration.role == Role::Doctor {
        "doctor"
    } else {
        "builder"
    }
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        (part / whole * 100_000.0).round().clamp(0.0, 100_000.0) / 1000.0
    } else {
        0.0
    }
}
