//! The formats of task list, a file for each.

mod checklist;
mod fenced_json;
mod json;
mod yaml;

use super::format::ListFormat;

/// Every format. The first that recognises a file reads it.
pub const ALL: &[&dyn ListFormat] = &[
    &json::JsonList,
    &yaml::YamlList,
    &checklist::Checklist,
    &fenced_json::FencedJsonList,
];
