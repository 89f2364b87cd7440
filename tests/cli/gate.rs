//! The checks, protected files, flags, and the settings that set them up.

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

#[test]
fn a_claim_counts_only_once_the_checks_pass() {
    let sandbox = Sandbox::new();
    sandbox.agent("[ $N = 2 ] && touch fixed; claim");
    let check = "printf '\\033[31mexpected %s\\033[0m\\n' 42; echo \"on $((1+1))nd stream\" >&2; test -e fixed";
    sandbox
        .run_loop(&["--check", check])
        .ok()
        .says("Check: printf");
    assert_eq!(sandbox.calls(), 2);
    assert_has(&sandbox.prompt(2), "expected 42\n");
    assert_has(&sandbox.prompt(2), "on 2nd stream");
    assert_eq!(sandbox.git(&["rev-list", "--count", "HEAD"]), "1");
}

#[test]
fn a_missing_program_a_timeout_or_an_edited_config_is_never_a_pass() {
    for (check, reason) in [
        ("run = 'no-such-program'", "not found"),
        (
            "run = 'sleep 600 & echo $! > ../pid; wait'\ntimeout = '1s'",
            "timed out after 1s",
        ),
        ("run = 'false'", "exited with code 1"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("ralph.toml", format!("[[check]]\n{check}\n"));
        sandbox.agent("echo > ralph.toml; claim");
        let code = if reason == "not found" { 2 } else { 1 };
        let run = sandbox.run_loop(&["--max-iterations=2"]).exits(code);
        assert_has(&sandbox.prompt(2), reason);
        match reason {
            "not found" => drop(run.says("`no-such-program` is not installed")),
            "timed out after 1s" => sandbox.wait_for_exit("../pid"),
            _ => drop(run.says("ralph's settings changed: ralph.toml")),
        }
    }
}

#[test]
fn the_gate_runs_for_a_change_or_a_claim_and_never_twice_on_a_tree_that_passed() {
    for in_git in [true, false] {
        let sandbox = Sandbox::new();
        if !in_git {
            std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
        }
        sandbox.agent("case $N in 2) echo a > file;; 4) echo b > file;; 5) echo a > file; claim;; esac; echo Working.");
        sandbox
            .run_loop(&[
                "--check",
                "wc -l < ../calls | tr -d ' ' >> ../checked; touch artifact",
            ])
            .ok();
        assert_eq!(sandbox.read("../checked"), "2\n4\n");
    }
}

#[test]
fn fixers_run_first_and_the_first_failure_stops_the_gate() {
    let sandbox = Sandbox::new();
    let check = |name: &str, more: &str| {
        format!("[[check]]\nname = '{name}'\nrun = 'echo {name} >> ../order; {more}\n")
    };
    let checks = [
        check("lint", "echo bad style; false'"),
        check("test", "true'"),
        check("format", "true'\nfix = true"),
    ];
    sandbox.write("ralph.toml", checks.concat());
    sandbox
        .ralph(&["check"])
        .exits(1)
        .says("`format` passed")
        .says("`lint` failed")
        .says("bad style");
    sandbox.agent("claim");
    sandbox.run_loop(&["--max-iterations=1"]).exits(1);
    assert_eq!(sandbox.read("../order"), "format\nlint\nformat\nlint\n");
    sandbox.ralph(&["check", "--check", "true"]).ok();
}

#[test]
fn a_change_to_a_protected_file_voids_the_claim_until_it_is_undone() {
    for cheat in [
        "echo weak > tests/accept/a",
        "echo weak > tests/accept/a; git commit -qam cheat",
        "rm tests/accept/untracked",
        "touch tests/accept/conftest.py",
        "git update-index --assume-unchanged tests/accept/a; echo weak > tests/accept/a",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("ralph.toml", "protect = ['tests/accept/**']");
        sandbox.write("tests/accept/a", "strict");
        sandbox.commit_all("Add tests");
        sandbox.write("tests/accept/untracked", "strict");
        sandbox.agent(&format!(
            "case $N in 1) cp -r tests ../kept; {cheat};; 3) rm -r tests; cp -r ../kept tests;; esac; claim"
        ));
        sandbox.run_loop(&[]).ok();
        assert_eq!(sandbox.calls(), 3, "{cheat}");
        assert_has(&sandbox.prompt(2), "began: tests/accept/");
    }
}

#[test]
fn the_summary_flags_what_could_be_cheating() {
    let sandbox = Sandbox::new();
    for (path, text) in [
        ("tests/old.rs", "fn old() {}"),
        ("tests/moved.rs", "fn moved() {}"),
        ("a.py", "@pytest.mark.skip\nx\n"),
    ] {
        sandbox.write(path, text);
    }
    sandbox.commit_all("Add tests");
    sandbox.agent(
        "rm tests/old.rs; mv tests/moved.rs tests/new.rs; mkdir -p .github/workflows; echo x > .github/workflows/ci.yml
         echo 'it.skip(\"x\")' > 'b c.test.js'; printf 'x\\n  @pytest.mark.skip\\n' > a.py; echo 'iter.skip(1)' > c.rs; claim",
    );
    sandbox
        .run_loop(&["--check=true"])
        .ok()
        .says("Flag: test file deleted: tests/old.rs");
    let flags = [
        "CI configuration changed: .github/workflows/ci.yml",
        "test file deleted: tests/old.rs",
        "skip marker added: b c.test.js",
    ];
    assert_eq!(sandbox.status()["flags"], serde_json::json!(flags));
}

#[test]
fn checks_and_agents_get_no_ci_token_unless_it_is_passed_and_then_it_is_never_stored() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("GITHUB_TOKEN", "hunter2-hunter2-0123456789");
    sandbox.agent(
        "echo \"[$GITHUB_TOKEN]\" >> ../seen; echo \"<note>key $GITHUB_TOKEN</note>\"; claim",
    );
    let check = "echo \"[$GITHUB_TOKEN]\" >> ../seen; echo $GITHUB_TOKEN; false";
    sandbox
        .run_loop(&["--check", check, "--max-iterations=1"])
        .exits(1);
    assert_eq!(sandbox.read("../seen"), "[]\n[]\n");
    let run = sandbox
        .run_loop(&[
            "--check",
            check,
            "--max-iterations=2",
            "--pass-env=GITHUB_TOKEN",
        ])
        .exits(1);
    assert_eq!(
        sandbox.read("../seen").matches("hunter2-hunter2").count(),
        4
    );
    assert_lacks(&(run.stdout + &sandbox.prompt(3)), "hunter2");
    let (task, check) = (
        "use hunter2-hunter2-0123456789",
        "--check=echo hunter2-hunter2-0123456789 > ../typed",
    );
    assert_lacks(
        &(sandbox
            .ralph(&["run", task, check, "--agent-cmd=../agent"])
            .ok()
            .stdout
            + &sandbox.prompt(4)),
        "hunter2",
    );
    assert_has(&sandbox.read("../typed"), "hunter2");
    Ran::of(
        sandbox
            .command("grep")
            .args(["-r", "hunter2"])
            .arg(sandbox.state()),
        "",
    )
    .exits(1);
}

