//! Whatever is sent back to the agent has a bound, even with no cap on turns.

use super::{project, with_ci};
use crate::sandbox::assert_lacks;

#[test]
fn a_failing_check_on_files_that_do_not_change_ends_the_loop() {
    for reply in ["claim", "echo thinking"] {
        let sandbox = project();
        sandbox.agent(&format!("touch code; {reply}"));
        let ran = sandbox.run_loop(&["--check=false", "--unlimited"]);
        ran.exits(2).says("same failure came up 11 times");
        assert_eq!(sandbox.calls(), 11);
    }
}

#[test]
fn slow_progress_under_the_same_failure_goes_on() {
    let sandbox = project();
    sandbox.agent("touch part-$N; claim");
    sandbox.run_loop(&["--check=test -e part-14"]).ok();
}

#[test]
fn each_refusal_of_the_files_has_a_bound() {
    for (mess, reason) in [
        ("echo $N >> tasks.md", "protected files"),
        ("git init -q app; touch app/$N", "a repository of its own"),
    ] {
        let sandbox = project();
        sandbox.write("ralph.toml", "protect = ['tasks.md']");
        sandbox.agent(&format!("{mess}; claim"));
        sandbox.run_loop(&with_ci(&[])).exits(2).says(reason);
        assert_eq!(sandbox.calls(), 6);
    }
}

#[test]
fn a_task_that_is_set_aside_is_not_handed_out_again_when_the_list_is_gone() {
    let sandbox = project();
    sandbox.agent("rm -f tasks.md; claim");
    let ran = sandbox.run_loop(&["--tasks=tasks.md", "--max-attempts=2", "--unlimited"]);
    ran.exits(2).says("the task list is broken");
    assert_eq!(sandbox.calls(), 2);
}

#[test]
fn a_task_that_is_reworded_in_each_turn_is_set_aside() {
    let sandbox = project();
    sandbox.agent("echo \"- [ ] Alpha, take $N\" > list; echo '- [x] Beta' >> list; mv list tasks.md; echo more");
    sandbox.write("tasks.md", "- [ ] Alpha\n- [x] Beta\n");
    let ran = sandbox.run_loop(&["--tasks=tasks.md", "--max-attempts=3", "--max-iterations=9"]);
    assert_lacks(&ran.exits(2).stdout, "iteration 4");
}
