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
