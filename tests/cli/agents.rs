//! The agent CLIs, played by scripts that print the events of the real ones. tests/hosts runs the real ones.

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};
use crate::scripted::TAG;

const AGENTS: [&str; 5] = ["claude", "gemini", "codex", "opencode", "cursor"];

impl Sandbox {
    /// Installs a CLI whose calls run these scripts in turn, and then the last one again and again.
    pub fn cli(&self, name: &str, turns: &[String]) {
        let (last, first) = turns.split_last().unwrap();
        let cases: String = first
            .iter()
            .zip(1..)
            .map(|(turn, call)| format!("{call}) {turn}\n;;\n"))
            .collect();
        let program = if name == "cursor" {
            "cursor-agent"
        } else {
            name
        };
        let script = format!(
            "echo {name} \"$@\" >> ../calls; N=$(grep -c '^{name} ' ../calls); cat > ../prompt-$N\n\
             case $N in\n{cases}*) {last}\n;;\nesac"
        );
        self.script(&format!("../bin/{program}"), &script);
    }

    pub fn run_cli(&self, options: &[&str]) -> Ran {
        self.ralph(&[&["run", "Fix the parser"], options].concat())
    }

    pub fn callers(&self) -> Vec<String> {
        self.read("../calls")
            .lines()
            .map(|line| line.split(' ').next().unwrap().to_owned())
            .collect()
    }
}

pub fn print(events: &[Value]) -> String {
    format!(
        "cat <<'END'\n{}END\n",
        events
            .iter()
            .map(|event| format!("{event}\n"))
            .collect::<String>()
    )
}

/// A turn with 100 tokens in and 10 out that first says the tag, then reads it from a file, and ends on `reply`.
pub fn turn(agent: &str, reply: &str) -> String {
    let input = json!({"command": "cat notes.md"});
    let message = |block| json!({"type": "assistant", "message": {"content": [block]}, "parent_tool_use_id": null});
    let words = |text| message(json!({"type": "text", "text": text}));
    let (start, end) = reply.split_at(reply.len() / 2);
    print(&match agent {
        "claude" => vec![
            words(TAG),
            message(json!({"type": "tool_use", "name": "Bash", "input": input})),
            json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": TAG}]}}),
            words(reply),
            json!({"type": "assistant", "message": {"content": [{"type": "text", "text": TAG}]}, "parent_tool_use_id": "t1"}),
            json!({"type": "result", "subtype": "success", "is_error": false, "result": reply, "total_cost_usd": 0.4,
                   "usage": {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 10}}),
        ],
        "gemini" => vec![
            json!({"type": "message", "role": "assistant", "content": format!("{TAG}\n"), "delta": true}),
            json!({"type": "tool_use", "tool_name": "run_shell_command", "parameters": input}),
            json!({"type": "tool_result", "status": "success", "output": TAG}),
            json!({"type": "message", "role": "assistant", "content": start, "delta": true}),
            json!({"type": "message", "role": "assistant", "content": end, "delta": true}),
            json!({"type": "result", "status": "success", "stats": {"input_tokens": 100, "output_tokens": 10}}),
        ],
        "codex" => vec![
            json!({"type": "error", "message": "Reconnecting... 1/5 (unexpected status 401 Unauthorized)"}),
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": TAG}}),
            json!({"type": "item.started", "item": {"type": "command_execution", "command": "cat notes.md"}}),
            json!({"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": TAG}}),
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": reply}}),
            json!({"type": "turn.completed", "usage": {"input_tokens": 100, "output_tokens": 10}}),
        ],
        "opencode" => {
            let step = |reason| {
                let tokens = json!({"input": 40, "output": 5, "cache": {"read": 10, "write": 0}});
                json!({"type": "step_finish", "part": {"reason": reason, "tokens": tokens, "cost": 0.2}})
            };
            vec![
                json!({"type": "text", "part": {"text": TAG}}),
                json!({"type": "tool_use", "part": {"tool": "bash", "state": {"input": input, "output": TAG}}}),
                step("tool-calls"),
                json!({"type": "error", "error": {"name": "ContextOverflowError", "data": {"message": "too long"}}}),
                json!({"type": "step_start", "part": {}}),
                json!({"type": "text", "part": {"text": reply}}),
                step("stop"),
            ]
        }
        _ => vec![
            words(TAG),
            json!({"type": "tool_call", "subtype": "started", "tool_call": {"shellToolCall": {"args": input}}}),
            words(reply),
            json!({"type": "result", "is_error": false, "result": format!("{TAG}\n{reply}"),
                   "usage": {"inputTokens": 100, "outputTokens": 10}}),
        ],
    })
}

