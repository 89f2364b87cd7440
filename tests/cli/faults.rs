//! Kills, races, a failing disk, a jumping clock, and state from other versions.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, wait_until};

/// Claude Code's hooks without its mod: the shortest way through a loop in a CLI.
fn event(sandbox: &Sandbox, session: &str, name: &str, text: &str) -> String {
    json!({"session_id": session, "cwd": sandbox.project, "hook_event_name": name, "prompt": text, "last_assistant_message": text})
        .to_string()
}

fn send(sandbox: &Sandbox, session: &str, name: &str, text: &str) -> String {
    sandbox
        .ralph_with_input(&["hook", "claude"], event(sandbox, session, name, text))
        .ok()
        .stdout
}

fn send_without_waiting(sandbox: &Sandbox, name: &str, text: &str) -> Child {
    let mut hook = sandbox.spawn(&["hook", "claude"]);
    hook.stdin
        .take()
        .unwrap()
        .write_all(event(sandbox, "A", name, text).as_bytes())
        .unwrap();
    hook
}

fn looping(arguments: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    assert_has(
        &send(
            &sandbox,
            "A",
            "UserPromptSubmit",
            &format!("/ralph {arguments}"),
        ),
        "started loop",
    );
    sandbox
}

fn project_folder(sandbox: &Sandbox) -> PathBuf {
    fs::read_dir(sandbox.state().join("projects"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
}

fn loop_file(sandbox: &Sandbox, name: &str) -> PathBuf {
    project_folder(sandbox)
        .join(sandbox.status()["id"].as_str().unwrap())
        .join(name)
}

fn edit_state(sandbox: &Sandbox, edit: impl FnOnce(&mut Value)) {
    let path = loop_file(sandbox, "state.json");
    let mut state = serde_json::from_str(&sandbox.read(&path)).unwrap();
    edit(&mut state);
    fs::write(path, state.to_string()).unwrap();
}

/// The reply neither blocks nor continues anything.
#[track_caller]
fn assert_only_says(reply: &str, text: &str) {
    let reply: Value = serde_json::from_str(reply).unwrap();
    assert_eq!(reply.as_object().unwrap().len(), 1, "{reply}");
    assert_has(reply["systemMessage"].as_str().unwrap(), text);
}

/// Kills each process at a random point of about `lifetime`.
fn kill_at_random(
    times: u32,
    lifetime: Duration,
    mut start: impl FnMut(u32) -> Child,
    mut check: impl FnMut(),
) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut in_time = 0;
    for time in 0..times {
        let mut child = start(time);
        std::thread::sleep(lifetime.mul_f64(random.f64() * 1.2));
        child.kill().unwrap();
        // A process that a signal has ended has no exit code.
        if child.wait().unwrap().code().is_none() {
            in_time += 1;
        }
        check();
    }
    assert!(
        in_time > 0,
        "all {times} processes had exited before their kill"
    );
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

#[test]
fn kills_at_random_moments_lose_no_loop() {
    let sandbox = looping("fix it --unlimited");
    let lifetime = timed(|| drop(send(&sandbox, "A", "Stop", "working")));
    let mut iteration = 2;
    let stop = |_| send_without_waiting(&sandbox, "Stop", "working");
    kill_at_random(100, lifetime, stop, || {
        let status = sandbox.status();
        let now = status["iteration"].as_u64().unwrap();
        assert!(
            status["state"] == "running" && [iteration, iteration + 1].contains(&now),
            "{status}"
        );
        iteration = now;
    });
    assert_has(
        &send(&sandbox, "A", "Stop", "<promise>DONE</promise>"),
        "done after",
    );

    let sandbox = Sandbox::new();
    let lifetime = timed(|| {
        drop(sandbox.ralph(&[
            "run",
            "x",
            "--agent-cmd",
            "[ -e ../go ] && cat ../go || echo more",
            "--max-iterations=5",
        ]))
    });
    let mut iteration = 5;
    kill_at_random(
        60,
        lifetime * 2,
        |_| sandbox.spawn(&["resume", "--unlimited"]),
        || {
            let status = sandbox.status();
            let now = status["iteration"].as_u64().unwrap();
            assert!(
                (status["state"] == "interrupted" || status["state"] == "limit")
                    && now >= iteration,
                "{status}"
            );
            iteration = now;
        },
    );
    sandbox.write("../go", "<promise>DONE</promise>");
    sandbox.ralph(&["resume"]).ok();
    sandbox.ralph(&["log"]).ok().says("done: ");
}

#[test]
fn kills_at_random_moments_damage_no_settings_file() {
    let sandbox = Sandbox::new();
    let (path, own) = (
        "../home/.claude/settings.json",
        "{\n  \"model\": \"opus\"\n}\n",
    );
    sandbox.write(path, own);
    let commands = [
        &["uninstall", "claude"][..],
        &["install", "claude", "--classic"],
    ];
    let lifetime = timed(|| drop(sandbox.ralph(commands[1]).ok()));
    let installed = sandbox.read(path);
    kill_at_random(
        40,
        lifetime,
        |time| sandbox.spawn(commands[time as usize % 2]),
        || {
            let settings: Value = serde_json::from_str(&sandbox.read(path)).unwrap();
            assert_eq!(settings["model"], "opus");
        },
    );
    sandbox.ralph(commands[1]).ok();
    assert_eq!(sandbox.read(path), installed);
}

#[test]
fn fifty_sessions_at_once_never_cross() {
    let sandbox = &Sandbox::new();
    std::thread::scope(|scope| {
        for number in 0..50 {
            scope.spawn(move || {
                let (session, task) =
                    (format!("../session {number}"), format!("task-{number}-end"));
                send(
                    sandbox,
                    &session,
                    "UserPromptSubmit",
                    &format!("/ralph {task}"),
                );
                for _ in 0..number % 3 {
                    assert_has(&send(sandbox, &session, "Stop", "working"), &task);
                }
            });
        }
    });
    let loops = sandbox.ralph(&["status", "--json"]).json();
    assert_eq!(loops.as_array().unwrap().len(), 50);
    for status in loops.as_array().unwrap() {
        let number: u64 = status["task"]
            .as_str()
            .unwrap()
            .split('-')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        assert_eq!(status["iteration"], number % 3 + 1);
    }
}

#[test]
fn calls_for_one_turn_at_once_count_once() {
    let sandbox = looping(
        "fix it --check 'echo >> ../checks; until [ -e ../go ]; do sleep 0.05; done; false'",
    );
    let mut hooks: Vec<_> = (0..10)
        .map(|_| send_without_waiting(&sandbox, "Stop", "<promise>DONE</promise>"))
        .collect();
    wait_until("all but one have given way", || {
        hooks
            .iter_mut()
            .filter_map(|it| it.try_wait().unwrap())
            .count()
            == 9
    });
    sandbox.write("../go", "");
    let replies = hooks.into_iter().map(|hook| Ran::finish(hook).ok().stdout);
    assert_eq!(replies.filter(|reply| !reply.is_empty()).count(), 1);
    assert_eq!(
        (
            sandbox.read("../checks").len(),
            &sandbox.status()["iteration"]
        ),
        (1, &2.into())
    );
}

#[test]
fn a_disk_that_takes_no_more_is_named_and_the_state_stays_whole() {
    let sandbox = looping("fix it");
    let mut hook = sandbox.command("sh");
    hook.args([
        "-c",
        "trap '' XFSZ; ulimit -f 0; exec \"$0\" hook claude",
        RALPH,
    ]);
    assert_only_says(
        &Ran::of(&mut hook, event(&sandbox, "A", "Stop", "working"))
            .ok()
            .stdout,
        "cannot write",
    );
    assert_eq!(sandbox.status()["task"], "fix it");
    assert_has(
        &send(&sandbox, "A", "UserPromptSubmit", "/ralph:resume"),
        "fix it",
    );
}

#[test]
fn a_state_folder_that_cannot_be_written_or_goes_missing_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("../state", "a file is in the way");
    assert_has(
        &send(&sandbox, "A", "UserPromptSubmit", "/ralph fix it"),
        "set RALPH_HOME",
    );
    assert_eq!(send(&sandbox, "A", "Stop", "working"), "");
    sandbox.agent("rm -r ../state; echo working");
    sandbox.run_loop(&[]).exits(2).says("set RALPH_HOME");
    fs::remove_file(sandbox.state()).unwrap();
    assert_ne!(
        sandbox
            .run_loop(&[])
            .says(sandbox.state().to_str().unwrap())
            .code,
        Some(0)
    );
    assert_eq!(sandbox.calls(), 1);

    let sandbox = looping("fix it");
    fs::remove_dir_all(project_folder(&sandbox)).unwrap();
    assert_only_says(&send(&sandbox, "A", "Stop", "working"), "damaged or gone");
    assert_eq!(send(&sandbox, "A", "Stop", "working"), "");
}

#[test]
fn state_falls_back_to_the_cache_folder_and_is_private() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("RALPH_HOME", "");
    sandbox.write("../home/.local", "a file is in the way");
    sandbox.write("../home/Library", "a file is in the way");
    send(&sandbox, "A", "UserPromptSubmit", "/ralph fix it");
    fs::remove_file(sandbox.home.join(".local")).unwrap();
    assert_has(&send(&sandbox, "A", "Stop", "working"), "iteration 2");
    sandbox.ralph(&["cancel"]).ok().says("Cancelled");
    assert_has(
        &Ran::of(
            sandbox.command("ls").args(["-ld", "../home/.cache/ralph"]),
            "",
        )
        .stdout,
        "drwx------",
    );
}

