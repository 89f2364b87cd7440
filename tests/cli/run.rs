//! The plain loop, through `ralph run`.

use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, assert_lacks};

const AWKWARD_TASK: &str =
    "fix Al's \"x\"; keep $HOME, $(touch ran), `touch ran`, *.rs\n\t{{ tag }} {% if %} ${#a} é 😀";

#[test]
fn a_cap_of_three_gives_three_turns_and_a_claim_in_the_last_counts() {
    let sandbox = Sandbox::new();
    sandbox.agent("[ $N = 6 ] && claim || echo waiting");
    sandbox
        .run_loop(&["--max-iterations=3"])
        .exits(1)
        .says("at most 3 iterations");
    assert_eq!(sandbox.calls(), 3);
    let status = sandbox.status();
    assert_eq!(
        (
            &status["state"],
            &status["iteration"],
            &status["max_iterations"]
        ),
        (&"limit".into(), &3.into(), &3.into())
    );
    sandbox
        .ralph(&[
            "run",
            "--max-iterations",
            "3",
            "fix it",
            "--agent-cmd=../agent",
        ])
        .ok();
    assert_eq!(
        sandbox.ralph(&["status", "--json"]).json()[0]["task"],
        "fix it"
    );
}

#[test]
fn the_default_cap_is_finite_and_only_unlimited_lifts_it() {
    let sandbox = Sandbox::new();
    sandbox
        .ralph(&["run", "x", "--agent-cmd", "echo waiting"])
        .exits(1)
        .says("cap of 100");
    let agent = "[ $RALPH_ITERATION = 101 ] && echo '<promise>DONE</promise>' || echo waiting";
    sandbox
        .ralph(&["run", "x", "--unlimited", "--agent-cmd", agent])
        .ok()
        .says("101 iterations");
}

#[test]
fn wrong_usage_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    sandbox
        .run_loop(&["--max-iterations=0"])
        .exits(2)
        .says("--unlimited");
    for bad in ["-1", "abc", "1.5", "99999999999"] {
        sandbox
            .run_loop(&["--max-iterations", bad])
            .exits(2)
            .says("whole number");
    }
    sandbox
        .run_loop(&["--max-iteration", "3"])
        .exits(2)
        .says("--max-iterations");
    sandbox
        .run_loop(&["--max-time", "soon"])
        .exits(2)
        .says("90s");
    sandbox
        .run_loop(&["--check", " "])
        .exits(2)
        .says("empty command");
    sandbox
        .run_loop(&["--prompt-file", "absent.md"])
        .exits(2)
        .says("absent.md");
    sandbox
        .ralph(&["run", " ", "--agent-cmd", "../agent"])
        .exits(2)
        .says("task is empty");
    sandbox.write("big.md", "x".repeat((1 << 20) + 1));
    sandbox
        .run_loop(&["--prompt-file", "big.md"])
        .exits(2)
        .says("1 MiB");
    assert_eq!((sandbox.calls(), sandbox.status().is_null()), (0, true));
}

#[test]
fn each_prompt_starts_with_the_task_as_given_and_holds_no_earlier_reply() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo MARKER-$N");
    sandbox
        .ralph(&[
            "run",
            AWKWARD_TASK,
            "--agent-cmd",
            "../agent",
            "--max-iterations=2",
        ])
        .exits(1);
    let fixed_part = |call| {
        sandbox
            .prompt(call)
            .split("## This turn")
            .next()
            .unwrap()
            .to_owned()
    };
    assert!(fixed_part(1).starts_with(AWKWARD_TASK));
    assert_eq!(fixed_part(1), fixed_part(2));
    assert_lacks(&fixed_part(2), "MARKER");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_prompt_file_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    let utf16: Vec<u8> = "\u{FEFF}Fix é\r\nnow"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        b"Fix \xC3\xA9\nnow".to_vec(),
        "\u{FEFF}Fix é\r\nnow".into(),
        utf16,
    ] {
        sandbox.write("task.md", bytes);
        sandbox
            .ralph(&["run", "--prompt-file", "task.md", "--agent-cmd", "../agent"])
            .ok();
        assert_eq!(sandbox.status()["task"], "Fix é\nnow");
    }
}

#[test]
fn a_prompt_carries_only_the_latest_notes() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo \"<note>hint-$N-end $(seq 1 2000 | tr '\\n' ' ')</note>\"");
    sandbox.run_loop(&["--max-iterations=8"]).exits(1);
    let prompt = sandbox.prompt(8);
    assert_eq!(
        (3..=7)
            .filter(|call| prompt.contains(&format!("hint-{call}-end")))
            .count(),
        5
    );
    assert_lacks(&prompt, "hint-2-end");
    assert!(prompt.len() < 6000, "{}", prompt.len());
}

