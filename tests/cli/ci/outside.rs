//! The world changes during a run: people push, the base moves, and the request is merged, closed or retargeted.

use std::process::Child;

use super::Project;
use super::fake::State::{Cancelled, Passed, Running};
use super::fake::{Reply, Run, Service, Standing};
use crate::sandbox::{Ran, assert_has, assert_lacks, wait_until};

pub const BRANCH: &str = "ralph/fix-the-parser";

/// `teammate BRANCH COMMANDS` changes a branch in another clone, and pushes it.
const TEAMMATE: &str = r#"set -e; cd "$HOME/.."; clone=clone-$$; git clone -q acme/app.git $clone; cd $clone
git switch -q "$1" 2>/dev/null || git switch -qc "$1"; sh -c "$2"; git add -A; git commit -qm Theirs; git push -qf origin HEAD"#;

/// As the Caretaker it runs `../resolve` or `../answer`, as the Doctor it removes the bug, and else it runs `../build`.
const AGENT: &str = r#"
if grep -q 'is to resolve a merge conflict' ../prompt-$N; then . ../resolve
elif grep -q 'You are the Caretaker' ../prompt-$N; then . ../answer
elif is_doctor; then rm bug
else . ../build; fi
claim"#;

pub fn on_each_forge() -> impl Iterator<Item = Project> {
    [Service::Github, Service::Gitlab]
        .into_iter()
        .map(Project::with_team)
}

impl Project {
    /// A project whose agent changes the file `feature`, and whose check keeps what it saw there.
    pub fn with_team(service: Service) -> Self {
        let project = Self::on(service);
        let sandbox = &project.sandbox;
        sandbox.write("tests/sums.txt", "old\n");
        project.ci.push(sandbox, "feature", "old\n");
        sandbox.script("../bin/teammate", TEAMMATE);
        sandbox.agent(AGENT);
        sandbox.write("../build", "echo ours > feature");
        sandbox.write("../resolve", "echo both > feature");
        sandbox.script(
            "../bin/check",
            "cat feature >> ../checked; ! test -e broken",
        );
        project
    }

    pub fn teammate(&self, branch: &str, commands: &str) {
        let mut command = self.sandbox.command(self.sandbox.bin.join("teammate"));
        Ran::of(command.args([branch, commands]), "").ok();
    }

    pub fn on_remote(&self, branch: &str, file: &str) -> String {
        let file = format!("{branch}:{file}");
        self.sandbox
            .git(&["--git-dir=../acme/app.git", "show", &file])
    }

    pub fn begin(&self, options: &[&str]) -> Child {
        self.sandbox
            .start_loop(&[&["--check", "check", "--max-iterations=8"], options].concat())
    }

    fn finish(&self) -> Ran {
        Ran::finish(self.begin(&[]))
    }

    /// Starts a loop, and holds it in its wait for CI.
    fn held_in_ci(&self) -> Child {
        self.ci.always(vec![Run::new("build", Running)]);
        let child = self.begin(&[]);
        self.sandbox.wait_for_phase("waiting for CI");
        child
    }

    fn pass_ci(&self) {
        self.ci.always(vec![Run::new("build", Passed)]);
    }

    /// The branch holds the commit that the loop ended on, CI has seen that, and nothing is left over.
    fn assert_delivered(&self) {
        assert_eq!(self.tip(BRANCH), self.head());
        let pushed = self.ci.pushed();
        assert!(
            pushed
                .iter()
                .any(|it| it.sha == self.head() && it.looks > 0)
        );
        assert_eq!(self.sandbox.git(&["status", "--porcelain"]), "");
        assert!(!self.sandbox.has(".git/MERGE_HEAD"));
    }

    fn holds(&self, branch: &str) {
        self.sandbox
            .git(&["merge-base", "--is-ancestor", &self.tip(branch), "HEAD"]);
    }
}

#[test]
fn a_base_that_moves_and_conflicts_is_merged_in_and_is_not_the_agent_s_change() {
    for project in on_each_forge() {
        let theirs = "echo theirs > feature; git rm -q tests/sums.txt; mkdir -p tests; echo \"#[ignore]\" > tests/new.rs";
        let build = format!("echo ours > feature; teammate main '{theirs}'");
        project.sandbox.write("../build", build);
        let ran = Ran::finish(project.begin(&[])).ok();
        assert_lacks(&ran.stdout, "Review:");
        assert_lacks(&project.ci.pulls()[0].body, "Needs your eyes");
        assert_eq!(project.sandbox.calls(), 2);
        assert_has(&project.sandbox.prompt(2), "conflict: feature");
        assert_lacks(&project.sandbox.read("../checked"), "<<<<");
        assert_eq!(project.on_remote(BRANCH, "feature"), "both");
        project.holds("main");
        project.assert_delivered();
    }
}

