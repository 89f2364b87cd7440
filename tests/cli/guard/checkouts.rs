//! In every kind of checkout, what was checked is what is committed.

use super::{BRANCH, CI, ever_pushed, project};
use crate::sandbox::{Ran, Sandbox, assert_has};

/// Replaces the project with a clone of its remote.
fn clone_again(sandbox: &Sandbox, options: &[&str]) {
    std::fs::remove_dir_all(&sandbox.project).unwrap();
    let url = format!("file://{}/remote", sandbox.root.display());
    let mut clone = sandbox.command("git");
    clone
        .current_dir(&sandbox.root)
        .arg("clone")
        .args(options)
        .args([&url, "project"]);
    Ran::of(&mut clone, "").ok();
}

#[test]
fn a_sparse_and_partial_clone_commits_exactly_what_was_checked() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let sandbox = project();
        for name in ["app/main", "lib/old", "lib/kept", "docs/kept"] {
            sandbox.write(name, name);
        }
        sandbox.commit_all("Add folders");
        sandbox.git(&["push", "-q"]);
        sandbox.remote(&["config", "uploadpack.allowFilter", "true"]);
        clone_again(&sandbox, &["--sparse", "--filter=blob:none"]);
        sandbox.git(&["sparse-checkout", "set", index, "app"]);
        sandbox.write(
            "ralph.toml",
            "[ci]\ncommands = ['cat docs/kept lib/kept lib/new']",
        );
        sandbox.agent("mkdir -p lib; echo 1 > app/main; echo 2 > lib/old; echo 3 > lib/new; claim");
        sandbox.run_loop(CI).ok();
        assert_eq!(
            sandbox.remote(&["diff", "--name-status", "main", BRANCH]),
            "M\tapp/main\nA\tlib/new\nM\tlib/old"
        );
        assert_eq!((sandbox.calls(), sandbox.has("docs")), (1, false));
        assert_eq!(sandbox.git(&["status", "--porcelain"]), "?? ralph.toml");
    }
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_committed_unless_it_is_the_users() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let sandbox = project();
        for name in ["local", "shared"] {
            sandbox.write(name, "0\n");
        }
        sandbox.commit_all("Add settings");
        sandbox.git(&["update-index", mark, "local", "shared"]);
        sandbox.write("local", "the user's\n");
        sandbox.agent(&format!(
            "git update-index {mark} tracked; echo 1 > tracked; echo 1 > shared; claim"
        ));
        sandbox
            .run_loop(CI)
            .ok()
            .says("now part of the work: shared");
        let pushed = |name| sandbox.remote(&["show", &format!("{BRANCH}:{name}")]);
        assert_eq!(["tracked", "shared", "local"].map(pushed), ["1", "1", "0"]);
    }
}

#[test]
fn files_and_folders_may_change_places() {
    let sandbox = project();
    for name in ["folder/file", "linked/file", "dropped", "again"] {
        sandbox.write(name, name);
    }
    sandbox.commit_all("Add files");
    sandbox.agent(
        "rm -r tracked folder linked; mkdir tracked; touch tracked/inside folder planned; git add -N planned
         git rm -q --cached dropped again; echo dropped > .gitignore; claim",
    );
    sandbox.run_loop(CI).ok();
    assert_eq!(
        sandbox.remote(&["ls-tree", "-r", "--name-only", BRANCH]),
        ".gitignore\nagain\nfolder\nplanned\ntracked/inside"
    );
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

/// A project with the submodule `lib`, by a relative address.
fn with_submodule() -> Sandbox {
    let sandbox = project();
    sandbox.git(&["config", "--global", "protocol.file.allow", "always"]);
    sandbox.git(&["clone", "-q", "--bare", "../remote", "../library"]);
    sandbox.git(&["submodule", "-q", "add", "../library", "lib"]);
    sandbox.commit_all("Add a library");
    sandbox.git(&["push", "-q"]);
    sandbox
}

#[test]
fn a_commit_inside_a_submodule_must_be_pushed() {
    let sandbox = with_submodule();
    sandbox.agent(
        "case $N in 1) echo 1 > lib/tracked; git -C lib commit -qam Change;; 2) git -C lib push -q;; esac; claim",
    );
    sandbox
        .run_loop(&["--ci-provider=local", "--check=grep 1 lib/tracked"])
        .ok();
    assert_has(
        &sandbox.prompt(2),
        "- lib: this submodule is at a commit that its remote lacks",
    );
    assert_eq!(
        sandbox.remote(&["rev-parse", &format!("{BRANCH}:lib")]),
        sandbox.git(&["-C", "../library", "rev-parse", "main"])
    );
}

#[test]
fn local_ci_clones_a_submodule_with_a_relative_address() {
    let sandbox = with_submodule();
    clone_again(&sandbox, &[]);
    sandbox.write("ralph.toml", "[ci]\ncommands = ['cat lib/tracked']");
    sandbox.agent("touch code; claim");
    sandbox.run_loop(CI).ok();
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_repository_of_dotfiles_gets_no_commit_for_a_folder_that_it_does_not_track() {
    let mut sandbox = project();
    std::fs::rename(sandbox.project.join(".git"), sandbox.home.join(".git")).unwrap();
    sandbox.write("../home/tracked", "0\n");
    sandbox.write("../home/app/file", "");
    sandbox.project = sandbox.home.join("app");
    sandbox.agent("touch code; claim");
    sandbox.run_loop(CI).exits(2).says("needs a git repository");
    sandbox.run_loop(&["--worktree"]).exits(2);
    assert_eq!(
        (sandbox.calls(), sandbox.git(&["branch"])),
        (0, "* main".into())
    );
    sandbox.run_loop(&["--check=test -e code"]).ok();
}

#[test]
fn git_init_in_a_loop_that_began_outside_git_does_no_harm() {
    let sandbox = Sandbox::new();
    std::fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
    sandbox.write("ralph.toml", "protect = ['ralph.toml']");
    sandbox.agent(
        "case $N in 1) git init -q; touch one; echo working;;
         2) git add -A; git commit -qm First; touch two; claim;; esac",
    );
    sandbox
        .run_loop(&["--check=test -e one", "--max-stall=1"])
        .ok();
    assert_eq!((sandbox.calls(), super::flags(&sandbox)), (2, "[]".into()));
}

#[test]
fn a_loop_without_commits_stores_no_large_file_and_still_sees_it_change() {
    let sandbox = project();
    sandbox.agent(
        "seq $N 400000 > tracked; seq $N 400001 > data; [ $N = 4 ] && claim || echo working",
    );
    sandbox
        .run_loop(&["--check=echo >> ../checked", "--max-stall=1"])
        .ok();
    assert_eq!(sandbox.read("../checked").lines().count(), 4);
    let sizes = sandbox.git(&[
        "cat-file",
        "--batch-all-objects",
        "--batch-check=%(objectsize)",
    ]);
    assert!(sizes.lines().all(|size| size.len() < 5), "{sizes}");
    assert_eq!(ever_pushed(&sandbox), "tracked");
}
