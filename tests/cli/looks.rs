//! Ralph asks git as little as it can, and reuses `local` CI's checkout. Neither may hide a change.
#![cfg(unix)]

use crate::sandbox::{Sandbox, assert_has};

const LOCAL_CI: &[&str] = &["--tasks=tasks.md", "--ci-provider=local"];

/// A project with this many tasks, whose git notes each call in `../git-calls`.
fn project(tasks: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    for path in ["a/same", "b/same", "deep/er/file", "top", "turns"] {
        sandbox.write(path, format!("{path}\n"));
    }
    sandbox.write(".gitignore", "ignored\n");
    let list: String = (0..tasks).map(|it| format!("- [ ] Task {it}\n")).collect();
    sandbox.write("tasks.md", list);
    sandbox.publish();
    let root = sandbox.root.display();
    sandbox.script(
        "../bin/git",
        &format!("echo \"$*\" >> '{root}/git-calls'; exec '{root}/tools/git' \"$@\""),
    );
    sandbox
}

/// Git's subcommands between the second turn and the third, but for those that only compare two trees.
fn calls_of_one_turn(options: &[&str], reply: &str) -> String {
    let sandbox = project(3);
    sandbox.agent(&format!(
        "echo TURN >> ../git-calls; echo $N > new-$N; {reply}"
    ));
    sandbox.run_loop(&[options, &["--max-iterations=3"]].concat());
    let calls = sandbox.read("../git-calls");
    let calls = calls.split("TURN\n").nth(2).unwrap().lines();
    let is_subcommand = |word: &&str| *word != "-c" && !word.contains('=');
    let subcommands = calls.filter_map(|call| call.split(' ').find(is_subcommand));
    Vec::from_iter(subcommands.filter(|name| *name != "diff-tree")).join(" ")
}

#[test]
fn git_visits_the_files_once_after_each_program_that_may_change_them() {
    assert_eq!(
        calls_of_one_turn(&["--check=true", "--no-ci"], "echo working"),
        "status hash-object mktree status"
    );
    assert_eq!(
        calls_of_one_turn(&["--tasks=tasks.md"], "claim"),
        "status hash-object mktree hash-object mktree"
    );
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
    let sandbox = project(1);
    sandbox.agent("echo first > new; touch -r top new; claim");
    let check = "--check=echo later > new; touch -r top new";
    sandbox.run_loop(&["--ci-provider=local", check]).ok();
    assert_eq!(sandbox.git(&["show", "HEAD:new"]), "later");
}

#[test]
fn a_tree_that_git_has_pruned_is_written_again() {
    let sandbox = project(1);
    sandbox.write("ralph.toml", "[ci]\ncommands = ['true']");
    sandbox.agent("echo work > deep/er/new; claim");
    let check = "--check=git gc -q --prune=now";
    sandbox.run_loop(&["--ci-provider=local", check]).ok();
    assert_eq!(sandbox.git(&["show", "HEAD:deep/er/new"]), "work");
}