/// A turn that the API ends with this status.
pub fn failure(agent: &str, status: u16, message: &str) -> String {
    let (events, code) = match agent {
        "claude" => (
            vec![
                json!({"type": "result", "is_error": true, "api_error_status": status, "result": message}),
            ],
            1,
        ),
        "gemini" => (
            vec![json!({"type": "result", "status": "error", "error": {"message": message}})],
            status % 256,
        ),
        "codex" => {
            let message = format!("unexpected status {status}: {message}");
            (
                vec![json!({"type": "turn.failed", "error": {"message": message}})],
                1,
            )
        }
        "opencode" => {
            let error =
                json!({"name": "APIError", "data": {"message": message, "statusCode": status}});
            (vec![json!({"type": "error", "error": error})], 1)
        }
        _ => return format!("echo 'Error: {message}' >&2; exit 1"),
    };
    format!("{}exit {code}", print(&events))
}

fn claude_limit(seconds_left: i64) -> String {
    let reset = jiff::Timestamp::now().as_second() + seconds_left;
    let event = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": reset}});
    print(&[event]) + &failure("claude", 429, "You've hit your 5-hour limit")
}

fn denied(reply: &str) -> String {
    let denial = json!({"tool_name": "Bash", "tool_input": {"command": "make"}});
    print(&[
        json!({"type": "result", "is_error": false, "result": reply, "permission_denials": [denial]}),
    ])
}

#[test]
fn only_the_final_message_counts_and_tools_tokens_and_cost_are_read() {
    for agent in AGENTS {
        let sandbox = Sandbox::new();
        sandbox.cli(agent, &[turn(agent, "Not yet."), turn(agent, TAG)]);
        let cost = if matches!(agent, "claude" | "opencode") {
            "$0.40"
        } else {
            "cost unknown"
        };
        let ran = sandbox
            .run_cli(&[])
            .ok()
            .says("done after 2 iterations")
            .says(": cat notes.md\n");
        ran.says("  Not yet.\n")
            .says(&format!("100 tokens in, 10 out, {cost}"));
        assert!(sandbox.prompt(1).starts_with("Fix the parser\n"));
        assert_eq!(
            sandbox.status()["cost"],
            json!((cost == "$0.40").then_some(0.8))
        );
    }
}

#[test]
fn what_cannot_work_is_refused_before_any_turn() {
    let sandbox = Sandbox::new();
    let refuses = |options: &[&str], why| drop(sandbox.run_cli(options).exits(2).says(why));
    refuses(&[], "no agent is on PATH");
    refuses(&["--agent", "cursor"], "cannot find `cursor-agent`");
    refuses(&["--agent-cmd", "aider --yes"], "cannot find `aider`");
    for agent in ["claude", "codex", "opencode"] {
        sandbox.cli(agent, &[turn(agent, TAG)]);
    }
    refuses(
        &[],
        "several agents are installed (claude, codex, opencode)",
    );
    refuses(
        &["--agent=claude", "--doctor-agent=gemini"],
        "cannot find `gemini`",
    );
    refuses(
        &["--agent=claude", "--fallback-agent=gemini"],
        "cannot find `gemini`",
    );
    refuses(
        &["--agent=claude", "--fallback-agent=claude"],
        "must differ",
    );
    refuses(&["--agent=codex", "--max-cost=5"], "Codex reports no cost");
    refuses(
        &["--agent=claude", "--fallback-agent=codex", "--max-cost=5"],
        "Codex reports no cost",
    );
    refuses(&["--agent-cmd=claude", "--max-cost=5"], "--agent-format");
    refuses(
        &["--agent=opencode", "--sandbox"],
        "OpenCode has no sandbox",
    );
    refuses(
        &["--agent-cmd=claude", "--sandbox"],
        "--sandbox needs --agent",
    );
    refuses(
        &[
            "--agent=codex",
            "--sandbox",
            "--",
            "-s",
            "danger-full-access",
        ],
        "drop one",
    );
    refuses(&["--agent=claude", "--tasks=missing.md"], "missing.md");
    sandbox.write("ralph.toml", "agent = 'clod'");
    refuses(&[], "`clod` is not an agent");
    assert_eq!((sandbox.calls(), sandbox.status()), (0, Value::Null));
}

