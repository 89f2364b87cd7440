//! Each kind of loop, and each way of being unfinished. `record` leaves one behind with a release's binary. `check`
//! takes it to its end with this build, after status, log and report have been compared.

use std::process::Child;

use super::conversation::Cli;
use super::recording::{Left, RUN_ID_LENGTH};
use super::stage::{CHECK, Stage, TASK, kill};
use crate::ci::fake::{CAUSE, Run, State};
use crate::sandbox::{Ran, assert_has, wait_until};
use crate::scripted::TAG;

super::scenarios! {
    limit
    killed
    terminated
    cancelled
    blocked
    failed
    over_budget
    done
    task_list
    failed_check
    waiting_for_approval
    waiting_for_ci
    pull_request
    doctor_turn
    worktree
    variants_unfinished
    variants_killed
    variants_done
    live_in_claude
    live_in_claude_with_mod
    live_in_codex
    live_in_gemini
    live_in_opencode
    live_doctor_turn
    cancelled_in_a_cli
}

const LINE: &str = "/ralph Fix the parser --max-iterations 9 --check 'test ! -e bug'";
const COMMITTING_LINE: &str = "/ralph Fix the parser --trust";
const FIRST_REPLY: &str = "<note>the lexer is done</note>\n<promise>DONE</promise>";

/// A plain loop at its cap, with a note of the agent's and one of the user's.
mod limit {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage
            .run(
                "echo '<note>the lexer is done</note>'",
                &["--max-iterations=2"],
            )
            .exits(1);
        stage.ralph(&["steer", "mind the tabs"]).ok();
        left(stage, "limit")
    }

    pub fn check(stage: &Stage) {
        assert_has(
            &stage.ralph(&["log", "--iteration=2"]).ok().stdout,
            "the lexer is done",
        );
        resume(stage, "claim", 3);
        for kept in [TASK, "the lexer is done", "mind the tabs"] {
            assert_has(&stage.sandbox.prompt(1), kept);
        }
        assert_eq!(stage.newest()["max_iterations"], 4);
    }
}

/// A loop that was killed in its second turn.
mod killed {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        kill_when_hanging(
            stage,
            stage.start("echo Reading the lexer; [ $N = 1 ] || hang", &[]),
        );
        left(stage, "interrupted")
    }

    pub fn check(stage: &Stage) {
        resume(stage, "claim", 2);
    }
}

/// A loop that got SIGTERM.
mod terminated {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        let child = stage.start("hang", &[]);
        stage.sandbox.wait_for_file("../hanging");
        stage.sandbox.signal(&child, "TERM");
        Ran::finish(child).exits(143);
        left(stage, "interrupted")
    }

    pub fn check(stage: &Stage) {
        resume(stage, "claim", 1);
    }
}

/// A loop that was cancelled from another terminal.
mod cancelled {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        let child = stage.start("hang", &[]);
        stage.sandbox.wait_for_file("../hanging");
        stage.ralph(&["cancel"]).ok();
        Ran::finish(child).exits(130);
        left(stage, "cancelled")
    }

    pub fn check(stage: &Stage) {
        resume(stage, "claim", 1);
    }
}

/// A loop whose agent asked for a person.
mod blocked {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage
            .run(
                "echo 'I need the grammar.'; echo '<promise>needs-human</promise>'",
                &[],
            )
            .exits(2);
        left(stage, "blocked")
    }

    pub fn check(stage: &Stage) {
        resume(stage, "claim", 2);
    }
}

/// A loop whose agent kept crashing.
mod failed {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage.run("echo 'out of memory' >&2; exit 3", &[]).exits(1);
        left(stage, "failed")
    }

    pub fn check(stage: &Stage) {
        resume(stage, "claim", 1);
    }
}

/// A loop that has spent its money.
mod over_budget {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage
            .run(
                "priced working",
                &["--agent-format=claude", "--max-cost=0.4"],
            )
            .exits(1);
        left(stage, "limit")
    }

    pub fn check(stage: &Stage) {
        stage.agent("priced $(claim)");
        stage.ralph(&["resume"]).exits(2).says("--max-cost");
        stage.ralph(&["resume", "--max-cost=1"]).ok();
        assert_done(stage, 3);
        assert_eq!(stage.newest()["cost"], 0.75);
    }
}

/// A finished loop, with a flag for the reviewer.
mod done {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage
            .sandbox
            .write("tests/old_test.py", "def test_old(): pass\n");
        stage.sandbox.commit_all("Set up");
        stage.run("rm -r tests; claim", &["--check", CHECK]).ok();
        left(stage, "done")
    }

    pub fn check(stage: &Stage) {
        stage.ralph(&["resume"]).exits(2);
        assert_done(stage, 1);
    }
}

