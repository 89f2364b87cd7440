//! `ralph run --variants` and `--worktree`.

use std::process::Child;

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks, wait_until};

const DONE: &str = "echo '<promise>DONE</promise>'";
/// Commits one file, leaves another uncommitted, and then works for ever.
const BUSY: &str = "echo $RALPH_VARIANT > committed; git add committed; git commit -qm 'By the agent'
    echo $RALPH_VARIANT > loose; echo $$ > $OUT/pid.tmp$RALPH_VARIANT; mv $OUT/pid.tmp$RALPH_VARIANT $OUT/pid$RALPH_VARIANT
    exec await never";

/// A project whose agent is this script. It can leave files in `$OUT`, and wait for one with `await`.
fn project(agent: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("OUT", &sandbox.root.display().to_string());
    sandbox.script(
        "../bin/await",
        "until [ -e \"$OUT/$1\" ] || [ ! -d \"$OUT\" ]; do sleep 0.05; done",
    );
    sandbox.script("../bin/agent", agent);
    sandbox.write("readme", "old\n");
    commit_all(&sandbox);
    sandbox
}

fn commit_all(sandbox: &Sandbox) {
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "-qm", "Add files"]);
}

fn start(sandbox: &Sandbox, options: &[&str]) -> Child {
    sandbox.spawn(&[&["run", "Find the answer", "--agent-cmd", "agent"], options].concat())
}

fn run(sandbox: &Sandbox, options: &[&str]) -> Ran {
    finish(start(sandbox, options))
}

/// Some agents here wait for others, so a fault could otherwise hang the test.
fn finish(child: Child) -> Ran {
    let waiting = std::thread::spawn(|| Ran::finish(child));
    wait_until("ralph exits", || waiting.is_finished());
    waiting.join().unwrap()
}

/// Starts two busy variants and a third in the queue.
fn start_busy(sandbox: &Sandbox) -> Child {
    let child = start(sandbox, &["--variants", "3", "--jobs", "2"]);
    wait_until("both agents work", || {
        sandbox.has("../pid1") && sandbox.has("../pid2")
    });
    child
}

/// The project's loops, by their numbers.
fn loops(sandbox: &Sandbox) -> Vec<Value> {
    let mut loops = sandbox
        .ralph(&["status", "--json"])
        .ok()
        .json()
        .as_array()
        .unwrap()
        .clone();
    loops.sort_by_key(|it| it["variant"]["number"].as_u64());
    loops
}

fn field(sandbox: &Sandbox, name: &str) -> Vec<String> {
    loops(sandbox)
        .iter()
        .map(|it| it[name].as_str().unwrap().to_owned())
        .collect()
}

fn on_branch(sandbox: &Sandbox, number: usize, file: &str) -> String {
    sandbox.git(&[
        "show",
        &format!("{}:{file}", field(sandbox, "branch")[number - 1]),
    ])
}

fn signal(sandbox: &Sandbox, name: &str, pid: &str) -> bool {
    Ran::of(
        sandbox
            .command("sh")
            .args(["-c", &format!("kill -{name} {pid}")]),
        "",
    )
    .code
        == Some(0)
}

fn is_running(pid: &str) -> bool {
    let mut system = sysinfo::System::new().unwrap();
    let pid = sysinfo::Pid::from_u32(pid.trim().parse().unwrap());
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), true);
    system
        .process(pid)
        .is_some_and(|it| it.status() != sysinfo::ProcessStatus::Zombie)
}

#[track_caller]
fn assert_no_worktrees(sandbox: &Sandbox) {
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(
        sandbox
            .state()
            .join("worktrees")
            .read_dir()
            .into_iter()
            .flatten()
            .count(),
        0
    );
    assert_eq!(sandbox.git(&["branch", "--show-current"]), "main");
}

#[track_caller]
fn assert_busy_work_is_kept(sandbox: &Sandbox) {
    assert_no_worktrees(sandbox);
    for number in [1, 2] {
        assert!(!is_running(&sandbox.read(format!("../pid{number}"))));
        assert_eq!(on_branch(sandbox, number, "loose"), number.to_string());
        let subjects = sandbox.git(&[
            "log",
            "--format=%s",
            &format!("main..{}", field(sandbox, "branch")[number - 1]),
        ]);
        assert_eq!(subjects, "Unfinished: Find the answer\nBy the agent");
    }
    assert!(!sandbox.has("../pid3"));
}

