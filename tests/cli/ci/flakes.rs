//! Reruns, early failures, matrices and the failure memory, against each service.

use super::Project;
use super::fake::State::{Failed, Lost, Passed, Running};
use super::fake::{CAUSE, Job, Pushed, Reply, Run, Service};
use crate::sandbox::{assert_has, assert_lacks};

impl Project {
    fn with_reruns(service: Service, reruns: u32) -> Self {
        let project = Self::on(service);
        project.ci.configure(
            &project.sandbox,
            &format!("reruns = {reruns}\ngrace = '90s'\ntimeout = '90s'"),
        );
        project
    }

    /// Gives a commit with the bug the run that `script` gives, if any. In all else, the jobs of that run pass.
    fn buggy(&self, mut script: impl FnMut(&Pushed) -> Option<Run> + Send + 'static) {
        let mut passing = Run::new("build", Passed);
        self.ci.on_commit(move |commit| {
            let Some(run) = commit.has("bug").then(|| script(commit)).flatten() else {
                return vec![passing.clone()];
            };
            passing = run.mended();
            vec![run]
        });
    }

    fn rerun_requests(&self) -> usize {
        let is_rerun = |path: &str| path.contains("/rerun") || path.ends_with("/retry");
        self.ci
            .api
            .exchanges()
            .iter()
            .filter(|(asked, _)| is_rerun(&asked.path))
            .count()
    }

    /// Leaves the last loop's branch for `main`.
    fn start_over(&self) {
        self.sandbox.git(&["switch", "-q", "main"]);
    }
}

fn failed(name: &str, log: &str) -> Job {
    Job {
        log: log.into(),
        ..Job::new(name, Failed)
    }
}

#[test]
fn a_flaky_job_costs_one_rerun_and_no_turn_and_is_then_known() {
    for service in Service::ALL {
        let project = Project::with_reruns(service, 2);
        project.buggy(|commit| (commit.reruns == 0).then(|| Run::failed("build", CAUSE)));
        project.run().ok().says("Flaky: CI job").says(CAUSE);
        assert_eq!((project.prompts().len(), project.rerun_requests()), (1, 1));
        project
            .sandbox
            .ralph(&["log"])
            .ok()
            .says("rerun 1 of 2")
            .says("a flake");
        assert_has(&project.ci.pulls()[0].body, "**Flaky:**");
        assert_has(&project.ci.pulls()[0].body, CAUSE);

        project.start_over();
        project.ci.configure(&project.sandbox, "");
        project.run().ok().says("rerun 1 of 1");
        assert_eq!((project.prompts().len(), project.rerun_requests()), (2, 2));
    }
}

#[test]
fn a_real_failure_reaches_the_doctor_after_its_reruns() {
    for service in Service::ALL {
        let project = Project::with_reruns(service, 2);
        project.buggy(|commit| {
            Some(Run::failed(
                "build",
                &format!("{CAUSE}\nafter {} reruns", commit.reruns),
            ))
        });
        assert_lacks(&project.run().ok().stdout, "Flaky");
        assert_eq!((project.prompts().len(), project.rerun_requests()), (2, 2));
        assert_has(&project.prompts()[1], "after 2 reruns");
    }
}

#[test]
fn a_fault_of_the_service_gets_one_rerun_unasked() {
    let lost = || {
        let job = Job {
            log: "##[error]The runner has received a shutdown signal.".into(),
            ..Job::new("test", Lost)
        };
        Run::of("build", Failed, vec![job])
    };
    for project in Project::on_each() {
        project.buggy(move |commit| (commit.reruns == 0).then(lost));
        project.run().ok().says("Flaky");
        assert_eq!((project.prompts().len(), project.rerun_requests()), (1, 1));
    }
    let project = Project::on(Service::Gitlab);
    project.buggy(move |_| Some(lost()));
    project.run().exits(2).says("runner_system_failure");
    assert_eq!((project.prompts().len(), project.rerun_requests()), (1, 1));
}

#[test]
fn jobs_that_take_turns_to_fail_are_not_rerun_for_ever() {
    let project = Project::with_reruns(Service::Circleci, 1);
    project.buggy(|commit| {
        Some(Run::of(
            "build",
            Failed,
            vec![failed(&format!("job{}", commit.reruns), CAUSE)],
        ))
    });
    project.run().ok();
    assert_eq!((project.prompts().len(), project.rerun_requests()), (2, 10));
}

#[test]
fn a_rerun_waits_for_the_end_of_its_run() {
    for service in [Service::Github, Service::Gitlab] {
        let project = Project::with_reruns(service, 1);
        project.buggy(|commit| {
            let (run, slow) = if commit.looks < 5 {
                (Running, Running)
            } else {
                (Failed, Passed)
            };
            (commit.reruns == 0).then(|| {
                Run::of(
                    "build",
                    run,
                    vec![failed("test", CAUSE), Job::new("slow", slow)],
                )
            })
        });
        project.run().ok();
        assert_eq!((project.prompts().len(), project.rerun_requests()), (1, 1));
    }
}

