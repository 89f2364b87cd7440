//! Tells which jobs of a matrix failed for one cause.

use crate::proof::digest;
use crate::store::model::{JobFailure, family};

/// Whether two failures read the same, apart from the values that tell the jobs of a matrix apart.
pub fn have_one_cause(a: &JobFailure, b: &JobFailure) -> bool {
    let is_one_matrix = family(&a.job) == family(&b.job);
    if a.log.is_empty() || b.log.is_empty() {
        return is_one_matrix && a.log == b.log;
    }
    digest::signature(&a.log) == digest::signature(&b.log)
        || (is_one_matrix
            && digest::signature(&log_without_own_values(a, b))
                == digest::signature(&log_without_own_values(b, a)))
}

/// A job's log without the words that are in its name but not in the other job's.
fn log_without_own_values(own: &JobFailure, other: &JobFailure) -> String {
    let mut log = own.log.clone();
    for word in words(&own.job) {
        if words(&other.job).all(|theirs| theirs != word) {
            log = log.replace(word, "");
        }
    }
    log
}

/// The words in a job's name. A single character is too common in a log to be taken for a value.
fn words(job: &str) -> impl Iterator<Item = &str> {
    job.split(|c: char| !c.is_alphanumeric() && c != '.')
        .filter(|word| word.len() > 1)
}