/// Prints all that a command could find out about the checkout, but for times.
const DESCRIBE: &str = r#"
describe() {
    for path in "$1"/* "$1"/.[!.]*; do
        [ "$path" != ./.git ] && { [ -e "$path" ] || [ -L "$path" ]; } || continue
        set -- $(ls -ld "$path"); echo "$path $1"
        if [ -d "$path" ] && [ ! -L "$path" ]; then (describe "$path"); else cat "$path" || true; fi
    done
}
describe .; ls .git; git config --local --list; git rev-parse HEAD; git diff-index HEAD; git ls-files -v --stage
"#;

#[test]
fn a_reused_checkout_is_as_clean_as_a_new_one() {
    // What the agent does in a task, and what CI then leaves behind.
    let rounds = [
        (
            "true",
            "mkdir -p ignored/x a/empty; touch ignored/x/y b/stray; chmod 555 ignored/x",
        ),
        (
            "chmod +x top",
            "touch -r a/same ../t; echo A/SAME > a/same; touch -r ../t a/same",
        ),
        (
            "rm top; mkdir top; echo 1 > top/in",
            "mv a c; mv b a; mv c b",
        ),
        (
            "rm -r top; echo 2 > top",
            "chmod 400 a/same; chmod 700 b; rm deep/er/file",
        ),
        (
            "rm -r deep",
            "git init -q a; git config x.y z; git update-index --skip-worktree top",
        ),
        (
            "mv b moved",
            "rm -r a top; mkdir top; echo > a; touch .git/note",
        ),
        ("true", "true"),
    ];
    let sandbox = project(rounds.len());
    let root = sandbox.root.display();
    let cases = |bodies: [&str; 7]| -> String {
        let case = |(at, body)| format!("{}) {body};;\n", at + 1);
        bodies.iter().enumerate().map(case).collect()
    };
    sandbox.agent(&format!(
        "echo $N > turns; case $N in {} esac; claim",
        cases(rounds.map(|round| round.0))
    ));
    sandbox.script("../describe", DESCRIBE);
    sandbox.script(
        "../ci",
        &format!(
            "N=$(cat turns); '{root}/describe' > '{root}/seen-'$N; case $N in {} esac",
            cases(rounds.map(|round| round.1))
        ),
    );
    sandbox.write("ralph.toml", format!("[ci]\ncommands = ['{root}/ci']"));
    sandbox.run_loop(LOCAL_CI).ok();
    assert_eq!(
        sandbox.read("../git-calls").matches(" read-tree ").count(),
        1
    );

    // `ralph ci status` has a new folder each time.
    let commits = sandbox.git(&["rev-list", "--reverse", "main..HEAD"]);
    assert_eq!(commits.lines().count(), rounds.len());
    for (commit, turn) in commits.lines().zip(1..) {
        let file = format!("../seen-{turn}");
        let reused = sandbox.read(&file);
        assert_has(&reused, commit);
        std::fs::remove_file(sandbox.project.join(&file)).unwrap();
        sandbox.git(&["reset", "-q", "--hard", commit]);
        sandbox.ralph(&["ci", "status", "--ci-provider=local"]).ok();
        assert_eq!(reused, sandbox.read(&file), "task {turn}");
    }
}

#[test]
fn new_attributes_apply_to_old_files_and_the_checkout_goes_with_the_loop() {
    let sandbox = project(2);
    let root = sandbox.root.display();
    sandbox.agent("[ $N = 1 ] || echo 'top eol=crlf' > .gitattributes; echo $N > turns; claim");
    let command = format!("cat top >> {root}/seen; pwd > {root}/checkout");
    sandbox.write("ralph.toml", format!("[ci]\ncommands = ['{command}']"));
    sandbox.run_loop(LOCAL_CI).ok();
    assert_eq!(sandbox.read("../seen"), "top\ntop\r\n");
    assert!(!sandbox.has(sandbox.read("../checkout").trim()));
}

/// Ralph writes most trees without an index, so git's own `add -A` is the judge.
#[test]
fn each_commit_holds_what_git_would_have_staged() {
    const TURNS: usize = 12;
    const PATHS: &[&str] = &[
        "top",
        "Top",
        "a",
        "a.b",
        "a-b/x",
        "a/same",
        "a0",
        "b/same",
        "deep/er",
        "deep/er/file",
        "new/er/file",
        "with space",
        "café",
        "crlf",
    ];
    const EDITS: &[&str] = &[
        "put",
        "put",
        "put",
        "put",
        "rm -rf \"$P\"",
        "rm -rf \"$P\"",
        "put; git add -A",
        "put; git add -N \"$P\"",
        "put; chmod +x \"$P\"",
        "git rm -qrf --cached \"$P\"",
        "put; printf 'x\\r\\n' >> \"$P\"",
    ];
    for (seed, format) in [(1, "sha1"), (2, "sha1"), (3, "sha256")] {
        let mut random = fastrand::Rng::with_seed(seed);
        let sandbox = Sandbox::new();
        std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
        sandbox.git(&["init", "-qb", "main", "--object-format", format]);
        for path in ["a/same", "b/same", "deep/er/file", "top"] {
            sandbox.write(path, path);
        }
        sandbox.write("crlf", "old\r\n");
        sandbox.commit_all("Files");
        sandbox.write(".gitattributes", "* text=auto\n");
        sandbox.git(&["add", ".gitattributes"]);
        sandbox.git(&["commit", "-qm", "Attributes"]);
        sandbox.git(&["config", "core.fileMode", &(seed != 2).to_string()]);
        let mut cases = String::new();
        for turn in 1..=TURNS {
            cases += &format!("{turn})");
            for _ in 0..2 {
                let (path, edit) = (random.choice(PATHS), random.choice(EDITS));
                cases += &format!(" P='{}'; {};", path.unwrap(), edit.unwrap());
            }
            cases += ";\n";
        }
        sandbox.agent(&format!(
            "put() {{ D=$(dirname \"$P\"); [ -d \"$D\" ] || rm -f \"$D\"; mkdir -p \"$D\"; rm -rf \"$P\"; echo $N > \"$P\"; }}\n\
             case $N in {cases} esac; echo $N > turns\n\
             cp -p .git/index ../index; export GIT_INDEX_FILE=$PWD/../index\n\
             git add -A; git write-tree >> ../trees; echo working"
        ));
        let cap = format!("--max-iterations={TURNS}");
        sandbox.run_loop(&["--commit", "--check=true", &cap]);
        let trees = sandbox.git(&["log", "--reverse", "--format=%T", &format!("-{TURNS}")]);
        assert_eq!(
            trees,
            sandbox.read("../trees").trim(),
            "seed {seed}: {cases}"
        );
    }
}