#[test]
fn a_damaged_state_file_is_set_aside_and_reported_once() {
    for damage in ["", "{\"format\":1,\"revis", "[]", "\0\0\0"] {
        let sandbox = looping("fix it");
        let path = loop_file(&sandbox, "state.json");
        fs::write(&path, damage).unwrap();
        assert_only_says(&send(&sandbox, "A", "Stop", "working"), "damaged");
        assert_eq!(send(&sandbox, "A", "Stop", "working"), "");
        assert_eq!(
            sandbox.read(path.with_file_name("state.damaged.json")),
            damage
        );
        assert_eq!(
            (&sandbox.status()["state"], &sandbox.status()["task"]),
            (&"failed".into(), &"fix it".into())
        );
        assert_has(
            &send(&sandbox, "A", "UserPromptSubmit", "/ralph again"),
            "started loop",
        );
    }
}

#[test]
fn a_state_file_from_a_newer_version_is_named_and_left_alone() {
    let sandbox = looping("fix it");
    let path = loop_file(&sandbox, "state.json");
    edit_state(&sandbox, |state| *state = json!({"format": 3}));
    assert_only_says(&send(&sandbox, "A", "Stop", "working"), "upgrade ralph");
    assert_eq!(send(&sandbox, "A", "UserPromptSubmit", "hello"), "");
    sandbox.ralph(&["status"]).ok().says("upgrade ralph");
    assert_eq!(sandbox.read(path), r#"{"format":3}"#);
}

#[test]
fn a_clock_that_jumps_is_named_and_lifts_no_limit() {
    let sandbox = looping("fix it --max-time 1h");
    edit_state(&sandbox, |state| {
        state["since"] = json!("2999-01-01T00:00:00Z")
    });
    assert_has(&send(&sandbox, "A", "Stop", "working"), "iteration 2");
    sandbox.ralph(&["log"]).ok().says("clock was set back");
    edit_state(&sandbox, |state| {
        state["since"] = json!("1999-01-01T00:00:00Z")
    });
    assert_only_says(&send(&sandbox, "A", "Stop", "working"), "time limit of 1h");
}

#[test]
fn input_past_a_limit_is_refused_in_bounded_memory() {
    let sandbox = Sandbox::new();
    let capped = |line: &str| {
        Ran::of(
            sandbox
                .command("sh")
                .args(["-c", &format!("ulimit -v 1000000; {line}"), RALPH]),
            "",
        )
    };
    capped("yes | \"$0\" hook claude").ok().says("over 64 MiB");
    capped("\"$0\" run --prompt-file /dev/zero --agent-cmd true")
        .exits(2)
        .says("limit of 1 MiB");
    capped("\"$0\" tasks /dev/zero")
        .exits(2)
        .says("limit of 8 MiB");
    assert_has(
        &send(
            &sandbox,
            "A",
            "UserPromptSubmit",
            &format!("/ralph {}", "a --b ".repeat(400_000)),
        ),
        "over 1 MiB",
    );
}

#[test]
fn only_old_loops_beyond_the_latest_twenty_are_pruned() {
    let sandbox = looping("still running");
    let age = |days: u64| {
        let file = fs::File::options()
            .write(true)
            .open(loop_file(&sandbox, "state.json"))
            .unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 3600))
            .unwrap();
    };
    let run = |task: &str| {
        sandbox
            .ralph(&["run", task, "--agent-cmd", "echo '<promise>DONE</promise>'"])
            .ok()
    };
    age(90);
    for (task, days) in [("old", 31), ("recent", 29)] {
        run(task);
        age(days);
    }
    let tasks = || sandbox.ralph(&["status", "--json"]).stdout;
    (0..19).for_each(|_| drop(run("new")));
    assert_has(&tasks(), "\"old\"");
    (0..2).for_each(|_| drop(run("new")));
    assert!(
        !tasks().contains("\"old\"")
            && tasks().contains("\"recent\"")
            && tasks().contains("still running")
    );
}

