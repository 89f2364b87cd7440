//! A loop that works through a task list.

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

const LIST: &str = "# Plan\r\n- [ ] one\r\n  - with care\r\n- [ ] two\r\n- [ ] three\r\n";
const CURRENT: &str = "T=$(sed -n 's/.*The current task is: //p' ../prompt-$N)";

fn project(list: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", list);
    sandbox
}

#[test]
fn a_promise_claims_one_task_which_is_ticked_in_the_commit_with_its_work() {
    let sandbox = Sandbox::new();
    sandbox.publish();
    sandbox.write("tasks.md", LIST);
    sandbox.agent(&format!(
        "{CURRENT}; touch $T; {} status | grep Tasks >> ../progress; claim",
        crate::sandbox::RALPH
    ));
    sandbox
        .ralph(&[
            "run",
            "--tasks=tasks.md",
            "--agent-cmd=../agent",
            "--check=true",
            "--ci-provider=local",
        ])
        .ok();
    assert_has(&sandbox.prompt(1), "with care");
    assert_lacks(&sandbox.prompt(2), "with care");
    assert_eq!(
        sandbox
            .read("../progress")
            .split_whitespace()
            .collect::<String>(),
        "Tasks0/3Tasks1/3Tasks2/3"
    );
    sandbox.ralph(&["status"]).says("3/3");
    assert_eq!(sandbox.read("tasks.md"), LIST.replace("[ ]", "[x]"));
    assert_eq!(
        sandbox.git(&["show", "--name-only", "--format=%s", "HEAD~"]),
        "two\n\ntasks.md\ntwo"
    );
    assert_eq!(
        sandbox.git(&["rev-parse", "@{upstream}"]),
        sandbox.git(&["rev-parse", "HEAD"])
    );
}

#[test]
fn push_end_runs_one_pipeline_in_all() {
    for (push, pipelines) in [("task", 3), ("end", 1)] {
        let sandbox = project(LIST);
        let log = sandbox.root.join("pipelines");
        sandbox.write(
            "ralph.toml",
            format!(
                "[git]\npush = '{push}'\n[ci]\nprovider = 'local'\ncommands = ['echo >> {}']",
                log.display()
            ),
        );
        sandbox.publish();
        sandbox.agent("touch file-$N; claim");
        sandbox.run_loop(&["--tasks=tasks.md"]).ok();
        assert_eq!(sandbox.read("../pipelines").len(), pipelines);
    }
}

#[test]
fn red_interrupts_the_list_and_the_doctors_promise_ticks_nothing() {
    let sandbox = project(LIST);
    sandbox.write(
        "ralph.toml",
        "[ci]\nprovider = 'local'\ncommands = ['test -e fix']",
    );
    sandbox.publish();
    sandbox.agent("if is_doctor; then touch fix; else touch file-$N; fi; claim");
    sandbox.run_loop(&["--tasks=tasks.md"]).ok();
    assert_eq!(
        sandbox.git(&["log", "--reverse", "--format=%s", "main.."]),
        "one\nFix CI: test -e fix\ntwo\nthree"
    );
}

#[test]
fn a_box_that_the_agent_ticks_is_only_a_claim() {
    let sandbox = project(LIST);
    let tick_all = "sed 's/\\[ \\]/[x]/' tasks.md > ../ticked; cp ../ticked tasks.md";
    sandbox.agent(&format!(
        "cp tasks.md ../seen-$N; {tick_all}; [ $N = 2 ] && touch works; echo ticked"
    ));
    sandbox
        .run_loop(&["--tasks=tasks.md", "--check=test -e works"])
        .ok();
    assert_eq!(
        (sandbox.calls(), sandbox.read("../seen-2")),
        (4, LIST.into())
    );
}

#[test]
fn a_deleted_task_is_not_done() {
    let sandbox = project(LIST);
    sandbox.agent("grep -v two tasks.md > ../cut; cp ../cut tasks.md; claim");
    sandbox
        .run_loop(&["--tasks=tasks.md"])
        .exits(2)
        .says("“two” was deleted");
    assert_has(&sandbox.prompt(2), "Put them back as they were: two");
}

#[test]
fn a_list_that_the_agent_breaks_must_be_mended() {
    let sandbox = project("- [ ] one\n");
    sandbox.agent("case $N in 1) mv tasks.md ..;; 2) mv ../tasks.md .;; esac; claim");
    sandbox.run_loop(&["--tasks=tasks.md"]).ok();
    assert_has(&sandbox.prompt(2), "can no longer be read");
    assert_eq!(sandbox.read("tasks.md"), "- [x] one\n");
}

