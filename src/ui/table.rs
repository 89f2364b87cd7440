//! The table at a loop's end, which shows where its iterations, time and money went.

use std::time::Duration;

use super::history::{History, TaskResult, TurnTotals};
use super::terms;
use crate::store::model::{Entry, Role, Usage};
use crate::sys::span::Span;
use crate::sys::text;

const MAX_ROWS: usize = 30;
const HEADINGS: [&str; 7] = [
    "",
    "Iterations",
    "Time",
    "Tokens in",
    "Tokens out",
    "Cost",
    "",
];

/// The sum of the turns that share a name.
#[derive(Default)]
struct TableRow<'a> {
    name: &'a str,
    result: Option<TaskResult>,
    iterations: u32,
    time: Duration,
    usage: Usage,
    /// Whether some of its turns used tokens at an unknown price.
    has_unpriced: bool,
}

/// The table, with a row for each task and one for the CI Doctor.
pub fn table(events: impl Iterator<Item = Entry>) -> String {
    let history = History::new(events);
    let mut rows = Vec::<TableRow>::new();
    let mut total = TableRow {
        name: "Total",
        ..TableRow::default()
    };
    for turn in &history.turns {
        total.add(turn);
        let name = match (turn.role, &turn.task) {
            (Role::Builder, Some(task)) => task,
            (role, _) => terms::role(role),
        };
        match rows.iter_mut().rfind(|row| row.name == name) {
            Some(row) => row.add(turn),
            None => {
                let result = history.task_results.get(name).copied();
                let mut row = TableRow {
                    name,
                    result,
                    ..TableRow::default()
                };
                row.add(turn);
                rows.push(row);
            }
        }
    }

    let mut lines = vec![HEADINGS.map(String::from)];
    lines.extend(rows.iter().take(MAX_ROWS).map(TableRow::cells));
    if rows.len() > MAX_ROWS {
        let mut more = <[String; 7]>::default();
        more[0] = format!("and {} more", rows.len() - MAX_ROWS);
        lines.push(more);
    }
    if rows.len() > 1 {
        lines.push(total.cells());
    }
    text::columns(&lines, 1..6)
}

impl TableRow<'_> {
    fn add(&mut self, turn: &TurnTotals) {
        self.iterations += turn.replies;
        self.time += turn.time;
        self.usage += turn.usage;
        self.has_unpriced |= turn.has_unpriced;
    }

    fn cells(&self) -> [String; 7] {
        let tokens = |count: u64| match count {
            0 => "-".into(),
            count => count.to_string(),
        };
        let cost = match self.usage.cost {
            Some(cost) if self.has_unpriced => format!("over ${cost:.2}"),
            Some(cost) => format!("${cost:.2}"),
            None => "unknown".into(),
        };
        let result = match self.result {
            Some(TaskResult::Done) => "done",
            Some(TaskResult::SetAside) => "set aside",
            None => "",
        };
        [
            text::one_line(self.name, 28),
            self.iterations.to_string(),
            Span::seconds(self.time.as_secs()).to_string(),
            tokens(self.usage.input_tokens),
            tokens(self.usage.output_tokens),
            cost,
            result.into(),
        ]
    }
}
