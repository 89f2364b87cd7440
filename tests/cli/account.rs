//! An ending and a status say what happened, and nothing that did not.
#![cfg(unix)]

use std::path::Path;

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

#[test]
fn a_review_of_earlier_files_is_not_called_one_that_never_ran() {
    for (verdict, account) in [
        ("accept", "review passed on earlier files only"),
        ("reject 'Too slow.'", "review failed on earlier files"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("tasks.md", "- [ ] One\n- [ ] Two\n");
        sandbox.agent("touch work-$N; [ $N = 2 ] && echo More to do. || claim");
        sandbox.reviewer(verdict);
        sandbox
            .run_loop(&[
                "--tasks=tasks.md",
                "--review-cmd=../reviewer",
                "--max-iterations=2",
            ])
            .exits(1)
            .says(account);
    }
}

#[test]
fn the_ending_has_the_findings_on_a_task_that_was_set_aside() {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", "- [ ] One\n- [ ] Two\n");
    sandbox.agent("touch work-$N; claim");
    sandbox.reviewer("[ $N = 1 ] && reject \"$(seq 200; echo Not metric.)\" || accept");
    sandbox
        .run_loop(&[
            "--tasks=tasks.md",
            "--review-cmd=../reviewer",
            "--review-rounds=1",
        ])
        .exits(2)
        .says("Open findings on “One”, which was set aside:\n1\n")
        .says("200\nNot metric.");
    let resumed = sandbox.ralph(&["resume"]).ok();
    assert_lacks(&resumed.stdout, "Open findings");
}

#[test]
fn a_pytest_failure_is_summed_up_by_its_test() {
    let report = "============ test session starts ============\n\
                  test_dates.py .F                       [100%]\n\
                  ================= FAILURES ==================\n\
                  _________________ test_leap _________________\n\
                  E       assert 28 == 29\n";
    let summary = "========== short test summary info ==========\n\
                   FAILED test_dates.py::test_leap - assert 28 == 29\n\
                   ========= 1 failed, 1 passed in 0.02s =======\n";
    for (log, wanted) in [
        (
            format!("{report}{summary}"),
            "test_dates.py::test_leap - assert 28 == 29",
        ),
        (report.to_owned(), ""),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("../log", log);
        sandbox.agent("claim");
        sandbox
            .run_loop(&["--check=cat ../log; false", "--max-iterations=1"])
            .exits(1);
        let failure = sandbox.status()["failure"].to_string();
        assert_has(&failure, wanted);
        assert!(
            failure.contains("test_leap") || failure.contains("28 == 29"),
            "{failure}"
        );
        assert_lacks(&failure, "====");
    }
}

#[test]
fn a_loop_with_a_damaged_state_is_not_advised_to_resume() {
    let sandbox = Sandbox::new();
    let state = sandbox.state();
    sandbox.agent(&format!(
        "cd '{}'/projects/*/$RALPH_LOOP && echo '{{' > state.json; echo working",
        state.display()
    ));
    let ran = sandbox.run_loop(&[]).exits(1).says("It cannot be resumed");
    assert_lacks(&ran.stdout, "To go on");
    sandbox.ralph(&["resume"]).exits(2);
}

#[test]
fn the_manual_makes_none_of_the_claims_that_ralph_cannot_keep() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path());
    for page in pages
        .chain([root.join("README.md")])
        .filter(|it| it.is_file())
    {
        let text = std::fs::read_to_string(page).unwrap().replace('\n', " ");
        for claim in [
            "does not finish falsely",
            "a check and a commit of its own",
            "no half-done work is uncommitted",
        ] {
            assert_lacks(&text, claim);
        }
    }
}