#[test]
fn what_comes_in_may_change_protected_files_and_the_agent_still_may_not() {
    let project = Project::with_team(Service::Github);
    let settings = project.sandbox.read("ralph.toml");
    let settings = format!("protect = ['tests']\n{settings}");
    project.ci.push(&project.sandbox, "ralph.toml", &settings);
    project.sandbox.write(
        "../build",
        "echo ours > feature; teammate main 'echo theirs > feature; echo new > tests/sums.txt'",
    );
    project.sandbox.write(
        "../resolve",
        "echo both > feature; if [ $N = 2 ]; then echo mine; else echo new; fi > tests/sums.txt",
    );
    project.finish().ok();
    assert_lacks(&project.sandbox.prompt(2), "Protected files were changed");
    assert_has(&project.sandbox.prompt(3), "Protected files were changed");
    assert_eq!(project.sandbox.calls(), 3);
    assert_eq!(project.on_remote(BRANCH, "tests/sums.txt"), "new");
}

#[test]
fn the_original_tests_and_the_review_see_only_the_agent_s_change() {
    let project = Project::with_team(Service::Github);
    let sandbox = &project.sandbox;
    // The base changes a test and its code together, so the test as it was fails on the merged files.
    sandbox.write("sum", "old\n");
    project
        .ci
        .push(sandbox, "tests/sum_test.sh", "grep -q old sum\n");
    sandbox.script("../bin/check", "sh tests/sum_test.sh");
    let theirs = "echo theirs > feature; echo new > sum; echo grep -q new sum > tests/sum_test.sh";
    sandbox.write(
        "../build",
        format!("echo ours > feature; teammate main '{theirs}'"),
    );
    sandbox.write(
        "../resolve",
        format!("echo both > feature; teammate {BRANCH} 'touch late'"),
    );
    let reviews = sandbox.root.join("reviews");
    let review = format!(
        "cat >> {}; echo '<verdict>accept</verdict>'",
        reviews.display()
    );
    Ran::finish(project.begin(&["--changed-tests=forbid", "--review-cmd", &review])).ok();
    let reviews = sandbox.read("../reviews");
    assert_eq!(reviews.matches("You are the reviewer").count(), 2);
    assert_has(&reviews, "+both");
    assert_lacks(&reviews, "sum_test");
    assert_eq!(sandbox.calls(), 2);
    assert!(sandbox.has("late"));
}

#[test]
fn a_request_that_conflicts_is_not_done_on_a_labeller_s_green() {
    for project in on_each_forge() {
        let child = project.held_in_ci();
        project.teammate("main", "echo theirs > feature");
        project.pass_ci();
        Ran::finish(child).ok();
        project.holds("main");
        project.assert_delivered();
    }
}

#[test]
fn a_base_that_moves_without_a_conflict_is_left_alone() {
    let project = Project::with_team(Service::Github);
    let build = "echo ours > feature; teammate main 'touch other'";
    project.sandbox.write("../build", build);
    project.finish().ok();
    assert!(!project.sandbox.has("other"));
}

#[test]
fn with_no_request_a_conflict_is_flagged() {
    let project = Project::with_team(Service::Github);
    let build = "echo ours > feature; teammate main 'echo theirs > feature'";
    project.sandbox.write("../build", build);
    Ran::finish(project.begin(&["--no-pr"]))
        .ok()
        .says("Flag: the branch conflicts with main");
    assert_eq!(project.sandbox.calls(), 1);
}

#[test]
fn a_resolution_may_keep_our_side_or_be_committed_by_the_agent() {
    for resolve in [
        "echo ours > feature",
        "echo both > feature; git commit -qam Merged",
        "[ $N = 2 ] && git merge --abort || echo both > feature",
    ] {
        let project = Project::with_team(Service::Github);
        let build = "echo ours > feature; teammate main 'echo theirs > feature'";
        project.sandbox.write("../build", build);
        project.sandbox.write("../resolve", resolve);
        project.finish().ok();
        project.holds("main");
        project.assert_delivered();
    }
}

#[test]
fn conflict_markers_are_never_pushed_and_a_resume_goes_on_with_the_merge() {
    for (resolve, and_then) in [
        ("true", "true"),
        ("git commit -qam Markers", "git commit -qa --amend -m Merge"),
        ("git merge --abort", "true"),
    ] {
        let project = Project::with_team(Service::Github);
        let build = "echo ours > feature; teammate main 'echo theirs > feature'";
        project.sandbox.write("../build", build);
        project.sandbox.write("../resolve", resolve);
        project
            .finish()
            .exits(2)
            .says("3 times running: the merge of main conflicts in feature");
        assert!(project.ci.pushed().iter().all(|it| it.branch == "main"));
        project
            .sandbox
            .write("../resolve", format!("echo both > feature; {and_then}"));
        project.sandbox.ralph(&["resume"]).ok();
        assert_eq!(project.on_remote(BRANCH, "feature"), "both");
        project.holds("main");
    }
}