#[test]
fn the_first_to_pass_the_gate_wins_and_the_rest_are_stopped() {
    let sandbox = project(&format!(
        "case $RALPH_VARIANT in
           1) {BUSY};;
           2) [ $RALPH_ITERATION = 2 ] && touch $OUT/refused && exec await never; echo wrong > answer; {DONE};;
           3) await pid1; await refused; echo 42 > answer; echo new > readme; {DONE};;
         esac"
    ));
    sandbox.write("readme", "mine\n");
    let before = (
        sandbox.git(&["rev-parse", "HEAD"]),
        sandbox.git(&["status", "--porcelain"]),
    );
    let ran = run(
        &sandbox,
        &["--variants", "3", "--check", "grep -q 42 answer"],
    )
    .ok();

    assert_eq!(field(&sandbox, "state"), ["cancelled", "cancelled", "done"]);
    let (winner, branch) = (&field(&sandbox, "id")[2], &field(&sandbox, "branch")[2]);
    let row = ran
        .stdout
        .lines()
        .find(|line| line.starts_with(&format!("{winner}  agent")))
        .unwrap();
    let cells: Vec<_> = row
        .split("  ")
        .map(str::trim)
        .filter(|cell| !cell.is_empty())
        .collect();
    assert_eq!(
        [&cells[1..4], &cells[5..]].concat(),
        ["agent", "won", "1", "-", "+2 -1 in 2 files", branch]
    );
    ran.says(&format!("git merge {branch}"))
        .says("uncommitted changes to readme are left out");
    assert_eq!(field(&sandbox, "reason")[0], format!("loop {winner} won"));
    assert_eq!(
        [(1, "loose"), (2, "answer"), (3, "answer")].map(|(n, file)| on_branch(&sandbox, n, file)),
        ["1", "wrong", "42"]
    );
    assert_eq!(
        before,
        (
            sandbox.git(&["rev-parse", "HEAD"]),
            sandbox.git(&["status", "--porcelain"])
        )
    );
    assert!(!is_running(&sandbox.read("../pid1")));
    assert_no_worktrees(&sandbox);
    sandbox
        .ralph(&["resume"])
        .exits(2)
        .says(&format!("loop {winner} has won"));
}

#[test]
fn with_all_each_finishes_and_exactly_one_wins() {
    let sandbox = project(&format!(
        "touch $OUT/at$RALPH_VARIANT; for n in 1 2 3 4; do await at$n; done; {DONE}"
    ));
    run(&sandbox, &["--variants", "4", "--all"])
        .ok()
        .says("With no check");
    assert_eq!(field(&sandbox, "state"), ["done"; 4]);
    assert_eq!(
        loops(&sandbox)
            .iter()
            .filter(|it| it["variant"]["won"] == true)
            .count(),
        1
    );
}

#[test]
fn jobs_limits_how_many_run_at_once() {
    let sandbox = project(&format!("echo in$RALPH_VARIANT >> $OUT/log; {DONE}"));
    run(
        &sandbox,
        &[
            "--variants",
            "3",
            "--jobs",
            "1",
            "--all",
            "--check",
            "echo out$RALPH_VARIANT >> $OUT/log",
        ],
    )
    .ok();
    assert_eq!(sandbox.read("../log"), "in1\nout1\nin2\nout2\nin3\nout3\n");
}

#[test]
fn a_variant_in_the_queue_never_starts_after_a_win() {
    let sandbox = project(DONE);
    run(&sandbox, &["--variants", "3", "--jobs", "1"]).ok();
    assert_eq!(field(&sandbox, "state"), ["done", "cancelled", "cancelled"]);
    assert_eq!(
        sandbox
            .git(&["branch", "--list", "ralph/*"])
            .lines()
            .count(),
        1
    );
}

#[test]
fn when_none_passes_none_wins_and_a_resume_goes_on_from_the_branches() {
    let sandbox = project(&format!("echo turn >> work; {DONE}"));
    let check = "test $RALPH_VARIANT = 2 && test $(wc -l < work) = 2 && test -e built";
    let options = [
        "--variants",
        "2",
        "--all",
        "--max-iterations",
        "1",
        "--setup",
        "touch built",
        "--check",
        check,
    ];
    run(&sandbox, &options).exits(1).says("No variant won");
    assert_eq!(field(&sandbox, "state"), ["limit", "limit"]);

    sandbox.ralph(&["resume"]).ok();
    assert_eq!(field(&sandbox, "state"), ["limit", "done"]);
    assert_eq!(
        sandbox.git(&["ls-tree", "--name-only", &field(&sandbox, "branch")[1]]),
        "readme\nwork"
    );
    assert_no_worktrees(&sandbox);
}

