//! What people do on a pull request, whichever API it is served through: they comment, close and merge.

use super::world::{Pull, World};

/// The account that the token belongs to.
pub const SELF: &str = "owner";
/// Each account's id is its place here. `visitor` has no write access.
pub const ACCOUNTS: [&str; 5] = [SELF, "reviewer", "visitor", "linter[bot]", "other[bot]"];

#[derive(Clone, Debug, Default)]
pub struct Care {
    pub standing: Standing,
    pub notes: Vec<Note>,
    /// Whether a rule of the base, such as a missing approval, keeps it from being merged.
    pub is_blocked: bool,
    /// Whether the base takes requests through a merge queue or train.
    pub has_queue: bool,
    /// Whether the base takes only branches that hold its tip.
    pub must_be_current: bool,
    pub auto_merge: bool,
    pub is_queued: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Open,
    Closed,
    /// With the commit that its branch had.
    Merged(String),
}

#[derive(Clone, Debug)]
pub struct Note {
    pub id: u64,
    pub author: &'static str,
    pub body: String,
    pub kind: NoteKind,
    /// The id of the first note of its thread.
    pub thread: u64,
    pub is_resolved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoteKind {
    Comment,
    OnLine,
    /// With GitHub's word for the verdict.
    Review(&'static str),
}

pub fn account_id(name: &str) -> usize {
    ACCOUNTS.iter().position(|known| *known == name).unwrap()
}

impl Care {
    /// Adds a note, in a thread of its own unless one is given.
    pub fn say(
        &mut self,
        author: &'static str,
        kind: NoteKind,
        thread: Option<u64>,
        body: &str,
    ) -> &mut Note {
        let id = (1 << 32) + self.notes.len() as u64;
        self.notes.push(Note {
            id,
            author,
            body: body.into(),
            kind,
            thread: thread.unwrap_or(id),
            is_resolved: false,
        });
        self.notes.last_mut().unwrap()
    }
}

impl World {
    fn tip(&self, branch: &str) -> String {
        self.git(&["rev-parse", &format!("refs/heads/{branch}")])
            .concat()
    }

    pub fn head_of(&self, pull: &Pull) -> String {
        match &pull.care.standing {
            Standing::Merged(head) => head.clone(),
            Standing::Open | Standing::Closed => self.tip(&pull.branch),
        }
    }

    /// The tree that merging would give. `None` if it conflicts.
    pub fn merged_tree(&self, pull: &Pull) -> Option<String> {
        let lines = self.git(&["merge-tree", "--write-tree", &pull.base, &pull.branch]);
        <[String; 1]>::try_from(lines).ok().map(|[tree]| tree)
    }

    pub fn is_behind(&self, pull: &Pull) -> bool {
        pull.care.must_be_current
            && self.git(&["merge-base", &pull.base, &pull.branch]) != [self.tip(&pull.base)]
    }

    /// Squashes a request into its base, and deletes its branch. It heeds no rule, like an administrator.
    pub fn merge(&mut self, number: &str) {
        let pull = self.pull(number).unwrap().clone();
        let (tree, head) = (self.merged_tree(&pull).unwrap(), self.head_of(&pull));
        let identity = ["-c", "user.name=Forge", "-c", "user.email=f@example.com"];
        let commit = ["commit-tree", "-p", &pull.base, "-m", &pull.title, &tree];
        let commit = self.git(&[&identity[..], &commit].concat()).concat();
        self.git(&["update-ref", &format!("refs/heads/{}", pull.base), &commit]);
        self.git(&["update-ref", &format!("refs/pull/{number}/head"), &head]);
        self.git(&["update-ref", "-d", &format!("refs/heads/{}", pull.branch)]);
        self.pull(number).unwrap().care.standing = Standing::Merged(head);
    }
}
