//! What people and agents read, in full. After a change of wording, review the new snapshots with `cargo insta review`,
//! or write them with `INSTA_UPDATE=always cargo test --test cli wording::` and read `git diff`.
#![cfg(unix)]

use regex::Regex;
use serde_json::Value;

use crate::released::conversation::Cli;
use crate::released::stage::{CHECK, Stage};
use crate::sandbox::Ran;
use crate::scripted::TAG;

/// What differs from run to run. Insta's own filters would turn on features of `regex` that the shipped binary lacks.
const FILTERS: &[(&str, &str)] = &[
    (r"127\.0\.0\.1:\d+", "[server]"),
    (r"\b\d{4}-\d\d-\d\d\b", "[date]"),
    (r"\b\d\d:\d\d(:\d\d)?\b", "[clock]"),
    (r"\b[0-9a-f]{6,40}\b", "[id]"),
    (r"\b\d+(\.\d+)?(ms|s|m|h)( \d+(ms|s|m))*\b", "[time]"),
    // A time's width moves the columns around it.
    (r" {2,}\[time\] {2}", "  [time]  "),
    (r"Iterations +Time", "Iterations  Time"),
    (r"(?m) +$", ""),
];

/// Everything that a test has read, under a heading for each part.
struct Page {
    stage: Stage,
    text: String,
}

impl Page {
    fn new() -> Self {
        Self {
            stage: Stage::new(),
            text: String::new(),
        }
    }

    fn add(&mut self, heading: &str, text: &str) {
        self.text += &format!("===== {heading}\n{}\n\n", text.trim_end());
    }

    fn add_output(&mut self, command: &str, ran: Ran) {
        let mut text = ran.stdout;
        if !ran.stderr.is_empty() {
            text += &format!("----- stderr\n{}", ran.stderr);
        }
        self.add(&format!("{command} (exit {})", ran.code.unwrap()), &text);
    }

    fn ralph(&mut self, args: &[&str]) {
        self.add_output(&format!("ralph {}", args.join(" ")), self.stage.ralph(args));
    }

    /// Adds a whole run, and the status after it.
    fn run(&mut self, agent: &str, options: &[&str]) {
        self.add_output("ralph run", self.stage.run(agent, options));
        self.ralph(&["status"]);
    }

    /// Adds a hook's answer, with each text in it as its reader gets it.
    fn add_answer(&mut self, heading: &str, answer: &Value) {
        self.add(heading, &fields("", answer));
    }

    #[track_caller]
    fn assert_matches(self, name: &str) {
        let mut text = self
            .text
            .replace(self.stage.sandbox.root.to_str().unwrap(), "[root]");
        for (pattern, replacement) in FILTERS {
            text = Regex::new(&format!("(?-u){pattern}"))
                .unwrap()
                .replace_all(&text, *replacement)
                .into_owned();
        }
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, text);
        });
    }
}

fn fields(path: &str, value: &Value) -> String {
    match value {
        Value::Object(object) => object
            .iter()
            .map(|(name, field)| fields(&format!("{path}.{name}"), field))
            .collect(),
        Value::String(text) => format!("----- {path}\n{text}\n"),
        other => format!("----- {path}\n{other}\n"),
    }
}

#[test]
fn a_run_that_is_done() {
    let mut page = Page::new();
    page.ralph(&["status"]);
    page.run(
        "if [ $N = 1 ]; then touch bug; else rm bug; fi; claim",
        &["--check", CHECK],
    );
    page.ralph(&["log"]);
    page.ralph(&["resume"]);
    page.assert_matches("run_done");
}

#[test]
fn a_run_that_delivers() {
    let mut page = Page::new();
    page.stage.use_github().red_while("bug");
    page.run(
        "if is_doctor; then rm bug; else touch feature bug; fi; claim",
        &[],
    );
    page.assert_matches("run_delivered");
}

#[test]
fn a_run_at_its_cap() {
    let mut page = Page::new();
    page.run("echo working", &["--max-iterations=2"]);
    page.stage.agent("claim");
    page.ralph(&["resume"]);
    page.assert_matches("run_at_cap");
}

#[test]
fn a_run_over_its_budget() {
    let mut page = Page::new();
    page.run(
        "priced working",
        &["--agent-format=claude", "--max-cost=0.4"],
    );
    page.ralph(&["resume"]);
    page.assert_matches("run_over_budget");
}

#[test]
fn a_run_that_stalls() {
    let mut page = Page::new();
    page.run("echo working", &["--max-stall=2"]);
    page.assert_matches("run_stalled");
}

#[test]
fn a_run_that_is_blocked() {
    let mut page = Page::new();
    page.run(
        "echo 'I need the grammar.'; echo '<promise>needs-human</promise>'",
        &[],
    );
    page.assert_matches("run_blocked");
}

#[test]
fn a_run_that_fails() {
    let mut page = Page::new();
    page.run("echo 'out of memory' >&2; exit 3", &[]);
    page.assert_matches("run_failed");
}

