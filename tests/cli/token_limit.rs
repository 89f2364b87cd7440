//! `--max-tokens`. Each scripted turn uses 110 tokens.

use serde_json::json;

use crate::agents::{failure, print, turn};
use crate::sandbox::Sandbox;
use crate::scripted::TAG;

#[test]
fn no_turn_starts_past_the_limit_and_a_resume_needs_a_higher_one() {
    for agent in ["claude", "gemini", "codex", "opencode", "cursor"] {
        let sandbox = Sandbox::new();
        let more = turn(agent, "Not yet.");
        sandbox.cli(agent, &[more.clone(), more, turn(agent, TAG)]);
        sandbox
            .run_cli(&["--max-tokens", "220"])
            .exits(1)
            .says("for up to 220 tokens")
            .says("used 220 tokens of a limit of 220")
            .says("--max-tokens N, with a higher limit");
        sandbox
            .ralph(&["resume"])
            .exits(2)
            .says("has used 220 tokens");
        assert_eq!(sandbox.calls(), 2);
        sandbox.ralph(&["resume", "--max-tokens", "1k"]).ok();
    }
}

#[test]
fn the_limit_is_read_as_people_write_it() {
    let sandbox = Sandbox::new();
    sandbox.cli("codex", &[turn("codex", TAG)]);
    for (written, meant) in [
        ("500_000", 500_000),
        ("'500K'", 500_000),
        ("'1.5M'", 1_500_000),
    ] {
        sandbox.write("ralph.toml", format!("max_tokens = {written}"));
        sandbox
            .run_cli(&[])
            .ok()
            .says(&format!("for up to {meant} tokens"));
    }
    for wrong in ["0", "-5", "500.000", "1,5M", "lots", "inf", "NaN", ""] {
        sandbox
            .run_cli(&["--max-tokens", wrong])
            .exits(2)
            .says("such as 500000, 500k or 1.5M");
    }
}

#[test]
fn a_limit_that_cannot_be_measured_is_refused_or_ends_the_loop() {
    let sandbox = Sandbox::new();
    let silent = print(&[json!({"type": "result", "result": "Not yet."})]);
    sandbox.cli("claude", &[silent]);
    for plain in ["--agent-cmd", "--review-cmd"] {
        sandbox
            .run_cli(&["--max-tokens=1M", plain, "echo"])
            .exits(2)
            .says("reports no tokens, so --max-tokens cannot hold");
    }
    sandbox
        .run_cli(&["--max-tokens=1M"])
        .exits(1)
        .says("reported no tokens for its turn");
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn tries_that_crash_before_they_report_cannot_hide_tokens_for_ever() {
    let sandbox = Sandbox::new();
    let (crash, more) = (failure("codex", 400, "broken"), turn("codex", "Not yet."));
    sandbox.cli(
        "codex",
        &[
            crash.clone(),
            more.clone(),
            crash.clone(),
            more.clone(),
            crash,
            more,
        ],
    );
    sandbox
        .run_cli(&["--max-tokens=1M"])
        .exits(1)
        .says("3 tries were cut short");
    assert_eq!(sandbox.calls(), 5);
}

#[test]
fn no_review_starts_past_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.cli(
        "codex",
        &[format!("echo new > file\n{}", turn("codex", TAG))],
    );
    sandbox
        .run_cli(&["--max-tokens=100", "--review"])
        .exits(1)
        .says("used 110 tokens");
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_reviewer_that_reports_no_tokens_is_named() {
    let sandbox = Sandbox::new();
    sandbox.cli(
        "codex",
        &[format!("echo new > file\n{}", turn("codex", TAG))],
    );
    sandbox.cli(
        "claude",
        &[print(&[
            json!({"type": "result", "result": "<verdict>accept</verdict>"}),
        ])],
    );
    sandbox
        .run_cli(&["--agent=codex", "--max-tokens=1M", "--review-agent=claude"])
        .ok()
        .says("The reviewer reported no tokens");
}

#[test]
fn variants_share_the_limit() {
    let sandbox = Sandbox::new();
    let calls = sandbox.root.join("calls");
    let script = format!(
        "echo call >> '{}'\n{}",
        calls.display(),
        turn("codex", "Not yet.")
    );
    sandbox.script("../bin/codex", &script);
    sandbox
        .run_cli(&[
            "--max-tokens=300",
            "--variants=2",
            "--jobs=1",
            "--check=true",
        ])
        .exits(1)
        .says("used 330 tokens of a limit of 300");
    assert_eq!(sandbox.calls(), 3);
}

#[test]
fn parallel_tasks_share_the_limit() {
    let sandbox = Sandbox::new();
    let script = format!(
        "echo call >> \"$HOME/../calls\"\n{}",
        turn("codex", "Not yet.")
    );
    sandbox.script("../bin/codex", &script);
    sandbox.write("tasks.md", "- [ ] One\n- [ ] Two\n");
    sandbox.commit_all("Plan");
    let run = [
        "run",
        "--tasks=tasks.md",
        "--parallel=2",
        "--check=true",
        "--max-tokens=300",
    ];
    sandbox
        .ralph(&run)
        .exits(1)
        .says("tokens of a limit of 300");
    // The other task's turn may be under way when the limit is reached.
    assert!((3..=4).contains(&sandbox.calls()), "{}", sandbox.calls());
}
