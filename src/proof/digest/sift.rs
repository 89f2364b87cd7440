//! A quick first pass over a long stretch of log, which spares most of its lines the cost of being ranked.

use super::likeness;
use super::likeness::Tally;
use super::line::LogLine;
use super::severity::Severity;

/// More lines of one kind than a digest would show.
const MAX_OF_A_KIND: f32 = 60.0;

/// The limit for each severity starts afresh in each block, so that an early flood does not hide what comes later.
const MAX_OF_A_SEVERITY: usize = 150;
const BLOCK: usize = 3000;

/// How many lines around a failure are kept. Beyond this distance a line lends next to nothing.
const REACH: usize = 20;
/// How many lines at the end are always kept.
const LAST_LINES: usize = 300;

/// Drops the lines that cannot be among the best.
pub fn sift(lines: &mut Vec<LogLine>, text: &str) {
    let mut is_kept = vec![false; lines.len()];
    let mut kinds = Tally::default();
    let mut counts = [0; Severity::COUNT];
    let mut unindented = 0;
    for (index, line) in lines.iter().enumerate() {
        if index % BLOCK == 0 {
            counts.fill(0);
        }
        if !line.is_indented(text) {
            unindented = index;
        }
        is_kept[index] |= line.severity == Severity::Command || index + LAST_LINES >= lines.len();
        let count = &mut counts[line.severity as usize];
        if line.severity <= Severity::Plain || *count == MAX_OF_A_SEVERITY {
            continue;
        }
        if kinds.add(likeness::kind(line, text)) < MAX_OF_A_KIND {
            *count += 1;
            let reach = if line.severity >= Severity::Detail {
                REACH
            } else {
                1
            };
            is_kept[index.saturating_sub(reach)..lines.len().min(index + reach + 1)].fill(true);
            is_kept[unindented] = true;
        }
    }
    let mut is_kept = is_kept.into_iter();
    lines.retain(|_| is_kept.next().unwrap_or(true));
}
