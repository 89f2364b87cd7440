//! RalphCI's projects, run as they are.

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

const PROMPT: &str = "@plan.md @activity.md @tasks.json\n\n## Current Task\n\n\
    The CLI will insert the current task details here when invoking the agent.\n\n## Signals\n\n\
    <promise>success</promise>\n\nmeans that the task is finished.\n";
const ACTIVITY: &str = "# Log\n\n## Current Status\n**Last Updated:** 2020-01-01\n**Tasks Completed:** 0\n\
    **Current Task:** None yet\n\n---\n\n## CI Status Log\n\n---\n\n## Session Log\n\nAn old entry.\n";
const WORK: &str = "echo work > file-$RALPH_ITERATION; echo '<promise>success</promise>'";

/// A committed project with two tasks, in `folder`. Its `pnpm` fails `test:run` while a file `broken` exists.
fn project_in(folder: &str, config: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let task = |title| json!({"category": "core", "description": title, "steps": ["Test leap years"], "passes": false});
    let scripts = json!({"scripts": {"format:fix": "x", "lint:fix": "x", "test:run": "x"}});
    for (name, content) in [
        ("ralphci.json", config.to_string()),
        (
            "tasks.json",
            json!([task("Parse dates"), task("Print dates")]).to_string(),
        ),
        (
            "plan.md",
            "# Plan: a date parser\n\nUse no library.\n".into(),
        ),
        ("prompt.md", PROMPT.into()),
        ("activity.md", ACTIVITY.into()),
        ("package.json", scripts.to_string()),
    ] {
        sandbox.write(format!("{folder}/{name}"), content);
    }
    // Local CI has no copy of the ignored file, so it can be red where the gate is green.
    let pnpm = "echo \"$*\" >> \"$HOME/pnpm\"\n[ \"$1\" != test:run ] && exit\n\
                [ ! -e broken ] && { [ ! -e needs-secret ] || [ -e secret ]; }";
    sandbox.script("../bin/pnpm", pnpm);
    sandbox.write(".gitignore", "secret\n");
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "-qm", "Scaffold"]);
    sandbox.git(&["init", "-q", "--bare", "-b", "main", "../remote"]);
    sandbox.git(&[
        "remote",
        "add",
        "origin",
        sandbox.root.join("remote").to_str().unwrap(),
    ]);
    sandbox.git(&["push", "-q", "origin", "main"]);
    sandbox
}

fn project(config: Value) -> Sandbox {
    project_in(".", config)
}

fn with_ci() -> Value {
    json!({"ci": {"provider": "local"}})
}

fn without_ci() -> Value {
    json!({"ci": {"enabled": false}})
}

fn run(sandbox: &Sandbox, agent: &str, flags: &[&str]) -> Ran {
    let agent = format!("cat > \"$HOME/prompt-$RALPH_ITERATION\"; {agent}");
    sandbox.ralph(&[&["run", "--agent-cmd", &agent], flags].concat())
}

fn read_json(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.read(path)).unwrap()
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[name].clone())
        .collect()
}

