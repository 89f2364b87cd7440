//! The words that lists use for how far a task has got.

use super::task::Task;
use super::tree::normalise;

/// What a status means for a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Open,
    Started,
    Done,
    /// Not wanted, for now or for good. The list is finished without it.
    Dropped,
    /// Wanted, but it waits for a person.
    Waiting,
}

const WORDS: [(Status, &str); 5] = [
    (
        Status::Open,
        "pending todo open new ready notstarted unstarted planned backlog queued incomplete notdone \
         notimplemented failing failed fail false",
    ),
    (
        Status::Started,
        "inprogress started doing active wip running ongoing partial",
    ),
    (
        Status::Done,
        "done completed complete finished closed resolved passing passed pass verified implemented \
         shipped merged true",
    ),
    (
        Status::Dropped,
        "cancelled canceled deferred postponed skipped skip dropped abandoned rejected obsolete \
         superseded deprecated duplicate wontfix wontdo archived removed",
    ),
    (
        Status::Waiting,
        "blocked waiting onhold paused review inreview needsreview draft",
    ),
];

impl Status {
    /// The meaning of a word, in any letter case and with any punctuation.
    pub fn of(word: &str) -> Option<Self> {
        let word = normalise(word);
        let has_word = |words: &str| words.split(' ').any(|known| known == word);
        let found = WORDS.into_iter().find(|(_, words)| has_word(words));
        found.map(|(status, _)| status)
    }

    /// Gives a task this status, which its file spells as `word`.
    pub fn apply(self, word: &str, task: &mut Task) {
        task.done = self == Self::Done;
        task.optional |= self == Self::Dropped;
        if matches!(self, Self::Dropped | Self::Waiting) {
            task.hold = Some(word.into());
        }
    }
}

/// `word` in the letter case of `model`.
pub fn cased_like(model: &str, word: &str) -> String {
    if !model.starts_with(char::is_uppercase) {
        word.into()
    } else if model.len() > 1 && !model.contains(char::is_lowercase) {
        word.to_uppercase()
    } else {
        word[..1].to_uppercase() + &word[1..]
    }
}