#[test]
fn the_permission_is_printed_and_the_users_arguments_can_replace_it() {
    for (options, printed, line) in [
        (
            &[][..],
            "Gemini CLI, which may use every tool, with no sandbox",
            "--skip-trust -y\n",
        ),
        (
            &["--sandbox", "--model=pro"],
            "with pro, which may use every tool, inside its sandbox",
            "-s -y --model pro\n",
        ),
        (
            &["--", "--approval-mode=auto_edit"],
            "your `--approval-mode`",
            "--skip-trust --approval-mode=auto_edit\n",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.cli("gemini", &[turn("gemini", TAG)]);
        sandbox.run_cli(options).ok().says(printed);
        assert_has(&sandbox.read("../calls"), line);
    }
}

#[test]
fn a_model_from_the_settings_goes_only_to_its_own_agent() {
    let sandbox = Sandbox::new();
    sandbox.write("ralph.toml", "agent = 'Claude'\nmodel = 'opus'");
    for agent in ["claude", "codex"] {
        sandbox.cli(agent, &[turn(agent, TAG)]);
    }
    sandbox.run_cli(&[]).ok().says("Claude Code with opus");
    sandbox.run_cli(&["--agent=codex"]).ok();
    assert_eq!(sandbox.read("../calls").matches("--model opus").count(), 1);
}

#[test]
fn a_resumed_loop_keeps_its_agent_model_arguments_and_spend() {
    let sandbox = Sandbox::new();
    sandbox.cli("claude", &[turn("claude", "Not yet."), turn("claude", TAG)]);
    sandbox.cli("codex", &[turn("codex", TAG)]);
    sandbox
        .run_cli(&[
            "--agent=claude",
            "--model=opus",
            "--max-iterations=1",
            "--",
            "--effort",
            "low",
        ])
        .exits(1);
    sandbox.ralph(&["resume"]).ok();
    assert_eq!(
        sandbox
            .read("../calls")
            .matches("--model opus --effort low\n")
            .count(),
        2
    );
    assert_eq!(sandbox.status()["cost"], 0.8);
}

#[test]
fn a_secret_among_the_arguments_is_not_stored() {
    let (sandbox, key) = (Sandbox::new(), format!("ghp_{}", "a1B2".repeat(9)));
    sandbox.cli("claude", &[turn("claude", "Not yet."), turn("claude", TAG)]);
    let ran = sandbox
        .run_cli(&["--json", "--max-iterations=1", "--", "--key", &key])
        .exits(1);
    assert_has(&sandbox.read("../calls"), &key);
    assert_lacks(&format!("{ran:?}"), &key);
    Ran::of(
        sandbox
            .command("grep")
            .args(["-r", &key])
            .arg(sandbox.state()),
        "",
    )
    .exits(1);
    sandbox
        .ralph(&["resume"])
        .exits(2)
        .says("give the agent options again");
    sandbox.ralph(&["resume", "--agent=claude"]).ok();
}

#[test]
fn the_doctor_has_its_own_agent_and_model() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ralph.toml",
        "[ci]\nprovider = 'local'\ncommands = ['test -e fix || test ! -e work']",
    );
    sandbox.commit_all("Set up");
    sandbox.cli("claude", &[format!("touch work; {}", turn("claude", TAG))]);
    sandbox.cli("codex", &[format!("touch fix; {}", turn("codex", TAG))]);
    let ran = sandbox
        .run_cli(&[
            "--agent=claude",
            "--doctor-agent=codex",
            "--doctor-model=mini",
        ])
        .ok();
    ran.says("CI Doctor: Codex with mini").says("over $0.40");
    assert_eq!(sandbox.callers(), ["claude", "codex"]);
    assert_has(&sandbox.read("../calls"), "/.git --model mini\n");
}

