//! The rules for a green: all that should run has run and passed, for the request as it would be merged.
//!
//! They apply once nothing on a commit is red or running. What is certain to run must be seen, or the loop ends as
//! unverified. What is only likely to run is waited for until CI has been quiet for the `grace` setting.

use std::collections::HashSet;

use super::is_complete;
use crate::forge::{CiResults, JobResult};
use crate::store::model::{
    CiReport, CiWait, CommitId, Coverage, FeedbackKind, Gap, Leftover, Loop, Mergeability, Place,
    Verdict, family, time_between,
};

/// What stands between a report and a green.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// More may come. If the time runs out first, the gap is the reason.
    Await(Option<Gap>),
    /// A failure of an earlier push still stands.
    EarlierFailure,
    /// CI will not judge a draft, and this one is ralph's to mark ready.
    Draft,
    Stop(Gap),
}

/// The first obstacle for a report that is green or absent. `None` lets the report stand as it is.
pub fn obstacle(state: &Loop, wait: &CiWait, report: &CiReport) -> Option<Obstacle> {
    let quiet = time_between(wait.changed, wait.answered);
    let evidence = Evidence {
        state,
        wait,
        report,
        coverage: &wait.coverage,
        is_past_grace: quiet >= state.settings.ci.grace.0,
    };
    evidence
        .conflict()
        .or_else(|| evidence.missing_workflows())
        .or_else(|| evidence.earlier_pushes())
        .or_else(|| evidence.draft())
        .or_else(|| evidence.since_ready())
        .or_else(|| evidence.required_checks())
}

/// The jobs whose newest result on the branch is from an earlier push, and is not green. `earlier` is newest first.
pub fn leftovers(current: &CiResults, earlier: &[(CommitId, CiResults)]) -> Vec<Leftover> {
    let mut later: Vec<&JobResult> = current.jobs.iter().collect();
    let mut leftovers = Vec::new();
    for (sha, results) in earlier {
        let ran: HashSet<_> = later
            .iter()
            .filter(|result| result.job.verdict != Verdict::Absent)
            .map(|result| result.key.as_str())
            .collect();
        let listed: HashSet<_> = later.iter().map(|result| family(&result.key)).collect();
        for result in &results.jobs {
            let is_left = match result.job.verdict {
                Verdict::Red => !ran.contains(result.key.as_str()),
                // A job that was cut short might have been skipped too, and its matrix may not have been spelt out.
                Verdict::Pending | Verdict::Human(_) => !listed.contains(family(&result.key)),
                Verdict::Green | Verdict::Absent => false,
            };
            if is_left {
                leftovers.push(Leftover {
                    sha: sha.clone(),
                    job: result.job.clone(),
                    failure: None,
                });
            }
        }
        later.extend(&results.jobs);
    }
    leftovers
}

/// All that these rules go by.
struct Evidence<'a> {
    state: &'a Loop,
    wait: &'a CiWait,
    report: &'a CiReport,
    coverage: &'a Coverage,
    /// Whether the report has stayed the same for the `grace` setting.
    is_past_grace: bool,
}

