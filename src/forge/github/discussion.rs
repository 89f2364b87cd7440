//! What is said on a GitHub pull request: comments, reviews, and threads on lines of code.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Github;
use crate::forge::http::{ApiError, encode};
use crate::forge::pull_requests::{Author, DiscussionAdapter, Rank, Remark, place};

/// The REST API does not say whether a thread is resolved.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } } } } } }";
/// As many pages as a list from the REST API may have.
const MAX_PAGES: usize = 30;

/// A comment, a review, or a comment on a line.
#[derive(Deserialize)]
struct Post {
    id: u64,
    /// `None` once the account is deleted.
    user: Option<User>,
    body: Option<String>,
    html_url: Option<String>,
    /// A review's verdict.
    state: Option<String>,
    /// The first comment of a reply's thread.
    in_reply_to_id: Option<u64>,
    path: Option<String>,
    line: Option<u64>,
    original_line: Option<u64>,
}

#[derive(Deserialize, PartialEq)]
struct User {
    id: u64,
    login: String,
}

impl Post {
    /// Each kind of post has ids of its own.
    fn remark(&self, kind: &str) -> Option<Remark> {
        let user = self.user.as_ref()?;
        Some(Remark {
            id: format!("{kind}-{}", self.id),
            author: Author {
                id: user.id,
                name: user.login.clone(),
            },
            body: self.body.clone().unwrap_or_default(),
            url: self.html_url.clone(),
            place: place(self.path.as_deref(), self.line.or(self.original_line)),
            ..Remark::default()
        })
    }
}

/// The reviews that still ask for something: not an approval, nor dismissed, nor followed by their author's approval.
fn standing_reviews(reviews: &[Post]) -> impl Iterator<Item = &Post> {
    reviews.iter().enumerate().filter_map(|(at, review)| {
        let approves =
            |later: &Post| later.user == review.user && later.state.as_deref() == Some("APPROVED");
        let asks = matches!(
            review.state.as_deref(),
            Some("CHANGES_REQUESTED" | "COMMENTED")
        );
        (asks && !reviews[at..].iter().any(approves)).then_some(review)
    })
}

impl Github {
    fn posts(&mut self, path: &str) -> Result<Vec<Post>, ApiError> {
        self.api
            .list(&format!("{}/{path}", self.repo), |page: Vec<Post>| page)
    }

    /// The comments on an issue, or in a pull request's conversation.
    pub(super) fn conversation(&mut self, number: u64) -> Result<Vec<Remark>, ApiError> {
        let comments = self.posts(&format!("issues/{number}/comments"))?;
        Ok(comments
            .iter()
            .filter_map(|post| post.remark("comment"))
            .collect())
    }

    /// The id of the first comment of each resolved thread.
    fn resolved_threads(&mut self, number: u64) -> Result<HashSet<String>, ApiError> {
        let mut resolved = HashSet::new();
        let mut variables = self.naming(number);
        for _ in 0..MAX_PAGES {
            let data = self.graphql("list the threads", THREADS, &variables)?;
            let page = &data["repository"]["pullRequest"]["reviewThreads"];
            for thread in page["nodes"].as_array().into_iter().flatten() {
                if thread["isResolved"] == true {
                    let id = thread["comments"]["nodes"][0]["fullDatabaseId"].as_str();
                    resolved.extend(id.map(str::to_owned));
                }
            }
            if page["pageInfo"]["hasNextPage"] != true {
                break;
            }
            variables["after"] = page["pageInfo"]["endCursor"].clone();
        }
        Ok(resolved)
    }
}

impl DiscussionAdapter for Github {
    fn remarks(&mut self, number: u64) -> Result<Vec<Remark>, ApiError> {
        let reviews = self.posts(&format!("pulls/{number}/reviews"))?;
        let comments = self.conversation(number)?;
        let on_lines = self.posts(&format!("pulls/{number}/comments"))?;
        let mut remarks = Vec::new();
        remarks.extend(standing_reviews(&reviews).filter_map(|post| post.remark("review")));
        remarks.extend(comments);
        if on_lines.is_empty() {
            return Ok(remarks);
        }
        let resolved = self.resolved_threads(number)?;
        remarks.extend(on_lines.iter().filter_map(|post| {
            let thread = post.in_reply_to_id.unwrap_or(post.id).to_string();
            Some(Remark {
                is_resolved: resolved.contains(&thread),
                thread: Some(thread),
                ..post.remark("line")?
            })
        }));
        Ok(remarks)
    }

    fn rank(&mut self, author: &Author) -> Result<Rank, ApiError> {
        // No person's name can have brackets.
        if author.name.ends_with("[bot]") {
            return Ok(Rank::Bot);
        }
        let path = format!(
            "{}/collaborators/{}/permission",
            self.repo,
            encode(&author.name)
        );
        match self.api.get::<Value>(&path) {
            Ok(answer) if matches!(answer["permission"].as_str(), Some("admin" | "write")) => {
                Ok(Rank::Writer)
            }
            Err(error) if !error.has_status(&[404]) => Err(error),
            _ => Ok(Rank::Outsider),
        }
    }

    /// GitHub tells who has write access only to those who have it themselves.
    fn check_ranks(&mut self) -> Result<(), ApiError> {
        let name = self.owner.clone();
        self.rank(&Author { id: 0, name }).map(drop)
    }

    fn post(&mut self, number: u64, thread: Option<&str>, body: &str) -> Result<(), ApiError> {
        let path = match thread {
            Some(first) => format!("pulls/{number}/comments/{}/replies", encode(first)),
            None => format!("issues/{number}/comments"),
        };
        self.api
            .post(&format!("{}/{path}", self.repo), &json!({"body": body}))
    }
}