#[test]
fn an_agent_that_is_not_signed_in_stops_the_loop_at_once() {
    for agent in AGENTS {
        let sandbox = Sandbox::new();
        let message = if agent == "cursor" {
            "Authentication required"
        } else {
            "Who are you?"
        };
        sandbox.cli(agent, &[failure(agent, 401, message)]);
        sandbox
            .run_cli(&[])
            .exits(1)
            .says("failed in its first iteration");
        assert_has(sandbox.status()["reason"].as_str().unwrap(), message);
        assert_eq!(sandbox.calls(), 1);
    }
}

#[test]
fn no_credit_and_a_bad_key_are_refusals_whatever_their_status() {
    for (agent, script) in [
        ("opencode", failure("opencode", 429, "insufficient_quota")),
        (
            "claude",
            failure("claude", 400, "Credit balance is too low"),
        ),
        (
            "codex",
            print(&[
                json!({"type": "turn.failed", "error": {"message": "Quota exceeded. Check your plan."}}),
            ]),
        ),
        (
            "gemini",
            failure("gemini", 400, "[API Error: API key not valid.]"),
        ),
        (
            "gemini",
            "echo 'You must specify GEMINI_API_KEY' >&2; exit 41".into(),
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.cli(agent, &[script]);
        sandbox.run_cli(&[]).exits(1);
        assert_eq!(sandbox.calls(), 1, "{agent}");
    }
}

#[test]
fn a_usage_limit_is_waited_out_and_spends_no_iteration() {
    let sandbox = Sandbox::new();
    sandbox.cli(
        "claude",
        &[
            claude_limit(1),
            claude_limit(1),
            claude_limit(-60),
            turn("claude", TAG),
        ],
    );
    let ran = sandbox
        .run_cli(&["--max-iterations=1"])
        .ok()
        .says("done after 1 iteration");
    assert_eq!(
        ran.stdout
            .matches("waiting for the usage limit to reset")
            .count(),
        3
    );
}

#[test]
fn a_wait_shows_in_the_status_and_can_be_cancelled() {
    let mut cases: Vec<_> = AGENTS
        .map(|it| (it, failure(it, 429, "Too many requests"), "reset, in 1m"))
        .into();
    cases.push(("claude", claude_limit(3 * 3600 + 1800), "reset, in 3h "));
    cases.push((
        "gemini",
        failure("gemini", 429, "Your quota will reset after 5h30m."),
        "reset, in 5h 30m",
    ));
    cases.push((
        "codex",
        failure("codex", 503, "Busy"),
        "the next try, in 15s",
    ));
    for (agent, script, wait) in cases {
        let sandbox = Sandbox::new();
        sandbox.cli(agent, &[script]);
        let run = sandbox.spawn(&["run", "Fix the parser"]);
        sandbox.wait_for_phase("waiting for the ");
        assert_eq!(sandbox.status()["state"], "waiting");
        sandbox.ralph(&["cancel"]).ok();
        Ran::finish(run)
            .exits(130)
            .says(wait)
            .says("in its first iteration");
    }
}

#[test]
fn the_fallback_takes_over_during_a_limit() {
    let sandbox = Sandbox::new();
    sandbox.cli("claude", &[claude_limit(3600)]);
    sandbox.cli("codex", &[turn("codex", "Not yet."), turn("codex", TAG)]);
    let ran = sandbox
        .run_cli(&["--agent=claude", "--fallback-agent=codex"])
        .ok();
    ran.says("5-hour limit")
        .says("Codex takes over")
        .says("done after 2 iterations");
    assert_eq!(sandbox.callers(), ["claude", "codex", "codex"]);
}

#[test]
fn the_first_agent_returns_after_its_reset_even_if_the_fallback_fails() {
    for second in [
        failure("codex", 401, "Who?"),
        failure("codex", 429, "Try again in 5 hours."),
    ] {
        let sandbox = Sandbox::new();
        sandbox.cli("claude", &[claude_limit(1), turn("claude", TAG)]);
        sandbox.cli("codex", &[second]);
        sandbox
            .run_cli(&["--agent=claude", "--fallback-agent=codex"])
            .ok();
        assert_eq!(sandbox.callers(), ["claude", "codex", "claude"]);
    }
}

#[test]
fn work_about_rate_limits_that_times_out_is_a_timeout() {
    let sandbox = Sandbox::new();
    let work = "429: You've hit your usage limit. Try again in 5 hours.";
    let reading = print(&[
        json!({"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": work}}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": work}}),
    ]);
    // The second try also hangs, but only after its turn has ended.
    sandbox.cli(
        "codex",
        &[
            format!("{reading}sleep 600"),
            format!("{}sleep 600", turn("codex", TAG)),
        ],
    );
    let ran = sandbox
        .run_cli(&["--iteration-timeout=3s"])
        .ok()
        .says("Codex timed out after 3s");
    assert_lacks(&ran.stdout, "limit to reset");
}

#[test]
fn an_agent_that_is_always_denied_stops_early() {
    for options in [&[][..], &["--check=true"]] {
        let sandbox = Sandbox::new();
        sandbox.cli("claude", &[denied("I need your approval.")]);
        sandbox
            .run_cli(options)
            .exits(1)
            .says("failed in its first iteration")
            .says("denied `Bash: make`")
            .says("your approval");
        assert_eq!(sandbox.calls(), 3);
    }
}

#[test]
fn an_agent_that_is_denied_but_makes_progress_goes_on() {
    for options in [&[][..], &["--check=true"]] {
        let sandbox = Sandbox::new();
        let after = |work| format!("{work}; {}", denied("I did what I could."));
        sandbox.cli(
            "claude",
            &[
                after("touch a"),
                after("git commit -qm x --allow-empty"),
                after("rm a"),
                denied(TAG),
            ],
        );
        sandbox
            .run_cli(options)
            .ok()
            .says("done after 4 iterations");
    }
}

#[test]
fn a_budget_of_one_dollar_ends_after_three_turns_of_forty_cents() {
    for options in [
        &["--agent=claude"][..],
        &["--agent-cmd=claude -p", "--agent-format=claude"],
    ] {
        let sandbox = Sandbox::new();
        sandbox.cli("claude", &[turn("claude", "Not yet.")]);
        sandbox
            .run_cli(&[options, &["--max-cost=1"]].concat())
            .exits(1)
            .says("spent $1.20 of a $1.00 cost limit");
        assert_eq!(
            (sandbox.calls(), &sandbox.status()["state"]),
            (3, &json!("limit"))
        );
        assert_eq!(
            sandbox.read("../calls").contains("--max-budget-usd 0.60\n"),
            options.len() == 1
        );
    }
}

#[test]
fn a_budget_stops_an_agent_that_turns_out_to_report_no_cost() {
    let sandbox = Sandbox::new();
    sandbox.cli(
        "opencode",
        &[turn("opencode", "Not yet.").replace("0.2", "0")],
    );
    sandbox
        .run_cli(&["--max-cost=1"])
        .exits(1)
        .says("reported no cost");
    assert_eq!(
        (sandbox.calls(), &sandbox.status()["cost"]),
        (1, &Value::Null)
    );
}

#[test]
fn lines_that_are_huge_broken_or_unknown_are_passed_over() {
    let sandbox = Sandbox::new();
    let junk = r#"printf '{"big":"'; head -c 3000000 /dev/zero | tr '\0' x; printf '"}\n{"type":\n[1]\n\377\n{"type":7}\n'"#;
    sandbox.cli("claude", &[format!("{junk}\n{}", turn("claude", TAG))]);
    sandbox.run_cli(&[]).ok().says("done after 1 iteration");
}

#[test]
fn a_plan_is_checked_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    let list = "# Dates\n\n- [ ] Parse dates\n  Leap years too.\n- [ ] Format dates\n";
    sandbox.cli(
        "codex",
        &[
            turn("codex", "Just do it."),
            turn("codex", &format!("Here:\n<tasks>\n{list}</tasks>")),
        ],
    );
    sandbox
        .ralph(&["plan", "Add {{ dates }}"])
        .ok()
        .says("wrote 2 tasks to tasks.md")
        .says("run --tasks tasks.md");
    assert_eq!(sandbox.read("tasks.md"), list);
    assert!(sandbox.prompt(1).starts_with("Add {{ dates }}\n"));
    assert_has(&sandbox.prompt(2), "the list has no tasks");
    assert_has(&sandbox.read("../calls"), "-s read-only");

    sandbox
        .ralph(&["plan", "Again"])
        .exits(2)
        .says("tasks.md exists already");
    sandbox
        .ralph(&["plan", "Again", "--output=no/such.md"])
        .exits(2)
        .says("does not exist");
    sandbox
        .ralph(&["plan", "Again", "--output=prd.json"])
        .exits(2)
        .says("Markdown");
    sandbox
        .ralph(&["plan", " "])
        .exits(2)
        .says("the goal is empty");
    assert_eq!(
        (sandbox.calls(), sandbox.read("tasks.md")),
        (2, list.into())
    );
}