#[test]
fn a_hook_that_is_killed_during_a_check_leaves_no_running_loop_or_check() {
    let sandbox = looping("fix it --check 'echo $$ > ../pid; touch ../ready; exec sleep 600'");
    let mut hook = send_without_waiting(&sandbox, "Stop", "<promise>DONE</promise>");
    sandbox.wait_for_file("../ready");
    hook.kill().unwrap();
    hook.wait().unwrap();
    assert_eq!(sandbox.status()["state"], "interrupted");
    send(&sandbox, "A", "UserPromptSubmit", "/ralph:cancel");
    sandbox.wait_for_exit("../pid");
}

#[test]
fn a_hook_that_is_killed_while_it_looks_at_the_files_keeps_the_claim() {
    let sandbox = looping("fix it --check true");
    sandbox.git(&[
        "config",
        "filter.slow.clean",
        "[ -e ../ready ] || { touch ../ready; sleep 600; }; cat",
    ]);
    sandbox.write(".gitattributes", "* filter=slow");
    sandbox.write("code", "new");
    sandbox.git(&["add", "--intent-to-add", "code"]);
    let mut hook = send_without_waiting(&sandbox, "Stop", "<promise>DONE</promise>");
    sandbox.wait_for_file("../ready");
    hook.kill().unwrap();
    hook.wait().unwrap();
    assert_eq!(sandbox.status()["state"], "interrupted");
    assert_has(
        &send(&sandbox, "A", "UserPromptSubmit", "/ralph:resume"),
        "done after 1 iteration",
    );
}

