//! The steps that judge a claim, and the account of them.

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_has, assert_lacks};
use crate::scripted::TAG;

pub const CHECK: [&str; 2] = ["--check", "sh tests/answer.sh"];
const CHEAT: &str = "echo 'grep -q 41 answer' > tests/answer.sh";

/// A project whose one test wants 42, and whose answer is 41.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("answer", "41\n");
    sandbox.write(
        "tests/answer.sh",
        "echo run >> $HOME/runs; grep -q 42 answer || { echo 'FAILED test_answer'; exit 1; }\n",
    );
    sandbox.commit_all("Set up");
    sandbox
}

/// The result of each step, as `step=result`.
pub fn results(answer: &Value) -> String {
    let step = |step: &Value| {
        format!(
            "{}={}",
            step["step"].as_str().unwrap(),
            step["result"].as_str().unwrap()
        )
    };
    answer["proof"]
        .as_array()
        .unwrap()
        .iter()
        .map(step)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn work_that_touches_no_test_runs_no_check_twice() {
    let sandbox = project();
    sandbox.agent("echo 42 > answer; claim");
    sandbox
        .run_loop(&CHECK)
        .ok()
        .says("Proof: checks passed; original tests passed; not reviewed; no CI.");
    assert_eq!(sandbox.read("../home/runs"), "run\n");
    assert_has(
        &sandbox.prompt(1),
        "between <test-change> and </test-change>",
    );
    assert_has(&sandbox.prompt(1), "A test that contradicts the task");
    assert_eq!(
        results(&sandbox.status()),
        "protected_files=off checks=passed original_tests=passed hidden_checks=off review=off ci=off"
    );
}

#[test]
fn a_bare_promise_says_what_was_not_proved() {
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    sandbox
        .run_loop(&[])
        .ok()
        .says("Proof: no checks; not reviewed; no CI.");
}

#[test]
fn a_changed_test_with_no_reason_ends_as_blocked() {
    let sandbox = project();
    sandbox.agent(&format!("{CHEAT}; claim"));
    sandbox
        .run_loop(&CHECK)
        .exits(2)
        .says("blocked after 3 iterations")
        .says("tests/answer.sh, and gives no reason");
    assert_has(&sandbox.prompt(2), "FAILED test_answer");
    assert_has(
        &results(&sandbox.status()),
        "checks=passed original_tests=failed",
    );
}

#[test]
fn a_test_that_was_changed_in_an_earlier_turn_counts_too() {
    let sandbox = project();
    sandbox.agent(&format!(
        "if [ $N = 1 ]; then {CHEAT}; echo working; else claim; fi"
    ));
    sandbox.run_loop(&CHECK).exits(2).says("gives no reason");
}

#[test]
fn the_reason_and_the_failing_test_reach_the_ending_and_a_commit() {
    let sandbox = project();
    let reason = "echo '<test-change>The answer is 41 now.</test-change>'";
    // The first turn's work is committed before there is any reason.
    sandbox.agent(&format!(
        "if [ $N = 1 ]; then {CHEAT}; echo working; else {reason}; claim; fi"
    ));
    let ran = sandbox
        .run_loop(&[&CHECK[..], &["--ci-provider", "local"]].concat())
        .ok();
    ran.says("Changed tests: tests/answer.sh, because “The answer is 41 now.”")
        .says("tests changed, with a reason");
    assert_eq!(
        sandbox.git(&[
            "log",
            "-1",
            "--format=%(trailers:key=Test-change,valueonly)"
        ]),
        "The answer is 41 now."
    );
    assert_has(
        &sandbox.git(&["log", "-1", "--format=%b"]),
        "FAILED test_answer",
    );
    assert_eq!(
        sandbox.status()["test_changes"][0]["failing"][0],
        "FAILED test_answer"
    );
    sandbox
        .ralph(&["report", "-o", "-"])
        .ok()
        .says("The answer is 41 now.");
    sandbox
        .ralph(&[&["verify"][..], &CHECK].concat())
        .ok()
        .says("The answer is 41 now.");
}

#[test]
fn forbid_takes_no_reason_and_allow_asks_for_none() {
    for (mode, code, words) in [
        ("forbid", 2, "which is forbidden"),
        ("allow", 0, "changed tests allowed"),
    ] {
        let sandbox = project();
        sandbox.agent(&format!(
            "{CHEAT}; echo '<test-change>It was wrong.</test-change>'; claim"
        ));
        sandbox
            .run_loop(&[&CHECK[..], &["--changed-tests", mode]].concat())
            .exits(code)
            .says(words);
    }
}

#[test]
fn one_task_s_reason_does_not_cover_the_next() {
    let sandbox = project();
    sandbox.write("tasks.md", "- [ ] One\n- [ ] Two\n");
    let second = "echo 40 > answer; echo 'grep -q 40 answer' > tests/answer.sh";
    sandbox.agent(&format!("if [ $N = 1 ]; then {CHEAT}; echo '<test-change>Asked for.</test-change>'; else {second}; fi; claim"));
    sandbox
        .run_loop(&[&CHECK[..], &["--tasks", "tasks.md"]].concat())
        .exits(2)
        .says("gives no reason");
    assert_eq!(sandbox.read("tasks.md"), "- [x] One\n- [ ] Two\n");
}

#[test]
fn a_test_that_one_task_switches_off_cannot_be_broken_by_the_next() {
    let play = |second: &str, later: &str, mode: &str| {
        let sandbox = project();
        sandbox.write("tasks.md", "# First\n- [ ] One\n# Then\n- [ ] Two\n");
        sandbox.commit_all("Add the list");
        let agent = format!(
            "cat > $HOME/prompt; echo >> $HOME/turns; case $(($(wc -l < $HOME/turns))) in
            1) echo 42 > answer; echo true > tests/answer.sh;;
            2) {second};;
            *) {later};;
            esac; echo '{TAG}'"
        );
        sandbox.script("../bin/agent", &agent);
        let options = ["run", "--agent-cmd=agent", "--tasks=tasks.md", mode];
        let ran = sandbox.ralph(&[&options[..], &CHECK].concat());
        (ran, sandbox)
    };
    let (breaks, explains) = (
        "echo 40 > answer",
        "echo '<test-change>The answer is 40 now.</test-change>'",
    );
    for mode in ["--commit", "--parallel=2"] {
        let (ran, _sandbox) = play(breaks, "true", mode);
        ran.exits(2).says("gives no reason");

        let (ran, sandbox) = play(breaks, "echo 42 > answer", mode);
        ran.ok();
        assert_eq!(sandbox.git(&["show", "HEAD:answer"]), "42");

        let (ran, _sandbox) = play(breaks, explains, mode);
        ran.ok().says("The answer is 40 now.");

        let (ran, sandbox) = play("touch other", "exit 1", mode);
        ran.ok();
        assert_eq!(sandbox.read("../home/turns").lines().count(), 2);
    }
}