#[test]
fn a_teammate_s_push_is_merged_in_and_proved_again() {
    for project in on_each_forge() {
        let child = project.held_in_ci();
        let first = project.head();
        project.sandbox.write("../build", "rm broken");
        project.teammate(BRANCH, "touch theirs broken");
        // CI drops the older commit's run.
        project.ci.on_commit(move |commit| {
            let is_old = commit.sha == first;
            vec![Run::new("build", if is_old { Cancelled } else { Passed })]
        });
        Ran::finish(child).ok();
        assert_has(&project.sandbox.prompt(2), "Ralph has merged in");
        assert!(project.sandbox.has("theirs") && !project.sandbox.has("broken"));
        project.assert_delivered();
    }
}

#[test]
fn a_push_that_loses_a_race_is_merged_and_made_again() {
    let project = Project::with_team(Service::Github);
    let hook = format!(
        "unset GIT_DIR; [ -e ../raced ] || {{ touch ../raced; teammate {BRANCH} 'touch theirs'; }}"
    );
    project.sandbox.script(".git/hooks/pre-push", &hook);
    project.finish().ok();
    assert!(project.sandbox.has("theirs"));
    assert_eq!(project.sandbox.calls(), 1);
    project.assert_delivered();
}

#[test]
fn what_a_teammate_took_off_the_branch_is_not_brought_back() {
    let project = Project::with_team(Service::Github);
    let child = project.held_in_ci();
    project.teammate(BRANCH, "git reset -q --hard HEAD^; touch instead");
    let theirs = project.tip(BRANCH);
    Ran::finish(child).exits(2).says("has rewritten");
    assert_eq!(project.tip(BRANCH), theirs);
    project.pass_ci();
    project.sandbox.git(&["reset", "-q", "--keep", &theirs]);
    project.sandbox.ralph(&["resume"]).ok();
    project.assert_delivered();
}

#[test]
fn a_closed_request_cancels_the_loop_until_it_is_reopened() {
    for project in on_each_forge() {
        let child = project.held_in_ci();
        project
            .ci
            .edit_pull(|pull| pull.care.standing = Standing::Closed);
        project.pass_ci();
        Ran::finish(child).exits(130).says("closed without a merge");
        assert_eq!(project.sandbox.status()["state"], "cancelled");
        project
            .ci
            .edit_pull(|pull| pull.care.standing = Standing::Open);
        project.sandbox.ralph(&["resume"]).ok();
    }
}

#[test]
fn work_that_a_merge_left_behind_gets_a_new_request() {
    for project in on_each_forge() {
        project.sandbox.write("../build", "touch bug feature2");
        let child = project.held_in_ci();
        project.ci.merge_pull();
        project.ci.red_while("bug");
        Ran::finish(child).ok();
        let [_, second] = project.ci.pulls().try_into().unwrap();
        assert_eq!(second.care.standing, Standing::Open);
        assert!(!second.draft);
        let changes = ["diff", "--name-status", "origin/main...HEAD"];
        assert_eq!(project.sandbox.git(&changes), "D\tbug");
        assert_eq!(project.sandbox.calls(), 2);
        project.assert_delivered();
    }
}

#[test]
fn a_request_that_is_retargeted_and_made_ready_stays_so() {
    for project in on_each_forge() {
        project.teammate("release", "echo theirs > feature");
        let child = project.held_in_ci();
        project.ci.edit_pull(|pull| {
            pull.base = "release".into();
            pull.draft = false;
        });
        wait_until("the new base is merged in", || project.sandbox.calls() == 2);
        project.pass_ci();
        Ran::finish(child).ok();
        project.holds("release");
        let [pull] = project.ci.pulls().try_into().unwrap();
        assert_eq!((&*pull.base, pull.draft), ("release", false));
    }
}

#[test]
fn a_merge_overwrites_no_ignored_file() {
    let project = Project::with_team(Service::Github);
    project.sandbox.write(".git/info/exclude", "notes\n");
    project.sandbox.write("notes", "mine");
    let build = "echo ours > feature; teammate main 'echo theirs > feature; echo theirs > notes'";
    project.sandbox.write("../build", build);
    project.finish().exits(2).says("would overwrite notes");
    assert_eq!(project.sandbox.read("notes"), "mine");
    std::fs::remove_file(project.sandbox.project.join("notes")).unwrap();
    project.sandbox.ralph(&["resume"]).ok();
    project.holds("main");
}

