//! What a base branch requires on GitHub, and the pipeline that GitLab starts for a merge request when asked.

use serde_json::{Value, json};

use super::server::{Asked, Reply};
use super::world::World;
use super::{FakeCi, Service};

/// The checks that `main` requires.
#[derive(Default)]
pub struct Required {
    by_protection: Vec<String>,
    by_ruleset: Vec<String>,
}

impl FakeCi {
    pub fn protect(&self, check: &str) {
        self.world().required.by_protection.push(check.into());
    }

    pub fn add_rule(&self, check: &str) {
        self.world().required.by_ruleset.push(check.into());
    }
}

pub fn answer(service: Service, world: &mut World, asked: &Asked) -> Option<Reply> {
    let segments = asked.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let required = &world.required;
    Some(
        match (service, asked.method.as_str(), segments.as_slice()) {
            (Service::Github, "GET", ["repos", "acme", "app", "branches", "main"]) => {
                let names = &required.by_protection;
                let level = if names.is_empty() {
                    "off"
                } else {
                    "non_admins"
                };
                let checks = json!({"enforcement_level": level, "contexts": names});
                Reply::json(
                    200,
                    json!({"name": "main", "protection": {"required_status_checks": checks}}),
                )
            }
            (Service::Github, "GET", ["repos", "acme", "app", "rules", "branches", "main"]) => {
                Reply::json(
                    200,
                    required.by_ruleset.iter().map(|name| rule(name)).collect(),
                )
            }
            (Service::Gitlab, "POST", [.., "merge_requests", number, "pipelines"]) => {
                world.pull(number)?;
                Reply::json(200, json!({"id": 1, "status": "created"}))
            }
            _ => return None,
        },
    )
}

fn rule(check: &str) -> Value {
    let parameters = json!({
        "required_status_checks": [{"context": check}], "strict_required_status_checks_policy": false,
    });
    json!({"type": "required_status_checks", "parameters": parameters})
}
