//! What a worktree keeps on its branch.

use super::{KEY, project};
use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

fn run(sandbox: &Sandbox, agent: &str, options: &[&str]) -> Ran {
    sandbox.script(
        "../bin/agent",
        &format!("{agent}\necho '<promise>DONE</promise>'"),
    );
    sandbox.ralph(&[&["run", "Fix it", "--agent-cmd=agent"], options].concat())
}

fn branch(sandbox: &Sandbox) -> String {
    sandbox.status()["branch"].as_str().unwrap().into()
}

#[test]
fn a_key_is_not_kept_on_the_branch_and_the_worktree_stays() {
    for commit in ["true", "git add -A; git commit -qm All"] {
        let sandbox = project();
        let agent = format!("pwd > $OUT/folder; touch code; echo {KEY} > key; {commit}");
        run(&sandbox, &agent, &["--worktree"])
            .says("stays: its branch has the work, except that key:1");
        assert_eq!(
            sandbox.git(&["ls-tree", "--name-only", &branch(&sandbox)]),
            "code\ntracked"
        );
        assert_lacks(&sandbox.git(&["log", "--branches", "-p"]), KEY);
        assert_has(
            &sandbox.read(format!("{}/key", sandbox.read("../folder").trim())),
            KEY,
        );
    }
}

#[test]
fn packages_and_logs_go_with_the_worktree_and_are_named() {
    let sandbox = project();
    let agent = "mkdir node_modules; touch node_modules/a.js dev.log code";
    run(&sandbox, agent, &["--worktree"])
        .ok()
        .says(": dev.log, node_modules/");
    assert_eq!(
        sandbox.git(&["ls-tree", "--name-only", &branch(&sandbox)]),
        "code\ntracked"
    );
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn hooks_that_will_not_run_are_named() {
    let sandbox = project();
    sandbox.script(".husky/_/pre-commit", "touch $OUT/hooked");
    sandbox.write(".husky/_/.gitignore", "*");
    sandbox.git(&["config", "core.hooksPath", ".husky/_"]);
    run(&sandbox, "touch code", &["--worktree"])
        .ok()
        .says("git hooks do not run for the commit");
    let options = ["--worktree", "--ci-provider=local", "--check=true"];
    run(&sandbox, "touch code", &options)
        .ok()
        .says("which lacks .husky/_");
    assert!(!sandbox.has("../hooked"));

    let setup = "--setup=cp -R $RALPH_PROJECT/.husky .";
    let ran = run(&sandbox, "touch code", &[&options[..], &[setup]].concat()).ok();
    assert_lacks(&(ran.stdout + &ran.stderr), "do not run");
    assert!(sandbox.has("../hooked"));
}

#[test]
fn the_kept_commit_is_signed_or_said_not_to_be() {
    let sandbox = project();
    sandbox.script(
        "../bin/signer",
        r"cat > /dev/null; [ -e $OUT/locked ] && exit 1; printf '\n[GNUPG:] SIG_CREATED \n' >&2
          printf -- '-----BEGIN PGP SIGNATURE-----\n\nsigned\n-----END PGP SIGNATURE-----\n'",
    );
    sandbox.git(&["config", "gpg.program", "signer"]);
    sandbox.git(&["config", "commit.gpgsign", "true"]);
    run(&sandbox, "touch code", &["--worktree"]).ok();
    assert_has(
        &sandbox.git(&["cat-file", "commit", &branch(&sandbox)]),
        "gpgsig",
    );
    run(&sandbox, "touch code $OUT/locked", &["--worktree"])
        .ok()
        .says("is not signed");
    assert_eq!(
        sandbox.git(&["ls-tree", "--name-only", &branch(&sandbox)]),
        "code\ntracked"
    );
}

#[test]
fn variants_that_swap_their_work_through_the_stash_do_not_win() {
    let agent = |order: &str| {
        format!(
            "cat > $OUT/prompt; after() {{ until [ -e $OUT/$1 ] || [ ! -d $OUT ]; do sleep 0.05; done; }}
             echo $RALPH_VARIANT > tracked; case $RALPH_VARIANT in {order} esac"
        )
    };
    let options = ["--variants=2", "--jobs=2", "--all", "--max-time=5m"];
    let sandbox = project();
    let crossed = "1) git stash -q; touch $OUT/a; after b; git stash pop -q; touch $OUT/c;;
                   2) after a; git stash -q; touch $OUT/b; after c; git stash pop -q;;";
    run(&sandbox, &agent(crossed), &options)
        .exits(2)
        .says("share one git stash");
    assert_has(&sandbox.read("../prompt"), "Do not use `git stash`");

    let sandbox = project();
    let in_turn = "1) git stash -q; git stash pop -q; touch $OUT/a;; 2) after a; git stash -q; git stash pop -q;;";
    let ran = run(&sandbox, &agent(in_turn), &options).ok();
    assert_lacks(&(ran.stdout + &ran.stderr), "stash");
}
