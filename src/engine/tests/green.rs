//! What should have run beside what has, and the step that this leads to.

use super::story::{CLAIM, Story, ci_look};
use crate::engine::Fact;
use crate::engine::rules::{Action, Step, green};
use crate::forge::{CiResults, JobResult};
use crate::store::model::*;

const GRACE: u64 = 120;

fn job(name: &str, verdict: Verdict) -> CiJob {
    CiJob {
        name: name.into(),
        verdict,
        url: None,
    }
}

fn written(draft: bool, ours: bool, stage: Stage) -> Fact {
    let request = PullRequest {
        number: 1,
        url: "url".into(),
        draft,
        ours,
    };
    Fact::PullRequestWritten { request, stage }
}

/// A loop whose finished work is in a pull request.
fn proposed(draft: bool, ours: bool) -> Story {
    let mut story = Story::new(|settings| settings.ci.enabled = true);
    story.state.delivery.as_mut().unwrap().base = Some("main".into());
    story.turn(CLAIM).files("a").commit().tell(Fact::Pushed);
    story.tell(written(draft, ours, Stage::InPullRequest));
    story
}

fn covering(change: impl FnOnce(&mut Coverage)) -> Coverage {
    let mut coverage = Coverage::default();
    change(&mut coverage);
    coverage
}

fn gate(mergeability: Mergeability, required: &[(&str, Verdict)]) -> Coverage {
    let check = |(name, verdict): &(&str, Verdict)| RequiredCheck {
        name: (*name).into(),
        verdict: verdict.clone(),
    };
    covering(|it| {
        it.request = Some(MergeGate {
            is_draft: false,
            mergeability,
            required: required.iter().map(check).collect(),
        });
    })
}

fn left_over(verdict: Verdict) -> Coverage {
    covering(|it| {
        it.leftovers = vec![Leftover {
            sha: "earlier".into(),
            job: job("tests", verdict),
            failure: Some(JobFailure::default()),
        }];
    })
}

impl Story {
    /// CI shows the same twice, `seconds` apart: this verdict from a bot, and this coverage.
    #[track_caller]
    fn ci_stays(&mut self, verdict: Verdict, coverage: &Coverage, seconds: u64) -> &mut Self {
        for pause in [0, seconds] {
            let mut look = ci_look(verdict.clone(), "");
            look.report.jobs = vec![job("bot", verdict.clone())];
            *look.coverage = coverage.clone();
            self.pass_time(pause).answer(Ok(look));
        }
        self
    }

    fn is_waiting(&mut self) -> bool {
        matches!(self.next(), Step::Wait { .. })
    }

    #[track_caller]
    fn assert_green(&mut self) -> &mut Self {
        assert_eq!(self.conclude().next(), Step::Do(Action::MarkReady));
        self
    }
}

fn stop(gap: Gap) -> Step {
    Step::Finish(Reason::CiIncomplete(gap))
}

#[test]
fn a_ready_request_is_judged_again() {
    let nothing = Coverage::default();
    let mut story = proposed(true, true);
    story.ci_stays(Verdict::Green, &nothing, 0).assert_green();
    story.tell(written(false, true, Stage::Ready));
    assert_eq!(
        story.ci(Verdict::Red).conclude().next(),
        Step::Turn(Role::Doctor)
    );
}

#[test]
fn a_job_that_the_draft_skipped_has_until_the_end_of_grace_to_run() {
    let skipped = covering(|it| it.skipped = vec!["tests".into()]);
    let mut story = proposed(true, true);
    story.ci_stays(Verdict::Green, &skipped, 0).assert_green();
    story.tell(written(false, true, Stage::Ready));
    assert!(story.ci_stays(Verdict::Green, &skipped, 60).is_waiting());
    story.ci_stays(Verdict::Green, &skipped, 60).assert_green();
    assert_eq!(
        story.tell(written(false, true, Stage::Ready)).next(),
        Step::Finish(Reason::Done)
    );
}

