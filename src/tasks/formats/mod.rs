//! The formats of task list, a file for each.

mod backlog;
mod beads;
mod checklist;
mod fenced_json;
mod json;
mod phases;
mod sections;
mod task_master;
mod yaml;

use super::format::ListFormat;

/// Every format. The first that recognises a file reads it.
pub const ALL: &[&dyn ListFormat] = &[
    &backlog::Backlog,
    &beads::Beads,
    &task_master::TaskMaster,
    &phases::Phases,
    &json::JsonList,
    &sections::Sections,
    &yaml::YamlList,
    &checklist::Checklist,
    &fenced_json::FencedJsonList,
];
