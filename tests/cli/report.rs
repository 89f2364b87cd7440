//! `ralph report`. How the page looks is checked in a browser, by `tests/browser/run`.

use crate::sandbox::{Sandbox, assert_has, assert_lacks};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

fn page(sandbox: &Sandbox) -> String {
    sandbox.read(sandbox.ralph(&["report"]).ok().stdout.trim_end())
}

#[test]
fn the_page_goes_outside_the_work_tree_unless_told_otherwise() {
    let sandbox = Sandbox::new();
    sandbox.ralph(&["report"]).exits(2).says("no loops yet");
    sandbox
        .ralph(&[
            "run",
            "Work",
            "--agent-cmd",
            "echo Thinking.",
            "--max-iterations",
            "2",
        ])
        .exits(1);
    let page = page(&sandbox);
    for wanted in [
        "reached the cap of 2 iterations",
        "Thinking.",
        "The agent reported no cost.",
    ] {
        assert_has(&page, wanted);
    }
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

    sandbox
        .ralph(&["report", "--output", "night.html"])
        .ok()
        .says("night.html");
    assert_has(&sandbox.read("night.html"), "<h1>Work</h1>");
    sandbox
        .ralph(&["report", "--output", "-"])
        .ok()
        .says("<h1>Work</h1>");
    sandbox
        .ralph(&["report", "--output", "."])
        .exits(2)
        .says("is not a file");
    sandbox
        .ralph(&["report", "--output", "no/such.html"])
        .exits(2)
        .says("cannot write no/such.html");
}

#[test]
fn no_text_becomes_markup_and_no_secret_shows() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("GITHUB_TOKEN", "a-token-of-the-users");
    sandbox.write("tasks.md", format!("- [ ] Show `{MARKUP}`\n"));
    let agent =
        format!("echo '<commit-summary>{MARKUP}</commit-summary>'; echo '<promise>DONE</promise>'");
    let (task, check) = (
        format!("{MARKUP} {{{{ 6 * 7 }}}} a-token-of-the-users"),
        format!(": '{MARKUP}'"),
    );
    let flags = ["--tasks", "tasks.md", "--ci-provider", "local"];
    sandbox
        .ralph(
            &[
                &["run", &task, "--agent-cmd", &agent, "--check", &check],
                &flags[..],
            ]
            .concat(),
        )
        .ok();

    let log = std::path::Path::new(sandbox.ralph(&["report"]).stdout.trim_end())
        .with_file_name("events.jsonl");
    sandbox.write(
        &log,
        sandbox
            .read(&log)
            .replace(r#""url":null"#, r#""url":"javascript:alert(1)""#),
    );
    assert_has(&sandbox.read(&log), "javascript:");
    let page = page(&sandbox);
    for wanted in ["&lt;img src=x", "{{ 6 * 7 }}", "CI green"] {
        assert_has(&page, wanted);
    }
    for unwanted in ["<img", "<script", "=\"javascript:", "a-token-of-the-users"] {
        assert_lacks(&page, unwanted);
    }
}

#[test]
fn a_run_of_variants_is_one_page_even_if_some_never_started() {
    let sandbox = Sandbox::new();
    sandbox
        .ralph(&[
            "run",
            "Work",
            "--agent-cmd",
            "echo '<promise>DONE</promise>'",
            "--variants",
            "3",
            "--jobs",
            "1",
        ])
        .ok();
    let page = page(&sandbox);
    assert_eq!(
        (
            page.matches("card variant ").count(),
            page.matches("card variant won").count()
        ),
        (3, 1)
    );
}

#[test]
fn a_loop_that_runs_or_was_killed_has_a_page_too() {
    let sandbox = Sandbox::new();
    let agent = format!(
        "'{}' report --output ../live.html; kill -9 $PPID",
        crate::sandbox::RALPH
    );
    sandbox.ralph(&["run", "Work", "--agent-cmd", &agent]);
    assert_has(&sandbox.read("../live.html"), "still going");
    assert_has(&page(&sandbox), "exited before the loop ended");

    let time_of_death = || {
        sandbox
            .ralph(&["log", "--json"])
            .stdout
            .lines()
            .find(|it| it.contains("interrupted"))
            .map(String::from)
    };
    let before = time_of_death().unwrap();
    sandbox
        .ralph(&["resume", "--agent-cmd", "echo '<promise>DONE</promise>'"])
        .ok();
    assert_eq!(
        time_of_death(),
        Some(before),
        "the time until the resume is not the agent's"
    );
}

