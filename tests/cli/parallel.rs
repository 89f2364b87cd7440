//! `ralph run --parallel`.

use std::process::Child;
use std::time::Duration;

use serde_json::json;

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks, wait_until};

/// The agent has `$TASK`, the title's first word; `$PROMPT`; `claim`; and `await NAME`, for a file in `$OUT`.
/// A Caretaker keeps both sides of `shared.txt`.
const PRELUDE: &str = r#"PROMPT=$(cat); echo $$ >> "$OUT/pids"
TASK=$(printf '%s\n' "$PROMPT" | sed -n 's/^The current task is: \([^ ]*\).*/\1/p')
claim() { echo '<promise>DONE</promise>'; }
await() { until [ -e "$OUT/$1" ] || [ ! -d "$OUT" ]; do sleep 0.02; done; }
case $PROMPT in "You are the Caretaker"*)
  echo Caretaker >> "$OUT/calls"
  grep -v '^[<=>]\{7\}' shared.txt > merged; mv merged shared.txt; claim; exit;;
esac
echo "$TASK" >> "$OUT/calls"; echo working"#;

/// No file is broken, and no two files in `ports/` have the same number.
const CHECK: &str = "--check=! ls broken-* 2> /dev/null && for it in $(cat ports/* 2> /dev/null); do \
                     test $(cat ports/* | grep -cx $it) = 1 || exit 1; done";
