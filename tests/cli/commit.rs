//! `--commit`: commits, with no push and no CI.

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

/// A published project with two tasks, whose remote can no longer be reached.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", "- [ ] First\n- [ ] Second\n");
    sandbox.publish();
    sandbox.git(&["remote", "set-url", "origin", "../nowhere"]);
    sandbox
}

fn subjects(sandbox: &Sandbox) -> String {
    let range = format!("main..{}", sandbox.status()["branch"].as_str().unwrap());
    sandbox.git(&["log", "--reverse", "--format=%s", &range])
}

#[test]
fn each_task_gets_a_commit_and_the_remote_is_left_alone() {
    let sandbox = project();
    sandbox.write("ralph.toml", "[ci]\ncommands = ['false']\n");
    sandbox.agent("echo $N > file-$N; claim");
    let ran = sandbox.run_loop(&["--tasks=tasks.md", "--check=true", "--commit"]);
    let said = ran.ok().stdout;
    assert_has(&said, "and pushes nothing");
    assert_has(&said, "the work is committed on ralph/");
    assert_lacks(&said, "CI is green");
    assert_eq!(subjects(&sandbox), "First\nSecond");
    assert_eq!(sandbox.git(&["status", "--short"]), "?? ralph.toml");
}

#[test]
fn only_a_turn_that_passes_the_checks_and_the_guard_is_committed() {
    let sandbox = project();
    sandbox.write("ralph.toml", "[git]\ncommit = true\n");
    sandbox.agent(
        "case $N in
           1) touch broken;;
           2) rm broken; touch half;;
           3) mkdir node_modules; touch node_modules/a.js whole; claim;;
           4) rm -r node_modules; claim;;
         esac; echo; echo",
    );
    sandbox.script("../agent-with-words", "echo working; ../agent");
    let agent = "--agent-cmd=../agent-with-words";
    let check = "--check=test ! -e broken";
    sandbox.ralph(&["run", "Fix the parser", agent, check]).ok();
    assert_eq!(sandbox.calls(), 4);
    assert_eq!(
        subjects(&sandbox),
        "Work on: Fix the parser\nFix the parser"
    );
    let touched = sandbox.git(&["log", "--format=", "--name-only", "main.."]);
    assert_eq!(touched, "whole\nhalf");
}

#[test]
fn no_ci_overrides_the_setting() {
    let sandbox = project();
    sandbox.write("ralph.toml", "[git]\ncommit = true\n");
    sandbox.agent("touch work; claim");
    sandbox.run_loop(&["--no-ci"]).ok();
    assert_eq!(sandbox.git(&["branch", "--show-current"]), "main");
    assert_has(&sandbox.git(&["status", "--short"]), "?? work");
}

#[test]
fn a_worktree_makes_a_commit_for_each_task() {
    let sandbox = project();
    let agent = "--agent-cmd=touch file-$RALPH_ITERATION; echo '<promise>DONE</promise>'";
    let options = ["run", "--tasks=tasks.md", "--worktree", agent];
    sandbox.ralph(&options).ok();
    assert_eq!(subjects(&sandbox), "First\nSecond");
}