#[test]
fn a_plan_that_fails_writes_nothing() {
    for (script, why) in [
        (
            turn("codex", "<tasks>\n- [ ] Parse da"),
            "no usable task list in 3 tries",
        ),
        (failure("codex", 401, "Who are you?"), "Who are you?"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.cli("codex", &[script]);
        sandbox.ralph(&["plan", "Add dates"]).exits(1).says(why);
        assert!(!sandbox.has("tasks.md"));
    }
}

#[test]
fn tries_that_crash_before_they_tell_their_cost_cannot_outrun_the_cost_limit() {
    let sandbox = Sandbox::new();
    let tool = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Bash", "input": {}}]}});
    let crash = print(&[tool]) + "exit 1";
    sandbox.cli(
        "claude",
        &[
            crash.clone(),
            turn("claude", "working"),
            crash,
            turn("claude", TAG),
        ],
    );
    sandbox
        .run_cli(&["--max-cost=10"])
        .exits(1)
        .says("2 tries were cut short")
        .says("over $0.40");
    sandbox.ralph(&["resume"]).ok();
}

#[test]
fn a_total_that_lacks_a_cancelled_turn_says_so() {
    let sandbox = Sandbox::new();
    sandbox.cli(
        "claude",
        &["touch ../ready; sleep 600".into(), turn("claude", TAG)],
    );
    let run = sandbox.spawn(&["run", "Fix the parser"]);
    sandbox.wait_for_file("../ready");
    sandbox.ralph(&["cancel"]).ok();
    Ran::finish(run).exits(130);
    sandbox
        .ralph(&["status"])
        .ok()
        .says("1 of 100, not finished");
    sandbox
        .ralph(&["resume"])
        .ok()
        .says("resumed loop")
        .says("over $0.40");
}

#[test]
fn a_planner_that_changes_files_is_told_on() {
    let sandbox = Sandbox::new();
    let plan = |line: &str, file| {
        sandbox
            .ralph(&["plan", "Goal", "--agent-cmd", line, "-o", file])
            .ok()
            .stdout
    };
    assert_lacks(
        &plan("echo '- [ ] One'", "a.md"),
        "changed during the planning",
    );
    assert_has(
        &plan("touch made; echo '- [ ] One'", "b.md"),
        "changed during the planning",
    );
}
