//! What `ralph run` and `ralph status` show while a loop runs.

use std::io::{BufRead, BufReader, Read};
use std::process::Child;

use serde_json::{Value, json};

use crate::agents::{print, turn};
use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks, wait_until};
use crate::scripted::TAG;

fn events(lines: &str) -> Vec<String> {
    let name = |line| {
        serde_json::from_str::<Value>(line).unwrap()["event"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    lines.lines().map(name).collect()
}

/// Reads a running program's output up to a line that holds `text`.
fn read_until(child: &mut Child, text: &str) {
    // With no buffer, what follows is left for the next reader.
    let mut lines = BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).lines();
    assert!(
        lines.any(|line| line.unwrap().contains(text)),
        "the output ended without {text:?}"
    );
}

#[test]
fn quiet_normal_and_verbose_each_show_more() {
    let sandbox = Sandbox::new();
    sandbox.cli(
        "claude",
        &[format!(
            "echo 'an update is out' >&2; {}",
            turn("claude", TAG)
        )],
    );
    let quiet = sandbox.run_cli(&["-q"]).ok();
    assert_eq!(
        quiet.stdout + &quiet.stderr,
        "ralph: done after 1 iteration: the agent promised DONE.\n"
    );
    let normal = sandbox.run_cli(&[]).ok().says("  → Bash: cat notes.md\n");
    assert_lacks(&normal.stdout, "an update");
    assert_lacks(&normal.stdout, "\x1b");
    sandbox.run_cli(&["-v"]).ok().says("  ! an update is out\n");
    sandbox
        .ralph(&["log", "--iteration=1"])
        .ok()
        .says("an update is out")
        .says("cat notes.md");
}

#[test]
fn json_is_the_event_log_with_what_other_processes_add() {
    let sandbox = Sandbox::new();
    sandbox.agent("[ $N = 1 ] && { echo working; touch ../busy; sleep 600; }; claim");
    let run = sandbox.start_loop(&["--json"]);
    sandbox.wait_for_file("../busy");
    sandbox.ralph(&["steer", "use v2"]).ok();
    sandbox.ralph(&["cancel"]).ok();
    let first = Ran::finish(run).exits(130).stdout;
    assert_eq!(
        events(&first),
        ["started", "turn_started", "steered", "ended"]
    );
    let second = sandbox.ralph(&["resume", "--json"]).ok().stdout;
    assert_eq!(
        first + &second,
        sandbox.ralph(&["log", "--json"]).ok().stdout
    );
}

#[test]
fn output_streams_and_the_status_gives_phase_activity_failure_and_reason() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ralph.toml",
        "[ci]\nprovider = 'local'\ncommands = ['sh ci.sh']",
    );
    let root = sandbox.root.display();
    let ci = format!(
        "[ -e work ] || exit 0; touch {root}/in-ci; until [ -e {root}/green ]; do sleep 0.05; done"
    );
    sandbox.write("ci.sh", ci);
    sandbox.commit_all("Set up");
    sandbox.agent("[ $N = 1 ] && { echo boom >&2; exit 3; }; echo 'step one'; until_file ../go; touch work; claim");
    let mut run = sandbox.start_loop(&[]);
    read_until(&mut run, "  step one");
    let status = sandbox
        .ralph(&["status"])
        .ok()
        .says("Iteration  1 of 100")
        .says("the agent's turn");
    status
        .says("ago: step one")
        .says("exited with code 3: boom")
        .says("cost unknown");
    assert_eq!(sandbox.status()["activity"]["text"], "step one");

    sandbox.write("../go", "");
    sandbox.wait_for_file("../in-ci");
    sandbox.wait_for_phase("CI");
    sandbox.write("../green", "");
    Ran::finish(run).ok();
    sandbox
        .ralph(&["status"])
        .ok()
        .says("is done")
        .says("CI is green");
    sandbox
        .ralph(&["log", "--iteration=1"])
        .ok()
        .says("boom\nstep one");
}