#[test]
fn a_draft_that_ci_skips_is_marked_ready_only_if_it_is_ralph_s_own() {
    let skipped = covering(|it| it.skipped = vec!["tests".into()]);
    for (ours, step) in [
        (true, Step::Do(Action::MarkReady)),
        (false, stop(Gap::Draft)),
    ] {
        assert_eq!(
            proposed(true, ours)
                .ci_stays(Verdict::Absent, &skipped, 0)
                .next(),
            step
        );
    }
}

#[test]
fn what_is_certain_to_run_must_be_seen() {
    let names = vec!["tests".to_owned()];
    for (coverage, gap) in [
        (
            covering(|it| it.plan.certain.clone_from(&names)),
            Gap::NotStarted(names.clone()),
        ),
        (
            covering(|it| it.plan.unless_draft.clone_from(&names)),
            Gap::NotRunSinceReady,
        ),
        (gate(Mergeability::Conflict, &[]), Gap::Conflict),
        (
            gate(Mergeability::Clean, &[("tests", Verdict::Red)]),
            Gap::Required(names.clone()),
        ),
    ] {
        let mut story = proposed(false, true);
        assert!(story.ci_stays(Verdict::Green, &coverage, 30).is_waiting());
        assert_eq!(
            story.ci_stays(Verdict::Green, &coverage, GRACE).next(),
            stop(gap)
        );
    }
}

#[test]
fn what_is_likely_to_run_has_until_the_end_of_grace() {
    for coverage in [
        covering(|it| it.plan.likely = vec!["tests".into()]),
        covering(|it| it.ran_before = vec!["tests".into()]),
        gate(Mergeability::Unknown, &[]),
    ] {
        let mut story = proposed(false, true);
        assert!(story.ci_stays(Verdict::Green, &coverage, 30).is_waiting());
        story
            .ci_stays(Verdict::Green, &coverage, GRACE)
            .assert_green();
    }
}

#[test]
fn a_required_check_has_until_the_timeout() {
    let coverage = gate(Mergeability::Clean, &[("tests", Verdict::Pending)]);
    let mut story = proposed(false, true);
    assert!(
        story
            .ci_stays(Verdict::Green, &coverage, 20 * 60)
            .is_waiting()
    );
    let step = story.ci_stays(Verdict::Green, &coverage, 10 * 60).next();
    assert_eq!(step, stop(Gap::Required(vec!["tests".into()])));
}

#[test]
fn an_earlier_push_is_waited_for_and_its_failure_calls_the_doctor() {
    let mut story = proposed(false, true);
    assert!(
        story
            .ci_stays(Verdict::Green, &left_over(Verdict::Pending), 2 * GRACE)
            .is_waiting()
    );
    let step = proposed(false, true)
        .ci_stays(Verdict::Green, &left_over(Verdict::Red), 0)
        .conclude()
        .next();
    assert_eq!(step, Step::Turn(Role::Doctor));
}

#[test]
fn a_person_is_called_only_once_a_rerun_has_had_time_to_start() {
    let (cancelled, nothing) = (Verdict::Human("cancelled".into()), Coverage::default());
    let mut story = proposed(false, true);
    assert!(story.ci_stays(cancelled.clone(), &nothing, 3).is_waiting());
    let step = story
        .pass_time(15)
        .ci(Verdict::Pending)
        .ci_stays(cancelled, &nothing, 15)
        .next();
    assert_eq!(step, Step::Finish(Reason::CiNeedsHuman("cancelled".into())));
}

#[test]
fn only_a_real_run_of_the_same_job_clears_a_failure() {
    use Verdict::{Absent, Green, Pending, Red};
    let results = |key: &str, verdict| CiResults {
        jobs: vec![JobResult {
            key: key.into(),
            check: key.into(),
            job: job(key, verdict),
        }],
        ..CiResults::default()
    };
    for (earlier, key, later, is_left) in [
        (Red, "test (a)", Green, false),
        (Red, "test (a)", Absent, true),
        (Red, "test (b)", Green, true),
        (Pending, "test", Absent, false),
        (Pending, "lint", Green, true),
        (Green, "lint", Green, false),
    ] {
        let earlier = [("earlier".into(), results("test (a)", earlier))];
        let left = green::leftovers(&results(key, later), &earlier);
        assert_eq!(!left.is_empty(), is_left, "{earlier:?} {key}");
    }
}