#[test]
fn the_time_limit_is_for_the_whole_run() {
    let sandbox = project("touch $OUT/ran$RALPH_VARIANT; exec await never");
    run(
        &sandbox,
        &["--variants", "2", "--jobs", "1", "--max-time", "1s"],
    )
    .exits(1);
    assert_eq!(field(&sandbox, "state"), ["limit", "limit"]);
    assert!(!sandbox.has("../ran2"));
}

#[test]
fn the_cost_limit_is_for_the_whole_run() {
    let sandbox = project(
        r#"echo '{"type": "result", "subtype": "success", "result": "Not yet", "total_cost_usd": 1}'"#,
    );
    let options = [
        "--agent-format=claude",
        "--variants=3",
        "--jobs=1",
        "--max-iterations=2",
        "--max-cost=3",
    ];
    run(&sandbox, &options)
        .exits(1)
        .says("spent $3.00 of a $3.00 cost limit");
    let costs = || {
        loops(&sandbox)
            .iter()
            .map(|it| it["cost"].as_f64())
            .collect::<Vec<_>>()
    };
    assert_eq!(costs(), [Some(2.0), Some(1.0), None]);
    sandbox.ralph(&["resume"]).exits(2).says("has spent $3.00");
    sandbox.ralph(&["resume", "--max-cost=4"]).exits(1);
    assert_eq!(costs(), [Some(3.0), Some(1.0), None]);
}

#[test]
fn several_agents_take_a_variant_each_in_turn() {
    let sandbox = project("");
    let claude = r#"{"type": "result", "subtype": "success", "result": "<promise>DONE</promise>", "total_cost_usd": 0.5}"#;
    sandbox.script(
        "../bin/claude",
        &format!("echo claude > who; echo '{claude}'"),
    );
    sandbox.script(
        "../bin/codex",
        "echo codex > who; touch $OUT/signed; exec await never",
    );
    let run = |options: &[&str]| {
        finish(sandbox.spawn(&[&["run", "Sign it", "--agent=claude,codex"], options].concat()))
    };
    run(&["--variants=1"])
        .exits(2)
        .says("leaves out some of the 2 agents");
    run(&["--model=opus"]).exits(2).says("fit only one agent");
    run(&["--agent=claude,gemini"])
        .exits(2)
        .says("cannot find `gemini`");

    run(&["--variants=3", "--check=await signed"])
        .ok()
        .says("$0.50")
        .says("codex   cancelled");
    assert_eq!(on_branch(&sandbox, 2, "who"), "codex");
}

#[test]
fn json_events_name_their_loop() {
    let sandbox = project(DONE);
    let ran = run(&sandbox, &["--variants=2", "--jobs=1", "--json"]).ok();
    let events = ran
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let ended: Vec<_> = events
        .filter(|it| it["event"] == "ended")
        .map(|it| it["loop"].clone())
        .collect();
    assert_eq!(ended, field(&sandbox, "id"));
}

#[test]
fn setup_prepares_each_worktree_and_its_files_are_not_committed() {
    let sandbox = project(&format!("cat .env > seen; {DONE}"));
    sandbox.write(
        "ralph.toml",
        "setup = 'cp $RALPH_PROJECT/.env . && echo $RALPH_VARIANT >> .env'\n",
    );
    sandbox.write(".env", "port=");
    run(&sandbox, &["--variants", "2", "--all"])
        .ok()
        .says("Setup: cp");
    assert_eq!(
        [1, 2].map(|number| on_branch(&sandbox, number, "seen")),
        ["port=1", "port=2"]
    );
    assert_eq!(
        sandbox.git(&["ls-tree", "--name-only", &field(&sandbox, "branch")[0]]),
        "readme\nseen"
    );
}

