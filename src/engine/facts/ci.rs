//! Facts about CI: its answers, reruns, and what the rules find from those.

use super::{CiLook, Update};
use crate::engine::rules::ci::{self, Finding};
use crate::engine::rules::green;
use crate::engine::rules::reruns::{self, RerunPlan};
use crate::forge::CiError;
use crate::store::model::{
    CiAnswer, CiPurpose, CiQuestion, CiReport, CiWait, Commit, DraftResult, Event, Feedback,
    FeedbackKind, JobFailure, Origin, RedCi, Repair, RepairStage, Rerun, Stage, Subject, Verdict,
};

/// How many reruns of other commits are kept in mind.
const MAX_RERUNS_KEPT: usize = 200;

impl Update<'_> {
    pub(super) fn take_ci_answer(&mut self, question: CiQuestion, look: Result<CiLook, CiError>) {
        let mut coverage = Box::default();
        let answer = match look {
            Ok(mut look) => {
                self.note_draft_result(&question, &look);
                coverage = std::mem::take(&mut look.coverage);
                self.weigh(&question, look)
            }
            Err(CiError::Transient {
                message,
                retry_after,
            }) => CiAnswer::Unavailable {
                message,
                retry_after,
            },
            Err(CiError::Human(reason)) => CiAnswer::Refused(reason),
        };
        let now = self.now;
        let Some(delivery) = &mut self.state.delivery else {
            return;
        };
        delivery.ci = Some(match delivery.ci.take() {
            Some(wait) if wait.question == question => CiWait {
                looks: wait.looks + 1,
                answered: now,
                answer,
                coverage,
                ..wait
            },
            _ => CiWait {
                question,
                since: now,
                absent_since: now,
                looks: 1,
                answered: now,
                answer,
                last_report: None,
                is_confirmed: false,
                changed: now,
                coverage,
                is_ready_refused: false,
            },
        });
        self.note_report();
    }

    /// Keeps what a draft got, to tell later whether anything has run since it was marked ready.
    fn note_draft_result(&mut self, question: &CiQuestion, look: &CiLook) {
        if question.purpose == CiPurpose::Verdict
            && green::is_draft(self.state, &look.coverage)
            && let Some(delivery) = &mut self.state.delivery
        {
            delivery.draft_result = Some(DraftResult {
                sha: question.commit.sha.clone(),
                jobs: look.report.jobs.clone(),
                skipped: look.coverage.skipped.clone(),
            });
        }
    }

    /// Notes the flakes and failures in a report, and whether a rerun keeps it from standing.
    fn weigh(&mut self, question: &CiQuestion, look: CiLook) -> CiAnswer {
        let commit = &question.commit;
        let origin = ci::origin(self.state, question.purpose);
        self.close_flakes(origin, &commit.sha, &look.report);
        let plan = match reruns::failures(&look, origin) {
            None => RerunPlan::None,
            Some(_) if question.purpose == CiPurpose::Flakes => RerunPlan::None,
            Some(_) if reruns::is_stale(self.state, commit, &look, self.now) => RerunPlan::Await,
            Some(failures) => {
                for failure in failures {
                    self.open_failure(failure, &Subject::Commit(commit.sha.clone()));
                }
                reruns::plan(self.state, commit, origin, &look)
            }
        };
        let CiLook {
            report, failures, ..
        } = look;
        match plan {
            RerunPlan::None => CiAnswer::Report { report, failures },
            RerunPlan::Await => CiAnswer::Rerunning {
                report,
                failures,
                due: Vec::new(),
            },
            RerunPlan::Start(due) => CiAnswer::Rerunning {
                report,
                failures,
                due,
            },
        }
    }

    /// Compares the latest answer with the one before, and logs it if it is news.
    fn note_report(&mut self) {
        let Some(wait) = self
            .state
            .delivery
            .as_mut()
            .and_then(|delivery| delivery.ci.as_mut())
        else {
            return;
        };
        let report = match &wait.answer {
            CiAnswer::Report { report, .. } => report.clone(),
            CiAnswer::Rerunning { report, due, .. } if !due.is_empty() => report.clone(),
            CiAnswer::Rerunning { report, .. } => CiReport {
                verdict: Verdict::Pending,
                ..report.clone()
            },
            CiAnswer::Unavailable { .. } | CiAnswer::Refused(_) => return,
        };
        wait.is_confirmed = wait.last_report.as_ref() == Some(&report);
        if !wait.is_confirmed {
            wait.changed = self.now;
        }
        if report.verdict != Verdict::Absent {
            wait.absent_since = self.now;
        }
        let is_rerun_due =
            matches!(&wait.answer, CiAnswer::Rerunning { due, .. } if !due.is_empty());
        let is_worth_telling = match wait.question.purpose {
            CiPurpose::Verdict => true,
            CiPurpose::BeforePush => report.verdict != Verdict::Pending,
            CiPurpose::Glance => {
                is_rerun_due || matches!(report.verdict, Verdict::Green | Verdict::Red)
            }
            CiPurpose::Flakes => false,
        };
        if is_worth_telling && !wait.is_confirmed {
            self.events.push(Event::Ci {
                sha: wait.question.commit.sha.clone(),
                report: report.clone(),
            });
        }
        wait.last_report = Some(report);
    }

    pub(super) fn take_rerun(&mut self, run: &str) {
        let Some(wait) = self
            .state
            .delivery
            .as_ref()
            .and_then(|delivery| delivery.ci.as_ref())
        else {
            return;
        };
        let origin = ci::origin(self.state, wait.question.purpose);
        let Some(wait) = self
            .state
            .delivery
            .as_mut()
            .and_then(|delivery| delivery.ci.as_mut())
        else {
            return;
        };
        let CiAnswer::Rerunning { due, .. } = &mut wait.answer else {
            return;
        };
        let sha = wait.question.commit.sha.clone();
        let reruns = &mut self.state.failures.reruns;
        for started in due.extract_if(.., |due| due.run == run) {
            self.events.push(Event::Rerun {
                of: origin.naming(&started.job),
                number: started.number,
                most: started.most,
            });
            let stale = vec![started.attempt, started.run];
            reruns.push(Rerun {
                sha: sha.clone(),
                job: started.job,
                stale,
                asked: wait.answered,
            });
        }
        let surplus = reruns.len().saturating_sub(MAX_RERUNS_KEPT);
        reruns
            .extract_if(..surplus, |rerun| rerun.sha != sha)
            .for_each(drop);
        // A rerun gets as long as the first run did.
        wait.since = self.now;
        self.note_report();
    }

    pub(super) fn give_up_on_rerun(&mut self) {
        let Some(wait) = self
            .state
            .delivery
            .as_mut()
            .and_then(|delivery| delivery.ci.as_mut())
        else {
            return;
        };
        let CiAnswer::Rerunning {
            report,
            failures,
            due,
        } = wait.answer.clone()
        else {
            return;
        };
        wait.answer = CiAnswer::Report { report, failures };
        if let Some(refused) = due.first() {
            self.warn(&format!(
                "CI did not rerun {}: {}",
                refused.job,
                self.trouble()
            ));
        }
    }

    pub(super) fn close_ci_question(&mut self, finding: Finding) {
        let Some(CiWait {
            question,
            answer,
            coverage,
            ..
        }) = self.state.delivery.as_mut().and_then(|it| it.ci.take())
        else {
            return;
        };
        if finding == Finding::Green {
            self.note_green(&question);
        }
        if let (Finding::Red, CiAnswer::Report { mut failures, .. }) = (finding, answer) {
            failures.extend(coverage.leftovers.into_iter().filter_map(|it| it.failure));
            return self.call_for_repair(question.commit, failures);
        }
        let Some(delivery) = &mut self.state.delivery else {
            return;
        };
        match (question.purpose, finding) {
            (CiPurpose::Flakes, _) => drop(delivery.possible_flakes.pop()),
            (CiPurpose::BeforePush, _) => self.reach(Stage::PassedLocalCi),
            (CiPurpose::Glance, Finding::NotYet) => drop(delivery.unread.pop()),
            (CiPurpose::Glance, Finding::Unreachable) => delivery.unread.clear(),
            (CiPurpose::Glance, _) => self.stop_watching_up_to(&question.commit),
            (CiPurpose::Verdict, _) => {
                if delivery.pull_request.as_ref().is_none_or(|it| !it.draft) {
                    delivery.draft_result = None;
                }
                delivery.repair = None;
                delivery.watched.clear();
                delivery.unread.clear();
                self.state.repeats.clear(FeedbackKind::RedCi);
                self.reach(Stage::Green);
            }
        }
    }

    /// After a green: the Doctor's fixes have worked, and the reruns of other commits get a last look.
    fn note_green(&mut self, question: &CiQuestion) {
        let origin = ci::origin(self.state, question.purpose);
        let green = Subject::Commit(question.commit.sha.clone());
        self.close_failures(&green, |open| {
            open.failure.origin == origin && open.repair.is_some()
        });
        let open = &self.state.failures.open;
        if let Some(delivery) = &mut self.state.delivery
            && origin == Origin::Ci
        {
            let has_open_failure =
                |commit: &&Commit| open.iter().any(|open| open.on.is_commit(&commit.sha));
            delivery.possible_flakes = delivery
                .watched
                .iter()
                .filter(has_open_failure)
                .cloned()
                .collect();
        }
    }

    /// A commit that is settled speaks for those before it.
    fn stop_watching_up_to(&mut self, commit: &Commit) {
        self.state.repeats.clear(FeedbackKind::RedCi);
        if let Some(delivery) = &mut self.state.delivery {
            let settled = delivery
                .watched
                .iter()
                .rposition(|watched| watched == commit)
                .map_or(0, |at| at + 1);
            delivery.watched.drain(..settled);
            delivery.unread.clear();
        }
    }

    fn call_for_repair(&mut self, commit: Commit, failures: Vec<JobFailure>) {
        let feedback = Feedback::RedCi(RedCi {
            commit: commit.clone(),
            failures,
        });
        self.count_repeat(&feedback);
        let Some(delivery) = &mut self.state.delivery else {
            return;
        };
        delivery.watched.clear();
        delivery.unread.clear();
        if let Some(reached) = &mut delivery.reached {
            reached.stage = reached.stage.min(Stage::InPullRequest);
        }
        delivery.repair = Some(Repair {
            commit,
            feedback,
            stage: RepairStage::Wanted,
        });
    }

    /// A rerun may have passed while the loop was stopped, so a red is read again unless a fix for it is under way.
    pub(super) fn read_ci_afresh(&mut self) {
        let work = &self.state.work;
        let Some(delivery) = &mut self.state.delivery else {
            return;
        };
        let has_no_fix = |repair: &mut Repair| {
            let is_unmended = repair.stage == RepairStage::Wanted
                || (work.is_committed() && work.head() == Some(&repair.commit.sha));
            is_unmended && repair.feedback.kind() == FeedbackKind::RedCi
        };
        if let Some(repair) = delivery.repair.take_if(has_no_fix) {
            delivery.watched.push(repair.commit);
        }
        delivery.unread.clone_from(&delivery.watched);
        delivery.ci = None;
    }
}
