//! Where a loop's iterations, time and money went, from its event log.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::store::model::{Entry, Event, Role, Usage};
use crate::sys::span::Span;
use crate::sys::text;

const MAX_ROWS: usize = 30;

#[derive(Default)]
struct Row {
    result: &'static str,
    iterations: u32,
    time: Duration,
    usage: Usage,
    /// Some of its turns used tokens at an unknown price.
    has_unpriced: bool,
    /// Its latest turn has neither ended nor told its cost, and may have been cut short.
    is_mid_turn: bool,
}

/// One row for each task, and one for the CI Doctor. A turn's time includes the checks and waits that follow it.
pub fn table(events: impl Iterator<Item = Entry>) -> String {
    let (mut names, mut rows) = (Vec::<String>::new(), HashMap::<String, Row>::new());
    let mut total = Row::default();
    let mut current: Option<(String, Timestamp)> = None;
    for Entry { at, event } in events {
        if let Some((name, since)) = current
            .as_mut()
            .filter(|_| !matches!(event, Event::Resumed { .. }))
        {
            let time = at
                .duration_since(std::mem::replace(since, at))
                .try_into()
                .unwrap_or_default();
            total.add(&event, time);
            rows.entry(name.clone()).or_default().add(&event, time);
        }
        match event {
            Event::TurnStarted { role, task, .. } => {
                let name = task
                    .filter(|_| role == Role::Builder)
                    .unwrap_or(super::role(role).into());
                if !rows.contains_key(&name) {
                    names.push(name.clone());
                }
                (
                    rows.entry(name.clone()).or_default().is_mid_turn,
                    total.is_mid_turn,
                ) = (true, true);
                current = Some((name, at));
            }
            Event::TaskDone { title } => rows
                .get_mut(&title)
                .into_iter()
                .for_each(|row| row.result = "done"),
            Event::TaskSetAside { title, .. } => {
                rows.get_mut(&title)
                    .into_iter()
                    .for_each(|row| row.result = "set aside");
            }
            Event::Resumed { .. } | Event::Ended(_) => current = None,
            _ => {}
        }
    }
    let mut lines = vec![
        [
            "",
            "Iterations",
            "Time",
            "Tokens in",
            "Tokens out",
            "Cost",
            "",
        ]
        .map(String::from),
    ];
    lines.extend(
        names
            .iter()
            .take(MAX_ROWS)
            .map(|name| rows[name].cells(name)),
    );
    if names.len() > MAX_ROWS {
        lines.push(
            [
                format!("and {} more", names.len() - MAX_ROWS).as_str(),
                "",
                "",
                "",
                "",
                "",
                "",
            ]
            .map(String::from),
        );
    }
    lines.extend((names.len() > 1).then(|| total.cells("Total")));
    text::columns(&lines, 1..6)
}

impl Row {
    fn add(&mut self, event: &Event, time: Duration) {
        self.time += time;
        self.is_mid_turn &= !matches!(
            event,
            Event::TurnEnded { .. } | Event::TurnFailed { .. } | Event::Spent { .. }
        );
        match event {
            Event::Ended(_) => self.has_unpriced |= self.is_mid_turn,
            Event::TurnEnded { .. } => self.iterations += 1,
            Event::Spent { usage, .. } => {
                self.usage += *usage;
                self.has_unpriced |= usage.cost.is_none();
            }
            _ => {}
        }
    }

    fn cells(&self, name: &str) -> [String; 7] {
        let tokens = |count: u64| {
            if count == 0 {
                "-".into()
            } else {
                count.to_string()
            }
        };
        let cost = match self.usage.cost {
            Some(cost) => format!("{}${cost:.2}", if self.has_unpriced { "over " } else { "" }),
            None => "unknown".into(),
        };
        let (input, output) = (
            tokens(self.usage.input_tokens),
            tokens(self.usage.output_tokens),
        );
        let (iterations, time) = (
            self.iterations.to_string(),
            Span::seconds(self.time.as_secs()).to_string(),
        );
        [
            text::one_line(name, 28),
            iterations,
            time,
            input,
            output,
            cost,
            self.result.into(),
        ]
    }
}
