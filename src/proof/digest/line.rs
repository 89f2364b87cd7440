//! One line of a log, as the ranking sees it.

use std::ops::Range;

use super::severity::Severity;

/// A line that is not blank. Its text is in a buffer that all lines share.
#[derive(Clone)]
pub struct LogLine {
    /// Its place among the lines that are not blank.
    pub number: u64,
    /// Where it is in the buffer.
    pub range: Range<usize>,
    pub severity: Severity,
}

impl LogLine {
    pub fn is_indented(&self, text: &str) -> bool {
        matches!(text.as_bytes()[self.range.start], b' ' | b'\t')
    }
}
