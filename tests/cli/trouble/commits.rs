//! Locks, signers and hooks in the way of a commit, and whose name a commit bears.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::{BRANCH, project, pushed, with_ci};
use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

const LOCKS: [&str; 3] = [
    ".git/index.lock",
    ".git/HEAD.lock",
    ".git/refs/heads/ralph/fix-the-parser.lock",
];

fn make_old_file(sandbox: &Sandbox, path: &str) {
    let file = File::create(sandbox.project.join(path)).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(3600))
        .unwrap();
}

/// Has commits signed by a program that runs `first`, and then signs.
fn sign_after(sandbox: &Sandbox, first: &str) {
    sandbox.script(
        "../bin/signer",
        &format!(
            "{first}\ncat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n\
             printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nsigned\\n-----END PGP SIGNATURE-----\\n'"
        ),
    );
    sandbox.git(&["config", "commit.gpgsign", "true"]);
    sandbox.git(&["config", "gpg.program", "signer"]);
}

#[test]
fn a_held_lock_is_waited_out() {
    for lock in LOCKS {
        let sandbox = project();
        sandbox.agent(&format!("touch code {lock}; claim"));
        let run = sandbox.start_loop(&with_ci(&[]));
        sandbox.wait_for_phase("git's lock");
        fs::remove_file(sandbox.project.join(lock)).unwrap();
        Ran::finish(run).ok();
        assert_eq!(sandbox.calls(), 1, "{lock}");
    }
}

#[test]
fn a_lock_that_is_taken_during_the_commit_is_not_blamed_on_a_hook() {
    let sandbox = project();
    sandbox.script(
        ".git/hooks/pre-commit",
        "[ -e ../once ] || touch ../once .git/HEAD.lock",
    );
    sandbox.agent("touch code; claim");
    let run = sandbox.start_loop(&with_ci(&[]));
    sandbox.wait_for_phase("git's lock");
    fs::remove_file(sandbox.project.join(".git/HEAD.lock")).unwrap();
    Ran::finish(run).ok();
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_stale_lock_is_named_and_left_alone() {
    for lock in LOCKS {
        let sandbox = project();
        make_old_file(&sandbox, "../old");
        sandbox.agent(&format!("touch code; mv ../old {lock}; claim"));
        let ran = sandbox.run_loop(&with_ci(&[])).exits(2);
        assert_lacks(&ran.says(lock).says("delete that file").stdout, "hook");
        fs::remove_file(sandbox.project.join(lock)).unwrap();
        sandbox.ralph(&["resume"]).ok();
        assert_eq!(sandbox.calls(), 1, "{lock}");
    }
}

#[test]
fn a_stale_lock_refuses_the_start() {
    let sandbox = project();
    make_old_file(&sandbox, ".git/index.lock");
    sandbox.agent("claim");
    sandbox.run_loop(&with_ci(&[])).exits(2).says("index.lock");
    assert_eq!(sandbox.calls(), 0);
}

#[test]
fn a_signer_that_fails_or_prompts_refuses_the_start() {
    for (signer, cause) in [
        ("echo 'No secret key' >&2; exit 2", "No secret key"),
        ("exec sleep 600", "passphrase"),
    ] {
        let sandbox = project();
        sign_after(&sandbox, signer);
        sandbox.agent("claim");
        let ran = sandbox.run_loop(&with_ci(&["--max-time=3s"])).exits(2);
        ran.says("cannot sign").says(cause);
        assert_eq!(sandbox.calls(), 0);
        assert_eq!(sandbox.git(&["branch", "--show-current"]), "main");
    }
}

#[test]
fn a_signer_that_fails_later_stops_the_loop_and_costs_no_turn() {
    let sandbox = project();
    sign_after(&sandbox, "[ -e ../expired ] && exit 2");
    sandbox.agent("touch code ../expired; claim");
    sandbox.run_loop(&with_ci(&[])).exits(2).says("cannot sign");
    fs::remove_file(sandbox.root.join("expired")).unwrap();
    sandbox.ralph(&["resume"]).ok();
    assert_eq!(sandbox.calls(), 1);
    assert_has(&sandbox.remote(&["cat-file", "commit", BRANCH]), "gpgsig");
}

#[test]
fn a_task_whose_commit_is_refused_is_not_done() {
    let sandbox = project();
    sandbox.script(
        ".git/hooks/commit-msg",
        "grep -q '^feat: ' \"$1\" || { echo 'start with a type'; exit 1; }",
    );
    sandbox.agent(
        "cp tasks.md ../list-$N; case $N in
         1) touch alpha; echo '<commit-summary>Add the first</commit-summary>';;
         2) echo '<commit-summary>feat: alpha</commit-summary>';;
         3) touch beta; echo '<commit-summary>feat: beta</commit-summary>';;
         esac; claim",
    );
    sandbox.run_loop(&with_ci(&["--tasks=tasks.md"])).ok();
    for told in [
        "The current task is: Alpha",
        "start with a type",
        "Add the first",
    ] {
        assert_has(&sandbox.prompt(2), told);
    }
    assert_has(&sandbox.read("../list-2"), "- [ ] Alpha");
    assert_eq!(pushed(&sandbox), "feat: alpha\nfeat: beta");
    assert_eq!(
        sandbox.git(&["log", "--format=%s", "--", "alpha"]),
        "feat: alpha"
    );
}

#[test]
fn the_edits_of_a_task_that_is_set_aside_are_committed_under_its_name() {
    for (first, second, subjects) in [
        ("touch alpha", "true", "Unfinished: Alpha\nBeta"),
        ("touch alpha broken", "rm broken", "Beta; Unfinished: Alpha"),
        ("touch alpha broken", "rm alpha broken", "Beta"),
    ] {
        let sandbox = project();
        sandbox.agent(&format!(
            "if [ $N = 1 ]; then {first}; echo working; else {second}; touch beta; claim; fi"
        ));
        sandbox
            .run_loop(&with_ci(&["--tasks=tasks.md", "--max-attempts=1"]))
            .exits(2)
            .says("“Alpha” was set aside");
        assert_eq!(pushed(&sandbox), subjects);
    }
}