#[test]
fn a_project_runs_to_a_green_commit_that_its_logs_leave_alone() {
    let sandbox = project_in(
        "apps/dates",
        json!({"uniqueId": "run-1", "ci": {"provider": "local"}}),
    );
    let agent = format!(
        "echo 'From the agent.' >> activity.md; git add -A; echo '<commit-description>The body.</commit-description>'; {WORK}"
    );
    run(&sandbox, &agent, &["-w", "apps/dates"]).ok();

    let prompt = sandbox.read("../home/prompt-2");
    for wanted in [
        "Use no library.",
        "The current task is: Print dates",
        "Test leap years",
        "<promise>success",
    ] {
        assert_has(&prompt, wanted);
    }
    assert_lacks(&prompt, "The CLI will insert");
    assert_lacks(&prompt, "@activity.md");
    assert_has(
        &sandbox.read("../home/pnpm"),
        "format:fix\nlint:fix\ntest:run\n",
    );
    assert_eq!(
        column(&read_json(&sandbox, "apps/dates/tasks.json"), "passes"),
        json!([true, true])
    );

    assert_eq!(
        sandbox.git(&["log", "--format=%s: %b", "main.."]),
        "Print dates: The body.\n\nParse dates: The body."
    );
    let head = sandbox.git(&["rev-parse", "HEAD"]);
    assert_eq!(
        sandbox.git(&["rev-parse", "origin/apps/dates__run-1"]),
        head
    );
    assert_eq!(
        sandbox.git(&["status", "--porcelain"]),
        " M apps/dates/activity.md\n?? apps/dates/metrics.json"
    );

    let activity = sandbox.read("apps/dates/activity.md");
    let status = format!(
        "**Tasks Completed:** 2\n**Current Task:** None\n**CI Status:** success on {}",
        &head[..7]
    );
    for wanted in [
        &status,
        "An old entry.",
        "From the agent.",
        "### Outcome",
        "task done: Parse dates",
    ] {
        assert_has(&activity, wanted);
    }
    assert_eq!(activity.matches(" - Iteration ").count(), 2, "{activity}");
    let metrics = read_json(&sandbox, "apps/dates/metrics.json");
    assert_eq!(
        column(&metrics["iterations"], "taskWorkedOn"),
        json!(["Parse dates", "Print dates"])
    );
    assert_eq!(metrics["summary"]["tasksCompleted"], 2);
    assert_eq!(
        metrics["summary"]["totalCost"],
        Value::Null,
        "an unknown cost is not a cost of nothing"
    );
    assert!(
        metrics["endTime"].is_string() && metrics["summary"]["timeToFirstCIGreen"].is_u64(),
        "{metrics}"
    );
}

#[test]
fn the_logs_are_no_progress_and_do_not_keep_the_next_run_from_starting() {
    let in_git = project(with_ci());
    let outside_git = project(without_ci());
    std::fs::remove_dir_all(outside_git.project.join(".git")).unwrap();
    for sandbox in [in_git, outside_git] {
        for _ in 0..2 {
            let ran = run(
                &sandbox,
                "echo busy >> activity.md; echo Thinking.",
                &["--max-stall", "2"],
            );
            ran.exits(1).says("no file changed in 2 iterations");
        }
        assert!(
            !sandbox.has("../home/pnpm"),
            "the gate had nothing to check"
        );
    }
}

#[test]
fn in_a_worktree_the_agents_log_causes_no_commit_after_the_verdict() {
    let sandbox = project(json!({"uniqueId": "one", "ci": {"provider": "local"}}));
    run(
        &sandbox,
        &format!("echo busy >> activity.md; {WORK}"),
        &["--worktree"],
    )
    .ok();
    assert_eq!(
        sandbox.git(&["log", "--format=%s", "--branches", "--not", "main"]),
        "Print dates\nParse dates"
    );
}

#[test]
fn complete_claims_one_task_and_must_pass_the_gate() {
    let sandbox = project(without_ci());
    let agent = "case $RALPH_ITERATION in 1) touch broken;; *) rm broken;; esac; echo '<promise>COMPLETE</promise>'";
    run(&sandbox, agent, &["-m", "2"]).exits(1).says("cap of 2");
    assert_eq!(
        column(&read_json(&sandbox, "tasks.json"), "passes"),
        json!([true, false])
    );
    let outcomes = column(
        &read_json(&sandbox, "metrics.json")["iterations"],
        "outcome",
    );
    assert_eq!(outcomes, json!(["review-gate-failed", "success-local"]));
}

#[test]
fn signals_count_only_when_stated_by_the_right_role() {
    let replies = [
        ("echo '<promise>ci-pending</promise>'", 0),
        ("echo '<promise>ci-fix-attempted</promise>'", 1),
        ("echo 'I will print <promise>success</promise> later'", 1),
        ("cat \"$HOME/prompt-1\"", 1),
        (
            "echo 'I need a key.'; echo '<promise>needs-human</promise>'",
            2,
        ),
    ];
    for (agent, code) in replies {
        run(&project(without_ci()), agent, &["-m", "2"]).exits(code);
    }
}

