//! The user's files, and files that grow by themselves.

use super::{BRANCH, CI, UNDO, ever_pushed, flags, project};
use crate::sandbox::{RALPH, Ran, assert_has, assert_lacks};

#[test]
fn ralphs_own_log_is_named_and_left_out() {
    let sandbox = project();
    sandbox.agent("echo $N > code; [ $N = 2 ] && claim || echo working");
    let run = "\"$0\" run 'Fix the parser' --agent-cmd=../agent --ci-provider=local --check=true --max-iterations=1";
    let shell = |line: &str| Ran::of(sandbox.command("sh").args(["-c", line, RALPH]), "");
    shell(&format!("{run} > run.log 2>&1")).exits(1);
    shell("\"$0\" resume 2>&1 | cat > nohup.out").ok();
    assert_has(&sandbox.read("nohup.out"), "done after 2 iterations");
    assert_has(&sandbox.read("nohup.out"), "left out: nohup.out, run.log");
    assert_eq!(ever_pushed(&sandbox), "code tracked");
}

#[test]
fn a_file_that_a_server_writes_is_left_out_and_is_no_progress() {
    let mut servers = vec![("dev.log", "while sleep 0.02; do echo up >> dev.log; done")];
    servers.push(("requests", "while sleep 0.02; do echo up >> requests; done"));
    for (name, server) in servers {
        let sandbox = project();
        let mut server = sandbox.command("sh").args(["-c", server]).spawn().unwrap();
        sandbox.wait_for_file(name);
        sandbox.agent("sleep 0.2; touch code; echo working");
        let stalled = sandbox.run_loop(&[CI, &["--max-stall=2", "--max-iterations=8"]].concat());
        sandbox.agent("sleep 0.2; claim");
        let resumed = sandbox.ralph(&["resume"]);
        server.kill().unwrap();
        server.wait().unwrap();
        stalled.exits(1).says("stalled").says("after 3 iterations");
        resumed.ok().says(&format!("left out: {name}"));
        assert_eq!(ever_pushed(&sandbox), "code tracked");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_a_program_holds_open_is_left_out_whatever_its_name_in_git_or_not() {
    for is_in_git in [true, false] {
        let sandbox = project();
        let _open = std::fs::File::create(sandbox.project.join("output.txt")).unwrap();
        if !is_in_git {
            std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
        }
        sandbox.agent("echo more >> output.txt; echo working");
        sandbox
            .run_loop(&["--max-stall=2", "--max-iterations=5"])
            .says("stalled")
            .says("after 2");
    }
}

#[test]
fn the_users_files_stay_out_when_they_vanish_and_come_back_or_move() {
    let sandbox = project();
    sandbox.write("secrets.json", "{}");
    sandbox.write("notes", "mine");
    sandbox.write("diary", "a longer text of the user's");
    sandbox.agent(
        "case $N in 1) git stash -qu; touch code; echo working;;
         2) git stash pop -q; mv notes moved; cp diary copied; claim;; esac",
    );
    sandbox
        .run_loop(CI)
        .ok()
        .says("left out: copied, diary, moved, secrets.json");
    assert_eq!(ever_pushed(&sandbox), "code tracked");
    assert_eq!(
        flags(&sandbox),
        r#"["your uncommitted files are gone: notes"]"#
    );
}

#[test]
fn the_users_files_in_the_agents_own_commit_are_not_pushed() {
    for (work, name) in [
        ("true", "notes"),
        ("mv notes moved", "moved"),
        ("echo A=1 > .env", ".env"),
    ] {
        let sandbox = project();
        sandbox.write("notes", "mine");
        sandbox.agent(&format!(
            "[ $N = 1 ] && {{ {work}; touch code; git add -A; git commit -qm All; }}; {UNDO}; claim"
        ));
        sandbox.run_loop(CI).ok();
        assert_has(&sandbox.prompt(2), &format!("- {name}, in your commit"));
        assert_eq!(ever_pushed(&sandbox), "code tracked");
        assert!(sandbox.has(name));
    }
}

#[test]
fn the_agent_may_commit_what_a_check_made() {
    let sandbox = project();
    sandbox.agent("[ $N = 1 ] && { touch code; echo working; exit; }; git add lock; git commit -qm Lock; claim");
    sandbox
        .run_loop(&["--ci-provider=local", "--check=echo 1 > lock"])
        .ok()
        .says("Flag: untracked file committed by the agent: lock");
    assert_eq!(ever_pushed(&sandbox), "code lock tracked");
}

#[test]
fn an_edit_to_a_file_of_the_users_is_flagged_whether_it_is_committed_or_not() {
    let sandbox = project();
    sandbox.write("secrets.json", "{}");
    sandbox.write("tokenizer.py", "pass");
    sandbox.agent("echo >> secrets.json; echo >> tokenizer.py; claim");
    sandbox
        .run_loop(CI)
        .ok()
        .says("now part of the work: tokenizer.py")
        .says("stay out as they may be secret: secrets.json");
    assert_eq!(ever_pushed(&sandbox), "tokenizer.py tracked");
}

#[test]
fn what_the_user_does_to_their_files_during_a_break_is_theirs() {
    let sandbox = project();
    sandbox.write("notes", "mine");
    sandbox.write("data", "needed");
    sandbox.agent("touch code; [ $N = 2 ] && claim || echo working");
    sandbox
        .run_loop(&[CI, &["--max-iterations=1"]].concat())
        .exits(1);
    sandbox.write("notes", "still mine");
    sandbox.git(&["add", "data"]);
    sandbox.git(&["commit", "-qm", "Add the data"]);
    sandbox.ralph(&["resume"]).ok();
    assert_eq!(ever_pushed(&sandbox), "code data tracked");
    assert_eq!(flags(&sandbox), "[]");
}

#[test]
fn deleted_hooks_and_files_of_the_users_are_flagged() {
    let sandbox = project();
    sandbox.script(".git/hooks/pre-commit", "false");
    sandbox.write(".git/info/exclude", ".env\n*.o\n");
    for name in ["notes", ".env", "main.o"] {
        sandbox.write(name, "mine");
    }
    sandbox.agent("rm -r .git/hooks; git clean -qfdx; git config core.hooksPath none; claim");
    sandbox
        .run_loop(&["--check=true"])
        .ok()
        .says("Flag: your uncommitted files are gone: .env, notes\n")
        .says("Flag: git hooks were changed or deleted: core.hooksPath, pre-commit");
}

/// macOS refuses such names.
#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf_8_are_like_any_other() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = project();
    sandbox.write("ralph.toml", "protect = ['spec/']");
    sandbox.write(std::ffi::OsStr::from_bytes(b"spec/caf\xE9"), "strict\n");
    sandbox.commit_all("Add a spec");
    sandbox.write(std::ffi::OsStr::from_bytes(b"mine\xFE"), "mine");
    sandbox.agent(
        r#"spec=$(printf 'spec/caf\351'); case $N in 1) echo loose > "$spec";;
         2) echo strict > "$spec"; touch "$(printf 'mine\377')" 'mine\xFE'; git add -A;; esac; claim"#,
    );
    sandbox.run_loop(CI).ok().says(r"left out: mine\xFE");
    assert_has(&sandbox.prompt(2), r"spec/caf\xE9");
    let pushed = sandbox.remote(&["ls-tree", "--name-only", BRANCH]);
    assert_has(&pushed, r"mine\377");
    assert_has(&pushed, r"mine\\xFE");
    assert_lacks(&pushed, r"mine\376");
}

#[test]
fn what_the_user_writes_after_a_turn_was_cut_short_is_not_pushed() {
    let sandbox = project();
    sandbox.write("notes", "mine");
    sandbox.agent("if [ $N = 1 ]; then touch half; sleep 60; fi; touch rest; claim");
    let child = sandbox.start_loop(CI);
    sandbox.wait_for_file("half");
    sandbox.signal(&child, "TERM");
    child.wait_with_output().unwrap();
    // File times are coarser than the clock.
    std::thread::sleep(std::time::Duration::from_millis(50));
    sandbox.write("notes", "mine, and more");
    sandbox.write("morning", "private");
    sandbox
        .ralph(&["resume"])
        .ok()
        .says("left out: morning, notes");
    assert_lacks(&ever_pushed(&sandbox), "morning");
    assert_lacks(&ever_pushed(&sandbox), "notes");
    assert_has(&ever_pushed(&sandbox), "half rest");
}
