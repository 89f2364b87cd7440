//! The answer of `ralph verify`.

use serde_json::{Value, json};

use super::{feedback, proof, terms};
use crate::store::model::{CommitId, Feedback, Loop, Outcome};
use crate::sys::text;

pub fn text(state: &Loop, base_name: &str, base: &CommitId) -> String {
    let base = format!("{base_name} ({})", text::short_sha(base));
    let mut lines = vec![match state.ending() {
        Some(ending) if ending.outcome == Outcome::Done => {
            format!("ralph: verified against {base}.")
        }
        Some(_) if state.refusal().is_some() => format!("ralph: refused, against {base}."),
        Some(ending) => format!(
            "ralph: not verified: {}.",
            ending.reason.trim_end_matches('.')
        ),
        None => "ralph: not verified.".into(),
    }];
    let rows: Vec<_> = proof::account(state)
        .into_iter()
        .map(|step| {
            [
                String::new(),
                step.title.into(),
                step.result.name().into(),
                step.detail,
            ]
        })
        .collect();
    lines.push(text::columns(&rows, 0..0));
    if state.work.baseline.tree.as_ref() == state.work.tree() {
        lines.push("No file differs from the base.".into());
    }
    lines.extend(proof::test_changes(state).map(|change| format!("Changed tests: {change}")));
    lines.extend(
        feedback::flags(state)
            .iter()
            .map(|flag| format!("Flag: {flag}")),
    );
    if state.spent.usage != Default::default() {
        lines.push(format!(
            "The review used {}.",
            terms::usage(&state.spent.usage)
        ));
    }
    if let Some(evidence) = state.refusal().and_then(feedback::evidence) {
        lines.push(format!("\n{evidence}"));
    }
    if let Some(Feedback::OriginalTests {
        is_forbidden: false,
        ..
    }) = state.refusal()
    {
        lines.push(
            "\nIf the tests had to change, say why in a commit's trailer: `Test-change: REASON`."
                .into(),
        );
    }
    text::printable(&lines.join("\n")).into_owned()
}

pub fn json(state: &Loop, base: &CommitId) -> Value {
    json!({
        "verified": state.is_done(),
        "reason": state.ending().filter(|_| !state.is_done()).map(|ending| &ending.reason),
        "base": base,
        "head": state.work.head(),
        "proof": proof::account(state),
        "test_changes": state.proof.all_test_changes().collect::<Vec<_>>(),
        "evidence": state.refusal().and_then(feedback::evidence),
        "flags": feedback::flags(state),
        "cost": state.spent.usage.cost,
    })
}
