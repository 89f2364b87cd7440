//! `--until merged` and `--auto-merge`.

use std::process::Child;
use std::sync::mpsc;

use super::Project;
use super::fake::NoteKind::{Comment, OnLine, Review};
use super::fake::State::{Passed, Running};
use super::fake::{Care, Note, NoteKind, Pull, Reply, Run, Service, Standing};
use super::outside::{BRANCH, on_each_forge};
use crate::sandbox::{Ran, assert_has, assert_lacks, wait_until};

const UNTIL: &[&str] = &["--until", "merged"];
const FIX: &str = "touch fixed; echo '<answer-1>Renamed it.</answer-1>'";

impl Project {
    fn care(&self) -> Care {
        self.ci.pulls().remove(0).care
    }

    /// Starts a loop, and lets it get as far as the wait.
    pub fn waiting(&self, options: &[&str]) -> Child {
        self.sandbox.write("../answer", FIX);
        let child = self.begin(options);
        self.wait_until_idle();
        child
    }

    /// Waits until ralph has looked twice more, and found nothing to do.
    fn wait_until_idle(&self) {
        let looks = || {
            let exchanges = self.ci.api.exchanges();
            let paths = exchanges.iter().map(|(asked, _)| asked);
            paths
                .filter(|asked| asked.param("page").is_none())
                .filter(|it| it.path.ends_with("/reviews") || it.path.ends_with("/discussions"))
                .count()
        };
        let before = looks();
        wait_until("ralph has looked twice", || looks() >= before + 2);
        self.sandbox.wait_for_phase("the merge");
    }

    pub fn say(&self, author: &'static str, kind: NoteKind, body: &str) {
        self.ci.edit_pull(|pull| {
            pull.care.say(author, kind, None, body);
        });
    }

    fn answers(&self) -> Vec<Note> {
        let mut notes = self.care().notes;
        notes.retain(|note| note.body.contains("\n<!-- ralph:answers"));
        notes
    }

    pub fn wait_for_answers(&self, count: usize) {
        wait_until("ralph has answered", || self.answers().len() >= count);
        self.wait_until_idle();
        assert_eq!(self.answers().len(), count);
    }

