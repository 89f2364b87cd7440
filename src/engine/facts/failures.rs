//! Follows each failure to its end, a fix or a flake, and notes what the project's memory should learn.

use super::{Update, keep_latest};
use crate::proof::failure;
use crate::store::model::{
    CiReport, CommitId, Event, Failure, Lesson, OpenFailure, Origin, RedSince, Subject, Verdict,
};
use crate::ui;

const MAX_OPEN: usize = 30;
const MAX_FLAKES: usize = 20;

impl Update<'_> {
    /// The same failure of the same files counts once, however often it is seen.
    pub(super) fn open_failure(&mut self, failure: Failure, on: &Subject) {
        let failures = &mut self.state.failures;
        if failures
            .open
            .iter()
            .any(|open| open.failure.is_like(&failure) && open.on == *on)
        {
            return;
        }
        // While a check keeps failing, only its latest failure can be said to be mended by what comes next.
        let is_replaced = |open: &mut OpenFailure| {
            let is_same_check = failure.origin == Origin::Check && is_of_check(open, &failure.job);
            open.failure.is_like(&failure) || (is_same_check && open.on != *on)
        };
        let replaced: Vec<_> = failures.open.extract_if(.., is_replaced).collect();
        failures.lessons.push(Lesson::Failed(failure.clone()));
        if let Some(vain) = replaced.into_iter().find(|open| open.repair.is_some()) {
            failures.lessons.push(Lesson::Fix {
                of: vain,
                result: on.clone(),
                has_worked: false,
            });
        }
        failures.open.push(OpenFailure {
            failure,
            on: on.clone(),
            repair: None,
        });
        keep_latest(&mut failures.open, MAX_OPEN);
    }

    pub(super) fn close_failures_of_check(&mut self, name: &str, on: &Subject) {
        let job = failure::job_name(name);
        self.close_failures(on, |open| is_of_check(open, &job));
        self.state
            .failures
            .red_since
            .insert(name.to_owned(), RedSince::InLoop);
    }

    pub(super) fn take_first_result(&mut self, name: String, red_since: RedSince) {
        self.state.failures.red_since.insert(name, red_since);
        if let Some(message) = ui::feedback::red_already(self.state) {
            self.events.push(Event::Warning { message });
        }
    }

    /// A job that had failed on this commit, and has passed on it now, is a flake.
    pub(super) fn close_flakes(&mut self, origin: Origin, sha: &CommitId, report: &CiReport) {
        let has_passed = |name: &str| {
            let mut own = report.jobs.iter().filter(|job| job.name == name).peekable();
            report.verdict == Verdict::Green
                || (own.peek().is_some() && own.all(|job| job.verdict == Verdict::Green))
        };
        self.close_failures(&Subject::Commit(sha.clone()), |open| {
            open.failure.origin == origin && open.on.is_commit(sha) && has_passed(&open.failure.job)
        });
    }

    /// Closes the failures that a pass on `passed` speaks for.
    pub(super) fn close_failures(
        &mut self,
        passed: &Subject,
        is_covered: impl Fn(&OpenFailure) -> bool,
    ) {
        let failures = &mut self.state.failures;
        let closed: Vec<_> = failures
            .open
            .extract_if(.., |open| is_covered(open))
            .collect();
        for open in closed {
            if open.on == *passed {
                if failures.flakes.len() < MAX_FLAKES && !failures.flakes.contains(&open.failure) {
                    failures.flakes.push(open.failure.clone());
                }
                failures.lessons.push(Lesson::Flaked(open.failure.clone()));
                self.events.push(Event::Flaked(open.failure));
            } else if open.failure.origin == Origin::Check || open.repair.is_some() {
                failures.lessons.push(Lesson::Fix {
                    of: open,
                    result: passed.clone(),
                    has_worked: true,
                });
            }
        }
    }
}

fn is_of_check(open: &OpenFailure, job: &str) -> bool {
    open.failure.origin == Origin::Check && open.failure.job == job
}
