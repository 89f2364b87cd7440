//! The loop's branch, and its one pull request or merge request.

use serde_json::json;

use super::Project;
use super::fake::State::{Passed, Running};
use super::fake::{Pull, Reply, Run, Service};
use crate::sandbox::{Ran, assert_has, assert_lacks, wait_until};

fn on_each_forge() -> impl Iterator<Item = Project> {
    [Service::Github, Service::Gitlab]
        .into_iter()
        .map(Project::on)
}

impl Project {
    fn only_pull(&self) -> Pull {
        let [pull] = self.ci.pulls().try_into().unwrap();
        pull
    }

    /// Switches to a pushed branch with a commit of its own.
    fn go_to_stage(&self) -> String {
        self.sandbox.git(&["switch", "-qc", "stage"]);
        self.ci.push(&self.sandbox, "staged", "");
        self.head()
    }
}

#[test]
fn it_is_a_draft_until_green_and_keeps_what_people_add() {
    for project in on_each_forge() {
        project.ci.always(vec![Run::new("build", Running)]);
        let child = project.start(&[]);
        wait_until("CI is polled", || {
            project
                .ci
                .pushed()
                .iter()
                .any(|commit| commit.has("bug") && commit.looks > 0)
        });
        assert!(project.only_pull().draft);
        assert_has(&project.only_pull().body, "## Not ready to merge yet\n");
        project.ci.edit_pull(|pull| {
            pull.title = "Sums, at last".into();
            pull.body = format!(
                "Closes #3\r\n{}\r\nLooks good",
                pull.body.replace('\n', "\r\n")
            );
        });
        project.ci.always(vec![Run::new("build", Passed)]);
        Ran::finish(child).ok();

        let Pull {
            title, body, draft, ..
        } = project.only_pull();
        assert_eq!((&*title, draft), ("Sums, at last", false));
        assert_has(&body, "## Ready to merge\n");
        assert!(
            body.starts_with("Closes #3\r\n") && body.ends_with("\r\nLooks good"),
            "{body}"
        );
        assert_eq!(
            (
                body.matches("Add the sums").count(),
                body.matches("CI is green").count()
            ),
            (1, 1)
        );
    }
}

#[test]
fn a_kill_once_it_is_open_and_a_resume_double_neither_it_nor_a_commit() {
    for project in on_each_forge() {
        project.ci.always(vec![Run::new("build", Running)]);
        let mut child = project.start(&[]);
        wait_until("it is open", || !project.ci.pulls().is_empty());
        child.kill().unwrap();
        child.wait().unwrap();
        let head = project.head();
        project.ci.always(vec![Run::new("build", Passed)]);
        project.sandbox.ralph(&["resume"]).ok();
        assert_eq!((project.only_pull().draft, project.head()), (false, head));
    }
}

#[test]
fn a_person_s_request_is_used_and_stays_theirs() {
    for project in on_each_forge() {
        project.go_to_stage();
        let [branch, base, title, body] = ["stage", "main", "My work", "My words"].map(Into::into);
        project.ci.open_pull(Pull {
            branch,
            base,
            title,
            body,
            draft: true,
            ..Pull::default()
        });
        project.run().ok();
        let pull = project.only_pull();
        assert_eq!((&*pull.title, pull.draft), ("My work", true));
        assert!(
            pull.body.starts_with("My words\n") && pull.body.contains("CI is green"),
            "{}",
            pull.body
        );
    }
}

#[test]
fn work_from_another_branch_starts_at_its_commit_and_leaves_main_alone() {
    for project in on_each_forge() {
        let (main, stage) = (project.head(), project.go_to_stage());
        project.ci.red_while("bug");
        project.run().ok();
        assert_eq!(project.sandbox.git(&["rev-parse", "HEAD~2"]), stage);
        assert_eq!(
            (project.tip("main"), project.tip("stage")),
            (main, project.head())
        );

        // A later loop knows the request for one of ralph's own.
        project.ci.edit_pull(|pull| pull.draft = true);
        project.run().ok();
        let pull = project.only_pull();
        assert_eq!(
            (&*pull.branch, &*pull.base, pull.draft),
            ("stage", "main", false)
        );
    }
}

