//! Issue 12 of `acme/app`, on GitHub and on GitLab. A writer, a visitor and a bot have commented on it.

use serde_json::{Value, json};

use super::Service;
use super::care::account_id;
use super::server::{Asked, Reply};
use super::world::linked_page;

pub const TITLE: &str = "Sums are off by one";
pub const TEXT: &str = "Two and two make \x1b[31mfive.\r\nIt should be four.";
pub const COMMENTS: [(&str, &str); 3] = [
    ("visitor", "Also print the tokens"),
    ("linter[bot]", "This issue is stale"),
    ("reviewer", "Look at the carry"),
];

pub fn answer(service: Service, asked: &Asked, base: &str) -> Option<Reply> {
    let segments = asked.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let list = |item: fn(usize, &str, &str) -> Value| {
        let comments = COMMENTS.iter().enumerate();
        let items: Vec<_> = comments
            .map(|(id, (name, body))| item(id, name, body))
            .collect();
        linked_page(asked, base, &items, |page| page.into())
    };
    Some(match (service, segments.as_slice()) {
        (Service::Github, ["repos", "acme", "app", "issues", "12"]) => {
            let url = "https://github.example/acme/app/issues/12";
            Reply::json(
                200,
                json!({"number": 12, "title": TITLE, "body": TEXT, "state": "open", "html_url": url}),
            )
        }
        (Service::Github, ["repos", "acme", "app", "issues", "12", "comments"]) => list(
            |id, name, body| json!({"id": id, "body": body, "user": {"id": account_id(name), "login": name}}),
        ),
        (Service::Gitlab, ["api", "v4", "projects", "acme/app" | "7", "issues", "12"]) => {
            let url = "https://gitlab.example/acme/app/-/issues/12";
            let issue = json!({
                "id": 1012, "iid": 12, "project_id": 7, "title": TITLE, "description": TEXT, "state": "opened",
                "web_url": url,
            });
            Reply::json(200, issue)
        }
        (
            Service::Gitlab,
            [
                "api",
                "v4",
                "projects",
                "acme/app" | "7",
                "issues",
                "12",
                "discussions",
            ],
        ) => list(|id, name, body| {
            let note = json!({"id": id, "body": body, "author": {"id": account_id(name), "username": name}});
            json!({"id": id.to_string(), "notes": [note]})
        }),
        _ => return None,
    })
}