#[test]
fn a_task_that_keeps_failing_is_set_aside_and_independent_ones_go_on() {
    let sandbox = Sandbox::new();
    let story = |id: &str, needs: &str| {
        format!(r#"{{"id": "{id}", "title": "T", "passes": false, "dependsOn": [{needs}]}}"#)
    };
    sandbox.write(
        "prd.json",
        format!(
            r#"{{"userStories": [{}, {}, {}]}}"#,
            story("A", ""),
            story("B", r#""A""#),
            story("C", "")
        ),
    );
    sandbox.agent(&format!("{CURRENT}; echo $T >> ../order; if [ \"$T\" = 'A T' ] && [ ! -e ../helped ]; then touch broken; else rm -f broken; fi; claim"));
    let run = sandbox.run_loop(&[
        "--tasks=prd.json",
        "--check=test ! -e broken",
        "--max-attempts=2",
    ]);
    run.exits(2)
        .says("1 of 3 tasks are done; “A T” was set aside after 2 attempts: check");
    assert_eq!(sandbox.read("../order"), "A T\nA T\nC T\n");
    sandbox.write("../helped", "");
    sandbox.ralph(&["resume"]).ok().says("3 of 3");
}

#[test]
fn a_bad_list_is_refused_and_a_finished_one_only_meets_the_gate() {
    let sandbox = project("no tasks here\n");
    sandbox.agent("touch works; claim");
    sandbox
        .run_loop(&["--tasks=tasks.md"])
        .exits(2)
        .says("has no tasks");
    sandbox.write("prd.json", "");
    let hint = sandbox.ralph(&["tasks", "prd.json"]).exits(2).stderr;
    sandbox.write("prd.json", hint.split('`').nth(1).unwrap());
    sandbox
        .ralph(&["tasks", "prd.json"])
        .ok()
        .says("0 of 1 task done");
    sandbox.write("tasks.md", "- [x] one\n");
    sandbox
        .run_loop(&["--tasks=tasks.md", "--check=true"])
        .ok()
        .says("no task is open");
    assert_eq!(sandbox.calls(), 0);
    sandbox
        .run_loop(&["--tasks=tasks.md", "--check=test -e works"])
        .ok();
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_failure_that_comes_back_after_a_success_is_not_the_same_failure_running() {
    let sandbox = project("- [ ] one\n- [ ] two\n- [ ] three\n- [ ] four\n");
    sandbox.write(
        "ralph.toml",
        "[ci]\nprovider = 'local'\ncommands = ['test ! -e red']",
    );
    sandbox.publish();
    sandbox.agent("if is_doctor; then rm red; else touch red; fi; echo $N > code; claim");
    sandbox.run_loop(&["--tasks=tasks.md"]).ok();
    assert_eq!(sandbox.calls(), 8);

    let sandbox = project(&"- [ ] task\n".repeat(6));
    sandbox.publish();
    sandbox.script(".git/hooks/pre-commit", "test ! -e odd");
    sandbox.agent("if [ $((N % 2)) = 1 ]; then touch odd; else rm odd; fi; echo $N > code; claim");
    sandbox
        .run_loop(&["--tasks=tasks.md", "--ci-provider=local", "--check=true"])
        .ok();
}

#[test]
fn the_summary_names_a_task_that_took_no_work_and_why_a_check_failed() {
    let sandbox = project("- [ ] one\n- [ ] two\n- [ ] three\n");
    sandbox.agent("[ $N = 2 ] || touch file-$N; claim");
    let check = "--check=test ! -e file-3 || { printf 'ok\\nFAIL: %s is wrong\\n' three; false; }";
    let ran = sandbox
        .run_loop(&["--tasks=tasks.md", check, "--max-attempts=1"])
        .exits(2);
    ran.says("Flag: done with no change to any file: two\n");
    for command in [&["status"][..], &["log"], &["report", "-o", "-"]] {
        sandbox.ralph(command).ok().says("FAIL: three is wrong");
    }
}

#[test]
fn failing_tests_are_proved_together_with_the_task_that_makes_them_pass() {
    let sandbox = project("- [ ] write failing tests\n- [ ] make them pass\n");
    sandbox.agent(&format!(
        "{CURRENT}; case $T in write*) echo test > tests;; *) echo code > code;; esac; claim"
    ));
    let check = "--check=test ! -e tests || test -e code";
    let ran = sandbox.run_loop(&["--tasks=tasks.md", check]).ok();
    assert_lacks(&ran.stdout, "no change to any file");
    assert_lacks(&sandbox.read("tasks.md"), "[ ]");
}

#[test]
fn a_task_that_is_set_aside_is_taken_up_again_only_once() {
    let sandbox = project(LIST);
    sandbox.agent(&format!(
        "{CURRENT}; echo $T >> ../order; touch $T $T-notes; echo $T $N > last; claim"
    ));
    let check = "--check=! grep -q one last";
    sandbox
        .run_loop(&["--tasks=tasks.md", check, "--max-attempts=1"])
        .exits(2)
        .says("2 of 3 tasks are done");
    assert_eq!(sandbox.read("../order"), "one\ntwo\none\nthree\n");
}
