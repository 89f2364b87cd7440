//! GitHub's REST and GraphQL APIs, for the repository `acme/app`.

use serde_json::{Value, json};

use super::server::{Asked, Reply};
use super::world::{Job, Pull, Pushed, Run, State, World, linked_page, text};

const WEB: &str = "https://github.example/acme/app";
const TIME: &str = "2026-01-01T00:00:00Z";

pub fn answer(world: &mut World, asked: &Asked, base: &str) -> Option<Reply> {
    let segments = asked.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let route = match segments.as_slice() {
        ["graphql"] => return graphql(world, asked),
        ["repos", "acme", "app", route @ ..] => route,
        _ => return None,
    };
    let list = |key: &str, items: Vec<Value>| {
        linked_page(
            asked,
            base,
            &items,
            |page| json!({"total_count": items.len(), key: page}),
        )
    };
    Some(match (asked.method.as_str(), route) {
        ("GET", []) => Reply::json(
            200,
            json!({"id": 1, "full_name": "acme/app", "default_branch": "main"}),
        ),
        ("GET", ["actions", "runs"]) => {
            world.look(asked, |pushed| asked.param("head_sha") == Some(&pushed.sha));
            let runs = world
                .runs()
                .filter(|(pushed, _)| asked.admits("head_sha", &pushed.sha));
            list(
                "workflow_runs",
                runs.map(|(pushed, run)| run_json(base, pushed, run))
                    .collect(),
            )
        }
        ("GET", ["actions", "runs", id, "jobs"]) => {
            let (pushed, run) = world.run(id)?;
            list(
                "jobs",
                run.jobs
                    .iter()
                    .map(|job| job_json(pushed, run, job))
                    .collect(),
            )
        }
        ("POST", ["actions", "runs", id, "rerun-failed-jobs"]) => {
            let is_taken = world.rerun(id, false);
            if is_taken {
                Reply::json(201, json!({}))
            } else {
                Reply::message(403, "This workflow is already running")
            }
        }
        ("GET", ["actions", "runs", _, "pending_deployments"]) => Reply::json(
            200,
            json!([{"wait_timer": 0, "reviewers": [{"type": "User"}]}]),
        ),
        ("GET", ["actions", "jobs", id, "logs"]) => {
            Reply::redirect(&format!("{}/text/{id}?sig=presigned", world.storage))
        }
        ("GET", ["commits", sha, "check-runs"]) => {
            world.notice_pushes();
            if !world
                .pushed
                .iter()
                .any(|pushed| pushed.sha == *sha || pushed.branch == *sha)
            {
                return Some(Reply::message(
                    422,
                    &format!("No commit found for SHA: {sha}"),
                ));
            }
            let runs = world.runs().filter(|(pushed, _)| pushed.sha == *sha);
            let checks = runs.flat_map(|(pushed, run)| {
                run.jobs.iter().map(move |job| check_json(pushed, run, job))
            });
            list("check_runs", checks.collect())
        }
        ("GET", ["commits", sha, "status"]) => Reply::json(
            200,
            json!({"state": "pending", "sha": sha, "total_count": 0, "statuses": []}),
        ),
        ("GET", ["check-runs", _, "annotations"]) => {
            let annotation = json!({"path": "src/app.c", "start_line": 7, "annotation_level": "failure", "message": "annotated"});
            Reply::json(200, json!([annotation]))
        }
        ("GET", ["pulls"]) => {
            let pulls = world.pulls.iter().filter(|pull| {
                pull.is_open() && asked.admits("head", &format!("acme:{}", pull.branch))
            });
            linked_page(
                asked,
                base,
                &pulls.map(pull_json).collect::<Vec<_>>(),
                |page| page.into(),
            )
        }
        ("POST", ["pulls"]) => {
            let [branch, base, title, body] =
                ["head", "base", "title", "body"].map(|field| text(&asked.body[field]));
            match world.open(Pull {
                branch,
                base,
                title,
                body,
                draft: asked.body["draft"] == true,
                ..Pull::default()
            }) {
                Some(pull) => Reply::json(201, pull_json(pull)),
                None => Reply::message(422, "Validation Failed"),
            }
        }
        ("PATCH", ["pulls", number]) => {
            let pull = world.pull(number)?;
            pull.body = text(&asked.body["body"]);
            Reply::json(200, pull_json(pull))
        }
        // The rest is for `gh`.
        ("GET", ["actions", "runs", id]) => world
            .run(id)
            .map(|(pushed, run)| Reply::json(200, run_json(base, pushed, run)))?,
        ("GET", ["actions", "workflows"]) => list("workflows", Vec::new()),
        ("GET", ["actions", "workflows", id]) => {
            Reply::json(200, json!({"id": id.parse::<u64>().ok()?, "name": "build"}))
        }
        _ => return None,
    })
}

