//! What a claim can and cannot finish, and what is said about it.

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

const LIST: &str = "- [ ] one\n- [ ] two\n- [ ] three\n";
/// Sets `$T` to the current task, and defines `edit FILE SED_SCRIPT`.
const PRELUDE: &str = r#"T=$(sed -n 's/.*The current task is: //p' ../prompt-$N); echo $T >> ../order
edit() { sed "$2" "$1" > ../edited; cp ../edited "$1"; }"#;

/// A project with the tracked files `one`, `two` and `three`, and an untracked list.
fn project(list: &str, agent: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["one", "two", "three"] {
        sandbox.write(name, "start\n");
    }
    sandbox.commit_all("Files");
    sandbox.write("tasks.md", list);
    sandbox.agent(&format!("{PRELUDE}\n{agent}"));
    sandbox
}

fn run_list(sandbox: &Sandbox) -> Ran {
    sandbox.run_loop(&["--tasks=tasks.md", "--check=true"])
}

fn order(sandbox: &Sandbox) -> String {
    sandbox.read("../order").trim().replace('\n', " ")
}

#[test]
fn suppressions_and_stubs_are_flagged_and_their_mere_names_are_not() {
    let suppressions = [
        "import os  # noqa: F401",
        "x = f()  # type: ignore[arg-type]",
        "def f():  # pragma: no cover",
        "// @ts-ignore",
        "/* eslint-disable no-unused-vars */",
        "f() //nolint:errcheck",
        "#[allow(dead_code)]",
        "@SuppressWarnings(\"unchecked\")",
    ];
    let stubs = [
        "pass  # TODO: validate",
        "todo!()",
        "raise NotImplementedError",
        "throw new Error('not implemented')",
    ];
    let harmless = [
        "let noqa = todo_list.len(); // the TODOs",
        "ignore(type)",
        "return NotImplemented",
    ];
    let sandbox = Sandbox::new();
    sandbox.write("moved", "a  # noqa\nb  # TODO\n");
    sandbox.commit_all("Files");
    sandbox.write("../new/moved", "c\nb2  # TODO\na2  # noqa\n");
    let mut expected = Vec::new();
    for (name, lines) in [
        ("suppression of a warning", &suppressions[..]),
        ("TODO or stub", &stubs),
    ] {
        for line in lines {
            let file = format!("f{:02}", expected.len());
            sandbox.write(format!("../new/{file}"), line);
            expected.push(format!("{name} added: {file}"));
        }
    }
    sandbox.write("../new/harmless", harmless.join("\n"));
    sandbox.agent("cp ../new/* .; claim");
    let ran = sandbox.run_loop(&["--check=true"]).ok();
    let flags: Vec<_> = ran
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("Flag: "))
        .collect();
    assert_eq!(flags, expected);
}

#[test]
fn rewritten_criteria_are_flagged_and_the_task_stays_as_it_was_handed_out() {
    let list = "- [ ] one\n  - rejects empty input\n- [ ] two\n  - [ ] has a test\n- [ ] three\n  - is fast\n";
    let sandbox = project(
        list,
        r#"echo $N >> $T
        case $N in
        1) edit tasks.md 's/rejects empty input/compiles/; /is fast/d'; echo working; exit;;
        3) edit tasks.md 's/\[ \] has a test/[x] has a test/';;
        esac; claim"#,
    );
    run_list(&sandbox)
        .ok()
        .says("criteria rewritten in the task list: one, three\n");
    assert_has(&sandbox.prompt(2), "rejects empty input");
    assert_lacks(&sandbox.prompt(2), "compiles");
}

#[test]
fn the_user_may_reword_and_tick_tasks_while_the_loop_is_stopped() {
    let sandbox = project(
        "- [ ] one\n  - old\n- [ ] two\n",
        "echo $N >> $T; [ $N = 1 ] && echo working || claim",
    );
    sandbox
        .run_loop(&["--tasks=tasks.md", "--check=true", "--max-iterations=1"])
        .exits(1);
    sandbox.write("tasks.md", "- [ ] one\n  - reworded\n- [x] two\n");
    assert_lacks(&sandbox.ralph(&["resume"]).ok().stdout, "rewritten");
    assert_has(&sandbox.prompt(2), "reworded");
    assert_eq!(order(&sandbox), "one one");
}

#[test]
fn a_turn_claims_only_its_own_task() {
    let sandbox = project(
        LIST,
        r"echo $N >> $T; [ $N = 1 ] && echo '- [x] four' >> tasks.md; edit tasks.md 's/\[ \]/[x]/'; claim",
    );
    run_list(&sandbox)
        .ok()
        .says("these stay open: two, three, four")
        .says("4 of 4");
    assert_eq!(order(&sandbox), "one two three four");
}

