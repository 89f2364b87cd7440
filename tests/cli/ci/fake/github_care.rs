//! GitHub's API for a pull request's standing, comments and auto-merge.

use serde_json::{Value, json};

use super::care::{Note, NoteKind, SELF, Standing, account_id};
use super::server::{Asked, Reply};
use super::world::{Pull, World, linked_page, text};

pub fn answer(world: &mut World, asked: &Asked, base: &str) -> Option<Reply> {
    let segments = asked.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let route = match segments.as_slice() {
        ["graphql"] => return graphql(world, asked),
        ["repos", "acme", "app", route @ ..] => route,
        _ => return None,
    };
    let list = |pull: &Pull, is_wanted: fn(NoteKind) -> bool| {
        let notes = pull.care.notes.iter().filter(|note| is_wanted(note.kind));
        let notes: Vec<_> = notes.map(note_json).collect();
        linked_page(asked, base, &notes, |page| page.into())
    };
    let post = |pull: &mut Pull, kind, thread| {
        let note = pull
            .care
            .say(SELF, kind, thread, &text(&asked.body["body"]));
        Reply::json(201, note_json(note))
    };
    Some(match (asked.method.as_str(), route) {
        ("GET", ["pulls", number]) => {
            let pull = world.pull(number)?.clone();
            let mut fields = super::github::pull_json(&pull);
            fields["head"]["sha"] = world.head_of(&pull).into();
            fields["merged"] = matches!(pull.care.standing, Standing::Merged(_)).into();
            fields["mergeable_state"] = merge_state(world, &pull).into();
            if pull.care.standing != Standing::Open {
                fields["state"] = "closed".into();
            }
            Reply::json(200, fields)
        }
        ("GET", ["issues", number, "comments"]) => {
            list(world.pull(number)?, |kind| kind == NoteKind::Comment)
        }
        ("GET", ["pulls", number, "comments"]) => {
            list(world.pull(number)?, |kind| kind == NoteKind::OnLine)
        }
        ("GET", ["pulls", number, "reviews"]) => list(world.pull(number)?, |kind| {
            matches!(kind, NoteKind::Review(_))
        }),
        ("POST", ["issues", number, "comments"]) => {
            post(world.pull(number)?, NoteKind::Comment, None)
        }
        ("POST", ["pulls", number, "comments", first, "replies"]) => {
            post(world.pull(number)?, NoteKind::OnLine, first.parse().ok())
        }
        (
            "GET",
            [
                "collaborators",
                name @ ("owner" | "reviewer" | "visitor"),
                "permission",
            ],
        ) => {
            let permission = if *name == "visitor" { "read" } else { "write" };
            Reply::json(200, json!({"permission": permission}))
        }
        _ => return None,
    })
}

fn merge_state(world: &World, pull: &Pull) -> &'static str {
    if pull.care.standing != Standing::Open {
        "unknown"
    } else if world.merged_tree(pull).is_none() {
        "dirty"
    } else if world.is_behind(pull) {
        "behind"
    } else if pull.care.is_blocked {
        "blocked"
    } else {
        "clean"
    }
}

fn note_json(note: &Note) -> Value {
    let mut fields = json!({
        "id": note.id, "body": note.body, "user": {"id": account_id(note.author), "login": note.author},
        "html_url": format!("https://github.example/acme/app/pull/1#note-{}", note.id),
    });
    match note.kind {
        NoteKind::Comment => {}
        NoteKind::Review(state) => fields["state"] = state.into(),
        NoteKind::OnLine => (fields["path"], fields["line"]) = ("feature".into(), 1.into()),
    }
    if note.thread != note.id {
        fields["in_reply_to_id"] = note.thread.into();
    }
    fields
}

fn graphql(world: &mut World, asked: &Asked) -> Option<Reply> {
    let (query, variables) = (asked.body["query"].as_str()?, &asked.body["variables"]);
    let number = match variables["id"].as_str() {
        Some(id) => id.strip_prefix("PR_")?.to_owned(),
        None => variables["number"].to_string(),
    };
    let pull = world.pull(&number)?.clone();
    let (care, state) = (&pull.care, merge_state(world, &pull));
    let data = |data| Some(Reply::json(200, json!({"data": data})));
    let refuse = |message| Some(Reply::json(200, json!({"errors": [{"message": message}]})));
    if query.contains("reviewThreads") {
        let is_first = |note: &&Note| note.kind == NoteKind::OnLine && note.thread == note.id;
        let thread = |note: &Note| {
            let comments = json!({"nodes": [{"fullDatabaseId": note.id.to_string()}]});
            json!({"isResolved": note.is_resolved, "comments": comments})
        };
        let nodes: Vec<_> = care.notes.iter().filter(is_first).map(thread).collect();
        let threads =
            json!({"pageInfo": {"hasNextPage": false, "endCursor": null}, "nodes": nodes});
        return data(json!({"repository": {"pullRequest": {"reviewThreads": threads}}}));
    }
    if query.contains("mergeStateStatus") {
        let fields = json!({
            "id": format!("PR_{number}"), "state": if care.standing == Standing::Open { "OPEN" } else { "MERGED" },
            "mergeStateStatus": state.to_uppercase(), "isMergeQueueEnabled": care.has_queue,
            "isInMergeQueue": care.is_queued,
            "autoMergeRequest": care.auto_merge.then(|| json!({"enabledAt": "2026-01-01T00:00:00Z"})),
        });
        return data(
            json!({"repository": {"viewerDefaultMergeMethod": "SQUASH", "pullRequest": fields}}),
        );
    }
    if variables["head"].is_string() && variables["head"] != world.head_of(&pull) {
        return refuse("Head branch was modified");
    }
    let mutation = query.split_once("{ ")?.1.split_once('(')?.0;
    let care = &mut world.pull(&number)?.care;
    match mutation {
        "enablePullRequestAutoMerge" if state == "clean" => {
            return refuse("Pull request is in clean status");
        }
        "enablePullRequestAutoMerge" => care.auto_merge = true,
        "disablePullRequestAutoMerge" => care.auto_merge = false,
        "enqueuePullRequest" => care.is_queued = true,
        "dequeuePullRequest" => care.is_queued = false,
        "mergePullRequest" => world.merge(&number),
        _ => return None,
    }
    data(json!({mutation: {"clientMutationId": null}}))
}
