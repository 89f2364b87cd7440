//! Takes from an agent's reply everything that the loop acts on.

use std::collections::BTreeMap;

use super::facts::ReviewVerdict;
use super::promise;
use super::promise::{Extent, Reading};
use crate::store::model::{MAX_COMMENTS, NEEDS_HUMAN};
use crate::sys::{secrets, text};

/// The longest note, in characters.
const MAX_NOTE_LENGTH: usize = 600;
/// The longest answer to a comment, in characters.
const MAX_ANSWER_LENGTH: usize = 4000;

/// How much of the end of a reply the reviewer is shown, in characters.
const MAX_LAST_WORDS: usize = 3000;
/// The longest findings, in characters.
const MAX_FINDINGS: usize = 6000;

/// What an agent's reply holds for the loop.
pub struct Reply {
    pub promise: Reading,
    /// What the agent needs from a person.
    pub plea: Option<String>,
    /// What it wants the next iteration to know.
    pub note: Option<String>,
    /// The message for its commit. The first line is empty if the agent gave only a body.
    pub commit_message: Option<String>,
    /// Its answers to comments, by their number. One that needs no answer has empty text.
    pub(crate) answers: BTreeMap<usize, String>,
    /// Why existing tests had to change.
    pub(crate) test_change: Option<String>,
    /// The end of the reply.
    pub(crate) last_words: String,
}

impl Reply {
    /// Reads a reply to `task`, in which any of `promises` counts.
    pub fn read(raw: &str, extent: Extent, task: &str, promises: &[&str]) -> Self {
        let printable = text::printable(raw);
        let own = without_echo(&printable, task);
        let (answers, own) = take_answers(own);
        let (note, own) = take_element(&own, "note");
        let (test_change, own) = take_element(&own, "test-change");
        let (summary, own) = take_element(&own, "commit-summary");
        let (description, own) = take_element(&own, "commit-description");
        let needs_human = promise::read(&own, NEEDS_HUMAN, extent) == Reading::Stated;
        Self {
            promise: promise::read_any(&own, promises, extent),
            answers,
            plea: needs_human.then(|| reason_given(&own, note.as_deref())),
            commit_message: (summary.is_some() || description.is_some()).then(|| {
                let summary = summary.unwrap_or_default();
                let description = description.unwrap_or_default();
                format!(
                    "{}\n\n{}",
                    text::one_line(&summary, 100),
                    text::clip(&description, 4000)
                )
            }),
            // The manual's placeholder is no reason.
            test_change: test_change
                .filter(|reason| reason.trim() != "REASON")
                .map(|reason| promise::defuse(&text::one_line(&reason, MAX_NOTE_LENGTH))),
            last_words: text::tail(&secrets::redact(&printable), MAX_LAST_WORDS).to_owned(),
            note: note.map(|note| promise::defuse(&text::one_line(&note, MAX_NOTE_LENGTH))),
        }
    }
}

/// The verdict in a reviewer's reply. An acceptance must end the reply, and a rejection anywhere outweighs it.
pub(super) fn read_verdict(raw: &str, extent: Extent) -> Option<ReviewVerdict> {
    let reply = text::printable(raw);
    let states = |verdict, extent| {
        promise::read_tag(&reply, promise::VERDICT, verdict, extent) == Reading::Stated
    };
    if states("reject", extent) {
        let findings = secrets::redact(&reply).replace("<verdict>reject</verdict>", "");
        let findings = match findings.trim() {
            "" => "The reviewer gave no findings.",
            findings => findings,
        };
        return Some(ReviewVerdict::Reject {
            findings: promise::defuse(&text::clip(findings, MAX_FINDINGS)),
        });
    }
    states("accept", Extent::WholeTurn).then_some(ReviewVerdict::Accept)
}

/// What a reviewer that has accepted says that it tried.
pub(super) fn before_acceptance(raw: &str) -> String {
    let words = secrets::shown(raw).replace("<verdict>accept</verdict>", "");
    text::tail(&words, MAX_LAST_WORDS).to_owned()
}

/// The reply after its last echo of the task, if the task spells out the tag. An echo is not the agent's own word.
fn without_echo<'a>(reply: &'a str, task: &str) -> &'a str {
    let task = text::printable(task.trim());
    let is_more_than_a_tag = task.to_lowercase().contains("<promise") && !is_one_tag(&task);
    if is_more_than_a_tag {
        reply.rsplit(&*task).next().unwrap_or(reply)
    } else {
        reply
    }
}

fn is_one_tag(text: &str) -> bool {
    text.starts_with('<') && text.ends_with('>') && text.matches('<').count() == 2
}

/// Splits off the last `<name>…</name>` that does not stand in the middle of a sentence.
fn take_element(reply: &str, name: &str) -> (Option<String>, String) {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    let parts = reply
        .rsplit_once(&close)
        .and_then(|(head, after)| Some((head.rsplit_once(&open)?, after)));
    match parts {
        Some(((before, content), after))
            if !before
                .trim_end_matches([' ', '`'])
                .ends_with(is_mid_sentence) =>
        {
            let content = secrets::redact(content.trim()).into_owned();
            (
                Some(content).filter(|content| !content.is_empty()),
                format!("{before}\n{after}"),
            )
        }
        _ => (None, reply.to_owned()),
    }
}

/// Splits off `<answer-1>…</answer-1>` and its like.
fn take_answers(reply: &str) -> (BTreeMap<usize, String>, String) {
    let mut answers = BTreeMap::new();
    let mut rest = reply.to_owned();
    for number in 1..=MAX_COMMENTS {
        if !rest.contains("</answer-") {
            break;
        }
        let (answer, without) = take_element(&rest, &format!("answer-{number}"));
        rest = without;
        let Some(answer) = answer else { continue };
        let is_needless = answer.trim_end_matches('.').eq_ignore_ascii_case("none");
        let answer = if is_needless { "" } else { &answer };
        answers.insert(number, text::clip(answer, MAX_ANSWER_LENGTH).into_owned());
    }
    (answers, rest)
}

fn is_mid_sentence(c: char) -> bool {
    c.is_alphanumeric() || c == ','
}

/// The end of the reply, where an agent says what it lacks.
fn reason_given(reply: &str, note: Option<&str>) -> String {
    let said = reply.replace(&format!("<promise>{NEEDS_HUMAN}</promise>"), " ");
    let said = [said.trim(), note.unwrap_or_default(), "it gave no reason"]
        .into_iter()
        .find(|text| !text.is_empty());
    text::tail(&secrets::redact(said.unwrap_or_default()), 600).to_owned()
}
