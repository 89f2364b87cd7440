//! Lists in YAML, such as `tasks.yaml`.

use anyhow::Result;

use crate::tasks::checkbox;
use crate::tasks::file::ListFile;
use crate::tasks::format::{ListFormat, Recognition};
use crate::tasks::records;
use crate::tasks::task::ListContents;
use crate::tasks::tree::{Node, normalise};

/// A YAML file with a record for each task.
pub struct YamlList;

impl ListFormat for YamlList {
    fn add_tasks(&self, file: &ListFile, list: &mut ListContents) -> Result<Recognition> {
        if !is_yaml(&file.text) {
            return Ok(Recognition::OtherFormat);
        }
        records::add(file, &Node::from_yaml(file)?, list)?;
        Ok(Recognition::Read)
    }
}

/// Whether the text is a list of mappings, on its own or under a key such as `tasks:`.
/// That key above checkboxes is Markdown.
pub fn is_yaml(text: &str) -> bool {
    let is_content = |line: &&str| {
        !line.trim().is_empty() && !line.trim_start().starts_with('#') && *line != "---"
    };
    let mut lines = text
        .lines()
        .take_while(|line| !line.starts_with("```"))
        .filter(is_content);
    let has_checkbox = || text.lines().any(|line| checkbox::parse(line).is_some());
    let key = |line: &str| Some(normalise(line.split_once(':')?.0));
    let starts_record = |line: Option<&str>| {
        line.and_then(|line| key(line.trim_start().strip_prefix('-')?))
            .is_some_and(|key| records::is_field(&key) || key == "phase")
    };
    // Prose has lines such as `Features:` too, so those count only above a record.
    let mut pairs = lines.clone().zip(lines.clone().skip(1));
    if pairs.any(|(line, next)| {
        matches!(line.trim_end(), "features:" | "phases:") && starts_record(Some(next))
    }) {
        return true;
    }
    let starts_list = |line: &str| {
        line.trim_start_matches([' ', '"', '\''])
            .starts_with(char::is_alphabetic)
            && key(line).is_some_and(|key| key != "features" && records::LISTS.contains(&&*key))
    };
    let is_bare_list = starts_record(lines.clone().next());
    if lines.any(starts_list) {
        starts_record(lines.next()) || !has_checkbox()
    } else {
        is_bare_list && !has_checkbox()
    }
}