/// Takes the lowest number that no other task has.
const TAKE_PORT: &str = r#"mkdir -p ports; rm -f "ports/$TASK"; n=1
while cat ports/* 2> /dev/null | grep -qx $n; do n=$((n + 1)); done; echo $n > "ports/$TASK""#;

fn project(list: &str, agent: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("OUT", &sandbox.root.display().to_string());
    sandbox.script("../bin/agent", &format!("{PRELUDE}\n{agent}"));
    sandbox.write("shared.txt", "start\n");
    sandbox.commit_all("Start");
    sandbox.write("tasks.md", list);
    sandbox.commit_all("Add the list");
    sandbox
}

fn checklist(titles: &str) -> String {
    let line = |title| format!("- [ ] {title}\n");
    titles.split(' ').map(line).collect()
}

fn start(sandbox: &Sandbox, options: &[&str]) -> Child {
    let usual = [
        "run",
        "--tasks=tasks.md",
        "--agent-cmd=agent",
        "--parallel=4",
    ];
    sandbox.spawn(&[&usual, options].concat())
}

/// Some agents here wait for others, so a fault could otherwise hang the test.
fn finish(child: Child) -> Ran {
    let waiting = std::thread::spawn(|| Ran::finish(child));
    wait_until("ralph exits", || waiting.is_finished());
    waiting.join().unwrap()
}

fn run(sandbox: &Sandbox, options: &[&str]) -> Ran {
    finish(start(sandbox, options))
}

/// The subjects of the commits on the run's branch, sorted.
fn landed(sandbox: &Sandbox) -> String {
    let log = sandbox.git(&["log", "--format=%s", "main..HEAD"]);
    let mut subjects: Vec<_> = log.lines().collect();
    subjects.sort_unstable();
    subjects.join(" ")
}

fn calls(sandbox: &Sandbox, by: &str) -> usize {
    let calls = sandbox.read("../calls");
    calls.lines().filter(|line| *line == by).count()
}

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox) {
    assert_eq!(sandbox.git(&["worktree", "list"]).lines().count(), 1);
    let folders = sandbox.state().join("worktrees").read_dir();
    assert_eq!(folders.into_iter().flatten().count(), 0);
    assert_eq!(sandbox.git(&["status", "--short"]), "");
    for pid in sandbox.read("../pids").lines() {
        sandbox.write("../pid", pid);
        sandbox.wait_for_exit("../pid");
    }
}

/// Runs the check on every commit that the branch has ever pointed to.
#[track_caller]
fn assert_every_head_passes(sandbox: &Sandbox) {
    let branch = sandbox.git(&["branch", "--show-current"]);
    for head in sandbox.git(&["reflog", "--format=%H", &branch]).lines() {
        sandbox.git(&["checkout", "-q", head]);
        let mut check = sandbox.command("sh");
        Ran::of(check.args(["-c", &CHECK["--check=".len()..]]), "").ok();
    }
    sandbox.git(&["checkout", "-q", &branch]);
}

#[test]
fn ready_tasks_run_side_by_side_and_land_a_commit_each() {
    let sandbox = project(
        "## First\n- [ ] A\n- [ ] B\n- [ ] C\n## Then\n- [ ] D\n",
        r#"touch "$OUT/$TASK"; await A; await B; await C
        [ $TASK != D ] || cat A B C > /dev/null || exit 1
        echo $TASK > $TASK; sed "s/\[ \] $TASK/[x] $TASK/" tasks.md > new; mv new tasks.md
        [ $TASK = B ] || claim"#,
    );
    run(&sandbox, &[CHECK])
        .ok()
        .says("4 of 4 tasks are done, the checks passed");
    assert_eq!(landed(&sandbox), "A B C D");
    assert_eq!(
        sandbox.git(&["show", "--format=", "--name-only"]),
        "D\ntasks.md"
    );
    assert_lacks(&sandbox.read("tasks.md"), "[ ]");
    assert_eq!(sandbox.read("../calls").lines().count(), 4);
    assert_eq!(sandbox.git(&["branch", "--list", "ralph-task/*"]), "");
    assert_nothing_is_left(&sandbox);
    let status = sandbox.status();
    assert_eq!(status["members"].as_array().unwrap().len(), 4);
    let member = status["members"][3]["id"].as_str().unwrap();
    sandbox.ralph(&["log"]).ok().says(&format!("{member}  "));
    sandbox
        .ralph(&["log", member, "--iteration=1"])
        .ok()
        .says("working");
    sandbox
        .ralph(&["resume", member])
        .exits(2)
        .says("is part of");
}

#[test]
fn conflicts_go_back_to_the_agent_one_at_a_time() {
    let sandbox = project(
        &checklist("A B C D"),
        r#"touch "$OUT/$TASK"; for it in A B C D; do await $it; done; echo $TASK >> shared.txt; claim"#,
    );
    let ran = run(&sandbox, &[CHECK])
        .ok()
        .says("conflicts with the branch in shared.txt");
    let printed = ran.stdout + &ran.stderr;
    assert_eq!(printed.matches("iteration 1 of").count(), 4, "{printed}");
    assert_eq!(landed(&sandbox), "A B C D");
    assert_eq!(sandbox.read("shared.txt").lines().count(), 5);
    assert_eq!(calls(&sandbox, "Caretaker"), 3);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn work_that_fails_only_as_merged_goes_back_and_never_reaches_the_branch() {
    for check in [CHECK.to_owned(), CHECK.replace("--check", "--hidden-check")] {
        let sandbox = project(
            &checklist("A B C"),
            &format!(
                "touch \"$OUT/$TASK\"; await A; await B; await C\n\
                 if [ $TASK = C ]; then touch C; else {TAKE_PORT}; fi; claim"
            ),
        );
        run(&sandbox, &[&check])
            .ok()
            .says("passes alone but not as merged");
        assert_eq!(landed(&sandbox), "A B C");
        assert_eq!(calls(&sandbox, "A") + calls(&sandbox, "B"), 3);
        assert_eq!(calls(&sandbox, "C"), 1);
        assert_every_head_passes(&sandbox);
    }
}

#[test]
fn a_task_that_the_checks_or_the_guard_refuse_is_set_aside_and_resumed() {
    let sandbox = project(
        &checklist("Good Broken Leaky"),
        r#"touch $TASK; [ $TASK != Broken ] || touch broken-it
        [ $TASK != Leaky ] || { mkdir -p node_modules; touch node_modules/a.js; }
        [ ! -e "$OUT/mend" ] || rm -rf broken-it node_modules; claim"#,
    );
    let ran = run(&sandbox, &[CHECK, "--max-attempts=2"]).exits(2);
    ran.says("1 of 3 tasks are done")
        .says("its work is on ralph-task/");
    assert_eq!(landed(&sandbox), "Good");
    let status = sandbox.ralph(&["status"]).ok().stdout;
    assert_eq!(status.matches("; last failure: ").count(), 2, "{status}");
    sandbox
        .ralph(&["log", "--prompt"])
        .ok()
        .says("this is from loop")
        .says("The current task is: ");
    assert_lacks(&sandbox.ralph(&["log"]).ok().stdout, "one task of the list");
    assert_nothing_is_left(&sandbox);
    sandbox.write("../mend", "");
    sandbox.ralph(&["resume"]).ok();
    assert_eq!(landed(&sandbox), "Broken Good Leaky");
    assert_eq!(calls(&sandbox, "Good"), 1);
    assert_every_head_passes(&sandbox);
}

#[test]
fn a_task_cannot_tick_or_delete_the_others() {
    let sandbox = project(
        "## First\n- [ ] A\n## Then\n- [ ] B\n- [ ] C\n",
        "touch $TASK; [ $TASK != A ] || printf -- '- [ ] A\\n- [x] B\\n' > tasks.md; claim",
    );
    run(&sandbox, &[])
        .ok()
        .says("lands without its changes to the list");
    assert_eq!(landed(&sandbox), "A B C");
}

#[test]
fn the_cap_on_iterations_is_for_all_members_together() {
    let sandbox = project(&checklist("A B C D E F"), "touch $TASK; claim");
    let ran = run(&sandbox, &["--max-iterations=3"]).exits(1);
    ran.says("stopped after 3 iterations: reached the cap of 3");
    assert_eq!(sandbox.read("../calls").lines().count(), 3);
    assert_eq!(landed(&sandbox).split(' ').count(), 3);
    sandbox
        .ralph(&["resume"])
        .ok()
        .says("done after 6 iterations");
    assert_eq!(landed(&sandbox), "A B C D E F");
    assert_eq!(sandbox.git(&["branch", "--list", "ralph-task/*"]), "");
}

/// What Claude Code prints at the end of a turn.
fn result(text: &str, is_error: bool) -> String {
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let result = json!({"type": "result", "result": text, "is_error": is_error, "total_cost_usd": 1.0, "usage": usage});
    format!("echo '{result}'")
}

#[test]
fn the_cost_limit_is_for_all_members_together() {
    let agent = format!("touch $TASK; {}", result("<promise>DONE</promise>", false));
    let sandbox = project(&checklist("A B C D E F G H I J"), &agent);
    let options = ["--parallel=2", "--max-cost=3", "--agent-format=claude"];
    run(&sandbox, &options)
        .exits(1)
        .says("of a $3.00 cost limit");
    let turns = sandbox.read("../calls").lines().count();
    assert!((3..=4).contains(&turns), "{turns} turns");
    assert_eq!(landed(&sandbox).split(' ').count(), turns);
}

#[test]
fn a_usage_limit_pauses_every_member() {
    let reset = jiff::Timestamp::now().as_second() + 3600;
    let agent = format!(
        "if [ $TASK = A ]; then await B; {}; exit 1; fi; touch \"$OUT/B\"; await go; touch $TASK; {}",
        result(&format!("Claude AI usage limit reached|{reset}"), true),
        result("<promise>DONE</promise>", false),
    );
    let sandbox = project(&checklist("A B C"), &agent);
    let child = start(&sandbox, &["--parallel=2", "--agent-format=claude"]);
    sandbox.wait_for_phase("the usage limit to reset");
    sandbox.write("../go", "");
    wait_until("the next member waits too", || {
        let phase = sandbox.status()["members"][2]["phase"].to_string();
        phase.contains("the usage limit to reset")
    });
    assert_eq!(calls(&sandbox, "C"), 0);
    sandbox.ralph(&["cancel"]).ok();
    finish(child).exits(130);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn status_steer_cancel_and_resume_mean_the_whole_run() {
    let sandbox = project(
        &checklist("A B"),
        r#"case $PROMPT in *"Use tabs"*) test -e half-$TASK && touch $TASK; claim; exit;; esac
        touch half-$TASK "$OUT/$TASK"; await never"#,
    );
    let child = start(&sandbox, &[]);
    sandbox.wait_for_file("../A");
    sandbox.wait_for_file("../B");
    let status = sandbox.ralph(&["status"]).ok().stdout;
    assert_eq!(status.matches("the agent's turn").count(), 2, "{status}");
    sandbox.ralph(&["steer", "Use tabs"]).ok();
    sandbox.ralph(&["cancel"]).ok();
    finish(child).exits(130);
    assert_nothing_is_left(&sandbox);
    assert_eq!(landed(&sandbox), "");
    finish(sandbox.spawn(&["resume"])).ok();
    assert_eq!(landed(&sandbox), "A B");
    assert!(sandbox.has("A") && sandbox.has("B"));
    assert_eq!(sandbox.read("../calls").lines().count(), 4);
    sandbox
        .ralph(&["report", "--output", "../report.html"])
        .ok();
}

#[test]
fn the_users_untracked_list_and_edits_during_the_run_are_kept() {
    let sandbox = project("", r#"touch "$OUT/$TASK"; await go; touch $TASK; claim"#);
    sandbox.git(&["reset", "-q", "--hard", "HEAD~"]);
    sandbox.write("tasks.md", checklist("A B"));
    let child = start(&sandbox, &[CHECK]);
    sandbox.wait_for_file("../A");
    sandbox.write("tasks.md", checklist("A B C"));
    sandbox.write("../go", "");
    finish(child).ok().says("3 of 3 tasks are done");
    assert_has(&landed(&sandbox), "A B C Update the task list");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_landing_that_was_cut_off_half_way_is_finished() {
    let agent = r#"touch one two "$OUT/project/.git/index.lock"; claim"#;
    let sandbox = project(&checklist("A"), agent);
    let child = start(&sandbox, &[]);
    sandbox.wait_for_phase("index.lock");
    sandbox.signal(&child, "KILL");
    finish(child);
    sandbox.write("one", "");
    sandbox.write("tasks.md", "- [x] A\n");
    std::fs::remove_file(sandbox.project.join(".git/index.lock")).unwrap();
    sandbox.ralph(&["resume"]).ok();
    assert_eq!(landed(&sandbox), "A");
    assert_eq!(sandbox.git(&["ls-files", "one", "two"]), "one\ntwo");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn tasks_that_wait_are_checked_as_one_batch() {
    // The first check of merged work lasts until every member has finished.
    let check = r#"--check=[ -n "$RALPH_VARIANT" ] || { echo merged >> "$OUT/calls"; touch "$OUT/merging"
        until [ -e "$OUT/go" ] || [ ! -d "$OUT" ]; do sleep 0.02; done; }"#;
    let agent = r#"touch "$OUT/$TASK"; await E; case $TASK in C|D|E) await merging;; esac
        sed "s/^$TASK$/$TASK is done/" shared.txt > new; mv new shared.txt; claim"#;
    let sandbox = project(&checklist("A B C D E"), agent);
    sandbox.write("shared.txt", "A\n1\n2\nB\n3\n4\nC\n5\n6\nD\n7\n8\nE\n");
    sandbox.commit_all("Make room");
    let child = start(&sandbox, &["--parallel=5", check]);
    sandbox.wait_for_file("../merging");
    wait_until("only the stage is left", || {
        sandbox
            .state()
            .join("worktrees")
            .read_dir()
            .unwrap()
            .count()
            == 1
    });
    sandbox.write("../go", "");
    assert_lacks(&finish(child).ok().stdout, "open again");
    assert_eq!(landed(&sandbox), "A B C D E");
    assert!(calls(&sandbox, "merged") <= 3);
}

#[test]
fn only_the_lead_pushes_and_reads_ci() {
    let sandbox = project(&checklist("A B C"), "touch $TASK; claim");
    sandbox.publish();
    run(&sandbox, &[CHECK, "--ci-provider=local"])
        .ok()
        .says("CI is green");
    let branch = sandbox.git(&["branch", "--show-current"]);
    let pushed = sandbox.remote(&["branch", "--format=%(refname:short)"]);
    assert_eq!(pushed, format!("main\n{branch}"));
    assert_eq!(
        sandbox.remote(&["rev-parse", &branch]),
        sandbox.git(&["rev-parse", "HEAD"])
    );
}

#[test]
fn the_leads_doctor_repairs_red_ci_and_each_task_is_reviewed_once() {
    let agent = r#"case $PROMPT in *"You are the CI Doctor"*) touch repaired;; *) touch $TASK;; esac; claim"#;
    let sandbox = project(&checklist("A B"), agent);
    let review = r#"--review-cmd=echo review >> "$OUT/calls"; echo '<verdict>accept</verdict>'"#;
    run(&sandbox, &[CHECK, review])
        .ok()
        .says("the reviewer accepted it");
    assert_eq!(calls(&sandbox, "review"), 2);

    sandbox.write("tasks.md", checklist("C D"));
    sandbox.write(
        "ralph.toml",
        "[ci]\nprovider = 'local'\ncommands = ['test ! -e C || test -e repaired']\n",
    );
    sandbox.commit_all("More");
    run(&sandbox, &[CHECK, review]).ok().says("CI is green");
    assert_has(&landed(&sandbox), "A B C D Fix CI");
    // The repair is reviewed too.
    assert_eq!(calls(&sandbox, "review"), 5);
}

#[test]
fn a_task_that_weakens_a_test_lands_only_with_its_reason() {
    let sandbox = project(
        &checklist("A B"),
        r#"touch $TASK; [ $TASK = B ] || echo true > tests/run.sh
        [ $RALPH_ITERATION = 1 ] || echo '<test-change>A is wanted now</test-change>'; claim"#,
    );
    sandbox.write("tests/run.sh", "test ! -e A\n");
    sandbox.commit_all("Add a test");
    // The lead has an edit of the user's to judge, which must not bring the member's change up again.
    sandbox.write("shared.txt", "edited\n");
    sandbox.script(
        ".git/hooks/post-commit",
        r#"[ ! -e "$OUT/calls" ] && echo again >> shared.txt && touch "$OUT/calls"; true"#,
    );
    run(&sandbox, &["--check=sh tests/run.sh", "--allow-dirty"])
        .ok()
        .says("A is wanted now");
    assert_eq!((calls(&sandbox, "A"), calls(&sandbox, "B")), (2, 1));
    assert_eq!(sandbox.read("../calls").lines().count(), 3);
    assert_has(&sandbox.git(&["show", "HEAD:shared.txt"]), "again");
    let message = sandbox.git(&["log", "--format=%B", "main..", "--", "A"]);
    assert_eq!(message.matches("Test-change: A is wanted now").count(), 1);
}

#[test]
fn installed_packages_are_copied_until_a_manifest_changes() {
    let list =
        "## First\n- [ ] A\n- [ ] B\n- [ ] C\n## Then\n- [ ] package.json\n## Last\n- [ ] D\n";
    let install =
        r#"--setup=echo setup >> "$OUT/calls"; mkdir node_modules; pwd > node_modules/where"#;
    let check = r#"--check=test "$(cat node_modules/where)" = "$PWD""#;
    // It runs at first, and after the manifest has changed on the stage and for the last task.
    for (extra, runs) in [("", 3..=3), ("; touch node_modules/$RALPH_VARIANT", 8..=10)] {
        let sandbox = project(list, "touch $TASK; claim");
        sandbox.write(".git/info/exclude", "node_modules\n");
        run(&sandbox, &[&format!("{install}{extra}"), check]).ok();
        assert!(runs.contains(&calls(&sandbox, "setup")), "{extra}");
        assert_nothing_is_left(&sandbox);
    }
}

#[test]
fn what_would_stop_every_task_stops_the_run() {
    let many = checklist("A B C D E F G H I J K L");
    let sandbox = project(&many, "touch $TASK; claim");
    run(&sandbox, &["--check=false", "--max-attempts=3"])
        .exits(2)
        .says("No task can pass");
    assert_eq!(calls(&sandbox, "L"), 0);
    let setup = "--setup=echo error: no lock $((6 * 7)); for it in $(seq 90); do echo Usage, part $it; done; false";
    run(&sandbox, &[setup])
        .exits(2)
        .says("`setup` exited with code 1")
        .says("error: no lock 42");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_task_that_mends_a_red_check_lets_the_others_go_on() {
    let agent = "[ $TASK != Mend ] || { await go; rm broken-at-first; }; touch $TASK; claim";
    let sandbox = project(&checklist("Mend A"), agent);
    sandbox.write("broken-at-first", "");
    sandbox.commit_all("Break it");
    let child = start(&sandbox, &[CHECK, "--max-attempts=3"]);
    sandbox.wait_for_file("../calls");
    wait_until("A is out of tries", || {
        sandbox.status()["members"][1]["state"] == "limit"
    });
    sandbox.write("../go", "");
    finish(child).ok();
    assert_eq!(landed(&sandbox), "A Mend");
}

#[test]
fn a_project_in_a_subfolder_keeps_its_hooks_and_a_member_can_be_cancelled() {
    let agent = r#"touch $TASK "$OUT/$TASK"; [ $TASK = A ] || await never
        [ $RALPH_ITERATION = 1 ] || echo '<commit-summary>feat: A</commit-summary>'; claim"#;
    let mut sandbox = project("", agent);
    sandbox.write("app/ralph.toml", "parallel = 2\ntasks = 'todo.md'\n");
    sandbox.write("app/todo.md", checklist("A B"));
    sandbox.commit_all("Add an app");
    sandbox.script(".git/hooks/commit-msg", "grep -q '^feat: ' \"$1\"");
    sandbox.project.push("app");
    let child = sandbox.spawn(&["run", "--agent-cmd=agent"]);
    wait_until("A has landed", || {
        sandbox.has("A") && sandbox.has("../../B")
    });
    let member = sandbox.status()["members"][1]["id"].clone();
    sandbox.ralph(&["cancel", member.as_str().unwrap()]).ok();
    finish(child).exits(2).says("“B” was set aside");
    assert_eq!(landed(&sandbox), "feat: A");
}

#[test]
fn work_that_passes_only_thanks_to_an_ignored_file_never_lands() {
    let agent = r#"touch A ignored; echo "$CARGO_TARGET_DIR" > "$OUT/cargo"; claim"#;
    let mut sandbox = project(&checklist("A"), agent);
    sandbox.write(".git/info/exclude", "ignored\n");
    sandbox.set_env("CARGO_TARGET_DIR", "shared-by-all");
    let ran = run(
        &sandbox,
        &["--check=test ! -e A || test -e ignored", "--unlimited"],
    );
    ran.exits(2).says("it passes only in its own worktree");
    assert_eq!((landed(&sandbox).as_str(), calls(&sandbox, "A")), ("", 3));
    assert_has(&sandbox.read("../cargo"), "worktrees");
}

#[test]
fn merged_work_that_a_fixer_would_change_goes_back_to_be_fixed() {
    let sandbox = project(
        &checklist("A B"),
        r#"touch "$OUT/$TASK" $TASK.part; await A; await B; claim"#,
    );
    let checks =
        "[[check]]\nrun = 'ls *.part | wc -l > count'\nfix = true\n[[check]]\nrun = 'true'\n";
    sandbox.write("ralph.toml", checks);
    sandbox.write("count", "");
    sandbox.commit_all("Count the parts");
    run(&sandbox, &[])
        .ok()
        .says("passes alone but not as merged");
    assert_eq!(sandbox.git(&["show", "HEAD:count"]).trim(), "2");
}

#[test]
fn a_task_that_the_user_rewords_meanwhile_goes_back() {
    let agent =
        r#"touch A "$OUT/A"; await go; case $PROMPT in *"in blue"*) touch blue;; esac; claim"#;
    let sandbox = project(&checklist("A"), agent);
    let child = start(&sandbox, &[]);
    sandbox.wait_for_file("../A");
    sandbox.write("tasks.md", "- [ ] A\n  - in blue\n");
    sandbox.write("../go", "");
    finish(child).ok();
    assert!(sandbox.has("blue"));
}

#[test]
fn a_commit_that_the_user_takes_off_the_branch_does_not_come_back() {
    let sandbox = project(&checklist("A"), r#"touch A "$OUT/A"; await go; claim"#);
    sandbox.write("regret", "");
    sandbox.commit_all("A mistake");
    let child = start(&sandbox, &[]);
    sandbox.wait_for_file("../A");
    sandbox.git(&["reset", "-q", "--hard", "HEAD~"]);
    sandbox.write("../go", "");
    finish(child).ok();
    assert!(sandbox.has("A") && !sandbox.has("regret"));
}

#[test]
fn a_fixer_s_change_to_a_protected_file_is_flagged_in_the_run() {
    let sandbox = project(&checklist("A"), "touch A; claim");
    let fixer = "[[check]]\nrun = '[ ! -e A ] || echo fixed > shared.txt'\nfix = true\n";
    sandbox.write("ralph.toml", format!("protect = ['shared.txt']\n{fixer}"));
    sandbox.commit_all("Protect it");
    run(&sandbox, &[]).ok();
    assert_has(
        &sandbox.status()["flags"].to_string(),
        "the protected file shared.txt",
    );
}

#[test]
fn an_edit_to_an_installed_package_stays_in_its_own_worktree() {
    let agent = "touch $TASK; echo patched >> node_modules/lib; claim";
    let sandbox = project(&checklist("A"), agent);
    sandbox.write(".git/info/exclude", "node_modules\n");
    let install = "--setup=mkdir node_modules; echo plain > node_modules/lib";
    let check = "--check=[ ! -e A ] || grep -q patched node_modules/lib";
    let ran = run(&sandbox, &[install, check, "--max-iterations=4"]);
    assert_lacks(&ran.stdout, "ralph: done");
    assert_eq!(landed(&sandbox), "");
}

#[test]
fn a_start_that_cannot_work_is_refused() {
    let sandbox = project(&checklist("A"), "claim");
    run(&sandbox, &["--worktree"]).says("cannot be used with");
    sandbox.write("../outside.md", checklist("A"));
    run(&sandbox, &["--tasks=../outside.md"])
        .exits(2)
        .says("put it in the repository");
    let no_list = ["run", "Do it", "--agent-cmd=agent", "--parallel=2"];
    sandbox.ralph(&no_list).exits(2).says("add --tasks");
    assert!(!sandbox.has("../calls"));
}

/// Random tasks, which depend on, conflict with and break one another, in a run that is killed again and again.
/// `RALPH_SEEDS=100` plays more of them.
#[test]
fn no_task_is_lost_or_lands_twice_whatever_goes_wrong() {
    let seeds = std::env::var("RALPH_SEEDS").map_or(3, |count| count.parse().unwrap());
    (0..seeds).for_each(play);
}

fn play(seed: u64) {
    const KINDS: [&str; 6] = ["plain", "conflict", "conflict", "clash", "clash", "fail"];
    println!("seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let sandbox = project(
        "",
        &format!(
            r#". "$OUT/plan-$TASK"; sleep 0.0$PAUSE
            for need in $NEEDS; do [ -e done-$need ] || echo $TASK >> "$OUT/too-early"; done
            case $KIND in
              conflict) grep -qx $TASK shared.txt || echo $TASK >> shared.txt;;
              clash) {TAKE_PORT};;
              fail) rm broken-$TASK 2> /dev/null || touch broken-$TASK;;
            esac
            touch done-$TASK; claim"#
        ),
    );
    let titles: Vec<_> = (10..20).map(|number| format!("T{number}")).collect();
    let mut tasks = Vec::new();
    let mut writers = vec!["start"];
    for (place, title) in titles.iter().enumerate() {
        let earlier = titles[..place].iter().map(String::as_str);
        let needs: Vec<_> = earlier.filter(|_| random.u8(..8) == 0).collect();
        let kind = KINDS[random.usize(..KINDS.len())];
        writers.extend((kind == "conflict").then_some(title.as_str()));
        let plan = format!(
            "KIND={kind} PAUSE={} NEEDS='{}'",
            random.u8(..10),
            needs.join(" ")
        );
        sandbox.write(format!("../plan-{title}"), plan);
        tasks.push(json!({"id": title, "title": "Do", "passes": false, "dependsOn": needs}));
    }
    sandbox.write("prd.json", json!({"userStories": tasks}).to_string());
    sandbox.commit_all("Plan");

    let mut child = start(
        &sandbox,
        &["--tasks=prd.json", CHECK, "--unlimited", "--max-attempts=9"],
    );
    sandbox.wait_for_file("../calls");
    for _ in 0..4 {
        std::thread::sleep(Duration::from_millis(random.u64(50..900)));
        match random.u8(..4) {
            0 => drop(sandbox.ralph(&["cancel"]).ok()),
            1 => sandbox.signal(&child, "TERM"),
            _ => child.kill().unwrap(),
        }
        finish(child);
        child = sandbox.spawn(&["resume"]);
    }
    let last = finish(child);
    assert_eq!(
        sandbox.status()["state"],
        "done",
        "{}{}",
        last.stdout,
        last.stderr
    );

    let log = sandbox.ralph(&["log"]).stdout;
    assert_eq!(landed(&sandbox), titles.join(" Do ") + " Do", "{log}");
    assert!(
        titles
            .iter()
            .all(|title| sandbox.has(format!("done-{title}")))
    );
    let shared = sandbox.read("shared.txt");
    let mut lines: Vec<_> = shared.lines().collect();
    lines.sort_unstable();
    writers.sort_unstable();
    assert_eq!(lines, writers);
    assert!(!sandbox.has("../too-early"));
    assert_lacks(&sandbox.read("prd.json"), "false");
    assert_every_head_passes(&sandbox);
    assert_nothing_is_left(&sandbox);
    assert_eq!(sandbox.git(&["branch", "--list", "ralph-task/*"]), "");
}