#[test]
fn a_failed_setup_costs_no_turn() {
    let sandbox = project(&format!("touch $OUT/ran; {DONE}"));
    run(
        &sandbox,
        &["--worktree", "--setup", "echo no compiler; exit 3"],
    )
    .exits(2)
    .says("code 3")
    .says("no compiler");
    assert!(!sandbox.has("../ran"));
    assert_no_worktrees(&sandbox);
}

#[test]
fn worktree_isolates_a_single_loop_in_a_subfolder() {
    let mut sandbox = project(&format!(
        "echo thinking; echo $RALPH_VARIANT > answer; {DONE}"
    ));
    sandbox.write("app/ralph.toml", "");
    commit_all(&sandbox);
    sandbox.project.push("app");
    run(&sandbox, &["--worktree"])
        .ok()
        .says("thinking")
        .says("+1 -0 in 1 file");
    assert_eq!(on_branch(&sandbox, 1, "app/answer"), "1");
    assert!(!sandbox.has("answer"));
    assert_no_worktrees(&sandbox);
}

#[test]
fn each_variant_ticks_its_own_copy_of_the_task_list() {
    let sandbox = project(&format!("cat readme >> work; {DONE}"));
    sandbox.write("plan.md", "- [ ] One\n- [ ] Two\n");
    sandbox.write("readme", "mine\n");
    run(
        &sandbox,
        &[
            "--variants",
            "2",
            "--all",
            "--tasks",
            "plan.md",
            "--allow-dirty",
        ],
    )
    .ok();
    for number in [1, 2] {
        assert_eq!(
            on_branch(&sandbox, number, "plan.md"),
            "- [x] One\n- [x] Two"
        );
        assert_eq!(on_branch(&sandbox, number, "work"), "mine\nmine");
    }
    assert_eq!(sandbox.read("plan.md"), "- [ ] One\n- [ ] Two\n");
    assert_eq!(
        sandbox.git(&["status", "--porcelain"]),
        " M readme\n?? plan.md"
    );
}

#[test]
fn with_ci_a_variant_that_is_red_cannot_win() {
    let sandbox = project(&format!("echo $RALPH_VARIANT > answer; {DONE}"));
    sandbox.write(
        "ralph.toml",
        "[ci]\nprovider = 'local'\ncommands = ['grep -q 2 answer']\n",
    );
    run(
        &sandbox,
        &["--variants", "2", "--jobs", "1", "--max-iterations", "1"],
    )
    .ok()
    .says("CI is green");
    assert_eq!(field(&sandbox, "state"), ["limit", "done"]);
    assert_no_worktrees(&sandbox);
}

#[test]
fn work_is_kept_past_a_git_hook_and_from_a_detached_head() {
    let sandbox = project(&format!(
        "touch first; git add .; git commit -qnm First; git switch -q --detach HEAD~; touch second; git add .
         git commit -qnm Second; touch third; {DONE}"
    ));
    sandbox.script(".git/hooks/pre-commit", "exit 1");
    run(&sandbox, &["--worktree"]).ok();
    let subjects = sandbox.git(&["log", "--format=%s", &field(&sandbox, "branch")[0]]);
    assert_has(&subjects, "First");
    assert_has(&subjects, "Second");
    assert_eq!(on_branch(&sandbox, 1, "third"), "");
}

#[test]
fn a_worktree_stays_if_a_commit_cannot_hold_its_work() {
    let sandbox = project(&format!(
        "git init -q inner; echo precious > inner/file; pwd > $OUT/folder; {DONE}"
    ));
    run(&sandbox, &["--worktree"])
        .ok()
        .says("stays: no commit can hold the repositories in it: inner");
    assert_eq!(sandbox.ralph(&["status"]).ok().stderr, "");
    assert_eq!(
        sandbox.read(format!("{}/inner/file", sandbox.read("../folder").trim())),
        "precious\n"
    );
}

#[test]
fn ctrl_c_keeps_all_work_and_leaves_nothing_behind() {
    let sandbox = project(BUSY);
    let child = start_busy(&sandbox);
    assert!(signal(&sandbox, "INT", &child.id().to_string()));
    finish(child).exits(130).says("To go on: ralph resume");
    assert_busy_work_is_kept(&sandbox);
    assert_eq!(field(&sandbox, "state"), ["interrupted"; 3]);
}