/// A list with one task done, one set aside, and one in hand.
mod task_list {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage.sandbox.write(
            "tasks.md",
            "- [ ] Lex\n- [ ] Parse\n- [ ] Print\n  Keep the comments.\n",
        );
        stage.sandbox.commit_all("Set up");
        let agent = "case $N in 1) touch lexer; claim;; 2) echo stuck;; *) hang;; esac";
        kill_when_hanging(
            stage,
            stage.start(agent, &["--tasks=tasks.md", "--max-attempts=1"]),
        );
        left(stage, "interrupted")
    }

    pub fn check(stage: &Stage) {
        resume(stage, "touch part$N; claim", 4);
        assert_eq!(
            stage.sandbox.read("tasks.md"),
            "- [x] Lex\n- [x] Parse\n- [x] Print\n  Keep the comments.\n"
        );
    }
}

/// A claim that a check has refused, beside a protected file and an untracked one of the user's.
mod failed_check {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage.sandbox.write("spec", "fixed\n");
        stage.sandbox.write("ralph.toml", "protect = ['spec']\n");
        stage.sandbox.commit_all("Set up");
        stage.sandbox.write("scratch", "mine\n");
        let options = ["--check", CHECK];
        kill_when_hanging(
            stage,
            stage.start("[ $N = 1 ] || hang; echo half > bug; claim", &options),
        );
        left(stage, "interrupted")
    }

    pub fn check(stage: &Stage) {
        resume(
            stage,
            "rm -f bug; if [ $N = 1 ]; then echo loose; else echo fixed; fi > spec; claim",
            3,
        );
        assert_has(&stage.sandbox.prompt(1), "\nerror: the sum is off\n");
        assert_has(
            &stage.ralph(&["log", "--json"]).ok().stdout,
            r#""event":"refused""#,
        );
    }
}

/// A verified claim that waits for `ralph approve`.
mod waiting_for_approval {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage.sandbox.write("ralph.toml", "approval = true\n");
        let child = stage.start("touch feature; claim", &["--check", CHECK]);
        stage.wait_for_phase("approve");
        kill(child);
        left(stage, "interrupted")
    }

    pub fn check(stage: &Stage) {
        stage.agent("exit 1");
        let child = stage.spawn(&["resume"]);
        wait_until("it can be approved", || {
            stage.ralph(&["approve"]).code == Some(0)
        });
        Ran::finish(child).ok();
        assert_done(stage, 1);
    }
}

/// A pushed commit with no verdict yet, and no pull request.
mod waiting_for_ci {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage.use_github();
        stage
            .github()
            .configure(&stage.sandbox, "[git]\npr = \"none\"");
        kill_while_ci_runs(stage)
    }

    pub fn check(stage: &Stage) {
        let head = stage.sandbox.git(&["rev-parse", "HEAD"]);
        resume(stage, "exit 1", 1);
        assert_eq!(pushed_head(stage), head);
        assert!(
            stage
                .github()
                .pushed()
                .iter()
                .any(|commit| commit.sha == head && commit.looks > 0)
        );
        assert!(stage.github().pulls().is_empty());
    }
}

/// A draft pull request that waits for CI.
mod pull_request {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage.use_github();
        kill_while_ci_runs(stage)
    }

    pub fn check(stage: &Stage) {
        let head = stage.sandbox.git(&["rev-parse", "HEAD"]);
        assert!(stage.github().pulls()[0].draft);
        resume(stage, "exit 1", 1);
        let [pull] = stage.github().pulls().try_into().unwrap();
        assert!(!pull.draft);
        assert_eq!(pull.body.matches(TASK).count(), 1, "{}", pull.body);
        assert_eq!(pushed_head(stage), head);
    }
}

/// A red pipeline, and a Doctor that was killed halfway through its fix.
mod doctor_turn {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage.use_github().red_while("bug");
        let agent = "if is_doctor; then echo half > repair; hang; fi; touch feature bug; claim";
        kill_when_hanging(stage, stage.start(agent, &[]));
        left(stage, "interrupted")
    }

    pub fn check(stage: &Stage) {
        stage.github().red_while("bug");
        stage.agent("is_doctor && rm bug; claim");
        stage.ralph(&["resume"]).ok();
        assert_eq!(stage.newest()["state"], "done");
        assert_has(&stage.sandbox.prompt(stage.sandbox.calls()), CAUSE);
        assert_eq!(
            files_on(stage, &pushed_head(stage)),
            "feature\nralph.toml\nrepair"
        );
        assert_eq!(stage.github().pulls().len(), 1);
    }
}

/// A run in a worktree that reached its cap, so that its work is on its branch.
mod worktree {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage
            .run(
                "echo one > first; echo working",
                &["--worktree", "--max-iterations=1"],
            )
            .exits(1);
        left(stage, "limit")
    }

    pub fn check(stage: &Stage) {
        resume(stage, "touch second; claim", 2);
        assert_eq!(
            files_on(stage, stage.newest()["branch"].as_str().unwrap()),
            "first\nsecond"
        );
        assert_no_worktree(stage);
    }
}

