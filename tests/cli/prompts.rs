//! What an agent that remembers nothing learns from its prompt. `wording` has whole prompts.
#![cfg(unix)]

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

const LIST: &str = "# Read dates\n\n- [ ] Lex\n  Keep the comments.\n- [ ] Parse\n";

fn run_list(sandbox: &Sandbox, options: &[&str]) -> Ran {
    let start = ["run", "--tasks=tasks.md", "--agent-cmd=../agent"];
    sandbox.ralph(&[&start, options].concat())
}

#[test]
fn the_current_task_comes_first_and_the_user_s_words_follow() {
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    sandbox.write("tasks.md", LIST);
    run_list(&sandbox, &[]).ok();
    let prompt = sandbox.prompt(1);
    assert!(prompt.starts_with("The current task is: Lex\n"), "{prompt}");
    assert_has(&prompt, "whose goal is \"Read dates\"");
    assert_lacks(&prompt, "Complete the tasks");
    assert_lacks(&prompt, "Section: ");

    sandbox.write("tasks.md", LIST);
    run_list(&sandbox, &["Use {{ no }} library."]).ok();
    let prompt = sandbox.prompt(3);
    assert!(prompt.starts_with("The current task is: Lex\n"), "{prompt}");
    assert_has(&prompt, "\nUse {{ no }} library.\n");
}

#[test]
fn it_tells_the_attempt_how_the_last_turn_ended_and_what_is_half_done() {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", LIST);
    sandbox.commit_all("Plan");
    sandbox.agent(
        "case $N in
            1) touch lex.rs; echo 'Strings are still to do.';;
            2) touch bug; claim;;
            *) rm -f bug; claim;;
        esac",
    );
    let checks = [
        "--check=true first",
        "--check=test ! -e bug",
        "--check=true last",
    ];
    run_list(&sandbox, &checks).ok();

    assert_has(&sandbox.prompt(1), "the first attempt");
    assert_has(
        &sandbox.prompt(1),
        "as much of the next task as that takes.\n3. ",
    );
    assert_lacks(&sandbox.prompt(1), "The last turn");
    for wanted in [
        "attempt 2 of",
        "ended without saying that it had finished",
        "\nStrings are still to do.\n",
        "still there: lex.rs\n",
    ] {
        assert_has(&sandbox.prompt(2), wanted);
    }
    for wanted in [
        "attempt 3 of",
        "but ralph refused the work",
        "still there: bug, lex.rs\n",
        "never ran and may fail too: `true last`.\n",
    ] {
        assert_has(&sandbox.prompt(3), wanted);
    }
    assert_has(&sandbox.prompt(4), "the first attempt");
    for unwanted in ["The last turn", "lex.rs"] {
        assert_lacks(&sandbox.prompt(4), unwanted);
    }
}

#[test]
fn it_tells_of_a_turn_that_a_cancel_cut_short() {
    let sandbox = Sandbox::new();
    sandbox.agent("[ $N = 1 ] && touch half && until_file ../never; claim");
    let child = sandbox.start_loop(&["--check=true"]);
    sandbox.wait_for_file("half");
    sandbox.ralph(&["cancel"]).ok();
    Ran::finish(child);
    sandbox.ralph(&["resume"]).ok();
    assert_has(&sandbox.prompt(2), "The last turn was cut short");
    assert_has(&sandbox.prompt(2), "still there: half");
}

#[test]
fn it_speaks_of_a_push_only_with_a_remote_and_tells_the_doctor_that_ci_is_local() {
    for has_remote in [false, true] {
        let sandbox = Sandbox::new();
        sandbox.write(".gitignore", "data\n");
        if has_remote {
            sandbox.publish();
        } else {
            sandbox.commit_all("Set up");
        }
        sandbox.agent("if is_doctor; then rm needs; else touch needs data work; fi; claim");
        let check = "--check=test ! -e needs || test -e data";
        sandbox.run_loop(&["--ci-provider=local", check]).ok();
        assert_eq!(sandbox.prompt(1).contains("pushes it"), has_remote);
        assert_has(&sandbox.prompt(2), "This CI is `local`");
        assert_has(
            &sandbox.prompt(2),
            ": `test ! -e needs || test -e data`.\n2. ",
        );
    }
}

#[test]
fn it_is_as_long_at_iteration_100_as_early_on() {
    let sandbox = Sandbox::new();
    sandbox.agent("seq 2000; [ $((N % 2)) = 1 ] || echo '<note>more to do</note>'");
    sandbox.run_loop(&[]).exits(1);
    let without_numbers = |call| sandbox.prompt(call).replace(char::is_numeric, "");
    assert_eq!(without_numbers(100), without_numbers(12));
    assert!(sandbox.prompt(100).len() < 3000);
}

#[test]
fn a_loop_with_only_a_list_is_named_after_the_list_s_goal() {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.md", LIST);
    sandbox.commit_all("Plan");
    sandbox.agent("touch work-$N; claim");
    run_list(&sandbox, &["--ci-provider=local", "--check=true"]).ok();
    assert_eq!(sandbox.status()["branch"], "ralph/read-dates");
    sandbox.ralph(&["status"]).says("Task       Read dates");
    sandbox
        .ralph(&["report", "-o-"])
        .says("<h1>Read dates</h1>");
}

#[test]
fn a_heading_that_any_list_might_have_is_no_goal() {
    let sandbox = Sandbox::new();
    sandbox.agent("claim");
    for (start, name) in [
        (
            "\u{FEFF}# Tasks: The `date` *parser*\r\n",
            "The date parser",
        ),
        ("---\nowner: me\n---\n# Dates\n", "Dates"),
        ("# TODO\n", "Complete the tasks in tasks.md"),
        ("## Phase 1\n", "Complete the tasks in tasks.md"),
        ("# Front\n# Back\n", "Complete the tasks in tasks.md"),
    ] {
        sandbox.write("tasks.md", format!("{start}- [ ] Lex\n"));
        run_list(&sandbox, &[]).ok().says(&format!(": {name}\n"));
    }
}
