//! Reduces a log to a [`Failure`], by which the same failure is known when it comes up again.

use super::digest;
use crate::store::model::{Failure, JobFailure, Origin};
use crate::sys::secrets;

pub fn from_log(origin: Origin, job: &str, log: &str) -> Failure {
    Failure {
        origin,
        job: job_name(job),
        cause: digest::signature(log),
        summary: gist(log),
    }
}

pub fn of_job(origin: Origin, job: &JobFailure) -> Failure {
    from_log(origin, &job.job, &job.log)
}

/// The name of a check or job, as a failure has it.
pub fn job_name(name: &str) -> String {
    secrets::line(name, 100)
}

/// The most telling line of a log.
pub fn gist(log: &str) -> String {
    secrets::line(digest::gist(log), 160)
}

/// The lines of a log by which the usual test runners name a failing test, or else its gist.
pub fn failing_tests(log: &str) -> Vec<String> {
    const MAX_NAMED: usize = 5;
    const STARTS: [&str; 9] = [
        "FAILED ",
        "FAIL: ",
        "ERROR: ",
        "--- FAIL: ",
        "not ok ",
        "● ",
        "✖ ",
        "× ",
        "1) ",
    ];
    let names_test = |line: &&str| {
        STARTS.iter().any(|start| line.starts_with(start)) || line.ends_with(" FAILED")
    };
    let mut lines: Vec<_> = log
        .lines()
        .map(str::trim)
        .filter(names_test)
        .take(MAX_NAMED)
        .collect();
    if lines.is_empty() {
        lines.push(digest::gist(log));
    }
    lines
        .into_iter()
        .filter(|line| !line.is_empty())
        .map(|line| secrets::line(line, 160))
        .collect()
}