#[test]
fn only_a_fix_that_turns_ci_green_counts_as_one() {
    let sandbox = project(with_ci());
    let agent = format!(
        "case $RALPH_ITERATION in 1) touch secret needs-secret; {WORK};; \
         2) touch attempt; echo '<promise>ci-fix-attempted</promise>';; \
         3) rm needs-secret; echo '<promise>ci-fix-attempted</promise>';; *) {WORK};; esac"
    );
    run(&sandbox, &agent, &[]).ok();
    let metrics = read_json(&sandbox, "metrics.json");
    assert_eq!(
        column(&metrics["iterations"], "ciStatusAtStart"),
        json!(["not_run", "failed", "failed", "success"])
    );
    assert_eq!(
        column(&metrics["iterations"], "ciFailureFixed"),
        json!([false, false, true, false])
    );
    assert_eq!(metrics["summary"]["ciFailuresEncountered"], 2);
    assert_eq!(metrics["summary"]["ciFailuresFixed"], 1);
}

#[test]
fn the_push_follows_the_file_and_the_flags() {
    let sandbox = project(json!({"git": {"pushMode": "epilogue"}, "ci": {"provider": "local"}}));
    run(&sandbox, WORK, &["--branch-strategy", "direct-to-main"]).ok();
    assert_eq!(
        sandbox.git(&["rev-parse", "origin/main"]),
        sandbox.git(&["rev-parse", "HEAD"])
    );
    assert_eq!(
        read_json(&sandbox, "metrics.json")["summary"]["ciPushesTotal"],
        1
    );

    let in_file = json!({"ci": {"provider": "local", "autoPush": false}});
    for (config, flags) in [
        (in_file, &["-m", "1"][..]),
        (with_ci(), &["-m", "1", "--no-auto-push"]),
    ] {
        let sandbox = project(config);
        run(&sandbox, WORK, flags).exits(1);
        assert_eq!(
            sandbox.git(&["log", "--format=%s", "HEAD", "--not", "--remotes"]),
            "Parse dates"
        );
    }
}

#[test]
fn each_key_or_flag_that_does_nothing_is_named() {
    let config = json!({"afk": true, "taskSelection": "smart", "reviewGate": {"testEnabled": false}, "ci": {"provider": "local"}});
    let flags = [
        "-m",
        "1",
        "--push-every-commit",
        "--no-require-green",
        "--serve",
        "--serve-port",
        "3000",
    ];
    let mut ran = run(&project(config), WORK, &flags)
        .exits(1)
        .says("did you mean `reviewGate.testsEnabled`?");
    for name in [
        "`afk`",
        "`taskSelection`",
        "--push-every-commit",
        "--no-require-green",
        "--serve",
        "--serve-port",
    ] {
        ran = ran.says(&format!("{name} is ignored"));
    }

    let scaffold = json!({
        "runner": "claude",
        "buildAgent": {"timeoutMinutes": 10, "verbose": true},
        "git": {"autoPush": true, "pushOnLocalSuccess": true},
        "ci": {"enabled": true, "provider": "circleci", "waitForCI": true, "maxCIWaitSeconds": 300,
               "requireGreenBeforeComplete": true, "approvalGateEnabled": true, "branchStrategy": "feature-branch",
               "doctor": {"enabled": true, "maxLogLength": 0}},
        "reviewGate": {"enabled": true, "testTimeoutSeconds": 60, "formatFixEnabled": true, "lintFixEnabled": true,
                       "testsEnabled": true},
    });
    let ran = run(
        &project(scaffold),
        WORK,
        &[
            "--no-ci",
            "--no-serve",
            "--no-approval-gate",
            "--ci-wait",
            "9",
        ],
    )
    .ok();
    assert_lacks(&(ran.stdout + &ran.stderr), "ignored");
}

