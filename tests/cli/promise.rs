//! When a promise counts.

use crate::sandbox::{Sandbox, assert_has};
use crate::scripted::TAG;

/// `@` stands for the tag.
fn assert_counts(wanted: bool, replies: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.agent("cat ../reply");
    for reply in replies {
        sandbox.write("../reply", reply.replace('@', TAG));
        let ran = sandbox.run_loop(&["--max-iterations=1"]);
        assert_eq!(
            ran.code,
            Some(if wanted { 0 } else { 1 }),
            "{reply:?}\n{}",
            ran.stdout
        );
    }
}

#[test]
fn a_statement_of_its_own_counts() {
    assert_counts(
        true,
        &[
            "@",
            "@\n",
            "Work.\r\n@\r\n",
            "@\n\nI fixed the parser and added tests.",
            "**@**",
            "`@`",
            "## @",
            "  @  ",
            "All tests pass. @",
            "finished @",
            "Task complete: @",
            "**Done:** @",
            "Done — @",
            "✅ @",
            "Shipped! @ 🎉",
            "@ The parser works now.",
            "@.",
            "完成。@",
            "It did not work before. Now it does. @",
            "Summary:\n```\n@\n```",
            "```xml\n@\n```\n",
            "```rust\nlet a = 1;\n```\n@\nThat is all.",
            "<PROMISE>done</PROMISE>",
            "<promise> DONE </promise>",
            "< promise >DONE</ promise >",
            "<promise>\nDONE\n</promise>",
            "\x1b[32m@\x1b[0m",
            "I said I would print @ at the end.\n@",
            "@\n<note>nothing is left</note>",
        ],
    );
}

#[test]
fn a_mention_does_not_count() {
    assert_counts(
        false,
        &[
            "I will print @ later",
            "I will print `@` later",
            "No puedo escribir @",
            "@ is what I say at the end",
            "I should end with @",
            "Not done @",
            "When done: @",
            "I'm not finished @",
            "It isn't complete: @",
            "❌ @",
            "@?",
            "e.g. @",
            "1. @",
            "- @",
            "The prompt says \"All done. @\"",
            "\"@\"",
            "“Done. @ Bye”",
            "> @\nis what it asked for",
            "```\n@\n```\nNow I will start.",
            "```\necho\n@\n```",
            "~~~\n@\n~~~\nMore work.",
            "````\n```\n@\n```\n````\nMore.",
            "<details>\n```\n@\n```\nMore.",
            "Run:\n\t```\n\t@\n\t```\nMore.",
            "- a\n  ```\n@\n  ```\nMore.",
            "    @\n\nThat is an example.",
            "When it works I will print:\n@",
            "Once done, I'll say:\n```\n@\n```",
            "$ cat PROMPT.md\n@\nnot yet",
            "@\nBut two tests still fail.",
            "<note>Print this at the end. @</note>",
        ],
    );
}

#[test]
fn other_words_do_not_count() {
    assert_counts(
        false,
        &[
            "DONE",
            "All done, project complete",
            "<promise>NOT DONE</promise>",
            "<promise>DONE",
            "DONE</promise>",
            "<promise></promise>",
            "<promise>DONE SOON</promise>",
            "&lt;promise&gt;DONE&lt;/promise&gt;",
        ],
    );
}

#[test]
fn an_echoed_prompt_does_not_count_even_if_the_task_spells_out_the_tag() {
    let sandbox = Sandbox::new();
    let task = format!("Fix it. End like this.\n{TAG}\nThanks.");
    sandbox
        .ralph(&["run", &task, "--agent-cmd", "cat", "--max-iterations=3"])
        .exits(1)
        .says("cap of 3");
    sandbox
        .ralph(&[
            "run",
            &task,
            "--agent-cmd",
            &format!("cat; echo '{TAG}'"),
            "--max-iterations=1",
        ])
        .ok();
}

#[test]
fn stderr_and_a_failed_turn_make_no_promise() {
    let sandbox = Sandbox::new();
    sandbox.agent("case $N in 1) claim; exit 1;; *) claim >&2; echo working;; esac");
    sandbox
        .run_loop(&["--max-iterations=1"])
        .exits(1)
        .says("cap of 1");
}

#[test]
fn the_next_prompt_says_why_a_tag_did_not_count() {
    let sandbox = Sandbox::new();
    sandbox.agent(
        "case $N in 1) echo \"I will print $(claim) later\";; 2) echo '<promise>FINISHED</promise>';; *) claim;; esac",
    );
    sandbox.run_loop(&[]).ok();
    assert_has(&sandbox.prompt(2), "because it was part of a sentence");
    assert_has(
        &sandbox.prompt(3),
        &format!("because it was not exactly {TAG}"),
    );
}

#[test]
fn the_promise_can_be_chosen_but_not_left_empty() {
    let sandbox = Sandbox::new();
    sandbox.agent("case $N in 1) claim;; *) echo '<promise>all  green</promise>';; esac");
    for bad in ["", "  ", "<promise></promise>", "needs-human"] {
        sandbox
            .run_loop(&["--completion-promise", bad])
            .exits(2)
            .says("--completion-promise");
    }
    sandbox.run_loop(&["--completion-promise=ALL GREEN"]).ok();
    assert_eq!(sandbox.calls(), 2);
    assert_has(&sandbox.prompt(1), "<promise>ALL GREEN</promise>");
}

#[test]
fn a_plea_for_help_blocks_the_loop_with_the_agents_reason() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo 'The spec is missing.'; [ $N = 1 ] || { claim; echo '<promise>needs-human</promise>'; }");
    sandbox.run_loop(&[]).exits(2);
    assert_eq!(
        (sandbox.calls(), &sandbox.status()["state"]),
        (2, &"blocked".into())
    );
    assert_has(
        sandbox.status()["reason"].as_str().unwrap(),
        "The spec is missing.",
    );
}
