//! Checks that fail for another reason than the agent's work, and failures that must not go unseen.

use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, assert_lacks};

const RED_ALREADY: &str = "was red already before the loop began";

fn with_list(agent: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "tasks.md",
        "- [ ] one\n- [ ] two\n- [ ] three\n- [ ] four\n",
    );
    sandbox.commit_all("Plan");
    sandbox.agent(agent);
    sandbox
}

#[test]
fn a_program_that_is_still_missing_after_two_turns_blocks_the_loop() {
    for (check, agent) in [
        ("pytset", "touch file-$N; claim"),
        ("pytset -q", "echo working"),
        ("cd . && pytset", "claim"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.agent(agent);
        let ran = sandbox
            .run_loop(&["--check", check])
            .exits(2)
            .says("a program was not found");
        assert_eq!(sandbox.calls(), 2, "{check}");
        assert_eq!(
            ran.stdout.contains("`pytset` is not installed"),
            check.starts_with("pytset")
        );
        sandbox.script("../bin/pytset", "true");
        sandbox.agent("claim");
        sandbox.ralph(&["resume"]).ok();
    }
}

#[test]
fn an_agent_may_install_the_missing_program() {
    let sandbox = Sandbox::new();
    sandbox.script("../linter", "true");
    sandbox.agent("[ $N = 2 ] && cp ../linter ../bin; [ $N = 3 ] && claim || echo working");
    sandbox.run_loop(&["--check=linter"]).ok();
}

#[test]
fn a_check_that_was_red_already_is_named_and_costs_one_task_at_most() {
    let sandbox = with_list("touch file-$N; claim");
    let check = "--check=test -e mended || { echo 'FAILED: old bug'; false; }";
    let ran = sandbox
        .run_loop(&["--tasks=tasks.md", check, "--max-attempts=3"])
        .exits(2);
    assert_has(
        ran.stdout.split("ralph: blocked").nth(1).unwrap(),
        RED_ALREADY,
    );
    assert_eq!(sandbox.calls(), 3);
    assert_lacks(&sandbox.prompt(2), RED_ALREADY);
    assert_has(&sandbox.prompt(3), RED_ALREADY);
    sandbox.write("mended", "");
    sandbox.ralph(&["resume"]).ok().says("4 of 4");
}

#[test]
fn a_check_that_the_agent_broke_is_not_called_red_already_and_burns_no_list() {
    let sandbox = with_list("touch broken file-$N; claim");
    // The first files pass only with what git does not hold.
    sandbox.write(".gitignore", "node_modules\n");
    sandbox.commit_all("Ignore");
    sandbox.write("node_modules/package", "");
    sandbox.write("local-settings", "");
    let check =
        "--check=test -e node_modules/package && test -e local-settings && test ! -e broken";
    let ran = sandbox
        .run_loop(&["--tasks=tasks.md", check, "--max-attempts=3"])
        .exits(2)
        .says("No other task can pass");
    assert_lacks(&ran.stdout, RED_ALREADY);
    assert_eq!(sandbox.calls(), 5);
}

#[test]
fn a_closed_pipe_never_makes_a_failing_check_exit_0() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command(RALPH);
    command
        .args(["check", "--check=true", "--check=false"])
        .stdout(writer);
    // Another test's child may hold the pipe open for a moment, and then the check gets to fail.
    let code = Ran::of(&mut command, "").code;
    assert!(matches!(code, Some(141 | 1)), "{code:?}");
}

#[test]
fn checks_that_begin_alike_are_told_apart() {
    let start = format!("--check=: {};", "long".repeat(20));
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    let ran = sandbox
        .run_loop(&[
            &format!("{start} true"),
            &format!("{start} false"),
            "--max-iterations=2",
        ])
        .exits(1)
        .says("… (2)");
    assert_lacks(&ran.stdout.to_lowercase(), "flak");
}

#[test]
fn local_ci_tests_the_whole_commit_of_a_sparse_and_partial_clone() {
    for is_remote_in_reach in [true, false] {
        let mut sandbox = Sandbox::new();
        sandbox.write("app/code", "code");
        sandbox.write("tests/failing", "a test that fails");
        sandbox.publish();
        sandbox.remote(&["config", "uploadpack.allowFilter", "true"]);
        let url = format!("file://{}/remote", sandbox.root.display());
        sandbox.git(&[
            "clone",
            "-q",
            "--filter=blob:none",
            "--sparse",
            &url,
            "../clone",
        ]);
        sandbox.project = sandbox.root.join("clone");
        sandbox.git(&["sparse-checkout", "set", "app"]);
        sandbox.write(
            "ralph.toml",
            "[ci]\nprovider = 'local'\ncommands = ['test ! -e tests/failing']",
        );
        if is_remote_in_reach {
            sandbox.ralph(&["ci", "status"]).exits(1).says("red");
        } else {
            std::fs::remove_dir_all(sandbox.root.join("remote")).unwrap();
            sandbox
                .ralph(&["ci", "status"])
                .exits(2)
                .says("local CI could not run");
        }
    }
}
