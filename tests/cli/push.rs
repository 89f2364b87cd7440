//! Smart Push and the CI Doctor, with a bare remote and the `local` provider.

use crate::sandbox::{Ran, Sandbox, assert_has, assert_lacks};

const BRANCH: &str = "ralph/fix-the-parser";
const CI: &[&str] = &["--ci-provider=local", "--check=test ! -e broken"];

fn project(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("ralph.toml", settings);
    sandbox.write("tracked", "0\n");
    sandbox.publish();
    sandbox
}

fn pushed(sandbox: &Sandbox) -> String {
    sandbox.remote(&[
        "log",
        "--reverse",
        "--format=%s",
        &format!("main..{BRANCH}"),
    ])
}

fn assert_nothing_pushed(sandbox: &Sandbox) {
    assert_eq!(
        sandbox.remote(&["branch", "--format=%(refname:short)"]),
        "main"
    );
}

#[test]
fn only_what_passed_is_committed_and_only_a_claim_is_pushed() {
    let sandbox = project("");
    let main = sandbox.git(&["rev-parse", "main"]);
    sandbox.agent(
        "git ls-remote origin | wc -l | tr -d ' ' >> ../refs; case $N in
         1) echo 1 > tracked; echo working;;
         2) touch broken; claim;;
         3) rm broken; echo 2 > own; git add own; git commit -qm 'My own'; echo working;;
         4) echo 3 > new; echo '<commit-summary>draft: Add $(new) [skip ci]</commit-summary>'
            echo '<commit-description>Why [CI SKIP]</commit-description>'; claim;;
         esac",
    );
    sandbox.run_loop(CI).ok().says("CI is green");
    assert_eq!(sandbox.read("../refs"), "2\n2\n2\n2\n");
    assert_eq!(
        pushed(&sandbox),
        "Work on: Fix the parser\nMy own\nAdd $(new)"
    );
    assert_eq!(sandbox.git(&["log", "-1", "--format=%b"]), "Why");
    assert_eq!(sandbox.git(&["log", "--format=%h", "--", "broken"]), "");
    assert_eq!(
        sandbox.remote(&["rev-parse", BRANCH]),
        sandbox.git(&["rev-parse", "HEAD"])
    );
    assert_eq!(
        [
            sandbox.git(&["rev-parse", "main"]),
            sandbox.remote(&["rev-parse", "main"])
        ],
        [main.clone(), main]
    );
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_claim_without_a_change_makes_no_empty_commit_and_a_second_loop_gets_its_own_branch() {
    let sandbox = project("");
    sandbox.agent("claim");
    sandbox.run_loop(CI).ok();
    assert_eq!(pushed(&sandbox), "");
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.run_loop(CI).ok();
    assert_has(
        &sandbox.git(&["branch", "--show-current"]),
        &format!("{BRANCH}-"),
    );
}

#[test]
fn a_feature_branch_is_kept_and_main_is_used_only_when_asked() {
    let sandbox = project("[git]\nstrategy = 'direct-to-main'");
    sandbox.agent("echo $N > tracked; claim");
    sandbox.run_loop(CI).ok();
    assert_eq!(sandbox.remote(&["show", "main:tracked"]), "1");
    sandbox.git(&["switch", "-qc", "stage", "--track", "origin/main"]);
    sandbox.run_loop(CI).ok();
    assert_eq!(
        [
            sandbox.remote(&["show", "main:tracked"]),
            sandbox.remote(&["show", "stage:tracked"])
        ],
        ["1", "2"]
    );
}

#[test]
fn uncommitted_changes_are_refused_unless_allowed() {
    let sandbox = project("");
    sandbox.agent("claim");
    sandbox.write("tracked", "mine\n");
    sandbox
        .run_loop(CI)
        .exits(2)
        .says("tracked")
        .says("--allow-dirty");
    assert_eq!(
        (sandbox.calls(), sandbox.git(&["branch", "--show-current"])),
        (0, "main".into())
    );
    sandbox.run_loop(&[CI, &["--allow-dirty"]].concat()).ok();
    assert_eq!(
        sandbox.remote(&["show", &format!("{BRANCH}:tracked")]),
        "mine"
    );
}

