//! Too many loops, notes, tasks or variants are refused, said or queued.

use super::project;
use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, assert_lacks};

/// Runs ralph under a `ulimit`.
fn limited(sandbox: &Sandbox, limit: &str, arguments: &[&str]) -> Ran {
    let line = format!("ulimit {limit}; exec \"$0\" \"$@\"");
    let mut shell = sandbox.command("sh");
    Ran::of(shell.args(["-c", &line, RALPH]).args(arguments), "")
}

#[test]
fn a_second_loop_on_one_list_is_refused() {
    let sandbox = project();
    sandbox.agent("touch ../ready; until_file ../go; claim");
    let first = sandbox.start_loop(&["--tasks=tasks.md"]);
    sandbox.wait_for_file("../ready");
    let second = sandbox.run_loop(&["--tasks=../project/tasks.md"]);
    second.exits(2).says("already works on this task list");
    sandbox.write("../go", "");
    Ran::finish(first).ok();
    assert_eq!(sandbox.calls(), 2);
}

#[test]
fn no_steering_note_is_dropped_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo more");
    sandbox.run_loop(&["--max-iterations=1"]).exits(1);
    for number in 1..=11 {
        sandbox
            .ralph(&["steer", &format!("note-{number}-end")])
            .ok();
    }
    sandbox.ralph(&["resume"]).exits(1);
    assert_has(&sandbox.prompt(2), "note-1-end");
    assert_has(&sandbox.prompt(2), "note-11-end");

    let long = "x".repeat(4000);
    for _ in 0..9 {
        assert_lacks(&sandbox.ralph(&["steer", &long]).ok().stdout, "no longer");
    }
    sandbox
        .ralph(&["steer", &long])
        .ok()
        .says("no longer carry: note-1-end");
}

#[test]
fn more_tasks_than_the_cap_are_warned_of() {
    let sandbox = project();
    sandbox.agent("claim");
    let ran = sandbox.run_loop(&["--tasks=tasks.md", "--max-iterations=1"]);
    ran.exits(1)
        .says("2 open tasks, so the cap of 1 iteration will stop");
}

#[test]
fn variants_that_the_limit_on_open_files_has_no_room_for_are_queued() {
    let sandbox = project();
    let agent = "--agent-cmd=sleep 1; touch code; echo '<promise>DONE</promise>'";
    let arguments = ["run", "Fix it", agent, "--variants=64", "--all"];
    limited(&sandbox, "-n 256", &arguments)
        .ok()
        .says("the rest are queued");
    let loops = sandbox.ralph(&["status", "--json"]).json();
    let done = loops
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["state"] == "done");
    assert_eq!(done.count(), 64, "{loops}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_list_of_a_million_tasks_is_refused_in_bounded_memory() {
    let sandbox = Sandbox::new();
    let json = |count| format!("[{}{{}}]", "{\"title\":\"a\"},".repeat(count));
    for (name, list) in [
        ("million.md", "- [ ] a\n".repeat(1_000_000)),
        ("million.yaml", "- a\n".repeat(1_000_000)),
        ("million.json", json(500_000)),
    ] {
        sandbox.write(name, list);
        let ran = limited(&sandbox, "-v 409600", &["tasks", name]);
        ran.exits(2).says(name);
    }
}
