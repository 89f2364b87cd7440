//! One HTML page about a loop, made from its event log and from git. It has no script and loads nothing.
//!
//! The modules here only gather plain values. The template is the one place with markup, and escapes every value.

mod charts;
mod diff;
mod story;
mod work;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::{Value, json};

use crate::store::Record;
use crate::store::model::Loop;
use crate::sys::span::Span;
use crate::sys::{secrets, text};
use crate::ui;
use crate::ui::history::History;
use crate::ui::notices;
use crate::ui::{proof, task_story};

/// The page for one loop, or for all the variants of a run.
pub fn page(run: &[Record]) -> Result<String> {
    let histories: Vec<_> = run
        .iter()
        .map(|record| History::new(record.events_as_seen()))
        .collect();
    let longest = charts::scale(
        histories
            .iter()
            .map(charts::length)
            .max()
            .unwrap_or_default(),
    );
    let zone = TimeZone::system();
    let loops = run.iter().zip(&histories).map(|(record, history)| {
        let mut facts = summary(record, &zone);
        let members = task_story::members(record);
        let mut all = vec![(record, history)];
        all.extend(members.iter().map(|it| (&it.record, &it.history)));
        facts["timeline"] = charts::timeline(history, longest);
        facts["lanes"] = charts::lanes(&all);
        facts["plots"] = charts::plots(history);
        facts["iterations"] = story::iterations(&all, &zone);
        facts["checks"] = story::checks(all.iter().flat_map(|(_, history)| history.entries()));
        facts["commits"] = story::commits(history);
        facts["work"] = work::work(record, history, &members, diff::PAGE_LINES / run.len());
        facts["warnings"] = story::warnings(record, history, notices::last_failure(record));
        facts
    });
    let mut facts = json!({
        "loops": loops.collect::<Vec<_>>(),
        "axis": charts::axis(longest),
        "written": date(Timestamp::now(), &zone),
        "version": env!("CARGO_PKG_VERSION"),
    });
    clean(&mut facts);

    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    templates.add_template("style.css", include_str!("style.css"))?;
    templates.add_template("answer.html", include_str!("answer.html"))?;
    templates.add_template("diff.html", include_str!("diff.html"))?;
    templates.add_template("work.html", include_str!("work.html"))?;
    templates.add_template("legend.html", include_str!("legend.html"))?;
    templates.add_template("loop.html", include_str!("loop.html"))?;
    templates.add_template("timeline.html", include_str!("timeline.html"))?;
    templates.add_template("variants.html", include_str!("variants.html"))?;
    Ok(templates.render_str(include_str!("page.html"), Serde(&facts))?)
}

fn summary(state: &Loop, zone: &TimeZone) -> Value {
    let state = state.as_seen();

    let usage = state.spent.usage;
    let tasks = state
        .list()
        .map(|tasks| json!({"done": tasks.done(), "total": tasks.total()}));

    json!({
        "id": state.id,
        "title": state.headline(),
        "task": text::clip(&state.task, 20_000),
        "state": state.phase.name(),
        "reason": state.ending().map(|ending| &ending.reason),
        "agent": secrets::line(&state.driver.agent_name(), 60),
        "project": state.home().file_name().map(|name| name.to_string_lossy()),
        "branch": state.branch(),
        "request": link(state.pull_request().map(|request| request.url.as_str())),
        "started": date(state.started, zone),
        "turns": state.turns.finished,
        "cap": state.settings.max_iterations,
        "time": Span::rounded(state.running_time()),
        "cost": usage.cost.map(dollars),
        "tokens": Some(usage.input_tokens.saturating_add(usage.output_tokens)).filter(|&it| it > 0).map(amount),
        "tasks": tasks,
        "proof": proof::account(&state).iter().map(|step| json!({"step": step.step, "title": step.title, "result": step.result, "detail": step.detail})).collect::<Vec<_>>(),
        "advice": ui::advice::advice(&state, state.is_done()),
        "failure": story::failure(&state),
        "variant": variant(&state),
    })
}

/// A variant's row of the table that `ralph status` prints.
fn variant(state: &Loop) -> Option<Value> {
    let number = state.run.as_ref()?.number;
    let cells: Vec<_> = ui::variants::HEADINGS
        .into_iter()
        .zip(ui::variants::row(state))
        .collect();
    let result = cells
        .iter()
        .find(|(heading, _)| *heading == "Result")
        .map(|(_, result)| result);
    let figures: Vec<_> = cells
        .iter()
        .filter(|(heading, _)| !["Loop", "Result", "Branch"].contains(heading))
        .collect();
    Some(json!({"number": number, "result": result, "figures": figures}))
}

/// Pages get shared, so they hold no secret; and no colour code, which a browser would show as rubbish.
fn clean(value: &mut Value) {
    match value {
        Value::String(text) => *text = secrets::shown(text),
        Value::Array(items) => items.iter_mut().for_each(clean),
        Value::Object(fields) => fields.values_mut().for_each(clean),
        _ => {}
    }
}

/// Escaping does not tame a `javascript:` address, so only web addresses become links.
fn link(url: Option<&str>) -> Option<&str> {
    url.filter(|url| url.starts_with("https://") || url.starts_with("http://"))
}

fn date(time: Timestamp, zone: &TimeZone) -> String {
    format!(
        "{} {}",
        zone.to_datetime(time).strftime("%F %R"),
        zone.to_offset_info(time).abbreviation()
    )
}

fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 {
        format!("${cost:.4}")
    } else {
        format!("${cost:.2}")
    }
}

fn amount(count: u64) -> String {
    match count {
        0..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}
