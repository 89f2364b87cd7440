//! Tells which jobs of a matrix failed for one cause.

use crate::proof::digest;
use crate::store::model::{JobFailure, family};

/// Whether two failures read the same, apart from the values that tell the jobs of a matrix apart.
pub fn have_one_cause(a: &JobFailure, b: &JobFailure) -> bool {
    let is_one_matrix = family(&a.job) == family(&b.job);
    if a.log.is_empty() || b.log.is_empty() {
        return is_one_matrix && a.log == b.log;
    }
    let without_own_values = |own: &JobFailure, other: &JobFailure| {
        let own_values =
            words(&own.job).filter(|word| words(&other.job).all(|theirs| theirs != *word));
        digest::signature(&own_values.fold(own.log.clone(), |log, value| log.replace(value, "")))
    };
    digest::signature(&a.log) == digest::signature(&b.log)
        || (is_one_matrix && without_own_values(a, b) == without_own_values(b, a))
}

/// A single character is too common in a log to be taken for a value.
fn words(job: &str) -> impl Iterator<Item = &str> {
    job.split(|c: char| !c.is_alphanumeric() && c != '.')
        .filter(|word| word.len() > 1)
}
