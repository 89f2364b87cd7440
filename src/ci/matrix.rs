//! Tells which jobs are one job of a matrix.

/// A job's name without what a matrix adds to it: `test (linux, 3.12)`, `test: [linux]`, `test 2/4`, `test-3.12`.
pub fn family(job: &str) -> &str {
    let own = job.rfind(" / ").map_or(0, |at| at + 3);
    let starts_values = |&at: &usize| match &job.as_bytes()[at..] {
        [b' ', b'(', ..] | [b':', b' ', b'[', ..] => true,
        [b' ' | b'-', b'0'..=b'9', ..] => at > own,
        _ => false,
    };
    &job[..(1..job.len()).find(starts_values).unwrap_or(job.len())]
}
