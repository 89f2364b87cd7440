//! Tells whether two logs show the same failure.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::severity::Severity;
use super::split::LineSplitter;
use crate::sys::text;

/// What differs between two runs that fail in the same way.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        // Dates and times.
        r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-]\d\d:?\d\d)?)?|\b\d+:\d\d:\d\d(?:[.,]\d+)?",
        r"(?:\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:\d+ )?\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d+",
        // Durations, sizes and progress.
        r"(?:\b(?:\d+(?:\.\d+)? ?(?:ns|us|\xC2\xB5s|ms|s|m|h|secs?|seconds?|mins?|minutes?|[kKMG]i?B))+\b ?)+",
        r"\[ *\d+%\]|\( *\d+/\d+\)|\[ *\d+/\d+\]|^#\d+ (?:\d+\.\d+)?|\[gw\d+\]|(?i:time|duration_ms|elapsed):? +[\d:.]+",
        // The folders of a temporary path; the file's own name may tell failures apart.
        r#"(?:/private)?(?:/tmp|/var/folders|/var/tmp|(?i:\\temp)|/_temp)[/\\](?:[^\s'":]*[/\\]|[^\s'":]*)|\.?\btmp[.\w]{6,}"#,
        // Ids and addresses.
        r"\b[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b|\b0x[[:xdigit:]]{5,}|\b[[:xdigit:]]{7,}\b",
        r"(?:localhost|\b\d+\.\d+\.\d+\.\d+|\[::1?\]):\d+|' \(\d+\)|\(node:\d+\)|==\d+==|#\d+",
        r"(?i:\b(?:pid|id|port|seed|process|thread|goroutine|worker|job|run|build|pipeline|attempt))[ =:/_-]+\d+",
    ])
});

/// A long number, which is an id except in a comparison.
static LONG_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(&[r"\b\d{5,}\b"]));
static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[r"(?i:assert|expect|received|actual|\b(?:got|want|left|right)\b)| [=!]==? "])
});

/// A line number or a test's number. An edit above a failure, or another order of tests, moves it without changing it.
static POSITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[r"(\.[a-z]+)[:(]\d+(?:[:,]\d+)?|\bline \d+|^\d+:\d+|^\d+\)|^not ok \d+"])
});

fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&format!("(?-u){}", alternatives.join("|"))).expect("the patterns are constant")
}

/// A fingerprint of the failure in a log or digest, whatever its times, ids, temporary paths and order.
pub fn signature(log: &str) -> String {
    let mut lines = Vec::new();
    let mut is_announced = false;
    let mut keep = |line: &str| {
        let line = line.trim();
        if !line.is_empty() && !line.starts_with("[… ") {
            let mut severity = Severity::parse(line);
            if is_announced && severity == Severity::Plain {
                severity = Severity::Detail;
            }
            lines.push((severity, line.to_owned()));
            is_announced = severity == Severity::Failure && line.ends_with(':');
        }
    };
    let mut splitter = LineSplitter::default();
    splitter.push(log.as_bytes(), &mut keep);
    splitter.finish(&mut keep);

    // Where no line names a failure, any of them may be the cause.
    let is_named = lines
        .iter()
        .any(|(severity, _)| *severity == Severity::Failure);
    let least = if is_named {
        Severity::Location
    } else {
        Severity::Plain
    };
    let telling = lines.iter().filter(|(severity, _)| *severity >= least);
    let distinct: BTreeSet<_> = telling
        .map(|(_, line)| without_incidentals(line.as_bytes()))
        .collect();
    let mut failures: Vec<_> = distinct
        .iter()
        .map(|line| without_padding(&POSITION.replace_all(line, b"$1")))
        .collect();
    failures.sort();
    text::fingerprint(failures.join(&b'\n'))
}

fn without_incidentals(line: &[u8]) -> Vec<u8> {
    let line = INCIDENTAL.replace_all(line, b" ");
    if COMPARISON.is_match(&line) {
        line.into_owned()
    } else {
        LONG_NUMBER.replace_all(&line, b" ").into_owned()
    }
}

/// The line without spaces or runs of marks. Rules such as `==== 1 failed in 9.1s ====` grow with what they hold.
fn without_padding(line: &[u8]) -> Vec<u8> {
    let mut line: Vec<_> = line
        .iter()
        .copied()
        .filter(|byte| !b" \t()".contains(byte))
        .collect();
    line.dedup_by(|a, b| a == b && b"=-_".contains(a));
    line
}