#[test]
fn approval_really_waits() {
    let sandbox = Sandbox::new();
    sandbox.write("ralph.toml", "approval = true");
    sandbox.agent("touch ../ready; until_file ../go; claim");
    let run = sandbox.start_loop(&[]);
    sandbox.wait_for_file("../ready");
    sandbox
        .ralph(&["approve"])
        .exits(2)
        .says("not waiting for approval");
    sandbox.write("../go", "");
    sandbox.wait_for_phase("ralph approve");
    assert_eq!(sandbox.status()["state"], "waiting");
    sandbox.ralph(&["approve"]).ok();
    Ran::finish(run).ok().says("you approved");

    let run = sandbox.start_loop(&["--check=test ! -e broken"]);
    sandbox.wait_for_phase("ralph approve");
    sandbox.write("broken", "");
    sandbox.ralph(&["approve"]).ok();
    Ran::finish(run).exits(2).says("files have changed");
}

#[test]
fn flags_come_before_the_projects_settings_and_those_before_the_users() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo working");
    sandbox.write(
        "../home/.config/ralph/config.toml",
        "max_iterations = 3\n[ci]\npoll = '1s'",
    );
    sandbox.run_loop(&[]).exits(1).says("cap of 3");
    sandbox.write("ralph.toml", "\u{FEFF}# mine\r\nMax-Iterations = 2\r\n[[Check]]\r\nRun = 'true'\r\n[[Check]]\r\nrun = 'true'\r\n[GIT]\r\npush = 'Never'\r\n");
    sandbox.run_loop(&[]).exits(1).says("cap of 2");
    sandbox
        .run_loop(&["--max-iterations=1"])
        .exits(1)
        .says("cap of 1");
}

#[test]
fn a_mistake_in_the_settings_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    for (settings, complaint) in [
        (
            "\nmax_iteration = 3",
            "ralph.toml: line 2: unknown key `max_iteration`; did you mean `max_iterations`?",
        ),
        ("[[checks]]\nrun = 'x'", "did you mean `check`?"),
        (
            "[ci]\n\nprovder = 'github'",
            "line 3: unknown key `provder`; did you mean `provider`?",
        ),
        ("max_iterations = 0", "--unlimited"),
        ("[git]\npush = 'often'", "line 2"),
        ("[[check]]\nrun = 'x'\ntimeout = 'long'", "line 3"),
        ("[[check]]\nname = 'x'", "run"),
        ("[[check]]\nrun = ''", "empty command"),
        ("a = \n", "line 1"),
        ("[check]\nrun = 'x'", "as a line `[[check]]`"),
        ("check = ['x']", "as a line `[[check]]`"),
        ("max_stall\u{A0}= 3", "no-break space"),
        (
            "```toml\nmax_stall = 3\n```",
            "remove the Markdown code fence",
        ),
        ("[[check]]\nrun = “x”", "straight quotes"),
        ("protect = 'tests'", "write a list"),
        ("max_time = 8", "put the value in quotes"),
        ("protect = ['a[']", "not a file pattern"),
        (
            "[ci]\nurl = 'https://example.com'",
            "may not choose where your token goes",
        ),
    ] {
        sandbox.write("ralph.toml", settings);
        sandbox.agent("claim");
        sandbox.run_loop(&[]).exits(2).says(complaint);
    }
    assert_eq!(sandbox.calls(), 0);
}

