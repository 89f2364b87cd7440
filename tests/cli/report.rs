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
