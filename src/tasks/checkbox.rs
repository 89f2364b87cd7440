//! One line of a Markdown checklist, in all the ways that people and tools write it.

use std::ops::Range;

/// A checkbox, and the text after it.
#[derive(Clone, Debug)]
pub struct Checkbox<'a> {
    /// What is between the brackets, by its place in the line.
    pub inside: Range<usize>,
    pub done: bool,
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
        rest.starts_with(['(', ':']) || rest.starts_with('[') && !inside.trim().is_empty();
    if is_link {
        return None;
    }
    let after_star = rest.strip_prefix('*').or_else(|| rest.strip_prefix("\\*"));
    let after_star = after_star.filter(|rest| rest.starts_with(char::is_whitespace));
    let start = line.len() - opened.len();
    Some(Checkbox {
        inside: start..start + inside.len(),
        done,
        starred: after_star.is_some(),
        text: after_star.unwrap_or(rest).trim(),
    })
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
