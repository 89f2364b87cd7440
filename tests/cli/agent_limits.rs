//! Each CLI's own ways to say that it is at a limit, and what its subagents have spent. tests/hosts has the real CLIs.

use serde_json::json;

use crate::agents::{failure, print, turn};
use crate::sandbox::{Sandbox, assert_has, assert_lacks, wait_until};
use crate::scripted::TAG;

fn codex_failure(message: &str) -> String {
    print(&[json!({"type": "turn.failed", "error": {"message": message}})]) + "exit 1"
}

fn opencode_log(rest: &str) -> String {
    format!("echo 'timestamp=2026-01-01T00:00:00.000Z {rest}' >&2\n")
}

fn opencode_error(message: &str) -> String {
    opencode_log(&format!(
        r#"level=ERROR message="stream error" session.id=ses_1 small=false error.error="AI_APICallError: {message}""#
    ))
}

fn claude_cannot_start(reason: &str) -> String {
    let result = json!({"type": "result", "is_error": true, "errors": ["It cannot start."], "startup_failure_reason": reason});
    format!(
        "[ -z \"$CLAUDE_CODE_STARTUP_FAILURE_RESULTS\" ] || {}exit 1",
        print(&[result])
    )
}

#[test]
fn a_limit_hands_over_to_the_fallback() {
    let asleep = opencode_error(r#"The \"weekly\" usage limit is reached"#) + "sleep 600";
    for (agent, script, said) in [
        (
            "codex",
            codex_failure("Your workspace is out of credits. Add credits to continue."),
            "out of credits",
        ),
        (
            "codex",
            codex_failure("You hit your spend cap set in your workspace."),
            "spend cap",
        ),
        (
            "gemini",
            failure("gemini", 400, "[API Error: over its monthly spending cap]"),
            "spending cap",
        ),
        (
            "gemini",
            failure("gemini", 429, "[API Error: Quota exceeded, limit: 0.5]"),
            "limit: 0.5",
        ),
        (
            "opencode",
            asleep,
            "OpenCode: The \"weekly\" usage limit is reached",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.cli(agent, &[script]);
        sandbox.cli("claude", &[turn("claude", TAG)]);
        let ran = sandbox.run_cli(&["--agent", agent, "--fallback-agent=claude"]);
        ran.ok()
            .says(said)
            .says("takes over until that limit resets");
        assert_eq!(sandbox.callers(), [agent, "claude"]);
    }
}

#[test]
fn what_no_wait_can_cure_is_final_and_keeps_its_message() {
    let blocked = "The model response was blocked due to safety settings.";
    let blocked_reply = print(&[
        json!({"type": "error", "severity": "error", "message": blocked}),
        json!({"type": "result", "status": "error"}),
    ]);
    let no_quota = "[API Error: Quota exceeded for metric: requests, limit: 0, model: pro. Please retry in 3s.]";
    let no_plan = "To use Codex with your ChatGPT plan, upgrade to Plus";
    for (agent, script, said) in [
        ("gemini", blocked_reply, blocked),
        ("gemini", failure("gemini", 429, no_quota), no_quota),
        ("opencode", failure("opencode", 429, no_quota), no_quota),
        ("codex", codex_failure(no_plan), no_plan),
        (
            "claude",
            claude_cannot_start("org_config_refused"),
            "It cannot start.",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.cli(agent, &[script]);
        sandbox.run_cli(&[]).exits(1);
        assert_has(sandbox.status()["reason"].as_str().unwrap(), said);
        assert_eq!(sandbox.callers(), [agent]);
    }
}

#[test]
fn a_start_that_needed_the_network_is_tried_again() {
    let sandbox = Sandbox::new();
    sandbox.cli(
        "claude",
        &[claude_cannot_start("org_config_required_unavailable")],
    );
    let mut run = sandbox.spawn(&["run", "Fix the parser"]);
    wait_until("the loop waits", || sandbox.status()["state"] == "waiting");
    sandbox.ralph(&["log"]).says("It cannot start.");
    sandbox.ralph(&["cancel"]).ok();
    run.wait().unwrap();
}

#[test]
fn opencodes_own_retry_is_left_to_it_and_its_routine_log_is_not_shown() {
    let sandbox = Sandbox::new();
    let retry = opencode_log("level=INFO message=stream session.id=ses_1 small=false");
    let script = opencode_error("usage limit") + &retry + "sleep 6\n" + &turn("opencode", TAG);
    sandbox.cli("opencode", &[script]);
    let ran = sandbox.run_cli(&["--verbose"]).ok();
    assert_eq!(sandbox.callers(), ["opencode"]);
    assert_lacks(&format!("{ran:?}"), "level=INFO");
}

#[test]
fn opencodes_subagents_count_towards_the_cost() {
    let task = json!({"type": "tool_use", "part": {"tool": "task", "state": {"metadata": {"sessionId": "ses_2"}}}});
    let nested = opencode_log("level=INFO message=created id=ses_3 parentID=ses_2");
    let work = nested + &print(&[task]) + &turn("opencode", "Not yet.");
    let export = print(&[json!({"info": {"cost": 1.0, "tokens": {"input": 1000, "output": 100}}})]);

    let sandbox = Sandbox::new();
    sandbox.cli("opencode", &[work.clone(), export]);
    let ran = sandbox.run_cli(&["--max-cost=2"]).exits(1);
    ran.says("stopped after 1 iteration").says("$2.40");
    assert_has(
        &sandbox.read("../calls"),
        "export --pure ses_2\nopencode export --pure ses_3\n",
    );

    let sandbox = Sandbox::new();
    sandbox.cli("opencode", &[work, "exit 1".into()]);
    let ran = sandbox.run_cli(&["--max-iterations=1"]).exits(1);
    ran.says("over $0.40");
}

#[test]
fn claudes_tokens_are_the_latest_total_of_all_its_models() {
    let result = |input: u32| {
        let model = json!({"inputTokens": input, "cacheReadInputTokens": 20, "outputTokens": 30});
        json!({"type": "result", "result": TAG, "usage": {"input_tokens": 1, "output_tokens": 1},
               "modelUsage": {"large": model, "small": model}})
    };
    let sandbox = Sandbox::new();
    sandbox.cli("claude", &[print(&[result(100), result(200)])]);
    sandbox.run_cli(&[]).ok().says("440 tokens in, 60 out");
}
