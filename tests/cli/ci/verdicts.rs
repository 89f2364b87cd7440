//! What `ralph ci status` makes of the same state of affairs on each service.

use super::Project;
use super::fake::State::{Cancelled, Failed, Held, Novel, Passed, Running};
use super::fake::{Job, Run, Service};
use crate::sandbox::{assert_has, assert_lacks};

#[test]
fn shows_the_verdict_the_jobs_and_their_links() {
    for project in Project::on_each() {
        project.ci.always(vec![Run::of(
            "build",
            Failed,
            vec![Job::new("lint", Passed), Job::new("unit", Failed)],
        )]);
        let report = project.report();
        assert_eq!(
            (&report["verdict"], &report["branch"]),
            (&"red".into(), &"main".into())
        );
        assert_eq!(
            (&report["sha"], &report["provider"]),
            (&project.head().into(), &project.ci.service.name().into())
        );

        let shown = project
            .status()
            .exits(1)
            .says(report["url"].as_str().unwrap())
            .stdout;
        let unit = shown.lines().find(|line| line.contains("unit")).unwrap();
        assert_has(unit, "red");
        assert_has(unit, report["jobs"][1]["url"].as_str().unwrap());

        project.ci.always(vec![Run::new("build", Passed)]);
        project.status().ok().says("green");
    }
}

#[test]
fn green_needs_a_success_and_nothing_else() {
    for project in Project::on_each() {
        for (states, verdict) in [
            (&[][..], "absent"),
            (&[Passed, Passed, Passed], "green"),
            (&[Passed, Failed, Passed], "red"),
            (&[Passed, Running, Failed], "red"),
            (&[Passed, Running], "pending"),
            (&[Passed, Novel], "pending"),
            (&[Passed, Held, Running], "pending"),
            (&[Passed, Held], "human"),
            (&[Passed, Cancelled], "human"),
        ] {
            project.ci.always(
                states
                    .iter()
                    .zip(["a", "b", "c"])
                    .map(|(&state, name)| Run::new(name, state))
                    .collect(),
            );
            assert_eq!(project.verdict(), verdict, "{states:?}");
        }
    }
}

#[test]
fn a_failure_on_any_page_counts() {
    for project in Project::on_each() {
        for red in [0, 2, 4] {
            let state = |index| if index == red { Failed } else { Passed };
            project.ci.always(
                (0..5)
                    .map(|index| Run::new(&format!("run{index}"), state(index)))
                    .collect(),
            );
            assert_eq!(project.verdict(), "red", "run {red}");

            let jobs = (0..5)
                .map(|index| Job::new(&format!("job{index}"), state(index)))
                .collect();
            project.ci.always(vec![Run::of("build", Failed, jobs)]);
            assert_has(&project.jobs()[red], &format!("job{red}: red"));
        }
    }
}

#[test]
fn the_green_of_another_commit_or_branch_is_not_this_one_s() {
    for project in Project::on_each() {
        project.ci.on_commit(|commit| {
            if commit.has("new") || commit.branch != "main" {
                Vec::new()
            } else {
                vec![Run::new("build", Passed)]
            }
        });
        assert_eq!(project.verdict(), "green");

        project.sandbox.git(&["switch", "-qc", "fix/a+b&c#1"]);
        project.sandbox.git(&["push", "-qu", "origin", "HEAD"]);
        assert_eq!(project.verdict(), "absent");

        project.sandbox.git(&["switch", "-q", "main"]);
        project.ci.push(&project.sandbox, "new", "");
        assert_eq!(project.verdict(), "absent");
    }
}

#[test]
fn a_commit_is_found_behind_newer_ones_on_a_branch_of_any_name() {
    for project in Project::on_each() {
        project.sandbox.git(&["switch", "-qc", "fix/ä+b&c#1"]);
        project.ci.on_commit(|commit| {
            vec![Run::new(
                "build",
                if commit.has("later") { Passed } else { Failed },
            )]
        });
        for file in ["first", "later", "later", "later"] {
            project.ci.push(&project.sandbox, file, "");
        }
        project.sandbox.git(&["reset", "-q", "--hard", "HEAD~3"]);
        assert_eq!(project.verdict(), "red");
    }
}

#[test]
fn a_commit_that_is_not_pushed_has_no_verdict() {
    for project in Project::on_each() {
        project
            .sandbox
            .git(&["commit", "-qm", "Local", "--allow-empty"]);
        project.status().exits(1).says("absent").says("pushed");
    }
}

#[test]
fn only_the_newest_run_of_a_workflow_counts() {
    for project in Project::on_each() {
        for (old, new, verdict) in [
            (Failed, Passed, "green"),
            (Passed, Failed, "red"),
            (Failed, Running, "pending"),
        ] {
            project
                .ci
                .always(vec![Run::new("build", old), Run::new("build", new)]);
            assert_eq!(project.verdict(), verdict);
            assert_eq!(project.jobs().len(), 1);
        }
    }
}

#[test]
fn a_configuration_error_is_red() {
    for project in Project::on_each() {
        project.ci.always(vec![Run::invalid("unknown key `stepz`")]);
        assert_eq!(project.verdict(), "red");
    }
}

#[test]
fn a_hold_names_what_waits() {
    for project in Project::on_each() {
        project.ci.always(vec![Run::of(
            "build",
            Held,
            vec![Job::new("test", Passed), Job::new("deploy", Held)],
        )]);
        let shown = project.status().exits(1).says("needs a person").stdout;
        assert_has(&shown, "deploy waits for approval");
    }
}

#[test]
fn a_failure_that_is_allowed_does_not_count() {
    for project in [Service::Github, Service::Gitlab].map(Project::on) {
        let jobs = vec![
            Job {
                may_fail: true,
                ..Job::new("nightly", Failed)
            },
            Job::new("stable", Passed),
        ];
        project.ci.always(vec![Run::of("build", Passed, jobs)]);
        assert_eq!(project.verdict(), "green");
        assert_has(&project.jobs()[0], "nightly: absent");
    }
}

#[test]
fn a_job_s_name_cannot_drive_the_terminal() {
    let project = Project::on(Service::Github);
    project
        .ci
        .always(vec![Run::new("a\x1b]0;title\x07\nb\x1b[2J", Passed)]);
    assert_eq!(project.jobs(), ["a b / test: green"]);
    assert_lacks(&project.status().ok().stdout, "\x1b");
}

#[test]
fn a_detached_head_is_refused() {
    let project = Project::on(Service::Github);
    project.sandbox.git(&["switch", "-q", "--detach"]);
    project.status().exits(2).says("branch");
}