#[test]
fn a_submodule_out_of_reach_holds_a_merge_up_and_does_not_fail_the_loop() {
    let project = Project::with_team(Service::Github);
    let sandbox = &project.sandbox;
    let library = sandbox.root.join("library");
    sandbox.git(&["config", "--global", "protocol.file.allow", "always"]);
    sandbox.git(&["clone", "-q", ".", "../library"]);
    sandbox.git(&["submodule", "-q", "add", library.to_str().unwrap(), "lib"]);
    project.ci.push(sandbox, "other", "");
    sandbox.git(&["-C", "../library", "commit", "-qm", "More", "--allow-empty"]);
    let newer = sandbox.git(&["-C", "../library", "rev-parse", "HEAD"]);
    let child = project.held_in_ci();
    let away = sandbox.root.join("away");
    std::fs::rename(&library, &away).unwrap();
    project.teammate(
        BRANCH,
        &format!("git update-index --cacheinfo 160000,{newer},lib"),
    );
    Ran::finish(child).exits(2).says("submodules");
    std::fs::rename(&away, &library).unwrap();
    project.pass_ci();
    sandbox.ralph(&["resume"]).ok();
    assert_eq!(sandbox.git(&["rev-parse", "HEAD:lib"]), newer);
}

#[test]
fn no_loop_is_done_without_a_last_look_at_its_request() {
    let project = Project::with_team(Service::Github);
    let child = project.held_in_ci();
    project.ci.intercept(|asked| {
        let is_read = asked.path.ends_with("/pulls/1") && asked.method == "GET";
        is_read.then(|| Reply::message(403, "Not for you"))
    });
    project.pass_ci();
    Ran::finish(child).exits(2).says("Not for you");
}

#[test]
fn a_closed_request_is_seen_while_git_cannot_reach_the_remote() {
    let project = Project::with_team(Service::Github);
    let child = project.held_in_ci();
    project
        .sandbox
        .git(&["config", "remote.origin.pushurl", "../nowhere.git"]);
    project
        .ci
        .edit_pull(|pull| pull.care.standing = Standing::Closed);
    project.pass_ci();
    Ran::finish(child).exits(130).says("closed without a merge");
}

#[test]
fn tasks_in_parallel_share_one_request_through_red_ci_and_a_teammate_s_push() {
    let agent = r#"case $(cat) in
        *"You are the CI Doctor"*) rm bug;;
        *"current task is: Last"*) touch last bug;;
        *) touch "part-$RALPH_VARIANT";;
    esac; echo '<promise>DONE</promise>'"#;
    for project in on_each_forge() {
        let sandbox = &project.sandbox;
        let list = "## First\n- [ ] One\n- [ ] Two\n## Then\n- [ ] Last\n";
        project.ci.push(sandbox, "tasks.md", list);
        project.ci.always(vec![Run::new("build", Running)]);
        let options = ["--tasks=tasks.md", "--parallel=2", "--check=true"];
        let child = sandbox.spawn(&[&["run", "--agent-cmd", agent], &options[..]].concat());
        wait_until("all is pushed", || {
            project.ci.pushed().iter().any(|it| it.has("last"))
        });
        let branch = sandbox.git(&["branch", "--show-current"]);
        project.teammate(&branch, "touch theirs");
        project.ci.red_while("bug");
        Ran::finish(child).ok();

        let [pull] = project.ci.pulls().try_into().unwrap();
        assert!(!pull.draft);
        for task in ["One", "Two", "Last"] {
            assert_has(&pull.body, task);
        }
        assert_eq!(project.tip(&branch), project.head());
        assert!(
            ["part-1", "part-2", "last", "theirs"]
                .iter()
                .all(|it| sandbox.has(it))
        );
        assert!(!sandbox.has("bug"));
    }
}

#[test]
fn a_kill_in_each_step_of_a_merge_loses_neither_side() {
    let project = Project::with_team(Service::Github);
    let sandbox = &project.sandbox;
    let hold = |name: &str| format!("[ -e ../{name} ] || {{ touch ../{name}; sleep 60; exit 1; }}");
    let in_merge = |name| format!("[ -e .git/MERGE_HEAD ] || exit 0\n{}", hold(name));
    sandbox.write(
        "../build",
        "echo ours > feature; teammate main 'echo theirs > feature; touch more'",
    );
    sandbox.write(
        "../resolve",
        format!("{}\necho both > feature", hold("in-turn")),
    );
    sandbox.script("../bin/check", &in_merge("in-check"));
    sandbox.script(".git/hooks/pre-commit", &in_merge("in-commit"));
    let mut child = project.begin(&[]);
    for step in ["in-turn", "in-check", "in-commit"] {
        sandbox.wait_for_file(&format!("../{step}"));
        child.kill().unwrap();
        child.wait().unwrap();
        child = sandbox.spawn(&["resume"]);
    }
    Ran::finish(child).ok();
    assert_eq!(project.on_remote(BRANCH, "feature"), "both");
    assert!(sandbox.has("more"));
    project.holds("main");
    project.assert_delivered();
}
