//! Checks with `paths`, `{files}` and `parallel`.

use std::collections::BTreeSet;

use crate::sandbox::{Ran, Sandbox, assert_has};

/// Appends each name that it is given to `../names`, ended by a zero.
const LIST: &str = r#"printf '%s\0' {files} >> ../names"#;

fn project(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("ralph.toml", settings);
    for file in ["src/old.rs", "src/other.rs", "docs/guide.md"] {
        sandbox.write(file, "");
    }
    sandbox.commit_all("Set up");
    sandbox
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .read("../names")
        .split_terminator('\0')
        .map(Into::into)
        .collect()
}

#[test]
fn a_check_runs_only_for_its_paths_until_the_claim_which_gets_the_full_gate() {
    let sandbox = project(
        "[[check]]\nname = 'code'\npaths = ['*.rs']\nrun = 'echo code {files} >> ../ran'\n\
         [[check]]\nname = 'docs'\npaths = ['docs']\nrun = 'echo docs >> ../ran'\n\
         [[check]]\nname = 'all'\nrun = 'echo all >> ../ran'",
    );
    sandbox.agent("case $N in 1) touch src/new.rs;; 2) rm docs/guide.md src/other.rs;; 3) claim;; esac; echo .");
    sandbox.run_loop(&[]).ok().says("check `docs` skipped");
    let turns = [
        "code ./src/new.rs\nall\n",
        "docs\nall\n",
        "code ./src/new.rs ./src/old.rs\ndocs\nall\n",
    ];
    assert_eq!(sandbox.read("../ran"), turns.concat());
}

#[test]
fn a_failed_check_is_not_skipped_after_a_change_elsewhere() {
    for first_turn in ["touch src/new.rs", "claim"] {
        let sandbox = project("[[check]]\npaths = ['src']\nrun = 'pwd >> ../ran; false'");
        sandbox.agent(&format!(
            "if [ $N = 1 ]; then {first_turn}; else echo $N > docs/guide.md; fi; echo ."
        ));
        sandbox.run_loop(&["--max-iterations=3"]).exits(1);
        // A further run, in a copy, finds out whether it was red before the loop.
        let ran = sandbox.read("../ran");
        assert_eq!(ran.lines().filter(|it| !it.contains("/copy/")).count(), 3);
    }
}

#[test]
fn nothing_is_pushed_or_done_on_a_selective_pass() {
    for push in ["task", "end"] {
        let sandbox = project(&format!(
            "[[check]]\npaths = ['src']\nrun = 'false'\n[git]\npush = '{push}'\n[ci]\nprovider = 'local'\ncommands = ['true']"
        ));
        sandbox.write("tasks.md", "- [ ] One\n- [ ] Two\n");
        sandbox.publish();
        sandbox.agent("echo $N > docs/guide.md; [ $N = 1 ] || claim; echo .");
        sandbox
            .run_loop(&["--tasks=tasks.md", "--max-iterations=4"])
            .exits(1)
            .says("skipped")
            .says("committed");
        assert_eq!(
            sandbox.remote(&["branch", "--format=%(refname:short)"]),
            "main"
        );
    }
}

#[cfg(unix)]
#[test]
fn file_names_are_data() {
    let sandbox = project(&format!("[[check]]\npaths = ['*.x']\nrun = '''{LIST}'''"));
    let odd = [
        "-rf.x",
        "@a.x",
        "a b.x",
        "$(touch hit).x",
        "`touch hit`.x",
        "a;touch hit;.x",
        "q'\".x",
        "n\nl.x",
        "*.x",
        "%PATH%.x",
        "{files}.x",
        "ü.x",
    ];
    odd.iter()
        .for_each(|name| sandbox.write(format!("../odd/{name}"), ""));
    sandbox.agent("cp -R ../odd/. .; echo .");
    sandbox
        .run_loop(&["--max-iterations=1"])
        .exits(1)
        .says("No file matches the check");
    sandbox.ralph(&["check"]).ok();
    let mut expected: Vec<_> = odd
        .iter()
        .chain(&odd)
        .map(|name| format!("./{name}"))
        .collect();
    let mut given = names(&sandbox);
    expected.sort();
    given.sort();
    assert_eq!(given, expected);
    assert!(!sandbox.has("hit"));
}

#[test]
fn more_files_than_a_command_line_holds_are_given_in_batches() {
    let sandbox = project(&format!(
        "[[check]]\npaths = ['many']\nrun = '''{LIST}; env true {{files}} && test ! -e ../fail'''"
    ));
    let folder = format!("many/{0}/{0}/{0}", "d".repeat(240));
    (0..3000).for_each(|number| sandbox.write(format!("{folder}/{number}"), ""));
    sandbox.ralph(&["check"]).ok();
    let given = names(&sandbox);
    assert_eq!(
        (given.len(), given.iter().collect::<BTreeSet<_>>().len()),
        (3000, 3000)
    );
    sandbox.write("../fail", "");
    sandbox.ralph(&["check"]).exits(1);
}

