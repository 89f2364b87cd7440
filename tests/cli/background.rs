//! `--detach`, and `ralph status --all`.
#![cfg(unix)]

use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, assert_lacks, wait_until};
use crate::scripted::TAG;

/// Ends by itself if a failed test has removed its folder.
const WAITS: &str = "while [ -e ../agent ] && [ ! -e ../go ]; do sleep 0.05; done; claim";

fn wait_for_state(sandbox: &Sandbox, state: &str) {
    wait_until(state, || sandbox.status()["state"] == state);
}

#[test]
fn a_detached_loop_outlives_the_command_and_finishes() {
    let sandbox = Sandbox::new();
    sandbox.agent(WAITS);
    let started = sandbox.run_loop(&["--detach", "--check", "echo fine"]).ok();
    assert_has(&started.stderr, "Check: echo fine");
    assert_has(&started.stderr, "Agent: ");
    let status = sandbox.status();
    assert_eq!(status["id"], started.stdout.trim());
    assert_eq!(status["state"], "running");
    sandbox.write("../go", "");
    wait_for_state(&sandbox, "done");
}

#[test]
fn a_detached_loop_can_be_cancelled_and_resumed_in_the_background() {
    let sandbox = Sandbox::new();
    sandbox.agent(&format!(
        "echo $PPID > ../pid.new; mv ../pid.new ../pid; {WAITS}"
    ));
    let id = sandbox.run_loop(&["--detach"]).ok().stdout;
    sandbox.wait_for_file("../pid");
    sandbox.ralph(&["cancel", id.trim()]).ok();
    sandbox.wait_for_exit("../pid");
    sandbox.write("../go", "");
    assert_eq!(sandbox.ralph(&["resume", "--detach"]).ok().stdout, id);
    wait_for_state(&sandbox, "done");
}

#[test]
fn a_start_that_is_refused_fails_in_the_foreground() {
    let sandbox = Sandbox::new();
    let refused = sandbox
        .run_loop(&["--detach", "--tasks", "missing.md"])
        .exits(2)
        .says("missing.md");
    assert_eq!(refused.stdout, "");
    assert!(sandbox.status().is_null());
}

#[test]
fn a_piped_task_and_the_warnings_of_the_start_are_not_lost() {
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    let line = "run --detach --prompt-file /dev/stdin --agent-cmd ../agent --check absent --max-iterations 1";
    sandbox
        .ralph_with_input(&line.split(' ').collect::<Vec<_>>(), "From a pipe")
        .ok()
        .says("`absent` is not installed");
    wait_for_state(&sandbox, "limit");
    assert_has(&sandbox.prompt(1), "From a pipe");
}

#[test]
fn detached_variants_give_the_id_of_their_run() {
    let sandbox = Sandbox::new();
    let agent = format!("touch work; echo '{TAG}'");
    let line = [
        "run",
        "Work",
        "--detach",
        "--variants",
        "2",
        "--all",
        "--agent-cmd",
        &agent,
    ];
    let id = sandbox.ralph(&line).ok().stdout;
    wait_until("both are done", || {
        let loops = sandbox.ralph(&["status", id.trim(), "--json"]).ok().json();
        loops[0]["state"] == "done" && loops[1]["state"] == "done"
    });
}

#[test]
fn status_all_shows_every_project_with_the_live_ones_first() {
    let sandbox = Sandbox::new();
    sandbox
        .ralph(&["status", "--all"])
        .ok()
        .says("no loops yet");
    sandbox.agent(WAITS);
    sandbox.run_loop(&["--detach"]).ok();
    sandbox.write("../other/ralph.toml", "");
    let other = sandbox.root.join("other");
    let there =
        |args: &[&str]| Ran::of(sandbox.command(RALPH).args(args).current_dir(&other), "").ok();
    for _ in 0..4 {
        there(&["run", "Elsewhere", "--agent-cmd", &format!("echo '{TAG}'")]);
    }
    assert_lacks(&there(&["status"]).stdout, "Fix the parser");

    let all = there(&["status", "--all"])
        .says("and 1 earlier loop")
        .stdout;
    assert!(all.starts_with(sandbox.project.to_str().unwrap()), "{all}");
    assert_eq!(all.matches("Elsewhere").count(), 3);
    let json = there(&["status", "--all", "--json"]).json();
    assert_eq!(json[0]["project"], other.to_str().unwrap());
    assert_eq!(json[4]["task"], "Fix the parser");
    sandbox.write("../go", "");
    wait_for_state(&sandbox, "done");
}
