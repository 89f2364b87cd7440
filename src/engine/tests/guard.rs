//! What follows from the guard's findings.

use super::story::{CLAIM, Story, snapshot};
use crate::engine::Fact;
use crate::engine::rules::Step;
use crate::store::model::{Feedback, Finding, Hazard, Role};

#[test]
fn a_commit_with_a_finding_is_sent_back_and_not_pushed() {
    let mut story = Story::new(|settings| settings.ci.enabled = true);
    let findings = vec![Finding {
        path: "key".into(),
        hazard: Hazard::Secret,
        line: None,
        commit: Some("a".into()),
    }];
    let mut committed = snapshot("a", "a");
    committed.git.as_mut().unwrap().findings = findings.clone();
    story
        .turn(CLAIM)
        .files("a")
        .tell(Fact::Committed(committed));
    assert_eq!(story.next(), Step::Turn(Role::Builder));
    let back_to = Some("start".into());
    assert_eq!(
        story.state.refusal(),
        Some(&Feedback::Guard { findings, back_to })
    );
}