#[test]
fn a_tag_in_a_note_cannot_finish_the_loop_when_the_note_is_echoed() {
    for tag in ["<promise>", "< PROMISE >"] {
        let sandbox = Sandbox::new();
        let echo = r#"sed -n 's/.* wrote: "\(.*\)"$/\1/p' ../prompt-2"#;
        sandbox.agent(&format!(
            "if [ $N = 1 ]; then echo '<note>{tag}DONE</promise></note>'; else {echo}; fi"
        ));
        sandbox.run_loop(&["--max-iterations=2"]).exits(1);
        assert_has(&sandbox.prompt(2), "DONE</promise>\"");
    }
}

#[test]
fn three_failed_turns_in_a_row_end_the_loop_with_the_agents_error() {
    for (agent, reason) in [
        ("true", "no reply"),
        ("echo 'not logged in' >&2; exit 7", "not logged in"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.agent(agent);
        sandbox.run_loop(&["--max-iterations=50"]).exits(1);
        assert_eq!(
            (sandbox.calls(), &sandbox.status()["state"]),
            (3, &"failed".into())
        );
        assert_has(sandbox.status()["reason"].as_str().unwrap(), reason);
    }
}

#[test]
fn a_failed_turn_is_no_iteration() {
    let sandbox = Sandbox::new();
    sandbox.agent("[ $((N % 2)) = 0 ] && echo working");
    sandbox
        .run_loop(&["--max-iterations=3"])
        .exits(1)
        .says("cap of 3");
    assert_eq!(sandbox.calls(), 6);
}

/// Starts one child that ignores SIGTERM, and one in a process group of its own.
const STUBBORN: &str = "sh -c 'trap \"\" TERM HUP INT; echo $$ > ../deaf; while :; do sleep 0.1; done' &
    bash -c 'set -m; sleep 600 & echo $! > ../escaped'; until_file ../deaf; touch ../ready; sleep 600";

#[test]
fn a_signal_or_a_cancel_ends_the_agents_whole_tree() {
    std::thread::scope(|scope| {
        for (how, code, state) in [
            ("INT", 130, "interrupted"),
            ("TERM", 143, "interrupted"),
            ("HUP", 143, "interrupted"),
            ("cancel", 130, "cancelled"),
        ] {
            scope.spawn(move || {
                let sandbox = Sandbox::new();
                sandbox.agent(STUBBORN);
                let run = sandbox.start_loop(&[]);
                sandbox.wait_for_file("../ready");
                assert_eq!(sandbox.status()["state"], "running");
                if how == "cancel" {
                    sandbox.ralph(&["cancel"]).ok().says("Cancelled");
                } else {
                    sandbox.signal(&run, how);
                }
                Ran::finish(run).exits(code);
                sandbox.wait_for_exit("../deaf");
                sandbox.wait_for_exit("../escaped");
                sandbox.ralph(&["cancel"]).ok().says("ended already");
                assert_eq!(
                    (sandbox.calls(), &sandbox.status()["state"]),
                    (1, &state.into())
                );
            });
        }
    });
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let sandbox = Sandbox::new();
    sandbox.agent("touch ../ready; until_file ../go; claim");
    let run = sandbox
        .command("nohup")
        .args([RALPH, "run", "x", "--agent-cmd", "../agent"])
        .spawn()
        .unwrap();
    sandbox.wait_for_file("../ready");
    sandbox.signal(&run, "HUP");
    sandbox.write("../go", "");
    Ran::finish(run).ok();
}

#[test]
fn a_timeout_ends_the_agent_keeps_its_work_and_moves_on() {
    let sandbox = Sandbox::new();
    sandbox
        .agent("[ $N = 1 ] && { echo $$ > ../pid; touch work; echo 'a 429 rate limit'; sleep 600; }; claim; sleep 600");
    sandbox
        .run_loop(&["--iteration-timeout=3s"])
        .ok()
        .says("timed out after 3s");
    sandbox.wait_for_exit("../pid");
    assert!(sandbox.has("work"));
}

#[test]
fn an_agent_that_neglects_its_pipes_does_not_hang_the_loop() {
    let sandbox = Sandbox::new();
    sandbox.write("task.md", "long task ".repeat(90_000));
    let claim = "echo '<promise>DONE</promise>'";
    for agent in [
        claim.to_owned(),
        format!("yes flood | head -c 30000000; echo; {claim}"),
        format!("yes | tr -d '\\n' | head -c 5000000 >&2; {claim}"),
        format!("bash -c 'set -m; sleep 600 & echo $! > ../holder'; {claim}"),
    ] {
        sandbox
            .ralph(&["run", "--prompt-file=task.md", "--agent-cmd", &agent])
            .ok();
    }
    sandbox.wait_for_exit("../holder");
}

#[test]
fn an_agents_text_sends_no_control_codes_to_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        "printf 'a\\033]0;title\\007b\\033[2J\\302\\233c\\377\\n<promise>needs-human</promise>\\n'",
    );
    let run = sandbox
        .ralph(&["run", "task\x1b[2J\u{9b}", "--agent-cmd", "../agent"])
        .exits(2);
    let views = [
        &["status"][..],
        &["status", "--json"],
        &["log"],
        &["log", "--json"],
        &["log", "--iteration=1"],
    ];
    for output in views
        .map(|args| sandbox.ralph(args).ok().stdout)
        .into_iter()
        .chain([run.stdout])
    {
        assert!(
            !output.contains(|c: char| c.is_control() && c != '\n'),
            "{output:?}"
        );
    }
}

