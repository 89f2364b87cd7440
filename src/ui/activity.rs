//! A loop's status, with the last that its agent printed.

use serde_json::{Value, json};

use crate::agents::output::RecentOutput;
use crate::store::Record;
use crate::ui;

pub fn status(record: &Record) -> String {
    let activity = last_activity(record)
        .map(|(line, at)| format!("\n  Activity   {}: {line}", ui::terms::ago(at)));
    let members = ui::crew::status_lines(record).into_iter();
    let members: String = members
        .map(|line| format!("\n  Task       {line}"))
        .collect();
    ui::status::status(record) + &activity.unwrap_or_default() + &members
}

pub fn status_json(record: &Record) -> Value {
    let mut status = ui::status::status_json(record);
    status["activity"] =
        json!(last_activity(record).map(|(line, at)| json!({"text": line, "at": at})));
    if record.leads() {
        status["members"] = ui::crew::json(record);
    }
    status
}

fn last_activity(record: &Record) -> Option<(String, jiff::Timestamp)> {
    let read = |iteration| RecentOutput::read(&record.output_path(iteration));
    let mut activity = read(record.turns.iteration).or_else(|| read(record.turns.finished))?;
    Some((activity.lines.pop()?, activity.at))
}