#[test]
fn a_remote_branch_that_moves_meanwhile_is_never_forced() {
    let project = Project::on(Service::Github);
    project.ci.red_while("bug");
    let move_it =
        "git push -q origin $(git commit-tree -p HEAD -m Theirs HEAD^{tree}):ralph/add-the-sums";
    project
        .sandbox
        .write("../after-turn", format!("[ -f bug ] || {move_it}"));
    project.run().ok();
    assert_eq!(project.tip("ralph/add-the-sums"), project.head());
    assert_eq!(
        project.sandbox.git(&["log", "-1", "--format=%s", "HEAD^2"]),
        "Theirs"
    );
    assert_eq!(project.sandbox.git(&["show", "HEAD:repairs"]), "x");
}

#[test]
fn a_request_that_appears_at_the_same_moment_is_not_doubled() {
    for project in on_each_forge() {
        project.go_to_stage();
        project.ci.open_pull(Pull {
            branch: "stage".into(),
            base: "main".into(),
            ..Pull::default()
        });
        let mut has_posted = false;
        project.ci.intercept(move |asked| {
            has_posted |= asked.method == "POST";
            let is_list = asked.path.ends_with("/pulls") || asked.path.ends_with("/merge_requests");
            (is_list && !has_posted).then(|| Reply::json(200, json!([])))
        });
        project.run().ok();
        assert_has(&project.only_pull().body, "CI is green");
    }
}

#[test]
fn a_fork_s_merge_request_from_a_branch_of_the_same_name_is_not_ours() {
    let project = Project::on(Service::Gitlab);
    let fork_s = json!([{"iid": 9, "source_project_id": 8, "target_project_id": 7}]);
    project.ci.intercept(move |asked| {
        asked
            .param("source_branch")
            .map(|_| Reply::json(200, fork_s.clone()))
    });
    project.run().ok();
    assert!(!project.only_pull().draft);
    assert_lacks(&project.ci.api.heard(), "merge_requests/9");
}

#[test]
fn a_plan_without_drafts_gets_an_ordinary_request() {
    let project = Project::on(Service::Github);
    let refusal = json!({"errors": [{"message": "Draft pull requests are not supported in this repository."}]});
    project.ci.intercept(move |asked| {
        (asked.body["draft"] == true).then(|| Reply::json(422, refusal.clone()))
    });
    project.run().ok();
    assert!(!project.only_pull().draft);
}

#[test]
fn a_refusal_to_mark_it_ready_is_reported() {
    let project = Project::on(Service::Github);
    project.ci.answer(
        "/graphql",
        json!({"data": null, "errors": [{"message": "Not accessible"}]}),
    );
    project
        .run()
        .ok()
        .says("did not mark pull request 1 ready: Not accessible");
    assert!(project.only_pull().draft);
}

#[test]
fn trouble_that_has_passed_is_left_out_of_the_summary() {
    let project = Project::on(Service::Github);
    let mut refusals = vec![Reply::json(403, json!({"message": "Not today"}))];
    project
        .ci
        .intercept(move |asked| refusals.pop_if(|_| asked.method == "POST"));
    let ran = project.run().ok().says("Not today");
    assert_lacks(
        ran.stdout.split("ralph: done after").nth(1).unwrap(),
        "Not today",
    );
    assert!(!project.only_pull().draft);
}

#[test]
fn none_is_opened_when_none_is_wanted_or_possible() {
    let project = Project::on(Service::Github);
    Ran::finish(project.start(&["--no-pr"])).ok();
    assert_lacks(&project.ci.api.heard(), "/pulls");

    let mut project = Project::on(Service::Circleci);
    project.sandbox.set_env("GITHUB_TOKEN", "");
    project
        .run()
        .ok()
        .says("No pull request will be opened")
        .says("found no GitHub token");
    assert!(project.ci.pulls().is_empty());
}

