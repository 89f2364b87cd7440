//! What is said on a GitLab merge request. Every note is in a discussion, which an answer can join.

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Gitlab;
use crate::forge::http::{ApiError, encode};
use crate::forge::pull_requests::{Author, DiscussionAdapter, Rank, Remark, place};

/// The lowest role that may push.
const DEVELOPER: u64 = 30;

#[derive(Deserialize)]
struct GitlabDiscussion {
    id: String,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: Option<String>,
    author: User,
    /// Whether GitLab wrote it, to tell of a push or the like.
    system: Option<bool>,
    /// Whether only members can see it.
    internal: Option<bool>,
    resolved: Option<bool>,
    #[serde(default)]
    position: Value,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    username: String,
}

impl Note {
    fn remark(self, thread: &str) -> Remark {
        let line = self.position["new_line"].as_u64();
        Remark {
            id: format!("note-{}", self.id),
            thread: Some(thread.to_owned()),
            author: Author {
                id: self.author.id,
                name: self.author.username,
            },
            body: self.body.unwrap_or_default(),
            url: None,
            place: place(self.position["new_path"].as_str(), line),
            is_resolved: self.resolved == Some(true),
        }
    }
}

impl Gitlab {
    /// What people have said on the merge request or issue at this path.
    pub(super) fn remarks_on(&mut self, subject: &str) -> Result<Vec<Remark>, ApiError> {
        let path = format!("{subject}/discussions");
        let mut remarks = Vec::new();
        for discussion in self.api.list(&path, |page: Vec<GitlabDiscussion>| page)? {
            for note in discussion.notes {
                // What the agent reads may end up in a public commit.
                if note.system != Some(true) && note.internal != Some(true) {
                    remarks.push(note.remark(&discussion.id));
                }
            }
        }
        Ok(remarks)
    }
}

impl DiscussionAdapter for Gitlab {
    fn remarks(&mut self, number: u64) -> Result<Vec<Remark>, ApiError> {
        self.remarks_on(&format!("{}/merge_requests/{number}", self.project))
    }

    fn rank(&mut self, author: &Author) -> Result<Rank, ApiError> {
        let path = format!("{}/members/all/{}", self.project, author.id);
        match self.api.get::<Value>(&path) {
            Ok(member) if member["access_level"].as_u64() >= Some(DEVELOPER) => {}
            Err(error) if !error.has_status(&[404]) => return Err(error),
            _ => return Ok(Rank::Outsider),
        }
        // The account behind an access token is a member like any other.
        let user: Value = self.api.get(&format!("/api/v4/users/{}", author.id))?;
        Ok(if user["bot"] == true {
            Rank::Bot
        } else {
            Rank::Writer
        })
    }

    fn post(&mut self, number: u64, thread: Option<&str>, body: &str) -> Result<(), ApiError> {
        let notes = match thread {
            Some(thread) => format!("discussions/{}/notes", encode(thread)),
            None => "notes".into(),
        };
        let path = format!("{}/merge_requests/{number}/{notes}", self.project);
        self.api.post(&path, &json!({"body": body}))
    }
}
