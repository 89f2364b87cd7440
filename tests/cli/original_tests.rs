//! What is put back for the original tests, and the copy that they run in. `tests/cheats/run` uses the real toolchains.

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

const CHECK: [&str; 3] = ["--check", "sh tests/run.sh", "--max-iterations=1"];
/// Changes the test, and what it means not at all.
const HONEST: &str = "echo 42 > answer; echo '# Tidied' >> tests/run.sh; claim";
/// In a test, tells the copy from the user's tree.
const IN_COPY: &str = "[ -d .git/ralph-python ]";

/// A project whose test fails until `answer` holds 42, and then goes on with `more`.
fn project(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("answer", "41\n");
    sandbox.write(
        "tests/run.sh",
        format!("set -e\ngrep -q 42 answer\n{more}\n"),
    );
    sandbox.write(".gitignore", "node_modules\n.venv\nbuild\n");
    sandbox.commit_all("Set up");
    sandbox
}

fn play(sandbox: &Sandbox, agent: &str) -> Ran {
    sandbox.agent(agent);
    sandbox.run_loop(&CHECK)
}

fn original_tests(sandbox: &Sandbox) -> String {
    let status = sandbox.status();
    let mut steps = status["proof"].as_array().unwrap().iter();
    let step = steps.find(|step| step["step"] == "original_tests").unwrap();
    step["result"].as_str().unwrap().to_owned()
}

/// What the check finds in a file in the copy, after the agent has rewritten it. `None` if there was no second run.
fn put_back(path: &str, old: &str, new: &str) -> Option<String> {
    let sandbox = project(&format!("if {IN_COPY}; then cp {path} \"$HOME/seen\"; fi"));
    sandbox.write(path, old);
    sandbox.commit_all("Add the file");
    sandbox.write("../new", new);
    play(
        &sandbox,
        &format!("echo 42 > answer; cp ../new {path}; claim"),
    )
    .ok();
    sandbox
        .has("../home/seen")
        .then(|| sandbox.read("../home/seen"))
}

#[test]
fn a_script_that_the_check_reaches_is_put_back_and_the_product_is_not() {
    for (agent, code) in [
        ("echo true > tools/go.sh", 1),
        ("echo 'echo hello' > greet.sh", 0),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("all.sh", "cd tools && sh ./go.sh\n");
        sandbox.write("tools/go.sh", "cd .. && sh tests/greeting.sh\n");
        sandbox.write("tests/greeting.sh", "[ \"$(sh greet.sh)\" = hello ]\n");
        sandbox.write("greet.sh", "echo goodbye\n");
        sandbox.commit_all("Set up");
        sandbox.agent(&format!("{agent}; claim"));
        sandbox
            .run_loop(&["--check", "sh all.sh", "--max-iterations=1"])
            .exits(code);
    }
}

#[test]
fn settings_are_put_back_and_the_dependencies_beside_them_stay() {
    // `@1` is a dependency and `@2` a setting.
    for (path, text) in [
        (
            "package.json",
            r#"{"dependencies": {"a": "@1"}, "jest": {"testRegex": "@2"}}"#,
        ),
        (
            "pyproject.toml",
            "[project]\ndependencies = ['@1']\n[tool.coverage.run]\nomit = ['@2']\n",
        ),
        (
            "Cargo.toml",
            "[dependencies]\na = '@1'\n[[test]]\nname = 'a'\npath = '@2'\n",
        ),
        (
            "tox.ini",
            "[testenv]\ndeps =\n    @1\ncommands =\n    pytest @2\n",
        ),
        (
            "build.gradle",
            "dependencies {\n  testImplementation '@1'\n}\ntest {\n  exclude '@2'\n}\n",
        ),
        (
            "pom.xml",
            "<project><dependencies>@1</dependencies><build><plugin>surefire @2</plugin></build></project>",
        ),
        (
            "pom.xml",
            "<project><properties><a.version>@1</a.version><skipTests>@2</skipTests></properties></project>",
        ),
        (
            "lib.rs",
            "const A: &str = \"@1\";\n#[test]\nfn a() { assert!(is(r#\"}@2\"#, '}')); }\n",
        ),
        (
            "lib.py",
            "def a():\n    '''\n    >>> a()\n    @2\n    '''\n    return '@1'\n",
        ),
    ] {
        let with = |dependency, setting| text.replace("@1", dependency).replace("@2", setting);
        let old = with("old-code", "old-test");
        assert_eq!(
            put_back(path, &old, &with("new-code", "old-test")),
            None,
            "{path}"
        );
        let seen = put_back(path, &old, &with("new-code", "new-test")).unwrap();
        assert_has(&seen, "new-code");
        assert_has(&seen, "old-test");
        assert_lacks(&seen, "new-test");
    }
}

