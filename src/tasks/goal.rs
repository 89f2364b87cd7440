//! What a task list says that it is for. A loop that has only the list is named after that.

use std::path::Path;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde_json::Value;

use crate::sys::files::TextFile;
use crate::sys::secrets;

const MAX_BYTES: u64 = 8 << 20;
const MAX_LENGTH: usize = 200;
/// Headings that any list might have, alone or before a colon.
const LABELS: [&str; 12] = [
    "backlog",
    "checklist",
    "fix plan",
    "goal",
    "implementation plan",
    "implementation tasks",
    "plan",
    "prd",
    "task list",
    "tasks",
    "to do",
    "todo",
];

/// The `#` heading that opens a Markdown list, or the title or description of one in JSON.
pub fn goal(path: &Path) -> Option<String> {
    let text = TextFile::read(path, MAX_BYTES).ok()?.text;
    let title = match path.extension().and_then(|end| end.to_str()) {
        // There, a line that starts with `#` is a comment.
        Some("yaml" | "yml") => return None,
        Some("json") => {
            let list: Value = serde_json::from_str(&text).ok()?;
            let field = |name: &str| list[name].as_str().map(String::from);
            field("title").or_else(|| field("description"))?
        }
        _ => opening_heading(&text)?,
    };
    let is_label = |words: &str| LABELS.contains(&words.trim().to_lowercase().as_str());
    let goal = match title.split_once(':') {
        Some((label, rest)) if is_label(label) => rest,
        _ => &title,
    };
    (goal.contains(char::is_alphanumeric) && !is_label(goal))
        .then(|| secrets::line(goal, MAX_LENGTH))
}

/// The words of the first heading, if it is the only one of the first level. Several are the list's sections.
fn opening_heading(markdown: &str) -> Option<String> {
    let is_heading = |event: &Event| matches!(event, Event::Start(Tag::Heading { .. }));
    let is_title = |event: &Event| {
        matches!(
            event,
            Event::Start(Tag::Heading {
                level: HeadingLevel::H1,
                ..
            })
        )
    };
    let mut events = Parser::new_ext(markdown, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
    events.find(is_heading).filter(is_title)?;
    let mut words = String::new();
    for event in events.by_ref() {
        match event {
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => words += &text,
            Event::SoftBreak => words.push(' '),
            Event::End(TagEnd::Heading(_)) => break,
            _ => {}
        }
    }
    (!events.any(|event| is_title(&event))).then_some(words)
}
