//! How `/ralph` tells the task from its options, and when it needs `ralph trust`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has};

fn submit(sandbox: &Sandbox, prompt: &str) -> Value {
    let event = json!({"session_id": "A", "prompt_id": "1", "cwd": sandbox.project, "hook_event_name": "UserPromptSubmit", "prompt": prompt});
    sandbox
        .ralph_with_input(&["hook", "claude"], event.to_string())
        .ok()
        .json()
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, prompt: &str, complaint: &str) {
    let reply = submit(sandbox, prompt);
    assert_has(
        reply["reason"]
            .as_str()
            .unwrap_or_else(|| panic!("{prompt}: {reply}")),
        complaint,
    );
}

#[test]
fn the_task_is_what_is_left_of_the_options_and_outer_quotes() {
    let sandbox = Sandbox::new();
    for (typed, task, cap) in [
        ("fix it", "fix it", 100),
        ("'fix Al's bug' --max-iterations=3", "fix Al's bug", 3),
        ("--max-iterations '3' ‘fix Al’s bug’", "fix Al’s bug", 3),
        ("“say \"hi\"” —max-iterations 3", "say \"hi\"", 3),
        ("\"a\" should be \"b\"", "\"a\" should be \"b\"", 100),
        (
            "\"say \"a\" then \"b\"\" --max-iterations 3",
            "say \"a\" then \"b\"",
            3,
        ),
        (
            "\"document --max-iterations 5\"",
            "document --max-iterations 5",
            100,
        ),
        (
            "\"run \"foo\" --verbose and fix\" --max-iterations 3",
            "run \"foo\" --verbose and fix",
            3,
        ),
        ("\"never closed --max-iterations 3", "\"never closed", 3),
        ("add a --dry-run", "add a --dry-run", 100),
        (
            "--verbose is broken - fix it",
            "--verbose is broken - fix it",
            100,
        ),
        (
            "make it pass cargo fmt --check",
            "make it pass cargo fmt --check",
            100,
        ),
        (
            "use find --max-depth 2 --max-iterations 3",
            "use find --max-depth 2",
            3,
        ),
        (
            "explain --max-iterations 5 in the docs",
            "explain --max-iterations 5 in the docs",
            100,
        ),
        (
            "one\n\n  - two\n---\n--max-iterations 3",
            "one\n\n  - two\n---",
            3,
        ),
        ("cancel the order", "cancel the order", 100),
        ("\"status\"", "status", 100),
    ] {
        let reply = submit(&sandbox, &format!("/ralph {typed}"));
        assert!(reply["decision"].is_null(), "{typed}: {reply}");
        let status = sandbox.status();
        assert_eq!(
            (&status["task"], &status["max_iterations"]),
            (&task.into(), &cap.into()),
            "{typed}"
        );
    }
    let reply = submit(&sandbox, "/ralph fix it --max-iterations 3 please");
    assert_has(
        reply["systemMessage"].as_str().unwrap(),
        "`--max-iterations` is taken as part of the task",
    );
}

#[test]
fn an_options_value_may_be_quoted() {
    let sandbox = Sandbox::new();
    let reply = submit(
        &sandbox,
        "/ralph \"x\" --completion-promise=“ALL SET” --check \"test \"a\" = a\" --check 'true --x'",
    );
    for line in [
        "<promise>ALL SET</promise>",
        "Check: test \"a\" = a\n",
        "Check: true --x\n",
    ] {
        assert_has(reply["systemMessage"].as_str().unwrap(), line);
    }
}

#[test]
fn a_near_miss_of_an_option_is_refused() {
    let sandbox = Sandbox::new();
    for typo in [
        "--max-iteration 3",
        "--max_iterations=3",
        "--maxIterations 3",
        "--max-iter 3",
        "--iterations 3",
        "--max 3",
        "--promise OK",
    ] {
        assert_refused(
            &sandbox,
            &format!("/ralph fix it {typo}"),
            "unexpected argument",
        );
        assert_refused(
            &sandbox,
            &format!("/ralph {typo} fix it"),
            "unexpected argument",
        );
    }
    assert_refused(&sandbox, "/ralph \"fix it\" --bogus", "--bogus");
    assert_refused(&sandbox, "/ralph \"fix it\" --max-iterations 3 now", "now");
    assert_refused(
        &sandbox,
        "/ralph fix it --max-iterations",
        "value is required",
    );
    assert_refused(&sandbox, "/ralph cancle", "did you mean `cancel`?");
    assert_refused(&sandbox, "/ralph --bogus", "--bogus");
    assert_refused(&sandbox, "/ralph fix it --max-cost 5", "reports no cost");
    assert!(sandbox.status().is_null());
}

