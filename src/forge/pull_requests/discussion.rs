//! Sorts what is said on a pull request: whom ralph listens to, what is new, and what it has answered already.
//!
//! Ralph often posts under its user's own name, so it knows its answers by a hidden mark, which names what they answer.

use std::collections::{BTreeSet, HashMap};

use super::body::defuse;
use crate::forge::error::clean_line;
use crate::forge::http::ApiError;
use crate::store::model::{Comment, MAX_COMMENTS};
use crate::sys::{secrets, text};

const MARK: &str = "<!-- ralph:answers ";
/// The limit on one remark, in characters.
const MAX_REMARK: usize = 20_000;
/// The limit on the earlier part of a thread, in bytes.
const MAX_EARLIER: usize = 8000;

/// One thing that someone has written on a request.
#[derive(Clone, Debug, Default)]
pub struct Remark {
    /// It has no space, and is unique within the request.
    pub id: String,
    pub thread: Option<String>,
    pub author: Author,
    pub body: String,
    pub url: Option<String>,
    /// The file and line that it is about.
    pub place: Option<String>,
    pub is_resolved: bool,
}

/// An account on a forge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Author {
    pub id: u64,
    pub name: String,
}

/// What an account is to a project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    /// A person with write access.
    Writer,
    Bot,
    Outsider,
}

/// A translator for what is said on one forge's requests.
pub trait DiscussionAdapter {
    /// All that people have written and that may ask for something. Within a thread, the oldest is first.
    fn remarks(&mut self, number: u64) -> Result<Vec<Remark>, ApiError>;
    fn rank(&mut self, author: &Author) -> Result<Rank, ApiError>;
    /// Proves that the token may ask for ranks, on a forge where seeing the project is not enough.
    fn check_ranks(&mut self) -> Result<(), ApiError> {
        Ok(())
    }
    /// Writes in a thread, or else in the request's conversation.
    fn post(&mut self, number: u64, thread: Option<&str>, body: &str) -> Result<(), ApiError>;
}

/// A request's remarks, and the rank of each one's author.
#[derive(Default)]
pub struct Discussion {
    remarks: Vec<Remark>,
    ranks: HashMap<Author, Rank>,
}

impl Remark {
    /// The ids that it answers, if it is ralph's. A quotation of an answer has no mark at the start of a line.
    fn answers(&self) -> Option<impl Iterator<Item = &str>> {
        let ids = self.body.lines().find_map(|line| line.strip_prefix(MARK))?;
        Some(ids.split_whitespace().take_while(|word| *word != "-->"))
    }

    fn quoted(&self) -> String {
        let body = text::printable(&self.body);
        let body = secrets::redact(body.trim());
        match self.answers() {
            Some(_) => format!(
                "Ralph answered:\n{}",
                body.split(MARK).next().unwrap_or_default()
            ),
            None => format!(
                "{} wrote:\n{}",
                self.author.name,
                text::clip(&body, MAX_REMARK)
            ),
        }
    }
}

impl Discussion {
    /// Reads the remarks again. Access can be taken away, so the ranks are asked anew whenever something new is said.
    pub fn refresh(
        &mut self,
        adapter: &mut impl DiscussionAdapter,
        number: u64,
    ) -> Result<(), ApiError> {
        let remarks = adapter.remarks(number)?;
        let known = self.remarks.iter().map(|remark| &remark.id);
        if !known.eq(remarks.iter().map(|remark| &remark.id)) {
            self.ranks.clear();
        }
        self.remarks = remarks;
        for remark in &self.remarks {
            if !self.ranks.contains_key(&remark.author) {
                let rank = adapter.rank(&remark.author)?;
                self.ranks.insert(remark.author.clone(), rank);
            }
        }
        Ok(())
    }

    /// Whether an answer of ralph's names this remark. An outsider cannot silence a reviewer by copying the mark.
    fn is_answered(&self, id: &str) -> bool {
        self.remarks.iter().any(|remark| {
            self.ranks.get(&remark.author) != Some(&Rank::Outsider) && names(remark, id)
        })
    }

    /// Whether a comment has its answer. On a fork ralph's own account is an outsider, so the very `body` counts too.
    pub fn has_answer(&self, to: &Comment, body: &str) -> bool {
        let is_posted =
            |remark: &Remark| remark.body.split_whitespace().eq(body.split_whitespace());
        to.ids.iter().all(|id| self.is_answered(id)) || self.remarks.iter().any(is_posted)
    }

    /// The threads in which someone whom ralph listens to has said something new.
    pub fn news(&self, bots: &[String], handled: &BTreeSet<String>) -> Vec<Comment> {
        let is_heard = |remark: &&Remark| {
            let name = &remark.author.name;
            self.ranks.get(&remark.author) == Some(&Rank::Writer)
                || bots.iter().any(|bot| bot.eq_ignore_ascii_case(name))
        };
        let is_new = |remark: &&Remark| {
            remark.answers().is_none()
                && !remark.body.trim().is_empty()
                && !handled.contains(&remark.id)
                && !self.is_answered(&remark.id)
        };
        let mut threads: Vec<Vec<&Remark>> = Vec::new();
        for remark in self.remarks.iter().filter(is_heard) {
            let is_its = |thread: &&mut Vec<&Remark>| {
                remark.thread.is_some() && thread[0].thread == remark.thread
            };
            match threads.iter_mut().find(is_its) {
                Some(thread) => thread.push(remark),
                None => threads.push(vec![remark]),
            }
        }
        threads.retain(|thread| !thread.iter().all(|remark| remark.is_resolved));
        let comments = threads.into_iter().filter_map(|thread| {
            let (new, earlier): (Vec<_>, Vec<_>) = thread.into_iter().partition(is_new);
            comment(&new, &earlier)
        });
        comments.take(MAX_COMMENTS).collect()
    }
}

fn names(answer: &Remark, id: &str) -> bool {
    answer
        .answers()
        .is_some_and(|mut ids| ids.any(|it| it == id))
}

fn comment(new: &[&Remark], earlier: &[&Remark]) -> Option<Comment> {
    let last = new.last()?;
    let quote = |remarks: &[&Remark]| {
        let quoted: Vec<_> = remarks.iter().map(|remark| remark.quoted()).collect();
        quoted.join("\n\n")
    };
    Some(Comment {
        ids: new.iter().map(|remark| remark.id.clone()).collect(),
        thread: last.thread.clone(),
        author: clean_line(&last.author.name),
        url: last.url.as_deref().map(clean_line),
        place: last.place.as_deref().map(clean_line),
        earlier: text::tail(&quote(earlier), MAX_EARLIER).to_owned(),
        text: quote(new),
    })
}

/// An answer's body, with the mark.
pub fn marked(body: &str, to: &Comment) -> String {
    format!("{}\n\n{MARK}{} -->", defuse(body), to.ids.join(" "))
}

/// A file and a line, as `src/app.c:7`.
pub fn place(path: Option<&str>, line: Option<u64>) -> Option<String> {
    let path = path?;
    Some(line.map_or(path.to_owned(), |line| format!("{path}:{line}")))
}
