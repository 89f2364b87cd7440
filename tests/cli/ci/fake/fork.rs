//! The fork `me/app`, whose id on GitLab is 8. While it exists, pushes and pull requests come from there.
//!
//! Each vendor's answer is that for `acme/app`, once the request has shown that it names the fork as it must.

use serde_json::{Value, json};

use super::server::{Asked, Reply};
use super::world::World;
use super::{FakeCi, Service, github, gitlab, reach_remote_as};
use crate::sandbox::Sandbox;

impl FakeCi {
    /// Makes `origin` a new fork, and `acme/app` the remote `upstream`, which `main` follows.
    pub fn fork(&self, sandbox: &Sandbox) {
        reach_remote_as(sandbox, "127.0.0.1");
        sandbox.git(&["clone", "-q", "--bare", "../acme/app.git", "../me/app.git"]);
        sandbox.git(&["remote", "rename", "origin", "upstream"]);
        sandbox.git(&["remote", "add", "origin", "git@127.0.0.1:me/app.git"]);
        let mut world = self.world();
        world.remote = sandbox.root.join("me/app.git");
        world.is_forked = true;
    }
}

pub fn answer(service: Service, world: &mut World, asked: &Asked, base: &str) -> Option<Reply> {
    match service {
        Service::Github if world.is_forked => on_github(world, asked, base),
        Service::Gitlab if world.is_forked => on_gitlab(world, asked, base),
        _ => None,
    }
}

fn on_github(world: &mut World, asked: &Asked, base: &str) -> Option<Reply> {
    if asked.path != "/repos/acme/app/pulls" {
        return None;
    }
    let mut asked = asked.clone();
    if asked.method == "POST" {
        let head = asked.body["head"].as_str()?.to_owned();
        let Some(branch) = head.strip_prefix("me:") else {
            return Some(Reply::message(422, "Validation Failed"));
        };
        asked.body["head"] = branch.into();
    } else if let Some(head) = asked.query.get_mut("head") {
        *head = head
            .strip_prefix("me:")
            .map_or(String::new(), |branch| format!("acme:{branch}"));
    }
    github::answer(world, &asked, base)
}

/// A merge request is opened from its source project and lives in its target. Its pipelines run in the source.
fn on_gitlab(world: &mut World, asked: &Asked, base: &str) -> Option<Reply> {
    let (project, route) = (
        asked.segments().get(3)?.clone(),
        asked.segments().get(4).cloned(),
    );
    let is_fork = ["me/app", "8"].contains(&project.as_str());
    let is_opening = asked.method == "POST" && asked.path.ends_with("/merge_requests");
    let refusal = Reply::message(404, "Not Found");
    match (is_fork, route.as_deref()) {
        (true, None) => {
            return Some(Reply::json(
                200,
                json!({"id": 8, "path_with_namespace": "me/app"}),
            ));
        }
        (true, Some("pipelines" | "jobs")) => {}
        (true, _) if is_opening && asked.body["target_project_id"] == 7 => {}
        (true, _) => return Some(refusal),
        (false, Some("pipelines")) if asked.path.ends_with("/pipelines") => {
            return Some(Reply::json(200, json!([])));
        }
        (false, Some("pipelines" | "jobs")) => return Some(refusal),
        (false, _) if is_opening => return Some(refusal),
        (false, _) if asked.path.ends_with("/merge_requests") => {}
        (false, _) => return None,
    }
    let mut asked = asked.clone();
    asked.path =
        asked
            .path
            .replacen("/me%2Fapp", "/7", 1)
            .replacen("/projects/8/", "/projects/7/", 1);
    let mut reply = gitlab::answer(world, &asked, base)?;
    if let Ok(Value::Array(mut items)) = serde_json::from_str(&reply.body) {
        let field = if is_fork {
            "project_id"
        } else {
            "source_project_id"
        };
        for id in items.iter_mut().filter_map(|item| item.get_mut(field)) {
            *id = 8.into();
        }
        reply.body = Value::from(items).to_string();
    }
    if is_fork {
        for (_, value) in &mut reply.headers {
            *value = value.replace("/projects/7/", "/projects/8/");
        }
    }
    Some(reply)
}