#[test]
fn untracked_files_stay_out_unless_the_agent_changes_them() {
    let sandbox = project(
        "[ci]\nprovider = 'local'\n[[check]]\nrun = 'echo fixed >> notes; echo made > generated'\nfix = true\n\
         [[check]]\nrun = 'echo $$ > coverage'",
    );
    for name in [".env", "notes", "draft", "odd [1]*"] {
        sandbox.write(name, "mine\n");
    }
    sandbox
        .agent("touch .env; echo more >> draft; git add -A; [ $N = 2 ] && claim || echo working");
    sandbox
        .run_loop(&[])
        .ok()
        .says("left out: .env, draft, notes, odd [1]*");
    assert_eq!(
        sandbox.remote(&["ls-tree", "--name-only", BRANCH]),
        "draft\ngenerated\nralph.toml\ntracked"
    );
    assert_eq!(sandbox.read(".env"), "mine\n");
}

#[test]
fn the_doctor_repairs_a_file_left_out_of_git() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("ONLY_HERE", "1");
    sandbox.write(".gitignore", "data\n");
    sandbox.publish();
    sandbox.agent("if is_doctor; then rm .gitignore; else touch data code; fi; claim");
    sandbox
        .run_loop(&[
            "--ci-provider=local",
            "--check",
            "echo \"env=$CI$ONLY_HERE\"; cat data",
        ])
        .ok();
    assert_eq!(
        pushed(&sandbox),
        "Fix the parser\nFix CI: echo \"env=$CI$ONLY_HERE\"; cat data"
    );
    assert_has(&sandbox.prompt(2), "env=true\n");
    assert_has(&sandbox.prompt(2), "No such file");
}

#[test]
fn a_fix_without_the_doctors_promise_needs_a_new_claim() {
    let sandbox = project("[ci]\ncommands = ['test -e fix']");
    sandbox.agent("if is_doctor; then touch fix; echo tried; else touch code; claim; fi");
    sandbox.run_loop(CI).ok();
    assert_eq!(sandbox.calls(), 3);
    assert_lacks(&sandbox.prompt(3), "CI Doctor");
}

#[test]
fn the_same_failure_three_times_running_blocks_the_loop() {
    for doctor in ["echo $N > attempt", "true"] {
        let sandbox = project(
            "[ci]\ncommands = ['echo \"12:0$(cat attempt):07 error: E42 in 0.$$s\" | tail -1; false']",
        );
        sandbox.agent(&format!(
            "if is_doctor; then {doctor}; else echo 0 > attempt; fi; claim"
        ));
        sandbox
            .run_loop(CI)
            .exits(2)
            .says("same failure came up 3 times");
        assert_eq!(sandbox.calls(), 3);
    }
}

#[test]
fn local_ci_can_run_before_the_push() {
    let sandbox = project("[ci]\ncommands = ['test -e fix']\nbefore_push = true");
    sandbox.agent(
        "if is_doctor; then git ls-remote origin > ../refs; touch fix; else touch code; fi; claim",
    );
    sandbox.run_loop(CI).ok();
    assert_lacks(&sandbox.read("../refs"), BRANCH);
    assert_eq!(pushed(&sandbox).lines().count(), 2);
}