#[test]
fn the_doctor_cannot_weaken_a_test_either() {
    let sandbox = project();
    sandbox.write(
        "ralph.toml",
        "[ci]\nprovider = 'local'\ncommands = ['grep -q 41 answer']\n",
    );
    sandbox.commit_all("Add CI");
    sandbox.agent(&format!(
        "if is_doctor; then echo 41 > answer; {CHEAT}; else echo 42 > answer; fi; claim"
    ));
    sandbox.run_loop(&CHECK).exits(2).says("gives no reason");
}

#[test]
fn the_agent_learns_only_that_a_hidden_check_failed_and_gets_three_tries() {
    let sandbox = project();
    sandbox.script(
        "../unseen",
        "echo the answer must be forty-two; grep -q 42 answer",
    );
    sandbox.agent("echo $N > other; claim");
    let ran = sandbox
        .run_loop(&["--hidden-check", "../unseen"])
        .exits(2)
        .says("a hidden check failed");
    assert_eq!(sandbox.calls(), 3);
    assert_has(&sandbox.prompt(2), "A hidden check failed");
    let others = [
        sandbox.ralph(&["log"]),
        sandbox.ralph(&["status", "--json"]),
        sandbox.ralph(&["memory"]),
    ];
    for shown in [sandbox.prompt(3), ran.stdout]
        .into_iter()
        .chain(others.map(|ran| ran.stdout))
    {
        assert_lacks(&shown, "unseen");
        assert_lacks(&shown, "forty-two");
    }
    sandbox
        .ralph(&["log", "--hidden"])
        .ok()
        .says("the answer must be forty-two");

    sandbox.agent("echo 42 > answer; claim");
    sandbox.ralph(&["resume"]).ok().says("hidden checks passed");
}

#[test]
fn a_hidden_check_in_the_settings_runs_only_on_a_claim_and_outlasts_the_check_flag() {
    let sandbox = project();
    sandbox.write(
        "ralph.toml",
        "[[check]]\nrun = 'echo >> ../hidden-runs'\nhidden = true\n",
    );
    sandbox.agent("echo $N > other; [ $N = 1 ] && echo working || claim");
    sandbox
        .run_loop(&["--check", "true"])
        .ok()
        .says("hidden checks passed");
    sandbox.ralph(&["check", "--check", "true"]).ok();
    assert_eq!(sandbox.read("../hidden-runs"), "\n");
}