#[test]
fn a_rerun_that_is_refused_or_never_starts_leaves_the_failure_to_the_doctor() {
    for reply in [
        Reply::message(403, "Resource not accessible"),
        Reply::typed(201, "text/plain", ""),
    ] {
        let project = Project::on(Service::Github);
        project
            .ci
            .configure(&project.sandbox, "reruns = 1\ngrace = '1s'");
        project.buggy(|_| Some(Run::failed("build", CAUSE)));
        let is_refused = reply.status == 403;
        project
            .ci
            .intercept(move |asked| asked.path.contains("/rerun").then(|| reply.clone()));
        assert_eq!(
            project.run().ok().stdout.contains("CI did not rerun"),
            is_refused
        );
        assert_eq!((project.prompts().len(), project.rerun_requests()), (2, 1));
    }
}

#[test]
fn a_run_on_the_default_branch_is_not_rerun() {
    let project = Project::with_reruns(Service::Github, 1);
    project.ci.on_commit(|commit| {
        vec![Run::new(
            "build",
            if commit.branch == "main" {
                Failed
            } else {
                Passed
            },
        )]
    });
    project.run().ok();
    assert_eq!((project.prompts().len(), project.rerun_requests()), (1, 0));
}

#[test]
fn the_doctor_starts_while_other_jobs_still_run() {
    for project in Project::on_each() {
        // CircleCI's `failing` reads as `failed` does.
        let state = if project.ci.service == Service::Circleci {
            Failed
        } else {
            Running
        };
        project.buggy(move |_| {
            Some(Run::of(
                "build",
                state,
                vec![failed("test", CAUSE), Job::new("slow", Running)],
            ))
        });
        project.run().ok();
        assert_has(&project.prompts()[1], CAUSE);
    }
}

#[test]
fn a_job_that_may_fail_does_not_start_the_doctor() {
    for service in [Service::Github, Service::Gitlab] {
        let project = Project::on(service);
        let jobs = vec![
            Job {
                may_fail: true,
                ..failed("nightly", CAUSE)
            },
            Job::new("slow", Running),
        ];
        project.ci.always(vec![Run::of("build", Running, jobs)]);
        project.ci.push(
            &project.sandbox,
            ".github/workflows/build.yml",
            "jobs:\n  nightly:\n    continue-on-error: true\n",
        );
        assert_eq!(project.verdict(), "pending");
        if service == Service::Github {
            let of_a_step = "jobs:\n  nightly:\n    steps:\n      - continue-on-error: true\n";
            project
                .ci
                .push(&project.sandbox, ".github/workflows/build.yml", of_a_step);
            assert_eq!(project.verdict(), "red");
        }
    }
}

#[test]
fn the_doctor_gets_one_entry_for_each_cause() {
    for project in Project::on_each() {
        let leg = |minor| {
            failed(
                &format!("test (3.{minor})"),
                &format!("error: lib/python3.{minor}/sums.py is broken"),
            )
        };
        let mut jobs: Vec<_> = (10..25).map(leg).collect();
        jobs[1].log = "error: this version lacks a feature".into();
        jobs.push(failed("types", "error: a type is wrong"));
        project.buggy(move |_| Some(Run::of("build", Failed, jobs.clone())));
        project.run().ok();
        let doctor = &project.prompts()[1];
        assert_eq!(
            (
                doctor.matches("\nJob: ").count(),
                doctor.matches("is broken").count()
            ),
            (3, 1),
            "{doctor}"
        );
        for told in ["lacks a feature", "a type is wrong", "test (3.24)"] {
            assert_has(doctor, told);
        }
    }
}

#[test]
fn a_failure_fixed_in_one_loop_is_shown_with_its_fix_to_the_doctor_of_a_later_one() {
    let project = Project::on(Service::Circleci);
    // The Doctor's first try misses.
    project.sandbox.write(
        "../after-turn",
        "case $prompt in */1) touch bug; echo '<commit-summary>Guess</commit-summary>';;\n\
         */2) echo '<commit-summary>Carry the one</commit-summary>';; esac",
    );
    project.ci.red_while("bug");
    project.run().ok();
    assert_lacks(&project.prompts()[1], "met this failure before");
    assert_has(&project.prompts()[2], "A fix that did not work");
    let fix = format!(
        "in commit {}: \"Carry the one\". It changed bug, repairs",
        &project.head()[..7]
    );
    project
        .sandbox
        .ralph(&["memory"])
        .ok()
        .says(&format!("A fix that worked, {fix}"));

    project.start_over();
    project.run().ok();
    let [.., builder, doctor]: [_; 5] = project.prompts().try_into().unwrap();
    assert_has(&builder, CAUSE);
    assert_has(&doctor, "You are the CI Doctor");
    assert_has(&doctor, &format!("did not last, {fix}"));
}