#[test]
fn push_never_waits_for_the_users_own_push() {
    let sandbox = project("[git]\npush = 'never'\n[ci]\npoll = '100ms'");
    sandbox.agent("touch code; claim");
    let run = sandbox.start_loop(CI);
    sandbox.wait_for_phase("git push origin");
    assert_nothing_pushed(&sandbox);
    sandbox.git(&["push", "-q", "origin", BRANCH]);
    Ran::finish(run).ok();
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_branch_that_has_moved_is_merged_and_never_forced() {
    let sandbox = project("");
    sandbox.agent(&format!(
        "git push -q origin $(git commit-tree -p HEAD -m Theirs HEAD^{{tree}}):refs/heads/{BRANCH}; touch code; claim"
    ));
    sandbox.run_loop(CI).ok();
    let subject =
        |commit: &str| sandbox.remote(&["log", "-1", "--format=%s", &format!("{BRANCH}{commit}")]);
    assert_eq!([subject("^1"), subject("^2")], ["Fix the parser", "Theirs"]);
    assert_eq!(sandbox.calls(), 1);
}

#[test]
fn a_failing_git_hook_is_shown_to_the_agent_and_never_bypassed() {
    let sandbox = project("");
    sandbox.script(".git/hooks/pre-commit", "echo 'no tabs allowed'; exit 1");
    sandbox.agent("touch code; claim");
    sandbox.run_loop(CI).exits(2).says("git hook");
    assert_has(&sandbox.prompt(2), "no tabs allowed");
    sandbox.script(".git/hooks/pre-commit", "true");
    sandbox.script(
        ".git/hooks/pre-push",
        "echo 'password?'; read answer < /dev/tty",
    );
    sandbox
        .ralph(&["resume"])
        .exits(2)
        .says("the pre-push git hook refused the push");
    assert_nothing_pushed(&sandbox);
}

#[test]
fn a_remote_that_wants_a_password_is_refused_at_the_start() {
    let sandbox = project("");
    let server = std::sync::Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
    sandbox.git(&[
        "remote",
        "set-url",
        "origin",
        &format!("http://{}/app.git", server.server_addr()),
    ]);
    let serving = std::sync::Arc::clone(&server);
    std::thread::spawn(move || {
        for request in serving.incoming_requests() {
            let challenge: tiny_http::Header = "WWW-Authenticate: Basic".parse().unwrap();
            request
                .respond(tiny_http::Response::empty(401).with_header(challenge))
                .unwrap();
        }
    });
    sandbox.agent("claim");
    sandbox
        .run_loop(CI)
        .exits(2)
        .says("cannot reach origin")
        .says("terminal prompts disabled");
    server.unblock();
}

#[test]
fn what_a_hook_or_a_check_rewrites_is_checked_again() {
    let sandbox = project("");
    sandbox.script(
        ".git/hooks/pre-commit",
        "[ -e ../once ] || { touch ../once broken; git add broken; }",
    );
    sandbox.agent("touch code; claim");
    sandbox
        .run_loop(&[CI, &["--max-iterations=1"]].concat())
        .exits(1);
    assert_nothing_pushed(&sandbox);

    let sandbox = project("");
    sandbox.agent("touch code; claim");
    sandbox
        .run_loop(&["--ci-provider=local", "--check=echo more >> tracked"])
        .exits(2)
        .says("on every run");
    assert_nothing_pushed(&sandbox);
    sandbox
        .run_loop(&[
            "--ci-provider=local",
            "--check=echo locked > tracked",
            "--allow-dirty",
        ])
        .ok();
    assert_eq!(
        sandbox.remote(&["show", &format!("{BRANCH}:tracked")]),
        "locked"
    );
}

#[test]
fn a_detached_head_a_merge_or_another_branch_stops_the_loop_at_the_start_or_later() {
    let merge = "git merge -q --no-ff --no-commit $(git commit-tree -p HEAD -m Other HEAD^{tree})";
    for (mess, complaint) in [
        ("git switch -q --detach", "detached"),
        (merge, "merge is in progress"),
        ("git switch -q main", "is on main"),
    ] {
        let sandbox = project("");
        sandbox.agent(&format!("{mess}; touch code; claim"));
        sandbox.run_loop(CI).exits(2).says(complaint);
        assert_nothing_pushed(&sandbox);
        assert_eq!(
            sandbox.git(&["log", "--all", "--format=%h", "--", "code"]),
            ""
        );
        if complaint != "is on main" {
            sandbox.run_loop(CI).exits(2).says(complaint);
            assert_eq!(sandbox.calls(), 1);
        }
    }
}

#[test]
fn a_cancel_during_a_check_stands_and_a_second_committing_loop_is_refused() {
    let sandbox = project("");
    sandbox.agent("touch code; claim");
    let run = sandbox.start_loop(&[
        "--ci-provider=local",
        "--check=echo $$ > ../pid; touch ../ready; sleep 600",
    ]);
    sandbox.wait_for_file("../ready");
    sandbox
        .run_loop(CI)
        .exits(2)
        .says(sandbox.status()["id"].as_str().unwrap());
    sandbox.ralph(&["cancel"]).ok();
    Ran::finish(run).exits(130);
    sandbox.wait_for_exit("../pid");
    assert_nothing_pushed(&sandbox);
    assert_eq!(sandbox.status()["state"], "cancelled");
}

/// The engine's own property test plays thousands of sequences. This one adds real git and real cancels.
#[test]
fn in_random_runs_done_means_passed_and_green_and_a_cancel_stops_every_push() {
    let mut endings = std::collections::BTreeSet::new();
    for seed in 0..16 {
        let mut random = fastrand::Rng::with_seed(seed);
        let sandbox = project("[ci]\ncommands = ['maybe-cancel; test ! -e red']");
        let (root, ralph, moment) = (
            sandbox.root.display(),
            crate::sandbox::RALPH,
            random.u32(1..22),
        );
        sandbox.script(
            "../bin/maybe-cancel",
            &format!(
                "cd {root}/project; echo >> ../moments; [ $(wc -l < ../moments) -eq {moment} ] || exit 0
             git ls-remote origin > ../at-cancel; RALPH_HOME={root}/state {ralph} cancel > /dev/null"
            ),
        );
        let mut choose = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let turns: String = (1..=4)
            .map(|call| {
                let (gate, ci) = (
                    choose(&["touch broken", "rm -f broken", "rm -f broken"]),
                    choose(&["touch red", "rm -f red"]),
                );
                format!(
                    "{call}) {gate}; {ci}; {}; {};;\n",
                    choose(&["echo $N > code", "true"]),
                    choose(&["claim", "claim", "echo more"])
                )
            })
            .collect();
        sandbox.agent(&format!("maybe-cancel; case $N in {turns} esac"));
        sandbox.run_loop(&[
            "--ci-provider=local",
            "--check=maybe-cancel; test ! -e broken",
            "--max-iterations=4",
        ]);

        let state = sandbox.status()["state"].as_str().unwrap().to_owned();
        assert!(sandbox.calls() <= 4, "seed {seed}");
        assert_eq!(
            sandbox.remote(&["log", "--all", "--format=%h", "--", "broken"]),
            "",
            "seed {seed}"
        );
        assert_eq!(
            sandbox.has("../at-cancel"),
            state == "cancelled",
            "seed {seed}"
        );
        if state == "cancelled" {
            assert_eq!(
                sandbox.git(&["ls-remote", "origin"]),
                sandbox.read("../at-cancel").trim_end(),
                "seed {seed}"
            );
        } else if state == "done" {
            assert_eq!(
                sandbox.remote(&["rev-parse", BRANCH]),
                sandbox.git(&["rev-parse", "HEAD"]),
                "seed {seed}"
            );
            assert!(
                !sandbox.has("red")
                    && !sandbox.has("broken")
                    && sandbox.git(&["status", "-s"]).is_empty(),
                "seed {seed}"
            );
        }
        endings.insert(state);
    }
    assert!(
        ["cancelled", "done", "limit"]
            .iter()
            .all(|state| endings.contains(*state)),
        "{endings:?}"
    );
}

#[test]
fn what_git_ignored_at_the_start_is_committed_only_when_the_agent_names_it() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", ".env\nbuild/\n*.csv\n");
    sandbox.publish();
    for name in [".env", "build/old", "forced.csv", "named.csv", "other.csv"] {
        sandbox.write(name, "mine");
    }
    sandbox.agent(
        "printf 'forced.csv\\n!named.csv\\n' > .gitignore; touch build/new; git add -A; git add -f forced.csv; claim",
    );
    sandbox
        .run_loop(CI)
        .ok()
        .says("left out: .env, build/old, other.csv");
    assert_eq!(
        sandbox.remote(&["ls-tree", "-r", "--name-only", BRANCH]),
        ".gitignore\nbuild/new\nforced.csv\nnamed.csv"
    );
}