#[test]
fn the_status_counts_tasks_and_the_summary_has_a_row_for_each() {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", "- [ ] Task 1\n- [ ] Task 2\n- [ ] Task 3\n");
    let work = "until [ -e ../go-$N ]; do sleep 0.05; done\n\
                sed \"s/ ] Task $N/x] Task $N/\" tasks.md > ../next; cp ../next tasks.md";
    sandbox.cli("claude", &[format!("{work}\n{}", turn("claude", TAG))]);
    let run = sandbox.spawn(&["run", "--tasks=tasks.md"]);
    for done in 1..=3 {
        sandbox.write(format!("../go-{done}"), "");
        wait_until("a task is done", || {
            sandbox
                .ralph(&["status"])
                .stdout
                .contains(&format!("{done}/3"))
        });
    }
    let ran = Ran::finish(run).ok().says("done after 3 iterations");
    let row = |name: &str| {
        let cells = ran
            .stdout
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
            .split_whitespace();
        cells
            .filter(|cell| !cell.ends_with(['s', 'm']))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(row("Task 2"), "1 100 10 $0.40 done");
    assert_eq!(row("Total"), "3 300 30 $1.20");
}

#[test]
fn watch_follows_a_loop_to_its_end() {
    let sandbox = Sandbox::new();
    sandbox
        .ralph(&["status", "--watch"])
        .exits(2)
        .says("no loops yet");
    sandbox.agent("touch ../busy; until_file ../go; [ $N = 2 ] && claim; echo");
    let run = sandbox.start_loop(&[]);
    sandbox.wait_for_file("../busy");
    let (mut watch, json) = (
        sandbox.spawn(&["status", "--watch"]),
        sandbox.spawn(&["status", "--watch", "--json"]),
    );
    read_until(&mut watch, "is running");
    sandbox.write("../go", "");
    Ran::finish(run).ok();
    Ran::finish(watch)
        .ok()
        .says("the agent says that it has finished")
        .says("ralph: done after 1 iteration");
    assert_eq!(
        Ran::finish(json).ok().stdout,
        sandbox.ralph(&["log", "--json"]).stdout
    );
}

#[test]
fn a_killed_run_ends_its_watch_and_lets_the_machine_sleep() {
    let sandbox = Sandbox::new();
    for keeper in ["systemd-inhibit", "caffeinate"] {
        sandbox.script(
            &format!("../bin/{keeper}"),
            "echo $$ > ../keeper; touch ../awake; exec cat",
        );
    }
    sandbox.agent("touch ../busy; sleep 600");
    let mut run = sandbox.start_loop(&[]);
    sandbox.wait_for_file("../busy");
    sandbox.wait_for_file("../awake");
    let mut watch = sandbox.spawn(&["status", "--watch"]);
    read_until(&mut watch, "is running");
    run.kill().unwrap();
    run.wait().unwrap();
    Ran::finish(watch).ok().says("ralph: interrupted");
    sandbox.wait_for_exit("../keeper");
    sandbox.ralph(&["cancel"]).ok();
}

/// Runs a loop on a pseudo-terminal. Its agent goes on once `cue` has been drawn.
#[cfg(unix)]
fn on_a_terminal(environment: &[(&str, &str)], cue: &str) -> String {
    use std::os::fd::FromRawFd;
    use std::ptr::null_mut;

    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", "- [ ] First\n- [ ] Second\n");
    let input = json!({"command": "make \u{1b}]0;title\u{7}all"});
    let tool = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Bash", "input": input}]}});
    let waiting = format!(
        "{}until [ -e ../go ]; do sleep 0.05; done\n{}",
        print(&[tool]),
        turn("claude", TAG)
    );
    sandbox.cli("claude", &[turn("claude", TAG), waiting]);

    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: `openpty` fills in two new descriptors, which nothing else owns.
    let (mut screen, terminal) = unsafe {
        assert_eq!(
            libc::openpty(
                &mut screen,
                &mut terminal,
                null_mut(),
                null_mut(),
                null_mut()
            ),
            0
        );
        (
            std::fs::File::from_raw_fd(screen),
            std::fs::File::from_raw_fd(terminal),
        )
    };
    let mut command = sandbox.command(crate::sandbox::RALPH);
    command
        .args(["run", "--tasks=tasks.md", "--check=true", "--max-time=60s"])
        .envs(environment.iter().copied());
    let run = command.stdout(terminal).spawn().unwrap();
    drop(command);
    let (mut drawn, mut buffer) = (Vec::new(), [0; 4096]);
    while !String::from_utf8_lossy(&drawn).contains(" after ") {
        let length = screen.read(&mut buffer).unwrap();
        drawn.extend(&buffer[..length]);
        if String::from_utf8_lossy(&drawn).contains(cue) {
            sandbox.write("../go", "");
        }
    }
    Ran::finish(run).ok();
    String::from_utf8_lossy(&drawn).into_owned()
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_a_live_panel_in_colour_unless_it_asks_for_less() {
    let has_colour = |drawn: &str| {
        drawn
            .split("\x1b[")
            .skip(1)
            .any(|code| code.trim_start_matches(char::is_numeric).starts_with('m'))
    };
    assert!(has_colour(&on_a_terminal(
        &[("TERM", "xterm")],
        "→ Bash: make all"
    )));

    let drawn = on_a_terminal(&[("TERM", "xterm"), ("NO_COLOR", "1")], "→ Bash: make all");
    for part in [
        "1/2 tasks",
        "iteration 2 of 100 · ",
        " · $0.40",
        "Build Agent (last output",
        "Checks  ✓ true",
    ] {
        assert_has(&drawn, part);
    }
    assert!(!has_colour(&drawn));
    assert_lacks(&drawn, "title");

    assert_lacks(
        &on_a_terminal(&[("TERM", "dumb")], "→ Bash: make all"),
        "\x1b",
    );
}
