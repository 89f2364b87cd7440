//! Small helpers for text that comes from users and agents.

use std::borrow::Cow;
use std::ops::Range;

use sha2::{Digest, Sha256};

/// The text without escape sequences or control characters, other than newline and tab: safe for a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(is_unsafe) {
        return text.into();
    }
    // Line by line, so that an unfinished sequence cannot swallow the rest of the text.
    let lines = text.split('\n').map(|line| {
        anstream::adapter::strip_str(line)
            .to_string()
            .replace(is_unsafe, "")
    });
    lines.collect::<Vec<_>>().join("\n").into()
}

/// At most `limit` characters of the text, with an ellipsis where it was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return text.into();
    }
    text.chars()
        .take(limit.saturating_sub(1))
        .chain(['…'])
        .collect::<String>()
        .into()
}

/// The text as one printable line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let printable = printable(text);
    let words: Vec<_> = printable.split_whitespace().take(limit).collect();
    clip(&words.join(" "), limit).into_owned()
}

/// A number with its noun: `1 iteration`, `2 iterations`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A size limit, for messages.
pub fn size(bytes: u64) -> String {
    if bytes >= 1 << 20 {
        format!("{} MiB", bytes >> 20)
    } else {
        format!("{} KiB", bytes >> 10)
    }
}

/// A short, stable name for some content.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    let digest = Sha256::digest(content);
    let start = u128::from_be_bytes(std::array::from_fn(|at| digest[at]));
    format!("{start:032x}")
}

/// About the last `limit` bytes of the text, trimmed.
pub fn tail(text: &str, limit: usize) -> &str {
    let text = text.trim();
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// The first seven characters of a commit's id.
pub fn short_sha(sha: &str) -> &str {
    sha.get(..7).unwrap_or(sha)
}

/// The first few names as one line: `a, b, c and 4 more`.
pub fn listing(names: &[impl AsRef<str>]) -> String {
    const MAX_SHOWN: usize = 8;
    let shown: Vec<_> = names
        .iter()
        .take(MAX_SHOWN)
        .map(|name| one_line(name.as_ref(), 100))
        .collect();
    let more = names.len() - shown.len();
    if more == 0 {
        shown.join(", ")
    } else {
        format!("{} and {more} more", shown.join(", "))
    }
}

/// The text in a Markdown code block that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end())
}

/// The number of the line that holds the byte at `at`, from 1.
pub fn line_at(text: impl AsRef<[u8]>, at: usize) -> usize {
    text.as_ref()
        .iter()
        .take(at)
        .filter(|&&byte| byte == b'\n')
        .count()
        + 1
}

/// Rows as a table for a terminal. The columns in `figures` are set to the right.
pub fn columns<const N: usize>(rows: &[[String; N]], figures: Range<usize>) -> String {
    use console::{Alignment, measure_text_width, pad_str};
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .max()
            .unwrap_or(0)
    });
    let pad = |(column, cell): (usize, &String)| {
        let side = if figures.contains(&column) {
            Alignment::Right
        } else {
            Alignment::Left
        };
        pad_str(cell, widths[column], side, None).into_owned()
    };
    let lines = rows.iter().map(|row| {
        row.iter()
            .enumerate()
            .map(pad)
            .collect::<Vec<_>>()
            .join("  ")
    });
    lines
        .map(|line| line.trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// `what: detail`, or only `what` if there is no detail.
pub fn with_detail(what: String, detail: &str) -> String {
    if detail.is_empty() {
        what
    } else {
        format!("{what}: {detail}")
    }
}