/// Two variants that were stopped at work, and a third in the queue.
mod variants_unfinished {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        let child = start_variants(stage);
        stage.sandbox.signal(&child, "TERM");
        Ran::finish(child).exits(143);
        Left::Loop(run_id(stage))
    }

    pub fn check(stage: &Stage) {
        finish_variants(stage);
    }
}

/// The same after `kill -9`: their worktrees still hold work that no commit does.
mod variants_killed {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        let child = start_variants(stage);
        let id = run_id(stage);
        kill(child);
        Left::UnsweptRun(id)
    }

    pub fn check(stage: &Stage) {
        finish_variants(stage);
    }
}

/// A race that the second variant has won.
mod variants_done {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        let agent = "echo $RALPH_VARIANT > answer; [ $RALPH_VARIANT = 2 ] || hang; until [ -e $ROOT/hanging1 ]; do sleep 0.1; done; claim";
        stage
            .run(agent, &["--variants=2", "--jobs=2", "--check", CHECK])
            .ok();
        Left::Loop(run_id(stage))
    }

    pub fn check(stage: &Stage) {
        let before = stage.loops();
        stage.ralph(&["resume", &run_id(stage)]).exits(2);
        assert_eq!(stage.loops(), before);
        assert_eq!(
            stage
                .sandbox
                .git(&["show", &format!("{}:answer", winner_branch(stage))]),
            "2"
        );
    }
}

/// A loop in its second turn in Claude Code, with the Stop hook alone.
mod live_in_claude {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        start_in(Cli::Claude, stage)
    }

    pub fn check(stage: &Stage) {
        carry_on_in(Cli::Claude, stage);
    }
}

/// A loop in its second turn in Claude Code, with the mod.
mod live_in_claude_with_mod {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        start_in(Cli::ClaudeWithMod, stage)
    }

    pub fn check(stage: &Stage) {
        carry_on_in(Cli::ClaudeWithMod, stage);
    }
}

/// A loop in its second turn in Codex.
mod live_in_codex {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        start_in(Cli::Codex, stage)
    }

    pub fn check(stage: &Stage) {
        carry_on_in(Cli::Codex, stage);
    }
}

/// A loop in its second turn in Gemini CLI.
mod live_in_gemini {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        start_in(Cli::Gemini, stage)
    }

    pub fn check(stage: &Stage) {
        carry_on_in(Cli::Gemini, stage);
    }
}

/// A loop in its second turn in OpenCode.
mod live_in_opencode {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        start_in(Cli::OpenCode, stage)
    }

    pub fn check(stage: &Stage) {
        carry_on_in(Cli::OpenCode, stage);
    }
}

/// A loop in a CLI, in the Doctor's turn.
mod live_doctor_turn {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        stage.use_github().red_while("bug");
        Cli::Claude.submit(stage, COMMITTING_LINE);
        stage.sandbox.write("feature", "");
        stage.sandbox.write("bug", "");
        assert_has(
            &Cli::Claude
                .end_turn(stage, COMMITTING_LINE, &[TAG])
                .next_prompt
                .unwrap(),
            CAUSE,
        );
        left(stage, "running")
    }

    pub fn check(stage: &Stage) {
        stage.github().red_while("bug");
        std::fs::remove_file(stage.sandbox.project.join("bug")).unwrap();
        assert_eq!(
            Cli::Claude
                .end_turn(stage, COMMITTING_LINE, &[TAG, TAG])
                .next_prompt,
            None
        );
        assert_done(stage, 2);
        assert_eq!(files_on(stage, &pushed_head(stage)), "feature\nralph.toml");
        assert!(!stage.github().pulls()[0].draft);
    }
}

/// A loop that was cancelled in one CLI, and goes on in another.
mod cancelled_in_a_cli {
    use super::*;

    pub fn record(stage: &mut Stage) -> Left {
        start_in(Cli::Gemini, stage);
        Cli::Gemini.submit(stage, "/ralph:cancel");
        left(stage, "cancelled")
    }

    pub fn check(stage: &Stage) {
        let line = format!("/ralph:resume {}", stage.newest()["id"].as_str().unwrap());
        assert_has(
            &Cli::Claude.submit(stage, &line).to_string(),
            "the lexer is done",
        );
        std::fs::remove_file(stage.sandbox.project.join("bug")).unwrap();
        assert_eq!(Cli::Claude.end_turn(stage, &line, &[TAG]).next_prompt, None);
        assert_done(stage, 2);
    }
}

