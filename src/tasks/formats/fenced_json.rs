//! RalphCI's older `plan.md`.

use anyhow::Result;

use crate::tasks::file::ListFile;
use crate::tasks::format::{ListFormat, Recognition};
use crate::tasks::outline::Outline;
use crate::tasks::records;
use crate::tasks::task::ListContents;
use crate::tasks::tree::Node;

/// A Markdown file that keeps its tasks in a block of JSON.
pub struct FencedJsonList;

impl ListFormat for FencedJsonList {
    fn add_tasks(&self, file: &ListFile, list: &mut ListContents) -> Result<Recognition> {
        for fence in &Outline::parse(file)?.fences {
            let text = fence.text(file);
            if !text.contains("\"passes\"") && !text.contains("\"completed\"") {
                continue;
            }
            let root = Node::from_json(file, fence.content.clone())?;
            if records::is_list(&root) {
                records::add(file, &root, list)?;
                return Ok(Recognition::Read);
            }
        }
        Ok(Recognition::OtherFormat)
    }
}