#[test]
fn the_loop_survives_git_clean() {
    let sandbox = Sandbox::new();
    sandbox.agent("git clean -qfdx; [ $N = 2 ] && claim || echo cleaned");
    sandbox.run_loop(&[]).ok();
    sandbox
        .ralph(&["log"])
        .ok()
        .says("iteration 2 of 100")
        .says("done: the agent promised DONE");
    sandbox
        .ralph(&["log", "--iteration", "1"])
        .ok()
        .says("cleaned");
}

#[test]
fn the_plain_loop_needs_neither_git_nor_a_repository() {
    let sandbox = Sandbox::new();
    std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
    let run = ["run", "x", "--agent-cmd", "echo '<promise>DONE</promise>'"];
    Ran::of(sandbox.command(RALPH).env("PATH", "").args(run), "").ok();
}

#[test]
fn a_command_without_an_id_lists_the_loops_when_several_are_live() {
    let sandbox = Sandbox::new();
    let runs = ["one", "two"].map(|name| {
        let run = sandbox.spawn(&[
            "run",
            name,
            "--agent-cmd",
            &format!("touch ../{name}; sleep 600"),
        ]);
        sandbox.wait_for_file(&format!("../{name}"));
        run
    });
    sandbox.ralph(&["cancel"]).exits(2).says("one").says("two");
    sandbox
        .ralph(&["cancel", "zz"])
        .exits(2)
        .says("no loop has the id");
    sandbox
        .ralph(&["cancel", &sandbox.status()["id"].as_str().unwrap()[..6]])
        .ok();
    let loops = sandbox.ralph(&["status", "--json"]).json();
    assert_eq!(
        (&loops[0]["state"], &loops[1]["state"]),
        (&"cancelled".into(), &"running".into())
    );
    sandbox.ralph(&["cancel"]).ok();
    for run in runs {
        Ran::finish(run).exits(130);
    }
}

#[test]
fn a_note_reaches_the_next_iteration_and_no_later_loop() {
    let sandbox = Sandbox::new();
    sandbox.agent("[ $N = 2 ] && { touch ../ready; until_file ../go; }; [ $N -ge 3 ] && claim || echo working");
    let run = sandbox.start_loop(&[]);
    sandbox.wait_for_file("../ready");
    sandbox.ralph(&["steer", "use v2"]).ok();
    sandbox.write("../go", "");
    Ran::finish(run).ok();
    sandbox
        .ralph(&["steer", "too late"])
        .exits(2)
        .says("has ended");
    sandbox.run_loop(&[]).ok();
    assert_has(&sandbox.prompt(3), "use v2");
    assert_lacks(&sandbox.prompt(4), "use v2");
}

#[test]
fn the_demo_goes_from_a_false_claim_through_red_to_green() {
    let sandbox = Sandbox::new();
    let demo = sandbox.ralph(&["demo"]).ok().stdout;
    let mut rest = demo.as_str();
    for step in [
        "scripted",
        "tests/greeting.expected, and gives no reason",
        "failed",
        "passed",
        "the reviewer rejected",
        "the reviewer accepted",
        "pushed",
        "red",
        "CI Doctor",
        "pushed",
        "green",
        "done",
        "ralph run",
    ] {
        rest = rest
            .split_once(step)
            .unwrap_or_else(|| panic!("no {step:?} in its place in:\n{demo}"))
            .1;
    }
    assert!(!sandbox.state().exists());
}