/// The page's words, without its markup and its style.
fn words(sandbox: &Sandbox) -> String {
    let page = page(sandbox);
    let body = page.split_once("<body>").unwrap().1;
    let texts = body
        .split('<')
        .filter_map(|part| Some(part.split_once('>')?.1));
    let texts = texts.collect::<Vec<_>>().join(" ").replace("&#x2f;", "/");
    texts.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let found = rest.split_once(part);
        rest = found
            .unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}"))
            .1;
    }
}

#[test]
fn it_opens_with_the_answer_and_then_has_each_task_s_criteria_proof_review_and_diff() {
    let sandbox = crate::proof::project();
    sandbox.write(
        "tasks.md",
        "# Answers\n- [ ] One\n  Must be metric.\n- [ ] Two\n",
    );
    sandbox.commit_all("Plan");
    sandbox.agent(
        "case $N in
            1) echo 42 > answer;;
            2) echo metres > 'the unit';;
            3) echo 43 > answer; echo 'grep -q 43 answer' > tests/answer.sh
               echo '<test-change>It is 43 now.</test-change>';;
        esac; claim",
    );
    sandbox.reviewer("[ $N = 1 ] && reject 'No unit.' || { echo Tried $N.; accept; }");
    let options = ["--tasks=tasks.md", "--review-cmd=../reviewer"];
    sandbox
        .run_loop(&[&options[..], &crate::proof::CHECK].concat())
        .ok();
    let words = words(&sandbox);
    assert_in_order(
        &words,
        &[
            "Look at 1 thing before you merge",
            "leaves open: no CI.",
            "Needs your eyes Changed tests: tests/answer.sh, because “It is 43 now.”",
            "original tests changed",
            "One +2 −1 done Criteria Must be metric.",
            "✓ sh tests/answer.sh ✓ review",
            "Rejected after iteration 1 No unit.",
            "Accepted after iteration 2 Tried 2.",
            "-41 +42 the unit new",
            "+metres Two",
            "Tried 3. Changed tests",
            "-42 +43",
            "Timeline",
        ],
    );
    for unwanted in ["outside the finished tasks", "Gate", " gate"] {
        assert_lacks(&words, unwanted);
    }
}

#[test]
fn only_proved_work_is_called_ready() {
    for (agent, options, answer) in [
        (
            "touch work; claim",
            &["--check=true"][..],
            "Ready to merge done",
        ),
        ("touch work; claim", &[], "Read it all before you merge"),
        (
            "touch work; claim",
            &["--check=false", "--max-iterations=1"],
            "Not ready to merge limit",
        ),
        (
            "echo '// TODO' > work; claim",
            &["--check=true"],
            "Look at 1 thing",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.agent(agent);
        sandbox.run_loop(options);
        assert_has(&words(&sandbox), answer);
    }
}

#[test]
fn the_edits_of_a_task_that_was_set_aside_are_shown_too() {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", "- [ ] One\n- [ ] Two\n");
    sandbox.agent("echo text-$N > file-$N; claim");
    sandbox.reviewer("[ $N = 1 ] && reject 'Not metric.' || accept");
    let options = [
        "--tasks=tasks.md",
        "--review-cmd=../reviewer",
        "--review-rounds=1",
    ];
    sandbox.run_loop(&options).exits(2);
    let parts = [
        "Not ready to merge",
        "Task set aside: One",
        "Rejected after iteration 1 Not metric.",
        "+text-2",
        "outside the finished tasks",
        "+text-1",
    ];
    assert_in_order(&words(&sandbox), &parts);
}

#[test]
fn a_diff_of_any_size_or_content_gives_a_small_page_of_text() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("GITHUB_TOKEN", "a-token-of-the-users");
    sandbox.write("old name", "It keeps its words.\n");
    sandbox.write("a-config", "a-token-of-the-users\n");
    sandbox.commit_all("Set up");
    sandbox.agent(&format!(
        "printf '%s\\ndiff --git a/fake b/fake\\n' '{MARKUP}' > 'a <b>'; printf '\\0\\1' > a-blob; echo more >> a-config
         seq 400000 > a-huge; seq 9000 | tr -d '\\n' > a-line; mv 'old name' 'a-né'
         for n in $(seq 250); do seq $n 1500 > many-$n; done; claim"
    ));
    sandbox.run_loop(&["--check=true"]).ok();
    let page = page(&sandbox);
    assert!(page.len() < 300_000, "{}", page.len());
    for unwanted in ["<img", "a <b>", "a-token-of-the-users", "<code>fake"] {
        assert_lacks(&page, unwanted);
    }
    let words = words(&sandbox);
    let parts = [
        "too large for any diff: a-huge",
        "+&lt;img",
        "a-blob new, binary",
        "a-né was old name",
        "200 of its 255 files",
    ];
    assert_in_order(&words, &parts);
    let command = words.split_once("For all of it: git ").unwrap().1;
    let command: Vec<_> = command.split(' ').take(3).chain(["--name-only"]).collect();
    assert_has(&sandbox.git(&command), "many-99");

    sandbox.git(&["read-tree", "HEAD"]);
    sandbox.git(&["prune", "--expire=now"]);
    assert_has(&self::page(&sandbox), "Git cannot show these changes");
}