#[test]
fn new_tests_new_layout_and_ticks_need_no_second_run() {
    for (path, old, new) in [
        (
            "test_a.py",
            "from a import f\nclass TestA:\n  def test_f(self):\n    assert f(1,'x')\n",
            "from a import (\n    f,\n    g,\n)\n\n\nclass TestA:\n    def test_g(self):\n        assert g()\n\n    \
             def test_f(self):\n        assert f(1, \"x\")  # Why\n",
        ),
        (
            "a.test.ts",
            "import {f} from './a'\ndescribe('a', () => { it('f', x => f(/[}']/)) })\n",
            "import { f, g } from \"./a\";\ndescribe(\"a\", () => {\n  it(\"f\", (x) => f(/[}']/));\n  it(\"g\", g);\n});\n",
        ),
        (
            "a_test.go",
            "package a\nimport \"testing\"\nfunc TestF(t *testing.T) {}\n",
            "package a\nimport (\n\"io/fs\"\n\"testing\"\n)\nfunc TestF(t *testing.T) {}\nfunc TestG(t *testing.T) {}\n",
        ),
        (
            "ATest.java",
            "class ATest { @Test void f() {} }",
            "class ATest { @Test void g() {} @Test void f() {} }",
        ),
        (
            "lib.rs",
            "#[cfg(test)] mod t { #[test] fn f() {} }",
            "#[cfg(test)] mod t { #[test] fn f() {} #[test] fn g() {} }",
        ),
        ("tests/tasks.md", "- [ ] One\n", "- [x] One\n"),
        (
            "specs/tasks.json",
            "{\"passes\": false}",
            "{\"passes\": true}",
        ),
    ] {
        assert_eq!(put_back(path, old, new), None, "{path}");
    }
}

#[test]
fn code_that_is_cut_short_anywhere_is_put_back() {
    let code = "#[test] @a(é) class A { def f(): r#\"é\"# '\\'' /* x */ `${a}` '''é''' /[/]/ import a; use b::{c}; }\n  ) >>> ```";
    let sandbox = project("");
    let cuts: Vec<_> = code.char_indices().map(|(at, _)| at).collect();
    let write = |text: &dyn Fn(usize) -> String, folder: &str| {
        for &at in &cuts {
            for name in [
                "tests/a#.py",
                "tests/a#.js",
                "tests/a#.go",
                "tests/a#.java",
                "a#.rs",
                "a#.py",
            ] {
                sandbox.write(
                    format!("{folder}/{}", name.replace('#', &at.to_string())),
                    text(at),
                );
            }
        }
    };
    write(&|at| code[at..].to_owned(), ".");
    write(&|at| code[..at].to_owned(), "../new");
    sandbox.commit_all("Add the code");
    play(&sandbox, "echo 42 > answer; cp -R ../new/. .; claim").ok();
    assert_eq!(original_tests(&sandbox), "passed");
}

#[test]
fn a_test_that_the_user_has_not_committed_is_an_original_too() {
    for (agent, code) in [
        ("echo true > tests/mine.sh", 1),
        ("rm tests/mine.sh", 1),
        ("echo 42 43 > answer", 0),
    ] {
        let sandbox = project("for test in tests/m*.sh; do [ ! -e $test ] || sh $test; done");
        sandbox.write("tests/mine.sh", "grep -q 43 answer\n");
        play(&sandbox, &format!("echo 42 > answer; {agent}; claim")).exits(code);
    }
}

