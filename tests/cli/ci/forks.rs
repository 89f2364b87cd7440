//! A request from a fork to its upstream.

use super::Project;
use super::fake::{CAUSE, Reply, Service};
use crate::sandbox::{Ran, assert_has};

fn forked(service: Service) -> Project {
    let project = Project::on(service);
    project.ci.fork(&project.sandbox);
    project
}

impl Project {
    fn branches_of(&self, owner: &str) -> String {
        let repository = format!("--git-dir=../{owner}/app.git");
        self.sandbox
            .git(&[&repository, "branch", "--format=%(refname:short)"])
    }
}

#[test]
fn the_work_is_pushed_to_the_fork_and_proposed_to_the_upstream() {
    for project in [Service::Github, Service::Gitlab].map(forked) {
        project.ci.red_while("bug");
        project.run_issue("12", &["--upstream=upstream"]).ok();
        assert_has(&project.prompts()[1], CAUSE);
        assert_eq!(project.branches_of("acme"), "main");
        assert_has(&project.branches_of("me"), "ralph/12-");

        // A later loop finds the same request.
        Ran::finish(project.start(&["--upstream=upstream"])).ok();
        let [pull] = project.ci.pulls().try_into().unwrap();
        assert!(!pull.draft);
        assert_has(&pull.body, &project.head());
    }
}

#[test]
fn a_conflict_with_the_upstream_s_base_is_merged_in() {
    let project = forked(Service::Github);
    project.ci.push(&project.sandbox, "feature", "theirs\n");
    project.sandbox.git(&["push", "-q", "upstream", "main"]);
    let theirs = project.head();
    project
        .sandbox
        .git(&["push", "-qf", "origin", "main~1:main"]);
    project.sandbox.git(&["reset", "-q", "--hard", "HEAD~1"]);
    let agent = "--agent-cmd=echo ours > feature; echo '<promise>DONE</promise>'";
    project
        .sandbox
        .ralph(&["run", "Add it", agent, "--upstream=upstream"])
        .ok();
    assert_eq!(
        project.sandbox.git(&["merge-base", "HEAD", &theirs]),
        theirs
    );
}

#[test]
fn an_upstream_that_is_none_costs_no_turn() {
    let project = forked(Service::Github);
    project
        .sandbox
        .git(&["remote", "add", "far", "git@git.example:acme/app.git"]);
    for (upstream, reason) in [
        ("typo", "no remote named typo"),
        ("origin", "no fork"),
        ("far", "git.example"),
    ] {
        project
            .sandbox
            .git(&["config", "remote.pushDefault", "origin"]);
        Ran::finish(project.start(&["--upstream", upstream]))
            .exits(2)
            .says(reason);
    }
    assert!(project.prompts().is_empty());
}

#[test]
fn a_wait_for_the_merge_is_refused_where_no_comment_could_be_trusted() {
    let project = forked(Service::Github);
    project.ci.intercept(|asked| {
        let refusal = "Must have push access to view collaborator permission.";
        asked
            .path
            .ends_with("/permission")
            .then(|| Reply::message(403, refusal))
    });
    Ran::finish(project.start(&["--upstream=upstream", "--until=merged"]))
        .exits(2)
        .says("write access to the upstream");
    assert!(project.prompts().is_empty());
}
