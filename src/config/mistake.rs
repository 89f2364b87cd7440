//! Turns the TOML parser's complaint into one that names the line and the fix.

use std::ops::Range;

use anyhow::anyhow;

use crate::sys::text;

/// The error for the parser's `message` about this `span` of the file.
pub fn explain(file: &str, span: Option<Range<usize>>, message: &str) -> anyhow::Error {
    let number = text::line_at(file, span.map_or(0, |span| span.start));
    let line = file.lines().nth(number - 1).unwrap_or_default();
    let line = line.trim_start_matches([' ', '\t']);
    let message = message.trim();
    match fix(line, message) {
        Some(fix) => anyhow!("line {number}: {message}; {fix}"),
        None => anyhow!("line {number}: {}", with_suggestion(message)),
    }
}

/// The fix for a common mistake, if this is one.
fn fix(line: &str, message: &str) -> Option<&'static str> {
    let is_mistyped = message.starts_with("invalid type");
    let key = line.split(['=', ']']).next()?.trim_matches(['[', ' ']);
    if message.starts_with("unknown field") {
        None
    } else if is_mistyped && key.to_lowercase() == "check" {
        Some("write each check as a line `[[check]]`, with `run = \"COMMAND\"` below it")
    } else if line.starts_with("```") {
        Some("remove the Markdown code fence")
    } else if line.contains('\u{A0}') {
        Some("the line has a no-break space: type a plain one")
    } else if line.contains(['“', '”', '‘', '’']) {
        Some("type straight quotes for the curly ones")
    } else if is_mistyped && message.ends_with("a sequence") {
        Some("write a list, as in `[\"this\"]`")
    } else if is_mistyped && message.ends_with("a string") {
        Some("put the value in quotes")
    } else {
        None
    }
}

/// The message, reworded with the closest known key if it is about an unknown one.
fn with_suggestion(message: &str) -> String {
    if !message.starts_with("unknown field") {
        return message.into();
    }
    // Serde names the unknown key and then lists the known ones, all in backticks.
    let mut names = message.split('`').skip(1).step_by(2);
    let Some(unknown) = names.next() else {
        return message.into();
    };
    let known: Vec<_> = names.collect();
    let likeness = |name: &str| strsim::jaro_winkler(unknown, name);
    match known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|name| likeness(name) > 0.8)
    {
        Some(name) => format!("unknown key `{unknown}`; did you mean `{name}`?"),
        None => format!(
            "unknown key `{unknown}`; the keys here are {}",
            known.join(", ")
        ),
    }
}