#[test]
fn after_kill_9_a_cancel_cleans_up_and_the_run_can_be_resumed() {
    let sandbox = project(BUSY);
    let mut child = start_busy(&sandbox);
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox
        .ralph(&["cancel"])
        .ok()
        .says("cleaned up after loop");
    sandbox.ralph(&["status"]).ok().says("interrupted");
    assert_busy_work_is_kept(&sandbox);

    sandbox.script(
        "../bin/agent",
        &format!("cat loose >> seen || touch seen; {DONE}"),
    );
    sandbox.ralph(&["resume"]).ok().says("resumed 3 variants");
    let winner = 1 + loops(&sandbox)
        .iter()
        .position(|it| it["variant"]["won"] == true)
        .unwrap();
    assert_eq!(on_branch(&sandbox, winner, "seen"), winner.to_string());
    assert_no_worktrees(&sandbox);
}

#[test]
fn kill_9_before_the_first_turn_commits_nothing() {
    let sandbox = project(DONE);
    let mut child = start(
        &sandbox,
        &[
            "--worktree",
            "--setup",
            "rm readme; echo $$ > $OUT/p; mv $OUT/p $OUT/pid; exec await never",
        ],
    );
    wait_until("setup runs", || sandbox.has("../pid"));
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.ralph(&["cancel"]).ok();
    assert_eq!(on_branch(&sandbox, 1, "readme"), "old");
    assert!(!is_running(&sandbox.read("../pid")));
    assert_no_worktrees(&sandbox);
}

#[test]
fn status_log_steer_and_cancel_take_the_run_as_a_whole() {
    let sandbox = project(BUSY);
    let child = start_busy(&sandbox);
    let ids = field(&sandbox, "id");
    assert_eq!(field(&sandbox, "state"), ["running", "running", "waiting"]);
    sandbox
        .ralph(&["status"])
        .ok()
        .says("Iterations")
        .says(&ids[2])
        .says(&format!("ralph cancel {}", &ids[0][..6]));
    sandbox.ralph(&["steer", "Be brief"]).ok();
    let log = sandbox.ralph(&["log"]).ok().stdout;
    ids.iter()
        .for_each(|id| assert_has(&log, &format!("{id}  you added: Be brief")));
    assert_lacks(&sandbox.ralph(&["log", &ids[0]]).ok().stdout, &ids[1]);
    sandbox
        .ralph(&["log", "--iteration", "1"])
        .exits(2)
        .says("name one by its id");

    sandbox.ralph(&["cancel", &ids[2]]).ok();
    assert_eq!(
        field(&sandbox, "state"),
        ["running", "running", "cancelled"]
    );
    sandbox.ralph(&["cancel"]).ok().says("Cancelled 2 variants");
    finish(child).exits(130);
    assert_busy_work_is_kept(&sandbox);
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_made() {
    let sandbox = project(DONE);
    sandbox.write("../plan.md", "- [ ] One\n");
    run(&sandbox, &["--variants", "0"])
        .exits(2)
        .says("1 or more");
    run(&sandbox, &["--variants", "100"])
        .exits(2)
        .says("limit of 99");
    run(&sandbox, &["--all"]).exits(2).says("add --variants");
    run(&sandbox, &["--worktree", "--tasks", "../plan.md"])
        .exits(2)
        .says("put it in the repository");
    std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
    run(&sandbox, &["--worktree"])
        .exits(2)
        .says("need a git repository");
    sandbox.git(&["init", "-q"]);
    run(&sandbox, &["--worktree"])
        .exits(2)
        .says("no commit yet");
    assert!(loops(&sandbox).is_empty());
}

#[test]
fn the_job_summary_is_appended_to() {
    let mut sandbox = project(DONE);
    sandbox.write("../summary.md", "An earlier step\n");
    sandbox.set_env(
        "GITHUB_STEP_SUMMARY",
        &sandbox.root.join("summary.md").display().to_string(),
    );
    run(&sandbox, &[]).ok();
    run(&sandbox, &["--variants", "2", "--all"]).ok();
    let summary = sandbox.read("../summary.md");
    assert!(
        summary.starts_with("An earlier step\n\n# ralph: done\n"),
        "{summary}"
    );
    assert_has(&summary, "| Loop | Agent | Result |");
    assert_has(&summary, "| `agent` | `won` |");

    sandbox.set_env("GITHUB_STEP_SUMMARY", "/no/such/folder/summary.md");
    run(&sandbox, &[]).ok().says("cannot write the job summary");
}