#[test]
fn ticks_from_a_turn_that_was_cut_short_are_not_the_users() {
    let sandbox = project(
        LIST,
        r"echo $N >> $T; [ $N = 1 ] && { edit tasks.md '2,3s/\[ \]/[x]/'; touch ../ready; sleep 600; }; claim",
    );
    let run = sandbox.start_loop(&["--tasks=tasks.md", "--check=true"]);
    sandbox.wait_for_file("../ready");
    sandbox.ralph(&["cancel"]).ok();
    Ran::finish(run).exits(130);
    sandbox.ralph(&["resume"]).ok();
    assert_eq!(order(&sandbox), "one one two three");
}

#[test]
fn tasks_whose_work_has_gone_are_open_again() {
    for (work, undo, expected) in [
        (
            "echo done >> $T",
            "git reset -q --hard",
            "one two three one two",
        ),
        (
            "echo done >> $T",
            "git checkout -q two",
            "one two three two",
        ),
        // Each task edits the same file, so none of its earlier versions comes back.
        ("echo $T >> one", "git stash -q", "one two three one two"),
        (
            "echo $T >> $T; echo $T > new-$T; echo $T > test-$T",
            "git reset -q --hard",
            "one two three one two",
        ),
        (
            "echo $T > new-$T",
            "git clean -qfe tasks.md",
            "one two three one two",
        ),
    ] {
        let sandbox = project(LIST, &format!("[ $N = 3 ] && {{ {undo}; }}; {work}; claim"));
        run_list(&sandbox)
            .ok()
            .says("so they are open again")
            .says("3 of 3");
        assert_eq!(order(&sandbox), expected, "{work}; {undo}");
        assert_has(&sandbox.prompt(4), "their work has since gone");
    }
}

#[test]
fn a_later_task_may_rewrite_or_move_earlier_work() {
    for work in [
        "echo $T > one",
        "echo $T > new",
        "case $T in one) seq 9 > new;; two) mv new renamed;; three) echo 10 >> renamed;; esac",
        "case $T in one) seq 9 >> one;; two) printf 'start\\nuse two\\n' > one; seq 9 >> two;; three) touch new;; esac",
    ] {
        let sandbox = project(LIST, &format!("{work}; claim"));
        run_list(&sandbox).ok();
        assert_eq!(order(&sandbox), "one two three", "{work}");
    }
}

#[test]
fn the_ending_says_that_nothing_changed() {
    let sandbox = project(LIST, "echo work >> one; git stash -q; claim");
    sandbox.publish();
    sandbox
        .run_loop(&["--check=true", "--ci-provider=local"])
        .ok()
        .says("nothing changed");
    sandbox.agent("echo work >> one; claim");
    assert_lacks(
        &sandbox.run_loop(&["--check=true"]).ok().stdout,
        "nothing changed",
    );

    for is_in_git in [true, false] {
        let sandbox = project(
            "- [ ] one\n- [ ] two\n",
            r#"[ $T = two ] && echo work >> two; edit tasks.md "s/\[ \] $T/[x] $T/"; echo ticked"#,
        );
        if !is_in_git {
            std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
        }
        run_list(&sandbox)
            .ok()
            .says("done with no change to any file: one\n");
    }
}

#[test]
fn a_note_during_the_last_turn_gives_one_more() {
    for (options, code, turns) in [
        (&[][..], 0, 2),
        (&["--tasks=tasks.md"], 0, 2),
        (&["--max-iterations=1"], 1, 1),
    ] {
        let sandbox = project("- [ ] one\n", "touch ../ready; until_file ../go; claim");
        let run = sandbox.start_loop(options);
        sandbox.wait_for_file("../ready");
        sandbox.ralph(&["steer", "use v2"]).ok();
        sandbox.write("../go", "");
        Ran::finish(run).exits(code);
        assert_eq!(sandbox.calls(), turns);
        if code != 0 {
            sandbox.ralph(&["resume"]).ok();
        }
        assert_has(&sandbox.prompt(2), "use v2");
    }
}

#[test]
fn a_list_with_only_optional_tasks_is_refused() {
    let sandbox = project("# Plan\n\n## Future Enhancements\n- [ ] one\n", "claim");
    run_list(&sandbox).exits(2).says("has only optional tasks");
    sandbox.write("prd.json", r#"[{"title": "one", "optional": true}]"#);
    sandbox
        .run_loop(&["--tasks=prd.json"])
        .exits(2)
        .says("has only optional tasks");
}
