//! Time and stall limits, and going on after a stop.

use crate::sandbox::{Ran, Sandbox, assert_has};

#[test]
fn the_time_limit_cuts_a_turn_short() {
    let sandbox = Sandbox::new();
    sandbox.agent("sleep 600");
    sandbox
        .run_loop(&["--max-time=1s"])
        .exits(1)
        .says("time limit of 1s");
    assert_eq!(sandbox.status()["state"], "limit");
    sandbox.agent("claim");
    sandbox.ralph(&["resume", "--max-time=1h"]).ok();
}

#[test]
fn each_resume_grants_the_first_time_limit_again() {
    let sandbox = Sandbox::new();
    sandbox.agent("[ -e ../go ] && claim || sleep 600");
    sandbox.run_loop(&["--max-time=1s"]).exits(1);
    sandbox.ralph(&["resume"]).exits(1);
    let project = std::fs::read_dir(sandbox.state().join("projects"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let path = project
        .join(sandbox.status()["id"].as_str().unwrap())
        .join("state.json");
    let mut state: serde_json::Value = serde_json::from_str(&sandbox.read(&path)).unwrap();
    // Whole seconds, however long those runs really took.
    (state["spent"]["earlier"], state["since"]) = (
        serde_json::json!({"secs": 40, "nanos": 0}),
        state["updated"].clone(),
    );
    sandbox.write(path, state.to_string());
    sandbox.write("../go", "");
    sandbox.ralph(&["resume"]).says("within 42s");
}

#[test]
fn turns_that_change_nothing_are_a_stall() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo same > file; echo working");
    sandbox
        .run_loop(&["--max-stall=2"])
        .exits(1)
        .says("stalled");
    assert_eq!(sandbox.calls(), 3);
}

#[test]
fn any_change_in_content_is_progress() {
    for (work, in_git) in [
        ("echo $N > file; git add file; git commit -qm work", true),
        ("echo $N > tracked", true),
        ("echo $N > untracked", true),
        ("touch new-$N", true),
        ("echo $N > inner/file", true),
        ("echo $N > tracked", false),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("tracked", "0");
        sandbox.commit_all("Add a file");
        sandbox.write("untracked", "0");
        sandbox.git(&["init", "-q", "inner"]);
        if !in_git {
            std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
        }
        sandbox.agent(&format!("{work}; echo working"));
        sandbox
            .run_loop(&["--max-stall=1", "--max-iterations=6"])
            .exits(1)
            .says("cap of 6");
    }
}

#[test]
fn a_resumed_loop_keeps_its_task_settings_and_count() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        "[ $N = 3 ] && { touch ../ready; sleep 600; }; [ $N = 5 ] && echo '<promise>OK</promise>' || echo working",
    );
    let run = sandbox.start_loop(&["--max-iterations=10", "--completion-promise=OK"]);
    sandbox.wait_for_file("../ready");
    sandbox.ralph(&["resume"]).exits(2).says("still running");
    sandbox.signal(&run, "INT");
    Ran::finish(run).exits(130).says("ralph resume");
    sandbox.ralph(&["resume"]).ok().says("4 iterations");
    assert!(sandbox.prompt(4).starts_with("Fix the parser"));
    assert_has(&sandbox.prompt(4), "iteration 3 of at most 10");
    sandbox.ralph(&["resume"]).exits(2).says("is done");
}

#[test]
fn a_capped_loop_gets_as_many_turns_again() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo working");
    sandbox.run_loop(&["--max-iterations=2"]).exits(1);
    sandbox.ralph(&["resume"]).exits(1).says("cap of 4");
    sandbox.ralph(&["resume"]).exits(1).says("cap of 6");
    sandbox
        .ralph(&["resume", "--max-iterations=6"])
        .exits(2)
        .says("higher cap");
    sandbox.ralph(&["resume", "--max-iterations=7"]).exits(1);
    assert_eq!(sandbox.calls(), 7);
}

/// Kills ralph while `stall`, planted by `plant`, holds up one phase of a three-task run; then resumes.
fn survives_a_kill(plant: impl Fn(&Sandbox)) {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", "- [ ] one\n- [ ] two\n- [ ] three\n");
    sandbox.publish();
    let (root, calls) = (sandbox.root.display(), sandbox.root.join("calls"));
    let once = format!(
        "[ $(wc -l < {}) -lt 2 ] || [ -e {root}/pid ] && exit 0",
        calls.display()
    );
    sandbox.script(
        "../bin/stall",
        &format!("{once}\necho $$ > {root}/pid; touch {root}/ready; exec sleep 600"),
    );
    sandbox
        .agent("touch done-$(sed -n 's/.*The current task is: //p' ../prompt-$N); [ -e ../in-agent ] && stall; claim");
    plant(&sandbox);
    let check = format!("[ ! -e {root}/in-ci$CI ] || stall");
    let mut run =
        sandbox.start_loop(&["--tasks=tasks.md", "--check", &check, "--ci-provider=local"]);
    sandbox.wait_for_file("../ready");
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(sandbox.status()["state"], "interrupted");

    sandbox.ralph(&["resume"]).ok();
    sandbox.wait_for_exit("../pid");
    assert_eq!(
        sandbox.remote(&["log", "--format=%s", "main..ralph/fix-the-parser"]),
        "three\ntwo\none"
    );
    assert_eq!(
        sandbox.git(&["ls-files"]),
        "done-one\ndone-three\ndone-two\ntasks.md"
    );
    assert_eq!(
        sandbox.read("tasks.md"),
        "- [x] one\n- [x] two\n- [x] three\n"
    );
}

#[test]
fn a_kill_during_the_agents_turn_loses_nothing() {
    survives_a_kill(|sandbox| sandbox.write("../in-agent", ""));
}

#[test]
fn a_kill_during_the_gate_loses_nothing() {
    survives_a_kill(|sandbox| sandbox.write("../in-ci", ""));
}

#[test]
fn a_kill_before_or_after_a_commit_loses_nothing() {
    survives_a_kill(|sandbox| sandbox.script(".git/hooks/pre-commit", "stall"));
    survives_a_kill(|sandbox| sandbox.script(".git/hooks/post-commit", "stall"));
}

#[test]
fn a_kill_before_or_after_a_push_loses_nothing() {
    survives_a_kill(|sandbox| sandbox.script(".git/hooks/pre-push", "stall"));
    survives_a_kill(|sandbox| sandbox.script("../remote/hooks/post-receive", "stall"));
}

#[test]
fn a_kill_during_the_wait_for_ci_loses_nothing() {
    survives_a_kill(|sandbox| sandbox.write("../in-citrue", ""));
}

#[test]
fn a_blocked_agent_can_be_answered_before_the_resume() {
    let sandbox = Sandbox::new();
    sandbox.agent("printf 'Which API?\\n<promise>%s</promise>' $([ $N = 1 ] && echo needs-human || echo DONE)");
    sandbox.run_loop(&[]).exits(2);
    sandbox
        .ralph(&["steer", "use v2"])
        .ok()
        .says("once it is resumed");
    sandbox.ralph(&["resume"]).ok();
    assert_has(&sandbox.prompt(2), "use v2");
}
