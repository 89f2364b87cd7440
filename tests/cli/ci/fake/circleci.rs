//! CircleCI's APIs v2 and v1.1, for the project `gh/acme/app`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::server::{Asked, Reply};
use super::world::{Job, Pushed, Run, State, World, page_of};

pub fn answer(world: &mut World, asked: &Asked) -> Option<Reply> {
    let segments = asked.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let list = |items: Vec<Value>| {
        let (page, next) = page_of(asked, &items);
        Reply::json(
            200,
            json!({"items": page, "next_page_token": next.map(|number| number.to_string())}),
        )
    };
    Some(match segments.as_slice() {
        ["api", "v2", "me"] => Reply::json(200, json!({"id": "user-1", "login": "test"})),
        ["api", "v2", "project", "gh", "acme", "app", "pipeline"] => {
            world.look(asked, |pushed| {
                asked.param("branch") == Some(&pushed.branch)
            });
            let built = world
                .pushed
                .iter()
                .rev()
                .filter(|pushed| !pushed.runs.is_empty());
            list(
                built
                    .filter(|pushed| asked.admits("branch", &pushed.branch))
                    .map(pipeline_json)
                    .collect(),
            )
        }
        ["api", "v2", "pipeline", id, "workflow"] => {
            let pushed = world
                .pushed
                .iter()
                .find(|pushed| pushed.id.to_string() == *id)?;
            list(
                pushed
                    .runs
                    .iter()
                    .filter(|run| run.state != State::Invalid)
                    .map(workflow_json)
                    .collect(),
            )
        }
        ["api", "v2", "workflow", id, "rerun"]
            if asked.method == "POST" && asked.body["from_failed"] == true =>
        {
            let is_taken = world.rerun(id, true);
            if is_taken {
                Reply::json(202, json!({"workflow_id": "new"}))
            } else {
                Reply::message(400, "Not failed")
            }
        }
        ["api", "v2", "workflow", id, "job"] => {
            list(world.run(id)?.1.jobs.iter().map(job_json).collect())
        }
        ["api", "v2", "project", "gh", "acme", "app", _, "tests"] => {
            let test = |name, result| json!({"classname": "Sums", "name": name, "result": result});
            list(vec![
                test("is_fine", "success"),
                test("is_off", "skipped"),
                test("adds_up", "failure"),
            ])
        }
        ["api", "v1.1", "project", "gh", "acme", "app", number] => {
            let action = |index, status, output: &str| {
                let url = format!(
                    "{}/messages/{output}?X-Amz-Signature=presigned",
                    world.storage
                );
                let failed = (status == "failed").then_some(true);
                json!({"index": index, "status": status, "failed": failed, "output_url": url})
            };
            let steps = json!([
                {"name": "Container postgres", "actions": [action(0, "canceled", "none")]},
                {"name": "Run tests", "actions": [action(0, "success", "none"), action(1, "failed", number)]},
            ]);
            Reply::json(
                200,
                json!({"build_num": world.job(number)?.id, "steps": steps}),
            )
        }
        _ => return None,
    })
}

fn status(state: State) -> &'static str {
    match state {
        State::Passed => "success",
        State::Failed | State::Invalid => "failed",
        State::Lost => "infrastructure_fail",
        State::Running => "running",
        State::Held => "on_hold",
        State::Cancelled => "canceled",
        State::Skipped => "not_run",
        State::Novel => "pondering",
    }
}

fn pipeline_json(pushed: &Pushed) -> Value {
    let invalid = pushed.runs.iter().filter(|run| run.state == State::Invalid);
    let errors: Vec<_> = invalid
        .map(|run| json!({"type": "config", "message": run.error}))
        .collect();
    json!({
        "id": pushed.id.to_string(), "number": pushed.id, "project_slug": "gh/acme/app",
        "state": if errors.is_empty() { "created" } else { "errored" }, "errors": errors,
        "vcs": {"revision": pushed.sha, "branch": pushed.branch},
    })
}

fn workflow_json(run: &Run) -> Value {
    let created = Timestamp::from_millisecond(run.id.try_into().unwrap()).unwrap();
    json!({"id": run.id.to_string(), "name": run.name, "status": status(run.state), "created_at": created})
}

fn job_json(job: &Job) -> Value {
    match job.state {
        State::Held => json!({"name": job.name, "status": "on_hold", "type": "approval"}),
        state => {
            json!({"name": job.name, "status": status(state), "type": "build", "job_number": job.id})
        }
    }
}