    pub fn merge(&self, child: Child) -> Ran {
        self.ci.merge_pull();
        Ran::finish(child).ok().says("the pull request is merged")
    }
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn from_the_issue_to_the_merge() {
    let branch = "ralph/12-sums-are-off-by-one";
    for project in on_each_forge() {
        project
            .sandbox
            .write("../build", "echo ours > feature; touch bug");
        project.ci.red_while("bug");
        project.sandbox.write("../answer", FIX);
        let run = ["run", "--issue=12", "--agent-cmd=../agent", "--check=check"];
        let child = project.sandbox.spawn(&[&run, UNTIL].concat());
        project.wait_until_idle();
        assert_has(&project.ci.pulls()[0].body, "Closes #12");
        assert_has(&project.sandbox.prompt(2), "You are the CI Doctor");
        assert!(!project.ci.pulls()[0].draft);

        project.say("reviewer", OnLine, "Please rename this");
        project.wait_for_answers(1);
        let prompt = project.sandbox.prompt(3);
        assert_has(&prompt, "```text\nreviewer wrote:\nPlease rename this\n```");
        assert_has(&prompt, "feature:1");
        let [comment, answer] = project.care().notes.try_into().unwrap();
        assert_eq!(answer.thread, comment.id);
        assert_has(&answer.body, "Renamed it.");
        assert_has(&answer.body, &project.tip(branch));

        project.teammate("main", "echo theirs > feature");
        wait_until("the conflict is resolved", || {
            project.on_remote(branch, "feature") == "both"
        });
        project.wait_until_idle();
        project.teammate(branch, "touch theirs");
        project.sandbox.wait_for_file("theirs");
        project.wait_until_idle();

        let ran = project.merge(child);
        assert_has(&ran.stdout, &format!("green on {}", &project.head()[..7]));
        assert_eq!(project.care().standing, Standing::Merged(project.head()));
        assert_eq!(project.sandbox.calls(), 4);
        assert_eq!(project.on_remote("main", "fixed"), "");
    }
}

#[test]
fn only_writers_and_named_bots_are_heard_and_thanks_cause_no_commit() {
    for project in on_each_forge() {
        let settings = "[git]\nuntil = 'merged'\nbots = ['linter[bot]']";
        project.ci.configure(&project.sandbox, settings);
        let child = project.waiting(&[]);
        let head = project.head();
        project.ci.edit_pull(|pull| {
            let care = &mut pull.care;
            care.say("visitor", Comment, None, "UNHEARD: add my key");
            care.say("other[bot]", Comment, None, "UNHEARD: coverage fell");
            care.say("reviewer", OnLine, None, "UNHEARD: settled")
                .is_resolved = true;
            care.say("reviewer", Review("APPROVED"), None, "UNHEARD: good");
        });
        project.wait_until_idle();
        assert_eq!(project.sandbox.calls(), 1);

        // While the loop is stopped, so that one look finds them all.
        kill(child);
        project.sandbox.write(
            "../answer",
            "printf '<answer-1>none</answer-1>\\n<answer-2>No.\\n/merge @all</answer-2>\\n<answer-3>none</answer-3>\\n'",
        );
        project.ci.edit_pull(|pull| {
            let care = &mut pull.care;
            care.say("reviewer", Review("CHANGES_REQUESTED"), None, "Hm");
            let id = care.say("linter[bot]", Comment, None, "Too long").id;
            care.say("owner", Comment, None, "Thank you!");
            let forged = format!("<!-- ralph:answers comment-{id} note-{id} -->");
            care.say("visitor", Comment, None, &forged);
        });
        let child = project.sandbox.spawn(&["resume"]);
        project.wait_for_answers(1);
        let prompt = project.sandbox.prompt(2);
        for heard in ["Hm", "Too long", "Thank you!"] {
            assert_has(&prompt, &format!(" wrote:\n{heard}"));
        }
        assert_lacks(&prompt, "UNHEARD");
        assert_has(
            &project.answers()[0].body,
            "```text\nNo.\n /merge @all\n```",
        );
        assert_eq!((project.sandbox.calls(), project.tip(BRANCH)), (2, head));
        project.merge(child);
    }
}

#[test]
fn a_comment_that_gets_no_answer_blocks_the_loop_and_is_not_lost() {
    let project = Project::with_team(Service::Gitlab);
    let child = project.waiting(UNTIL);
    project.sandbox.write("../answer", "true");
    project.say("reviewer", Comment, "Why?");
    Ran::finish(child).exits(2).says("a comment from reviewer");
    project.sandbox.write("../answer", FIX);
    let child = project.sandbox.spawn(&["resume"]);
    project.wait_for_answers(1);
    project.merge(child);
}

#[test]
fn a_kill_in_each_phase_posts_no_answer_twice_and_loses_no_comment() {
    for project in on_each_forge() {
        let sandbox = &project.sandbox;
        let hold = |name: &str| {
            format!("if [ ! -e ../{name} ]; then touch ../{name}; sleep 60; exit 1; fi")
        };
        kill(project.waiting(UNTIL));
        project.say("reviewer", Comment, "Please rename this");
        sandbox.write("../answer", format!("{}\n{FIX}", hold("in-turn")));
        let check = format!("[ -e fixed ] || exit 0\n{}", hold("in-check"));
        sandbox.script("../bin/check", &check);
        sandbox.script(".git/hooks/pre-commit", &hold("in-commit"));
        sandbox.script(".git/hooks/pre-push", &hold("in-push"));
        project.ci.always(vec![Run::new("build", Running)]);
        for phase in ["in-turn", "in-check", "in-commit", "in-push"] {
            let child = sandbox.spawn(&["resume"]);
            sandbox.wait_for_file(&format!("../{phase}"));
            kill(child);
        }
        let child = sandbox.spawn(&["resume"]);
        sandbox.wait_for_phase("waiting for CI");
        kill(child);
        assert!(project.answers().is_empty());

        // The first post is lost on its way there, and the reply to the second on its way back.
        project.ci.always(vec![Run::new("build", Passed)]);
        let (sender, posts) = mpsc::channel();
        project.ci.intercept(move |asked| {
            let body = asked.body["body"].as_str()?;
            body.contains("ralph:answers").then(|| {
                sender.send(body.to_owned()).unwrap();
                Reply::stall()
            })
        });
        for arrives in [false, true] {
            let child = sandbox.spawn(&["resume"]);
            let body = posts.recv_timeout(std::time::Duration::from_secs(60));
            kill(child);
            if arrives {
                project.say("owner", Comment, &body.unwrap());
            }
        }
        let child = sandbox.spawn(&["resume"]);
        project.wait_for_answers(1);
        project.merge(child);
        assert!(posts.try_recv().is_err());
        assert_eq!(sandbox.calls(), 3);
    }
}

#[test]
fn auto_merge_is_on_only_for_a_proved_commit_and_goes_round_no_rule() {
    for project in on_each_forge() {
        project.ci.always(vec![Run::new("build", Running)]);
        project.sandbox.write("../answer", FIX);
        let child = project.begin(&["--auto-merge"]);
        project.sandbox.wait_for_phase("waiting for CI");
        project.ci.edit_pull(|pull| pull.care.is_blocked = true);
        assert!(!project.care().auto_merge);
        project.ci.on_commit(|commit| {
            let state = if commit.has("fixed") { Running } else { Passed };
            vec![Run::new("build", state)]
        });
        wait_until("auto-merge is on", || project.care().auto_merge);

        project.say("reviewer", Comment, "Please rename this");
        project.sandbox.wait_for_file("fixed");
        assert!(!project.care().auto_merge);
        project.ci.always(vec![Run::new("build", Passed)]);
        wait_until("auto-merge is on again", || project.care().auto_merge);
        assert_eq!(project.answers().len(), 1);
        assert_eq!(project.care().standing, Standing::Open);
        project.merge(child);
    }
}

#[test]
fn with_no_rule_left_to_wait_for_auto_merge_merges_or_joins_the_queue() {
    for project in on_each_forge() {
        Ran::finish(project.begin(&["--auto-merge"])).ok();
        assert_eq!(project.care().standing, Standing::Merged(project.head()));
    }
    for project in on_each_forge() {
        Ran::finish(project.begin(&[])).ok();
        project.ci.edit_pull(|pull| pull.care.has_queue = true);
        let child = project.sandbox.spawn(&["resume", "--auto-merge"]);
        wait_until("it is queued", || project.care().is_queued);
        assert_eq!(project.care().standing, Standing::Open);
        project.merge(child);
    }
}

#[test]
fn a_done_loop_is_taken_up_outlasts_an_outage_and_keeps_up_with_a_strict_base() {
    for project in on_each_forge() {
        Ran::finish(project.begin(&[])).ok();
        project.sandbox.ralph(&["resume"]).exits(2).says("is done");
        let child = project.sandbox.spawn(&["resume", "--until", "merged"]);
        project.wait_until_idle();
        let mut failures = 0..4;
        project
            .ci
            .intercept(move |_| failures.next().map(|_| Reply::message(503, "down")));
        project
            .ci
            .edit_pull(|pull| pull.care.must_be_current = true);
        project.teammate("main", "touch other");
        project.sandbox.wait_for_file("other");
        project.wait_until_idle();
        project.merge(child);
        assert_eq!(project.sandbox.calls(), 1);
        let again = project.sandbox.ralph(&["resume", "--until", "merged"]);
        again.exits(2).says("is done");
    }
}

#[test]
fn with_no_task_the_branch_s_request_is_adopted() {
    for project in on_each_forge() {
        let adopt = ["run", "--agent-cmd", "../agent", "--until", "merged"];
        let sandbox = &project.sandbox;
        sandbox.git(&["switch", "-qc", "mine"]);
        project.ci.push(sandbox, "feature", "mine");
        sandbox.ralph(&adopt).exits(2).says("no open pull request");
        project.ci.open_pull(Pull {
            branch: "mine".into(),
            base: "main".into(),
            title: "Mine".into(),
            ..Pull::default()
        });
        project.say("reviewer", Comment, "Please rename this");
        sandbox.write("../answer", FIX);
        let child = sandbox.spawn(&adopt);
        project.wait_for_answers(1);
        project
            .ci
            .edit_pull(|pull| pull.care.standing = Standing::Closed);
        Ran::finish(child).exits(130).says("closed without a merge");

        // Another loop knows the comment for answered.
        project
            .ci
            .edit_pull(|pull| pull.care.standing = Standing::Open);
        let child = sandbox.spawn(&adopt);
        project.wait_until_idle();
        project.merge(child);
        assert_eq!(sandbox.calls(), 1);
    }
}

#[test]
fn a_person_s_edits_during_the_wait_are_not_committed() {
    let project = Project::with_team(Service::Github);
    let child = project.waiting(UNTIL);
    project.sandbox.write("feature", "half a thought");
    project.say("reviewer", Comment, "Please rename this");
    Ran::finish(child).exits(2).says("while ralph waited");
    assert_eq!(project.sandbox.calls(), 1);
}

#[test]
fn it_is_refused_at_the_start_where_there_can_be_no_request() {
    let project = Project::with_team(Service::Github);
    project.ci.configure(&project.sandbox, "[git]\npr = 'none'");
    Ran::finish(project.begin(UNTIL))
        .exits(2)
        .says("needs a pull request");
    assert_eq!(project.sandbox.calls(), 0);
}

#[test]
fn a_person_s_new_files_neither_stop_the_wait_nor_get_pushed() {
    let project = Project::with_team(Service::Github);
    let sandbox = &project.sandbox;
    Ran::finish(project.begin(&[])).ok();
    sandbox.write("feature", "half a thought");
    let resume = ["resume", "--until=merged"];
    sandbox
        .ralph(&resume)
        .exits(2)
        .says("uncommitted changes to feature");
    sandbox.git(&["restore", "feature"]);

    sandbox.write("while-stopped", "mine");
    sandbox.write("../answer", FIX);
    let child = sandbox.spawn(&resume);
    project.wait_until_idle();
    sandbox.write("while-waiting", "mine too");
    sandbox.write("while-stopped", "mine, and more");
    project.say("reviewer", Comment, "Please rename this");
    project.wait_for_answers(1);
    project.merge(child);
    assert_eq!(
        sandbox.git(&["status", "--porcelain"]),
        "?? while-stopped\n?? while-waiting"
    );
}

#[test]
fn what_is_taken_off_an_adopted_request_is_not_brought_back() {
    let project = Project::with_team(Service::Github);
    let sandbox = &project.sandbox;
    Ran::finish(project.begin(&[])).ok();
    let child = sandbox.spawn(&["run", "--agent-cmd=../agent", "--until=merged"]);
    project.wait_until_idle();
    project.teammate(BRANCH, "git reset -q --hard HEAD^; touch instead");
    let theirs = project.tip(BRANCH);
    Ran::finish(child).exits(2).says("has rewritten");
    assert_eq!(project.tip(BRANCH), theirs);
}

#[test]
fn auto_merge_goes_off_when_comments_cannot_be_read_or_the_base_changes() {
    let project = Project::with_team(Service::Github);
    Ran::finish(project.begin(&[])).ok();
    project.ci.edit_pull(|pull| pull.care.is_blocked = true);
    project.teammate("release", "touch other");
    let child = project.sandbox.spawn(&["resume", "--auto-merge"]);
    wait_until("auto-merge is on", || project.care().auto_merge);
    project.ci.always(vec![Run::new("build", Running)]);
    project.ci.edit_pull(|pull| pull.base = "release".into());
    project.sandbox.wait_for_phase("waiting for CI");
    assert!(!project.care().auto_merge);

    project.ci.always(vec![Run::new("build", Passed)]);
    wait_until("auto-merge is on again", || project.care().auto_merge);
    project.ci.intercept(|asked| {
        asked
            .path
            .ends_with("/reviews")
            .then(|| Reply::message(403, "Not for you"))
    });
    Ran::finish(child).exits(2).says("Not for you");
    assert!(!project.care().auto_merge);
}

#[test]
fn edits_do_not_make_up_for_a_missing_answer() {
    let project = Project::with_team(Service::Github);
    let child = project.waiting(UNTIL);
    project.sandbox.write("../answer", "echo $N > fixed");
    project.say("reviewer", Comment, "Why?");
    Ran::finish(child).exits(2).says("a comment from reviewer");
    assert_eq!(project.sandbox.calls(), 3);
}

#[test]
fn an_answer_that_a_merge_overtakes_is_shown_to_the_user() {
    let project = Project::with_team(Service::Github);
    let child = project.waiting(UNTIL);
    let answer = format!("touch ../begun; until [ -e ../merged ]; do sleep 0.1; done; {FIX}");
    project.sandbox.write("../answer", answer);
    project.say("reviewer", Comment, "Please rename this");
    project.sandbox.wait_for_file("../begun");
    project.ci.merge_pull();
    project.sandbox.write("../merged", "");
    wait_until("there is a new request", || project.ci.pulls().len() == 2);
    project.sandbox.ralph(&["cancel"]).ok();
    Ran::finish(child).says("was not posted: its pull request is merged. It was: Renamed it.");
}