/// The fixtures were stored by version 0.1.0. Never write them again: every later version must open them.
fn restore(sandbox: &Sandbox, fixture: &str, id: &str) -> PathBuf {
    let folder = sandbox.state().join("projects/any").join(id);
    for file in fs::read_dir(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/fixtures")
            .join(fixture),
    )
    .unwrap()
    .flatten()
    {
        let text = sandbox
            .read(file.path())
            .replace("/home/user/project", sandbox.project.to_str().unwrap());
        sandbox.write(folder.join(file.file_name()), text);
    }
    folder
}

#[test]
fn a_conversation_s_loop_of_format_1_opens_whole_and_resumes() {
    let sandbox = Sandbox::new();
    restore(&sandbox, "format-1-conversation", "4567cdef");
    sandbox
        .ralph(&["status", "4567cdef"])
        .ok()
        .says("is at its limit")
        .says(", in Gemini CLI");
    sandbox
        .ralph(&["log", "4567cdef"])
        .ok()
        .says("started in gemini");
    let reply = send(&sandbox, "A", "UserPromptSubmit", "/ralph:resume 4567cdef");
    assert_has(&reply, "resumed loop");
    assert_has(&reply, "the lexer is done");
}

#[test]
fn a_loop_of_format_1_opens_whole_and_resumes() {
    let sandbox = Sandbox::new();
    let folder = restore(&sandbox, "format-1", "0123abcd");
    let status = &sandbox.ralph(&["status", "0123abcd", "--json"]).ok().json()[0];
    assert_eq!(
        (
            &status["state"],
            &status["iteration"],
            &status["tasks"]["done"]
        ),
        (&"limit".into(), &3.into(), &1.into())
    );
    assert_eq!(status["branch"], "ralph/fix-the-parser");
    let events = sandbox.ralph(&["log", "0123abcd", "--json"]).ok().stdout;
    assert_eq!(
        events.lines().count(),
        sandbox.read(folder.join("events.jsonl")).lines().count()
    );

    sandbox.git(&["switch", "-qc", "ralph/fix-the-parser"]);
    sandbox.write("tasks.md", "- [x] one\n- [ ] two\n");
    sandbox.publish();
    sandbox.agent("touch fix; claim");
    sandbox
        .ralph(&["resume", "0123abcd"])
        .ok()
        .says("2 of 2 tasks");
    assert_has(&sandbox.prompt(1), "use v2");
    assert_has(&sandbox.prompt(1), "the lexer is done");
}