#[test]
fn a_repositorys_commands_run_in_a_cli_only_while_its_settings_are_trusted() {
    let sandbox = Sandbox::new();
    let starts = |prompt| submit(&sandbox, prompt)["decision"].is_null();
    sandbox.write("ralph.toml", "max_iterations = 3");
    assert!(starts("/ralph x"));
    sandbox.write("ralph.toml", "[[check]]\nrun = 'make test'");
    assert_refused(&sandbox, "/ralph x", "run `make test`");
    assert!(starts("/ralph x --check true"));
    sandbox.ralph(&["trust"]).ok().says("make test");
    assert!(starts("/ralph x"));
    sandbox.write("ralph.toml", "[[check]]\nrun = 'make other'");
    assert_refused(&sandbox, "/ralph x", "ralph trust");
    assert!(starts("/ralph x --trust") && starts("/ralph x"));
    sandbox.write("ralph.toml", "[ci]\nprovider = 'local'");
    assert_refused(&sandbox, "/ralph x", "commit and push");
    assert!(starts("/ralph x --no-ci"));
    sandbox.write("../outside.md", "- [ ] one");
    for (settings, power) in [
        ("tasks = '../outside.md'", "read and tick"),
        ("unlimited = true", "no cap"),
    ] {
        sandbox.write("ralph.toml", settings);
        assert_refused(&sandbox, "/ralph x", power);
    }
}

#[test]
fn a_power_needs_trust_only_where_the_loop_would_use_it() {
    let sandbox = Sandbox::new();
    sandbox.write("../outside.md", "- [ ] one");
    sandbox.write("inside.md", "- [ ] one");
    for (settings, prompt) in [
        ("unlimited = true", "/ralph x --max-iterations 2"),
        ("tasks = '../outside.md'", "/ralph x --tasks inside.md"),
        ("[ci]\ncommands = ['make']\nreruns = 2", "/ralph x --no-ci"),
        ("[git]\npush = 'end'", "/ralph x"),
        ("setup = 'npm ci'", "/ralph x"),
    ] {
        sandbox.write("ralph.toml", settings);
        assert!(submit(&sandbox, prompt)["decision"].is_null(), "{settings}");
    }
    sandbox.write("ralph.toml", "pass_env = ['GH_TOKEN']");
    assert_refused(&sandbox, "/ralph x", "pass GH_TOKEN to checks and agents");
}

#[test]
fn a_refused_command_leaves_the_running_loop_alone() {
    let sandbox = Sandbox::new();
    submit(&sandbox, "/ralph first");
    sandbox.write("tasks.md", "none");
    for (prompt, complaint) in [
        ("/ralph --tasks tasks.md", "no tasks"),
        ("/ralph:resume ffffffff", "no loop has"),
    ] {
        assert_refused(&sandbox, prompt, complaint);
        assert_eq!(sandbox.status()["state"], "running");
    }
}

#[test]
fn a_loop_from_elsewhere_is_resumed_only_by_its_id_and_only_if_its_limits_can_hold() {
    let sandbox = Sandbox::new();
    sandbox.agent(r#"echo '{"type": "result", "result": "working", "total_cost_usd": 0.1}'"#);
    sandbox
        .run_loop(&[
            "--agent-format=claude",
            "--max-cost=5",
            "--max-iterations=1",
        ])
        .exits(1);
    let id = sandbox.status()["id"].as_str().unwrap().to_owned();
    assert_refused(&sandbox, "/ralph:resume", &id);
    assert_refused(&sandbox, &format!("/ralph:resume {id}"), "reports no cost");
}
