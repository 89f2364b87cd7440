//! Secrets, large files, dependency folders and conflicts.

use super::{BRANCH, CI, KEY, UNDO, ever_pushed, project};
use crate::sandbox::{Ran, assert_has, assert_lacks};

#[test]
fn a_key_in_a_file_is_never_committed_and_the_agent_is_told() {
    let mut sandbox = project();
    sandbox.set_env("BILLING_API_KEY", "Zq81-known-only-by-value");
    sandbox.agent(&format!(
        "case $N in 1) env > debug.log; echo KEY={KEY} > .env.production; echo {KEY} >> tracked;;
         2) rm debug.log; echo .env.production > .gitignore; echo 1 > tracked;; esac; claim"
    ));
    sandbox.run_loop(CI).ok().says("tracked:2 holds a secret");
    for place in [
        "debug.log, line",
        ".env.production, line 1",
        "tracked, line 2",
    ] {
        assert_has(&sandbox.prompt(2), place);
    }
    assert_lacks(&sandbox.prompt(2), KEY);
    assert_eq!(ever_pushed(&sandbox), ".gitignore tracked");
    assert_lacks(&sandbox.remote(&["log", "--all", "-p"]), KEY);
}

#[test]
fn a_key_in_the_agents_own_commits_is_not_pushed_even_if_a_later_one_removes_it() {
    for commits in [
        format!("echo {KEY} > key; git add key; git commit -qm Add; git rm -q key; git commit -qm Drop"),
        format!("git commit -q --allow-empty -m 'Use {KEY}'"),
        format!(
            "git switch -qc side; git commit -q --allow-empty -m Side; git switch -q -; git merge -q --no-ff --no-commit side
             echo {KEY} > key; git add key; git commit -qm Merge; rm key"
        ),
    ] {
        let sandbox = project();
        sandbox.agent(&format!("[ $N = 1 ] && {{ {commits}; }}; {UNDO}; touch code; claim"));
        sandbox.run_loop(CI).ok().says("holds a secret");
        assert_eq!((sandbox.calls(), ever_pushed(&sandbox)), (2, "code tracked".into()));
        assert_lacks(&sandbox.remote(&["log", "--all", "-p", "-m"]), KEY);
    }
}

#[test]
fn what_a_fixer_or_a_git_hook_adds_is_guarded_too() {
    let sandbox = project();
    sandbox.agent("touch code; claim");
    sandbox.script(
        ".git/hooks/pre-commit",
        &format!("echo {KEY} > stamp; git add stamp"),
    );
    sandbox.run_loop(CI).exits(2).says("stamp:1 in commit");
    assert_eq!(ever_pushed(&sandbox), "tracked");

    let sandbox = project();
    sandbox.agent("claim");
    sandbox.script("../bin/fixer", &format!("echo {KEY} > made"));
    sandbox.write(
        "ralph.toml",
        "[ci]\nprovider = 'local'\ncommands = ['true']\n[[check]]\nrun = 'fixer'\nfix = true",
    );
    sandbox.run_loop(&[]).exits(2).says("made:1 holds a secret");
    assert_eq!(ever_pushed(&sandbox), "tracked");
}

#[test]
fn an_agent_that_never_mends_it_is_stopped_and_a_user_can_allow_the_path() {
    let agent = format!("mkdir -p fixtures; echo {KEY} > fixtures/key; claim");
    let sandbox = project();
    sandbox.agent(&agent);
    sandbox
        .run_loop(CI)
        .exits(2)
        .says("fixtures/key:1")
        .says("allow_paths");
    assert_eq!(
        (sandbox.calls(), ever_pushed(&sandbox)),
        (3, "tracked".into())
    );
    sandbox
        .ralph(&["resume"])
        .exits(2)
        .says("`ralph resume --reload`");
    sandbox.write("ralph.toml", "[git]\nallow_paths = ['fixtures/']");
    sandbox.ralph(&["resume", "--reload"]).ok();
    assert_has(&ever_pushed(&sandbox), "fixtures/key");

    let sandbox = project();
    sandbox.agent(&agent);
    sandbox.write("ralph.toml", "[git]\nallow_paths = ['fixtures/']");
    sandbox.write("mine.csv", "1,2");
    sandbox
        .run_loop(&[CI, &["--allow-path=*.csv"]].concat())
        .ok();
    assert_eq!(ever_pushed(&sandbox), "fixtures/key mine.csv tracked");
}