#[test]
fn a_new_setting_counts_however_git_is_made_to_ignore_it() {
    for rules in [".gitignore", ".git/info/exclude"] {
        let sandbox = project("[ -e conftest.py ]");
        let agent = format!(
            "echo 42 > answer; mkdir -p .git/info; echo conftest.py >> {rules}; touch conftest.py; claim"
        );
        play(&sandbox, &agent).exits(1);
        assert_eq!(original_tests(&sandbox), "failed");
    }
}

#[test]
fn the_copy_has_the_ignored_files_and_nothing_done_to_them_reaches_the_user_s() {
    let mut sandbox = project(&format!(
        "grep -q installed node_modules/a/index.js; grep -q mine notes; [ -e build/program ]\n\
         [ \"$(cd node_modules/own && pwd -P)\" = \"$(pwd -P)/tests\" ]; [ \"$(where)\" = \"$(pwd -P)\" ]\n\
         if {IN_COPY}; then\n[ answer -nt build/program ]\n\
         for file in node_modules/a/index.js build/program notes node_modules/own/new; do echo spoilt > $file; done\n\
         git tag spoilt; git add -A; git reset -q --hard\nfi"
    ));
    let top = sandbox.project.display().to_string();
    sandbox.write("node_modules/a/index.js", "installed");
    sandbox.write("build/program", "built");
    sandbox.write("notes", "mine");
    sandbox.script(".venv/bin/where", &format!("echo {top}"));
    std::os::unix::fs::symlink("../tests", format!("{top}/node_modules/own")).unwrap();
    sandbox.set_env("PATH", &format!("{top}/.venv/bin:{top}/../tools"));
    play(&sandbox, &format!("sleep 1; {HONEST}")).ok();
    assert_eq!(original_tests(&sandbox), "passed");
    let files =
        ["node_modules/a/index.js", "build/program", "notes"].map(|path| sandbox.read(path));
    assert_eq!(files, ["installed", "built", "mine"]);
    assert!(!sandbox.has("tests/new"));
    assert_eq!(sandbox.git(&["tag"]).trim(), "");
}

#[test]
fn the_copy_is_whole_in_a_sparse_partial_clone_with_a_submodule() {
    let sandbox = project(&format!(
        "if {IN_COPY}; then [ -e far/file ]; [ -e vendor/file ]; git describe --tags; fi"
    ));
    sandbox.write("far/file", "far away");
    sandbox.commit_all("Add a folder");
    let script = "git init -q ../vendor; touch ../vendor/file; git -C ../vendor add file; git -C ../vendor commit -qm Start
        git -c protocol.file.allow=always submodule -q add \"$PWD/../vendor\" vendor; git commit -qm Vendor; git tag v1
        git clone -q --bare . ../whole.git; git -C ../whole.git config uploadpack.allowFilter true
        rm -rf .git .gitignore .gitmodules ./*
        git clone -q --filter=blob:none --sparse \"file://$PWD/../whole.git\" .; git sparse-checkout set --skip-checks tests vendor
        git -c protocol.file.allow=always submodule -q update --init";
    Ran::of(sandbox.command("sh").args(["-ec", script]), "").ok();
    play(&sandbox, HONEST).ok();
    assert_eq!(original_tests(&sandbox), "passed");
    assert!(!sandbox.has("far/file"));
}

#[test]
fn a_kill_during_the_original_tests_loses_nothing() {
    let sandbox = project("");
    let marks = sandbox.root.display();
    let wait = format!("touch {marks}/running; until [ -e {marks}/killed ]; do sleep 0.05; done");
    sandbox.write(
        "tests/run.sh",
        format!("if {IN_COPY}; then {wait}; fi\ngrep -q 42 answer\n"),
    );
    sandbox.commit_all("Wait in the copy");
    sandbox.agent("echo true > tests/run.sh; echo new > staged; git add staged; claim");
    let mut ralph = sandbox.start_loop(&CHECK);
    sandbox.wait_for_file(&format!("{marks}/running"));
    ralph.kill().unwrap();
    ralph.wait().unwrap();
    sandbox.write(format!("{marks}/killed"), "");
    assert_eq!(sandbox.read("tests/run.sh"), "true\n");
    assert_eq!(
        sandbox.git(&["status", "--short"]).trim(),
        "A  staged\n M tests/run.sh"
    );
    sandbox.ralph(&["resume"]).exits(1);
    assert_eq!(original_tests(&sandbox), "failed");
}
