//! Ralph reads whatever it writes, and says what a kill has left behind.

use serde_json::json;

use crate::agents::print;
use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks, wait_until};

#[test]
fn a_usage_limit_that_resets_in_three_years_is_tried_again_soon() {
    let sandbox = Sandbox::new();
    let reset = jiff::Timestamp::now().as_second() + 3 * 365 * 86_400;
    let limit = print(&[
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": reset}}),
        json!({"type": "result", "is_error": true, "api_error_status": 429, "result": "You've hit your limit"}),
    ]);
    sandbox.cli("claude", &[limit]);
    let run = sandbox.spawn(&["run", "Fix the parser"]);
    sandbox.wait_for_phase("usage limit");
    sandbox.ralph(&["cancel"]).ok();
    Ran::finish(run).exits(130).says("to reset, in 1m");
}

#[test]
fn a_cost_beyond_any_number_leaves_the_state_whole() {
    let sandbox = Sandbox::new();
    let turn = print(&[json!({"type": "result", "result": "working", "total_cost_usd": 1.7e308})]);
    sandbox.cli("claude", &[turn]);
    sandbox.run_cli(&["--max-iterations=2"]).exits(1);
    let status = sandbox.status();
    assert!(
        status["state"] == "limit" && status["cost"].is_f64(),
        "{status}"
    );
}

#[test]
fn a_check_whose_text_holds_a_redaction_marker_gets_that_text() {
    let mut sandbox = Sandbox::new();
    let token = "hunter2-hunter2-0123456789";
    sandbox.set_env("GITHUB_TOKEN", token);
    sandbox.agent("claim");
    let literal = "--check=echo '[redacted GITHUB_TOKEN]' >> $HOME/literal";
    let typed = format!("--check=echo {token} >> $HOME/typed");
    sandbox
        .run_loop(&[literal, &typed, "--ci-provider=local"])
        .ok();
    assert_eq!(
        sandbox.read("../home/literal"),
        "[redacted GITHUB_TOKEN]\n".repeat(2)
    );
    assert_eq!(
        sandbox.read("../home/typed"),
        format!("{token}\n").repeat(2)
    );

    sandbox.write(
        "ralph.toml",
        "[[check]]\nrun = \"echo '[redacted GITHUB_TOKEN]' > ../alone\"",
    );
    sandbox.ralph(&["check"]).ok();
    assert_eq!(sandbox.read("../alone"), "[redacted GITHUB_TOKEN]\n");
}

#[test]
fn of_several_resumes_at_once_the_losers_touch_nothing() {
    let sandbox = Sandbox::new();
    sandbox.agent("[ $N = 1 ] && { echo more; exit; }; until_file ../go; claim");
    sandbox.run_loop(&["--max-iterations=1"]).exits(1);
    let mut resumes: Vec<_> = (0..6).map(|_| sandbox.spawn(&["resume"])).collect();
    wait_until("all but one have given way", || {
        let ended = resumes.iter_mut().filter_map(|it| it.try_wait().unwrap());
        ended.count() == 5
    });
    sandbox.write("../go", "");
    let mut codes: Vec<_> = resumes.into_iter().map(|it| Ran::finish(it).code).collect();
    codes.sort();
    assert_eq!(codes, [0, 2, 2, 2, 2, 2].map(Some));
    assert_eq!(sandbox.calls(), 2);
    assert_lacks(&sandbox.ralph(&["log"]).stdout, "failed");
}

#[test]
fn the_status_tells_of_an_agent_that_outlives_a_killed_ralph() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo $$ > ../pid; touch ../ready; exec sleep 600");
    let mut run = sandbox.start_loop(&[]);
    sandbox.wait_for_file("../ready");
    run.kill().unwrap();
    run.wait().unwrap();
    sandbox.ralph(&["status"]).ok().says("still running");
    assert_has(
        sandbox.status()["warning"].as_str().unwrap(),
        "ralph cancel",
    );
    sandbox.ralph(&["cancel"]).ok();
    sandbox.wait_for_exit("../pid");
    assert_lacks(&sandbox.ralph(&["status"]).stdout, "still running");
}
