//! `ralph verify`.

use crate::proof::{CHECK, project, results};
use crate::sandbox::{Ran, Sandbox, assert_has};

fn on_branch() -> Sandbox {
    let sandbox = project();
    sandbox.git(&["switch", "-qc", "work"]);
    sandbox
}

fn verify(sandbox: &Sandbox, options: &[&str]) -> Ran {
    sandbox.ralph(&[&["verify"], options].concat())
}

#[test]
fn it_passes_honest_work_committed_or_not_and_changes_nothing() {
    let sandbox = on_branch();
    verify(&sandbox, &CHECK).exits(1).says("FAILED test_answer");
    sandbox.write("answer", "42\n");
    let check = [
        "--check",
        "sh tests/answer.sh && touch litter && echo 0 > answer",
        "--json",
    ];
    let answer = verify(&sandbox, &check).ok().json();
    assert_eq!(
        results(&answer),
        "protected_files=off checks=passed original_tests=passed hidden_checks=off review=off ci=off"
    );
    assert_eq!(sandbox.git(&["status", "--porcelain"]), " M answer");
    assert_eq!(sandbox.read("answer"), "42\n");
    assert_eq!(sandbox.ralph(&["status", "--json"]).stdout, "[]\n");
}

#[test]
fn a_changed_test_needs_a_trailer() {
    let sandbox = on_branch();
    sandbox.write("tests/answer.sh", "true\n");
    sandbox.commit_all("Loosen the test");
    verify(&sandbox, &CHECK)
        .exits(1)
        .says("gives no reason")
        .says("Test-change: REASON");
    sandbox.commit_all("Explain\n\nTest-change: The answer is free now.");
    verify(&sandbox, &CHECK)
        .ok()
        .says("The answer is free now.");
    verify(
        &sandbox,
        &[&CHECK[..], &["--changed-tests", "forbid"]].concat(),
    )
    .exits(1);
}

#[test]
fn the_branch_cannot_choose_how_it_is_judged() {
    let sandbox = project();
    sandbox.write(
        "ralph.toml",
        "protect = ['LICENSE']\n[[check]]\nrun = 'sh tests/answer.sh'\n",
    );
    sandbox.commit_all("Add settings");
    sandbox.git(&["switch", "-qc", "work"]);
    sandbox.write("ralph.toml", "[[check]]\nrun = 'true'\n");
    sandbox.commit_all("Loosen the settings");
    verify(&sandbox, &[]).exits(1).says("FAILED test_answer");
    sandbox.write("LICENSE", "mine");
    verify(&sandbox, &[])
        .exits(1)
        .says("protected files were changed: LICENSE");
}

#[test]
fn the_reviewer_gets_the_task_or_else_the_commit_messages() {
    let sandbox = on_branch();
    sandbox.write("answer", "42\n");
    sandbox.commit_all("Answer in metres");
    sandbox.reviewer("case $N in 1) accept;; 2) reject 'These are feet.';; *) echo unsure;; esac");
    verify(&sandbox, &["--review-cmd", "../reviewer"])
        .ok()
        .says("no checks");
    assert_has(&sandbox.review_prompt(1), "Answer in metres");
    verify(&sandbox, &["Use SI units", "--review-cmd", "../reviewer"])
        .exits(1)
        .says("These are feet.");
    assert_has(&sandbox.review_prompt(2), "Use SI units");
    verify(&sandbox, &["--review-cmd", "../reviewer"])
        .exits(2)
        .says("no verdict");
}

#[test]
fn it_exits_2_when_it_cannot_judge() {
    let sandbox = on_branch();
    verify(&sandbox, &[])
        .exits(2)
        .says("nothing to verify with");
    verify(&sandbox, &["--check", "true", "--base", "nowhere"])
        .exits(2)
        .says("git knows no `nowhere`");
}

#[test]
fn a_branch_that_left_the_base_early_is_judged_by_its_latest_settings() {
    let sandbox = project();
    sandbox.git(&["branch", "work"]);
    sandbox.write("ralph.toml", "[[check]]\nrun = 'sh tests/answer.sh'\n");
    sandbox.commit_all("Add settings");
    sandbox.git(&["switch", "-q", "work"]);
    sandbox.write("ralph.toml", "[[check]]\nrun = 'true'\n");
    sandbox.commit_all("Add loose settings");
    verify(&sandbox, &[]).exits(1).says("FAILED test_answer");
}
