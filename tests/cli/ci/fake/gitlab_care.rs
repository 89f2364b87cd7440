//! GitLab's API for a merge request's standing, discussions and auto-merge.

use serde_json::{Value, json};

use super::care::{ACCOUNTS, Note, NoteKind, SELF, Standing, account_id};
use super::server::{Asked, Reply};
use super::world::{Pull, World, linked_page, text};

pub fn answer(world: &mut World, asked: &Asked, base: &str) -> Option<Reply> {
    let segments = asked.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let account = |id: &str| ACCOUNTS.get(id.parse::<usize>().ok()?);
    let route = match segments.as_slice() {
        ["api", "v4", "users", id] => {
            let name = account(id)?;
            let user = json!({"username": name, "bot": name.ends_with("[bot]")});
            return Some(Reply::json(200, user));
        }
        ["api", "v4", "projects", "acme/app" | "7", route @ ..] => route,
        _ => return None,
    };
    Some(match (asked.method.as_str(), route) {
        ("GET", []) if world.pulls.iter().any(|pull| pull.care.has_queue) => {
            Reply::json(200, json!({"id": 7, "merge_trains_enabled": true}))
        }
        ("GET", ["members", "all", id]) => {
            let name = account(id)?;
            let level = if *name == "visitor" { 20 } else { 30 };
            Reply::json(200, json!({"username": name, "access_level": level}))
        }
        ("GET", ["merge_requests", number]) => details(world, number)?,
        ("GET", ["merge_requests", number, "discussions"]) => {
            let notes = &world.pull(number)?.care.notes;
            let discussion = |first: &Note| {
                let own = notes.iter().filter(|note| note.thread == first.id);
                json!({"id": format!("{:x}", first.id), "notes": own.map(note_json).collect::<Vec<_>>()})
            };
            let firsts = notes.iter().filter(|note| note.thread == note.id);
            let discussions: Vec<_> = firsts.map(discussion).collect();
            linked_page(asked, base, &discussions, |page| page.into())
        }
        ("POST", ["merge_requests", number, "discussions", thread, "notes"]) => {
            let thread = u64::from_str_radix(thread, 16).ok();
            let care = &mut world.pull(number)?.care;
            let note = care.say(SELF, NoteKind::Comment, thread, &text(&asked.body["body"]));
            Reply::json(201, note_json(note))
        }
        ("PUT", ["merge_requests", number, "merge"])
        | ("POST", ["merge_trains", "merge_requests", number]) => {
            let pull = world.pull(number)?.clone();
            if asked.body["sha"] != world.head_of(&pull) {
                return Some(Reply::message(409, "SHA does not match"));
            }
            if pull.care.is_blocked && asked.body["auto_merge"] != true {
                return Some(Reply::message(405, "Method Not Allowed"));
            } else if pull.care.is_blocked {
                world.pull(number)?.care.auto_merge = true;
            } else if route[0] == "merge_trains" {
                world.pull(number)?.care.is_queued = true;
            } else {
                world.merge(number);
            }
            details(world, number)?
        }
        (
            "POST",
            [
                "merge_requests",
                number,
                "cancel_merge_when_pipeline_succeeds",
            ],
        ) => {
            let care = &mut world.pull(number)?.care;
            (care.auto_merge, care.is_queued) = (false, false);
            Reply::json(201, json!({"status": "success"}))
        }
        _ => return None,
    })
}

fn details(world: &mut World, number: &str) -> Option<Reply> {
    let pull: Pull = world.pull(number)?.clone();
    let mut fields = super::gitlab::pull_json(&pull);
    let is_open = pull.care.standing == Standing::Open;
    let conflicts = is_open && world.merged_tree(&pull).is_none();
    fields["sha"] = world.head_of(&pull).into();
    fields["user"] = json!({"can_merge": true});
    fields["has_conflicts"] = conflicts.into();
    fields["user"] = json!({"can_merge": true});
    fields["state"] = match pull.care.standing {
        Standing::Open => "opened".into(),
        Standing::Closed => "closed".into(),
        Standing::Merged(_) => "merged".into(),
    };
    fields["detailed_merge_status"] = match () {
        () if !is_open => "not_open".into(),
        () if conflicts => "conflict".into(),
        () if world.is_behind(&pull) => "need_rebase".into(),
        () if pull.care.is_blocked => "not_approved".into(),
        () => "mergeable".into(),
    };
    Some(Reply::json(200, fields))
}

fn note_json(note: &Note) -> Value {
    let mut fields = json!({
        "id": note.id, "body": note.body, "author": {"id": account_id(note.author), "username": note.author},
        "system": note.kind == NoteKind::Review("APPROVED"), "resolvable": true, "resolved": note.is_resolved,
        "created_at": "2026-01-01T00:00:00.000Z",
    });
    if note.kind == NoteKind::OnLine {
        fields["position"] = json!({"position_type": "text", "new_path": "feature", "new_line": 1});
    }
    fields
}