#[test]
fn a_task_cannot_run_gitlab_s_quick_actions() {
    let project = Project::on(Service::Gitlab);
    let agent = "touch feature; echo '<promise>DONE</promise>'";
    project
        .sandbox
        .ralph(&[
            "run",
            "Add sums\n```\n/merge\n<!-- ralph:end -->",
            "--agent-cmd",
            agent,
        ])
        .ok();
    let body = project.only_pull().body;
    assert_eq!(
        (
            body.matches("/merge").count(),
            body.matches("\n/merge").count()
        ),
        (1, 0),
        "{body}"
    );
}

#[test]
fn of_several_variants_only_the_winner_s_request_is_marked_ready() {
    for project in on_each_forge() {
        let main = project.head();
        project.ci.always(vec![Run::new("build", Passed)]);
        let agent = "--agent-cmd=touch feature; echo '<promise>DONE</promise>'";
        project
            .sandbox
            .ralph(&["run", "Add the sums", agent, "--variants=2", "--all"])
            .ok();
        let loops = project.sandbox.ralph(&["status", "--json"]).json();
        let winner = loops
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["variant"]["won"] == true)
            .unwrap();
        let (drafts, ready): (Vec<_>, Vec<_>) =
            project.ci.pulls().into_iter().partition(|pull| pull.draft);
        assert_eq!((drafts.len(), ready.len()), (1, 1));
        assert_eq!(winner["branch"], ready[0].branch);
        assert_eq!((project.head(), project.tip("main")), (main.clone(), main));
    }
}

#[test]
fn finished_work_is_not_done_until_its_request_is_open() {
    for project in on_each_forge() {
        // One refusal for each try of the first run, then an outage for the second.
        let mut statuses = [403, 403, 503].into_iter();
        project.ci.intercept(move |asked| {
            let status = (asked.method == "POST").then(|| statuses.next())??;
            Some(Reply::message(status, "Not today"))
        });
        project
            .run()
            .exits(2)
            .says("its pull request cannot be opened")
            .says("Not today");
        project.sandbox.ralph(&["resume"]).ok();
        assert!(!project.only_pull().draft);
        assert_eq!(project.prompts().len(), 1);
    }
}

#[test]
fn its_body_is_the_short_form_of_the_report() {
    let mut sandbox = crate::sandbox::Sandbox::new();
    sandbox.write(
        "tasks.md",
        "# Add units\n- [ ] One\n  Must be metric, says @someone.\n- [ ] Two\n",
    );
    let ci = super::fake::FakeCi::start(&mut sandbox, Service::Github);
    ci.always(vec![Run::new("build", Passed)]);
    sandbox.agent("echo '// TODO' > file; touch work-$N; claim");
    sandbox.reviewer("[ $N = 1 ] && reject 'No unit.' || { echo Tried $N.; accept; }");
    let options = [
        "--tasks=tasks.md",
        "--ci",
        "--check=true",
        "--review-cmd=../reviewer",
    ];
    sandbox
        .ralph(&[&["run", "--agent-cmd=../agent"], &options[..]].concat())
        .ok();
    let [pull] = ci.pulls().try_into().unwrap();
    assert_eq!(pull.title, "Add units");
    let head = sandbox.git(&["rev-parse", "--short=7", "HEAD"]);
    crate::report::assert_in_order(
        &pull.body,
        &[
            "## Look at 1 thing before you merge\n",
            "## Needs your eyes\n\n- **Flag:** `TODO or stub added: file`\n",
            "- [x] `One` ",
            "\n  - Criteria: `Must be metric, says @someone.`\n",
            "  - The reviewer accepted it, after 1 earlier rejection: `Tried 2.`\n",
            &format!("- [x] `Two` {}\n", head.trim()),
            "- checks: passed (`true`)\n",
        ],
    );
}