#[test]
fn a_run_that_is_cancelled() {
    let mut page = Page::new();
    let child = page.stage.start("hang", &[]);
    page.stage.sandbox.wait_for_file("../hanging");
    page.ralph(&["status"]);
    page.ralph(&["cancel"]);
    page.add_output("ralph run", Ran::finish(child));
    page.ralph(&["status"]);
    page.ralph(&["steer", "mind the tabs"]);
    page.assert_matches("run_cancelled");
}

#[test]
fn a_run_that_is_interrupted() {
    let mut page = Page::new();
    let child = page.stage.start("hang", &[]);
    page.stage.sandbox.wait_for_file("../hanging");
    page.stage.sandbox.signal(&child, "TERM");
    page.add_output("ralph run", Ran::finish(child));
    page.ralph(&["status"]);
    page.assert_matches("run_interrupted");
}

#[test]
fn a_run_in_a_worktree() {
    let mut page = Page::new();
    page.run("touch feature; claim", &["--worktree"]);
    page.assert_matches("run_in_worktree");
}

#[test]
fn a_race_of_variants() {
    let mut page = Page::new();
    let ran = page.stage.run(
        "touch feature; claim",
        &["--variants=2", "--jobs=1", "--check=true", "--quiet"],
    );
    page.add_output("ralph run", ran);
    // The table's columns are as wide as its times.
    page.text = Regex::new(" {2,}")
        .unwrap()
        .replace_all(&page.text, "  ")
        .into_owned();
    page.assert_matches("run_variants");
}

#[test]
fn the_messages_inside_each_cli() {
    let clis = [
        ("claude", Cli::Claude),
        ("claude_with_mod", Cli::ClaudeWithMod),
        ("codex", Cli::Codex),
        ("gemini", Cli::Gemini),
        ("opencode", Cli::OpenCode),
    ];
    for (name, cli) in clis {
        let mut page = Page::new();
        let submit = |page: &mut Page, line: &str| {
            let answer = cli.submit(&page.stage, line);
            page.add_answer(line, &without_prompt(answer));
        };
        submit(&mut page, "/ralph Fix the parser --max-iteration 3");
        let line = "/ralph Fix the parser --max-iterations 3";
        submit(&mut page, line);
        for replies in [&["working"][..], &["working", TAG]] {
            let answer = cli.end_turn(&page.stage, line, replies).answer;
            page.add_answer(
                &format!("the agent says {}", replies[replies.len() - 1]),
                &without_prompt(answer),
            );
        }
        for line in [
            "/ralph:status",
            "/ralph Fix the lexer",
            "/ralph:cancel",
            "/ralph:resume",
        ] {
            submit(&mut page, line);
        }
        page.assert_matches(&format!("inside_{name}"));
    }
}

/// Prompts have snapshots of their own, so that a change to one does not show in every CLI's.
fn without_prompt(mut answer: Value) -> Value {
    for place in [
        "/hookSpecificOutput/additionalContext",
        "/reason",
        "/prompt",
    ] {
        if let Some(text) = answer.pointer_mut(place)
            && text
                .as_str()
                .is_some_and(|text| text.contains("promise>") && text.contains("\n## "))
        {
            *text = "[prompt]".into();
        }
    }
    answer
}

/// Matches the prompt of a run's last turn.
fn assert_last_prompt(mut page: Page, name: &str, agent: &str, options: &[&str]) {
    page.stage.run(agent, options).ok();
    page.text = page.stage.sandbox.prompt(page.stage.sandbox.calls());
    page.assert_matches(name);
}

#[test]
fn the_prompt_of_a_first_turn() {
    assert_last_prompt(Page::new(), "prompt_first_turn", "claim", &[]);
}

#[test]
fn the_prompt_of_a_first_turn_inside_a_cli() {
    let mut page = Page::new();
    let answer = Cli::Gemini.submit(&page.stage, "/ralph Fix the parser");
    page.text = answer["hookSpecificOutput"]["additionalContext"]
        .as_str()
        .unwrap()
        .into();
    page.assert_matches("prompt_first_turn_inside_gemini");
}

#[test]
fn the_prompt_of_a_task_in_a_list() {
    let page = Page::new();
    page.stage
        .sandbox
        .write("tasks.md", "- [ ] Lex\n- [ ] Parse\n  Keep the comments.\n");
    let agent = "echo '<note>the lexer is in lex.rs</note>'; claim";
    assert_last_prompt(page, "prompt_list_task", agent, &["--tasks=tasks.md"]);
}

#[test]
fn the_prompt_after_a_failed_check() {
    let agent = "if [ $N = 1 ]; then touch bug; else rm bug; fi; claim";
    assert_last_prompt(
        Page::new(),
        "prompt_failed_check",
        agent,
        &["--check", CHECK],
    );
}

#[test]
fn the_prompt_of_the_doctor() {
    let mut page = Page::new();
    page.stage.use_github().red_while("bug");
    assert_last_prompt(
        page,
        "prompt_doctor",
        "if is_doctor; then rm bug; else touch feature bug; fi; claim",
        &[],
    );
}