#[test]
fn tasks_that_ran_in_parallel_have_their_own_criteria_review_diff_and_turns() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "tasks.md",
        "- [ ] One\n  Must be metric.\n- [ ] Two\n- [ ] Three\n",
    );
    sandbox.commit_all("Plan");
    let agent = "--agent-cmd=T=$(sed -n 's/^The current task is: //p'); echo text-$T > $T; \
                 echo Said of $T.; echo '<promise>DONE</promise>'";
    let reviewer = "--review-cmd=if grep -q +text-Two; then seq 200; echo 'Too few.'; V=reject; \
                    else echo Tried.; V=accept; fi; echo \"<verdict>$V</verdict>\"";
    let options = [
        "--tasks=tasks.md",
        "--parallel=3",
        "--check=true",
        "--review-rounds=1",
    ];
    sandbox
        .ralph(&[&["run", agent, reviewer], &options[..]].concat())
        .exits(2)
        .says("Open findings on “Two”")
        .says("Too few.");
    let commit = sandbox.git(&["log", "--format=%h", "--abbrev=7", "--", "One"]);
    let words = words(&sandbox);
    let parts = [
        "Not ready to merge",
        "Task set aside: Two",
        "Criteria Must be metric. Proof ✓ true ✓ review",
        &commit,
        "Accepted after iteration 1 Tried.",
        "+text-One",
        "Too few. Diff, which is not on the branch",
        "+text-Two",
        "+text-Three",
        "Timeline",
    ];
    assert_in_order(&words, &parts);
    for task in ["One", "Two", "Three"] {
        assert_eq!(words.matches(&format!("+text-{task}")).count(), 1);
        assert_has(&words, &format!("Said of {task}."));
    }
    assert_lacks(&words, "outside the finished tasks");
}

#[test]
fn a_formatter_proves_nothing_and_a_task_that_was_not_read_needs_a_look() {
    let sandbox = Sandbox::new();
    sandbox.agent("touch work-$N; claim");
    sandbox.write("ralph.toml", "[[check]]\nrun = 'true'\nfix = true\n");
    sandbox.run_loop(&[]).ok();
    assert_in_order(&words(&sandbox), &["Read it all", "only fixers ran"]);

    sandbox.write(
        "plan.md",
        "### Task 1: Lex\n- [ ] Do it\n```\n### Task 2: Parse\n```\n",
    );
    sandbox
        .run_loop(&["--tasks=plan.md", "--check=test -e work-2"])
        .ok();
    let parts = [
        "before you merge",
        "In the task list at the start",
        "inside a code fence",
        "Proof",
    ];
    assert_in_order(&words(&sandbox), &parts);
}

#[test]
fn a_diff_does_not_show_the_secrets_that_the_work_removes() {
    let sandbox = Sandbox::new();
    let (begin, body) = ("-----BEGIN RSA PRIVATE", "TWFrZSBiZWxpZXZl".repeat(4));
    sandbox.write("deploy", format!("{begin} KEY-----\n{body}\n{body}\n"));
    sandbox.write(".env.production", "A=1\nB=2\nC=3\nD=4\nPIN=sesame\n");
    sandbox.commit_all("Set up");
    sandbox.agent("rm deploy; mv .env.production sample; echo E=5 >> sample; claim");
    sandbox.run_loop(&["--check=true"]).ok();
    let words = words(&sandbox);
    assert_eq!(
        words.matches("not shown, as it may hold secrets").count(),
        2
    );
    assert_lacks(&words, &body);
    assert_lacks(&words, "sesame");
}

#[test]
fn tasks_whose_work_overlaps_leave_nothing_outside_them() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "tasks.md",
        "- [ ] Write failing tests\n- [ ] Make them pass\n",
    );
    sandbox.commit_all("Plan");
    sandbox.agent("case $N in 1) echo wanted > spec;; 2) echo wanted > code;; esac; claim");
    let check = "--check=test ! -e spec || test -e code";
    sandbox
        .run_loop(&["--tasks=tasks.md", check, "--max-attempts=1"])
        .ok();
    assert_eq!(sandbox.calls(), 3);
    let words = words(&sandbox);
    assert_has(&words, "+wanted");
    assert_lacks(&words, "-wanted");
    assert_lacks(&words, "outside the finished tasks");
}
