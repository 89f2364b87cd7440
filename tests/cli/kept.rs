//! The prompts and the output of checks that `ralph log` shows afterwards.
#![cfg(unix)]

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

fn log(sandbox: &Sandbox, flags: &[&str]) -> String {
    sandbox.ralph(&[&["log"], flags].concat()).ok().stdout
}

#[test]
fn each_prompt_and_each_check_s_output_can_be_read_afterwards() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo $N > turn; claim");
    sandbox.reviewer("accept");
    let options = [
        "--check=echo lint of $(cat turn)",
        "--check=echo test of $(cat turn) >&2; grep -q 2 turn",
        "--hidden-check=echo unseen",
        "--review-cmd=../reviewer",
    ];
    sandbox.run_loop(&options).ok();

    let prompt = log(&sandbox, &["--iteration=1", "--prompt"]);
    assert_eq!(prompt.trim_end(), sandbox.prompt(1).trim_end());
    let latest = log(&sandbox, &["--prompt"]);
    assert_eq!(latest.trim_end(), sandbox.prompt(2).trim_end());
    let for_reviewer = log(&sandbox, &["--review", "--prompt"]);
    assert_eq!(for_reviewer.trim_end(), sandbox.review_prompt(1).trim_end());

    let checks = log(&sandbox, &["--iteration=1", "--checks"]);
    for wanted in ["\nlint of 1\n", "exited with code 1", "\ntest of 1\n"] {
        assert_has(&checks, wanted);
    }
    let checks = log(&sandbox, &["--checks"]);
    assert_has(&checks, "\ntest of 2\n");
    assert_lacks(&checks, "unseen");
    sandbox
        .ralph(&["log", "--iteration=3", "--checks"])
        .exits(2)
        .says("its latest is 2");
}

#[test]
fn what_is_kept_is_bounded_and_holds_no_secret_or_control_code() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("GITHUB_TOKEN", "a-token-of-the-users");
    sandbox.agent("claim");
    sandbox.script(
        "../noisy",
        "printf 'first \\033[31m\\377\\n'; yes a-token-of-the-users | head -n 50000; echo last of $1",
    );
    let checks: Vec<_> = (1..=12).map(|n| format!("--check=../noisy {n}")).collect();
    let checks: Vec<_> = checks.iter().map(String::as_str).collect();
    sandbox.run_loop(&checks).ok();

    let kept = log(&sandbox, &["--checks"]);
    assert!(kept.len() <= 256 << 10, "{}", kept.len());
    for wanted in ["\nfirst ", "last of 1\n", "last of 12\n", " KiB]\n"] {
        assert_has(&kept, wanted);
    }
    for unwanted in ["a-token", "the-users", "\x1b"] {
        assert_lacks(&kept, unwanted);
    }
}

#[test]
fn only_the_latest_200_prompts_stay() {
    let sandbox = Sandbox::new();
    let run = ["run", "Work", "--agent-cmd=echo on", "--max-iterations=201"];
    sandbox.ralph(&run).exits(1);
    assert_has(
        &log(&sandbox, &["--iteration=2", "--prompt"]),
        "iteration 2 of",
    );
    sandbox
        .ralph(&["log", "--iteration=1", "--prompt"])
        .exits(2)
        .says("the latest 200 are kept");
}