#[track_caller]
fn left(stage: &Stage, state: &str) -> Left {
    let newest = stage.newest();
    assert_eq!(newest["state"], state, "{newest:#}");
    Left::Loop(newest["id"].as_str().unwrap().into())
}

fn kill_when_hanging(stage: &Stage, child: Child) {
    stage.sandbox.wait_for_file("../hanging");
    kill(child);
}

fn kill_while_ci_runs(stage: &Stage) -> Left {
    stage
        .github()
        .always(vec![Run::new("build", State::Running)]);
    let child = stage.start("touch feature; claim", &[]);
    wait_until("CI is polled", || {
        stage
            .github()
            .pushed()
            .iter()
            .any(|commit| commit.has("feature") && commit.looks > 2)
    });
    kill(child);
    left(stage, "interrupted")
}

#[track_caller]
fn resume(stage: &Stage, agent: &str, last_iteration: u64) {
    stage.agent(agent);
    stage.ralph(&["resume"]).ok();
    assert_done(stage, last_iteration);
}

#[track_caller]
fn assert_done(stage: &Stage, last_iteration: u64) {
    let [only] = stage.loops().try_into().unwrap();
    assert!(
        only["state"] == "done" && only["iteration"] == last_iteration,
        "{only:#}"
    );
    // The old events and the new ones make one log.
    let events = stage.ralph(&["log", "--json"]).ok().stdout;
    assert_has(events.lines().next().unwrap(), r#""event":"started""#);
    assert_has(&events, r#""outcome":"done""#);
    assert_has(&stage.ralph(&["report", "-o", "-"]).ok().stdout, TASK);
}

/// Where the loop's branch is on the remote.
fn pushed_head(stage: &Stage) -> String {
    stage.sandbox.git(&[
        "--git-dir=../acme/app.git",
        "rev-parse",
        stage.newest()["branch"].as_str().unwrap(),
    ])
}

fn files_on(stage: &Stage, commit: &str) -> String {
    stage.sandbox.git(&["ls-tree", "-r", "--name-only", commit])
}

fn assert_no_worktree(stage: &Stage) {
    assert_eq!(stage.sandbox.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(stage.sandbox.git(&["status", "--porcelain"]), "");
}

fn start_variants(stage: &Stage) -> Child {
    let child = stage.start(
        "echo $RALPH_VARIANT > answer; hang",
        &["--variants=3", "--jobs=2", "--check", CHECK],
    );
    stage.sandbox.wait_for_file("../hanging1");
    stage.sandbox.wait_for_file("../hanging2");
    child
}

/// Lets the second variant win, and checks that neither it nor the first has lost its earlier work.
fn finish_variants(stage: &Stage) {
    stage.agent("[ $RALPH_VARIANT = 2 ] || hang; touch finish; claim");
    stage.ralph(&["resume"]).ok();
    assert_eq!(files_on(stage, &winner_branch(stage)), "answer\nfinish");
    let loops = stage.loops();
    assert_eq!(loops.len(), 3);
    for number in [1, 2] {
        let variant = loops
            .iter()
            .find(|it| it["variant"]["number"] == number)
            .unwrap();
        let answer = format!("{}:answer", variant["branch"].as_str().unwrap());
        assert_eq!(stage.sandbox.git(&["show", &answer]), number.to_string());
    }
    assert_no_worktree(stage);
}

fn run_id(stage: &Stage) -> String {
    stage.newest()["id"].as_str().unwrap()[..RUN_ID_LENGTH].into()
}

fn winner_branch(stage: &Stage) -> String {
    let winner = stage
        .loops()
        .into_iter()
        .find(|it| it["state"] == "done")
        .unwrap();
    winner["branch"].as_str().unwrap().into()
}

/// Leaves a loop in its second turn, after a claim that the check refused.
fn start_in(cli: Cli, stage: &Stage) -> Left {
    cli.submit(stage, LINE);
    stage.sandbox.write("bug", "");
    assert_has(
        &cli.end_turn(stage, LINE, &[FIRST_REPLY])
            .next_prompt
            .unwrap(),
        "iteration 2 ",
    );
    left(stage, "running")
}

fn carry_on_in(cli: Cli, stage: &Stage) {
    let turn = cli.end_turn(stage, LINE, &[FIRST_REPLY, "working"]);
    let prompt = turn
        .next_prompt
        .unwrap_or_else(|| panic!("the loop did not go on: {}", turn.answer));
    for kept in [TASK, "the lexer is done", "test ! -e bug"] {
        assert_has(&prompt, kept);
    }
    std::fs::remove_file(stage.sandbox.project.join("bug")).unwrap();
    assert_eq!(
        cli.end_turn(stage, LINE, &[FIRST_REPLY, "working", TAG])
            .next_prompt,
        None
    );
    assert_done(stage, 3);
    assert_eq!(stage.newest()["host"], cli.host());
}