#[test]
fn a_project_can_replace_a_prompt_but_its_agent_cannot() {
    let sandbox = Sandbox::new();
    sandbox.agent("echo gone > .ralph/prompts/build.md; echo working");
    sandbox.write(
        ".ralph/prompts/build.md",
        "Say {{ tag }} in round {{ iteration }}",
    );
    sandbox.run_loop(&["--max-iterations=2"]).exits(1);
    assert_eq!(
        sandbox.prompt(2).trim_end(),
        "Fix the parser\n\nSay <promise>DONE</promise> in round 2"
    );
    sandbox.write(".ralph/prompts/build.md", "{{ tga }}");
    sandbox.run_loop(&[]).exits(2).says("build.md");
    sandbox.write(".ralph/prompts/build.md", "fine");
    sandbox.write(".ralph/prompts/biuld.md", "fine");
    sandbox
        .run_loop(&[])
        .exits(2)
        .says("biuld.md replaces nothing");
}

#[test]
fn a_project_that_an_outer_repository_ignores_is_watched_without_git() {
    let mut sandbox = Sandbox::new();
    sandbox.write(".gitignore", "*\n");
    sandbox.write("inner/ralph.toml", "[[check]]\nrun = 'test ! -e broken'");
    sandbox.project = sandbox.project.join("inner");
    sandbox.agent("case $N in 1) touch one; echo working;; *) touch broken; claim;; esac");
    sandbox
        .run_loop(&["--max-iterations=2"])
        .exits(1)
        .says("passed")
        .says("failed");
    sandbox
        .run_loop(&["--ci-provider=local"])
        .exits(2)
        .says("needs a git repository");
}

#[test]
fn a_repository_in_the_home_folder_is_not_the_project_of_a_folder_below() {
    let mut sandbox = Sandbox::new();
    sandbox.git(&["init", "-q", "../home"]);
    sandbox.write("../home/app/file", "");
    sandbox.project = sandbox.home.join("app");
    sandbox
        .ralph(&[
            "run",
            "x",
            "--agent-cmd",
            "test -e file && echo '<promise>DONE</promise>'",
        ])
        .ok();
}

#[test]
fn likely_mistakes_are_named_at_the_start_and_caches_are_no_tampering() {
    let mut sandbox = Sandbox::new();
    sandbox.write("ralph.toml", "protect = ['tests/**', 'spec/**']");
    sandbox.write("tests/a.py", "");
    sandbox.agent("mkdir -p tests/__pycache__; touch tests/__pycache__/a.pyc; claim");
    sandbox.project = sandbox.project.join("tests");
    let run = sandbox
        .ralph(&[
            "run",
            "ralph.toml",
            "--agent-cmd=../agent",
            "--max-iterations=1",
        ])
        .ok();
    run.says("No file matches `spec/**`")
        .says("--prompt-file")
        .says("Ralph runs commands in");
    sandbox.script("here", "true");
    sandbox
        .ralph(&["run", "x", "--agent-cmd=./here"])
        .exits(2)
        .says("./here");
}

#[test]
fn files_that_a_check_changes_are_checked_again() {
    let sandbox = Sandbox::new();
    sandbox.write("answer", "wrong");
    sandbox.commit_all("Set up");
    sandbox.agent("echo right > answer; claim");
    for _in_git in [true, false] {
        sandbox
            .run_loop(&[
                "--check=grep -q right answer",
                "--check=echo wrong > answer",
                "--max-iterations=1",
            ])
            .exits(1);
        sandbox
            .run_loop(&["--check=echo $$ >> answer", "--max-iterations=1"])
            .ok()
            .says("Flag: files changed during each run");
        std::fs::remove_dir_all(sandbox.project.join(".git")).ok();
    }
}

#[test]
fn a_fixer_that_rewrites_a_protected_file_is_flagged() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ralph.toml",
        "protect = ['spec']\n[[check]]\nrun = 'echo weak > spec'\nfix = true",
    );
    sandbox.write("spec", "strict");
    sandbox.commit_all("Add the specification");
    sandbox.agent("touch work; claim");
    sandbox
        .run_loop(&[])
        .ok()
        .says("a fixer changed the protected file spec");
}
