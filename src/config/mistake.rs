//! Turns the TOML parser's complaint into one that names the line and the fix.

use std::ops::Range;

use anyhow::anyhow;

use crate::sys::text;

pub fn explain(file: &str, span: Option<Range<usize>>, message: &str) -> anyhow::Error {
    let number = text::line_at(file, span.map_or(0, |span| span.start));
    let (line, message) = (
        file.lines()
            .nth(number - 1)
            .unwrap_or_default()
            .trim_start_matches([' ', '\t']),
        message.trim(),
    );
    match fix(line, message) {
        Some(fix) => anyhow!("line {number}: {message}; {fix}"),
        None => anyhow!("line {number}: {}", with_suggestion(message)),
    }
}

fn fix(line: &str, message: &str) -> Option<&'static str> {
    let is_mistyped = message.starts_with("invalid type");
    Some(
        match line
            .split(['=', ']'])
            .next()?
            .trim_matches(['[', ' '])
            .to_lowercase()
            .as_str()
        {
            _ if message.starts_with("unknown field") => return None,
            "check" if is_mistyped => {
                "write each check as a line `[[check]]`, with `run = \"COMMAND\"` below it"
            }
            _ if line.starts_with("```") => "remove the Markdown code fence",
            _ if line.contains('\u{A0}') => "the line has a no-break space: type a plain one",
            _ if line.contains(['“', '”', '‘', '’']) => {
                "type straight quotes for the curly ones"
            }
            _ if is_mistyped && message.ends_with("a sequence") => {
                "write a list, as in `[\"this\"]`"
            }
            _ if is_mistyped && message.ends_with("a string") => "put the value in quotes",
            _ => return None,
        },
    )
}

/// Serde names an unknown key and then lists the known ones, all in backticks.
fn with_suggestion(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let Some(unknown) = names
        .next()
        .filter(|_| message.starts_with("unknown field"))
    else {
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