fn graphql(world: &mut World, asked: &Asked) -> Option<Reply> {
    asked.body["query"]
        .as_str()
        .filter(|query| query.contains("markPullRequestReadyForReview"))?;
    world
        .pull(
            asked.body["variables"]["id"]
                .as_str()?
                .strip_prefix("PR_")?,
        )?
        .draft = false;
    Some(Reply::json(
        200,
        json!({"data": {"markPullRequestReadyForReview": {"pullRequest": {"isDraft": false}}}}),
    ))
}

fn with_state(state: State, mut object: Value) -> Value {
    let (status, conclusion) = match state {
        State::Passed => ("completed", Some("success")),
        State::Failed | State::Lost => ("completed", Some("failure")),
        State::Running => ("in_progress", None),
        State::Held => ("waiting", None),
        State::Cancelled => ("completed", Some("cancelled")),
        State::Skipped => ("completed", Some("skipped")),
        State::Invalid => ("completed", Some("startup_failure")),
        State::Novel => ("pondering", None),
    };
    (object["status"], object["conclusion"]) = (status.into(), conclusion.into());
    object
}

fn run_json(base: &str, pushed: &Pushed, run: &Run) -> Value {
    let (id, name) = (run.id, &run.name);
    let fields = json!({
        "id": id, "name": name, "path": format!(".github/workflows/{name}.yml"), "event": "push",
        "run_attempt": pushed.reruns + 1,
        "workflow_id": name.bytes().fold(0, |hash, byte| (hash * 31 + u64::from(byte)) % 1_000_003),
        "check_suite_id": id, "head_sha": pushed.sha, "head_branch": pushed.branch, "created_at": TIME,
        "html_url": format!("{WEB}/actions/runs/{id}"),
        "jobs_url": format!("{base}/repos/acme/app/actions/runs/{id}/jobs"),
    });
    with_state(run.state, fields)
}

fn job_json(pushed: &Pushed, run: &Run, job: &Job) -> Value {
    let steps = [
        with_state(State::Passed, json!({"number": 1, "name": "Set up job"})),
        with_state(
            if job.state == State::Held {
                State::Running
            } else {
                job.state
            },
            json!({"number": 2, "name": "Run tests"}),
        ),
    ];
    let url = format!("{WEB}/actions/runs/{}/job/{}", run.id, job.id);
    let fields = json!({
        "id": job.id, "run_id": run.id, "head_sha": pushed.sha, "name": job.name, "html_url": url, "steps": steps,
    });
    with_state(job.state, fields)
}

fn check_json(pushed: &Pushed, run: &Run, job: &Job) -> Value {
    let fields = json!({
        "id": job.id, "name": job.name, "head_sha": pushed.sha, "html_url": format!("{WEB}/runs/{}", job.id),
        "app": {"slug": "github-actions"}, "check_suite": {"id": run.id},
        "output": {"title": null, "summary": null, "text": null, "annotations_count": 1},
    });
    with_state(job.state, fields)
}

pub fn pull_json(pull: &Pull) -> Value {
    let number = pull.number;
    json!({
        "number": number, "node_id": format!("PR_{number}"), "html_url": format!("{WEB}/pull/{number}"),
        "state": "open", "title": pull.title, "body": pull.body, "draft": pull.draft,
        "head": {"ref": pull.branch}, "base": {"ref": pull.base},
    })
}