impl Evidence<'_> {
    /// A conflict keeps workflows from starting, and what did run has not tested the merge.
    fn conflict(&self) -> Option<Obstacle> {
        match self.coverage.request.as_ref()?.mergeability {
            Mergeability::Conflict => Some(self.stop_after_grace(Gap::Conflict)),
            Mergeability::Unknown => self.await_grace(),
            Mergeability::Clean => None,
        }
    }

    fn missing_workflows(&self) -> Option<Obstacle> {
        let plan = &self.coverage.plan;
        let missing = self.not_started(&plan.certain);
        // With nothing at all, the reason is that no pipeline appeared.
        if !missing.is_empty() && !self.report.jobs.is_empty() {
            return Some(self.stop_after_grace(Gap::NotStarted(missing)));
        }
        if self.not_started(&plan.likely).is_empty() {
            return None;
        }
        self.await_grace()
    }

    /// Each job's newest result on the branch must be green, and what ran last time probably runs again.
    fn earlier_pushes(&self) -> Option<Obstacle> {
        let leftovers = &self.coverage.leftovers;
        if leftovers.iter().any(|it| it.job.verdict == Verdict::Red) {
            // After a repair the job should come again, and may just be late.
            let may_come = self.state.repeats.count(FeedbackKind::RedCi) > 0
                || self.report.verdict == Verdict::Absent;
            let stands = self.is_past_grace || (self.wait.is_confirmed && !may_come);
            return Some(if stands {
                Obstacle::EarlierFailure
            } else {
                Obstacle::Await(None)
            });
        }
        if let Some(leftover) = leftovers.first() {
            let gap = Gap::Leftover {
                job: leftover.job.name.clone(),
                sha: leftover.sha.clone(),
            };
            return Some(match leftover.job.verdict {
                Verdict::Pending => Obstacle::Await(Some(gap)),
                _ => self.stop_after_grace(gap),
            });
        }
        let mut missing = self.not_started(&self.coverage.ran_before);
        missing.retain(|workflow| !self.coverage.plan.ruled_out.contains(workflow));
        if missing.is_empty() {
            return None;
        }
        self.await_grace()
    }

    /// Where CI holds work back from a draft, no verdict on the draft is enough.
    fn draft(&self) -> Option<Obstacle> {
        let request = self.state.pull_request()?;
        if !is_draft(self.state, self.coverage) {
            return None;
        }
        let is_absent = self.report.verdict == Verdict::Absent;
        let has_skipped = !self.coverage.skipped.is_empty();
        let lacks_required = !self.required_that_are(&Verdict::Pending).is_empty();
        let is_held_back = self.coverage.plan.runs_when_ready
            || !self
                .not_started(&self.coverage.plan.unless_draft)
                .is_empty()
            || (has_skipped && (is_absent || (lacks_required && self.is_past_grace)));
        if !is_held_back {
            return None;
        }
        // A pipeline for the draft may yet come, and may be red.
        let may_come = is_absent && !has_skipped && !self.is_past_grace;
        if may_come || !self.wait.is_confirmed {
            return Some(Obstacle::Await(None));
        }
        // Unfinished work stays a draft, and so does a variant until it has won.
        if !is_complete(self.state) || self.state.place().is_some_and(|it| it != Place::Won) {
            return is_absent.then_some(Obstacle::Stop(Gap::Draft));
        }
        Some(if request.ours && !self.wait.is_ready_refused {
            Obstacle::Draft
        } else {
            Obstacle::Stop(Gap::Draft)
        })
    }

    /// What a draft went without must run once it is ready.
    fn since_ready(&self) -> Option<Obstacle> {
        if is_draft(self.state, self.coverage) {
            return None;
        }
        let plan = &self.coverage.plan;
        if !self.not_started(&plan.unless_draft).is_empty() {
            return Some(self.stop_after_grace(Gap::NotRunSinceReady));
        }
        let draft = self.state.delivery.as_ref()?.draft_result.as_ref()?;
        if draft.sha != self.wait.question.commit.sha {
            return None;
        }
        if plan.runs_when_ready && draft.jobs == self.report.jobs {
            return Some(self.stop_after_grace(Gap::NotRunSinceReady));
        }
        let is_still_skipped = |job: &String| self.coverage.skipped.contains(job);
        if draft.skipped.is_empty() || !draft.skipped.iter().all(is_still_skipped) {
            return None;
        }
        self.await_grace()
    }

    /// A required check may take long to report, so it has until the `timeout` setting.
    fn required_checks(&self) -> Option<Obstacle> {
        let required = &self.coverage.request.as_ref()?.required;
        let failed: Vec<_> = required
            .iter()
            .filter(|check| matches!(check.verdict, Verdict::Red | Verdict::Human(_)))
            .map(|check| check.name.clone())
            .collect();
        if !failed.is_empty() {
            return Some(self.stop_after_grace(Gap::Required(failed)));
        }
        let pending = self.required_that_are(&Verdict::Pending);
        (!pending.is_empty()).then_some(Obstacle::Await(Some(Gap::Required(pending))))
    }

    fn required_that_are(&self, verdict: &Verdict) -> Vec<String> {
        let required = self.coverage.request.iter().flat_map(|it| &it.required);
        required
            .filter(|check| check.verdict == *verdict)
            .map(|check| check.name.clone())
            .collect()
    }

    /// Those of these workflows or jobs that have not started. A job also starts as a matrix, or as the jobs that it calls.
    fn not_started(&self, expected: &[String]) -> Vec<String> {
        let has_started = |name: &str| {
            self.coverage.started.iter().any(|started| {
                started.strip_prefix(name).is_some_and(|rest| {
                    rest.is_empty() || rest.starts_with(" (") || rest.starts_with(" / ")
                })
            })
        };
        let missing = expected.iter().filter(|name| !has_started(name));
        missing.cloned().collect()
    }

    fn await_grace(&self) -> Option<Obstacle> {
        (!self.is_past_grace).then_some(Obstacle::Await(None))
    }

    fn stop_after_grace(&self, gap: Gap) -> Obstacle {
        if self.is_past_grace {
            Obstacle::Stop(gap)
        } else {
            Obstacle::Await(Some(gap))
        }
    }
}

/// Whether the loop's pull request is a draft, and nobody has marked it ready behind the loop's back.
pub fn is_draft(state: &Loop, coverage: &Coverage) -> bool {
    state.pull_request().is_some_and(|request| request.draft)
        && coverage.request.as_ref().is_none_or(|gate| gate.is_draft)
}
