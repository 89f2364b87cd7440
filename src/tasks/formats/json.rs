//! Lists in JSON, such as `prd.json` and `tasks.json`.

use anyhow::Result;

use crate::tasks::file::ListFile;
use crate::tasks::format::{ListFormat, Recognition};
use crate::tasks::records;
use crate::tasks::task::ListContents;
use crate::tasks::tree::Node;

/// A JSON file with a record for each task.
pub struct JsonList;

impl ListFormat for JsonList {
    fn add_tasks(&self, file: &ListFile, list: &mut ListContents) -> Result<Recognition> {
        if !is_json(&file.text) {
            return Ok(Recognition::OtherFormat);
        }
        records::add(file, &Node::from_json(file, 0..file.text.len())?, list)?;
        Ok(Recognition::Read)
    }
}

/// Whether the text is meant as JSON. Markdown may start with `[` too, for a link or a bare checkbox.
pub fn is_json(text: &str) -> bool {
    let text = text.trim();
    match text.strip_prefix('[').map(str::trim_start) {
        Some(rest) => rest.starts_with(['{', '"', '/']) || rest == "]" || rest.is_empty(),
        None => text.starts_with('{') || text.starts_with("//") || text.starts_with("/*"),
    }
}