#[test]
fn work_in_a_repository_inside_this_one_is_not_done() {
    for more in [
        "true",
        "git -C app add .; git -C app commit -qm App; git add app",
    ] {
        let sandbox = project("");
        sandbox.git(&["init", "-q", "vendored"]);
        sandbox.agent(&format!(
            "case $N in 1) git init -q app; touch app/main.c; {more};;
             2) git rm -qf --cached app; rm -rf app/.git;; esac; claim"
        ));
        sandbox.run_loop(CI).ok();
        assert_has(&sandbox.prompt(2), "the work in app/: that");
        assert_has(
            &sandbox.remote(&["ls-tree", "-r", "--name-only", BRANCH]),
            "app/main.c",
        );
    }
}

#[test]
fn git_hooks_get_no_ci_token() {
    let mut sandbox = project("");
    sandbox.set_env("GITHUB_TOKEN", "hunter2-hunter2-0123456789");
    for hook in ["pre-commit", "pre-push"] {
        sandbox.script(
            &format!(".git/hooks/{hook}"),
            "echo \"[$GITHUB_TOKEN]\" >> ../seen",
        );
    }
    sandbox.agent("touch code; claim");
    sandbox.run_loop(CI).ok();
    assert_eq!(sandbox.read("../seen"), "[]\n[]\n");
}

