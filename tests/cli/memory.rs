//! Reruns of checks, and what a project remembers of its failures.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::sandbox::{RALPH, Ran, Sandbox, assert_has, assert_lacks};

/// Fails once for each line of `../faults`, with that line.
const FLAKY: &str = "echo run >> ../runs; [ -s ../faults ] || exit 0; head -1 ../faults; \
                     tail -n +2 ../faults > ../rest; mv ../rest ../faults; false";
const BUG: &str = "if [ -e bug ]; then echo 'error: the sum is off'; false; fi";

fn with_check(command: &str, more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ralph.toml",
        format!("[[check]]\nname = 'test'\nrun = '''{command}'''\n{more}\n"),
    );
    sandbox.commit_all("Set up");
    sandbox
}

fn remembered(sandbox: &Sandbox) -> Value {
    sandbox.ralph(&["memory", "--json"]).ok().json()
}

fn memory_file(sandbox: &Sandbox) -> PathBuf {
    let files = fs::read_dir(sandbox.state().join("memory"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension().unwrap() == "json")
        .min_by_key(|path| path.as_os_str().len())
        .unwrap()
}

#[test]
fn a_check_that_passes_its_rerun_costs_no_turn_and_is_shown_as_a_flake() {
    let sandbox = with_check(FLAKY, "reruns = 2");
    sandbox.write(
        "../faults",
        "error: port 4001 is busy\nerror: port 4002 is busy\n",
    );
    sandbox.agent("claim");
    sandbox
        .run_loop(&[])
        .ok()
        .says("Flaky: check `test`: error: port 4001 is busy");
    assert_eq!(
        (sandbox.calls(), sandbox.read("../runs").lines().count()),
        (1, 3)
    );
    sandbox
        .ralph(&["log"])
        .ok()
        .says("rerun 2 of 2: check `test`")
        .says("a flake");
    assert_eq!(sandbox.status()["flakes"].as_array().unwrap().len(), 1);

    sandbox.write("../faults", "error: once\n");
    sandbox.ralph(&["check"]).ok().says("rerun 1 of 2");
}

#[test]
fn local_ci_reruns_too_and_also_before_a_push() {
    for before_push in [false, true] {
        let command = "test -e $HOME/failed || { touch $HOME/failed; echo error: once; false; }";
        let ci = format!(
            "[ci]\nprovider = 'local'\npoll = '50ms'\nreruns = 1\ncommands = ['{command}']"
        );
        let sandbox = with_check("true", &format!("{ci}\nbefore_push = {before_push}"));
        sandbox.agent("touch feature; claim");
        sandbox.run_loop(&[]).ok().says("Flaky: local CI job");
        assert_eq!(sandbox.calls(), 1);
        sandbox
            .ralph(&["trust"])
            .ok()
            .says("rerun a failed CI job 1 time");
    }
}

#[test]
fn a_real_failure_reaches_the_agent_after_its_reruns() {
    let sandbox = with_check(&format!("echo run >> ../runs; {BUG}"), "reruns = 1");
    sandbox.agent("if [ $N = 1 ]; then touch bug; else mv bug fix; fi; claim");
    assert_lacks(&sandbox.run_loop(&[]).ok().stdout, "Flaky");
    assert_eq!(
        (sandbox.calls(), sandbox.read("../runs").lines().count()),
        (2, 3)
    );
    let failure = &remembered(&sandbox)[0];
    assert_eq!(
        (&failure["times"], &failure["flakes"]),
        (&json!(1), &json!(0))
    );
    assert_eq!(failure["fixes"][0]["files"], "bug, fix");
}

#[test]
fn only_a_known_flake_gets_a_rerun_unasked() {
    let sandbox = with_check(FLAKY, "");
    sandbox.agent("claim");
    let turns_with = |fault: &str| {
        let before = sandbox.calls();
        sandbox.write("../faults", format!("error: {fault}\n"));
        sandbox.run_loop(&[]).ok();
        sandbox.calls() - before
    };
    assert_eq!(
        [
            turns_with("port is busy"),
            turns_with("port is busy"),
            turns_with("disk is full")
        ],
        [2, 1, 2]
    );
    assert_has(
        &sandbox.prompt(3),
        "check `test`: error: port is busy (1 time in 1 loop",
    );
    sandbox.write("ralph.toml", sandbox.read("ralph.toml") + "reruns = 0");
    assert_eq!(turns_with("port is busy"), 2);
}

#[test]
fn a_fix_that_did_not_last_is_shown_with_the_failure_and_can_be_forgotten() {
    let sandbox = with_check(BUG, "");
    sandbox.agent("case $N in 1|3) touch bug;; *) mv bug fix-$N;; esac; claim");
    sandbox.run_loop(&[]).ok();
    assert_lacks(&sandbox.prompt(2), "met this failure before");
    sandbox.run_loop(&[]).ok();
    assert_has(&sandbox.prompt(4), "2 times in 2 loops");
    assert_has(
        &sandbox.prompt(4),
        "A fix that worked, but did not last. It changed bug, fix-2",
    );
    sandbox
        .ralph(&["memory"])
        .ok()
        .says("A fix that worked. It changed bug, fix-4");

    sandbox.agent("claim");
    sandbox.run_loop(&[]).ok();
    assert_has(&sandbox.prompt(5), "keep failing in this project");
    assert_has(&sandbox.prompt(5), "error: the sum is off");
    sandbox.ralph(&["memory", "--clear"]).ok();
    sandbox.ralph(&["memory"]).ok().says("No failure");
    sandbox.run_loop(&[]).ok();
    assert_lacks(&sandbox.prompt(6), "keep failing");
}

#[test]
fn the_plain_loop_leaves_the_memory_alone() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo $N > bug; claim");
    sandbox.run_loop(&[]).ok();
    assert!(!sandbox.state().join("memory").exists());
    sandbox
        .run_loop(&["--check", BUG, "--max-iterations=2"])
        .exits(1);
    let before = fs::read(memory_file(&sandbox)).unwrap();
    sandbox.run_loop(&[]).ok();
    assert_lacks(&sandbox.prompt(4), "the sum is off");
    assert_eq!(fs::read(memory_file(&sandbox)).unwrap(), before);
}

