//! `activity.md`. The agent writes in it too, so ralph only sets the status lines and adds entries.

use super::metrics::status;
use crate::store::model::{Event, Loop, Role, Verdict};
use crate::sys::{secrets, text};
use crate::ui;
use crate::ui::history::{History, Iteration};

pub const MAX_BYTES: u64 = 16 << 20;
const STATUS: &str = "## Current Status";
const CI_LOG: &str = "## CI Status Log";
const SESSION_LOG: &str = "## Session Log";

pub fn updated(old: &str, state: &Loop, history: &History) -> String {
    let mut page = ActivityPage(
        if old.trim().is_empty() {
            "# Activity Log"
        } else {
            old.trim_end()
        }
        .lines()
        .map(Into::into)
        .collect(),
    );
    page.ensure_sections();
    let today = state.updated.strftime("%F").to_string();
    let ci = match &history.latest_ci {
        Some(ci) => format!(
            "{} on {}",
            status(Some(&ci.verdict)),
            text::short_sha(&ci.sha)
        ),
        None => status(None).into(),
    };
    let current = state.current_task().map_or("None", |task| &task.title);
    page.set("Last Updated", &today);
    page.set(
        "Tasks Completed",
        &state.list().map_or(0, |tasks| tasks.done()).to_string(),
    );
    page.set("Current Task", current);
    page.set("CI Status", &ci);
    let ending = state
        .ending()
        .map(|ending| format!("{}: {}", ending.outcome.name(), ending.reason));
    page.set(
        "Loop",
        &format!("{}, {}", state.id, ending.as_deref().unwrap_or("running")),
    );

    // Earlier iterations are on the page already, unless someone has pruned them.
    let recent = &history.iterations[history.iterations.len().saturating_sub(2)..];
    let prelude = history
        .prelude
        .iter()
        .filter(|_| history.iterations.len() <= 1);
    for entry in prelude.chain(recent.iter().flat_map(|iteration| &iteration.entries)) {
        if matches!(&entry.event, Event::Ci { report, .. } if matches!(report.verdict, Verdict::Green | Verdict::Red))
        {
            page.add(
                CI_LOG,
                format!(
                    "- {} UTC: {}",
                    entry.at.strftime("%F %T"),
                    line(&ui::event::event(&entry.event))
                ),
            );
        }
    }
    for iteration in recent.iter().filter(|iteration| iteration.has_replied()) {
        let signature = format!(
            "Recorded by ralph: iteration {} of loop {}.",
            iteration.number, state.id
        );
        if !page.0.contains(&signature) {
            page.0.extend(entry(iteration, signature));
        }
    }
    page.0.join("\n") + "\n"
}

fn entry(iteration: &Iteration, signature: String) -> Vec<String> {
    let heading = format!(
        "## {} - Iteration {}",
        iteration.began.strftime("%F"),
        iteration.number
    );
    let work = match iteration.role {
        Role::Doctor => "- CI Doctor: the red pipeline".into(),
        Role::Caretaker => "- Caretaker: the pull request".into(),
        Role::Builder => format!(
            "- Build Agent: {}",
            line(iteration.task.as_deref().unwrap_or("the failing checks"))
        ),
    };
    let is_outcome = |event: &&Event| match event {
        Event::Ci { report, .. } => !matches!(report.verdict, Verdict::Pending | Verdict::Absent),
        event => !matches!(
            event,
            Event::TurnStarted { .. } | Event::Waiting { .. } | Event::Spent { .. }
        ),
    };
    let outcomes = iteration
        .events()
        .filter(is_outcome)
        .map(|event| format!("- {}", line(&ui::event::event(event))));
    let start = [
        "",
        &heading,
        "",
        &signature,
        "",
        "### Work Performed",
        "",
        &work,
        "",
        "### Outcome",
        "",
    ];
    start
        .map(str::to_owned)
        .into_iter()
        .chain(outcomes)
        .collect()
}

/// Agents read this file, so no line may hold a promise.
fn line(text: &str) -> String {
    secrets::line(text, 400).replace('<', "&lt;")
}

struct ActivityPage(Vec<String>);

impl ActivityPage {
    fn find(&self, heading: &str) -> Option<usize> {
        self.0
            .iter()
            .position(|line| line.trim().eq_ignore_ascii_case(heading))
    }

    fn ensure_sections(&mut self) {
        let mut at = usize::from(self.0.first().is_some_and(|line| line.starts_with("# ")));
        for heading in [STATUS, CI_LOG, SESSION_LOG] {
            if self.find(heading).is_none() {
                self.0.splice(at..at, [String::new(), heading.to_owned()]);
            }
            at = self.section(heading).end;
        }
    }

    /// The lines below a heading, without the blank ones and rules that end them.
    fn section(&self, heading: &str) -> std::ops::Range<usize> {
        let start = self.find(heading).map_or(self.0.len(), |at| at + 1);
        let lines = self.0[start..]
            .iter()
            .take_while(|line| !line.starts_with("## "))
            .enumerate();
        let last = lines
            .filter(|(_, line)| !["", "---"].contains(&line.trim()))
            .last();
        start..last.map_or(start, |(at, _)| start + at + 1)
    }

    fn set(&mut self, label: &str, value: &str) {
        let new = format!("**{label}:** {}", line(value));
        let has_label = |line: &str| {
            line.replace('*', "")
                .trim_start_matches(['-', ' '])
                .starts_with(&format!("{label}:"))
        };
        match self.section(STATUS).find(|&at| has_label(&self.0[at])) {
            Some(at) => self.0[at] = new,
            None => self.add(STATUS, new),
        }
    }

    fn add(&mut self, heading: &str, new: String) {
        let section = self.section(heading);
        if !self.0[section.clone()].contains(&new) {
            let continues =
                !section.is_empty() && self.0[section.end - 1].chars().next() == new.chars().next();
            self.0.splice(
                section.end..section.end,
                (!continues).then(String::new).into_iter().chain([new]),
            );
        }
    }
}