#[test]
fn a_resume_reads_ci_again_before_it_calls_the_doctor() {
    let sandbox = project("[ci]\ncommands = ['test -e $HOME/mended']");
    sandbox.agent("touch code; claim");
    sandbox.run_loop(CI).exits(2).says("same failure");
    sandbox.write("../home/mended", "");
    sandbox.ralph(&["resume"]).ok();
    assert_eq!(sandbox.calls(), 3);
}

#[test]
fn an_env_file_that_the_agent_writes_stays_out() {
    let sandbox = project("");
    sandbox.agent("echo KEY=1 > .env; echo KEY= > .env.example; claim");
    sandbox.run_loop(CI).ok().says("left out: .env");
    assert_eq!(
        sandbox.remote(&["ls-tree", "--name-only", BRANCH]),
        ".env.example\nralph.toml\ntracked"
    );
}

#[test]
fn the_doctor_may_stop_ignoring_a_file_that_was_there_before_but_not_a_secret() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "*.dat\n*.pem\n");
    sandbox.write("tasks.md", "- [ ] one\n- [ ] two\n");
    sandbox.publish();
    sandbox.write("table.dat", "1 2 3");
    sandbox.write("server.pem", "key");
    sandbox.agent("if is_doctor; then rm .gitignore; else touch code-$N; fi; claim");
    sandbox
        .run_loop(&[
            "--ci-provider=local",
            "--check=cat table.dat",
            "--tasks=tasks.md",
        ])
        .ok();
    assert_eq!(
        sandbox.remote(&["ls-tree", "--name-only", BRANCH]),
        "code-1\ncode-3\ntable.dat\ntasks.md"
    );
    assert_eq!(sandbox.status()["flags"], serde_json::json!([]));
}

