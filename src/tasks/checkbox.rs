//! One line of a Markdown checklist, in all the ways that people and tools write it.

use std::ops::Range;

use super::task::Marker;

/// A checkbox, and the text after it.
#[derive(Clone, Debug)]
pub struct Checkbox<'a> {
    /// What is between the brackets, by its place in the line.
    pub inside: Range<usize>,
    pub done: bool,
    /// Whether the box is one character, such as `☐`.
    is_symbol: bool,
    /// Kiro's `*` after the box.
    pub starred: bool,
    pub text: &'a str,
}

/// The checkbox that a line starts with, if any.
pub fn parse(line: &str) -> Option<Checkbox<'_>> {
    let content = line.trim_start();
    let after_bullet = content
        .strip_prefix(['-', '*', '+', '•', '–', '—'])
        .or_else(|| after_list_number(content));
    let opened = after_bullet.unwrap_or(content).trim_start();
    let opened = opened.strip_prefix("**").unwrap_or(opened);
    if let Some(rest) = opened.strip_prefix(['☐', '☑', '☒']) {
        let rest = rest.trim_start_matches('\u{FE0F}');
        return Some(Checkbox {
            inside: line.len() - opened.len()..line.len() - rest.len(),
            done: !opened.starts_with('☐'),
            is_symbol: true,
            starred: false,
            text: without_closing_bold(rest).trim(),
        });
    }
    // Some editors escape the brackets when they save.
    let opened = opened
        .strip_prefix('[')
        .or_else(|| opened.strip_prefix("\\["))?;
    let (inside, rest) = opened.split_once(']')?;
    let inside = inside.strip_suffix('\\').unwrap_or(inside);
    let done = match inside.trim() {
        "x" | "X" | "✓" | "✔" | "✔\u{FE0F}" | "✅" => true,
        "" | "-" | "~" | "/" | ">" | "!" | "?" => false,
        _ => return None,
    };
    let is_link =
        rest.starts_with(['(', ':']) || rest.starts_with('[') && !done && !inside.trim().is_empty();
    if is_link {
        return None;
    }
    let rest = without_closing_bold(rest);
    let after_star = rest.strip_prefix('*').or_else(|| rest.strip_prefix("\\*"));
    let after_star = after_star.filter(|rest| rest.starts_with(char::is_whitespace));
    let start = line.len() - opened.len();
    Some(Checkbox {
        inside: start..start + inside.len(),
        done,
        is_symbol: false,
        starred: after_star.is_some(),
        text: after_star.unwrap_or(rest).trim(),
    })
}

/// The text after a box that is in bold.
fn without_closing_bold(text: &str) -> &str {
    text.strip_prefix("** ").unwrap_or(text)
}

/// Whether a line that [`parse`] does not take looks like an open task all the same.
pub fn is_stray(line: &str) -> bool {
    let line = line.trim_start();
    let mut prose = line.split('`').step_by(2);
    let has_box = prose.any(|part| {
        ["[ ]", "☐", "⬜", "🔲"]
            .iter()
            .any(|mark| part.contains(mark))
    });
    let has_odd_mark = line
        .strip_prefix(['-', '*', '+'])
        .and_then(|rest| rest.trim_start().strip_prefix('[')?.split_once("] "))
        .is_some_and(|(mark, _)| mark.chars().count() == 1 && mark.parse::<u8>().is_err());
    has_odd_mark || has_box && !line.starts_with('>')
}

/// The text after a leading `1.` or `1)`.
fn after_list_number(text: &str) -> Option<&str> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    if after_digits.len() == text.len() {
        return None;
    }
    after_digits.strip_prefix(['.', ')'])
}

impl<'a> Checkbox<'a> {
    /// The marker of a box whose line starts at this offset. `tick` goes between brackets.
    pub fn marker(&self, line_start: usize, tick: &str) -> Marker {
        let (done, open) = if self.is_symbol {
            ("☑", "☐")
        } else {
            (tick, " ")
        };
        Marker {
            span: line_start + self.inside.start..line_start + self.inside.end,
            done: done.into(),
            open: open.into(),
        }
    }

    /// Spec Kit's `T012a`, and the text after it.
    pub fn spec_id(&self) -> Option<(&'a str, &'a str)> {
        let (word, rest) = self.first_word()?;
        is_spec_id(word).then_some((word, rest))
    }

    /// Kiro's `2.` or `2.1`, and the text after it.
    pub fn number(&self) -> Option<(&'a str, &'a str)> {
        let (word, rest) = self.first_word()?;
        let number = word.trim_end_matches(['.', '\\']);
        let is_part = |part: &str| {
            (1..=5).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
        };
        (word.contains('.') && number.len() < 20 && number.split('.').all(is_part))
            .then_some((number, rest))
    }

    fn first_word(&self) -> Option<(&'a str, &'a str)> {
        let (word, rest) = self.text.split_once(char::is_whitespace)?;
        Some((
            word.trim_matches(['*', '~', '`', '[', ']', ':']),
            rest.trim_start(),
        ))
    }
}

/// Whether a word is a Spec Kit id, such as `T012a`.
pub fn is_spec_id(word: &str) -> bool {
    let digits = word
        .strip_prefix('T')
        .unwrap_or_default()
        .trim_end_matches(|c: char| c.is_ascii_lowercase());
    digits.len() >= 3 && digits.bytes().all(|byte| byte.is_ascii_digit())
}