#[test]
fn loops_side_by_side_in_linked_worktrees_share_one_memory_and_lose_nothing() {
    let sandbox = with_check(BUG, "");
    let start = |number| {
        let folder = format!("../tree-{number}");
        sandbox.git(&["worktree", "add", "-q", &folder]);
        let mut command = sandbox.command(RALPH);
        command.args([
            "run",
            "Task",
            "--agent-cmd",
            "echo x >> bug; echo .",
            "--max-iterations=3",
        ]);
        command
            .current_dir(sandbox.project.join(folder))
            .spawn()
            .unwrap()
    };
    for child in [1, 2, 3, 4].map(start) {
        Ran::finish(child).exits(1);
    }
    let failure = &remembered(&sandbox)[0];
    assert_eq!(
        (&failure["times"], &failure["loops"]),
        (&json!(12), &json!(4))
    );

    sandbox.git(&["init", "-q", "../other"]);
    Ran::of(
        sandbox
            .command(RALPH)
            .arg("memory")
            .current_dir(sandbox.root.join("other")),
        "",
    )
    .ok()
    .says("No failure");
}

#[test]
fn variants_share_their_project_s_memory() {
    let sandbox = with_check(BUG, "");
    let agent = "echo $RALPH_VARIANT > bug; echo .";
    sandbox
        .ralph(&[
            "run",
            "Task",
            "--agent-cmd",
            agent,
            "--variants=2",
            "--max-iterations=1",
        ])
        .exits(1);
    assert_eq!(remembered(&sandbox)[0]["loops"], 2);
}

#[test]
fn a_damaged_or_newer_file_never_stops_a_loop() {
    let sandbox = with_check(BUG, "");
    sandbox.agent("if [ -e bug ]; then rm bug; else touch bug; fi; claim");
    sandbox.run_loop(&[]).ok();
    let path = memory_file(&sandbox);
    for damage in [&b"{\"format\":1,\"fail"[..], b"\xff\0", b"[1]"] {
        fs::write(&path, damage).unwrap();
        sandbox.ralph(&["memory"]).exits(2).says("is damaged");
        sandbox.run_loop(&[]).ok();
        assert_eq!(remembered(&sandbox)[0]["times"], 1);
        assert_eq!(
            fs::read(path.with_extension("damaged.json")).unwrap(),
            damage
        );
    }
    fs::write(&path, r#"{"format":2}"#).unwrap();
    sandbox.run_loop(&[]).ok().says("newer ralph");
    assert_eq!(fs::read_to_string(&path).unwrap(), r#"{"format":2}"#);
}

#[test]
fn the_memory_is_bounded_and_holds_no_secret() {
    let mut sandbox = with_check("echo error: denied for $(cat ../token); false", "");
    sandbox.set_env("GITHUB_TOKEN", "token-Lm40qa-77");
    sandbox.write("../token", "token-Lm40qa-77");
    sandbox.agent("claim");
    sandbox.run_loop(&["--max-iterations=1"]).exits(1);
    let (path, failure) = (memory_file(&sandbox), remembered(&sandbox)[0].clone());
    assert_eq!(failure["summary"], "error: denied for [redacted]");

    let other = |number: usize| {
        let mut other = failure.clone();
        other["cause"] = json!(number.to_string());
        match number {
            0 => other["last"] = json!("2001-01-01T00:00:00Z"),
            200 => other["flakes"] = json!(1),
            _ => {}
        }
        other
    };
    fs::write(
        &path,
        json!({"format": 1, "failures": (0..=200).map(other).collect::<Vec<_>>()}).to_string(),
    )
    .unwrap();
    sandbox.run_loop(&["--max-iterations=1"]).exits(1);
    let stored: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let causes: Vec<_> = stored["failures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["cause"].clone())
        .collect();
    assert_eq!(
        (causes.len(), &causes[0], &causes[1], &causes[199]),
        (200, &failure["cause"], &json!("1"), &json!("200"))
    );
}
