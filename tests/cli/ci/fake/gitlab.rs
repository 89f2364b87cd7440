//! GitLab's REST API, for the project `acme/app`, whose id is 7.

use serde_json::{Value, json};

use super::server::{Asked, Reply};
use super::world::{Job, Pull, Pushed, Run, State, World, linked_page, text};

const WEB: &str = "https://gitlab.example/acme/app/-";
const TIME: &str = "2026-01-01T00:00:00.000Z";

pub fn answer(world: &mut World, asked: &Asked, base: &str) -> Option<Reply> {
    let segments = asked.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let ["api", "v4", "projects", "acme/app" | "7", route @ ..] = segments.as_slice() else {
        return None;
    };
    let list = |items: Vec<Value>| linked_page(asked, base, &items, |page| page.into());
    let is_parent = |pushed: &Pushed, run: &Run| run.name == pushed.runs[0].name;
    Some(match (asked.method.as_str(), route) {
        ("GET", []) => Reply::json(
            200,
            json!({"id": 7, "path_with_namespace": "acme/app", "default_branch": "main"}),
        ),
        ("GET", ["pipelines"]) => {
            world.look(asked, |pushed| asked.param("sha") == Some(&pushed.sha));
            let runs = world
                .runs()
                .filter(|(pushed, run)| asked.admits("sha", &pushed.sha) && is_parent(pushed, run));
            list(
                runs.map(|(pushed, run)| pipeline_json(pushed, run))
                    .collect(),
            )
        }
        ("GET", ["pipelines", id]) => {
            let (pushed, run) = world.run(id)?;
            let mut pipeline = pipeline_json(pushed, run);
            pipeline["yaml_errors"] = Some(run.error.as_str())
                .filter(|error| !error.is_empty())
                .into();
            Reply::json(200, pipeline)
        }
        ("POST", ["pipelines", id, "retry"]) => {
            // With nothing to retry, it answers just the same.
            world.rerun(id, false);
            world
                .run(id)
                .map(|(pushed, run)| Reply::json(201, pipeline_json(pushed, run)))?
        }
        ("GET", ["pipelines", id, "jobs"]) => {
            list(world.run(id)?.1.jobs.iter().map(job_json).collect())
        }
        ("GET", ["pipelines", id, "bridges"]) => {
            let (pushed, run) = world.run(id)?;
            let children = pushed
                .runs
                .iter()
                .filter(|child| is_parent(pushed, run) && !is_parent(pushed, child));
            let bridge = |child: &Run| {
                let downstream = pipeline_json(pushed, child);
                json!({"id": child.id + 99, "name": child.name, "status": "success", "downstream_pipeline": downstream})
            };
            list(children.map(bridge).collect())
        }
        ("GET", ["pipelines", id, "test_report"]) => {
            let cases = json!([
                {"status": "success", "classname": "Sums", "name": "is_fine"},
                {"status": "failed", "classname": "Sums", "name": "adds_up"},
            ]);
            let failed = world
                .run(id)?
                .1
                .jobs
                .iter()
                .filter(|job| job.state == State::Failed);
            let suites: Vec<_> = failed
                .map(|job| json!({"name": job.name, "test_cases": cases}))
                .collect();
            Reply::json(200, json!({"test_suites": suites}))
        }
        ("GET", ["jobs", id]) => Reply::json(200, job_json(world.job(id)?)),
        ("GET", ["jobs", id, "trace"]) => Reply::typed(200, "text/plain", &world.job(id)?.log),
        ("GET", ["merge_requests"]) => list(
            world
                .pulls
                .iter()
                .filter(|pull| pull.is_open() && asked.admits("source_branch", &pull.branch))
                .map(pull_json)
                .collect(),
        ),
        ("POST", ["merge_requests"]) => {
            let [branch, base] =
                ["source_branch", "target_branch"].map(|field| text(&asked.body[field]));
            let mut pull = Pull {
                branch,
                base,
                ..Pull::default()
            };
            edit(&mut pull, &asked.body);
            match world.open(pull) {
                Some(pull) => Reply::json(201, pull_json(pull)),
                None => Reply::json(
                    409,
                    json!({"message": ["Another open merge request already exists"]}),
                ),
            }
        }
        ("PUT", ["merge_requests", number]) => {
            let pull = world.pull(number)?;
            edit(pull, &asked.body);
            Reply::json(200, pull_json(pull))
        }
        _ => return None,
    })
}

fn edit(pull: &mut Pull, fields: &Value) {
    if let Some(title) = fields["title"].as_str() {
        pull.draft = title.starts_with("Draft: ");
        pull.title = title.trim_start_matches("Draft: ").into();
    }
    if let Some(body) = fields["description"].as_str() {
        pull.body = body.into();
    }
}

fn status(state: State) -> &'static str {
    match state {
        State::Passed => "success",
        State::Failed | State::Invalid | State::Lost => "failed",
        State::Running => "running",
        State::Held => "manual",
        State::Cancelled => "canceled",
        State::Skipped => "skipped",
        State::Novel => "pondering",
    }
}

fn pipeline_json(pushed: &Pushed, run: &Run) -> Value {
    json!({
        "id": run.id, "iid": run.id, "project_id": 7, "sha": pushed.sha, "ref": pushed.branch, "source": "push",
        "status": status(run.state), "web_url": format!("{WEB}/pipelines/{}", run.id), "created_at": TIME,
    })
}

fn job_json(job: &Job) -> Value {
    let mut fields = json!({
        "id": job.id, "name": job.name, "stage": "test", "status": status(job.state), "allow_failure": job.may_fail,
        "web_url": format!("{WEB}/jobs/{}", job.id), "created_at": TIME,
    });
    match job.state {
        State::Failed => fields["failure_reason"] = "script_failure".into(),
        State::Lost => fields["failure_reason"] = "runner_system_failure".into(),
        _ => {}
    }
    fields
}

pub fn pull_json(pull: &Pull) -> Value {
    json!({
        "id": pull.number + 1000, "iid": pull.number, "web_url": format!("{WEB}/merge_requests/{}", pull.number),
        "title": format!("{}{}", if pull.draft { "Draft: " } else { "" }, pull.title), "description": pull.body,
        "draft": pull.draft, "state": "opened", "source_branch": pull.branch, "target_branch": pull.base,
        "project_id": 7, "source_project_id": 7, "target_project_id": 7, "head_pipeline": null, "created_at": TIME,
    })
}