#[test]
fn a_wrong_value_is_refused_before_any_turn() {
    for (config, message) in [
        (
            r#"{"ci": {"enabled": "maybe"}}"#,
            "`ci.enabled` is \"maybe\"; give true or false",
        ),
        (r#"{"ci": false}"#, "`ci` must be an object"),
        (r#"{"runner": "eliza"}"#, "give claude or gemini"),
        (
            r#"{"reviewGate": {"testTimeoutSeconds": -1}}"#,
            "a number of 0 or more",
        ),
        ("{\n\"runner\": }", "line 2"),
        ("[]", "one object"),
    ] {
        let sandbox = project(json!({}));
        sandbox.write("ralphci.json", config);
        run(&sandbox, WORK, &[])
            .exits(2)
            .says("ralphci.json")
            .says(message);
        assert!(!sandbox.has("../home/prompt-1"));
    }
}

#[test]
fn files_are_read_and_written_as_people_save_them() {
    let sandbox = project(json!({}));
    sandbox.write(
        "ralphci.json",
        "\u{FEFF}{ // ours\r\n \"CI\": {\"Enabled\": \"false\",},\r\n}",
    );
    sandbox.write(
        "plan.md",
        "\u{FEFF}# Café"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    sandbox.write("prompt.md", PROMPT.replace(' ', "\u{A0}"));
    sandbox.write("activity.md", ACTIVITY.replace('\n', "\r\n"));
    run(&sandbox, WORK, &[]).ok();
    assert_has(&sandbox.read("../home/prompt-1"), "\n\n# Café\n");
    assert_lacks(&sandbox.read("../home/prompt-1"), "insert");
    let activity = sandbox.read("activity.md");
    assert_eq!(
        activity.matches('\n').count(),
        activity.matches("\r\n").count()
    );
    assert_eq!(activity.matches("## Current Status").count(), 1);
}

#[test]
fn the_gate_uses_the_projects_own_package_manager_and_fails_without_it() {
    let sandbox = project(without_ci());
    sandbox.write("package-lock.json", "{}");
    sandbox.write("package.json", r#"{"scripts": {"test": "x"}}"#);
    sandbox.ralph(&["check"]).exits(1).says("not found");
    sandbox.script("../bin/npm", "echo \"$*\" >> ../npm");
    sandbox.ralph(&["check"]).ok();
    assert_eq!(sandbox.read("../npm"), "run test\n");
}

#[test]
fn the_gate_starts_to_run_once_a_task_has_made_the_package() {
    let sandbox = project(without_ci());
    sandbox.git(&["rm", "-q", "package.json"]);
    let agent = format!("[ $RALPH_ITERATION = 2 ] && echo {{}} > package.json; {WORK}");
    run(&sandbox, &agent, &[]).ok().says("no test runs until");
    assert_eq!(
        sandbox
            .read("../home/pnpm")
            .matches("run --if-present test:run")
            .count(),
        1
    );
}

#[test]
fn the_older_layout_keeps_its_tasks_in_the_plan() {
    let sandbox = project(json!({}));
    sandbox.write(
        "plan.md",
        format!("# Plan\n\n```json\n{}\n```\n", sandbox.read("tasks.json")),
    );
    sandbox.git(&["rm", "-q", "tasks.json", "ralphci.json"]);
    run(&sandbox, WORK, &[]).ok().says("2 of 2 tasks");
    assert_lacks(&sandbox.read("plan.md"), "false");
}

#[test]
fn a_typed_task_gets_the_gate_but_not_the_list() {
    let sandbox = project(without_ci());
    run(
        &sandbox,
        "echo '<promise>DONE</promise>'",
        &["Fix the typo"],
    )
    .ok()
    .says("the checks passed");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[cfg(unix)]
#[test]
fn a_log_that_is_a_link_is_not_written_through() {
    let sandbox = project(without_ci());
    sandbox.write("../home/precious", "mine");
    std::os::unix::fs::symlink(
        sandbox.home.join("precious"),
        sandbox.project.join("metrics.json"),
    )
    .unwrap();
    run(&sandbox, WORK, &[]).ok();
    assert_eq!(sandbox.read("../home/precious"), "mine");
    assert_eq!(
        sandbox
            .ralph(&["log"])
            .stdout
            .matches("is a symlink")
            .count(),
        1
    );
}

#[test]
fn inside_a_cli_the_file_needs_trust() {
    let sandbox = project(without_ci());
    let start = || {
        let event = json!({"hook_event_name": "BeforeAgent", "session_id": "s", "cwd": sandbox.project, "prompt": "/ralph"});
        sandbox
            .ralph_with_input(&["hook", "gemini"], event.to_string())
            .ok()
    };
    start().says("ralph trust").says("pnpm test:run");
    sandbox.ralph(&["trust"]).ok().says("ralphci.json");
    start().says("The current task is: Parse dates");
    sandbox.write("yarn.lock", "");
    start().says("ralph trust").says("yarn test:run");
}