#[test]
fn local_ci_and_a_project_outside_git_give_a_check_all_its_files() {
    let sandbox = project(
        "[[check]]\npaths = ['src']\nrun = 'echo \"$CI\" {files} >> \"$HOME/ran\"'\n[ci]\nprovider = 'local'",
    );
    sandbox.ralph(&["ci", "status"]).ok();
    std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
    sandbox.agent("echo more > src/old.rs; echo .");
    sandbox
        .run_loop(&["--no-ci", "--max-iterations=1"])
        .exits(1);
    assert_eq!(
        sandbox.read("../home/ran"),
        "true ./src/old.rs ./src/other.rs\n ./src/old.rs ./src/other.rs\n"
    );
}

#[test]
fn parallel_checks_run_together_and_the_next_check_waits_for_them() {
    let meet = |own: &str, other: &str| {
        format!(
            "[[check]]\nparallel = true\ntimeout = '60s'\n\
             run = 'touch ../{own}; until [ -e ../{other} ]; do sleep 0.05; done; touch ../{own}-done'\n"
        )
    };
    let settings = format!(
        "{}{}[[check]]\nrun = 'rm ../a ../b ../a-done ../b-done'",
        meet("a", "b"),
        meet("b", "a")
    );
    let sandbox = project(&settings);
    sandbox.ralph(&["check"]).ok();
    sandbox.agent("claim");
    sandbox.run_loop(&["--max-iterations=1"]).ok();
}

#[test]
fn a_failure_or_a_cancel_ends_the_parallel_checks() {
    let sandbox = project(
        "[[check]]\nparallel = true\nrun = 'echo $$ > ../p; mv ../p ../pid; exec sleep 600'\n\
         [[check]]\nparallel = true\nrun = 'until [ -e ../go ]; do sleep 0.05; done; echo broken $((6*7)); false'",
    );
    sandbox.agent("claim");
    let child = sandbox.start_loop(&[]);
    sandbox.wait_for_file("../pid");
    sandbox.wait_for_phase("running the checks");
    sandbox.ralph(&["cancel"]).ok();
    Ran::finish(child).exits(130);
    sandbox.wait_for_exit("../pid");

    std::fs::remove_file(sandbox.root.join("pid")).unwrap();
    let child = sandbox.start_loop(&["--max-iterations=2"]);
    sandbox.wait_for_file("../pid");
    sandbox.write("../go", "");
    Ran::finish(child).exits(1);
    sandbox.wait_for_exit("../pid");
    assert_has(&sandbox.prompt(3), "broken 42");
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (check, reason) in [
        ("run = 'lint \"{files}\"'", "outside quotes"),
        ("run = \"sh -c 'lint {files}'\"", "outside quotes"),
        ("run = 'true'\npaths = ['src/[']", "not a file pattern"),
        (
            "run = 'true'\nfix = true\nparallel = true",
            "cannot be `parallel`",
        ),
        ("run = 'true'\nreruns = 11", "from 0 to 10"),
    ] {
        project(&format!("[[check]]\n{check}"))
            .ralph(&["check"])
            .exits(2)
            .says(reason);
    }
    project("")
        .ralph(&["check", "--check", "files=a; test \"${files}\" = a"])
        .ok();
}

#[test]
fn a_gate_in_which_nothing_ran_finishes_no_loop() {
    for fix in [false, true] {
        let sandbox = project(&format!(
            "[[check]]\npaths = ['docs']\nrun = 'grep done {{files}}'\nfix = {fix}"
        ));
        sandbox.agent("rm -r docs; claim");
        sandbox.run_loop(&[]).exits(2).says("nothing was checked");
        sandbox
            .ralph(&["check"])
            .exits(1)
            .says("nothing was checked");
        sandbox.commit_all("Drop the docs");
        assert_ne!(
            sandbox.ralph(&["ci", "status", "--ci-provider=local"]).code,
            Some(0)
        );
    }
}

#[test]
fn an_early_task_may_leave_the_gate_nothing_to_look_at() {
    let sandbox = project(
        "[[check]]\npaths = ['*.py']\nrun = 'cat {files}'\n[ci]\nprovider = 'local'\nbefore_push = true",
    );
    sandbox.write("tasks.md", "- [ ] Design it\n- [ ] Write it\n");
    sandbox.agent("[ $N = 1 ] && touch design.md || touch code.py; claim");
    sandbox.run_loop(&["--tasks=tasks.md"]).ok();
    assert_eq!(sandbox.calls(), 2);
}