#[test]
fn no_git_command_and_no_hook_s_words_get_a_hook_the_token() {
    let mut sandbox = project("");
    sandbox.set_env("GITHUB_TOKEN", "hunter2-hunter2-0123456789");
    let note = format!(
        "echo \"[$GITHUB_TOKEN]\" >> {}",
        sandbox.root.join("seen").display()
    );
    for hook in [
        "post-index-change",
        "post-checkout",
        "reference-transaction",
    ] {
        sandbox.script(&format!(".git/hooks/{hook}"), &note);
    }
    sandbox.script(
        ".git/hooks/pre-push",
        &format!("{note}; echo 'test_login: Authentication failed'; false"),
    );
    sandbox.agent("touch code; claim");
    sandbox
        .run_loop(CI)
        .exits(2)
        .says("the pre-push git hook refused the push");
    assert_lacks(&sandbox.read("../seen"), "hunter2");
}

#[test]
fn a_token_typed_into_a_command_reaches_it_and_is_not_stored() {
    let (mut sandbox, token) = (project(""), "hunter2-hunter2-0123456789");
    sandbox.set_env("GITHUB_TOKEN", token);
    let [setup, on_event] = ["setup", "on-event"]
        .map(|flag| format!("--{flag}=echo {token} >> {}/{flag}", sandbox.root.display()));
    sandbox
        .ralph(&[
            "run",
            "Fix it",
            "--agent-cmd=echo '<promise>DONE</promise>'",
            "--worktree",
            &setup,
            &on_event,
        ])
        .ok();
    assert_has(&sandbox.read("../setup"), token);
    crate::sandbox::wait_until("the notice is given", || {
        sandbox.has("../on-event") && sandbox.read("../on-event").contains(token)
    });
    Ran::of(
        sandbox
            .command("grep")
            .args(["-r", token])
            .arg(sandbox.state()),
        "",
    )
    .exits(1);
}

#[test]
fn a_tag_named_like_the_branch_does_not_disturb_the_wait_for_a_push() {
    let sandbox = project("[git]\npush = 'never'");
    sandbox.git(&["tag", BRANCH]);
    sandbox.agent("touch code; claim");
    let run = sandbox.start_loop(CI);
    sandbox.wait_for_phase("git push");
    sandbox.ralph(&["cancel"]).ok();
    assert_eq!(
        Ran::finish(run).stdout.matches("waiting for you").count(),
        1
    );
}

#[test]
fn the_agent_of_a_killed_loop_is_ended_before_another_loop_starts() {
    for options in [CI, &[]] {
        let sandbox = project("");
        sandbox.agent("[ $N = 1 ] && { echo $$ > ../pid; touch ../ready; exec sleep 600; }; touch code; claim");
        let mut run = sandbox.start_loop(options);
        sandbox.wait_for_file("../ready");
        run.kill().unwrap();
        run.wait().unwrap();
        sandbox.run_loop(options).ok();
        sandbox.wait_for_exit("../pid");
    }
}

#[test]
fn a_filter_that_must_sign_in_can_fill_a_new_checkout() {
    let mut sandbox = project("");
    sandbox.write(".gitattributes", "tracked filter=large");
    sandbox.commit_all("Store it elsewhere");
    sandbox.set_env("GH_TOKEN", "hunter2-hunter2-0123456789");
    for (key, value) in [
        ("smudge", "test -n \"$GH_TOKEN\" && cat"),
        ("clean", "cat"),
        ("required", "true"),
    ] {
        sandbox.git(&["config", "--global", &format!("filter.large.{key}"), value]);
    }
    let agent = "--agent-cmd=touch code; echo '<promise>DONE</promise>'";
    sandbox
        .ralph(&[&["run", "Fix it", agent, "--worktree"], CI].concat())
        .ok();
}

#[test]
fn a_file_that_git_ignored_stays_out_when_it_comes_back_from_a_stash() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "local.cfg\n");
    sandbox.publish();
    sandbox.write("local.cfg", "mine");
    sandbox.agent("rm .gitignore; git add -A; git stash -q; git stash pop -q; touch work; claim");
    sandbox.run_loop(CI).ok().says("left out: local.cfg");
    assert_eq!(
        sandbox.remote(&["ls-tree", "-r", "--name-only", BRANCH]),
        "work"
    );
}