#[test]
fn what_history_holds_already_and_stand_ins_pass() {
    let sandbox = project();
    let sample = format!("{KEY}\n<<<<<<< ours\n=======\n>>>>>>> theirs\n");
    sandbox.write("sample", sample);
    sandbox.write("node_modules/vendored.js", "");
    sandbox.commit_all("The user's own");
    sandbox.agent(
        "echo more >> sample; git commit -qam More; mv sample moved; touch node_modules/more.js
         echo postgres://app:postgres@localhost/app > compose.yml; printf 'Title\\n=======\\n' > readme; claim",
    );
    sandbox.run_loop(CI).ok();
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn the_users_own_uncommitted_key_refuses_the_start() {
    let sandbox = project();
    sandbox.write("tracked", KEY);
    sandbox.agent("claim");
    let options = [CI, &["--allow-dirty"]].concat();
    sandbox
        .run_loop(&options)
        .exits(2)
        .says("tracked:1 holds a secret");
    assert_eq!(sandbox.calls(), 0);
}

#[test]
fn a_huge_file_and_a_dependency_folder_are_never_committed() {
    for commit in ["true", "git add -A; git commit -qm All"] {
        let sandbox = project();
        let huge = std::fs::File::create(sandbox.root.join("huge")).unwrap();
        huge.set_len(51 << 20).unwrap();
        drop(huge);
        sandbox.agent(&format!(
            "case $N in 1) mv ../huge .; mkdir -p web/node_modules/a py/lib
             touch web/node_modules/a/index.js py/pyvenv.cfg py/lib/a.py code; {commit};;
             2) {UNDO}; printf 'huge\\nnode_modules\\npy\\n' > .gitignore;; esac; claim"
        ));
        sandbox.run_loop(CI).ok().says("is over 50 MiB");
        for told in ["- huge", "- web/node_modules/", "- py/"] {
            assert_has(&sandbox.prompt(2), told);
        }
        assert_eq!(ever_pushed(&sandbox), ".gitignore code tracked");
    }
}

#[test]
fn conflict_markers_go_back_to_the_agent() {
    let stash = "echo mine > tracked; git stash -q; echo other > tracked; git commit -qam Other; git stash pop";
    let pick = "git switch -qc side; echo side > tracked; git commit -qam Side; git switch -q -
                echo other > tracked; git commit -qam Other; git cherry-pick side";
    for (mess, format) in [(stash, "files"), (pick, "files"), (pick, "reftable")] {
        let mut sandbox = project();
        // A git from before reftables ignores this, and tests the usual format again.
        sandbox.set_env("GIT_DEFAULT_REF_FORMAT", format);
        std::fs::remove_dir_all(&sandbox.project).unwrap();
        let mut clone = sandbox.command("git");
        Ran::of(
            clone
                .current_dir(&sandbox.root)
                .args(["clone", "-q", "remote", "project"]),
            "",
        )
        .ok();
        sandbox.agent(&format!(
            "if [ $N = 1 ]; then {mess}; else echo both > tracked; fi; claim"
        ));
        sandbox.run_loop(CI).ok();
        assert_has(
            &sandbox.prompt(2),
            "tracked, line 1: it has conflict markers",
        );
        assert_eq!(
            sandbox.remote(&["show", &format!("{BRANCH}:tracked")]),
            "both"
        );
        assert_lacks(&sandbox.remote(&["log", "--all", "-p"]), "<<<<<<<");
    }
}

#[test]
fn what_a_merge_brings_from_the_remote_is_not_the_agents() {
    let sandbox = project();
    sandbox.git(&["switch", "-qc", "theirs"]);
    sandbox.write("their-key", KEY);
    sandbox.commit_all("Theirs");
    sandbox.git(&["push", "-q", "origin", "theirs"]);
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.agent("touch code; git add code; git commit -qm Code; git merge -q --no-edit origin/theirs; claim");
    sandbox.run_loop(CI).ok();
    assert_eq!(sandbox.calls(), 1);
}
